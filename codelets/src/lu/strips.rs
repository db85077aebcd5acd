//! The layout that the vertices work in.
//!
//! A strip holds sixteen columns, row after row, so one row of it is one cache line. That makes it
//! both packed operands of the matrix product and its output at once, and nothing is packed twice.

use core::marker::PhantomData;
use core::ops::Range;

use crate::simd::prelude::Isa;
use crate::{ArgumentError, View, ViewMut};

/// The columns of a strip. Column ranges begin at multiples of this.
pub const STRIP: usize = 16;
/// The most elimination steps that one vertex takes or applies.
pub const MAX_DEPTH: usize = 256;
/// The most rows or columns of a matrix.
pub const MAX_EXTENT: usize = 1 << 28;

/// Up to this many rows or columns, each kind of padding costs less than half a MiB.
const PADDED_EXTENT: usize = 8192;

/// The strips that a row of `VECTORS` vectors spans.
pub(super) const fn group_strips<I: Isa, const VECTORS: usize>() -> usize {
    VECTORS * I::LANES / STRIP
}

/// The size of a matrix in strips.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StripLayout {
    rows: usize,
    columns: usize,
    /// The elements from one strip to the next.
    stride: usize,
    /// The elements from one row of the last strip to the next.
    last_pitch: usize,
}

impl StripLayout {
    /// The fastest layout within 1 MiB of the matrix's own size.
    ///
    /// # Errors
    /// If an extent is past [`MAX_EXTENT`], or the size is past the address space.
    #[inline]
    pub fn new(rows: usize, columns: usize) -> Result<Self, ArgumentError> {
        let mut layout = Self::compact(rows, columns)?;
        if rows <= PADDED_EXTENT {
            layout.last_pitch = STRIP;
        }
        // One row of neighbouring strips must not fall into one set of the cache.
        if rows >= 128 && (STRIP + 1..=PADDED_EXTENT).contains(&columns) {
            layout.stride = ((rows + 8).next_multiple_of(16) - 8) * STRIP;
        }
        Ok(layout)
    }

    /// The layout without any padding. A last strip of fewer than [`STRIP`] columns is slower in
    /// it, and cannot be the left factor of a product.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    #[inline]
    pub fn compact(rows: usize, columns: usize) -> Result<Self, ArgumentError> {
        ArgumentError::check_limit("rows", rows, MAX_EXTENT)?;
        ArgumentError::check_limit("columns", columns, MAX_EXTENT)?;
        let padded = (rows + STRIP).saturating_mul(columns + STRIP);
        ArgumentError::check_limit("elements", padded, isize::MAX as usize / size_of::<f32>())?;
        let last_pitch = (columns + STRIP - 1) % STRIP + 1;
        Ok(Self { rows, columns, stride: rows * STRIP, last_pitch })
    }

    /// The rows and the columns.
    #[inline]
    pub fn shape(self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    /// The `f32` elements of memory that the matrix takes.
    #[inline]
    pub fn memory_len(self) -> usize {
        match self.columns.div_ceil(STRIP) {
            0 => 0,
            strips => (strips - 1) * self.stride + self.rows * self.last_pitch,
        }
    }

    /// Where a range of columns lies in the matrix's memory, and its layout as a matrix of its
    /// own. Panics unless the range is cut between strips.
    #[inline]
    #[track_caller]
    pub fn columns(self, range: Range<usize>) -> (Range<usize>, Self) {
        let cut = |at: usize| at.is_multiple_of(STRIP) || at == self.columns;
        assert!(cut(range.start) && cut(range.end), "the range is not cut between strips");
        let part = self.narrowed(range.clone());
        let start = if range.is_empty() { 0 } else { range.start / STRIP * self.stride };
        (start..start + part.memory_len(), part)
    }

    #[inline(always)]
    #[track_caller]
    fn narrowed(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.columns, "no such columns");
        let has_last = range.end.div_ceil(STRIP) == self.columns.div_ceil(STRIP);
        let last_pitch = if has_last { self.last_pitch } else { STRIP };
        Self { columns: range.end - range.start, last_pitch, ..self }
    }
}

