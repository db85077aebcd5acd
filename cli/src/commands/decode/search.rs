//! Decodes the utterances that are in memory together.

use std::num::NonZeroUsize;

use anyhow::Result;
use tilekit::beam::{Batch, Config, Decoded, Outputs, Params, Plan, Scorer, Status, Stream};
use tilekit::{Floats, Options};

use super::Arguments;
use crate::files::tensor::zeroed;
use crate::timing::{self, Timing};

/// What a group of utterances took.
pub struct Effort {
    pub timing: Timing,
    /// A stream has none.
    pub plan: Option<Plan>,
}

pub struct Search<'a> {
    pub arguments: &'a Arguments,
    pub config: Config,
    pub scorer: Option<&'a dyn Scorer>,
}

impl Search<'_> {
    /// There must be an utterance.
    pub fn run(&self, utterances: &[Floats<2>]) -> Result<(Effort, Vec<Decoded>)> {
        let is_stream = self.arguments.chunk.is_some() || self.arguments.max_delay.is_some();
        if is_stream { self.streams(utterances) } else { self.batch(utterances) }
    }

    fn batch(&self, utterances: &[Floats<2>]) -> Result<(Effort, Vec<Decoded>)> {
        let (&Self { arguments, config, scorer }, batch) = (self, Batch::List(utterances));
        let (frames, classes) = (batch.lengths().max().unwrap_or(0), utterances[0].shape()[1]);
        let params = Params::new([frames, batch.items(), classes], config).scorer(scorer.is_some());
        let plan = Plan::new(&params, &arguments.plan.apply(arguments.run.options()?))?;
        let mut tokens = zeroed(batch.tokens_len(config.top))?;
        let mut summaries = zeroed(batch.items().saturating_mul(config.top))?;
        let mut statuses = vec![Status::default(); batch.items()];
        let mut outputs = Outputs::new(&mut tokens, &mut summaries, &mut statuses);
        let timing = timing::time(
            &arguments.run,
            plan.scratch_bytes(),
            arguments.plan.explain,
            |context| plan.run(&batch, scorer, &mut outputs, context),
        )?;
        Ok((Effort { timing, plan: Some(plan) }, outputs.to_decoded(&batch)?))
    }

    /// Each thread streams a run of the utterances.
    fn streams(&self, utterances: &[Floats<2>]) -> Result<(Effort, Vec<Decoded>)> {
        let (flags, mut decoded) = (&self.arguments.run, Vec::new());
        let options = Options::new().level(flags.options()?.level);
        let stream_all = |run: &[Floats<2>]| -> tilekit::Result<Vec<_>> {
            run.iter().map(|&scores| self.stream(scores, &options)).collect()
        };
        let timing = timing::time(flags, 0, false, |_| {
            let mut runs = utterances.chunks(utterances.len().div_ceil(flags.threads.into()));
            std::thread::scope(|scope| {
                let first = runs.next().unwrap_or_default();
                let others: Vec<_> = runs.map(|run| scope.spawn(|| stream_all(run))).collect();
                decoded = stream_all(first)?;
                for other in others {
                    decoded.extend(
                        other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
                    );
                }
                Ok(())
            })
        })?;
        Ok((Effort { timing, plan: None }, decoded))
    }

    fn stream(&self, scores: Floats<2>, options: &Options) -> tilekit::Result<Decoded> {
        let [frames, classes] = scores.shape();
        let mut stream = Stream::new(classes, &self.config, self.scorer, options)?;
        if let Some(delay) = self.arguments.max_delay {
            stream = stream.max_delay(delay);
        }
        let chunk = self.arguments.chunk.map_or(usize::MAX, NonZeroUsize::get);
        for start in (0..frames).step_by(chunk) {
            stream.feed(scores.slice(0, start..frames.min(start.saturating_add(chunk))))?;
        }
        stream.finish()
    }
}
