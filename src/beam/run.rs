//! Runs a plan: one compute set, in which each utterance is searched from start to end.

use tilekit_codelets::beam::Search;

use super::{Batch, Outputs, Plan, Scorer};
use crate::schedule::{Dealing, Items, Pace, Shared, Task, TileResult, Turn};
use crate::{ArgumentError, Context, Floats, Result, ViewMut};

/// An upper estimate of the time for one beam and one class.
const NANOS_PER_CANDIDATE: f64 = 2.0;

impl Plan {
    /// Decodes `batch`, and allocates nothing. Trouble in the values of an utterance shows in its
    /// [`Status`](super::Status), and leaves the others alone.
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
        let length = |item| batch.length(item);
        let items = Items::new(&mut arena, batch.items(), &|item| length(item) as u64, &|item| {
            top * length(item)
        });
        let slots = arena.slots(self.slots, self.slot_size());
        let tokens = Shared::<_, 1>::new(&mut *outputs.tokens);
        let summaries = Shared::<_, 1>::new(&mut *outputs.summaries);
        let statuses = Shared::<_, 1>::new(&mut *outputs.statuses);
        let decode = |Turn { item, .. }, task: &mut Task| {
            let mut tokens =
                tokens.write_along(0, items.start(item)..items.start(item) + top * length(item));
            let mut summaries = summaries.write_along(0, item * top..(item + 1) * top);
            let mut search =
                Search::new(&self.settings, scorer, &mut task.memory.rest()[..self.words])?;
            self.feed(&mut search, batch.item(item), scorer.is_some(), task.pace)?;
            let tokens = ViewMut::new(tokens.slice(), [top, length(item)])?;
            statuses.write_along(0, item..item + 1).slice()[0] =
                search.output(true, summaries.slice(), tokens)?;
            Ok(())
        };
        runner.run(&self.program, slots, &mut |_, set| {
            items.run(set, 0..items.count(), Dealing::InTurn, &decode)
        })
    }

    /// Feeds all the frames: under a monitor, a few at a time.
    fn feed(
        &self,
        search: &mut Search<&mut [u32]>,
        scores: Floats<2>,
        has_scorer: bool,
        pace: &Pace,
    ) -> TileResult {
        let ([frames, classes], width) = (scores.shape(), self.settings.width);
        let at_worst = NANOS_PER_CANDIDATE * (classes as f64 + 10.0) * (width as f64 + 10.0);
        // Nothing bounds the time that a scorer takes.
        let frame_nanos = if has_scorer { f64::MAX } else { at_worst };
        pace.in_pieces(frames, frame_nanos, &mut |own| {
            let taken = search.feed(self.level, scores.slice(0, own.clone()))?;
            Ok(ArgumentError::check_length("memory", taken, own.len())?)
        })
    }
}