/// Where some rows and columns of a matrix lie.
///
/// Invariant: for every strip and row within the layout, the `pitch` elements at `line` are valid.
#[derive(Clone, Copy, Debug)]
struct Place {
    /// Row zero of the whole matrix in the first strip; the strips' pitches may differ.
    start: *mut f32,
    top: usize,
    layout: StripLayout,
}

impl Place {
    #[inline(always)]
    fn pitch(self, strip: usize) -> usize {
        if (strip + 1) * STRIP >= self.layout.columns { self.layout.last_pitch } else { STRIP }
    }

    #[inline(always)]
    fn line(self, strip: usize, row: usize) -> *mut f32 {
        self.start.wrapping_add(strip * self.layout.stride + (self.top + row) * self.pitch(strip))
    }

    /// The rows of one strip, which the invariant makes valid.
    #[inline(always)]
    fn strip(self, strip: usize) -> *mut [f32] {
        assert!(strip < self.layout.columns.div_ceil(STRIP), "no such strip");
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
            range.start.is_multiple_of(STRIP) || range.start == range.end,
            "the range does not begin with a strip"
        );
        let start = self.start.wrapping_add(range.start / STRIP * self.layout.stride);
        Self { start, layout: self.layout.narrowed(range), ..self }
    }
}

/// A borrowed matrix in strips, or a part of one.
#[derive(Clone, Copy, Debug)]
pub struct Strips<'a> {
    place: Place,
    borrow: PhantomData<&'a f32>,
}

/// A mutably borrowed matrix in strips, or a part of one.
#[derive(Debug)]
pub struct StripsMut<'a> {
    place: Place,
    borrow: PhantomData<&'a mut f32>,
}

// SAFETY: this is a shared borrow of `f32` elements.
unsafe impl Send for Strips<'_> {}
// SAFETY: this is a shared borrow of `f32` elements.
unsafe impl Sync for Strips<'_> {}
// SAFETY: this is an exclusive borrow of `f32` elements.
unsafe impl Send for StripsMut<'_> {}
// SAFETY: the methods that take `&self` only read.
unsafe impl Sync for StripsMut<'_> {}

