//! Forced alignment with a plan.

use super::run::Outputs;
use super::verdict::Verdict;
use super::{Batch, Job, Plan, Status};
use crate::schedule::Shared;
use crate::{ArgumentError, Context, Result, ViewMut};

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
    /// ```
    /// use tilekit::ctc::{AlignmentOutputs, Batch, Job, Params, Plan, Status, Targets};
    /// use tilekit::{Context, Options, View};
    ///
    /// let plan = Plan::new(&Params::new(Job::Alignment, [500, 8, 32], 100), &Options::new())?;
    /// let mut scratch = vec![0; plan.scratch_bytes()];
    ///
    /// let logits = View::new(&[4.0f32, 0.0, 0.0, 4.0, 0.0, 4.0], [3, 1, 2])?;
    /// let batch = Batch::new(logits, &[3], Targets::Concatenated(&[1]), &[1]);
    /// let (mut path, mut frame_scores) = ([0; 3], [0.0; 3]);
    /// let (mut scores, mut statuses) = ([0.0], [Status::default()]);
    /// let outputs = AlignmentOutputs::new(&mut path, &mut frame_scores, &mut scores, &mut statuses);
    /// plan.align(&batch, outputs, &mut Context::new(&mut scratch))?;
    /// assert_eq!(path, [0, 1, 1]);
    /// # Ok::<(), tilekit::Error>(())
    /// ```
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
        for (item, &verdict) in self
            .run(
                batch,
                &Outputs::Alignment { paths: &paths, frame_scores: &frame_scores },
                context,
            )?
            .iter()
            .enumerate()
        {
            let verdict = Verdict::load(verdict);
            (outputs.scores[item], outputs.statuses[item]) =
                (0.0 - verdict.loss() as f32, verdict.status());
        }
        Ok(())
    }
}
