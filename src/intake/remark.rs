//! Warnings and errors, which name the choice that would settle them.

use std::{fmt, io};

use crate::text::TextError;

/// Something to tell the user.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Remark {
    /// What was found.
    pub message: String,
    /// The choice that would settle it: `blank`, `marking`, `language`, `gaps`, `probs`, `log-probs`
    /// or `logits`. A front end names it in its own way.
    pub choice: Option<&'static str>,
}

impl Remark {
    pub(crate) fn new(message: String, choice: impl Into<Option<&'static str>>) -> Self {
        Self { message, choice: choice.into() }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.choice.map_or(Ok(()), |choice| write!(f, "; see the option `{choice}`"))
    }
}

/// Why a file was not taken.
#[derive(Debug)]
#[non_exhaustive]
pub enum IntakeError {
    /// It could not be read.
    Io(io::Error),
    /// Its content is wrong. The message has the line, if the format has lines.
    Malformed(String),
    /// The scores do not fit the vocabulary or the choices.
    Mismatch(String),
    /// It could mean several things.
    Ambiguous(Remark),
    /// A vocabulary or a text was refused.
    Text(TextError),
}

impl IntakeError {
    /// For the line with this index, from 0.
    pub(super) fn in_line(index: usize, trouble: impl fmt::Display) -> Self {
        Self::Malformed(format!("line {}: {trouble}", index + 1))
    }
}

impl fmt::Display for IntakeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Malformed(message) | Self::Mismatch(message) => f.write_str(message),
            Self::Ambiguous(remark) => remark.fmt(f),
            Self::Text(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for IntakeError {}

impl From<io::Error> for IntakeError {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<TextError> for IntakeError {
    fn from(error: TextError) -> Self {
        Self::Text(error)
    }
}
