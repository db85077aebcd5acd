//! `tilekit align`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tilekit::align::{Alignment, Config, FRAME_SECONDS, MAX_TEXT_BYTES, Plan};
use tilekit::codelets::Input;
use tilekit::ctc::{self, AlignmentOutputs, Batch, Job, Status, Targets};
use tilekit::intake::{self, Evidence, Normaliser, Setup};
use tilekit::{Error, Floats, Options, Planned};

use crate::files::tensor::zeroed;
use crate::files::{self, chart, npy};
use crate::flags::{PlanFlags, RunFlags, UsageError};
use crate::model::{self, ModelFlags};
use crate::report::{Report, number, printable, warn, warn_above_one};
use crate::timing::{self, Timing};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .npy file of scores, [frames, classes].
    input: PathBuf,
    /// The model's vocabulary: a JSON file, or a text file with a token on each line.
    #[arg(long, value_name = "FILE")]
    vocab: PathBuf,
    /// A file with the transcript: plain text as people type it, or SRT or WebVTT subtitles. A `*`
    /// stands for speech that it leaves out.
    #[arg(long, value_name = "FILE", required_unless_present = "text", conflicts_with = "text")]
    text_file: Option<PathBuf>,
    /// The transcript itself.
    #[arg(long)]
    text: Option<String>,
    /// Lets speech that the text lacks lie before, between and after sentences, and lets a
    /// sentence be unspoken.
    #[arg(long)]
    gaps: bool,
    /// The length of a frame, such as 0.02, for times in seconds.
    #[arg(long, value_name = "S", value_parser = parse_frame_seconds)]
    frame_seconds: Option<f64>,
    /// Writes the times into a .srt, .vtt, .ctm or .TextGrid file.
    #[arg(long, value_name = "FILE", requires = "frame_seconds")]
    out: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
    /// Reads only the transcript's classes, unless it has gaps or unspellable words. That is faster
    /// with thousands of classes, but NaN in any other class goes unnoticed. Not for logits.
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

fn parse_frame_seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| FRAME_SECONDS.contains(seconds));
    seconds.ok_or("expected seconds from 0.0001 to 10000, as in 0.02")
}

/// Gives a file's text for an alignment, the length of a frame and the recording's name.
type Writer = fn(&Alignment, f64, &str) -> tilekit::Result<String>;

fn writer(arguments: &Arguments, out: &Path) -> Result<Writer> {
    let extension = out.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let writer: Writer = match &*extension {
        "srt" => |alignment, seconds, _| alignment.to_srt(seconds),
        "vtt" => |alignment, seconds, _| alignment.to_vtt(seconds),
        "ctm" => Alignment::to_ctm,
        "textgrid" => |alignment, seconds, _| alignment.to_textgrid(seconds),
        _ => bail!(UsageError(format!(
            "--out {}: expected a name that ends in .srt, .vtt, .ctm or .TextGrid",
            out.display()
        ))),
    };
    files::check_output(out, &extension, arguments.inputs())?;
    Ok(writer)
}

impl Arguments {
    fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.input, &self.vocab].into_iter().chain(&self.text_file)
    }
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

pub fn run(arguments: &Arguments) -> Result<String> {
    if let Some(svg) = &arguments.svg {
        files::check_output(svg, "svg", arguments.inputs())?;
    }
    let writer = arguments.out.as_deref().map(|out| writer(arguments, out)).transpose()?;
    let tensor = npy::read(&arguments.input)?;
    let shape = files::about(&arguments.input, || tensor.frames_and_classes())?;
    let scores = tensor.view(shape)?;
    let setup = settle(arguments, scores)?;
    let (source, text) = match &arguments.text_file {
        Some(path) => (path.clone(), model::about(path, || intake::read_text(path))?),
        None => ("--text".into(), arguments.text.clone().unwrap_or_default()),
    };

    let normaliser =
        Normaliser::new(setup.vocabulary.as_ref().expect("there were tokens"), setup.blank);
    let config =
        Config::new().gaps(arguments.gaps).input(setup.input).unchecked(arguments.unchecked);
    let options = arguments.plan.apply(arguments.run.options()?);
    let plan = |options: &Options| Plan::new(&text, &normaliser, shape, &config, options);
    let (plan, pins_lattice) = match plan(&options) {
        Err(Error::Constraint { field, .. }) if field != "checkpoint_levels" => {
            let mut free = arguments.run.options()?;
            free.memory_limit = options.memory_limit;
            (plan(&free), true)
        }
        plan => (plan, false),
    };
    let is_about_text = matches!(plan, Err(Error::Text(_))) || text.len() > MAX_TEXT_BYTES;
    let plan = files::about(if is_about_text { &source } else { &arguments.input }, || Ok(plan?))?;
    let mut alignment = None;
    let timing =
        timing::time(&arguments.run, plan.scratch_bytes(), arguments.plan.explain, |context| {
            plan.align(scores, context).map(|result| alignment = Some(result))
        })?;
    let mut alignment = alignment.expect("there was a run");
    let report = match pins_lattice {
        true => realign(
            arguments,
            tensor.view([shape[0], 1, shape[1]])?,
            &setup,
            &options,
            &mut alignment,
        )?,
        false => new_report(arguments, &plan, &timing),
    };

    if let Some(svg) = &arguments.svg {
        chart::write_alignment(svg, &alignment, setup.blank)?;
    }
    if let (Some(out), Some(write), Some(seconds)) =
        (&arguments.out, writer, arguments.frame_seconds)
    {
        let recording = arguments.input.file_stem().unwrap_or_default().to_string_lossy();
        files::write(out, &[write(&alignment, seconds, &recording)?.as_bytes()])?;
    }
    let subject = if alignment.status.is_ok() { &source } else { &arguments.input };
    alignment.warnings.iter().for_each(|warning| model::warn_of(subject, warning));
    if setup.warnings.is_empty() {
        warn_above_one(&arguments.input, [f64::from(alignment.score)]);
    }
    if let Some(seconds) = arguments.frame_seconds.filter(|&seconds| seconds > 1.0) {
        warn(
            "--frame-seconds".as_ref(),
            format_args!("a frame lasts {seconds} s; for {seconds} ms, give {}", seconds / 1000.0),
        );
    }
    Ok(finish(report, &alignment, arguments.frame_seconds))
}

