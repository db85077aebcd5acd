//! Cuts a text into words, each with its place as typed and its letters in the vocabulary.

use std::convert::Infallible;
use std::ops::Range;

use super::Normaliser;
use super::letters::Casing;
use super::normaliser::{Reading, is_spoken};
use crate::text::marking::is_han;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    Letters(String),
    /// The vocabulary lacks one of its letters, digits or symbols.
    Unspellable,
    /// A `*`, for speech that the text leaves out.
    Star,
}

#[derive(Clone, Debug)]
pub(crate) struct TypedWord {
    pub bytes: Range<usize>,
    pub content: Content,
    /// Whether it is a Chinese character, or follows one, with nothing in between.
    pub is_joined: bool,
}

/// What has stood since the last letter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Break {
    Nothing,
    Punctuation,
    Space,
}

/// Reads the parts of one text.
pub(crate) struct WordReader<'a> {
    normaliser: &'a Normaliser,
    text: &'a str,
    casing: Casing,
}

impl<'a> WordReader<'a> {
    pub(crate) fn new(normaliser: &'a Normaliser, text: &'a str) -> Self {
        Self { normaliser, text, casing: normaliser.letters.casing(&[text]) }
    }

    /// The words of the line with these bytes.
    pub(crate) fn words(&self, line: Range<usize>) -> Vec<TypedWord> {
        let Self { normaliser, text, casing } = *self;
        let (mut words, mut since, mut follows_han) =
            (Vec::<TypedWord>::new(), Break::Space, false);
        let typed_line = &text[line.clone()];
        let Ok(()) = normaliser.read::<Infallible>(typed_line, casing, |typed, start, reading| {
            let is_symbol = matches!(reading, Reading::Punctuation) && !normaliser.has(typed);
            let content = match reading {
                Reading::Letters(letters) => Content::Letters(letters),
                Reading::Missing => Content::Unspellable,
                Reading::Apostrophe { .. } | Reading::Punctuation if normaliser.has(typed) => {
                    Content::Letters(typed.into())
                }
                Reading::Apostrophe { is_inner: true } => {
                    Content::Letters(normaliser.apostrophe(true))
                }
                Reading::Apostrophe { .. } => return Ok(()),
                Reading::Punctuation if typed == "*" => Content::Star,
                Reading::Punctuation if typed.starts_with(is_spoken) => Content::Unspellable,
                Reading::Punctuation => {
                    since = since.max(Break::Punctuation);
                    return Ok(());
                }
                Reading::Space => {
                    since = Break::Space;
                    return Ok(());
                }
            };
            let bytes = line.start + start..line.start + start + typed.len();
            let is_by_han = std::mem::replace(&mut follows_han, typed.starts_with(is_han))
                || typed.starts_with(is_han);
            let is_joined = since == Break::Nothing && !is_symbol;
            match words.last_mut().filter(|_| is_joined && !is_by_han) {
                Some(word) => word.extend(bytes.end, content),
                None => words.push(TypedWord { bytes, content, is_joined }),
            }
            since = if is_symbol { Break::Punctuation } else { Break::Nothing };
            Ok(())
        });
        // `$1,000` and `10:30` are one word each.
        words.dedup_by(|word, last| {
            let (between, both) =
                (&text[last.bytes.end..word.bytes.start], &text[last.bytes.start..word.bytes.end]);
            let is_one = [&last.content, &word.content] == [&Content::Unspellable; 2]
                && between.chars().all(|mark| ".,:/-".contains(mark))
                && !both.starts_with(is_han)
                && !both.ends_with(is_han);
            if is_one {
                last.bytes.end = word.bytes.end;
            }
            is_one
        });
        if normaliser.has_cased_subwords && !typed_line.contains(char::is_lowercase) {
            for word in &mut words {
                if let Content::Letters(letters) = &mut word.content {
                    *letters = normaliser.in_fewest_tokens(letters, casing);
                }
            }
        }
        words.retain(|word| word.content != Content::Letters(String::new()));
        words
    }
}

impl TypedWord {
    fn extend(&mut self, end: usize, content: Content) {
        self.bytes.end = end;
        match (&mut self.content, content) {
            (Content::Letters(letters), Content::Letters(more)) => letters.push_str(&more),
            _ => self.content = Content::Unspellable,
        }
    }
}
