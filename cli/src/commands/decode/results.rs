//! Prints hypotheses as they are found, and at the end the errors of them all.

use std::path::PathBuf;

use anyhow::{Error, Result, anyhow};
use serde_json::{Value, json};
use tilekit::beam::{Decoded, Hypothesis, Scorers};
use tilekit::codelets::Input;
use tilekit::intake::{Errors, Normaliser, Setup, Transcripts};
use tilekit::text::{Vocabulary, WordErrors};

use super::Arguments;
use super::inputs::{File, Scores};
use super::search::{Effort, Search};
use crate::model;
use crate::report::{Report, number, print, printable, tell, warn, warn_above_one};

pub struct Results<'a> {
    arguments: &'a Arguments,
    setup: &'a Setup,
    scorers: &'a Scorers,
    scoring: Option<(&'a Transcripts, &'a Normaliser)>,
    /// The first group's, with the time of all groups, and the most scratch of any.
    effort: Option<Effort>,
    scratch_bytes: usize,
    errors: Errors,
    /// The JSON entries so far. Those of failures wait for a success, so that a run without any prints nothing.
    printed: usize,
    waiting: Vec<Value>,
    failures: usize,
    /// The last failure, until something else is said.
    untold: Option<Error>,
    is_read: bool,
}

/// Tells why each of the files failed, but gives the last cause.
pub fn last_failure<'a>(files: impl Iterator<Item = File<'a>>) -> Error {
    let last = files.filter_map(|file| file.scores.err()).reduce(|earlier, error| {
        tell(format_args!("error: {earlier:#}"));
        error
    });
    last.unwrap_or_else(|| anyhow!("there are no files"))
}

/// What an utterance is called in the output and in a list of transcripts.
fn name(file: &File, item: Option<usize>) -> PathBuf {
    let stem = file.path.file_stem().unwrap_or_default().display();
    item.map_or(file.path.into(), |item| file.path.with_file_name(format!("{stem}[{item}].npy")))
}

fn items(scores: &Scores) -> impl Iterator<Item = Option<usize>> {
    (0..scores.items()).map(|item| scores.is_batch().then_some(item))
}

impl<'a> Results<'a> {
    pub fn new(
        arguments: &'a Arguments,
        setup: &'a Setup,
        scorers: &'a Scorers,
        scoring: Option<(&'a Transcripts, &'a Normaliser)>,
    ) -> Self {
        let (errors, waiting) = (Errors::default(), Vec::new());
        Self {
            arguments,
            setup,
            scorers,
            scoring,
            effort: None,
            scratch_bytes: 0,
            errors,
            printed: 0,
            waiting,
            failures: 0,
            untold: None,
            is_read: true,
        }
    }

    /// Decodes and prints some files. Gives whether anyone still reads the output.
    pub fn add_group(&mut self, search: &Search, mut files: Vec<File>) -> Result<bool> {
        for file in &mut files {
            let check = |item| self.transcript(file, item).err();
            if let Some(error) =
                file.scores.as_ref().ok().and_then(|scores| items(scores).find_map(check))
            {
                file.scores = Err(error);
            }
        }
        let mut utterances = Vec::new();
        for scores in files.iter().filter_map(|file| file.scores.as_ref().ok()) {
            utterances.extend(scores.utterances()?);
        }
        let mut decoded = Vec::new().into_iter();
        if !utterances.is_empty() {
            let (effort, all) = search.run(&utterances)?;
            self.scratch_bytes =
                self.scratch_bytes.max(effort.plan.as_ref().map_or(0, |plan| plan.scratch_bytes()));
            match &mut self.effort {
                Some(first) => first.timing.seconds += effort.timing.seconds,
                None => self.effort = Some(effort),
            }
            decoded = all.into_iter();
        }
        for file in files {
            let Ok(scores) = &file.scores else {
                self.fail(file);
                continue;
            };
            let has_doubt = self.remark_on(&file, scores, search.config.input);
            for (item, decoded) in items(scores).zip(&mut decoded) {
                if !has_doubt {
                    warn_above_one(
                        file.path,
                        decoded.hypotheses.iter().map(|hypothesis| hypothesis.acoustic),
                    );
                }
                self.add(&file, item, &decoded)?;
            }
        }
        Ok(self.is_read)
    }

    /// Says what the setup has not said about a file's kind of scores, and gives whether that is in doubt.
    fn remark_on(&self, file: &File, scores: &Scores, input: Input) -> bool {
        if input != self.setup.input {
            let kind = if input == Input::Probs { "probabilities" } else { "not probabilities" };
            tell(printable(&format!("note: {}: these scores are {kind}", file.path.display())));
        }
        let doubt = scores.evidence.against(input);
        doubt
            .iter()
            .filter(|doubt| !self.setup.warnings.contains(doubt))
            .for_each(|doubt| model::warn_of(file.path, doubt));
        doubt.is_some()
    }

    fn transcript(&self, file: &File, item: Option<usize>) -> Result<Option<&'a str>> {
        let find = |((transcripts, _), path): ((&'a Transcripts, _), _)| {
            model::about(path, || transcripts.find(&name(file, item)))
        };
        self.scoring.zip(self.arguments.transcripts.as_deref()).map(find).transpose()
    }

    fn tell_failure(&mut self) {
        self.untold.take().iter().for_each(|error| tell(format_args!("error: {error:#}")));
    }

    fn fail(&mut self, file: File) {
        self.tell_failure();
        self.untold = file.scores.err();
        let status = self.untold.as_ref().map(|error| format!("error: {error:#}"));
        self.waiting.push(
            json!({ "file": file.path.to_string_lossy(), "status": status, "hypotheses": [] }),
        );
        self.failures += 1;
    }

