//! The definition of a back-off model, and the ways that tools write one down.

use std::collections::BTreeMap;
use std::io::Write;

use arbitrary::{Result, Unstructured};
use flate2::{Compression, write::GzEncoder};

/// Starts of one another, several bytes to a letter, a number, and a very long word.
pub(super) const WORDS: [&str; 11] = [
    "<s>",
    "</s>",
    "<unk>",
    "a",
    "ab",
    "aba",
    "b",
    "é",
    "bé",
    "1",
    "abababababababababababababababab",
];

/// How many of [`WORDS`] are markers.
const MARKERS: usize = 3;

/// Each n-gram's log₁₀ probability and back-off.
#[derive(Debug)]
pub struct Reference {
    order: usize,
    ngrams: BTreeMap<Vec<&'static str>, (f32, f32)>,
}

impl Reference {
    /// A model that may lack any marker, and any part of any of its n-grams.
    pub fn arbitrary(input: &mut Unstructured<'_>) -> Result<Self> {
        let order = input.int_in_range(1..=7)?;
        let weights = |input: &mut Unstructured<'_>| -> Result<_> {
            let backoff = f32::from(input.int_in_range(-9..=2_i8)?) / 7.0;
            Ok((-f32::from(input.arbitrary::<u8>()?) / 41.0, backoff))
        };
        let mut words = vec!["a"];
        let mut ngrams = BTreeMap::from([(vec!["a"], weights(input)?)]);
        for word in WORDS {
            if input.ratio(3, 4)? {
                words.push(word);
                ngrams.insert(vec![word], weights(input)?);
            }
        }
        for _ in 0..input.int_in_range(0..=60)? {
            let length = input.int_in_range(1..=order)?;
            let ngram =
                (0..length).map(|_| input.choose(&words).copied()).collect::<Result<_>>()?;
            ngrams.insert(ngram, weights(input)?);
        }
        Ok(Self { order, ngrams })
    }

    /// Of a regular ARPA text, with tabs between its fields.
    pub fn parse(arpa: &'static str) -> Self {
        let mut ngrams = BTreeMap::new();
        for line in arpa.lines().filter(|line| line.contains('\t')) {
            let fields = Vec::from_iter(line.split('\t'));
            let weight = |at: usize| fields.get(at).map_or(0.0, |field| field.parse().unwrap());
            ngrams.insert(Vec::from_iter(fields[1].split(' ')), (weight(0), weight(2)));
        }
        Self { order: ngrams.keys().map(Vec::len).max().unwrap(), ngrams }
    }

    /// With the ordinary [`WORDS`] replaced by `names`, and left out where those run out.
    pub(super) fn renamed(&self, names: &[&'static str]) -> Self {
        let name = |word: &&'static str| match WORDS[MARKERS..].iter().position(|old| old == word) {
            Some(at) => names.get(at).copied(),
            None => Some(*word),
        };
        let ngrams = self.ngrams.iter().filter_map(|(ngram, &weights)| {
            Some((ngram.iter().map(name).collect::<Option<_>>()?, weights))
        });
        let mut ngrams = BTreeMap::from_iter(ngrams);
        for &name in names {
            ngrams.entry(vec![name]).or_insert((-1.5, 0.0));
        }
        Self { order: self.order, ngrams }
    }

    /// The listed n-grams.
    pub fn ngrams(&self) -> Vec<&[&'static str]> {
        self.ngrams.keys().map(Vec::as_slice).collect()
    }

    /// Whether `word` is a 1-gram.
    pub fn lists(&self, word: &str) -> bool {
        self.weights(&[word]).is_some()
    }

    fn weights(&self, words: &[&str]) -> Option<(f32, f32)> {
        let ngrams: &BTreeMap<Vec<&str>, _> = &self.ngrams;
        ngrams.get(words).copied()
    }

    /// The log₁₀ probability of the last of `words` after the others.
    pub fn log10(&self, words: &[&str]) -> f64 {
        let recent = &words[words.len().saturating_sub(self.order)..];
        let words: Vec<_> =
            recent.iter().map(|&w| if self.lists(w) { w } else { "<unk>" }).collect();
        match (self.weights(&words), &words[..]) {
            (Some((log10, _)), _) => log10.into(),
            (None, [] | [_]) => -100.0,
            (None, [context @ .., _]) => {
                let backoff = self.weights(context).map_or(0.0, |(_, backoff)| backoff);
                f64::from(backoff) + self.log10(&words[1..])
            }
        }
    }

    /// The ARPA file, in an arbitrary dialect.
    pub fn write(&self, input: &mut Unstructured<'_>) -> Result<Vec<u8>> {
        let gap = *input.choose(&["\t", " ", " \t  "])?;
        let end = *input.choose(&["\n", "\r\n", "\r", " \n\n"])?;
        let mut lines = vec![input.choose(&["", "Made by a tool: \\data\\ follows"])?.to_string()];
        lines.push(input.choose(&["\\data\\", "  \\DATA\\"])?.to_string());
        let section = |order| self.ngrams.iter().filter(move |(ngram, _)| ngram.len() == order);
        let padding = *input.choose(&["", "   "])?;
        for order in 1..=self.order {
            lines.push(format!("ngram {padding}{order}={padding}{}", section(order).count()));
        }
        let writes_zeros = input.arbitrary()?;
        for order in 1..=self.order {
            if writes_zeros || section(order).count() > 0 {
                lines.push(format!("\\{order}-grams:"));
            }
            for (ngram, &(log10, backoff)) in section(order) {
                let mut line = format!("{log10}{gap}{}", ngram.join(gap));
                if backoff != 0.0 || writes_zeros {
                    line += &format!("{gap}{backoff:e}");
                }
                lines.push(line);
            }
        }
        lines.push(format!("\\end\\{}", input.choose(&["", end])?));
        let text = lines.join(end);
        let marked = format!("\u{feff}{text}");
        Ok(match input.int_in_range(0..=7)? {
            0..=4 => text.into_bytes(),
            5 => marked.into_bytes(),
            6 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => gzip(text.as_bytes()),
        })
    }
}

/// One gzip member.
pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
