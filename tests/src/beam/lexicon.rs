//! Checks of the lexicon against looking the words of a text up.

use std::sync::Arc;

use arbitrary::{Result, Unstructured};
use tilekit::beam::{self, Config, Scorers, Stream, Token};
use tilekit::lexicon::Lexicon;
use tilekit::text::{Marking, Vocabulary};
use tilekit::{Options, View};

use super::case;
use super::hotwords::{self, letters, total};
use super::scorer::Noise;
use crate::cases;

/// A lexicon, and its entries as plain lists.
pub struct Case {
    /// Class 0 is the blank.
    pub vocabulary: Vocabulary,
    /// What is checked.
    pub lexicon: Lexicon,
    words: Vec<String>,
    /// The tokens of each word, if they were given.
    spellings: Option<Vec<Vec<u32>>>,
}

/// Whether `text` is a run of `entries`.
fn is_run<T: PartialEq>(text: &[T], entries: &[Vec<T>]) -> bool {
    let mut is_reached = vec![true];
    for end in 1..=text.len() {
        let ends = |entry: &Vec<T>| text[..end].ends_with(entry) && is_reached[end - entry.len()];
        is_reached.push(entries.iter().any(ends));
    }
    is_reached[text.len()]
}

impl Case {
    /// A list of words and phrases, or of words with spellings that have nothing to do with them.
    pub fn new(u: &mut Unstructured) -> Result<Self> {
        let (vocabulary, mut rng) = (hotwords::vocabulary(u)?, cases::rng(u)?);
        let mut words = Vec::from_iter((0..u.int_in_range(1..=12)?).map(|_| letters(&mut rng, 3)));
        if u.ratio(1, 3)? {
            // Class 1 may be a separator.
            let mut spell = || Vec::from_iter((0..rng.usize(1..=3)).map(|_| rng.u32(2..5)));
            let spellings = Vec::from_iter(words.iter().map(|_| spell()));
            let lexicon = Lexicon::from_spellings(&vocabulary, words.iter().zip(&spellings));
            return Ok(Self {
                lexicon: lexicon.unwrap(),
                vocabulary,
                words,
                spellings: Some(spellings),
            });
        }
        if u.arbitrary()? {
            words.push(format!("{} {}", letters(&mut rng, 2), letters(&mut rng, 2)));
        }
        let lexicon = Lexicon::new(&vocabulary, words.iter().map(|word| word.to_uppercase()));
        Ok(Self { lexicon: lexicon.unwrap(), vocabulary, words, spellings: None })
    }

    /// The characters of a text if no words are marked, or else its words.
    fn units(&self, text: &str) -> Vec<String> {
        match self.vocabulary.marking() {
            Marking::Unmarked => text.chars().filter(|&c| c != ' ').map(String::from).collect(),
            _ => text.split_whitespace().map(String::from).collect(),
        }
    }

    fn allows(&self, ids: &[u32]) -> bool {
        match (&self.spellings, self.vocabulary.marking()) {
            (Some(spellings), Marking::Separator(separator)) => ids
                .split(|&id| id == separator)
                .all(|word| word.is_empty() || spellings.iter().any(|known| known == word)),
            (Some(spellings), _) => is_run(ids, spellings),
            (None, _) => {
                let entries = Vec::from_iter(self.words.iter().map(|word| self.units(word)));
                is_run(&self.units(&self.vocabulary.text(ids.iter().copied())), &entries)
            }
        }
    }

    /// The lexicon's words for allowed tokens are its own, and account for all the tokens.
    fn assert_reads(&self, tokens: &[Token]) {
        let (words, ids) = (self.lexicon.words(tokens), tokens.iter().map(|token| token.id));
        assert!(words.iter().all(|word| self.words.contains(&word.text) && word.start < word.end));
        let Some(spellings) = &self.spellings else {
            let text = self.lexicon.text(tokens);
            return assert_eq!(self.units(&text), self.units(&self.vocabulary.text(ids)));
        };
        let mut spelled = 0;
        for word in &words {
            let within =
                tokens.iter().filter(|token| (word.start..word.end).contains(&token.frame));
            let within = Vec::from_iter(within.map(|token| token.id));
            let first = spellings.iter().position(|spelling| *spelling == within);
            assert_eq!(first.map(|first| &self.words[first]), Some(&word.text));
            spelled += within.len();
        }
        assert_eq!(
            spelled,
            ids.filter(|&id| self.vocabulary.marking() != Marking::Separator(id)).count()
        );
    }
}

