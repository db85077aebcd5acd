//! How a vocabulary shows where words begin, and what each of its tokens then spells.

use std::borrow::Cow;

pub(crate) const WORD_START: &str = "\u{2581}";
pub(crate) const BYTE_SPACE: &str = "Ġ";
const CONTINUES: &str = "##";
const IS_CONTINUED: &str = "@@";

/// How a vocabulary shows where words begin. Under any marking, a token such as `<0xC3>` is one
/// byte, and each Chinese character is a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Marking {
    /// The token with this id stands between words.
    Separator(u32),
    /// A token that begins with `▁` begins a word.
    SentencePiece,
    /// A token that begins with `##` continues a word, and any other begins one.
    WordPiece,
    /// Nothing does, as in Chinese text or DNA: the tokens make one run.
    Unmarked,
    /// A token that ends in `@@` is continued by the next, and any other ends a word.
    Continuation,
    /// Each token is a word, or a phoneme that stands apart.
    Words,
    /// Each character of a token stands for a byte, as in GPT-2, where `Ġ` is the space.
    ByteLevel,
}

/// What one token adds to a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Piece<'a> {
    /// Whether the word before it, if any, ends here.
    pub starts_word: bool,
    /// Its letters, without marks. A separator has none. Tokens that stand for bytes are not decoded.
    pub text: &'a str,
    /// Whether its word ends with it.
    pub ends_word: bool,
}

/// A [`Piece`] in UTF-8, of which it may hold only a part of a character.
pub(crate) struct Part<'a> {
    pub starts_word: bool,
    pub bytes: Cow<'a, [u8]>,
    pub ends_word: bool,
}

impl Marking {
    /// The markings that lie in the tokens' own text. The first wins a tie.
    pub(crate) const OF_SUBWORDS: [Self; 4] =
        [Self::SentencePiece, Self::WordPiece, Self::Continuation, Self::ByteLevel];

    /// For a token that is no separator.
    pub(crate) fn piece(self, token: &str) -> Piece<'_> {
        let whole = Piece { starts_word: false, text: token, ends_word: false };
        let unmarked = |rest: Option<&str>| rest.is_some_and(|rest| !rest.is_empty());
        match self {
            Self::Separator(_) | Self::Unmarked => whole,
            Self::SentencePiece | Self::ByteLevel => {
                let mark = if self == Self::ByteLevel { BYTE_SPACE } else { WORD_START };
                Piece {
                    starts_word: token.starts_with(mark),
                    text: token.trim_start_matches(mark),
                    ..whole
                }
            }
            Self::WordPiece if unmarked(token.strip_prefix(CONTINUES)) => {
                Piece { text: &token[CONTINUES.len()..], ..whole }
            }
            Self::WordPiece => Piece { starts_word: true, ..whole },
            Self::Continuation if unmarked(token.strip_suffix(IS_CONTINUED)) => {
                Piece { text: &token[..token.len() - IS_CONTINUED.len()], ..whole }
            }
            Self::Continuation => Piece { ends_word: true, ..whole },
            Self::Words => Piece { starts_word: true, ends_word: true, ..whole },
        }
    }

    /// Whether the token has this marking's mark, and letters beside it.
    pub(crate) fn marks(self, token: &str) -> bool {
        let text = self.piece(token).text;
        !text.is_empty() && text.len() < token.len()
    }

    pub(super) fn part(self, Piece { starts_word, text, ends_word }: Piece<'_>) -> Part<'_> {
        let bytes = match named_byte(text) {
            Some(b' ') => return Part { starts_word: true, bytes: Cow::Borrowed(&[]), ends_word },
            Some(byte) => {
                return Part {
                    starts_word: false,
                    bytes: Cow::Owned(vec![byte]),
                    ends_word: false,
                };
            }
            None if self == Self::ByteLevel => {
                text.chars().map(byte_of).collect::<Option<Vec<_>>>()
            }
            None => None,
        };
        Part {
            starts_word,
            bytes: bytes.map_or(Cow::Borrowed(text.as_bytes()), Cow::Owned),
            ends_word,
        }
    }
}

/// The byte that a token such as `<0xC3>` stands for.
pub(crate) fn named_byte(token: &str) -> Option<u8> {
    let digits = token.strip_prefix("<0x")?.strip_suffix('>').filter(|digits| digits.len() == 2)?;
    u8::from_str_radix(digits, 16).ok()
}

/// Bytes that print stand for themselves, and the others are numbered from U+0100 on.
fn byte_of(character: char) -> Option<u8> {
    match u32::from(character) {
        code @ (0x21..=0x7e | 0xa1..=0xac | 0xae..=0xff) => Some(code as u8),
        code @ 0x100..=0x120 => Some((code - 0x100) as u8),
        code @ 0x121..=0x142 => Some((code - 0x121 + 0x7f) as u8),
        0x143 => Some(0xad),
        _ => None,
    }
}

/// Whether it is a Chinese character.
pub(crate) fn is_han(character: char) -> bool {
    matches!(character, '〇' | '\u{3400}'..='\u{4dbf}' | '\u{4e00}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
}

/// Whether a token names something instead of spelling it, as `<unk>`, `[PAD]` and `(laugh)` do.
pub(crate) fn is_name(token: &str) -> bool {
    let encloses = |[open, close]: [char; 2]| {
        token.strip_prefix(open).and_then(|rest| rest.strip_suffix(close))
    };
    let has_letters = |inner: &str| inner.chars().any(char::is_alphabetic);
    named_byte(token).is_none()
        && (encloses(['<', '>']).or(encloses(['[', ']'])).is_some()
            || encloses(['(', ')']).or(encloses(['{', '}'])).is_some_and(has_letters))
}
