//! The vertex that factors a diagonal block without pivoting.

use super::copy::transpose;
use super::prelude::*;
use super::square::{Square, Swaps, cross};
use super::steps::take_steps;
use super::strips::StripsMutOf;
use crate::{ArgumentError, Worker};

/// Factors a block of up to [`Real::STRIP`] rows and columns in place, without pivoting.
///
/// Each step needs the one before, so worker 0 does it all.
#[derive(Debug)]
pub struct CoreOf<'a, T: Real>(StripsMutOf<'a, T>);

impl<'a, T: Real> CoreOf<'a, T> {
    /// Checks the block.
    ///
    /// # Errors
    /// If the block is too large.
    #[inline]
    pub fn new(core: StripsMutOf<'a, T>) -> Result<Self, ArgumentError> {
        ArgumentError::check_limit("core", core.rows().max(core.columns()), T::STRIP)?;
        Ok(Self(core))
    }

    /// Does one worker's share. It stops at a zero pivot, and returns that step.
    pub fn run(&mut self, level: Level, worker: Worker) -> Option<usize> {
        if worker.index() > 0 || self.0.is_empty() {
            return None;
        }
        T::run_core(level, self.0.reborrow())
    }
}

pub(super) fn core<T: Width>(level: Level, block: StripsMutOf<T>) -> Option<usize> {
    factor_square(level, block, None)
}

/// Factors at least one row and at most a square of one strip, and returns the first step with a
/// zero pivot. Without `swaps` it does not pivot, and stops there.
pub(super) fn factor_square<T: Width>(
    level: Level,
    block: StripsMutOf<T>,
    swaps: Option<Swaps>,
) -> Option<usize> {
    dispatch_width!(T, level, |isa| any_width(isa, block, swaps))
}

#[inline(always)]
fn any_width<I: Simd>(isa: I, block: StripsMutOf<I::Real>, swaps: Option<Swaps>) -> Option<usize> {
    with_strip!(I, |STRIP, VECTORS| transposed::<I, STRIP, VECTORS>(isa, block, swaps))
}

#[inline(always)]
fn transposed<I: Simd, const STRIP: usize, const VECTORS: usize>(
    isa: I,
    mut block: StripsMutOf<I::Real>,
    swaps: Option<Swaps>,
) -> Option<usize> {
    let ([rows, width], pitch) = (block.shape(), block.pitch(0));
    assert!(rows <= STRIP && width <= STRIP);
    let (block, columns) = (block.strip_mut(0), &mut { Square::<_, STRIP>::ZERO }.0);
    match block.as_chunks().0.first_chunk() {
        Some(whole) => cross(isa, whole, columns),
        None => transpose(isa, block, [rows, pitch], pitch, columns.as_flattened_mut(), STRIP),
    }
    let (order, zero) = take_steps::<I, STRIP, VECTORS>(isa, &mut columns[..width], rows, swaps);
    let finished = &mut { Square::ZERO }.0;
    cross(isa, columns, finished);
    for row in 0..rows {
        let from = &finished[order.lane(row) % STRIP];
        if pitch == STRIP {
            block[row * STRIP..][..STRIP].copy_from_slice(from);
        } else {
            block[row * pitch..][..pitch].copy_from_slice(&from[..pitch]);
        }
    }
    zero
}
