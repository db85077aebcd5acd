//! What the user has said, which always wins over the evidence.

use std::convert::Infallible;
use std::str::FromStr;

use tilekit_codelets::Input;

use super::{Evidence, IntakeError};

/// What the user has said about a model. The rest is settled from the evidence.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choices {
    /// The blank.
    pub blank: Option<Blank>,
    /// How tokens form words.
    pub marking: Option<MarkingName>,
    /// What the scores are.
    pub input: Option<Input>,
    /// Whether a vocabulary with explicit ids may lack many classes, as an alignment's may.
    pub allows_gaps: bool,
}

impl Choices {
    /// Nothing is said.
    pub fn new() -> Self {
        Self::default()
    }

    /// The kind that was chosen, or else probabilities if the scores show that, or else logits.
    pub fn input_for(&self, evidence: &Evidence) -> Input {
        self.input
            .or(evidence.input().filter(|&input| input == Input::Probs))
            .unwrap_or(Input::Logits)
    }
}

/// A way to name the blank. It parses from a number, from `last`, or from any other text as a token.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blank {
    /// The class with this number.
    Class(usize),
    /// The last class.
    Last,
    /// The class of this token.
    Token(String),
}

impl FromStr for Blank {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let named =
            if text.eq_ignore_ascii_case("last") { Self::Last } else { Self::Token(text.into()) };
        Ok(text.parse().map_or(named, Self::Class))
    }
}

/// A [`Marking`](crate::text::Marking) before the separator's id is known. It parses from its [name](Self::NAMES).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MarkingName {
    /// One token stands between words.
    Separator,
    /// `▁` begins a word.
    SentencePiece,
    /// `##` continues a word.
    WordPiece,
    /// A trailing `@@` continues a word.
    Continuation,
    /// Each token is a word.
    Words,
    /// Nothing marks words.
    None,
    /// Characters stand for bytes, and `Ġ` begins a word.
    ByteLevel,
}

impl MarkingName {
    /// The name of each marking.
    pub const NAMES: &[(&str, Self)] = &[
        ("separator", Self::Separator),
        ("sentencepiece", Self::SentencePiece),
        ("wordpiece", Self::WordPiece),
        ("continuation", Self::Continuation),
        ("words", Self::Words),
        ("none", Self::None),
        ("byte-level", Self::ByteLevel),
    ];
}

impl FromStr for MarkingName {
    type Err = IntakeError;

    fn from_str(text: &str) -> Result<Self, IntakeError> {
        let found = Self::NAMES.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|&(_, marking)| marking).ok_or_else(|| {
            let names = Vec::from_iter(Self::NAMES.iter().map(|(name, _)| *name)).join(", ");
            IntakeError::Malformed(format!("the marking is {text:?}, expected one of {names}"))
        })
    }
}
