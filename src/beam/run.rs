//! Runs a plan: one compute set, in which each utterance is searched from start to end.

use tilekit_codelets::beam::Search;

use super::{Batch, Outputs, Plan, Scorer, Status, Summary, Token};
use crate::error::CHECKED;
use crate::schedule::{Ranked, Shared, longest_first};
use crate::{ArgumentError, Context, Floats, Result, ViewMut};

impl Plan {
    /// Decodes `batch`, and allocates nothing. Trouble in the values of an utterance shows in its
    /// [`Status`], and leaves the others alone.
    ///
    /// ```
    /// use tilekit::beam::{Batch, Config, Outputs, Params, Plan, Status, Summary, Token};
    /// use tilekit::{Context, Options, View};
    ///
    /// let plan = Plan::new(&Params::new([500, 8, 3], Config::new(16)), &Options::new())?;
    /// let mut scratch = vec![0; plan.scratch_bytes()];
    ///
    /// let logits = View::new(&[0.0f32, 9.0, 0.0, 0.0, 0.0, 9.0], [2, 1, 3])?;
    /// let batch = Batch::Padded(logits.into(), &[2]);
    /// let mut tokens = vec![Token::default(); batch.tokens_len(1)];
    /// let (mut summaries, mut statuses) = ([Summary::default()], [Status::default()]);
    /// let mut outputs = Outputs::new(&mut tokens, &mut summaries, &mut statuses);
    /// plan.run(&batch, None, &mut outputs, &mut Context::new(&mut scratch))?;
    /// assert!(statuses[0].is_ok());
    /// assert_eq!((summaries[0].length, tokens[0].id, tokens[1].id), (2, 1, 2));
    /// # Ok::<(), tilekit::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the batch is larger than planned, a shape or length is wrong, the scratch is short, or the
    /// scorer is unplanned or for other classes.
    pub fn run(
        &self,
        batch: &Batch<'_>,
        scorer: Option<&dyn Scorer>,
        outputs: &mut Outputs<'_>,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let top = self.params.config.top;
        ArgumentError::check_limit("batch", batch.items(), self.params.batch)?;
        batch.check(self.params.classes, self.params.frames)?;
        outputs.check(batch, top)?;
        if scorer.is_some() && !self.params.scorer {
            let expected = "none, since the plan's `scorer` is false";
            return Err(ArgumentError::mismatch("scorer", "a scorer", expected).into());
        }
        self.settings.check_scorer(scorer)?;

        let (mut arena, mut runner) = context.open(self.scratch_bytes())?;
        let (order, starts) = (arena.take::<Ranked>(batch.items()), arena.take(batch.items()));
        let mut start = 0;
        for item in 0..batch.items() {
            starts[item] = start;
            start += top * batch.length(item);
        }
        longest_first(order, &|item| batch.length(item) as u64);
        let slots = arena.slots(self.slots, self.slot_size());
        let tokens = Shared::new(&mut *outputs.tokens);
        let summaries = Shared::new(&mut *outputs.summaries);
        let statuses = Shared::new(&mut *outputs.statuses);

        runner.run(&self.program, self.slots, &|_, task| {
            let mut slot = slots.claim(task.slot);
            let memory = slot.arena().take(self.words);
            for place in (task.tile..order.len()).step_by(task.tiles) {
                let item = order[place][1] as usize;
                let (start, frames) = (starts[item], batch.length(item));
                let mut tokens = tokens.write_along(0, start..start + top * frames);
                let mut summaries = summaries.write_along(0, item * top..(item + 1) * top);
                statuses.write_along(0, item..item + 1).slice()[0] = self
                    .search(batch.item(item), scorer, memory, summaries.slice(), tokens.slice())
                    .expect(CHECKED);
            }
        })
    }

    fn search(
        &self,
        scores: Floats<'_, 2>,
        scorer: Option<&dyn Scorer>,
        memory: &mut [u32],
        summaries: &mut [Summary],
        tokens: &mut [Token],
    ) -> Result<Status, ArgumentError> {
        let frames = scores.shape()[0];
        let mut search = Search::new(&self.settings, scorer, memory)?;
        let taken = search.feed(self.level, scores)?;
        ArgumentError::check_length("memory", taken, frames)?;
        let tokens = ViewMut::new(tokens, [summaries.len(), frames])?;
        search.output(true, summaries, tokens)
    }
}
