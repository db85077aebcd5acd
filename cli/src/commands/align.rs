//! `tilekit align`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::json;
use tilekit::ctc::{AlignmentOutputs, Batch, Job, Plan, Status, Targets, Transcript, token_spans};
use unicode_normalization::UnicodeNormalization;

use crate::files::{self, chart, npy, vocabulary};
use crate::flags::{PlanFlags, RunFlags, input_kind};
use crate::report::{Report, number, printable, warn, warn_above_one};
use crate::timing;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .npy file of scores, [T, C].
    input: PathBuf,
    /// A JSON map from tokens to class numbers.
    #[arg(long)]
    vocab: PathBuf,
    /// A file with the transcript, in any letter case and with any punctuation.
    #[arg(long, required_unless_present = "text", conflicts_with = "text")]
    text_file: Option<PathBuf>,
    /// The transcript itself.
    #[arg(long)]
    text: Option<String>,
    /// The blank's class.
    #[arg(long, value_name = "N", default_value_t = 0)]
    blank: usize,
    /// Takes the scores as log-probabilities.
    #[arg(long)]
    log_probs: bool,
    /// Reads only the transcript's classes, which is faster with thousands of classes. NaN in any
    /// other class goes unnoticed.
    #[arg(long, requires = "log_probs")]
    unchecked: bool,
    /// Draws the words over the frames' probabilities into this file.
    #[arg(long, value_name = "OUT.svg")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    plan: PlanFlags,
}

pub fn run(arguments: &Arguments) -> Result<String> {
    if let Some(svg) = &arguments.svg {
        let inputs = [&arguments.input, &arguments.vocab].into_iter().chain(&arguments.text_file);
        files::check_output(svg, "svg", inputs)?;
    }
    let (scores, vocabulary) = (npy::read(&arguments.input)?, vocabulary::read(&arguments.vocab)?);
    let (source, text) = match &arguments.text_file {
        Some(path) => (path.clone(), files::read_text(path)?),
        None => ("--text".into(), arguments.text.clone().unwrap_or_default()),
    };
    let transcript = files::about(&source, || {
        Ok(Transcript::new(&text.nfc().collect::<String>(), &vocabulary, arguments.blank)?)
    })?;
    let labels = transcript.labels();

    let [frames, classes] = files::about(&arguments.input, || scores.frames_and_classes())?;
    let (input_lengths, target_lengths) = ([frames], [labels.len()]);
    let batch = Batch::new(
        scores.view([frames, 1, classes])?,
        &input_lengths,
        Targets::Concatenated(labels),
        &target_lengths,
    );
    let (batch, options) = (
        batch
            .blank(arguments.blank)
            .input(input_kind(arguments.log_probs))
            .unchecked(arguments.unchecked),
        arguments.plan.apply(arguments.run.options()?),
    );
    let plan = files::about(&arguments.input, || {
        let missing = labels
            .iter()
            .find(|&&label| label as usize >= classes)
            .map(|&label| (vocabulary.token(label).unwrap_or_default(), label));
        ensure!(
            missing.is_none(),
            "there are {classes} classes, too few for the token and id {:?} of {}",
            missing.unwrap_or_default(),
            arguments.vocab.display()
        );
        Ok(Plan::new(&batch.params(Job::Alignment)?, &options)?)
    })?;
    let (mut path, mut frame_scores, mut score, mut status) =
        (vec![0; frames], vec![0.0; frames], [0.0], [Status::Ok]);
    let timing =
        timing::time(&arguments.run, plan.scratch_bytes(), arguments.plan.explain, |context| {
            plan.align(
                &batch,
                AlignmentOutputs::new(&mut path, &mut frame_scores, &mut score, &mut status),
                context,
            )
        })?;
    let tokens: Vec<_> = token_spans(&path, &frame_scores, arguments.blank).collect();
    let words = transcript.words(&tokens);
    if let Some(svg) = &arguments.svg {
        chart::write_alignment(svg, &path, &frame_scores, arguments.blank, &words)?;
    }

    if !status[0].is_ok() {
        let trouble = format!("{} ({} labels, {frames} frames)", status[0], labels.len());
        warn(&arguments.input, trouble);
    }
    warn_above_one(&arguments.input, score.map(f64::from));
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
