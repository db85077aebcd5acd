//! Borrowed matrices in strips.

use core::marker::PhantomData;
use core::ops::Range;

use super::StripLayout;
use super::prelude::*;
use crate::{ArgumentError, View, ViewMut};

/// The strips that a row of `VECTORS` vectors spans.
pub(super) const fn group_strips<I: Simd, const VECTORS: usize>() -> usize {
    VECTORS * I::LANES / I::STRIP
}

/// Where some rows and columns of a matrix lie.
///
/// Invariant: for every strip and row within the layout, the `pitch` elements at `line` are valid.
#[derive(Clone, Copy, Debug)]
struct Place<T> {
    /// Row zero of the whole matrix in the first strip; the strips' pitches may differ.
    start: *mut T,
    top: usize,
    layout: StripLayout,
}

impl<T: Real> Place<T> {
    #[inline]
    fn new(start: *mut T, len: usize, layout: StripLayout) -> Result<Self, ArgumentError> {
        if layout.strip != T::STRIP {
            let (found, expected) = ("one for another type", "one for the type of the data");
            return Err(ArgumentError::mismatch("layout", found, expected));
        }
        ArgumentError::check_length("data", len, layout.memory_len())?;
        Ok(Self { start, top: 0, layout })
    }

    #[inline(always)]
    fn pitch(self, strip: usize) -> usize {
        if (strip + 1) * T::STRIP >= self.layout.columns {
            self.layout.last_pitch
        } else {
            T::STRIP
        }
    }

    #[inline(always)]
    fn line(self, strip: usize, row: usize) -> *mut T {
        self.start.wrapping_add(strip * self.layout.stride + (self.top + row) * self.pitch(strip))
    }

    /// The rows of one strip, which the invariant makes valid.
    #[inline(always)]
    fn strip(self, strip: usize) -> *mut [T] {
        assert!(strip < self.layout.columns.div_ceil(T::STRIP), "no such strip");
        core::ptr::slice_from_raw_parts_mut(
            self.line(strip, 0),
            self.layout.rows * self.pitch(strip),
        )
    }

    #[inline(always)]
    #[track_caller]
    fn rows(mut self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.layout.rows, "no such rows");
        (self.top, self.layout.rows) = (self.top + range.start, range.end - range.start);
        self
    }

    /// The result still covers its last strip's whole pitch.
    #[inline(always)]
    #[track_caller]
    fn columns(self, range: Range<usize>) -> Self {
        assert!(
            range.start.is_multiple_of(T::STRIP) || range.start == range.end,
            "the range does not begin with a strip"
        );
        let start = self.start.wrapping_add(range.start / T::STRIP * self.layout.stride);
        // As a constant, the width of a strip costs no division.
        let layout = StripLayout { strip: T::STRIP, ..self.layout }.narrowed(range);
        Self { start, layout, ..self }
    }
}

/// A borrowed matrix in strips, or a part of one.
#[derive(Clone, Copy, Debug)]
pub struct StripsOf<'a, T: Real> {
    place: Place<T>,
    borrow: PhantomData<&'a T>,
}

/// A mutably borrowed matrix in strips, or a part of one.
#[derive(Debug)]
pub struct StripsMutOf<'a, T: Real> {
    place: Place<T>,
    borrow: PhantomData<&'a mut T>,
}

// SAFETY: this is a shared borrow of its elements.
unsafe impl<T: Real> Send for StripsOf<'_, T> {}
// SAFETY: this is a shared borrow of its elements.
unsafe impl<T: Real> Sync for StripsOf<'_, T> {}
// SAFETY: this is an exclusive borrow of its elements.
unsafe impl<T: Real> Send for StripsMutOf<'_, T> {}
// SAFETY: the methods that take `&self` only read.
unsafe impl<T: Real> Sync for StripsMutOf<'_, T> {}

