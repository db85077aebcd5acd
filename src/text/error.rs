//! Why a vocabulary or a text was refused.

use std::fmt;

use super::Vocabulary;

/// Why a vocabulary or a text was refused.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum TextError {
    /// The vocabulary has no token.
    EmptyVocabulary,
    /// An id is above [`Vocabulary::MAX_ID`].
    #[non_exhaustive]
    IdTooLarge {
        /// The token.
        token: String,
        /// Its id.
        id: u32,
    },
    /// Two tokens have one id.
    #[non_exhaustive]
    SharedId {
        /// The two tokens.
        tokens: [String; 2],
        /// Their id.
        id: u32,
    },
    /// A text has a character that no token has, in either letter case.
    #[non_exhaustive]
    Unspellable {
        /// The text.
        text: String,
        /// The first such character.
        character: char,
    },
    /// A transcript has a letter, a digit or a combining mark that the vocabulary cannot spell.
    #[non_exhaustive]
    MissingLetter {
        /// The character.
        character: char,
        /// The word that it is in.
        word: String,
        /// Its line, from 1.
        line: usize,
        /// Its place among the line's characters, from 1.
        column: usize,
    },
    /// The vocabulary can spell a language model's words only in another letter case. No call
    /// gives this error, since scorers fold the case.
    #[non_exhaustive]
    LetterCase {
        /// One such word, as the model has it.
        in_model: String,
        /// The same word, as the vocabulary would spell it.
        in_vocabulary: String,
    },
    /// A line of an SRT or WebVTT file belongs to no cue, or its times cannot be read.
    #[non_exhaustive]
    Subtitles {
        /// The line, from 1.
        line: usize,
        /// Its beginning.
        text: String,
    },
    /// The length of a frame is not between 0.0001 and 10,000 seconds.
    #[non_exhaustive]
    FrameSeconds {
        /// The length.
        value: f64,
    },
}

#[cfg(any(feature = "ctc", feature = "intake"))]
impl TextError {
    /// For the character at `column` of the line with this `index`. Both count from 0.
    pub(crate) fn missing_letter(line: &[char], index: usize, column: usize) -> Self {
        const CONTEXT: usize = 30;
        let in_word = |character: &&char| !character.is_whitespace();
        let start = column - line[..column].iter().rev().take(CONTEXT).take_while(in_word).count();
        let word = line[start..].iter().take(2 * CONTEXT).take_while(in_word).collect();
        Self::MissingLetter { character: line[column], word, line: index + 1, column: column + 1 }
    }
}

impl fmt::Display for TextError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EmptyVocabulary => write!(f, "the vocabulary has no tokens"),
            Self::IdTooLarge { token, id } => {
                write!(f, "token {token:?} has id {id}, above the limit of {}", Vocabulary::MAX_ID)
            }
            Self::SharedId { tokens: [first, second], id } => {
                write!(f, "tokens {first:?} and {second:?} both have id {id}")
            }
            Self::Unspellable { text, character } => {
                write!(f, "the vocabulary cannot spell {text:?}: no token has {character:?}")
            }
            Self::MissingLetter { character, word, line, column } => write!(
                f,
                "line {line}, column {column}: the vocabulary has no token for {character:?} in {word:?}"
            ),
            Self::LetterCase { in_model, in_vocabulary } => write!(
                f,
                "the model's letter case does not match the vocabulary's: the model has \
                 {in_model:?} where the vocabulary spells {in_vocabulary:?}; convert one of them"
            ),
            Self::Subtitles { line, text } => write!(
                f,
                "line {line}: the text is read as subtitles, but has {text:?} where a cue's times \
                 belong, as in \"00:01:02,500 --> 00:01:04,000\""
            ),
            Self::FrameSeconds { value } => {
                write!(f, "frame_seconds is {value}, expected 0.0001 to 10000")
            }
        }
    }
}

impl std::error::Error for TextError {}
