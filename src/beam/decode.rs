//! The one-call forms.

use super::{Batch, Config, Decoded, Outputs, Params, Plan, Scorer, Status, Summary, Token};
use crate::schedule::filled;
use crate::{Floats, Options, Result};

/// Decodes one utterance, `[frames, classes]`, on the calling thread.
///
/// # Errors
/// As for [`decode_batch`].
pub fn decode(
    scores: Floats<'_, 2>,
    config: &Config,
    scorer: Option<&dyn Scorer>,
) -> Result<Decoded> {
    Ok(decode_batch(Batch::List(&[scores]), config, scorer, &Options::new())?.swap_remove(0))
}

/// Decodes each utterance of a batch. Trouble in the values of one shows in its [`Status`].
///
/// # Errors
/// If a shape, length or setting is refused, the scorer is for other classes, or memory is refused.
pub fn decode_batch(
    batch: Batch<'_>,
    config: &Config,
    scorer: Option<&dyn Scorer>,
    options: &Options,
) -> Result<Vec<Decoded>> {
    let Some(classes) = batch.classes() else { return Ok(Vec::new()) };
    batch.check(classes, usize::MAX)?;
    let max_frames = batch.lengths().max().unwrap_or(0);
    let params =
        Params::new(batch.items(), max_frames, classes, *config).has_scorer(scorer.is_some());
    let plan = Plan::new(&params, options)?;
    let mut outputs = Outputs {
        tokens: &mut filled(batch.tokens_len(config.top), Token::default())?,
        summaries: &mut filled(batch.items().saturating_mul(config.top), Summary::default())?,
        statuses: &mut filled(batch.items(), Status::default())?,
    };
    options
        .run_once(plan.scratch_bytes(), |context| plan.run(batch, scorer, &mut outputs, context))?;
    outputs.to_decoded(&batch)
}