/// The methods that both kinds of borrow have.
macro_rules! strips_methods {
    ($strips:ident) => {
        #[allow(dead_code, reason = "each kind uses most of them")]
        impl<T: Real> $strips<'_, T> {
            /// The rows and the columns.
            #[inline]
            pub fn shape(&self) -> [usize; 2] {
                self.place.layout.shape()
            }

            #[inline(always)]
            pub(super) fn rows(&self) -> usize {
                self.place.layout.rows
            }

            #[inline(always)]
            pub(super) fn columns(&self) -> usize {
                self.place.layout.columns
            }

            #[inline(always)]
            pub(super) fn is_empty(&self) -> bool {
                self.rows() == 0 || self.columns() == 0
            }

            #[inline(always)]
            pub(super) fn strips(&self) -> usize {
                self.columns().div_ceil(T::STRIP)
            }

            /// The elements from one strip to the next.
            #[inline(always)]
            pub(super) fn stride(&self) -> usize {
                self.place.layout.stride
            }

            /// The elements from one vector of a row to the next, which is in the next strip if one fills it.
            #[inline(always)]
            pub(super) fn vector_step<I: Simd>(&self) -> usize {
                if I::LANES == T::STRIP { self.stride() } else { I::LANES }
            }

            /// The columns of a strip.
            #[inline(always)]
            pub(super) fn width(&self, strip: usize) -> usize {
                T::STRIP.min(self.columns() - strip * T::STRIP)
            }

            /// The elements from one row of a strip to the next.
            #[inline(always)]
            pub(super) fn pitch(&self, strip: usize) -> usize {
                self.place.pitch(strip)
            }

            /// The address of a row of a strip, for the register tiles.
            #[inline(always)]
            pub(super) fn line(&self, strip: usize, row: usize) -> *mut T {
                self.place.line(strip, row)
            }

            /// Whether the last strip's rows are shorter than [`Real::STRIP`].
            #[inline(always)]
            pub(super) fn is_narrow(&self) -> bool {
                self.place.layout.last_pitch < T::STRIP && self.columns() > 0
            }

            /// The columns in whole groups of `strips` strips.
            #[inline(always)]
            pub(super) fn grouped_columns(&self, strips: usize) -> usize {
                (self.strips() / strips * strips * T::STRIP).min(self.columns())
            }

            #[inline(always)]
            #[track_caller]
            pub(super) fn slice_rows(self, range: Range<usize>) -> Self {
                Self { place: self.place.rows(range), ..self }
            }

            /// Panics unless the range begins with a strip.
            #[inline(always)]
            #[track_caller]
            pub(super) fn slice_columns(self, range: Range<usize>) -> Self {
                Self { place: self.place.columns(range), ..self }
            }
        }
    };
}

strips_methods!(StripsOf);
strips_methods!(StripsMutOf);

impl<'a, T: Real> StripsOf<'a, T> {
    /// Views the start of `data`.
    ///
    /// # Errors
    /// If the layout is for another type, or `data` is shorter than [`StripLayout::memory_len`].
    #[inline]
    pub fn new(data: &'a [T], layout: StripLayout) -> Result<Self, ArgumentError> {
        let place = Place::new(data.as_ptr().cast_mut(), data.len(), layout)?;
        Ok(Self { place, borrow: PhantomData })
    }

    /// A part. Panics if it lies outside, or unless `columns` begins with a strip.
    #[inline]
    #[track_caller]
    pub fn region(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        self.slice_rows(rows).slice_columns(columns)
    }

    /// The rows of one strip, with their padding.
    #[inline(always)]
    pub(super) fn strip(self, strip: usize) -> &'a [T] {
        // SAFETY: these elements are valid, and among those that it borrows.
        unsafe { &*self.place.strip(strip) }
    }

    /// One strip as a matrix.
    #[inline(always)]
    pub(super) fn view(self, strip: usize) -> View<'a, T, 2> {
        let padded = View::<T, 1>::from(self.strip(strip))
            .split_axis::<2>(0, [self.rows(), self.pitch(strip)]);
        padded.slice(1, 0..self.width(strip))
    }

    pub(super) fn check_wide(self, argument: &'static str) -> Result<(), ArgumentError> {
        if self.is_narrow() {
            return Err(ArgumentError::mismatch(
                argument,
                "an unpadded last strip",
                "whole strips",
            ));
        }
        Ok(())
    }
}