/// The methods that both kinds of borrow have.
macro_rules! strips_methods {
    ($strips:ident) => {
        #[allow(dead_code, reason = "each kind uses most of them")]
        impl $strips<'_> {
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
                self.columns().div_ceil(STRIP)
            }

            /// The elements from one strip to the next.
            #[inline(always)]
            pub(super) fn stride(&self) -> usize {
                self.place.layout.stride
            }

            /// The elements from one vector of a row to the next, which is in the next strip if one fills it.
            #[inline(always)]
            pub(super) fn vector_step<I: Isa>(&self) -> usize {
                if I::LANES == STRIP { self.stride() } else { I::LANES }
            }

            /// The columns of a strip.
            #[inline(always)]
            pub(super) fn width(&self, strip: usize) -> usize {
                STRIP.min(self.columns() - strip * STRIP)
            }

            /// The elements from one row of a strip to the next.
            #[inline(always)]
            pub(super) fn pitch(&self, strip: usize) -> usize {
                self.place.pitch(strip)
            }

            /// The address of a row of a strip, for the register tiles.
            #[inline(always)]
            pub(super) fn line(&self, strip: usize, row: usize) -> *mut f32 {
                self.place.line(strip, row)
            }

            /// Whether the last strip's rows are shorter than [`STRIP`].
            #[inline(always)]
            pub(super) fn is_narrow(&self) -> bool {
                self.place.layout.last_pitch < STRIP && self.columns() > 0
            }

            /// The columns in whole groups of `strips` strips.
            #[inline(always)]
            pub(super) fn grouped_columns(&self, strips: usize) -> usize {
                (self.strips() / strips * strips * STRIP).min(self.columns())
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

strips_methods!(Strips);
strips_methods!(StripsMut);

impl<'a> Strips<'a> {
    /// Views the start of `data`.
    ///
    /// # Errors
    /// If `data` is shorter than [`StripLayout::memory_len`].
    #[inline]
    pub fn new(data: &'a [f32], layout: StripLayout) -> Result<Self, ArgumentError> {
        ArgumentError::check_length("data", data.len(), layout.memory_len())?;
        Ok(Self {
            place: Place { start: data.as_ptr().cast_mut(), top: 0, layout },
            borrow: PhantomData,
        })
    }

    /// A part. Panics if it lies outside, or unless `columns` begins with a strip.
    #[inline]
    #[track_caller]
    pub fn region(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        self.slice_rows(rows).slice_columns(columns)
    }

    /// The rows of one strip, with their padding.
    #[inline(always)]
    pub(super) fn strip(self, strip: usize) -> &'a [f32] {
        // SAFETY: these elements are valid, and among those that it borrows.
        unsafe { &*self.place.strip(strip) }
    }

    /// One strip as a matrix.
    #[inline(always)]
    pub(super) fn view(self, strip: usize) -> View<'a, f32, 2> {
        let padded = View::<f32, 1>::from(self.strip(strip))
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

impl<'a> StripsMut<'a> {
    /// Views the start of `data`, which is fastest when aligned to 64 bytes.
    ///
    /// # Errors
    /// If `data` is shorter than [`StripLayout::memory_len`].
    #[inline]
    pub fn new(data: &'a mut [f32], layout: StripLayout) -> Result<Self, ArgumentError> {
        ArgumentError::check_length("data", data.len(), layout.memory_len())?;
        Ok(Self { place: Place { start: data.as_mut_ptr(), top: 0, layout }, borrow: PhantomData })
    }

    /// The same part for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> StripsMut<'_> {
        StripsMut { place: self.place, borrow: PhantomData }
    }

    /// The same part, read-only.
    #[inline]
    pub fn as_strips(&self) -> Strips<'_> {
        Strips { place: self.place, borrow: PhantomData }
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
        let cut = (self.strips() - 1) * STRIP;
        let (wide, narrow) = self.split_columns(cut);
        (wide, Some(narrow))
    }

    /// The rows of one strip, with their padding.
    #[inline(always)]
    pub(super) fn strip_mut(&mut self, strip: usize) -> &mut [f32] {
        // SAFETY: these elements are valid, and among those that it borrows exclusively. Parts are
        // split between rows or between strips, so no other part has any of them.
        unsafe { &mut *self.place.strip(strip) }
    }

    /// One strip as a matrix.
    #[inline(always)]
    pub(super) fn view_mut(&mut self, strip: usize) -> ViewMut<'_, f32, 2> {
        let (padded, width) = ([self.rows(), self.pitch(strip)], self.width(strip));
        ViewMut::<f32, 1>::from(self.strip_mut(strip)).split_axis::<2>(0, padded).slice(1, 0..width)
    }
}

/// Room to give up to `ROWS` rows of a narrow strip the full pitch that the kernels need.
pub(super) struct Widened<const ROWS: usize>([[f32; STRIP]; ROWS]);

impl<const ROWS: usize> Widened<ROWS> {
    pub(super) fn new() -> Self {
        Self([[0.0; STRIP]; ROWS])
    }

    /// A copy of one strip.
    pub(super) fn fill(&mut self, narrow: Strips) -> StripsMut<'_> {
        let ([rows, columns], pitch) = (narrow.shape(), narrow.pitch(0));
        for (line, row) in self.0.iter_mut().zip(narrow.strip(0).chunks_exact(pitch)) {
            line[..pitch].copy_from_slice(row);
        }
        let layout = StripLayout { rows, columns, stride: rows * STRIP, last_pitch: STRIP };
        StripsMut::new(self.0.as_flattened_mut(), layout).expect("the strip fits")
    }

    /// Copies it back.
    pub(super) fn drain(&self, mut narrow: StripsMut) {
        let pitch = narrow.pitch(0);
        for (line, row) in self.0.iter().zip(narrow.strip_mut(0).chunks_exact_mut(pitch)) {
            row.copy_from_slice(&line[..pitch]);
        }
    }
}
