//! The flags that say how to read a model's scores, and what the library makes of them.

use std::path::Path;

use anyhow::{Result, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tilekit::codelets::Input;
use tilekit::intake::{Blank, Choices, IntakeError, MarkingName, Remark, Setup, Tokens};

use crate::files;
use crate::report::{note, warn};

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct ScoreFlags {
    /// The scores are logits, which get a softmax.
    #[arg(long)]
    logits: bool,
    /// The scores are log-probabilities.
    #[arg(long)]
    log_probs: bool,
    /// The scores are probabilities.
    #[arg(long)]
    probs: bool,
}

impl ScoreFlags {
    pub fn input(&self) -> Option<Input> {
        let flags = [
            (self.logits, Input::Logits),
            (self.log_probs, Input::LogProbs),
            (self.probs, Input::Probs),
        ];
        flags.into_iter().find_map(|(is_given, input)| is_given.then_some(input))
    }
}

#[derive(clap::Args)]
pub struct ModelFlags {
    /// The blank: a class, `last`, or a token [default: what the tokens and the scores show, or 0].
    #[arg(long, value_name = "N|last|TOKEN", allow_hyphen_values = true)]
    blank: Option<Blank>,
    /// How tokens form words [default: what the tokens show].
    #[arg(long, requires = "vocab", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(MarkingName::NAMES.iter().map(|name| name.0)).try_map(|name| name.parse::<MarkingName>()))]
    marking: Option<MarkingName>,
    /// The language to take from a vocabulary that has several.
    #[arg(long, requires = "vocab")]
    language: Option<String>,
    #[command(flatten)]
    scores: ScoreFlags,
}

impl ModelFlags {
    pub fn choices(&self) -> Choices {
        let mut choices = Choices::new();
        (choices.blank, choices.marking, choices.input) =
            (self.blank.clone(), self.marking, self.scores.input());
        choices
    }

    pub fn tokens(&self, path: &Path) -> Result<Tokens> {
        about(path, || Tokens::read(path, self.language.as_deref()))
    }
}

fn with_flag(remark: &Remark) -> String {
    let advice =
        remark.choice.map_or(String::new(), |choice| format!("; --{choice} would settle it"));
    format!("{}{advice}", remark.message)
}

pub fn warn_of(path: &Path, remark: &Remark) {
    warn(path, with_flag(remark));
}

/// The error, with the flag that would settle it.
pub fn refusal(error: IntakeError) -> anyhow::Error {
    match error {
        IntakeError::Ambiguous(remark) => anyhow!(with_flag(&remark)),
        other => other.into(),
    }
}

/// Like [`files::about`], for the library's readers.
pub fn about<T>(path: &Path, action: impl FnOnce() -> Result<T, IntakeError>) -> Result<T> {
    files::about(path, || action().map_err(refusal))
}

/// What an error of settling is about.
pub fn subject(scores: &Path, vocabulary: Option<&Path>) -> String {
    let with = vocabulary.map_or(String::new(), |path| format!(" with {}", path.display()));
    format!("{}{with}", scores.display())
}

/// Says what was concluded from the scores in `path`.
pub fn report(path: &Path, setup: &Setup) {
    note(path, &setup.findings);
    setup.warnings.iter().for_each(|warning| warn_of(path, warning));
}
