//! The layout that the vertices work in.
//!
//! A strip holds sixteen columns, row after row, so one row of it is one cache line. That makes it
//! both packed operands of the matrix product and its output at once, and nothing is packed twice.

use core::marker::PhantomData;
use core::ops::Range;

use crate::ArgumentError;
use crate::simd::prelude::Isa;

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

/// Some rows and columns of a matrix in strips, without a lifetime.
///
/// Invariant: for every strip and row within the layout, the `pitch` elements at `line` are valid.
#[derive(Clone, Copy, Debug)]
pub(super) struct Region {
    /// Row zero of the whole matrix in the first strip; the strips' pitches may differ.
    start: *mut f32,
    top: usize,
    layout: StripLayout,
}

impl Region {
    #[inline(always)]
    pub(super) fn rows(self) -> usize {
        self.layout.rows
    }

    #[inline(always)]
    pub(super) fn columns(self) -> usize {
        self.layout.columns
    }

    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.rows() == 0 || self.columns() == 0
    }

    #[inline(always)]
    pub(super) fn strips(self) -> usize {
        self.columns().div_ceil(STRIP)
    }

    #[inline(always)]
    pub(super) fn stride(self) -> usize {
        self.layout.stride
    }

    /// The elements from one vector of a row to the next, which is in the next strip if one fills it.
    #[inline(always)]
    pub(super) fn gap<I: Isa>(self) -> usize {
        if I::LANES == STRIP { self.stride() } else { I::LANES }
    }

    #[inline(always)]
    pub(super) fn width(self, strip: usize) -> usize {
        STRIP.min(self.columns() - strip * STRIP)
    }

    #[inline(always)]
    pub(super) fn pitch(self, strip: usize) -> usize {
        if strip + 1 == self.strips() { self.layout.last_pitch } else { STRIP }
    }

    #[inline(always)]
    pub(super) fn line(self, strip: usize, row: usize) -> *mut f32 {
        self.start.wrapping_add(strip * self.stride() + (self.top + row) * self.pitch(strip))
    }

    /// Whether the last strip's rows are shorter than [`STRIP`].
    #[inline(always)]
    pub(super) fn is_narrow(self) -> bool {
        self.layout.last_pitch < STRIP && self.columns() > 0
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn slice_rows(mut self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.rows(), "no such rows");
        (self.top, self.layout.rows) = (self.top + range.start, range.end - range.start);
        self
    }

    /// The result still covers its last strip's whole pitch, so only readers may end within one.
    #[inline(always)]
    #[track_caller]
    pub(super) fn slice_columns(self, range: Range<usize>) -> Self {
        assert!(
            range.start.is_multiple_of(STRIP) || range.start == range.end,
            "the range does not begin with a strip"
        );
        let layout = self.layout.narrowed(range.clone());
        Self { start: self.start.wrapping_add(range.start / STRIP * self.stride()), layout, ..self }
    }

    /// The whole groups of `strips` strips, and the rest.
    #[inline(always)]
    pub(super) fn split_groups(self, strips: usize) -> (Self, Self) {
        let cut = (self.strips() / strips * strips * STRIP).min(self.columns());
        (self.slice_columns(0..cut), self.slice_columns(cut..self.columns()))
    }

    /// The strips of full pitch, and the narrow one if there is one.
    #[inline(always)]
    pub(super) fn split_narrow(self) -> (Self, Option<Self>) {
        if !self.is_narrow() {
            return (self, None);
        }
        let cut = (self.strips() - 1) * STRIP;
        (self.slice_columns(0..cut), Some(self.slice_columns(cut..self.columns())))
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

/// Room to give up to [`MAX_DEPTH`] rows of a narrow strip the full pitch that the kernels need.
pub(super) struct Widened([f32; MAX_DEPTH * STRIP]);

impl Widened {
    pub(super) fn new() -> Self {
        Self([0.0; MAX_DEPTH * STRIP])
    }

    /// # Safety
    /// `narrow` must be one readable strip.
    pub(super) unsafe fn fill(&mut self, narrow: Region) -> Region {
        for row in 0..narrow.rows() {
            let line = &mut self.0[row * STRIP..][..narrow.pitch(0)];
            // SAFETY: the caller vouches for the row, and `line` has its length.
            unsafe { narrow.line(0, row).copy_to_nonoverlapping(line.as_mut_ptr(), line.len()) };
        }
        let layout = StripLayout { last_pitch: STRIP, ..narrow.layout };
        Region { start: self.0.as_mut_ptr(), top: 0, layout }
    }

    /// # Safety
    /// `narrow` must be one writable strip.
    pub(super) unsafe fn drain(&self, narrow: Region) {
        for row in 0..narrow.rows() {
            let line = &self.0[row * STRIP..][..narrow.pitch(0)];
            // SAFETY: the caller vouches for the row, and `line` has its length.
            unsafe { narrow.line(0, row).copy_from_nonoverlapping(line.as_ptr(), line.len()) };
        }
    }
}

/// A borrowed matrix in strips, or a part of one.
#[derive(Clone, Copy, Debug)]
pub struct Strips<'a>(pub(super) Region, PhantomData<&'a f32>);

/// A mutably borrowed matrix in strips, or a part of one.
#[derive(Debug)]
pub struct StripsMut<'a>(pub(super) Region, PhantomData<&'a mut f32>);

// SAFETY: this is a shared borrow of `f32` elements.
unsafe impl Send for Strips<'_> {}
// SAFETY: this is a shared borrow of `f32` elements.
unsafe impl Sync for Strips<'_> {}
// SAFETY: this is an exclusive borrow of `f32` elements.
unsafe impl Send for StripsMut<'_> {}
// SAFETY: the methods that take `&self` only read.
unsafe impl Sync for StripsMut<'_> {}

impl<'a> Strips<'a> {
    /// Views the start of `data`.
    ///
    /// # Errors
    /// If `data` is shorter than [`StripLayout::memory_len`].
    #[inline]
    pub fn new(data: &'a [f32], layout: StripLayout) -> Result<Self, ArgumentError> {
        ArgumentError::check_length("data", data.len(), layout.memory_len())?;
        Ok(Self(Region { start: data.as_ptr().cast_mut(), top: 0, layout }, PhantomData))
    }

    /// The rows and the columns.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        self.0.layout.shape()
    }

    /// A part. Panics if it lies outside, or unless `columns` begins with a strip.
    #[inline]
    #[track_caller]
    pub fn region(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self(self.0.slice_rows(rows).slice_columns(columns), PhantomData)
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
        Ok(Self(Region { start: data.as_mut_ptr(), top: 0, layout }, PhantomData))
    }

    /// The rows and the columns.
    #[inline]
    pub fn shape(&self) -> [usize; 2] {
        self.0.layout.shape()
    }

    /// The same part for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> StripsMut<'_> {
        StripsMut(self.0, PhantomData)
    }

    /// The same part, read-only.
    #[inline]
    pub fn as_strips(&self) -> Strips<'_> {
        Strips(self.0, PhantomData)
    }

    /// The rows before and from `row`. Panics if that is past the last.
    #[inline]
    #[track_caller]
    pub fn split_rows(self, row: usize) -> (Self, Self) {
        let part = |range| Self(self.0.slice_rows(range), PhantomData);
        (part(0..row), part(row..self.0.rows()))
    }

    /// The columns before and from `column`. Panics unless a strip begins there or the last ends.
    #[inline]
    #[track_caller]
    pub fn split_columns(self, column: usize) -> (Self, Self) {
        let part = |range| Self(self.0.slice_columns(range), PhantomData);
        (part(0..column), part(column..self.0.columns()))
    }
}
