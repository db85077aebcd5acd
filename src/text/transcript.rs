//! Turns a transcript, as people type it, into labels.

use std::ops::Range;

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
                    Reading::Break => transcript.push_word(&speller, &std::mem::take(&mut letters)),
                };
                spelled.map_err(|column| error_at(&line, index, column))?;
            }
        }
        Ok(transcript)
    }

    /// The target to align.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// Fails with the column of a letter that no token covers.
    fn push_word(&mut self, speller: &Speller, letters: &[(char, usize)]) -> Result<(), usize> {
        if letters.is_empty() {
            return Ok(());
        }
        if let (Marking::Separator(separator), false) = (speller.marking, self.words.is_empty()) {
            self.labels.push(separator);
        }
        let mut word = String::new();
        for &(letter, _) in letters {
            word.push(letter);
        }
        let stuck = |byte: usize| letters[word[..byte].chars().count()].1;
        let (mark, tokens) = speller.spell(&word).map_err(stuck)?;
        self.labels.extend_from_slice(mark.as_slice());
        self.words.push(SpelledWord {
            text: word,
            labels: self.labels.len()..self.labels.len() + tokens.len(),
        });
        self.labels.extend_from_slice(&tokens);
        Ok(())
    }
}

fn error_at(line: &[char], index: usize, column: usize) -> TextError {
    const CONTEXT: usize = 30;
    let in_word = |character: &&char| !character.is_whitespace();
    let start = column - line[..column].iter().rev().take(CONTEXT).take_while(in_word).count();
    let word = line[start..].iter().take(2 * CONTEXT).take_while(in_word).collect();
    TextError::MissingLetter { character: line[column], word, line: index + 1, column: column + 1 }
}
