//! The vertex that solves with a diagonal block from the right.

use super::eliminate::{Tile, apply_step, flip};
use super::strips::{Region, STRIP, Strips, StripsMut};
use crate::simd::prelude::*;
use crate::{ArgumentError, Worker};

/// Applies the steps of a factored [`Core`](super::Core) to the rows below it. With all of the
/// core's rows that gives `below · U⁻¹`. Workers share the rows.
#[derive(Debug)]
pub struct Col<'a> {
    core: Strips<'a>,
    below: StripsMut<'a>,
}

impl<'a> Col<'a> {
    /// One step is applied per row of `core`.
    ///
    /// # Errors
    /// Unless both have the same columns, at most [`STRIP`], and `core` has no more rows than that.
    #[inline]
    pub fn new(core: Strips<'a>, below: StripsMut<'a>) -> Result<Self, ArgumentError> {
        let [steps, columns] = core.shape();
        ArgumentError::check_shape("below", below.shape(), [below.0.rows(), columns])?;
        ArgumentError::check_limit("below", columns, STRIP)?;
        ArgumentError::check_limit("core", steps, columns)?;
        Ok(Self { core, below })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let below = self.below.0.slice_rows(worker.share(self.below.0.rows(), STRIP));
        // SAFETY: the vertex borrows both, and `new` checked them.
        unsafe { col(level, self.core.0, below) }
    }
}

/// # Safety
/// The regions must meet what [`Col::new`] checks, and `below` must be writable.
pub(super) unsafe fn col(level: Level, core: Region, below: Region) {
    if core.is_empty() || below.is_empty() {
        return;
    }
    // SAFETY: the caller's promise.
    dispatch!(level, |isa| unsafe { solve(isa, core, below) })
}

/// # Safety
/// As for [`col`].
#[inline(always)]
unsafe fn solve<I: Isa>(isa: I, core: Region, below: Region) {
    // Tiles take each step together, which hides the divisions' latency.
    const TILES: usize = 8;
    let (pitch, whole) = (below.pitch(0), below.rows() / STRIP);
    let (count, mut tail) = (below.rows().div_ceil(STRIP), Tile::ZERO);
    let rest = below.slice_rows(whole * STRIP..below.rows());
    // SAFETY: a tile is sixteen whole rows of `below`, or the copy of the remaining ones.
    unsafe {
        let tail = tail.fill(rest);
        let tile = |index: usize| if index < whole { below.line(0, index * STRIP) } else { tail };
        for group in 0..count.div_ceil(TILES) {
            let tiles = group * TILES..count.min((group + 1) * TILES);
            for index in tiles.clone() {
                flip(isa, tile(index), STRIP, pitch);
            }
            for step in 0..core.rows() {
                let upper = core.line(0, step);
                for index in tiles.clone() {
                    let pivot = isa.splat(*upper.add(step));
                    with_vectors!(I, |VECTORS| {
                        let columns = step..below.columns();
                        apply_step::<I, VECTORS>(isa, tile(index), columns, pivot, upper, None);
                    });
                }
            }
            for index in tiles {
                flip(isa, tile(index), pitch, STRIP);
            }
        }
        rest.line(0, 0).copy_from_nonoverlapping(tail, rest.rows() * pitch);
    }
}
