//! A trie of a model's words, for scoring a word before it is finished.

use std::collections::VecDeque;

use super::folding::Entry;
use super::model::{ABSENT, Model};
use crate::Result;
use crate::schedule::refused;

/// One start of a word.
#[derive(Clone, Copy)]
pub(super) struct Node {
    first_child: u32,
    children: u32,
    /// The word that ends here, or `ABSENT`.
    pub word: u32,
    /// The best 1-gram log₁₀ probability of the words that start like this.
    pub best_log10: f32,
    /// The union of the masks of the children's bytes.
    pub mask: u32,
}

/// Nodes in breadth-first order, so that a node's children are neighbours.
#[derive(Clone)]
pub(super) struct Lexicon {
    nodes: Vec<Node>,
    /// The byte that leads to each node.
    bytes: Vec<u8>,
}

impl Lexicon {
    pub const ROOT: u32 = 0;

    /// `words` are sorted and distinct.
    pub fn new(model: &Model, words: &[Entry<'_>], masks: &[u32; 256]) -> Result<Self> {
        let (mut nodes, mut bytes) = (Vec::new(), vec![0]);
        let mut queue = VecDeque::from([(words, 0)]);
        while let Some((mut group, depth)) = queue.pop_front() {
            let log10 = |entry: &Entry<'_>| model.unigram_log10(entry.word);
            let best_log10 = group.iter().map(log10).fold(f32::MIN, f32::max);
            let first_child = bytes.len() as u32;
            let mut node = Node { first_child, children: 0, word: ABSENT, best_log10, mask: 0 };
            if let [Entry { text, word, .. }, longer @ ..] = group
                && text.len() == depth
            {
                (node.word, group) = (*word, longer);
            }
            let room = nodes.try_reserve(1).and(bytes.try_reserve(masks.len()));
            room.and(queue.try_reserve(masks.len()))
                .map_err(|_| refused::<Node>(2 * bytes.len()))?;
            let byte_of = |entry: &Entry<'_>| entry.text.as_bytes()[depth];
            for child in group.chunk_by(|a, b| byte_of(a) == byte_of(b)) {
                let byte = byte_of(&child[0]);
                node.children += 1;
                node.mask |= masks[usize::from(byte)];
                bytes.push(byte);
                queue.push_back((child, depth + 1));
            }
            nodes.push(node);
        }
        nodes.shrink_to_fit();
        Ok(Self { nodes, bytes })
    }

    /// `None` for `ABSENT`.
    #[inline]
    pub fn node(&self, number: u32) -> Option<&Node> {
        self.nodes.get(number as usize)
    }

    /// The node that `text` leads to from `number`, or `ABSENT` if no word goes on like that.
    #[inline]
    pub fn walk(&self, mut number: u32, text: &[u8]) -> u32 {
        for byte in text {
            let Some(node) = self.node(number) else { break };
            let children = &self.bytes[node.first_child as usize..][..node.children as usize];
            let position = children.iter().position(|child| child == byte);
            number = position.map_or(ABSENT, |at| node.first_child + at as u32);
        }
        number
    }
}
