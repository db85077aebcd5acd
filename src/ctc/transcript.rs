//! Turns a transcript, as people type it, into labels.

use std::collections::{HashMap, HashSet};

use std::ops::Range;

use super::letters::{is_invisible, is_letter};
use super::{TokenSpan, WordSpan};
use crate::text::{Marking, TextError, Vocabulary};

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
    words: Vec<(String, Range<usize>)>,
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

    /// The words, in the vocabulary's spelling, with their frames. `tokens` are those of an alignment of [`labels`](Self::labels).
    pub fn words(&self, tokens: &[TokenSpan]) -> Vec<WordSpan> {
        self.words
            .iter()
            .filter_map(|(word, labels)| WordSpan::new(word, tokens, labels.clone()))
            .collect()
    }

    /// Fails with the column of a letter that no token covers.
    fn push_word(&mut self, speller: &Speller, letters: &[(char, usize)]) -> Result<(), usize> {
        if letters.is_empty() {
            return Ok(());
        }
        if let (Marking::Separator(separator), false) = (speller.marking, self.words.is_empty()) {
            self.labels.push(separator);
        }
        let word: Vec<char> = letters.iter().map(|letter| letter.0).collect();
        let (mark, tokens) = speller.spell(&word).map_err(|stuck| letters[stuck].1)?;
        self.labels.extend(mark);
        self.words.push((
            word.into_iter().collect(),
            self.labels.len()..self.labels.len() + tokens.len(),
        ));
        self.labels.extend(tokens);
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

enum Reading {
    Within,
    Break,
    Missing,
}

/// A count of tokens, and the last of them: where it starts, and any bare word mark before it.
#[derive(Clone, Copy)]
struct Spelling {
    count: usize,
    start: usize,
    token: u32,
    mark: Option<u32>,
}

struct Speller {
    marking: Marking,
    alphabet: HashSet<char>,
    /// The tokens that continue a word, and those that start one, by their letters.
    pieces: [HashMap<Vec<char>, u32>; 2],
    longest: usize,
}

impl Speller {
    fn new(vocabulary: &Vocabulary, blank: usize) -> Self {
        let mut pieces = [HashMap::new(), HashMap::new()];
        for id in (0..vocabulary.len() as u32).rev().filter(|&id| id as usize != blank) {
            if let Some(piece) = vocabulary.piece(id) {
                pieces[usize::from(piece.starts_word)]
                    .insert(piece.text.chars().collect::<Vec<_>>(), id);
            }
        }
        let all = || pieces.iter().flat_map(HashMap::keys);
        let (used, longest): (HashSet<char>, _) =
            (all().flatten().copied().collect(), all().map(Vec::len).max().unwrap_or(0));
        let mut alphabet = vocabulary.alphabet();
        // Punctuation that occurs only within longer tokens cannot be relied on.
        alphabet.retain(|&letter| {
            if is_letter(letter) {
                used.contains(&letter)
            } else {
                pieces[0].contains_key(&vec![letter])
            }
        });
        let marking = match vocabulary.marking() {
            Marking::Separator(separator) if separator as usize == blank => Marking::Unmarked,
            marking => marking,
        };
        Self { marking, alphabet, pieces, longest }
    }

    /// Appends the vocabulary's form of the character at `column`, if it has one.
    fn read(&self, line: &[char], column: usize, letters: &mut Vec<(char, usize)>) -> Reading {
        let Some(&character) = line.get(column).filter(|character| !character.is_whitespace())
        else {
            return Reading::Break;
        };
        let is_inner =
            !letters.is_empty() && line.get(column + 1).is_some_and(|next| next.is_alphanumeric());
        let plain = if is_inner && matches!(character, '’' | 'ʼ') { '\'' } else { character };
        let forms: [&mut dyn Iterator<Item = char>; 3] =
            [&mut [character].into_iter(), &mut plain.to_uppercase(), &mut plain.to_lowercase()];
        let before = letters.len();
        for form in forms {
            letters.extend(form.map(|letter| (letter, column)));
            if letters[before..].iter().all(|letter| self.alphabet.contains(&letter.0)) {
                return Reading::Within;
            }
            letters.truncate(before);
        }
        match character {
            '\'' | '’' | 'ʼ' => Reading::Within,
            _ if is_invisible(character) => Reading::Within,
            _ if is_letter(character) => Reading::Missing,
            _ => Reading::Break,
        }
    }

    /// The bare word mark, if one is needed, and the fewest tokens for `word`. Fails with the furthest letter reached.
    fn spell(&self, word: &[char]) -> Result<(Option<u32>, Vec<u32>), usize> {
        let is_marked = matches!(self.marking, Marking::SentencePiece | Marking::WordPiece);
        let bare_mark = self.pieces[1].get(&[][..]).copied().filter(|_| is_marked);
        // The shortest spelling of each prefix.
        let mut best: Vec<Option<Spelling>> = vec![None; word.len() + 1];
        for start in 0..word.len() {
            let Some(count) = best[start].map(|found| found.count).or((start == 0).then_some(0))
            else {
                continue;
            };
            for end in start + 1..=word.len().min(start + self.longest) {
                let find = |starts_word: bool| {
                    self.pieces[usize::from(starts_word)].get(&word[start..end]).copied()
                };
                let found = match find(is_marked && start == 0) {
                    Some(token) => Some(Spelling { count: count + 1, start, token, mark: None }),
                    None if start == 0 && bare_mark.is_some() => find(false)
                        .map(|token| Spelling { count: 2, start, token, mark: bare_mark }),
                    None => None,
                };
                best[end] = best[end].into_iter().chain(found).min_by_key(|found| found.count);
            }
        }
        let (mut end, mut tokens, mut mark) = (word.len(), Vec::new(), None);
        while end > 0 {
            let last =
                best[end].ok_or_else(|| best.iter().rposition(Option::is_some).unwrap_or(0))?;
            (end, mark) = (last.start, last.mark);
            tokens.push(last.token);
        }
        tokens.reverse();
        Ok((mark, tokens))
    }
}
