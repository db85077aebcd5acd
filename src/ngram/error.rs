//! Why a model file did not load, or does not go with a vocabulary.

use std::collections::TryReserveError;
use std::{fmt, io};

use super::reading::Reading;

/// A model file that did not load: the cause, and the line at which it showed.
#[derive(Debug)]
#[non_exhaustive]
pub struct LoadError {
    /// The line, counted from 1 after decompression; 0 if the file could not be opened, or is binary.
    pub line: u64,
    /// What is wrong.
    pub cause: Cause,
}

/// What is wrong with a model file.
#[derive(Debug)]
#[non_exhaustive]
pub enum Cause {
    /// Reading or decompressing failed.
    Io(io::Error),
    /// The file is a KenLM binary that `build_binary` did not finish.
    KenlmBinary,
    /// The file is the named variant of KenLM's binary format, which is not read.
    KenlmVariant(String),
    /// A KenLM binary is cut short or contradicts itself, as the text says.
    Damaged(String),
    /// The file is in the named format of IRSTLM's own, whose numbers are not those of ARPA.
    Irstlm(&'static str),
    /// The file is compressed with the named program, which is not gzip.
    Compression(&'static str),
    /// No line reads `\data\`.
    NoHeader,
    /// The file stops before `\end\`.
    Truncated,
    /// A line, or a field of it, is not what the format has at this place.
    #[non_exhaustive]
    Unexpected {
        /// What belongs here.
        expected: String,
        /// The start of what is here.
        found: String,
    },
    /// A section is longer or shorter than the header says.
    #[non_exhaustive]
    WrongCount {
        /// The length of the section's n-grams.
        order: usize,
        /// The header's count.
        declared: u64,
        /// The section's count.
        found: u64,
    },
    /// An n-gram has a word that is not among the 1-grams.
    UnlistedWord(String),
    /// An n-gram occurs twice. Above order 1, the line is the one that ends its section.
    Duplicate(String),
    /// The file is past one of the limits that [`Model`](super::Model) states.
    #[non_exhaustive]
    Limit {
        /// What there is too much of.
        what: &'static str,
        /// The most that is allowed.
        limit: u64,
    },
    /// Memory ran out.
    OutOfMemory,
}

impl Cause {
    pub(super) fn unexpected(expected: impl Into<String>, found: &[u8]) -> Self {
        Self::Unexpected { expected: expected.into(), found: excerpt(found) }
    }
}

/// The start of `text`, short enough for a message.
pub(super) fn excerpt(text: &[u8]) -> String {
    const SHOWN: usize = 80;
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN)]);
    if text.len() > SHOWN { format!("{start}…") } else { start.into_owned() }
}

impl From<TryReserveError> for Cause {
    fn from(_: TryReserveError) -> Self {
        Self::OutOfMemory
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            io::ErrorKind::OutOfMemory => Self::OutOfMemory,
            _ => Self::Io(error),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::KenlmBinary => f.write_str(
                "this is a KenLM binary that build_binary did not finish; build it again",
            ),
            Self::KenlmVariant(variant) => {
                write!(f, "this is a KenLM binary {variant}, which is not read")
            }
            Self::Damaged(fault) => write!(f, "the KenLM binary is truncated or damaged: {fault}"),
            Self::Irstlm(format) => write!(
                f,
                "this is IRSTLM's {format} format, not ARPA; convert it with `compile-lm --text yes`"
            ),
            Self::Compression(program) => {
                write!(f, "the file is compressed with {program}; unpack it, or use gzip")
            }
            Self::NoHeader => f.write_str(
                r"no line reads \data\, so this is not an ARPA model, nor is it a KenLM binary",
            ),
            Self::Truncated => f.write_str(r"the file is truncated: it stops before \end\"),
            Self::Unexpected { expected, found } => {
                write!(f, "expected {expected}, found {found:?}")
            }
            Self::WrongCount { order, declared, found } => write!(
                f,
                "wrong count: the header declares {declared} {order}-grams, \
                 but their section has {found}"
            ),
            Self::UnlistedWord(word) => write!(f, "the word {word:?} is not among the 1-grams"),
            Self::Duplicate(ngram) => write!(f, "the n-gram {ngram:?} is listed twice"),
            Self::Limit { what, limit } => write!(f, "the count of {what} is over {limit}"),
            Self::OutOfMemory => f.write_str("out of memory"),
        }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => self.cause.fmt(f),
            line => write!(f, "line {line}: {}", self.cause),
        }
    }
}

impl std::error::Error for LoadError {}

/// Why a model cannot score the tokens of a vocabulary.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum FitError {
    /// The vocabulary can spell too few of the model's likeliest entries.
    #[non_exhaustive]
    Unspellable {
        /// The reading that was tried.
        reading: Reading,
        /// How much of them it can spell.
        percent: u32,
        /// The likeliest that it cannot.
        example: String,
        /// A reading that fits, but is not of the unit that was asked for.
        fitting: Option<Reading>,
    },
    /// The model is a KenLM binary that has only the hashes of its words.
    NoSpellings,
}

impl fmt::Display for FitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unspellable { reading, percent, example, fitting } => {
                write!(f, "the vocabulary can spell only {percent}% of the model's {reading}, and not {example:?}; ")?;
                match fitting {
                    Some(other) => write!(f, "its entries would fit as {other}, so check its unit"),
                    None => f.write_str("the model seems made for another language or tokenizer"),
                }
            }
            Self::NoSpellings => f.write_str(
                "this KenLM binary was built with `build_binary -v`, which leaves out the words that \
                 a search needs; build it without -v",
            ),
        }
    }
}

impl std::error::Error for FitError {}
