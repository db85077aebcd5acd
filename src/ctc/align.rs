//! Forced alignment, planned and in one call.

use std::ops::Range;

use super::item::Outputs;
use super::verdict::conclude;
use super::{Batch, Job, Plan, Status};
use crate::schedule::{Shared, filled, zeroed};
use crate::{ArgumentError, Context, Options, Result, ViewMut};

/// The buffers that [`Plan::align`] fills.
#[derive(Debug)]
pub struct AlignmentOutputs<'a> {
    paths: &'a mut [u32],
    frame_scores: &'a mut [f32],
    scores: &'a mut [f32],
    statuses: &'a mut [Status],
}

impl<'a> AlignmentOutputs<'a> {
    /// `paths` and `frame_scores` are row-major `[batch, frames]`: the best path's class at each
    /// frame, and its log-probability. `scores` gets each path's log-probability.
    ///
    /// Padded frames get the blank and zero. An item without a path gets blanks, scored like the item.
    pub fn new(
        paths: &'a mut [u32],
        frame_scores: &'a mut [f32],
        scores: &'a mut [f32],
        statuses: &'a mut [Status],
    ) -> Self {
        Self { paths, frame_scores, scores, statuses }
    }
}

impl Plan {
    /// Finds the likeliest path that spells each item's target.
    ///
    /// # Errors
    /// If the plan is not for [`Job::Alignment`], the batch is wrong or larger than the plan's, or an
    /// output or the scratch has the wrong size.
    pub fn align(
        &self,
        batch: &Batch,
        outputs: AlignmentOutputs,
        context: &mut Context,
    ) -> Result<()> {
        self.check(Job::Alignment, batch, ("scores", outputs.scores), outputs.statuses)?;
        let [frames, items, _] = batch.scores.shape();
        let named = |name| move |error: ArgumentError| error.named(name);
        let paths =
            Shared::new(ViewMut::new(outputs.paths, [items, frames]).map_err(named("paths"))?);
        let frame_scores = Shared::new(
            ViewMut::new(outputs.frame_scores, [items, frames]).map_err(named("frame_scores"))?,
        );
        for (item, &verdict) in
            self.run(batch, &Outputs::Alignment(&paths, &frame_scores), context)?.iter().enumerate()
        {
            let (loss, status) = conclude(verdict);
            (outputs.scores[item], outputs.statuses[item]) = (0.0 - loss, status);
        }
        Ok(())
    }
}

/// One item's best path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// The class at each live frame.
    pub path: Vec<u32>,
    /// The log-probability of that class at each live frame.
    pub frame_scores: Vec<f32>,
    /// The path's log-probability.
    pub score: f32,
    /// What became of the item.
    pub status: Status,
    /// The frames of each label of the target. There are none if there is no path.
    pub tokens: Vec<TokenSpan>,
}

/// The frames that a path spends on one label.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TokenSpan {
    /// The label.
    pub id: u32,
    /// Its first frame.
    pub start: usize,
    /// One past its last frame.
    pub end: usize,
    /// Its mean probability over those frames.
    pub confidence: f32,
}

/// The frames from a word's first label to its last.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WordSpan {
    /// Its letters.
    pub text: String,
    /// Its first frame.
    pub start: usize,
    /// One past its last frame.
    pub end: usize,
    /// Its labels' mean probability over their frames.
    pub confidence: f32,
}

impl WordSpan {
    /// The word that `range` of `tokens` spells, if they are there.
    pub(super) fn new(word: &str, tokens: &[TokenSpan], range: Range<usize>) -> Option<Self> {
        let tokens = tokens.get(range)?;
        let frames = |token: &TokenSpan| token.end.saturating_sub(token.start) as f32;
        let confidence = tokens.iter().map(|token| token.confidence * frames(token)).sum::<f32>()
            / tokens.iter().map(frames).sum::<f32>();
        Some(Self {
            text: word.into(),
            start: tokens.first()?.start,
            end: tokens.last()?.end,
            confidence,
        })
    }
}

/// The labels of one item's path, each with its frames.
pub fn token_spans<'a>(
    path: &'a [u32],
    frame_scores: &'a [f32],
    blank: usize,
) -> impl Iterator<Item = TokenSpan> + 'a {
    let mut end = 0;
    path[..path.len().min(frame_scores.len())].chunk_by(|a, b| a == b).filter_map(move |run| {
        let start = end;
        end += run.len();
        let confidence = || {
            frame_scores[start..end].iter().map(|score| score.exp()).sum::<f32>() / run.len() as f32
        };
        (run[0] as usize != blank).then(|| TokenSpan {
            id: run[0],
            start,
            end,
            confidence: confidence(),
        })
    })
}

/// Plans, allocates and runs [`Plan::align`].
///
/// ```
/// use tilekit::ctc::{self, Batch, Targets};
/// use tilekit::{Options, View};
///
/// let logits = [[4.0f32, 0.0, 0.0], [0.0, 4.0, 0.0], [0.0, 4.0, 0.0], [0.0, 0.0, 4.0]];
/// let batch = Batch::new(View::new(logits.as_flattened(), [4, 1, 3])?, &[4], Targets::Concatenated(&[1, 2]), &[2]);
/// let alignment = &ctc::align(&batch, &Options::new())?[0];
/// assert_eq!(alignment.path, [0, 1, 1, 2]);
/// assert_eq!((alignment.tokens[0].start, alignment.tokens[0].end), (1, 3));
/// # Ok::<(), tilekit::Error>(())
/// ```
///
/// # Errors
/// As that and [`Plan::new`] do, or if memory is refused.
pub fn align(batch: &Batch, options: &Options) -> Result<Vec<Alignment>> {
    let plan = Plan::new(&batch.params(Job::Alignment)?, options)?;
    let [frames, items, _] = batch.scores.shape();
    let (mut paths, mut frame_scores) = (zeroed(items * frames)?, zeroed(items * frames)?);
    let (mut scores, mut statuses) = (zeroed(items)?, filled(items, Status::Ok)?);
    let outputs = AlignmentOutputs::new(&mut paths, &mut frame_scores, &mut scores, &mut statuses);
    options.run_once(plan.scratch_bytes(), |context| plan.align(batch, outputs, context))?;

    let alignment = |item: usize| -> Result<Alignment> {
        let live = item * frames..item * frames + batch.input_lengths[item];
        let (path, frame_scores) = (&paths[live.clone()], &frame_scores[live]);
        Ok(Alignment {
            path: collected(path.len(), path.iter().copied().map(Ok))?,
            frame_scores: collected(path.len(), frame_scores.iter().copied().map(Ok))?,
            score: scores[item],
            status: statuses[item],
            tokens: collected(
                batch.target_lengths[item].min(path.len()),
                token_spans(path, frame_scores, batch.blank).map(Ok),
            )?,
        })
    };
    collected(items, (0..items).map(alignment))
}

/// Collects at most `most` values, and fails if memory is refused.
fn collected<T>(most: usize, values: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut all = crate::schedule::reserved(most)?;
    for value in values {
        all.push(value?);
    }
    Ok(all)
}
