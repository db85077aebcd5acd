//! An Aho–Corasick automaton over the bytes of the hotwords, with a bonus on every edge.

use std::collections::VecDeque;

use crate::Result;
use crate::schedule::refused;

/// Stands between words, in patterns and in the text alike.
pub(super) const SPACE: u8 = b' ';

/// A step of the automaton.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Edge {
    pub node: u32,
    /// The weights of the patterns that end here, plus the change in the advance.
    pub gain: f32,
}

/// A node stands for the longest end of the text that begins a pattern.
#[derive(Clone, Debug)]
pub(super) struct Automaton {
    /// The column of each byte. All the bytes that are in no pattern share column 0.
    columns: [u8; 256],
    width: usize,
    edges: Vec<Edge>,
    /// The bonus lent, at each node, to the best pattern that is still unfinished.
    advances: Vec<f32>,
}

impl Automaton {
    /// `patterns` are distinct and UTF-8, which leaves spare bytes for the columns to fit a `u8`.
    pub fn new(patterns: &[(String, f32)]) -> Result<Self> {
        let mut columns = [0; 256];
        let (mut width, mut most_nodes) = (1, 1);
        for (text, _) in patterns {
            most_nodes += text.len();
            for &byte in text.as_bytes() {
                if columns[usize::from(byte)] == 0 {
                    columns[usize::from(byte)] = width as u8;
                    width += 1;
                }
            }
        }
        let most_edges = most_nodes.saturating_mul(width);
        let mut edges = vec![Edge::default(); width];

        edges.try_reserve_exact(most_edges).map_err(|_| refused::<Edge>(most_edges))?;
        let mut automaton = Self { columns, width, edges, advances: vec![0.0] };
        let mut rewards = vec![0.0];
        let mut after_space = Vec::new();
        for (text, weight) in patterns {
            automaton.insert(text.as_bytes(), *weight, &mut rewards, &mut after_space);
        }
        automaton.add_fallbacks(&mut rewards);
        for (node, row) in automaton.edges.chunks_mut(width).enumerate() {
            for edge in row {
                let next = edge.node as usize;
                edge.gain = rewards[next] + (automaton.advances[next] - automaton.advances[node]);
            }
        }
        // A run of spaces counts as one.
        for &node in &after_space {
            let space = automaton.place(node, SPACE);
            automaton.edges[space] = Edge { node, gain: 0.0 };
        }
        automaton.edges.shrink_to_fit();
        Ok(automaton)
    }

    fn insert(&mut self, text: &[u8], weight: f32, rewards: &mut Vec<f32>, spaces: &mut Vec<u32>) {
        let share = weight / text.iter().filter(|&&byte| byte != SPACE).count() as f32;
        let (mut node, mut letters) = (0, 0.0);
        for (position, &byte) in text.iter().enumerate() {
            let place = self.place(node, byte);
            if self.edges[place].node == 0 {
                self.edges[place].node = self.nodes();
                if byte == SPACE {
                    spaces.push(self.nodes());
                }
                self.edges.resize(self.edges.len() + self.width, Edge::default());
                self.advances.push(0.0);
                rewards.push(0.0);
            }
            node = self.edges[place].node;
            letters += f32::from(byte != SPACE);
            if position + 1 < text.len() {
                let advance = &mut self.advances[node as usize];
                *advance = advance.max(share * letters);
            }
        }
        rewards[node as usize] = weight;
    }

    /// Gives every node the missing edges, the rewards and the advance of its longest proper end.
    fn add_fallbacks(&mut self, rewards: &mut [f32]) {
        let mut queue = VecDeque::new();
        for edge in &self.edges[..self.width] {
            if edge.node != 0 {
                queue.push_back((edge.node as usize, 0));
            }
        }
        while let Some((node, fallback)) = queue.pop_front() {
            rewards[node] += rewards[fallback];
            self.advances[node] = self.advances[node].max(self.advances[fallback]);
            for column in 0..self.width {
                let shorter = self.edges[fallback * self.width + column].node;
                match &mut self.edges[node * self.width + column].node {
                    missing @ 0 => *missing = shorter,
                    child => queue.push_back((*child as usize, shorter as usize)),
                }
            }
        }
    }

    fn place(&self, node: u32, byte: u8) -> usize {
        node as usize * self.width + usize::from(self.columns[usize::from(byte)])
    }

    /// Whether a pattern has this byte.
    pub fn knows(&self, byte: u8) -> bool {
        self.columns[usize::from(byte)] != 0
    }

    /// The most that one byte gains or loses.
    pub fn largest_step(&self) -> f32 {
        self.edges.iter().fold(0.0, |largest, edge| edge.gain.abs().max(largest))
    }

    pub fn nodes(&self) -> u32 {
        self.advances.len() as u32
    }

    pub fn advance(&self, node: u32) -> f32 {
        self.advances[node as usize]
    }

    /// Follows `text` from `node`.
    #[inline]
    pub fn walk(&self, node: u32, text: &[u8]) -> Edge {
        text.iter().fold(Edge { node, gain: 0.0 }, |so_far, &byte| {
            let step = self.edges[self.place(so_far.node, byte)];
            Edge { node: step.node, gain: so_far.gain + step.gain }
        })
    }

    /// For each node, the most that any text of up to `length` bytes gains from it.
    pub fn largest_gains(&self, length: usize) -> Vec<f32> {
        let mut gains = vec![0.0f32; self.advances.len()];
        for _ in 0..length {
            let shorter = gains.clone();
            for (node, gain) in gains.iter_mut().enumerate() {
                for edge in &self.edges[node * self.width..][..self.width] {
                    *gain = gain.max(edge.gain + shorter[edge.node as usize]);
                }
            }
        }
        gains
    }
}
