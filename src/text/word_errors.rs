//! The edit distance between a transcript and a recogniser's text.

use std::collections::HashMap;
use std::iter::Sum;

use super::edit_distance::edit_distance;

/// Word errors against a transcript. Sum them over a test set, then take the [`rate`](Self::rate).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WordErrors {
    /// The fewest substitutions, insertions and deletions that turn the transcript into the text.
    pub errors: usize,
    /// The words in the transcript.
    pub words: usize,
}

impl WordErrors {
    /// Compares two texts. Words lie between white space, and must match exactly.
    ///
    /// It takes time in proportion to the words times the errors.
    pub fn count(transcript: &str, text: &str) -> Self {
        // The map has the type of a vocabulary's, so that the crate compiles only one.
        let mut numbers: HashMap<Box<str>, u32> = HashMap::new();
        let mut numbered = |text: &str| {
            let mut words = Vec::new();
            for word in text.split_whitespace() {
                if !numbers.contains_key(word) {
                    numbers.insert(word.into(), numbers.len() as u32);
                }
                words.push(numbers[word]);
            }
            words
        };
        let (expected, found) = (numbered(transcript), numbered(text));
        Self { errors: edit_distance(&expected, &found, numbers.len()), words: expected.len() }
    }

    /// Errors per word of the transcript; `None` if it has no words.
    pub fn rate(self) -> Option<f64> {
        (self.words > 0).then(|| self.errors as f64 / self.words as f64)
    }
}

impl Sum for WordErrors {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            errors: sum.errors + part.errors,
            words: sum.words + part.words,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::WordErrors;

    #[test]
    fn counts_each_kind_of_edit() {
        let cases = [
            ("a b c", "a  b\tc ", 0),
            ("a b c", "a x c", 1),
            ("a b c", "b c", 1),
            ("a b c", "a b b c", 1),
            ("a b c d", "b c d e", 2),
            ("a b", "", 2),
            ("", "a", 1),
        ];
        for (transcript, text, errors) in cases {
            assert_eq!(WordErrors::count(transcript, text).errors, errors, "{transcript}: {text}");
        }
        let total: WordErrors = cases.iter().map(|case| WordErrors::count(case.0, case.1)).sum();
        assert_eq!(total.rate(), Some(8.0 / 18.0));
        assert_eq!(WordErrors::count("", "a").rate(), None);
    }
}
