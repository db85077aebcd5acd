//! Finds the reading under which a vocabulary can produce a model's entries.

use std::collections::HashSet;
use std::f32::consts::LOG10_2;

use super::error::{FitError, excerpt};
use super::folding::{Folding, is_symbol};
use super::model::Model;
use super::pieces::Pieces;
use super::reading::{Reading, Unit};
use crate::Result;
use crate::schedule::reserved;
use crate::text::marking::is_han;
use crate::text::{Marking, Vocabulary};

/// So many of the likeliest entries are examined. The rare ones of a large model are mostly noise.
const SAMPLE: usize = 2000;

/// What models over letters call the gap between words.
const SEPARATORS: [&str; 9] = ["|", "<space>", "<SPACE>", "▁", "_", "<sp>", "<SP>", "<spc>", "#"];

/// Under these shares of entries that the vocabulary produces, a reading is refused or gets a warning.
const WORDS: Bars = Bars { least: 0.1, sound: 0.5 };
const TOKENS: Bars = Bars { least: 0.5, sound: 0.9 };

/// Fewer entries than this show nothing by all being letters or numbers.
const MANY: usize = 20;

struct Bars {
    least: f64,
    sound: f64,
}

/// How a model and a vocabulary go together.
pub(super) struct Fit {
    pub reading: Reading,
    pub folding: Folding,
    pub pieces: Pieces,
    /// The entry that stands between words, under a reading by letters or by spellings.
    pub separator: Option<u32>,
    pub findings: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
struct Sampled<'a> {
    word: u32,
    text: &'a str,
    log10: f32,
}

/// How much of the sample the vocabulary produces under one reading.
#[derive(Clone, Copy)]
struct Coverage<'a> {
    reading: Reading,
    /// By number or by probability, whichever is more.
    share: f64,
    /// The likeliest entry that it does not produce.
    missed: Option<&'a str>,
}

