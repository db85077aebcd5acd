//! The `decode` command.

mod arguments;
mod results;
mod scorers;

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
pub use arguments::Arguments;
use tilekit::beam::{Batch, Decoded, Outputs, Params, Plan, Scorer, Status, Stream};
use tilekit::text::Vocabulary;
use tilekit::{Floats, Level};

use crate::files;
use crate::files::tensor::{Tensor, zeroed};
use crate::report::Report;
use crate::timing;

pub fn run(arguments: &Arguments) -> Result<String> {
    arguments.check()?;
    let tensors: Vec<_> =
        arguments.inputs.iter().map(|path| files::npy::read(path)).collect::<Result<_>>()?;
    let vocabulary = arguments.vocab.as_deref().map(files::vocabulary::read).transpose()?;
    let utterances = utterances(arguments, &tensors, vocabulary.as_ref())?;
    let read_transcripts = |path| files::transcripts::read(path, &arguments.inputs);
    let transcripts = arguments.transcripts.as_deref().map(read_transcripts).transpose()?;

    let (mut model, mut hotwords) = (None, None);
    if let Some(vocabulary) = &vocabulary {
        hotwords = scorers::hotwords(arguments, vocabulary)?;
        model = scorers::language_model(arguments, vocabulary)?;
    }
    let model = model.as_ref().map(|model| model as &dyn Scorer);
    let hotwords = match (hotwords, model) {
        (Some(hotwords), Some(model)) => Some(hotwords.with_model(model)?),
        (hotwords, _) => hotwords,
    };
    let scorer = hotwords.as_ref().map(|hotwords| hotwords as &dyn Scorer).or(model);

    let is_stream = arguments.chunk.is_some() || arguments.max_delay.is_some();
    let decode = if is_stream { decode_streams } else { decode_batch };
    let (mut report, decoded) = decode(arguments, &utterances, scorer)?;
    results::add(&mut report, arguments, &decoded, vocabulary.as_ref(), transcripts.as_deref());
    Ok(report.finish())
}

/// Checks the files against one another, the blank and the vocabulary.
fn utterances<'a>(
    arguments: &Arguments,
    tensors: &'a [Tensor],
    vocabulary: Option<&Vocabulary>,
) -> Result<Vec<Floats<'a, 2>>> {
    let blank = arguments.blank;
    let view = |tensor: &'a Tensor| {
        let [frames, classes] = tensor.frames_and_classes()?;
        let (first, expected) =
            (arguments.inputs[0].display(), tensors[0].frames_and_classes()?[1]);
        ensure!(classes == expected, "there are {classes} classes, but {first} has {expected}");
        ensure!(blank < classes, "--blank {blank} is not one of the {classes} classes");
        if let (Some(path), Some(tokens)) = (&arguments.vocab, vocabulary.map(Vocabulary::len)) {
            let fits = tokens == classes || (tokens == blank && tokens + 1 == classes);
            ensure!(
                fits,
                "there are {classes} classes, but {} has {tokens} tokens",
                path.display()
            );
        }
        Ok(tensor.view([frames, classes])?)
    };
    arguments
        .inputs
        .iter()
        .zip(tensors)
        .map(|(path, tensor)| files::about(path, || view(tensor)))
        .collect()
}

fn decode_batch(
    arguments: &Arguments,
    utterances: &[Floats<2>],
    scorer: Option<&dyn Scorer>,
) -> Result<(Report, Vec<Decoded>)> {
    let (batch, config) = (Batch::List(utterances), arguments.config());
    let (frames, classes) = (batch.lengths().max().unwrap_or(0), utterances[0].shape()[1]);
    let params = Params::new([frames, batch.items(), classes], config).scorer(scorer.is_some());
    let plan = Plan::new(&params, &arguments.plan.apply(arguments.run.options()?))?;
    let mut tokens = zeroed(batch.tokens_len(config.top))?;
    let mut summaries = zeroed(batch.items().saturating_mul(config.top))?;
    let mut statuses = vec![Status::default(); batch.items()];
    let mut outputs = Outputs::new(&mut tokens, &mut summaries, &mut statuses);
    let timing =
        timing::time(&arguments.run, plan.scratch_bytes(), arguments.plan.explain, |context| {
            plan.run(&batch, scorer, &mut outputs, context)
        })?;
    let mut report = Report::new(&arguments.run, plan.level(), timing.seconds);
    report.plan(plan.scratch_bytes(), &timing, &plan, plan.estimate(), plan.program());
    Ok((report, outputs.to_decoded(&batch)?))
}

/// Each thread streams a run of the files.
fn decode_streams(
    arguments: &Arguments,
    utterances: &[Floats<2>],
    scorer: Option<&dyn Scorer>,
) -> Result<(Report, Vec<Decoded>)> {
    let level = arguments.run.options()?.level;
    let stream_all = |run: &[Floats<2>]| -> tilekit::Result<Vec<_>> {
        run.iter().map(|&scores| stream(arguments, level, scores, scorer)).collect()
    };
    let mut decoded = Vec::new();
    let timing = timing::time(&arguments.run, 0, false, |_| {
        let mut runs = utterances.chunks(utterances.len().div_ceil(arguments.run.threads.into()));
        std::thread::scope(|scope| {
            let first = runs.next().unwrap_or_default();
            let others: Vec<_> = runs.map(|run| scope.spawn(|| stream_all(run))).collect();
            decoded = stream_all(first)?;
            for other in others {
                decoded
                    .extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
            }
            Ok(())
        })
    })?;
    Ok((Report::new(&arguments.run, level, timing.seconds), decoded))
}

fn stream(
    arguments: &Arguments,
    level: Level,
    scores: Floats<2>,
    scorer: Option<&dyn Scorer>,
) -> tilekit::Result<Decoded> {
    let [frames, classes] = scores.shape();
    let mut stream =
        Stream::new(classes, &arguments.config(), scorer, &tilekit::Options::new().level(level))?;
    if let Some(delay) = arguments.max_delay {
        stream = stream.max_delay(delay);
    }
    let chunk = arguments.chunk.map_or(usize::MAX, NonZeroUsize::get);
    for start in (0..frames).step_by(chunk) {
        stream.feed(scores.slice(0, start..frames.min(start.saturating_add(chunk))))?;
    }
    stream.finish()
}
