//! A source that is read with its padding, without a copy.

use core::marker::PhantomData;

use super::contraction::check_dense_rows;
use crate::{ArgumentError, View};

/// How a vertex moves along one axis of its source: result or tile `j` and tap `t` read position
/// `origin + j · stride + t · dilation`. A position outside the source reads as zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    pub(super) origin: i64,
    pub(super) stride: i64,
    pub(super) dilation: i64,
}

impl Slide {
    /// # Errors
    /// If the stride or the dilation is zero or above 2²⁴, or the origin is beyond ±2⁴⁸.
    pub fn new(origin: i64, stride: usize, dilation: usize) -> Result<Self, ArgumentError> {
        let is_near = origin.unsigned_abs() <= 1 << 48;
        ArgumentError::check(is_near, "origin", origin, "a number within ±2⁴⁸")?;
        for (name, step) in [("stride", stride), ("dilation", dilation)] {
            ArgumentError::check((1..=1 << 24).contains(&step), name, step, "1 to 2²⁴")?;
        }
        Ok(Self { origin, stride: stride as i64, dilation: dilation as i64 })
    }

    /// Where result `index` begins. With `index < 2³²`, that cannot overflow.
    #[inline(always)]
    pub(super) fn start(self, index: usize) -> i64 {
        self.origin + index as i64 * self.stride
    }
}

/// A source as `[batch, depth, height, width, any axis, lane]`, with dense lanes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Padded<'a> {
    pub start: *const f32,
    pub shape: [usize; 6],
    pub strides: [isize; 6],
    pub slides: [Slide; 3],
    borrow: PhantomData<&'a f32>,
}

// SAFETY: it stands for a shared view of `f32`.
unsafe impl Send for Padded<'_> {}
// SAFETY: likewise.
unsafe impl Sync for Padded<'_> {}

impl<'a> Padded<'a> {
    /// `results` counts the results or tiles along each slide.
    pub fn new(
        source: View<'a, f32, 6>,
        slides: [Slide; 3],
        results: [usize; 3],
    ) -> Result<Self, ArgumentError> {
        check_dense_rows("source", source.has_dense_rows())?;
        for count in results {
            ArgumentError::check_limit("the results along an axis", count, i32::MAX as usize)?;
        }
        let (start, shape) = (source.as_ptr(), source.shape());
        let strides = source.strides().map(|stride| stride as isize);
        Ok(Self { start, shape, strides, slides, borrow: PhantomData })
    }

    /// Whether the source has `position` along spatial axis `axis`.
    #[inline(always)]
    pub fn has(&self, axis: usize, position: i64) -> bool {
        (position as u64) < self.shape[1 + axis] as u64
    }

    /// The offset of a position, which means nothing unless the source has it.
    #[inline(always)]
    pub fn offset(&self, item: usize, position: [i64; 3]) -> isize {
        let mut offset = (item as isize).wrapping_mul(self.strides[0]);
        for axis in 0..3 {
            offset = offset.wrapping_add(self.distance(axis, position[axis]));
        }
        offset
    }

    /// The elements between positions that are `steps` apart along spatial axis `axis`.
    #[inline(always)]
    pub fn distance(&self, axis: usize, steps: i64) -> isize {
        (steps as isize).wrapping_mul(self.strides[1 + axis])
    }
}

/// Implements `Split` for a vertex with copyable `operands`, and the range of `units` that it does.
macro_rules! splits_by_units {
    ($vertex:ident) => {
        impl $crate::split::Split for $vertex<'_> {
            runs_without_scratch!(());

            #[inline]
            fn division(&self, _: Level, _: usize) -> $crate::split::Division {
                $crate::split::Division::new(self.units.len(), 1)
            }

            fn cut(self, border: $crate::split::Border) -> (Self, Self) {
                let middle = self.units.end.min(self.units.start.saturating_add(border.at));
                let first = Self { units: self.units.start..middle, operands: self.operands };
                (first, Self { units: middle..self.units.end, ..self })
            }
        }

        impl $vertex<'_> {
            fn own_units(&self, worker: Worker) -> core::ops::Range<usize> {
                let share = worker.share(self.units.len(), 1);
                self.units.start + share.start..self.units.start + share.end
            }
        }
    };
}

pub(super) use splits_by_units;
