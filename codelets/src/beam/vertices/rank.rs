//! Ranks groups of candidates.

use crate::beam::data::lanes::GRAIN;
use crate::beam::data::limits::check_margin;
use crate::beam::data::selection::{Cut, rank};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Worker};

/// Ranks equal groups of keys, each apart. The winners of a group are its `keep` best, less those
/// that are −∞, NaN, or more than `margin` below its best. Ties favour the earlier key.
///
/// It bisects on the score, and each step counts the keys above a pivot.
#[derive(Debug)]
pub struct Rank<'a> {
    keys: &'a [f32],
    keep: usize,
    margin: f32,
    cuts: &'a mut [Cut],
}

impl<'a> Rank<'a> {
    /// There is one group for each of `cuts`.
    ///
    /// # Errors
    /// If the keys do not divide into padded groups, `keep` is zero, or `margin` is negative.
    pub fn new(
        keys: &'a [f32],
        keep: usize,
        margin: f32,
        cuts: &'a mut [Cut],
    ) -> Result<Self, ArgumentError> {
        check_groups(keys.len(), cuts.len())?;
        ArgumentError::check(keep > 0, "keep", keep, "at least 1")?;
        check_margin(margin)?;
        Ok(Self { keys, keep, margin, cuts })
    }

    /// Does one worker's share of the groups.
    pub fn run(&mut self, level: Level, worker: Worker) {
        for group in share(self, level, worker) {
            let len = self.keys.len() / self.cuts.len();
            let keys = &self.keys[group * len..][..len];
            self.cuts[group] = dispatch!(level, |isa| rank(isa, keys, self.keep, self.margin));
        }
    }
}

impl Split for Rank<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        Division::new(self.cuts.len(), 1)
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let len = self.keys.len() / self.cuts.len().max(1);
        let (keys, later_keys) = self.keys.split_at(at * len);
        let (cuts, later_cuts) = self.cuts.split_at_mut(at);
        (Self { keys, cuts, ..self }, Self { keys: later_keys, cuts: later_cuts, ..self })
    }
}

pub(crate) fn check_groups(keys: usize, groups: usize) -> Result<(), ArgumentError> {
    let divides = keys.is_multiple_of(groups.saturating_mul(GRAIN));
    ArgumentError::check(divides, "keys", keys, "a length that is a multiple of 16 for each group")
}
