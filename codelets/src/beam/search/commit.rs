//! Takes the oldest tokens off the beams of a stream.

use super::step::Step;
use crate::ViewMut;
use crate::beam::data::frame::Frame;
use crate::beam::data::history::{Link, ROOT};
use crate::beam::data::masses::Timing;
use crate::beam::data::prefixes::Prefixes;
use crate::beam::data::tokens::Token;

impl Prefixes<'_> {
    /// How many tokens all beams share, times included. A beam's last token can still move.
    pub(super) fn settled(&self) -> u32 {
        // Beams that differ from the start may do so for ever, and this sees it without a walk.
        if self.beams().iter().any(|link| link.first != self.links[0].first) {
            return 0;
        }
        let before_last =
            |link: &Link| (self.history.record(link.node).previous, link.length.saturating_sub(1));
        let mut beams = self.beams().iter().map(before_last);
        let (mut shared, mut length) = beams.next().unwrap_or((ROOT, 0));
        for (mut node, _) in beams {
            // A record comes after its predecessor, so the later of two is no ancestor of the other.
            while node != shared && shared != ROOT {
                if node > shared {
                    node = self.history.record(node).previous;
                } else {
                    (shared, length) = (self.history.record(shared).previous, length - 1);
                }
            }
        }
        length
    }

    /// Whether a beam begins with `tokens`, and the rest of it is later than they are and at most
    /// `max_age` frames old.
    fn agrees(&self, link: &Link, tokens: &[Token], max_age: u64) -> bool {
        let Some(rest) = (link.length as usize).checked_sub(tokens.len()) else { return false };
        let mut node = link.node;
        if rest > 0 {
            let next = self.history.record(self.history.back(node, rest as u32 - 1));
            let is_early = tokens.last().is_some_and(|last| self.frame(next) <= last.frame);
            if is_early || self.age(next) > max_age {
                return false;
            }
            node = next.previous;
        }
        tokens.iter().rev().all(|token| {
            let record = self.history.record(node);
            node = record.previous;
            record.token == token.id
        })
    }

    /// Forgets the first `count` tokens of every beam, and pins those that are left with none.
    fn cut(&mut self, count: u32, peaks: &mut [f32]) {
        for (link, peak) in self.links[..self.position.count].iter_mut().zip(peaks) {
            link.length -= count;
            if let Some(steps) = link.length.checked_sub(1) {
                let first = &mut self.history.records[self.history.back(link.node, steps) as usize];
                (first.previous, link.first) = (ROOT, first.stamp());
            } else {
                (link.node, *peak) = (ROOT, f32::INFINITY);
            }
        }
    }
}

impl Step<'_> {
    /// Moves the tokens that all beams share to the start of `tokens`, and gives their count.
    pub fn commit_settled(&mut self, tokens: &mut [Token]) -> usize {
        let count = self.prefixes.settled();
        if count > 0 {
            self.prefixes.trace(Some(0), ViewMut::from(tokens));
            self.prefixes.cut(count, self.beams.peaks);
        }
        count as usize
    }

    /// Likewise for the tokens of beam `best` that are more than `max_age` frames old. It drops the
    /// beams that disagree.
    pub fn commit_older(&mut self, best: u32, max_age: u64, tokens: &mut [Token]) -> usize {
        let length = self.prefixes.trace(Some(best), ViewMut::from(&mut *tokens));
        let tokens = &tokens[..length];
        let frames = self.prefixes.position.frames;
        let count = tokens.partition_point(|token| frames - token.frame as u64 > max_age);

        let blank = self.settings.blank as u32;
        let mut kept = 0;
        for (beam, link) in self.prefixes.beams().iter().enumerate() {
            if beam == best as usize || self.prefixes.agrees(link, &tokens[..count], max_age) {
                self.candidates.keys[kept] = self.beams.totals[beam];
                (self.candidates.beams[kept], self.candidates.classes[kept]) = (beam as u32, blank);
                kept += 1;
            }
        }
        if kept < self.prefixes.count() {
            self.copies.totals.copy_from_slice(self.beams.totals);
            self.copies.blanks.copy_from_slice(self.beams.blanks);
            self.copies.symbols.copy_from_slice(self.beams.symbols);
            self.copies.peaks.copy_from_slice(self.beams.peaks);
            self.timings.fill(Timing::Kept as u32);
            self.update(&Frame::empty(blank), kept);
        }
        if count > 0 {
            self.prefixes.cut(count as u32, self.beams.peaks);
        }
        count
    }
}
