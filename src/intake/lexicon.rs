//! Lexicon files: lists of words, and flashlight's lists of words with their spellings.

use std::collections::HashMap;

use super::text_file::lines;
use super::{IntakeError, Normaliser, Remark};
use crate::lexicon::Lexicon;
use crate::text::marking::{is_han, is_name};
use crate::text::vocabulary::SEPARATORS;
use crate::text::{Marking, Vocabulary};

/// A line that is not blank.
#[derive(Clone, Copy)]
struct Line<'a> {
    index: usize,
    text: &'a str,
    /// Up to the first tab or, without one, the first space.
    word: &'a str,
    rest: &'a str,
}

/// The lines that are not used.
#[derive(Default)]
struct LeftOut {
    count: usize,
    /// The first one's number and trouble.
    first: String,
}

/// The lexicon in a file's text, and warnings about the lines that it leaves out.
///
/// Each line has a word or a phrase, or else each has a word and the tokens that spell it, as in
/// `cat c a t |`. A column of numbers is ignored, and so are names such as `<unk>`. The words of a
/// list take the vocabulary's letter case.
///
/// # Errors
/// If there is no word, the vocabulary cannot spell most lines, or a size is past its limit.
pub fn parse_lexicon(
    text: &str,
    vocabulary: &Vocabulary,
    blank: usize,
) -> Result<(Lexicon, Vec<Remark>), IntakeError> {
    let lines = Vec::from_iter(lines(text).enumerate().filter_map(Line::new));
    let mut file = File { lines, vocabulary, blank };
    if file.mostly(&|line| line.at_comma().is_some()) {
        file.lines.iter_mut().for_each(|line| *line = line.at_comma().unwrap_or(*line));
    }
    file.lines.retain(|line| !is_name(line.word));
    let (mut left_out, mut warnings) = (LeftOut::default(), Vec::new());
    let lexicon = if file.mostly(&|line| file.looks_spelled(line)) {
        let spellings = file.spellings(&mut left_out, &mut warnings);
        Lexicon::from_spellings(vocabulary, spellings)
    } else {
        Lexicon::new(vocabulary, file.words(&mut left_out))
    };

    let (LeftOut { count, first }, all) = (left_out, file.lines.len());
    if 2 * count > all {
        let message = format!("the vocabulary cannot spell {count} of the {all} entries; {first}");
        return Err(IntakeError::Mismatch(message));
    } else if count > 0 {
        warnings.push(format!("{count} of the {all} entries are left out; {first}"));
    }
    let lexicon = lexicon.map_err(|error| IntakeError::Malformed(error.to_string()))?;
    Ok((lexicon, warnings.into_iter().map(|message| Remark::new(message, None)).collect()))
}

impl<'a> Line<'a> {
    fn new((index, text): (usize, &'a str)) -> Option<Self> {
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        let parts = text.split_once('\t').or(text.split_once(char::is_whitespace));
        let (word, rest) = parts.unwrap_or((text, ""));
        Some(Self { index, text, word: word.trim(), rest: rest.trim() })
    }

    /// The line as a spreadsheet would mean it, if a comma or a semicolon comes before any space.
    fn at_comma(&self) -> Option<Self> {
        let (word, _) = self.word.split_once([',', ';']).filter(|_| !self.text.contains('\t'))?;
        Some(Self { word, rest: self.text[word.len() + 1..].trim(), ..*self })
    }

    fn has_number(&self) -> bool {
        self.rest.parse::<f64>().is_ok_and(f64::is_finite)
    }
}

impl LeftOut {
    fn add(&mut self, line: &Line<'_>, trouble: &str) {
        if self.count == 0 {
            self.first = format!("line {}: {trouble}", line.index + 1);
        }
        self.count += 1;
    }
}

struct File<'a> {
    lines: Vec<Line<'a>>,
    vocabulary: &'a Vocabulary,
    blank: usize,
}

