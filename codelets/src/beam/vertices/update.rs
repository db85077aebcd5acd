//! Makes the winners the next frame's beams.

use core::hint::select_unpredictable;

use crate::beam::data::frame::Frame;
use crate::beam::data::history::{Link, Record};
use crate::beam::data::lanes::{GRAIN, NEVER};
use crate::beam::data::masses::{Masses, Timing};
use crate::beam::data::prefixes::{Fate, NO_PARENT, Prefixes};
use crate::beam::data::scorer::Outlook;
use crate::{ArgumentError, Level, Worker};

/// For each winner: its acoustic score, the beam that it comes from, and the class that it appends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Winners<'a> {
    pub keys: &'a [f32],
    pub sources: &'a [u32],
    pub classes: &'a [u32],
}

/// Writes the winners' masses, adds their tokens to the history, and links each to its parent.
///
/// It follows links between all the beams, so it is scalar, and the first worker does everything.
#[derive(Debug)]
pub struct Update<'a, 'm> {
    pub(crate) frame: &'a Frame<'a>,
    pub(crate) winners: Winners<'a>,
    pub(crate) copies: Masses<&'a [f32]>,
    pub(crate) timings: &'a [u32],
    pub(crate) prefixes: &'a mut Prefixes<'m>,
    pub(crate) beams: Masses<&'a mut [f32]>,
    pub(crate) is_done: bool,
}

impl<'a, 'm> Update<'a, 'm> {
    /// `winners` are the keys, beams and classes that [`Reduce`](crate::beam::Reduce) left, without what
    /// follows them. `copies` and `timings` come from [`SelectCopy`](crate::beam::SelectCopy).
    ///
    /// # Errors
    /// If an array does not fit the width of `prefixes`, its memory is full, a winner names no beam
    /// or class, or the copies do not come first and in order.
    pub fn new(
        frame: &'a Frame<'a>,
        winners: (&'a [f32], &'a [u32], &'a [u32]),
        copies: Masses<&'a [f32]>,
        timings: &'a [u32],
        prefixes: &'a mut Prefixes<'m>,
        beams: Masses<&'a mut [f32]>,
    ) -> Result<Self, ArgumentError> {
        let (keys, sources, classes) = winners;
        ArgumentError::check_limit("winners", keys.len(), prefixes.width)?;
        ArgumentError::check_shape("winners", [sources.len(), classes.len()], [keys.len(); 2])?;
        ArgumentError::check_length("copies", copies.checked_len()?, prefixes.width)?;
        ArgumentError::check_length("timings", timings.len(), prefixes.width)?;
        ArgumentError::check_length("beams", beams.checked_len()?, prefixes.width)?;
        ArgumentError::check_length("prefixes", prefixes.history.room(), keys.len())?;
        for (place, (&source, &class)) in sources.iter().zip(classes).enumerate() {
            let follows = |before: usize| classes[before] == class && sources[before] < source;
            let is_valid = (source as usize) < prefixes.count()
                && (class as usize) < frame.classes
                && (class != frame.blank || place.checked_sub(1).is_none_or(follows));
            let expected = "a live beam and a class, with the copies first and in order";
            ArgumentError::check(is_valid, "winners", source, expected)
                .map_err(|error| error.at_position(place))?;
        }
        let winners = Winners { keys, sources, classes };
        Ok(Self { frame, winners, copies, timings, prefixes, beams, is_done: false })
    }

    /// Does one worker's share, which ends the frame.
    pub fn run(&mut self, _level: Level, worker: Worker) {
        // A second run would take the new beams for those that the winners name.
        if worker.index() > 0 || core::mem::replace(&mut self.is_done, true) {
            return;
        }
        let count = self.winners.keys.len();
        for array in [&mut self.beams.totals, &mut self.beams.blanks, &mut self.beams.symbols] {
            array[count..].fill(NEVER);
        }
        self.prefixes.parents[count..].fill(NO_PARENT);
        self.prefixes.lasts[count..].fill(self.frame.blank);
        self.compute();
        self.prefixes.position.frames += 1;
    }

    /// For arrays that have room for a grain after the winners: pads just that.
    #[inline(always)]
    pub(crate) fn compute_and_pad(mut self) {
        let count = self.winners.keys.len();
        for array in [&mut self.beams.totals, &mut self.beams.blanks, &mut self.beams.symbols] {
            array[count..][..GRAIN].fill(NEVER);
        }
        self.prefixes.parents[count..][..GRAIN].fill(NO_PARENT);
        self.compute();
    }

    #[inline(never)]
    fn compute(&mut self) {
        let copies = self.winners.classes.partition_point(|&class| class == self.frame.blank);
        self.prefixes.fates[..self.prefixes.position.count].fill(Fate::UNKNOWN);
        if copies < self.winners.classes.len() {
            self.add_extensions(copies);
            self.prefixes.find_returned();
        }
        self.keep_copies(copies);
        self.prefixes.relink(self.winners.classes.len());
    }

    /// Until the links are final, the new prefix at `place` goes by the number `width + place`.
    #[inline(always)]
    fn add_extensions(&mut self, start: usize) {
        let Winners { keys, sources, classes } = self.winners;
        let (count, frame) = (keys.len(), *self.frame);
        let Prefixes { width, position, links, next_links, fates, history, .. } = self.prefixes;
        let Masses { totals, blanks, symbols, peaks } = self.beams.reborrow();
        let (totals, blanks, symbols) =
            (&mut totals[..count], &mut blanks[..count], &mut symbols[..count]);
        let (sources, classes, peaks) = (&sources[..count], &classes[..count], &mut peaks[..count]);
        let (links, next_links) = (&links[..*width], &mut next_links[..count]);
        let (old_fates, new_fates) = fates.split_at_mut(*width);
        let (new_fates, now) = (&mut new_fates[..count], position.frames as u32);
        // The records of the new prefixes are consecutive, and indexed here by place.
        let base = history.extent.len;
        history.extent.len += count - start;
        let records = &mut history.records[base..][..count - start];
        for (place, record) in (start..count).zip(records) {
            let (source, token) = (sources[place], classes[place]);
            let log_prob = frame.log_prob(token);
            (totals[place], blanks[place], symbols[place]) = (keys[place], NEVER, keys[place]);
            peaks[place] = log_prob;

            let parent = &links[source as usize];
            *record = Record { previous: parent.node, token, frame: now, log_prob };
            let (node, length) = ((base + place - start) as u32, parent.length + 1);
            let first = select_unpredictable(length == 1, record.stamp(), parent.first);
            next_links[place] =
                Link { node, length, last: token, ancestor: source, branch: token, first };
            let fate = &mut old_fates[source as usize];
            new_fates[place] = Fate { place: place as u32, extended_by: 0, child: fate.child };
            fate.extended_by |= Outlook::bit(token);
            fate.child = place as u32;
        }
    }

    #[inline(always)]
    fn keep_copies(&mut self, count: usize) {
        let (keys, sources) = (&self.winners.keys[..count], &self.winners.sources[..count]);
        let Prefixes { position, links, next_links, fates, history, .. } = self.prefixes;
        let Masses { totals, blanks, symbols, peaks } = self.beams.reborrow();
        let (totals, blanks, symbols) =
            (&mut totals[..count], &mut blanks[..count], &mut symbols[..count]);
        let (peaks, next_links, old) =
            (&mut peaks[..count], &mut next_links[..count], position.count);
        let Masses { blanks: old_blanks, symbols: old_symbols, peaks: old_peaks, .. } = self.copies;
        let (old_blanks, old_symbols) = (&old_blanks[..old], &old_symbols[..old]);
        let (old_peaks, timings) = (&old_peaks[..old], &self.timings[..old]);
        let (beams, fates) = (&links[..old], &mut fates[..old]);
        for place in 0..count {
            let source = sources[place] as usize;
            (totals[place], blanks[place]) = (keys[place], old_blanks[source]);
            (symbols[place], peaks[place]) = (old_symbols[source], old_peaks[source]);
            fates[source].place = place as u32;
            let link = &beams[source];
            next_links[place] = *link;
            if timings[source] != Timing::Kept as u32 {
                let (previous, first) = match beams.get(link.ancestor as usize) {
                    Some(parent) if timings[source] == Timing::Merged as u32 => {
                        (parent.node, parent.first)
                    }
                    _ => (history.record(link.node).previous, link.first),
                };
                let (frame, log_prob) = (position.frames as u32, old_peaks[source]);
                let record = Record { previous, token: link.last, frame, log_prob };
                next_links[place].node = history.push(record);
                next_links[place].first = if link.length == 1 { record.stamp() } else { first };
            }
        }
    }
}

impl Prefixes<'_> {
    /// Links a beam to a new prefix that lies between it and its ancestor.
    #[inline(always)]
    fn find_returned(&mut self) {
        let count = self.position.count;
        for (beam, &parent) in self.links[..count].iter_mut().zip(&self.parents[..count]) {
            let fate = &self.fates[beam.ancestor as usize];
            let branch = select_unpredictable(parent == NO_PARENT, Outlook::bit(beam.branch), 0);
            if fate.extended_by & branch == 0 {
                continue;
            }
            let mut child = fate.child;
            while let Some(prefix) = self.next_links.get(child as usize) {
                if prefix.last == beam.branch && prefix.length < beam.length {
                    let node = self.history.back(beam.node, beam.length - prefix.length - 1);
                    beam.ancestor = self.width as u32 + child;
                    beam.branch = self.history.record(node).token;
                    break;
                }
                child = self.fates[self.width + child as usize].child;
            }
        }
    }

