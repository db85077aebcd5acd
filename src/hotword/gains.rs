//! Tables of what each token gains at each node of the automaton, without an entry for every pair.
//!
//! Most tokens end the node's match, and then gain what they would without it. So one table for each
//! way to begin a match serves all nodes, and a node lists only the tokens that do better.

use tilekit_codelets::beam::{Boost, Boosts, GRAIN, Listed, OPENINGS};

use super::automaton::{Automaton, SPACE};
use super::spellings::{Spellings, TokenTrie};
use crate::beam::{Outlook, Scorer};

/// The token begins with a space, which may finish the node's match.
const WITH_SPACE: usize = 0;
/// The token has no space at its start, but the text before it ends in one.
const AFTER_SPACE: usize = 1;
/// The token has no space at its start.
const WITHIN_WORD: usize = 2;

/// Less than this, relative to the gains at hand, is rounding.
const ROUNDING: f32 = 1e-5;
/// Hotwords and tokens that overlap so much are left without tables.
const MOST_STEPS: usize = 500_000_000;
/// The entries of all lists together.
const MOST_LISTED: usize = 1 << 24;
/// A node may take so many times its even share of the entries that are left.
const SHARES: usize = 8;

const NEVER: f32 = f32::NEG_INFINITY;

pub(super) struct Gains {
    openings: [Vec<f32>; OPENINGS],
    best_openings: [f32; OPENINGS],
    /// For each way, the [`Outlook::bit`]s of all its tokens, and of those that gain something.
    opening_bits: [OpeningBits; OPENINGS],
    nodes: Vec<Boost>,
    listed: Vec<Listed>,
    rounding: f32,
}

#[derive(Clone, Copy, Default)]
struct OpeningBits {
    all: u32,
    gaining: u32,
}

/// The tokens of a branch, followed from a node and from where they would begin without its match.
#[derive(Clone, Copy)]
struct Walk {
    branch: usize,
    node: u32,
    unmatched: u32,
    way: usize,
    /// What the first has gained over the second.
    lead: f32,
}

impl Gains {
    /// `None` if the lists would take too long to make.
    pub fn new(automaton: &Automaton, spellings: &Spellings) -> Option<Self> {
        Self::within(automaton, spellings, MOST_LISTED)
    }

    fn within(automaton: &Automaton, spellings: &Spellings, most_listed: usize) -> Option<Self> {
        let mut gains = Self::of_openings(automaton, spellings);
        let trie = TokenTrie::new(spellings);
        // A byte of no pattern ends every match at once.
        let mut firsts = Vec::from_iter(trie.branches[0].children.clone());
        firsts.retain(|&branch| automaton.knows(trie.branches[branch].byte));
        let (mut walks, mut steps) = (Vec::new(), 0);
        for node in 0..automaton.nodes() {
            let share = (most_listed - gains.listed.len()) / (automaton.nodes() - node) as usize;
            let room = (SHARES * share).min(most_listed - gains.listed.len());
            steps += gains.add_node(automaton, &trie, &firsts, node, room, &mut walks);
            if steps > MOST_STEPS {
                return None;
            }
        }
        gains.listed.shrink_to_fit();
        Some(gains)
    }

    fn of_openings(automaton: &Automaton, spellings: &Spellings) -> Self {
        // One more class may be a blank that the vocabulary lacks.
        let none = vec![NEVER; (spellings.tokens() + 1).next_multiple_of(GRAIN)];
        let mut gains = Self {
            openings: [none.clone(), none.clone(), none],
            best_openings: [NEVER; OPENINGS],
            opening_bits: Default::default(),
            nodes: Vec::with_capacity(automaton.nodes() as usize),
            listed: Vec::new(),
            rounding: ROUNDING * (100.0 + automaton.largest_step() * spellings.longest() as f32),
        };
        let gap = automaton.walk(0, &[SPACE]).node;
        for token in 0..spellings.tokens() as u32 {
            let spelling = spellings.of(token);
            let ways: &[_] = match spelling.first() {
                Some(&SPACE) => &[(WITH_SPACE, gap)],
                _ => &[(AFTER_SPACE, gap), (WITHIN_WORD, 0)],
            };
            for &(way, node) in ways {
                let gain = automaton.walk(node, spelling).gain;
                gains.openings[way][token as usize] = gain;
                gains.best_openings[way] = gains.best_openings[way].max(gain);
                gains.opening_bits[way].all |= Outlook::bit(token);
                gains.opening_bits[way].gaining |= if gain > 0.0 { Outlook::bit(token) } else { 0 };
            }
        }
        gains
    }

