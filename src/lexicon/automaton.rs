//! A deterministic automaton that accepts any run of a lexicon's entries.
//!
//! Where no space ends a word, the symbols so far may be cut into words in several ways. So a state
//! stands for a set of nodes of the [graph](super::graph).

use std::collections::HashMap;

use super::entries::Entries;
use super::graph::{Edge, Node, graph};
use super::symbols::{SPACE, Symbols};
use crate::ArgumentError;
use crate::beam::Outlook;

/// The state between words.
pub(super) const START: u32 = 0;

/// The sets may take so many steps to build for each symbol of the lexicon, and so many more.
const STEPS_PER_SYMBOL: usize = 16;
const SPARE_STEPS: usize = 1 << 22;

#[derive(Clone, Copy)]
pub(super) struct State {
    first_edge: u32,
    edges: u32,
    /// The [`Outlook::bit`]s of the tokens that may follow.
    pub next_tokens: u32,
    /// Whether a word may begin here. The beginnings then serve for the symbols that it lacks.
    is_between: bool,
    may_end: bool,
}

pub(super) struct Automaton {
    states: Vec<State>,
    edges: Vec<Edge>,
    /// Where each symbol leads from `START`, which has the most edges and is asked the most.
    beginnings: Vec<Option<u32>>,
}

/// What a state stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Set {
    /// The nodes within words, in order.
    nodes: Vec<u32>,
    is_between: bool,
    follows_space: bool,
}

impl Set {
    /// Where `edges`, which have one symbol, lead.
    fn after(edges: &[Edge], nodes: &[Node], was_between: bool) -> Self {
        let is_space = edges[0].symbol == SPACE;
        let mut set = Self {
            nodes: Vec::new(),
            is_between: was_between && is_space,
            follows_space: is_space,
        };
        for edge in edges {
            let node = &nodes[edge.target as usize];
            set.is_between |= node.ends_entry;
            set.nodes.extend((!node.edges.is_empty()).then_some(edge.target));
        }
        set.follows_space |= set.nodes.is_empty();
        set
    }
}

fn find(edges: &[Edge], symbol: u32) -> Option<Edge> {
    edges.binary_search_by_key(&symbol, |edge| edge.symbol).ok().map(|place| edges[place])
}

impl Automaton {
    pub fn new(entries: &Entries) -> Result<Self, ArgumentError> {
        let nodes = graph(entries.all());
        let root = &nodes[nodes.len() - 1].edges;
        let start = Set { nodes: Vec::new(), is_between: true, follows_space: true };
        let (mut sets, mut numbers) = (vec![start.clone()], HashMap::from([(start, START)]));
        let mut automaton = Self { states: Vec::new(), edges: Vec::new(), beginnings: Vec::new() };
        let mut steps = 0;
        while let Some(set) = sets.get(automaton.states.len()) {
            let (number, is_between) = (automaton.states.len() as u32, set.is_between);
            let mut ways = if number == START { root.clone() } else { Vec::new() };
            for &node in &set.nodes {
                for &edge in &nodes[node as usize].edges {
                    ways.push(edge);
                    ways.extend(find(root, edge.symbol).filter(|_| is_between));
                }
            }
            steps += ways.len();
            if steps > STEPS_PER_SYMBOL * entries.size() + SPARE_STEPS {
                let expected = "words that a text can be cut into in fewer ways";
                return Err(ArgumentError::mismatch("lexicon", "too ambiguous", expected));
            }
            ways.sort_unstable();
            ways.dedup();

            let first_edge = automaton.edges.len();
            let stay = Edge { symbol: SPACE, target: number };
            automaton.edges.extend(set.follows_space.then_some(stay));
            for ways in ways.chunk_by(|a, b| a.symbol == b.symbol) {
                let set = Set::after(ways, &nodes, is_between);
                let target = *numbers.entry(set).or_insert_with_key(|set| {
                    sets.push(set.clone());
                    sets.len() as u32 - 1
                });
                automaton.edges.push(Edge { symbol: ways[0].symbol, target });
            }
            automaton.edges[first_edge..].sort_unstable();
            let (first_edge, edges) =
                (first_edge as u32, (automaton.edges.len() - first_edge) as u32);
            automaton.states.push(State {
                first_edge,
                edges,
                next_tokens: 0,
                is_between,
                may_end: false,
            });
        }
        automaton.note_next_tokens(&entries.symbols);
        let start_edges = std::mem::take(&mut automaton.states[START as usize].edges);
        for edge in &automaton.edges[..start_edges as usize] {
            automaton.beginnings.resize(edge.symbol as usize, None);
            automaton.beginnings.push(Some(edge.target));
        }
        for number in 0..automaton.states() {
            let end = automaton.walk(number, &[SPACE]);
            automaton.states[number as usize].may_end =
                end.is_some_and(|end| automaton.state(end).is_between);
        }
        Ok(automaton)
    }

    /// Judges a token by its first symbol.
    fn note_next_tokens(&mut self, symbols: &Symbols) {
        let mut by_first = HashMap::new();
        for token in 0..symbols.tokens() as u32 {
            *by_first.entry(symbols.of(token).first()).or_insert(0) |= Outlook::bit(token);
        }
        let bits = |first: Option<&u32>| by_first.get(&first).copied().unwrap_or(0);
        for number in 0..self.states.len() {
            let state = self.states[number];
            let mut tokens = if state.is_between { self.states[0].next_tokens } else { 0 };
            for edge in self.edges_of(state) {
                tokens |= bits(Some(&edge.symbol));
            }
            self.states[number].next_tokens = tokens | bits(None);
        }
    }

    pub fn states(&self) -> u32 {
        self.states.len() as u32
    }

    #[inline]
    pub fn state(&self, number: u32) -> State {
        self.states[number as usize]
    }

    #[inline]
    fn edges_of(&self, state: State) -> &[Edge] {
        &self.edges[state.first_edge as usize..][..state.edges as usize]
    }

    /// `None` if no run of entries goes on like that, or `number` is no state.
    #[inline]
    pub fn walk(&self, mut number: u32, symbols: &[u32]) -> Option<u32> {
        let mut state = *self.states.get(number as usize)?;
        for &symbol in symbols {
            number = match find(self.edges_of(state), symbol) {
                Some(edge) => edge.target,
                None if state.is_between => (*self.beginnings.get(symbol as usize)?)?,
                None => return None,
            };
            state = self.state(number);
        }
        Some(number)
    }

    /// Whether the text may end in this state.
    #[inline]
    pub fn accepts(&self, number: u32) -> bool {
        self.states.get(number as usize).is_some_and(|state| state.may_end)
    }
}
