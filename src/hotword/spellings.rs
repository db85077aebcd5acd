//! The bytes that each token feeds to the automaton, and a trie of them.

use std::ops::Range;

use super::automaton::SPACE;
use super::patterns::with_han_apart;
use crate::text::{Alphabet, Marking, Vocabulary};

/// Stands for a class without a token. It is in no pattern, since UTF-8 never uses it.
const NO_TEXT: &[u8] = &[0xFF];

/// The bytes of each token, with a space where it starts or ends a word.
pub(crate) struct Spellings {
    bytes: Vec<u8>,
    /// Where each token's bytes start, and where the last one's end.
    starts: Vec<usize>,
}

impl Spellings {
    pub fn new(vocabulary: &Vocabulary, alphabet: &Alphabet) -> Self {
        let is_marked = vocabulary.marking() != Marking::Unmarked;
        let (mut bytes, mut starts) = (Vec::new(), vec![0]);
        for id in 0..vocabulary.len() as u32 {
            match vocabulary.part(id) {
                Some(part) => {
                    bytes.extend((part.starts_word && is_marked).then_some(SPACE));
                    match str::from_utf8(&part.bytes) {
                        Ok(text) if is_marked => {
                            bytes.extend(with_han_apart(text, alphabet).bytes())
                        }
                        _ => bytes.extend_from_slice(&part.bytes),
                    }
                    bytes.extend(part.ends_word.then_some(SPACE));
                }
                None => bytes.extend_from_slice(NO_TEXT),
            }
            starts.push(bytes.len());
        }
        Self { bytes, starts }
    }

    pub fn tokens(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub fn of(&self, token: u32) -> &[u8] {
        match self.starts.get(token as usize..) {
            Some(&[start, end, ..]) => &self.bytes[start..end],
            _ => NO_TEXT,
        }
    }

    pub fn longest(&self) -> usize {
        self.starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0)
    }
}

/// The tokens that begin with the same bytes.
pub(super) struct Branch {
    /// The last of those bytes.
    pub byte: u8,
    pub children: Range<usize>,
    /// Their places in the trie's `tokens`.
    pub tokens: Range<usize>,
    /// Those before this place have no more bytes.
    pub longer: usize,
}

pub(super) struct TokenTrie {
    /// The root comes first.
    pub branches: Vec<Branch>,
    /// In the order of their bytes.
    pub tokens: Vec<u32>,
}

impl TokenTrie {
    pub fn new(spellings: &Spellings) -> Self {
        let mut tokens = Vec::from_iter(0..spellings.tokens() as u32);
        tokens.sort_by_key(|&token| spellings.of(token));
        let root = Branch { byte: 0, children: 0..0, tokens: 0..tokens.len(), longer: 0 };
        let (mut branches, mut depths, mut next) = (vec![root], vec![0], 0);
        while let Some(&depth) = depths.get(next) {
            let Range { mut start, end } = branches[next].tokens;
            let byte = |token: &u32| spellings.of(*token).get(depth).copied();
            start += tokens[start..end].partition_point(|token| byte(token).is_none());
            let (first_child, longer) = (branches.len(), start);
            while start < end {
                let first = byte(&tokens[start]);
                let count = tokens[start..end].partition_point(|token| byte(token) == first);
                let (byte, tokens) = (first.unwrap_or(0), start..start + count);
                branches.push(Branch { byte, children: 0..0, tokens, longer: 0 });
                depths.push(depth + 1);
                start += count;
            }
            (branches[next].children, branches[next].longer) =
                (first_child..branches.len(), longer);
            next += 1;
        }
        Self { branches, tokens }
    }
}