impl File<'_> {
    fn mostly(&self, holds: &dyn Fn(&Line<'_>) -> bool) -> bool {
        2 * self.lines.iter().filter(|line| holds(line)).count() > self.lines.len()
    }

    /// Whether the line has a spelling, and not the rest of a phrase or a number.
    fn looks_spelled(&self, line: &Line<'_>) -> bool {
        if line.rest.is_empty() || line.has_number() {
            return false;
        }
        let marks_starts =
            matches!(self.vocabulary.marking(), Marking::SentencePiece | Marking::ByteLevel);
        let is_plausible = |tokens: Vec<u32>| {
            let starts_word = self.vocabulary.piece(tokens[0]).is_some_and(|one| one.starts_word);
            !marks_starts || starts_word || self.vocabulary.text(tokens) == line.word
        };
        line.text.contains('\t')
            || line.rest.ends_with('|')
            || self.tokens(line).is_ok_and(is_plausible)
    }

    fn tokens(&self, line: &Line<'_>) -> Result<Vec<u32>, String> {
        let id = |name: &str| self.vocabulary.id(name).filter(|&id| id as usize != self.blank);
        let mut tokens = Vec::new();
        for name in line.rest.split_whitespace() {
            let separator = match self.vocabulary.marking() {
                Marking::Separator(separator) if SEPARATORS.contains(&name) => Some(separator),
                _ => None,
            };
            let recased = || id(&name.to_uppercase()).or_else(|| id(&name.to_lowercase()));
            let token = id(name).or(separator).or_else(recased);
            tokens.push(token.ok_or_else(|| format!("{name:?} in {:?} is no token", line.word))?);
        }
        if self.vocabulary.text(tokens.iter().copied()).is_empty() {
            return Err(format!("{:?} has no spelling", line.word));
        }
        Ok(tokens)
    }

    fn spellings(
        &self,
        left_out: &mut LeftOut,
        warnings: &mut Vec<String>,
    ) -> Vec<(&str, Vec<u32>)> {
        let (mut spellings, mut owners, mut hidden) =
            (Vec::new(), HashMap::new(), LeftOut::default());
        for line in &self.lines {
            match self.tokens(line) {
                Ok(tokens) => {
                    let owner = *owners.entry(tokens.clone()).or_insert(line.word);
                    if owner != line.word {
                        hidden.add(line, &format!("{:?} comes out as {owner:?}", line.word));
                    }
                    spellings.push((line.word, tokens));
                }
                Err(trouble) => left_out.add(line, &trouble),
            }
        }
        if let LeftOut { count: count @ 1.., first } = hidden {
            warnings.push(format!("{count} entries have the spelling of an earlier word; {first}"));
        }
        // Without tabs, these may be phrases, or spellings that lack their words.
        let differs = |(word, tokens): &&(&str, Vec<u32>)| {
            self.vocabulary.text(tokens.iter().copied()).to_uppercase() != word.to_uppercase()
        };
        if let Some((word, _)) = spellings.iter().find(differs)
            && !self.mostly(&|line| line.text.contains('\t'))
            && 2 * spellings.iter().filter(differs).count() > spellings.len()
        {
            warnings.push(format!("each line is read as a word, such as {word:?}, and tokens that spell it otherwise; a tab after each word would confirm that"));
        }
        if let Some((word, _)) = spellings.iter().find(|one| self.is_mismarked(one))
            && 2 * spellings.iter().filter(|one| self.is_mismarked(one)).count() > spellings.len()
        {
            warnings.push(format!("most spellings, such as that of {word:?}, do not mark words as the vocabulary does, so they will hardly match; a list of the words alone allows any tokens"));
        }
        spellings
    }

    /// Whether subwords would run into their neighbours, or fall apart into several words.
    fn is_mismarked(&self, (word, tokens): &(&str, Vec<u32>)) -> bool {
        let twice = || self.vocabulary.text(tokens.iter().chain(tokens).copied());
        Marking::OF_SUBWORDS.contains(&self.vocabulary.marking())
            && !word.contains(is_han)
            && twice().split_whitespace().count() != 2 * word.split_whitespace().count()
    }

    fn words(&self, left_out: &mut LeftOut) -> Vec<String> {
        let normaliser = Normaliser::new(self.vocabulary, self.blank);
        let (has_numbers, mut words) = (self.mostly(&|line| line.has_number()), Vec::new());
        // Without its hyphen or its full stop, a word would be another one.
        let shape = |text: &str| {
            let is_mark = |c: &char| c.is_ascii_punctuation() || "’ʼ".contains(*c);
            (text.split_whitespace().count(), text.chars().filter(is_mark).count())
        };
        for line in &self.lines {
            let word = if has_numbers || line.rest.is_empty() { line.word } else { line.text };
            match normaliser.hotword(word) {
                Ok(forms) if shape(&forms[0]) == shape(word) => words.extend(forms),
                Ok(_) => left_out.add(line, &format!("no token has the punctuation of {word:?}")),
                Err(error) => left_out.add(line, &error.to_string()),
            }
        }
        words
    }
}
