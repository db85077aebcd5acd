//! What a model's entries can stand for.

use std::fmt;
use std::str::FromStr;

use crate::ArgumentError;

/// NeMo writes token `i` as the character with this code plus `i`.
const OFFSET: u32 = 100;

/// Whether a model's entries are words, or something smaller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unit {
    /// [`Reading::Words`].
    Word,
    /// Whichever other [`Reading`] fits best.
    Token,
}

impl FromStr for Unit {
    type Err = ArgumentError;

    /// From `word` or `token`.
    fn from_str(name: &str) -> Result<Self, ArgumentError> {
        match name {
            "word" => Ok(Self::Word),
            "token" => Ok(Self::Token),
            _ => Err(ArgumentError::mismatch("unit", "another name", "`word` or `token`")),
        }
    }
}

/// What a scorer takes its model's entries for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reading {
    /// Words, which the tokens spell.
    Words,
    /// Tokens as the vocabulary spells them, such as `▁the` and `##ing`.
    Spellings,
    /// The ids of tokens, in decimal.
    Ids,
    /// Tokens as NeMo writes them: token `i` is the character U+0064 + `i`.
    OffsetCharacters,
    /// Single letters, perhaps with an entry such as `|` between words. A longer token is scored
    /// letter by letter.
    Letters,
}

impl Reading {
    /// Whether the entries are words.
    pub fn unit(self) -> Unit {
        if self == Self::Words { Unit::Word } else { Unit::Token }
    }

    /// The id of the token that `entry` names, for the two readings that go by ids.
    pub(super) fn id(self, entry: &str) -> Option<u32> {
        match self {
            Self::Ids => entry.parse().ok().filter(|id: &u32| id.to_string() == entry),
            Self::OffsetCharacters => u32::from(entry.parse::<char>().ok()?).checked_sub(OFFSET),
            _ => None,
        }
    }
}

impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Words => "words",
            Self::Spellings => "tokens",
            Self::Ids => "token ids",
            Self::OffsetCharacters => "tokens as NeMo's offset characters",
            Self::Letters => "single letters",
        })
    }
}
