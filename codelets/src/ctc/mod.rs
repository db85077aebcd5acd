//! The vertices of CTC loss and forced alignment.
//!
//! A target of `L` labels has `L + 1` *pairs* of states: pair `j` is a blank and then label `j`, and
//! the last pair is the final blank alone. A [`Block`] is a range of pairs over a run of frames.
//!
//! 1. [`LogSoftmax`] finds each frame's peak and sum, and [`RemapLabels`] the classes that a target uses.
//! 2. [`Emissions`] turns those classes' scores into a table of probabilities.
//! 3. [`Alpha`] and [`Beta`] carry a *row* of states across a block, forward and backward. A *column*
//!    carries each frame's boundary value to the next block of pairs.
//! 4. A [`Meeting`] of the two rows at any frame gives the [`Total`] probability.
//! 5. [`GradGivenAlpha`] and [`GradGivenBeta`] carry on into the other recursion's frames and add up
//!    the posteriors, from which [`Gradient`] writes the result.
//!
//! Alignment takes [`BestAlpha`], [`BestBeta`] and [`Trace`] instead. [`Exact`] does either job for
//! an item whose probability is too small for the others.
//!
//! Rows, columns, tables, emissions and posteriors are opaque words, sized by the `*_len` functions.
//! Their layout depends on the level, so all the vertices of one item must run on the same level.
//!
//! ```
//! use tilekit_codelets::ctc::{self, Alpha, Block, Direction, Emissions, LogSoftmax, Meeting, Sweep};
//! use tilekit_codelets::{Level, View, Worker};
//!
//! // Three frames of two equally likely classes, and the target [1].
//! let (level, scores) = (Level::detect(), View::new(&[0.0f32; 6], [3, 2])?.into());
//! let (mut peaks, mut sums, mut temp) = ([0.0; 3], [0.0; 3], [0.0; 1024]);
//! LogSoftmax::new(scores, &mut peaks, Some(&mut sums), &mut temp)?.run(level, Worker::WHOLE);
//! let mut emissions = vec![0.0; ctc::emissions_len(3, 2)];
//! Emissions::new(scores, None, &peaks, &mut emissions)?.run(level, Worker::WHOLE);
//!
//! let block = Block::new(3, &[1], 0..2, 2, 0)?;
//! let [mut alpha, mut beta] = [0; 2].map(|_| vec![0.0; ctc::row_len(2)]);
//! block.start_row(level, Direction::Forward, &mut alpha)?;
//! block.start_row(level, Direction::Backward, &mut beta)?;
//! Alpha::new(Sweep::new(block, &emissions, &mut alpha, None, &mut temp)?, None)?.run(level, Worker::WHOLE);
//! let mut meeting = Meeting::new();
//! meeting.add(level, block, &alpha, &beta)?;
//! let loss = ctc::sum_of_logs(&sums) - meeting.total().unwrap().ln();
//! assert!((loss - (8.0f64 / 6.0).ln()).abs() < 1e-6);
//! # Ok::<(), tilekit_codelets::ArgumentError>(())
//! ```

mod block;
mod by_class;
mod column;
mod corridor;
mod emissions;
mod exact;
mod fixed;
mod frames;
mod gradient;
mod item_lanes;
mod log_softmax;
mod meeting;
mod negligible;
mod pass;
mod recursion;
mod remap_labels;
mod scaled;
mod stripes;
mod sweep;
mod terms;
mod trace;
mod vertices;
mod wide_softmax;

pub use block::{Block, Direction, choices_len, clear_column, column_len, row_len, table_len};
#[doc(hidden)]
pub use column::{BestColumn, COLUMN_FRAMES, Column, ColumnEmissions, Source};
#[doc(hidden)]
pub use corridor::{Corridor, CorridorMemory, Pruning};
#[doc(hidden)]
pub use emissions::Lift;
pub use emissions::{Emissions, emissions_len};
pub use exact::{Exact, exact_len};
pub use gradient::{Gradient, ReduceStates, posteriors_len};
#[doc(hidden)]
pub use item_lanes::{ItemLanes, LaneSizes};
pub use log_softmax::{LogSoftmax, softmax_len, sum_of_logs};
pub use meeting::{Meeting, Total};
pub use remap_labels::RemapLabels;
pub use sweep::{Posteriors, Sweep, sweep_len};
pub use trace::{Cursor, Trace};
pub use vertices::{Alpha, BestAlpha, BestBeta, Beta, GradGivenAlpha, GradGivenBeta};

use crate::simd::prelude::MAX_LANES;

/// The most frames of an item. It keeps the count of paths well within the states' exponents.
pub const MAX_FRAMES: usize = 1 << 25;
/// The most labels of an item.
pub const MAX_LABELS: usize = 1 << 25;
/// The most classes.
pub const MAX_CLASSES: usize = 1 << 22;

/// `count` rounded up to whole vectors of any level.
#[inline]
fn padded(count: usize) -> usize {
    count.div_ceil(MAX_LANES).saturating_mul(MAX_LANES)
}

/// Refuses a label or a row number that is not below `classes`.
#[inline]
fn check_below(
    argument: &'static str,
    values: &[u32],
    classes: usize,
) -> Result<(), crate::ArgumentError> {
    // The maximum vectorises; the search runs only on failure.
    if values.iter().fold(0, |most, &value| most.max(value)) as usize >= classes
        && let Some(position) = values.iter().position(|&value| value as usize >= classes)
    {
        return Err(crate::ArgumentError::value(
            argument,
            values[position],
            "a number below the count of classes",
        )
        .at_position(position));
    }
    Ok(())
}
