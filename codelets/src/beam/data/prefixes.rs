//! What the beams spell, and which begins which.
//!
//! Two candidates spell the same prefix only if one is a beam and the other extends its parent. So
//! each beam links to its *ancestor*: the longest other beam that begins it. The link outlives the
//! prefixes in between, and one of those that comes back is found on it. No hash is involved.

use super::history::{Extent, History, Link, MAX_RECORDS, ROOT, Record};
use super::lanes::{GRAIN, check_padded};
use super::limits::{MAX_CLASSES, check_width};
use super::memory::{Carver, plain_words};
use crate::ArgumentError;

/// The parent of a beam whose prefix, less its last token, is not in the beam.
pub const NO_PARENT: u32 = u32::MAX;

/// What one [`Update`](crate::beam::Update) notes about a beam or a newly made prefix.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Fate {
    /// Its place in the next frame's beam, or [`Fate::DROPPED`].
    pub place: u32,
    /// The [bits](crate::beam::Outlook::bit) of the tokens that it was just extended by.
    pub extended_by: u32,
    /// For a beam, its latest new child; for a new prefix, the child before it.
    pub child: u32,
}

impl Fate {
    pub const DROPPED: u32 = u32::MAX;
    pub const NO_CHILD: u32 = u32::MAX;
    pub const UNKNOWN: Self = Self { place: Self::DROPPED, extended_by: 0, child: Self::NO_CHILD };
}

plain_words!(Fate: 3);

/// What a [`Prefixes`] holds besides its memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub count: usize,
    pub frames: u64,
    /// Whether the two arrays of links have changed places.
    pub is_flipped: bool,
}

/// The token sequences of the beams, with their times and parent links.
#[derive(Debug)]
pub struct Prefixes<'a> {
    pub(crate) width: usize,
    pub(crate) position: Position,
    /// The beams, room for as many new prefixes, and an entry for no ancestor.
    pub(crate) links: &'a mut [Link],
    pub(crate) next_links: &'a mut [Link],
    pub(crate) fates: &'a mut [Fate],
    pub(crate) lasts: &'a mut [u32],
    pub(crate) parents: &'a mut [u32],
    pub(crate) history: History<'a>,
}

impl Position {
    pub const START: Self = Self { count: 1, frames: 0, is_flipped: false };
}

impl<'a> Prefixes<'a> {
    /// The words of memory for so many beams and frames.
    ///
    /// # Errors
    /// If the width is out of range, or width times frames is 2³¹ or more.
    pub fn memory_len(width: usize, frames: usize) -> Result<usize, ArgumentError> {
        check_width(width)?;
        ArgumentError::check_limit("frames", frames, MAX_RECORDS / width - 2)?;
        Ok(Self::fixed_words(width).saturating_add(History::words((frames + 1) * width + 1)))
    }

    /// The words before the history.
    pub(crate) fn fixed_words(width: usize) -> usize {
        let mut memory = Carver::new(&mut []);
        Prefixes::carve(&mut memory, width, Position::START, Extent::EMPTY);
        memory.words
    }

    /// Starts with one beam, the empty prefix, whose last token reads as `blank`.
    ///
    /// # Errors
    /// If the width or the blank is out of range, or the memory is too short for zero frames.
    pub fn new(memory: &'a mut [u32], width: usize, blank: usize) -> Result<Self, ArgumentError> {
        ArgumentError::check_blank(blank, MAX_CLASSES)?;
        ArgumentError::check_length("memory", memory.len(), Self::memory_len(width, 0)?)?;
        let mut prefixes =
            Self::carve(&mut Carver::new(memory), width, Position::START, Extent::EMPTY);
        prefixes.start(blank as u32);
        Ok(prefixes)
    }

    /// Takes all that is left of `memory`.
    pub(crate) fn carve(
        memory: &mut Carver<'a>,
        width: usize,
        position: Position,
        extent: Extent,
    ) -> Self {
        let (lasts, parents) = (memory.take(room_for(width)), memory.take(room_for(width)));
        let (first, second) = (memory.take(2 * width + 1), memory.take(2 * width + 1));
        let (links, next_links) =
            if position.is_flipped { (second, first) } else { (first, second) };
        let fates = memory.take(2 * width + 1);
        let history = History::over(memory.rest(), extent);
        Self { width, position, links, next_links, fates, lasts, parents, history }
    }

    pub(crate) fn start(&mut self, blank: u32) {
        let none = self.no_ancestor();
        let empty =
            Link { node: ROOT, length: 0, last: blank, ancestor: none, branch: blank, first: 0 };
        self.links[0] = empty;
        // No length is one more than this.
        self.links[none as usize] = Link { length: u32::MAX - 1, ..empty };
        self.next_links[none as usize] = self.links[none as usize];
        self.fates[none as usize] = Fate { place: none, ..Fate::UNKNOWN };
        self.lasts.fill(blank);
        self.parents.fill(NO_PARENT);
        self.history.records[0] = Record { previous: ROOT, token: blank, frame: 0, log_prob: 0.0 };
    }

    #[inline(always)]
    pub(crate) fn no_ancestor(&self) -> u32 {
        2 * self.width as u32
    }

    /// The number of beams.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.position.count
    }

    /// The last token of each beam, padded.
    pub fn lasts(&self) -> &[u32] {
        &self.lasts[..self.width.next_multiple_of(GRAIN)]
    }

    /// The parent of each beam, or [`NO_PARENT`], padded.
    pub fn parents(&self) -> &[u32] {
        &self.parents[..self.width.next_multiple_of(GRAIN)]
    }

    /// The most tokens of any beam.
    pub fn longest(&self) -> usize {
        self.beams().iter().map(|link| link.length as usize).max().unwrap_or(0)
    }

    pub(crate) fn beams(&self) -> &[Link] {
        &self.links[..self.count()]
    }

    pub(crate) fn collect(&mut self, fully: bool) {
        self.history.collect(&mut self.links[..self.position.count], fully);
    }
}

/// The length of an array in which any count of beams can be followed by a grain of padding.
pub(crate) fn room_for(width: usize) -> usize {
    width.next_multiple_of(GRAIN) + GRAIN
}

pub(crate) fn check_links(len: usize, lasts: &[u32], parents: &[u32]) -> Result<(), ArgumentError> {
    check_padded(&[("beams", len), ("lasts", lasts.len()), ("parents", parents.len())])?;
    match parents.iter().position(|&parent| parent != NO_PARENT && parent as usize >= len) {
        Some(beam) => {
            Err(ArgumentError::value("parents", parents[beam], "a beam").at_position(beam))
        }
        None => Ok(()),
    }
}
