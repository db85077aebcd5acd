//! The compute sets of a factorization.

use std::fmt;

use super::Plan;
use super::plan::Method;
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
            Self::Report => "write the status",
            Self::Split => "separate L from U, if asked",
        })
    }
}

impl Plan {
    /// The compute sets of one matrix with updates: the step, its tiles and its repetitions.
    pub(super) fn sets(&self) -> [(Step, usize, usize); 5] {
        let tiles = self.column_tiles + 1;
        [
            (Step::Start, tiles, 1),
            (Step::Update, tiles, self.updates()),
            (Step::Finish, tiles, 1),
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
