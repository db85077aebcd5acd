//! Builds the graph of all the ways in which a script may have been read aloud.

use std::ops::Range;

use super::graph::{Edge, Graph, Sound};
use super::script::{Script, ScriptSentence, ScriptWord};
use crate::text::Marking;
use crate::text::marking::is_han;
use crate::text::speller::Speller;
use crate::text::spellings::Link;
use crate::{ArgumentError, Result};

/// The cost, in nats, of leaving out a sentence grows with its words' bytes, since noise takes more
/// from a longer one. A very short one costs less still, or it would be forced onto any sound.
const SKIP_COST: f32 = 5.0;
const SKIP_COST_PER_BYTE: f32 = 0.5;
const SKIP_COST_PER_UNSPELLED: f32 = 2.0;
const SHORT_SKIP_COST_PER_BYTE: f32 = 1.5;
const MOST_SKIP_COST: f32 = 20.0;
/// Enough that a sentence without a spelled word takes a frame, so that it may get speech.
const LEAST_SKIP_COST: f32 = 0.25;
/// The cost of speaking a name or what is in brackets.
const ASIDE_COST: f32 = 1.0;
/// More ways to a place than this are joined in one state.
const MOST_WAYS: usize = 6;
const MAX_EDGES: usize = 1 << 27;

/// A graph, and the words that each of its states speaks.
#[derive(Clone, Debug)]
pub(super) struct Readings {
    pub graph: Graph,
    pub words: Vec<Range<u32>>,
    /// Whether every path has the same tokens.
    pub is_chain: bool,
}

/// The states from which a path may go on at one place in the text.
type Ways = Vec<Edge>;

/// What came before a place, which decides about a separator there.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Before {
    /// It takes separators itself.
    Filler,
    Word,
    /// A Chinese character, which needs a separator before other letters only.
    Han,
    /// Perhaps a word, and perhaps none.
    Unknown,
}

struct Builder<'a> {
    readings: Readings,
    speller: &'a Speller,
    blank: u32,
    ways: Ways,
    before: Before,
}

impl Readings {
    /// Also takes the letters from each word that no tokens spell.
    pub(super) fn new(
        script: &mut Script,
        speller: &Speller,
        blank: u32,
        gaps: bool,
    ) -> Result<Self> {
        let readings = Self { graph: Graph::default(), words: Vec::new(), is_chain: true };
        let mut builder =
            Builder { readings, speller, blank, ways: Vec::new(), before: Before::Unknown };
        builder.ways = vec![builder.add(Some(Sound::Outside), &[], 0..0)];
        if gaps {
            builder.gap();
            builder.join();
        } else {
            builder.pause();
        }
        for sentence in &script.sentences {
            let start = builder.ways.clone();
            builder.sentence(sentence, &mut script.words)?;
            if gaps {
                let cost = skip_cost(&script.words[sentence.words.clone()]);
                builder.gap();
                builder.ways.extend(start.iter().map(|way| Edge { cost, ..*way }));
                builder.join();
            }
        }
        if !script.words.is_empty() {
            builder.separator(false);
        }
        let Builder { ways, .. } = &mut builder;
        let ways = std::mem::take(ways);
        builder.add(Some(Sound::Outside), &ways, 0..0);
        builder.readings.is_chain &= !builder.readings.graph.has_fillers();
        builder.readings.graph.assign_columns();
        Ok(builder.readings)
    }

    /// The class of a state, unless it takes whatever is heard.
    pub(super) fn class_of(&self, state: usize) -> Option<u32> {
        match self.graph.sound(state) {
            Some(Sound::Class(class)) => Some(class),
            _ => None,
        }
    }

    pub(super) fn words_of(&self, state: usize) -> Range<usize> {
        self.words[state].start as usize..self.words[state].end as usize
    }
}

fn skip_cost(words: &[ScriptWord]) -> f32 {
    let spoken = words.iter().filter(|word| word.aside.is_none());
    let unspelled = spoken.clone().filter(|word| word.letters.is_none()).count();
    let bytes: usize = spoken.map(|word| word.letters.as_ref().map_or(0, String::len)).sum();
    let cost =
        SKIP_COST + bytes as f32 * SKIP_COST_PER_BYTE + unspelled as f32 * SKIP_COST_PER_UNSPELLED;
    cost.min(bytes as f32 * SHORT_SKIP_COST_PER_BYTE).clamp(LEAST_SKIP_COST, MOST_SKIP_COST)
}

