//! The lattice vertices: a sweep in each direction, for each job.

use super::Direction;
use super::sweep::{Extra, Posteriors, Sweep};
use crate::{ArgumentError, Level, Worker};

macro_rules! recording_vertex {
    ($(#[$doc:meta])* $name:ident, $direction:ident, best = $best:literal, $record:ident, $length:literal) => {
        $(#[$doc])*
        ///
        /// Each state needs its neighbour's last value, so the first worker does everything. Split
        /// the batch, the two directions or a wavefront of blocks among threads instead.
        #[derive(Debug)]
        pub struct $name<'a>(Sweep<'a>, Extra<'a>);

        impl<'a> $name<'a> {
            #[doc = concat!("Also fills `", stringify!($record), "`, if it is given.\n\n# Errors")]
            #[doc = concat!("If it is shorter than [`", $length, "`](super::", $length, ").")]
            #[inline]
            pub fn new(sweep: Sweep<'a>, $record: Option<&'a mut [f32]>) -> Result<Self, ArgumentError> {
                let extra = $record.map_or(Extra::Nothing, Extra::Record);
                sweep.check($best, &extra)?;
                Ok(Self(sweep, extra))
            }

            /// Does `worker`'s share.
            pub fn run(&mut self, level: Level, worker: Worker) {
                let Self(sweep, extra) = self;
                if worker.index() == 0 {
                    // SAFETY: the constructor checked `extra`, which holds no posteriors.
                    unsafe { sweep.run(level, Direction::$direction, $best, extra) }
                }
            }
        }
    };
}

macro_rules! gradient_vertex {
    ($(#[$doc:meta])* $name:ident, $direction:ident) => {
        $(#[$doc])*
        ///
        /// The first worker does everything, as in [`Alpha`].
        #[derive(Debug)]
        pub struct $name<'a>(Sweep<'a>, Extra<'a>);

        impl<'a> $name<'a> {
            /// `table` is what the other recursion stored for this block.
            ///
            /// # Errors
            /// If `table` or the posteriors' sums are too short.
            #[inline]
            pub fn new(sweep: Sweep<'a>, table: &'a [f32], posteriors: Posteriors<'a>) -> Result<Self, ArgumentError> {
                let extra = Extra::Posterior(table, posteriors);
                sweep.check(false, &extra)?;
                Ok(Self(sweep, extra))
            }

            /// Does `worker`'s share.
            pub fn run(&mut self, level: Level, worker: Worker) {
                let Self(sweep, extra) = self;
                if worker.index() == 0 {
                    // SAFETY: the constructor checked `extra`.
                    unsafe { sweep.run(level, Direction::$direction, false, extra) }
                }
            }
        }
    };
}

recording_vertex! {
    /// Advances α, the probability of all paths into each state, over a block.
    Alpha, Forward, best = false, table, "table_len"
}

recording_vertex! {
    /// Advances β, the probability of all paths from each state, backward over a block.
    Beta, Backward, best = false, table, "table_len"
}

recording_vertex! {
    /// Advances the probability of the best path into each state over a block.
    BestAlpha, Forward, best = true, choices, "choices_len"
}

recording_vertex! {
    /// Advances the probability of the best path from each state backward over a block.
    BestBeta, Backward, best = true, choices, "choices_len"
}

gradient_vertex! {
    /// Advances β over a block whose α is stored, and adds up the labels' posteriors.
    GradGivenAlpha, Backward
}

gradient_vertex! {
    /// Advances α over a block whose β is stored, and adds up the labels' posteriors.
    GradGivenBeta, Forward
}
