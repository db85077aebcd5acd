//! The forms that plan, allocate and run in one call.

use super::{
    Batch, Config, Decoded, MAX_CLASSES, Outputs, Params, Plan, Scorer, Status, Summary, Token,
};
use crate::schedule::filled;
use crate::{Floats, Options, Result};

/// Decodes one utterance, `[frames, classes]`.
///
/// # Errors
/// As for [`decode_batch`].
pub fn decode<'a>(
    scores: impl Into<Floats<'a, 2>>,
    config: &Config,
    scorer: Option<&dyn Scorer>,
    options: &Options,
) -> Result<Decoded> {
    Ok(decode_batch(&Batch::List(&[scores.into()]), config, scorer, options)?.swap_remove(0))
}

/// Decodes each utterance of a batch. Trouble in the values of one shows in its [`Status`].
///
/// # Errors
/// If a shape, length, setting or option is refused, the scorer is for other classes, or memory is
/// refused.
pub fn decode_batch(
    batch: &Batch<'_>,
    config: &Config,
    scorer: Option<&dyn Scorer>,
    options: &Options,
) -> Result<Vec<Decoded>> {
    let Some(classes) = batch.classes() else {
        // An empty list has no classes, so it refuses only what no count of them would allow.
        let mut unlimited = options.clone();
        unlimited.memory_limit = None;
        Plan::new(&Params::new([0, 0, MAX_CLASSES], *config), &unlimited)?;
        return Ok(Vec::new());
    };
    batch.check(classes, usize::MAX)?;
    let shape = [batch.lengths().fold(0, usize::max), batch.items(), classes];
    let plan = Plan::new(&Params::new(shape, *config).scorer(scorer.is_some()), options)?;
    let mut tokens = filled(batch.tokens_len(config.top), Token::default())?;
    let mut summaries = filled(batch.items().saturating_mul(config.top), Summary::default())?;
    let mut statuses = filled(batch.items(), Status::default())?;
    let mut outputs = Outputs::new(&mut tokens, &mut summaries, &mut statuses);
    plan.run(batch, scorer, &mut outputs, &mut plan.scratch()?.one_call(options)?)?;
    outputs.to_decoded(batch)
}