impl Builder<'_> {
    /// Adds a state that `ways` lead into, and gives the way out of it.
    fn add(&mut self, sound: Option<Sound>, ways: &[Edge], words: Range<usize>) -> Edge {
        let Readings { graph, words: spoken, .. } = &mut self.readings;
        let is_token = matches!(sound, Some(Sound::Class(class)) if class != self.blank);
        spoken.push(words.start as u32..words.end as u32);
        Edge { from: graph.add(sound, is_token, ways), cost: 0.0 }
    }

    /// Lets paths wait in a state of this sound before they go on.
    fn allow(&mut self, sound: Sound) {
        let mut ways = std::mem::take(&mut self.ways);
        ways.push(self.add(Some(sound), &ways, 0..0));
        self.ways = ways;
    }

    fn pause(&mut self) {
        self.allow(Sound::Class(self.blank));
    }

    fn gap(&mut self) {
        self.allow(Sound::Gap);
        self.before = Before::Filler;
    }

    /// Makes all paths go through a state of this sound.
    fn require(&mut self, sound: Option<Sound>, words: Range<usize>) {
        let mut ways = std::mem::take(&mut self.ways);
        let way = self.add(sound, &ways, words);
        ways.clear();
        ways.push(way);
        self.ways = ways;
    }

    fn join(&mut self) {
        self.require(None, 0..0);
    }

    /// Lets paths also come here by `others`.
    fn merge(&mut self, others: Ways) {
        self.readings.is_chain &= others.is_empty();
        self.ways.extend(others);
        if self.ways.len() > MOST_WAYS {
            self.join();
        }
    }

    fn separator(&mut self, is_required: bool) {
        let Marking::Separator(separator) = self.speller.marking else { return };
        if self.before != Before::Filler {
            let around = if is_required { Vec::new() } else { self.ways.clone() };
            self.require(Some(Sound::Class(separator)), 0..0);
            self.pause();
            self.merge(around);
        }
    }

    fn sentence(&mut self, sentence: &ScriptSentence, words: &mut [ScriptWord]) -> Result<()> {
        let mut start = sentence.words.start;
        while start < sentence.words.end {
            let aside = words[start].aside;
            let same =
                words[start..sentence.words.end].iter().take_while(|word| word.aside == aside);
            let own = start..start + same.count();
            start = own.end;
            if words[own.start].follows_star {
                self.gap();
            }
            if aside.is_none() {
                self.words(own, words)?;
                continue;
            }
            let around = self.ways.clone();
            self.ways.iter_mut().for_each(|way| way.cost += ASIDE_COST);
            self.words(own, words)?;
            self.merge(around);
            self.before = Before::Unknown;
        }
        if sentence.ends_in_star {
            self.gap();
        }
        Ok(())
    }

    fn words(&mut self, own: Range<usize>, words: &mut [ScriptWord]) -> Result<()> {
        // Under these markings, each Chinese character has the tokens of a whole word.
        let may_join = !matches!(self.speller.marking, Marking::WordPiece | Marking::Continuation);
        let (mut start, mut apart_until) = (own.start, 0);
        while start < own.end {
            let joins = |word: &&ScriptWord| word.is_joined && word.letters.is_some();
            let may_join = may_join && start >= apart_until && words[start].letters.is_some();
            let joined =
                words[start + 1..own.end].iter().take_while(|word| may_join && joins(word));
            let run = start..start + 1 + joined.count();
            let letters = String::from_iter(
                words[run.clone()].iter().filter_map(|word| word.letters.as_deref()),
            );
            let links =
                if letters.is_empty() { Vec::new() } else { self.speller.spellings(&letters) };
            if links.is_empty() && run.len() > 1 {
                apart_until = run.end;
                continue;
            }
            if words[start].follows_star && start > own.start {
                self.gap();
            }
            if links.is_empty() {
                words[start].letters = None;
                self.require(Some(Sound::Unspelled), run.clone());
                self.pause();
                self.before = Before::Filler;
            } else {
                let is_apart = self.before == Before::Han && !letters.starts_with(is_han);
                self.separator(self.before == Before::Word || is_apart);
                self.spell(&links, &words[run.clone()], start)?;
                self.before = if letters.ends_with(is_han) { Before::Han } else { Before::Word };
            }
            start = run.end;
        }
        Ok(())
    }

    /// Adds the spellings of `words`, of which the first has the number `first`.
    fn spell(&mut self, links: &[Link], words: &[ScriptWord], first: usize) -> Result<()> {
        let (mut ends, mut end) = (Vec::new(), 0);
        for word in words {
            end += word.letters.as_ref().map_or(0, String::len);
            ends.push(end);
        }
        let word_of = |byte: usize| first + ends.partition_point(|&end| end <= byte);
        let mut under_way = Vec::new();
        for leaving in links.chunk_by(|a, b| a.from == b.from) {
            if leaving[0].from > 0 {
                self.arrive(leaving[0].from, &mut under_way);
            }
            self.readings.is_chain &= leaving.len() == 1;
            let ways = std::mem::take(&mut self.ways);
            for Link { token, bytes, to, .. } in leaving {
                let spoken = match bytes.is_empty() {
                    true => 0..0,
                    false => word_of(bytes.start)..word_of(bytes.end - 1) + 1,
                };
                under_way.push((*to, self.add(Some(Sound::Class(*token)), &ways, spoken)));
            }
            self.ways = ways;
            let edges = self.readings.graph.edge_count();
            ArgumentError::check_limit("the text's steps between tokens", edges, MAX_EDGES)?;
        }
        self.arrive(end + 1, &mut under_way);
        Ok(())
    }

    /// Goes on from the tokens that end at `place`, out of those `under_way` to their own places.
    fn arrive(&mut self, place: usize, under_way: &mut Vec<(usize, Edge)>) {
        self.ways.clear();
        self.ways.extend(under_way.extract_if(.., |(to, _)| *to == place).map(|(_, way)| way));
        self.pause();
    }
}
