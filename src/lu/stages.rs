//! The state of a factorization that takes several compute sets.

use std::sync::{Mutex, MutexGuard};

use tilekit_codelets::lu::{Candidate, StripsMutOf};

use super::cost::ELEMENT_NANOS;
use super::factors::separation;
use super::outputs::Matrix;
use super::paced::measure_growth;
use super::plan::Tiling;
use super::program::Step;
use super::{Pivoting, Real, Status};
use crate::View;
use crate::schedule::{Set, TileResult};

/// What the tiles have found in the current matrix. The order of their reports does not matter.
pub(super) struct Findings<T> {
    pub zero_pivot: Option<usize>,
    /// The largest magnitudes, or NaN.
    pub input: T,
    pub factors: T,
    /// The next pivot of a tall matrix.
    pub candidate: Candidate<T>,
}

impl<T: Real> Findings<T> {
    const NONE: Self =
        Self { zero_pivot: None, input: T::ZERO, factors: T::ZERO, candidate: Candidate::NONE };
}

/// What the compute sets of one matrix share.
pub(super) struct Stages<'a, T> {
    pub plan: &'a Tiling,
    findings: Mutex<Findings<T>>,
}

impl<'a, T: Real> Stages<'a, T> {
    pub(super) fn new(plan: &'a Tiling) -> Self {
        Self { plan, findings: Mutex::new(Findings::NONE) }
    }

    /// Runs turn `turn` of one compute set on the working copy. Without `input`, the factors begin as the input.
    pub(super) fn run(
        &self,
        (step, turn): (Step, usize),
        input: Option<View<T::Input, 2>>,
        Matrix { factors, lower, pivots, status }: Matrix<T>,
        copy: &mut [T],
        set: &mut Set,
    ) -> TileResult {
        let layout = self.plan.layout;
        match step {
            Step::Start => {
                let input = input.unwrap_or(T::input(factors.as_view()));
                self.start(input, StripsMutOf::new(copy, layout)?, pivots, set)
            }
            Step::Update => self.update(turn, StripsMutOf::new(copy, layout)?, pivots, set),
            Step::Finish => self.finish(StripsMutOf::new(copy, layout)?, pivots, factors, set),
            Step::Load => self.load(input, factors, copy, set),
            Step::Sweep => self.sweep(turn, factors, copy, pivots, set),
            Step::Store => self.store(factors, copy, set),
            Step::Report => {
                *status = self.conclude(pivots);
                if self.plan.params.growth {
                    measure_growth(self.plan.level, factors.as_view(), status, set.pace)?;
                }
                Ok(())
            }
            Step::Split => lower.map_or(Ok(()), |lower| {
                let nanos = lower.len() as f64 * ELEMENT_NANOS;
                set.split(separation(factors, lower, status), self.plan.level, nanos)
            }),
            Step::Lanes | Step::Extras | Step::Matrices => {
                unreachable!("whole matrices are not shared")
            }
        }
    }

    pub(super) fn findings(&self) -> MutexGuard<'_, Findings<T>> {
        self.findings.lock().expect("no task panics while it reports")
    }

    /// The step at which a factorization without pivoting has stopped.
    pub(super) fn stop(&self) -> Option<usize> {
        self.findings().zero_pivot.filter(|_| self.plan.params.pivoting == Pivoting::None)
    }

    /// Gives the matrix's status, and forgets it.
    fn conclude(&self, pivots: &mut [u32]) -> Status {
        if let Some(stop) = self.stop() {
            (stop as u32..).zip(&mut pivots[stop..]).for_each(|(row, pivot)| *pivot = row);
        }
        let Findings { zero_pivot, input, factors, .. } =
            std::mem::replace(&mut *self.findings(), Findings::NONE);
        Status::new(zero_pivot, self.plan.params.pivoting, input, factors)
    }
}