impl<'a> Coverage<'a> {
    fn new(
        reading: Reading,
        sample: &[Sampled<'a>],
        produces: &dyn Fn(&Sampled<'_>) -> bool,
    ) -> Self {
        let (mut count, mut mass, mut whole_mass, mut missed) = (0.0, 0.0, 0.0, None);
        for entry in sample {
            let probability = 10f64.powf(f64::from(entry.log10 - sample[0].log10));
            whole_mass += probability;
            if produces(entry) {
                (count, mass) = (count + 1.0, mass + probability);
            } else {
                missed.get_or_insert(entry.text);
            }
        }
        let share =
            missed.map_or(1.0, |_| f64::max(count / sample.len() as f64, mass / whole_mass));
        Self { reading, share, missed }
    }

    fn bars(&self) -> Bars {
        if self.reading == Reading::Words { WORDS } else { TOKENS }
    }

    fn percent(&self) -> u32 {
        (100.0 * self.share) as u32
    }

    fn example(&self) -> String {
        excerpt(self.missed.unwrap_or_default().as_bytes())
    }
}

impl Fit {
    pub fn new(model: &Model, vocabulary: &Vocabulary, unit: Option<Unit>) -> Result<Self> {
        if !model.has_spellings() {
            return Err(FitError::NoSpellings.into());
        }
        let sample = likeliest(model)?;
        let folding =
            Folding::new(&Vec::from_iter(sample.iter().map(|entry| entry.text)), vocabulary);
        let pieces = Pieces::new(model, vocabulary, &folding);
        let separator = separator(&sample, vocabulary);
        let judge =
            Judge { sample: &sample, vocabulary, folding: &folding, pieces: &pieces, separator };
        let chosen = judge.choose(unit)?;
        let reading = chosen.reading;

        let (mut findings, mut warnings) = (Vec::new(), Vec::new());
        if reading != Reading::Words {
            findings.push(format!("its entries are {reading}"));
        }
        if folding.is_notable() && !matches!(reading, Reading::Ids | Reading::OffsetCharacters) {
            findings.push("its letter case is not the vocabulary's, and is folded".into());
        }
        if chosen.share < chosen.bars().sound {
            warnings.push(format!(
                "the vocabulary can spell only {}% of the model's {reading}, and not {:?}",
                chosen.percent(),
                chosen.example()
            ));
        }
        if let (Reading::Words, None, Some(likelier)) = (reading, unit, judge.resemblance()) {
            warnings.push(format!(
                "the model's entries are taken for words, but could all be {likelier}; if they are, \
                 give `token` as the model's unit"
            ));
        }
        if let Some(last) = model.ordinary_words().filter_map(|(_, entry)| reading.id(entry)).max()
            && sample.len() >= MANY
            && (last as usize) < vocabulary.len() / 2
        {
            warnings.push(format!(
                "the model's ids end at {last}, but the vocabulary has {} tokens; it may be made \
                 for another tokenizer",
                vocabulary.len()
            ));
        }
        Ok(Self { reading, folding, pieces, separator, findings, warnings })
    }
}

/// Weighs the readings on a sample of the model's entries.
struct Judge<'a, 'b> {
    sample: &'b [Sampled<'a>],
    vocabulary: &'b Vocabulary,
    folding: &'b Folding,
    pieces: &'b Pieces,
    separator: Option<u32>,
}

impl<'a> Judge<'a, '_> {
    fn choose(&self, unit: Option<Unit>) -> Result<Coverage<'a>, FitError> {
        let speller = self.pieces.speller();
        let spells = |entry: &Sampled<'_>| {
            !self.is_separator(entry) && speller(&self.folding.entry(entry.text))
        };
        let words = Coverage::new(Reading::Words, self.sample, &spells);
        let tokens = self.as_tokens(words.share);

        // Of another tokenizer's entries, the unmarked subwords and the letters would pass for words.
        let has_marks = self.share_of(&|entry| {
            Marking::OF_SUBWORDS.iter().any(|marking| marking.marks(entry.text)) && !spells(entry)
        }) > 0.1;
        let are_no_words = has_marks || words.share < WORDS.sound && self.resemblance().is_some();
        let are_tokens = are_no_words || tokens.share > words.share && tokens.share >= TOKENS.least;
        let (chosen, rival) = match unit {
            Some(Unit::Token) => (tokens, words),
            None if are_tokens => (tokens, words),
            _ => (words, tokens),
        };
        if chosen.share >= if are_no_words { TOKENS.least } else { chosen.bars().least } {
            return Ok(chosen);
        }
        Err(FitError::Unspellable {
            reading: chosen.reading,
            percent: chosen.percent(),
            example: chosen.example(),
            fitting: (unit.is_some() && rival.share >= rival.bars().sound).then_some(rival.reading),
        })
    }

    /// The reading that the entries look like, if they look like no words of any language.
    fn resemblance(&self) -> Option<Reading> {
        if self.sample.len() < MANY {
            None
        } else if self.sample.iter().all(|entry| Reading::Ids.id(entry.text).is_some()) {
            Some(Reading::Ids)
        } else {
            let is_letter =
                |entry: &Sampled<'_>| self.is_single(entry) && !entry.text.contains(is_han);
            (self.sample.iter().all(is_letter) && !self.pieces.are_words())
                .then_some(Reading::Letters)
        }
    }

    fn share_of(&self, counts: &dyn Fn(&Sampled<'_>) -> bool) -> f64 {
        self.sample.iter().filter(|entry| counts(entry)).count() as f64
            / self.sample.len().max(1) as f64
    }

    fn is_separator(&self, entry: &Sampled<'_>) -> bool {
        Some(entry.word) == self.separator
    }

    fn is_single(&self, entry: &Sampled<'_>) -> bool {
        entry.text.chars().count() == 1 || self.is_separator(entry)
    }

    /// The best of the readings by tokens. The first wins a tie.
    fn as_tokens(&self, as_words: f64) -> Coverage<'a> {
        let Self { sample, vocabulary, folding, .. } = *self;
        let ids = 0..vocabulary.len() as u32;
        let spellings: HashSet<_> =
            ids.clone().filter_map(|id| Some(folding.token(vocabulary.token(id)?))).collect();
        let mut letters = HashSet::new();
        for part in ids.filter_map(|id| vocabulary.part(id)) {
            if let Some(text) = str::from_utf8(&part.bytes).ok().filter(|text| !is_symbol(text)) {
                letters.extend(folding.token(text).chars());
            }
        }
        let is_separator = |entry: &Sampled<'_>| self.is_separator(entry);
        let as_letters = Coverage::new(Reading::Letters, sample, &|entry| {
            is_separator(entry)
                || folding.entry(entry.text).parse().is_ok_and(|letter| letters.contains(&letter))
        });
        let as_spellings = Coverage::new(Reading::Spellings, sample, &|entry| {
            is_separator(entry)
                || spellings.contains(&folding.entry(entry.text))
                || vocabulary.id(entry.text).is_some()
        });
        // In a model of subwords, the single letters may have nearly all the probability.
        let has_only_letters = self.share_of(&|entry| self.is_single(entry)) >= 0.9;
        let mut best = if has_only_letters && as_letters.share >= as_spellings.share {
            as_letters
        } else {
            as_spellings
        };

        let is_text =
            as_words.max(best.share) >= TOKENS.sound || sample.first().is_some_and(is_separator);
        for reading in [Reading::Ids, Reading::OffsetCharacters] {
            let id = |entry: &Sampled<'_>| {
                reading.id(entry.text).filter(|&id| (id as usize) < vocabulary.len())
            };
            let coverage = Coverage::new(reading, sample, &|entry| id(entry).is_some());
            // In a large vocabulary, any script's letters are offset characters, but of a thin range.
            let is_thin =
                sample.iter().filter_map(id).max().is_some_and(|id| id as usize > 5 * sample.len());
            let is_chance = reading == Reading::OffsetCharacters && is_thin && is_text;
            // One id past the vocabulary shows that they are all another vocabulary's.
            if coverage.missed.is_none() && best.missed.is_some() && !is_chance {
                best = coverage;
            }
        }
        best
    }
}