    /// Follows each token until the node's match makes no more difference. Gives the steps taken.
    fn add_node(
        &mut self,
        automaton: &Automaton,
        trie: &TokenTrie,
        firsts: &[usize],
        node: u32,
        room: usize,
        walks: &mut Vec<Walk>,
    ) -> usize {
        let (advance, gap) = (automaton.advance(node), automaton.walk(0, &[SPACE]).node);
        let closed = automaton.walk(node, &[SPACE]);
        let follows_space = node != 0 && closed.node == node;
        let mut offsets = [-advance; OPENINGS];
        offsets[WITH_SPACE] = closed.gain - automaton.advance(closed.node);
        offsets[AFTER_SPACE] = if follows_space { -advance } else { NEVER };
        let (way, unmatched) = if follows_space { (AFTER_SPACE, gap) } else { (WITHIN_WORD, 0) };

        let (start, mut steps) = (self.listed.len(), 0);
        let root = Walk { branch: 0, node, unmatched, way, lead: 0.0 };
        self.list(&trie.tokens[..trie.branches[0].longer], root, offsets);
        for &branch in firsts {
            let has_space = trie.branches[branch].byte == SPACE;
            let (way, unmatched) = if has_space { (WITH_SPACE, gap) } else { (way, unmatched) };
            walks.push(Walk { branch, way, unmatched, ..root });
        }
        while let Some(walk) = walks.pop() {
            let branch = &trie.branches[walk.branch];
            let ours = automaton.walk(walk.node, &[branch.byte]);
            let theirs = automaton.walk(walk.unmatched, &[branch.byte]);
            let lead = walk.lead + (ours.gain - theirs.gain);
            let walk = Walk { node: ours.node, unmatched: theirs.node, lead, ..walk };
            if walk.node == walk.unmatched {
                self.list(&trie.tokens[branch.tokens.clone()], walk, offsets);
            } else {
                self.list(&trie.tokens[branch.tokens.start..branch.longer], walk, offsets);
                walks.extend(branch.children.clone().map(|branch| Walk { branch, ..walk }));
            }
            steps += 1;
        }
        steps += self.listed.len() - start;

        let order = |a: &Listed, b: &Listed| b.gain.total_cmp(&a.gain).then(a.token.cmp(&b.token));
        if self.listed.len() - start > room {
            // Looser offsets cover the tokens that gain the least.
            self.listed[start..].select_nth_unstable_by(room, order);
            for Listed { token, gain } in self.listed.drain(start + room..) {
                let has_space = self.openings[WITH_SPACE][token as usize] > NEVER;
                let way = if has_space { WITH_SPACE } else { way };
                offsets[way] = offsets[way].max(gain - self.openings[way][token as usize]);
            }
        }
        let list = &mut self.listed[start..];
        list.sort_unstable_by(order);
        self.nodes.push(Boost {
            offsets,
            advance,
            best_listed: list.first().map_or(NEVER, |best| best.gain),
            listed_bits: list.iter().fold(0, |bits, listed| bits | Outlook::bit(listed.token)),
            start: start as u32,
            end: self.listed.len() as u32,
        });
        steps
    }

    /// Lists `tokens`, whose walk has ended, if they gain more than their way allows.
    #[inline]
    fn list(&mut self, tokens: &[u32], Walk { way, lead, .. }: Walk, offsets: [f32; OPENINGS]) {
        if lead - offsets[way] > self.rounding / 2.0 {
            for &token in tokens {
                self.listed.push(Listed { token, gain: lead + self.openings[way][token as usize] });
            }
        }
    }

    pub fn boosts<'a>(&'a self, rest: &'a dyn Scorer, mask: u32) -> Boosts<'a> {
        let [first, second, third] = &self.openings;
        Boosts {
            rest,
            openings: [first, second, third],
            best_openings: self.best_openings,
            states: &self.nodes,
            mask,
            listed: &self.listed,
            rounding: self.rounding,
        }
    }

    /// All that an outlook can hold of a node's gains.
    pub fn outlook(&self, node: u32) -> Outlook {
        let Boost { offsets, advance, best_listed, listed_bits, .. } = self.nodes[node as usize];
        let (mut most, mut favoured) = (best_listed.max(-advance), listed_bits);
        for way in 0..OPENINGS {
            most = most.max(offsets[way] + self.best_openings[way]);
            favoured |= match offsets[way] {
                NEVER => 0,
                offset if offset + advance > self.rounding / 2.0 => self.opening_bits[way].all,
                _ => self.opening_bits[way].gaining,
            };
        }
        let bonus = self.rounding - advance;
        Outlook::at_most(bonus).favouring(favoured, most + self.rounding, most + advance)
    }
}

/// For a node without tables: bounds by what any text as long as the longest token gains, and
/// spares every token by that.
pub(super) fn loose_outlook(gain: f32, advance: f32, longest: usize) -> Outlook {
    let earned = gain + advance;
    let bonus = gain + ROUNDING * longest as f32 * earned;
    Outlook::at_most(bonus).favouring(u32::MAX, bonus, earned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Vocabulary;

    #[test]
    fn lists_that_are_cut_short_still_bound_every_gain() {
        let tokens = ["_", "▁", "a", "b", "aa", "ab", "ba", "bb", "▁a", "▁b", "▁ab", "▁ba", "aba"];
        let vocabulary = Vocabulary::new(tokens.into_iter().zip(0..)).unwrap();
        let spellings = Spellings::new(&vocabulary, &vocabulary.alphabet());
        let patterns = [(" aab ba ", 9.0), (" abab ", 4.0), (" ab abb ", 7.0), (" bab ", -3.0)];
        let automaton = Automaton::new(&patterns.map(|(text, weight)| (text.into(), weight)));
        let automaton = automaton.unwrap();
        let all = Gains::new(&automaton, &spellings).unwrap().listed.len();
        for most in [0, all / 4, all / 2] {
            let gains = Gains::within(&automaton, &spellings, most).unwrap();
            assert!(gains.listed.len() <= most);
            for (node, boost) in (0..).zip(&gains.nodes) {
                let list = &gains.listed[boost.start as usize..boost.end as usize];
                for token in 0..tokens.len() {
                    let opened =
                        (0..OPENINGS).map(|way| boost.offsets[way] + gains.openings[way][token]);
                    let listed = list.iter().filter(|listed| listed.token as usize == token);
                    let bound =
                        opened.chain(listed.map(|listed| listed.gain)).fold(NEVER, f32::max);
                    let gain = automaton.walk(node, spellings.of(token as u32)).gain;
                    assert!(gain <= bound + gains.rounding, "node {node}, token {token}");
                }
            }
        }
    }
}