/// Any tokens are allowed just if they spell entries, and then score what the other scorers give.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let case = Case::new(u)?;
    let (hotwords, noise) = (hotwords::any(u, &case.vocabulary)?, Noise(u.arbitrary::<u32>()? | 1));
    let both = case.lexicon.clone().with_model(Arc::new(Noise(noise.0))).unwrap();
    let all = hotwords.clone().with_model(&both).unwrap();
    let mut rng = cases::rng(u)?;
    for _ in 0..20 {
        let classes = if rng.bool() { 5 } else { case.vocabulary.len() as u32 };
        let ids = Vec::from_iter((0..rng.usize(..7)).map(|_| rng.u32(1..classes)));
        let is_allowed = case.allows(&ids);
        let expected = if is_allowed { 0.0 } else { f32::NEG_INFINITY };
        assert_eq!(total(&case.lexicon, &ids), expected, "{ids:?} in {:?}", case.words);
        let (found, apart) = (total(&all, &ids), total(&hotwords, &ids) + total(&noise, &ids));
        if is_allowed && apart.is_finite() {
            assert!((found - apart).abs() < 1e-3, "{found} is not {apart}");
        } else {
            assert!(!found.is_finite());
        }
    }
    Ok(())
}

/// Under any pruning, with any other scorers, only the lexicon's words come out.
pub fn check_search(u: &mut Unstructured) -> Result<()> {
    let case = Case::new(u)?;
    let (classes, frames) = (case.vocabulary.len(), u.int_in_range(0..=12)?);
    let hotwords = u.ratio(1, 3)?.then_some(hotwords::any(u, &case.vocabulary)?);
    let (has_hotwords, has_model) =
        (hotwords.is_some(), case.spellings.is_none() && u.arbitrary()?);
    let model = has_model.then_some(Arc::new(Noise(u.arbitrary::<u32>()? | 1)) as _);
    let scorers = Scorers::new(model, Some(case.lexicon.clone()), hotwords).unwrap();

    let width = u.int_in_range(1..=20)?;
    let mut config = Config::new(width).top(width);
    config.pruning.margin = *u.choose(&[f32::INFINITY, 5.0, 0.5])?;
    let prunes_classes = u.arbitrary()?;
    if prunes_classes {
        config.pruning.min_probability = *u.choose(&[0.0, 0.01, 0.2])?;
        config.pruning.top_classes = u.int_in_range(1..=8)?;
    }
    let values = case::scores(u, frames, classes, &config)?;
    let (scores, rows) =
        (View::new(&values, [frames, classes]).unwrap(), case::rows(&values, classes));
    let options = Options::new().level(cases::level(u)?);
    let decoded = beam::decode(scores, &config, scorers.scorer(), &options).unwrap();
    if has_hotwords && prunes_classes {
        case::assert_sound(&decoded, &rows, &config);
    } else {
        case::assert_matches(&decoded, &rows, &config, scorers.scorer());
    }
    for hypothesis in &decoded.hypotheses {
        assert!(case.allows(&Vec::from_iter(hypothesis.ids())));
        case.assert_reads(&hypothesis.tokens);
    }
    let is_ordinary = values.iter().all(|value| value.abs() < 1e4);
    assert!(decoded.status.is_ok() || width == 1 || prunes_classes || !is_ordinary);

    let options = options.constrain("rank.surplus", u.int_in_range(0..=30)?);
    let mut stream =
        Stream::with_shared_scorer(classes, &config, scorers.shared_scorer(), &options).unwrap();
    drop(scorers);
    for row in values.chunks(classes) {
        stream.feed(View::new(row, [1, classes]).unwrap()).unwrap();
    }
    assert_eq!(stream.finish().unwrap(), decoded);
    Ok(())
}
