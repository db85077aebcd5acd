//! The layout that the blocked vertices work in.
//!
//! A strip holds sixteen columns of `f32` or eight of `f64`, row after row, so one row of it is one
//! cache line. That makes it both packed operands of the matrix product and its output at once, and
//! nothing is packed twice.

use core::ops::Range;

use super::Real;
use crate::ArgumentError;

/// The columns of a strip of `f32`. A column range of either width may begin at a multiple of this.
pub const STRIP: usize = 16;
/// The most elimination steps that one vertex takes or applies.
pub const MAX_DEPTH: usize = 256;
/// The most rows or columns of a matrix.
pub const MAX_EXTENT: usize = 1 << 28;

/// Up to this many rows or columns, each kind of padding costs less than half a MiB in `f32`.
const PADDED_EXTENT: usize = 8192;

/// The size of a matrix in strips.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StripLayout {
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// The columns of a whole strip.
    pub(super) strip: usize,
    /// The elements from one strip to the next.
    pub(super) stride: usize,
    /// The elements from one row of the last strip to the next.
    pub(super) last_pitch: usize,
}

impl StripLayout {
    /// The fastest layout for `f32` within 1 MiB of the matrix's own size.
    ///
    /// # Errors
    /// If an extent is past [`MAX_EXTENT`], or the size is past the address space.
    #[inline]
    pub fn new(rows: usize, columns: usize) -> Result<Self, ArgumentError> {
        Self::of::<f32>(rows, columns)
    }

    /// The layout for `f32` without any padding. A last strip of fewer than [`STRIP`] columns is
    /// slower in it, and cannot be the left factor of a product.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    #[inline]
    pub fn compact(rows: usize, columns: usize) -> Result<Self, ArgumentError> {
        Self::compact_of::<f32>(rows, columns)
    }

    /// [`new`](Self::new) for any type. In `f64` the padding is within 2 MiB.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    #[inline]
    pub fn of<T: Real>(rows: usize, columns: usize) -> Result<Self, ArgumentError> {
        Self::sized(size_of::<T>(), [rows, columns], true)
    }

    /// [`compact`](Self::compact) for any type.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    #[inline]
    pub fn compact_of<T: Real>(rows: usize, columns: usize) -> Result<Self, ArgumentError> {
        Self::sized(size_of::<T>(), [rows, columns], false)
    }

    /// Either layout, for a planner that knows only the bytes of an element: four or eight.
    #[doc(hidden)]
    #[inline]
    pub fn sized(
        element_bytes: usize,
        [rows, columns]: [usize; 2],
        padded: bool,
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_limit("rows", rows, MAX_EXTENT)?;
        ArgumentError::check_limit("columns", columns, MAX_EXTENT)?;
        let (strip, most) = if element_bytes == 4 { (STRIP, 4) } else { (STRIP / 2, 8) };
        let elements = (rows + STRIP).saturating_mul(columns + STRIP);
        ArgumentError::check_limit("elements", elements, isize::MAX as usize / most)?;
        let is_full = padded && rows <= PADDED_EXTENT;
        let last_pitch = if is_full { strip } else { (columns + strip - 1) % strip + 1 };
        // One row of neighbouring strips must not fall into one set of the cache.
        let is_spaced = padded && rows >= 128 && (strip + 1..=PADDED_EXTENT).contains(&columns);
        let lines = if is_spaced { (rows + 8).next_multiple_of(16) - 8 } else { rows };
        Ok(Self { rows, columns, strip, stride: lines * strip, last_pitch })
    }

    /// The rows and the columns.
    #[inline]
    pub fn shape(self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    /// The elements of memory that the matrix takes.
    #[inline]
    pub fn memory_len(self) -> usize {
        match self.columns.div_ceil(self.strip) {
            0 => 0,
            strips => (strips - 1) * self.stride + self.rows * self.last_pitch,
        }
    }

    /// Where a range of columns lies in the matrix's memory, and its layout as a matrix of its
    /// own. Panics unless the range is cut between strips.
    #[inline]
    #[track_caller]
    pub fn columns(self, range: Range<usize>) -> (Range<usize>, Self) {
        let cut = |at: usize| at.is_multiple_of(self.strip) || at == self.columns;
        assert!(cut(range.start) && cut(range.end), "the range is not cut between strips");
        let part = self.narrowed(range.clone());
        let start = if range.is_empty() { 0 } else { range.start / self.strip * self.stride };
        (start..start + part.memory_len(), part)
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn narrowed(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.columns, "no such columns");
        let has_last = range.end.div_ceil(self.strip) == self.columns.div_ceil(self.strip);
        let last_pitch = if has_last { self.last_pitch } else { self.strip };
        Self { columns: range.end - range.start, last_pitch, ..self }
    }
}