impl<'a, T: Real> StripsMutOf<'a, T> {
    /// Views the start of `data`, which is fastest when aligned to 64 bytes.
    ///
    /// # Errors
    /// If the layout is for another type, or `data` is shorter than [`StripLayout::memory_len`].
    #[inline]
    pub fn new(data: &'a mut [T], layout: StripLayout) -> Result<Self, ArgumentError> {
        Ok(Self { place: Place::new(data.as_mut_ptr(), data.len(), layout)?, borrow: PhantomData })
    }

    /// The same part for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> StripsMutOf<'_, T> {
        StripsMutOf { place: self.place, borrow: PhantomData }
    }

    /// The same part, read-only.
    #[inline]
    pub fn as_strips(&self) -> StripsOf<'_, T> {
        StripsOf { place: self.place, borrow: PhantomData }
    }

    /// The rows before and from `row`. Panics if that is past the last.
    #[inline]
    #[track_caller]
    pub fn split_rows(self, row: usize) -> (Self, Self) {
        let part = |range| Self { place: self.place.rows(range), borrow: PhantomData };
        (part(0..row), part(row..self.rows()))
    }

    /// The columns before and from `column`. Panics unless a strip begins there or the last ends.
    #[inline]
    #[track_caller]
    pub fn split_columns(self, column: usize) -> (Self, Self) {
        let part = |range| Self { place: self.place.columns(range), borrow: PhantomData };
        (part(0..column), part(column..self.columns()))
    }

    /// The strips of full pitch, and the narrow one if there is one.
    #[inline(always)]
    pub(super) fn split_narrow(self) -> (Self, Option<Self>) {
        if !self.is_narrow() {
            return (self, None);
        }
        let cut = (self.strips() - 1) * T::STRIP;
        let (wide, narrow) = self.split_columns(cut);
        (wide, Some(narrow))
    }

    /// The rows of one strip, with their padding.
    #[inline(always)]
    pub(super) fn strip_mut(&mut self, strip: usize) -> &mut [T] {
        // SAFETY: these elements are valid, and among those that it borrows exclusively. Parts are
        // split between rows or between strips, so no other part has any of them.
        unsafe { &mut *self.place.strip(strip) }
    }

    /// One strip as a matrix.
    #[inline(always)]
    pub(super) fn view_mut(&mut self, strip: usize) -> ViewMut<'_, T, 2> {
        let (padded, width) = ([self.rows(), self.pitch(strip)], self.width(strip));
        ViewMut::<T, 1>::from(self.strip_mut(strip)).split_axis::<2>(0, padded).slice(1, 0..width)
    }
}

/// Room to give up to `ROWS` rows of a narrow strip the full pitch that the kernels need.
pub(super) struct Widened<const ROWS: usize>([[u64; 8]; ROWS]);

impl<const ROWS: usize> Widened<ROWS> {
    pub(super) fn new() -> Self {
        Self([[0; 8]; ROWS])
    }

    /// A copy of one strip.
    pub(super) fn fill<T: Real>(&mut self, narrow: StripsOf<T>) -> StripsMutOf<'_, T> {
        let ([rows, columns], pitch, strip) = (narrow.shape(), narrow.pitch(0), T::STRIP);
        let lines: &mut [T] = bytemuck::cast_slice_mut(self.0.as_flattened_mut());
        for (line, row) in lines.chunks_exact_mut(strip).zip(narrow.strip(0).chunks_exact(pitch)) {
            line[..pitch].copy_from_slice(row);
        }
        let layout = StripLayout { rows, columns, strip, stride: rows * strip, last_pitch: strip };
        StripsMutOf::new(lines, layout).expect("the strip fits")
    }

    /// Copies it back.
    pub(super) fn drain<T: Real>(&self, mut narrow: StripsMutOf<T>) {
        let (pitch, lines): (_, &[T]) =
            (narrow.pitch(0), bytemuck::cast_slice(self.0.as_flattened()));
        for (line, row) in
            lines.chunks_exact(T::STRIP).zip(narrow.strip_mut(0).chunks_exact_mut(pitch))
        {
            row.copy_from_slice(&line[..pitch]);
        }
    }
}
