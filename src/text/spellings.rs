//! Every way to spell a word in a vocabulary's tokens.

use std::ops::Range;

use super::Marking;
use super::marking::is_han;
use super::speller::Speller;

/// A token of some spelling. A spelling is a chain of them, from place 0 to the last place.
#[derive(Clone, Debug)]
pub(crate) struct Link {
    pub token: u32,
    /// The bytes of the word that it spells. A bare word mark has none.
    pub bytes: Range<usize>,
    pub from: usize,
    pub to: usize,
}

impl Speller {
    /// The links of all whole spellings, in the order of the places that they leave.
    pub(crate) fn spellings(&self, word: &str) -> Vec<Link> {
        // Place 1 follows a bare word mark, and place `n + 1` follows `n` bytes.
        let (mut links, mut is_reached) =
            (Vec::with_capacity(word.len() + 1), vec![false; word.len() + 2]);
        is_reached[0] = true;
        if let Some(token) = self.bare_mark() {
            links.push(Link { token, bytes: 0..0, from: 0, to: 1 });
            is_reached[1] = true;
        }
        // Chinese words often have no mark, and nor has the first word of a text in bytes.
        let may_be_plain =
            !self.marks_starts() || word.starts_with(is_han) || self.marking == Marking::ByteLevel;
        for from in 0..=word.len() {
            let start = from.saturating_sub(1);
            let first = word.as_bytes().get(start).filter(|_| is_reached[from]);
            let longest = first.map_or(0, |&byte| self.longest[usize::from(byte)]);
            for end in start + 1..=word.len().min(start + longest) {
                for is_marked in [true, false] {
                    let is_allowed = match is_marked {
                        true => from == 0 && self.marks_starts(),
                        false => from > 0 || may_be_plain,
                    };
                    if is_allowed && let Some(token) = self.token(word, start..end, is_marked) {
                        links.push(Link { token, bytes: start..end, from, to: end + 1 });
                        is_reached[end + 1] = true;
                    }
                }
            }
        }
        let mut leads_to_end = vec![false; word.len() + 2];
        leads_to_end[word.len() + 1] = true;
        for link in links.iter().rev() {
            leads_to_end[link.from] |= leads_to_end[link.to];
        }
        links.retain(|link| leads_to_end[link.to]);
        links
    }
}