/// In descending order, without names such as `<noise>`.
fn likeliest(model: &Model) -> Result<Vec<Sampled<'_>>> {
    let mut sample = reserved(2 * SAMPLE)?;
    // Ties are broken as if at random, since files list their words in alphabetical order.
    let scramble = |entry: &Sampled<'_>| entry.word.wrapping_mul(0x9e37_79b9);
    let keep_best = |sample: &mut Vec<Sampled<'_>>| {
        sample.sort_by(|a, b| b.log10.total_cmp(&a.log10).then(scramble(a).cmp(&scramble(b))));
        sample.truncate(SAMPLE);
        sample.last().map_or(f32::MIN, |entry| entry.log10)
    };
    let mut least = f32::MIN;
    for (word, text) in model.ordinary_words() {
        let log10 = model.unigram_log10(word);
        if log10 >= least && (!is_symbol(text) || SEPARATORS.contains(&text)) {
            sample.push(Sampled { word, text, log10 });
            if sample.len() == 2 * SAMPLE {
                least = keep_best(&mut sample);
            }
        }
    }
    keep_best(&mut sample);
    Ok(sample)
}

/// The likeliest entry with a separator's name. One that is also a letter must be at least half as
/// likely as any entry.
fn separator(sample: &[Sampled<'_>], vocabulary: &Vocabulary) -> Option<u32> {
    let own = match vocabulary.marking() {
        Marking::Separator(id) => vocabulary.token(id),
        _ => None,
    };
    let alphabet = vocabulary.alphabet();
    let is_letter = |text: &str| text.parse().is_ok_and(|letter| alphabet.contains(letter));
    let separates = |entry: &&Sampled<'_>| {
        (SEPARATORS.contains(&entry.text) || own == Some(entry.text))
            && (entry.log10 >= sample[0].log10 - LOG10_2 || !is_letter(entry.text))
    };
    sample.iter().find(separates).map(|entry| entry.word)
}
