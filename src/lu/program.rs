//! The compute sets of a factorization.

use std::fmt;

use super::plan::{Method, Tiling};
use crate::schedule::Program;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Step {
    Lanes,
    /// What may follow `Lanes`.
    Extras,
    Matrices,
    Start,
    Update,
    Finish,
    /// The three stages of a tall matrix.
    Load,
    Sweep,
    Store,
    Report,
    Split,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lanes => "factor one matrix per lane",
            Self::Extras => "measure growth and separate L from U, if asked",
            Self::Matrices => "factor whole matrices",
            Self::Start => "pack, and factor the first panel",
            Self::Update => "update the trailing columns, and factor the next panel",
            Self::Finish => "swap the rows of L, and unpack",
            Self::Load => "copy the rows, and find the first pivot",
            Self::Sweep => "take a step, and find the next pivot",
            Self::Store => "copy the factors out",
            Self::Report => "write the status",
            Self::Split => "separate L from U, if asked",
        })
    }
}

impl Tiling {
    /// The compute sets of one matrix with stages: the step, its tiles and its repetitions.
    pub(super) fn sets(&self) -> [(Step, usize, usize); 5] {
        let tiles = self.matrix_tiles();
        let [first, repeated, last] = match self.method {
            Method::Tall => [Step::Load, Step::Sweep, Step::Store],
            _ => [Step::Start, Step::Update, Step::Finish],
        };
        [
            (first, tiles, 1),
            (repeated, tiles, self.updates()),
            (last, tiles, 1),
            (Step::Report, 1, 1),
            (Step::Split, tiles, 1),
        ]
    }

    pub(super) fn lower(&self) -> Program<Step> {
        let mut program = Program::new();
        if self.shares_matrices() {
            program.repeat(self.params.batch, &|program| {
                for &(step, tiles, count) in &self.sets() {
                    program.repeat(count, &|program| _ = program.set(step, tiles));
                }
            });
        } else if self.method == Method::Lanes {
            program.set(Step::Lanes, self.batch_tiles).set(Step::Extras, self.batch_tiles);
        } else {
            program.set(Step::Matrices, self.batch_tiles);
        }
        program
    }
}
