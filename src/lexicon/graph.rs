//! The smallest graph whose paths spell single entries: a trie that shares equal endings.

use std::collections::HashMap;

use super::entries::Entry;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Edge {
    pub symbol: u32,
    pub target: u32,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub ends_entry: bool,
    /// In the order of their symbols.
    pub edges: Vec<Edge>,
}

/// The nodes for `entries`, which are in order. The root comes last.
pub(super) fn graph(entries: &[Entry]) -> Vec<Node> {
    let (mut nodes, mut numbers) = (Vec::new(), HashMap::new());
    // The nodes along the last entry, which later entries may still add edges to.
    let (mut path, mut last) = (vec![Node::default()], &[][..]);
    for symbols in entries.iter().map(|entry| &entry.symbols[..]).chain([&[][..]]) {
        let shared = symbols.iter().zip(last).take_while(|(a, b)| a == b).count();
        for depth in (shared..last.len()).rev() {
            let target = *numbers.entry(path.remove(depth + 1)).or_insert_with_key(|node| {
                nodes.push(node.clone());
                nodes.len() as u32 - 1
            });
            path[depth].edges.push(Edge { symbol: last[depth], target });
        }
        path.resize(symbols.len() + 1, Node::default());
        path[symbols.len()].ends_entry = !symbols.is_empty();
        last = symbols;
    }
    nodes.append(&mut path);
    nodes
}
