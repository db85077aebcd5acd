//! A text, cut into the sentences and words that are aligned.

use std::ops::Range;

use super::sentences::{asides, containing, later_starts};
use crate::intake::Normaliser;
use crate::intake::words::{Content, WordReader};
use crate::text::TextError;
use crate::text::subtitles::Subtitles;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Script {
    /// As typed. Of subtitles, it is the cues' text without markup.
    pub text: String,
    pub subtitles: Option<Subtitles>,
    pub sentences: Vec<ScriptSentence>,
    pub words: Vec<ScriptWord>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ScriptSentence {
    pub bytes: Range<usize>,
    pub words: Range<usize>,
    /// Whether a `*` follows its last word.
    pub ends_in_star: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct ScriptWord {
    pub bytes: Range<usize>,
    /// In the vocabulary's characters, if it has them.
    pub letters: Option<String>,
    /// Whether one token may cover both it and the word before, as in Chinese.
    pub is_joined: bool,
    pub follows_star: bool,
    /// The first byte of the name or the brackets that make it optional.
    pub aside: Option<usize>,
}

impl Script {
    pub(super) fn new(text: &str, normaliser: &Normaliser) -> Result<Self, TextError> {
        let (text, subtitles) = match Subtitles::parse(text)? {
            Some((subtitles, spoken)) => (spoken, Some(subtitles)),
            None => (text.to_owned(), None),
        };
        let mut script =
            Self { text: String::new(), subtitles, sentences: Vec::new(), words: Vec::new() };
        let (reader, mut start, mut has_star) = (WordReader::new(normaliser, &text), 0, false);
        for line in text.split_inclusive(['\n', '\r', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}']) {
            script.add_line(line, start, &reader, &mut has_star);
            start += line.len();
        }
        if let Some(last) = script.sentences.last_mut() {
            last.ends_in_star = has_star;
        }
        Ok(Self { text, ..script })
    }

    /// The number of the sentence that has this word.
    pub(super) fn sentence_of(&self, word: usize) -> usize {
        self.sentences.partition_point(|sentence| sentence.words.end <= word)
    }

    /// `has_star` says whether a `*` has stood since the last word.
    fn add_line(&mut self, line: &str, offset: usize, reader: &WordReader, has_star: &mut bool) {
        let (asides, first) = (asides(line), self.words.len());
        for word in reader.words(offset..offset + line.len()) {
            let letters = match word.content {
                Content::Letters(letters) => Some(letters),
                Content::Unspellable => None,
                Content::Star => {
                    *has_star = true;
                    continue;
                }
            };
            let aside = containing(&asides, word.bytes.start - offset);
            self.words.push(ScriptWord {
                bytes: word.bytes,
                letters,
                is_joined: word.is_joined,
                follows_star: std::mem::take(has_star),
                aside: aside.map(|aside| offset + asides[aside].start),
            });
        }
        // What has no word that must be spoken joins the next sentence of its line, or else the last.
        let (words, mut ends) = (&self.words[first..], Vec::new());
        let before = |at: usize| words.partition_point(|word| word.bytes.start < offset + at);
        let (mut seen, mut has_spoken) = (0, false);
        for end in later_starts(line, &asides).into_iter().chain([line.len()]) {
            has_spoken = words[seen..before(end)].iter().any(|word| word.aside.is_none());
            seen = before(end);
            let is_in_word = seen > 0 && words[seen - 1].bytes.end > offset + end;
            ends.extend((has_spoken && !is_in_word).then_some(end));
        }
        if !has_spoken && !words.is_empty() {
            ends.pop();
            ends.push(line.len());
        }
        let mut start = 0;
        for end in ends {
            let is_margin = |character: char| character.is_whitespace() || character == '\u{feff}';
            let typed = line[start..end].trim_start_matches(is_margin);
            let at = offset + end - typed.len();
            let own = first + before(start)..first + before(end);
            let last_byte = self.words[own.end - 1].bytes.end.max(at + typed.trim_end().len());
            let bytes = at.min(self.words[own.start].bytes.start)..last_byte;
            self.sentences.push(ScriptSentence { bytes, words: own, ends_in_star: false });
            start = end;
        }
    }
}