    /// Skips the ancestors that were dropped, and renumbers the rest.
    #[inline(always)]
    fn relink(&mut self, count: usize) {
        let (links, next_links, fates) = (&mut *self.links, &mut *self.next_links, &*self.fates);
        let (lasts, parents) = (&mut self.lasts[..count], &mut self.parents[..count]);
        for place in 0..count {
            let Link { mut ancestor, mut branch, last, length, .. } = next_links[place];
            // One step without a branch is nearly always enough.
            let (first, is_dropped) =
                (ancestor as usize, fates[ancestor as usize].place == Fate::DROPPED);
            ancestor = select_unpredictable(is_dropped, links[first].ancestor, ancestor);
            branch = select_unpredictable(is_dropped, links[first].branch, branch);
            while fates[ancestor as usize].place == Fate::DROPPED {
                Link { ancestor, branch, .. } = links[ancestor as usize];
                (links[first].ancestor, links[first].branch) = (ancestor, branch);
            }
            let ancestor = fates[ancestor as usize].place;
            (next_links[place].ancestor, next_links[place].branch) = (ancestor, branch);
            let is_parent = next_links[ancestor as usize].length + 1 == length;
            parents[place] = select_unpredictable(is_parent, ancestor, NO_PARENT);
            lasts[place] = last;
        }
        core::mem::swap(&mut self.links, &mut self.next_links);
        self.position.is_flipped ^= true;
        self.position.count = count;
    }
}