fn new_report(arguments: &Arguments, plan: &dyn Planned, timing: &Timing) -> Report {
    let mut report = Report::new(&arguments.run, plan.level(), timing.seconds);
    report.plan(plan.scratch_bytes(), timing, plan, plan.estimate(), plan.program());
    report
}

/// Runs the lattice's plan, whose fields were pinned, on the labels of the path that was found.
/// The time and the score are then that plan's.
fn realign(
    arguments: &Arguments,
    scores: Floats<3>,
    setup: &Setup,
    options: &Options,
    alignment: &mut Alignment,
) -> Result<Report> {
    let spans = ctc::token_spans(&alignment.path, &alignment.frame_scores, setup.blank);
    let (labels, frames) = (Vec::from_iter(spans.map(|span| span.id)), [alignment.path.len()]);
    let lengths = [labels.len()];
    let batch = Batch::new(scores, &frames, Targets::Concatenated(&labels), &lengths);
    let batch = batch.blank(setup.blank).input(setup.input).unchecked(arguments.unchecked);
    let plan = files::about(&arguments.input, || {
        Ok(ctc::Plan::new(&batch.params(Job::Alignment)?, options)?)
    })?;
    let (mut path, mut frame_scores, mut score) = (zeroed(frames[0])?, zeroed(frames[0])?, [0.0]);
    let timing =
        timing::time(&arguments.run, plan.scratch_bytes(), arguments.plan.explain, |context| {
            let status = &mut [Status::Ok];
            plan.align(
                &batch,
                AlignmentOutputs::new(&mut path, &mut frame_scores, &mut score, status),
                context,
            )
        })?;
    if alignment.status.is_ok() {
        alignment.score = score[0];
    }
    Ok(new_report(arguments, &plan, &timing))
}

/// The keys that words and sentences share. `offsets` counts characters.
fn entry(
    text: &str,
    characters: &Range<usize>,
    frames: Option<&Range<usize>>,
    score: f32,
    frame_seconds: Option<f64>,
) -> Value {
    let (start, end) = (frames.map(|frames| frames.start), frames.map(|frames| frames.end));
    let mut entry = json!({
        "text": text, "offsets": [characters.start, characters.end], "start": start, "end": end, "score": number(score),
    });
    if let Some(length) = frame_seconds {
        let seconds =
            |frame: Option<usize>| frame.map(|frame| tilekit::align::seconds(frame as f64, length));
        (entry["start_seconds"], entry["end_seconds"]) =
            (seconds(start).into(), seconds(end).into());
    }
    entry
}

fn finish(mut report: Report, alignment: &Alignment, frame_seconds: Option<f64>) -> String {
    let time = |frame: usize| {
        frame_seconds.map_or(frame.to_string(), |length| format!("{:.3}", frame as f64 * length))
    };
    let (mut words, mut segments) = (Vec::new(), Vec::new());
    report.line("  start     end  score  word");
    for sentence in &alignment.sentences {
        let frames = sentence.frames.as_ref();
        let mut segment =
            entry(&sentence.text, &sentence.characters, frames, sentence.score, frame_seconds);
        segment["found"] = frames.is_some().into();
        segments.push(segment);
        if frames.is_none() && alignment.status.is_ok() {
            report.line(format!("{:>22}  {}", "not found", printable(&sentence.text)));
        }
        for word in &alignment.words[sentence.words.clone()] {
            let Some(frames) = &word.frames else { continue };
            let spelled = word.spelling.as_ref().unwrap_or(&word.text);
            let mut entry =
                entry(&word.text, &word.characters, Some(frames), word.confidence, frame_seconds);
            (entry["word"], entry["matched"]) =
                (spelled.as_str().into(), word.spelling.is_some().into());
            words.push(entry);
            let score =
                word.spelling.as_ref().map_or("-".into(), |_| format!("{:.3}", word.confidence));
            report.line(format!(
                "{:>7} {:>7}  {score:>5}  {}",
                time(frames.start),
                time(frames.end),
                printable(spelled)
            ));
        }
    }
    let tokens = alignment.tokens.iter().map(|span| {
        json!({"token": span.id, "start": span.start, "end": span.end, "score": number(span.confidence)})
    });
    report.field("score", number(alignment.score)).field("status", alignment.status.to_string());
    report
        .field("words", words)
        .field("segments", segments)
        .field("tokens", Vec::from_iter(tokens));
    report.line(format!("score {}", alignment.score));
    report.finish()
}
