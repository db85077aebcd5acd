//! Valid parameters and plans for fuzzers. They are small, so that a run is quick.

use ::arbitrary::{Arbitrary, Error, Result, Unstructured};
use tilekit_codelets::beam::GRAIN;

use super::plan::{BEAM_GROUPS, CLASS_GROUPS, SURPLUS, THREADS, TILES};
use super::{Config, Input, Params, Plan, Pruning};
use crate::{Level, Options};

impl<'a> Arbitrary<'a> for Params {
    fn arbitrary(u: &mut Unstructured<'a>) -> Result<Self> {
        let mut up_to = |limits: &[usize]| {
            let limit = *u.choose(limits)?;
            u.int_in_range(1..=limit)
        };
        let (classes, width) = (up_to(&[3, 6, 6, 40, 200])?, up_to(&[4, 12, 20, 70])?);
        let mut pruning = Pruning::EXACT;
        if u.ratio(1, 4)? {
            pruning.min_probability = *u.choose(&[1e-6, 0.003, 0.07, 0.3, 1.0])?;
        }
        if u.ratio(1, 4)? {
            let most = *u.choose(&[classes.min(8), classes])?;
            pruning.top_classes = u.int_in_range(1..=most)?;
        }
        if u.ratio(1, 4)? {
            pruning.margin = *u.choose(&[0.0, 0.7, 3.0, 12.0])?;
        }
        let config = Config::new(width)
            .top(u.int_in_range(1..=width)?)
            .blank(u.choose_index(classes)?)
            .input(*u.choose(&[Input::Logits, Input::LogProbs, Input::Probs])?)
            .pruning(pruning);
        let (batch, frames) = (u.int_in_range(0..=3)?, u.int_in_range(0..=24)?);
        let params = Self::new([frames, batch, classes], config);
        Ok(params.scorer(u.arbitrary()?))
    }
}

/// Any instruction set of this CPU, threads and fields.
impl<'a> Arbitrary<'a> for Plan {
    fn arbitrary(u: &mut Unstructured<'a>) -> Result<Self> {
        let params: Params = u.arbitrary()?;
        let level = *u.choose(&Level::available().collect::<Vec<_>>())?;
        let mut options = Options::new().level(level).threads(u.int_in_range(1..=3)?);
        let tiles = u.int_in_range(1..=params.batch.max(1))?;
        let width = params.config.width.max(1);
        let ranges = [
            (TILES, tiles..=tiles),
            (THREADS, 1..=tiles.min(options.threads)),
            (CLASS_GROUPS, 1..=params.classes.max(1)),
            (BEAM_GROUPS, 1..=width.div_ceil(GRAIN)),
            (SURPLUS, 0..=width),
        ];
        for (field, range) in ranges {
            if u.arbitrary()? {
                options = options.constrain(field, u.int_in_range(range)?);
            }
        }
        Self::new(&params, &options).map_err(|_| Error::IncorrectFormat)
    }
}
