//! `tilekit align`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use tilekit::Floats;
use tilekit::codelets::Input;
use tilekit::ctc::{AlignmentOutputs, Batch, Job, Plan, Status, Targets, Transcript, token_spans};
use tilekit::intake::{self, Evidence, Normaliser, Setup};
use tilekit::text::Marking;

use crate::files::tensor::zeroed;
use crate::files::{self, chart, npy};
use crate::flags::{PlanFlags, RunFlags};
use crate::model::{self, ModelFlags};
use crate::report::{Report, number, printable, warn, warn_above_one};
use crate::timing;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .npy file of scores, [T, C].
    input: PathBuf,
    /// The model's vocabulary: a JSON file, or a text file with a token on each line.
    #[arg(long)]
    vocab: PathBuf,
    /// A file with the transcript, in any letter case and with any punctuation.
    #[arg(long, required_unless_present = "text", conflicts_with = "text")]
    text_file: Option<PathBuf>,
    /// The transcript itself.
    #[arg(long)]
    text: Option<String>,
    #[command(flatten)]
    model: ModelFlags,
    /// Reads only the transcript's classes, which is faster with thousands of classes. NaN in any
    /// other class goes unnoticed. The scores must not be logits.
    #[arg(long, conflicts_with = "logits")]
    unchecked: bool,
    /// Draws the words over the frames' probabilities into this file.
    #[arg(long, value_name = "OUT.svg")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    plan: PlanFlags,
}

fn settle(arguments: &Arguments, scores: Floats<2>) -> Result<Setup> {
    let (tokens, evidence) = (arguments.model.tokens(&arguments.vocab)?, Evidence::of(scores));
    let mut choices = arguments.model.choices();
    choices.allows_gaps = true;
    let mut setup = Setup::settle(Some(&tokens), &evidence, &choices)
        .map_err(model::refusal)
        .with_context(|| model::subject(&arguments.input, Some(&arguments.vocab)))?;
    if arguments.unchecked && setup.input == Input::Logits {
        let advice =
            "--unchecked cannot take logits; if these are log-probabilities, add --log-probs";
        ensure!(
            evidence.input() == Some(Input::LogProbs),
            "{}: {advice}",
            arguments.input.display()
        );
        setup.input = Input::LogProbs;
        setup.findings.push("the scores are log-probabilities".into());
    }
    model::report(&arguments.input, &setup);
    Ok(setup)
}

fn transcript(arguments: &Arguments, setup: &Setup) -> Result<Transcript> {
    let vocabulary = setup.vocabulary.as_ref().expect("there were tokens");
    let (source, text) = match &arguments.text_file {
        Some(path) => (path.clone(), model::about(path, || intake::read_text(path))?),
        None => ("--text".into(), arguments.text.clone().unwrap_or_default()),
    };
    files::about(&source, || {
        let respelled = Normaliser::new(vocabulary, setup.blank).transcript(&text)?;
        if !respelled.left_out.is_empty() {
            let advice = "if they are spoken, write them as words";
            warn(
                &source,
                format_args!(
                    "the vocabulary lacks {:?}, which were left out; {advice}",
                    respelled.left_out
                ),
            );
        }
        let transcript =
            Transcript::new(&respelled.text, vocabulary, setup.blank).map_err(|error| {
                match vocabulary.marking() {
                    Marking::Words => anyhow!(
                        "{error}, since each token is a whole word; --marking none would join them"
                    ),
                    _ => error.into(),
                }
            })?;
        if transcript.labels().is_empty() {
            warn(&source, "the transcript has no words");
        }
        Ok(transcript)
    })
}

pub fn run(arguments: &Arguments) -> Result<String> {
    if let Some(svg) = &arguments.svg {
        let inputs = [&arguments.input, &arguments.vocab].into_iter().chain(&arguments.text_file);
        files::check_output(svg, "svg", inputs)?;
    }
    let scores = npy::read(&arguments.input)?;
    let [frames, classes] = files::about(&arguments.input, || scores.frames_and_classes())?;
    let setup = settle(arguments, scores.view([frames, classes])?)?;
    let transcript = transcript(arguments, &setup)?;
    let labels = transcript.labels();

    let (input_lengths, target_lengths) = ([frames], [labels.len()]);
    let batch = Batch::new(
        scores.view([frames, 1, classes])?,
        &input_lengths,
        Targets::Concatenated(labels),
        &target_lengths,
    );
    let batch = batch.blank(setup.blank).input(setup.input).unchecked(arguments.unchecked);
    let options = arguments.plan.apply(arguments.run.options()?);
    let plan = files::about(&arguments.input, || {
        Ok(Plan::new(&batch.params(Job::Alignment)?, &options)?)
    })?;
    let (mut path, mut frame_scores, mut score, mut status) =
        (zeroed(frames)?, zeroed(frames)?, [0.0], [Status::Ok]);
    let timing =
        timing::time(&arguments.run, plan.scratch_bytes(), arguments.plan.explain, |context| {
            plan.align(
                &batch,
                AlignmentOutputs::new(&mut path, &mut frame_scores, &mut score, &mut status),
                context,
            )
        })?;
    let tokens: Vec<_> = token_spans(&path, &frame_scores, setup.blank).collect();
    let words = transcript.words(&tokens);
    if let Some(svg) = &arguments.svg {
        chart::write_alignment(svg, &path, &frame_scores, setup.blank, &words)?;
    }

    if !status[0].is_ok() {
        let trouble = format!("{} ({} labels, {frames} frames)", status[0], labels.len());
        warn(&arguments.input, trouble);
    }
    if setup.warnings.is_empty() {
        warn_above_one(&arguments.input, score.map(f64::from));
    }
    let mut report = Report::new(&arguments.run, plan.level(), timing.seconds);
    report.plan(plan.scratch_bytes(), &timing, &plan, plan.estimate(), plan.program());
    report.field("score", number(score[0])).field("status", status[0].to_string());
    let spans = words.iter().map(|word| json!({"word": word.text, "start": word.start, "end": word.end, "score": number(word.confidence)}));
    report.field("words", spans.collect::<Vec<_>>());
    let spans = tokens.iter().map(|span| json!({"token": span.id, "start": span.start, "end": span.end, "score": number(span.confidence)}));
    report.field("tokens", spans.collect::<Vec<_>>()).line("  start     end  score  word");
    for word in &words {
        report.line(format!(
            "{:>7} {:>7}  {:.3}  {}",
            word.start,
            word.end,
            word.confidence,
            printable(&word.text)
        ));
    }
    report.line(format!("score {}", score[0]));
    Ok(report.finish())
}