    fn print_waiting(&mut self) -> Result<()> {
        for entry in
            std::mem::take(&mut self.waiting).into_iter().filter(|_| self.arguments.run.json)
        {
            self.is_read &= print(format_args!(
                "{}{entry}",
                if self.printed == 0 { "{\"results\":[" } else { "," }
            ))?;
            self.printed += 1;
        }
        Ok(())
    }

    fn add(&mut self, file: &File, item: Option<usize>, decoded: &Decoded) -> Result<()> {
        let (vocabulary, name) = (self.setup.vocabulary.as_ref(), name(file, item));
        self.tell_failure();
        if let Some(trouble) = self.scorers.trouble(decoded.status) {
            warn(&name, trouble);
        }
        let errors = self.transcript(file, item)?.zip(self.scoring).zip(vocabulary).map(
            |((transcript, (_, normaliser)), vocabulary)| {
                let text =
                    decoded.hypotheses.first().map(|best| self.scorers.text(best, vocabulary));
                normaliser.errors(transcript, &text.unwrap_or_default())
            },
        );
        let own = errors.unwrap_or_default();
        self.errors.words = [self.errors.words, own.words].into_iter().sum();
        self.errors.characters = [self.errors.characters, own.characters].into_iter().sum();
        if !self.arguments.run.json {
            let counts = errors.map(|errors| {
                format!(" (word errors: {} in {})", errors.words.errors, errors.words.words)
            });
            self.is_read &= print(format_args!(
                "{}{}\n",
                printable(&name.to_string_lossy()),
                counts.unwrap_or_default()
            ))?;
            for hypothesis in &decoded.hypotheses {
                self.is_read &= print(format_args!(
                    "{:>12.4}  {}\n",
                    hypothesis.score,
                    spell(hypothesis, self.scorers, vocabulary)
                ))?;
            }
            return Ok(());
        }
        let mut entry =
            json!({ "file": file.path.to_string_lossy(), "status": decoded.status.to_string() });
        if let Some(item) = item {
            entry["item"] = item.into();
        }
        for (unit, count) in errors.into_iter().flat_map(by_unit) {
            (entry[format!("{unit}_errors")], entry[format!("transcript_{unit}s")]) =
                (count.errors.into(), count.words.into());
        }
        self.print_waiting()?;
        // One hypothesis at a time, since their JSON is many times their size.
        let (opening, entry) =
            (if self.printed == 0 { "{\"results\":[" } else { "," }, entry.to_string());
        self.is_read &=
            print(format_args!("{opening}{},\"hypotheses\":[", &entry[..entry.len() - 1]))?;
        for (rank, hypothesis) in decoded.hypotheses.iter().enumerate() {
            let text = describe(hypothesis, self.scorers, vocabulary).to_string();
            self.is_read &= print(format_args!("{}{text}", if rank == 0 { "" } else { "," }))?;
        }
        self.is_read &= print("]}")?;
        self.printed += 1;
        Ok(())
    }

    /// The end of the output, and the count of files that failed. If all did, it is the last one's error.
    pub fn finish(mut self) -> Result<(String, usize)> {
        let Some(Effort { timing, plan }) = self.effort.take() else {
            return Err(self.untold.unwrap_or_else(|| anyhow!("there are no files")));
        };
        self.tell_failure();
        self.print_waiting()?;
        let flags = &self.arguments.run;
        let mut report = Report::new(flags, flags.options()?.level, timing.seconds);
        if let Some(plan) = plan {
            report.plan(self.scratch_bytes, &timing, &plan, plan.estimate(), plan.program());
        }
        for (unit, total) in by_unit(self.errors).into_iter().filter(|_| self.scoring.is_some()) {
            let rate =
                total.rate().map_or("undefined".into(), |rate| format!("{:.1}%", 100.0 * rate));
            report
                .field(&format!("{unit}_errors"), total.errors)
                .field(&format!("transcript_{unit}s"), total.words)
                .field(&format!("{unit}_error_rate"), number(total.rate().unwrap_or(f64::NAN)))
                .line(format!(
                    "{unit} error rate: {rate} ({} in {} {unit}s)",
                    total.errors, total.words
                ));
        }
        let summary = report.finish();
        Ok((if flags.json { format!("],{}", &summary[1..]) } else { summary }, self.failures))
    }
}

fn by_unit(errors: Errors) -> [(&'static str, WordErrors); 2] {
    [("word", errors.words), ("character", errors.characters)]
}

fn spell(hypothesis: &Hypothesis, scorers: &Scorers, vocabulary: Option<&Vocabulary>) -> String {
    match vocabulary {
        Some(vocabulary) => printable(&scorers.text(hypothesis, vocabulary)),
        None => hypothesis.ids().map(|id| id.to_string()).collect::<Vec<_>>().join(" "),
    }
}

fn describe(hypothesis: &Hypothesis, scorers: &Scorers, vocabulary: Option<&Vocabulary>) -> Value {
    let tokens = || hypothesis.tokens.iter();
    let mut object = json!({
        "tokens": hypothesis.ids().collect::<Value>(),
        "frames": tokens().map(|token| token.frame).collect::<Value>(),
        "confidences": tokens().map(|token| number(token.confidence)).collect::<Value>(),
        "score": number(hypothesis.score),
        "acoustic_score": number(hypothesis.acoustic),
        "language_score": number(hypothesis.language),
    });
    if let Some(vocabulary) = vocabulary {
        object["text"] = scorers.text(hypothesis, vocabulary).into();
        let words = scorers.words(hypothesis, vocabulary).into_iter();
        object["words"] = words
            .map(|word| json!({ "word": word.text, "start": word.start, "end": word.end }))
            .collect();
    }
    object
}
