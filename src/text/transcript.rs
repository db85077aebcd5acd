//! Turns a transcript, as people type it, into labels.

use std::ops::Range;

use super::marking::is_han;
use super::speller::{Reading, Speller};
use super::{Marking, TextError, Vocabulary};

/// The labels of a text, and the words that they spell.
///
/// ```
/// use tilekit::ctc::Transcript;
/// use tilekit::text::Vocabulary;
///
/// let vocabulary = Vocabulary::new([("<pad>", 0), ("|", 1), ("H", 2), ("I", 3), ("O", 4)])?;
/// let transcript = Transcript::new("Oh,\nhi!", &vocabulary, 0)?;
/// assert_eq!(transcript.labels(), [4, 2, 1, 2, 3]);
/// # Ok::<(), tilekit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transcript {
    labels: Vec<u32>,
    pub(crate) words: Vec<SpelledWord>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SpelledWord {
    pub text: String,
    /// Its places among the labels.
    pub labels: Range<usize>,
}

impl Transcript {
    /// Spells `text` in the fewest tokens of `vocabulary`, never with the class `blank`.
    ///
    /// A letter that the vocabulary lacks takes its other case. White space, the separator's own
    /// character and any punctuation that the vocabulary lacks end a word; but apostrophes and
    /// invisible characters that it lacks just vanish, and `’` within a word reads as `'`.
    ///
    /// # Errors
    /// If the vocabulary lacks a letter, a digit or a combining mark of the text.
    pub fn new(text: &str, vocabulary: &Vocabulary, blank: usize) -> Result<Self, TextError> {
        let speller = Speller::new(vocabulary, blank);
        let mut transcript = Self { labels: Vec::new(), words: Vec::new() };
        for (index, line) in text.lines().enumerate() {
            let line: Vec<char> = line.chars().collect();
            let mut letters = Vec::new();
            for column in 0..=line.len() {
                let spelled = match speller.read(&line, column, &mut letters) {
                    Reading::Within => Ok(()),
                    Reading::Missing => Err(column),
                    Reading::Break => {
                        transcript.push_run(vocabulary, &speller, &std::mem::take(&mut letters))
                    }
                };
                spelled.map_err(|column| TextError::missing_letter(&line, index, column))?;
            }
        }
        Ok(transcript)
    }

    /// The target to align.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// Spells the letters between two breaks. Fails with the column of one that no token covers.
    fn push_run(
        &mut self,
        vocabulary: &Vocabulary,
        speller: &Speller,
        letters: &[(char, usize)],
    ) -> Result<(), usize> {
        if letters.is_empty() {
            return Ok(());
        }
        if let (Marking::Separator(separator), false) = (speller.marking, self.words.is_empty()) {
            self.labels.push(separator);
        }
        let first = self.labels.len();
        // Where plain tokens start or end words, Chinese characters have such tokens.
        let parts_han = matches!(speller.marking, Marking::WordPiece | Marking::Continuation);
        for letters in letters.chunk_by(|a, b| !(parts_han && (is_han(a.0) || is_han(b.0)))) {
            let word = String::from_iter(letters.iter().map(|letter| letter.0));
            let stuck = |byte: usize| {
                letters[word.char_indices().take_while(|&(start, _)| start <= byte).count() - 1].1
            };
            let (mark, tokens) = speller.spell(&word).map_err(stuck)?;
            self.labels.extend(mark.into_iter().chain(tokens));
        }
        for word in
            vocabulary.words((first..self.labels.len()).map(|at| (self.labels[at], at..at + 1)))
        {
            self.words.push(SpelledWord { text: word.text, labels: word.start..word.end });
        }
        Ok(())
    }
}
