//! The lattice of one item, cut down to the states that can matter.
//!
//! A frame's *ceiling* is the sum of its emissions, or one for a best path. No state's future is
//! worth more than the product of the remaining ceilings, so α alone bounds what a state can add to
//! the total. The corridor is a window of whole vectors of pairs. Before each strip of frames it
//! grows by one vector, which is as far as a path can get, and afterwards it sheds the vectors at its
//! ends that [`Pruning`] lets go. It remembers the bound on the largest state that it has shed, and
//! [`Corridor::is_proven`] compares that with the total.
//!
//! The way back needs α again. It is recorded if the table has room. Otherwise each call of
//! [`Corridor::advance`] leaves a checkpoint, from which the way back recomputes the few states that
//! lead to where it is.

mod backward;
mod forward;

use core::f64::consts::LOG2_E;
use core::ops::Range;

use super::frames::StripFrames;
use super::scaled::{Scaled, ZERO};
use super::{Block, Cursor, Meeting, Total, padded, posteriors_len};
use crate::ArgumentError;
use crate::simd::prelude::*;

/// The words of the emissions that are gathered at once. They stay in the first-level cache.
const PIECE_WORDS: usize = 4096;

/// Which states the corridor sheds.
#[derive(Clone, Copy, Debug)]
pub enum Pruning {
    /// Those that lie this many bits below the strip's largest. Such a search is lost once the largest
    /// falls short of the ceilings by a quarter of that, and by 0.6 more for each frame.
    Beam(u32),
    /// Those that are negligible if the total is at least this. An earlier search must have ended.
    Below(Total),
    /// Only those that cannot finish in time.
    Nothing,
}

/// What a [`Corridor`] borrows. The last two may have any length, and only the way back uses them.
#[derive(Debug)]
pub struct CorridorMemory<'a> {
    /// [`Corridor::fixed_len`] words.
    pub fixed: &'a mut [f32],
    /// α, or the best path's choices. It is empty if no way back is wanted.
    pub table: &'a mut [f32],
    /// The windows at which the calls of [`Corridor::advance`] began.
    pub checkpoints: &'a mut [f32],
}

/// Words that are taken back in the reverse of the order in which they were written.
#[derive(Debug)]
struct Stack<'a> {
    words: &'a mut [f32],
    used: usize,
}

impl Stack<'_> {
    #[inline]
    fn push(&mut self, len: usize) -> Option<&mut [f32]> {
        let words = self.words[self.used..].get_mut(..len)?;
        self.used += len;
        Some(words)
    }

    #[inline]
    fn pop(&mut self, len: usize) -> Option<&[f32]> {
        self.used = self.used.checked_sub(len)?;
        Some(&self.words[self.used..][..len])
    }
}

/// The target, with its pairs in their own order.
#[derive(Debug)]
struct Pairs<'a> {
    block: Block<'a>,
    /// For each pair: whether a path may skip into it, and its row of the emissions.
    skips: &'a [f32],
    sources: &'a [u32],
    /// The emissions of one piece of the window over one strip, and then its posteriors.
    piece: &'a mut [f32],
}

/// α, β and the gradient or the best path of one item, in a window that follows the likely states.
///
/// Each state needs its neighbour's last value, so it does not split among workers.
#[derive(Debug)]
pub struct Corridor<'a> {
    level: Level,
    pairs: Pairs<'a>,
    best: bool,
    pruning: Pruning,
    /// A row of all pairs for each recursion. Only the vectors of its window mean anything.
    alpha: &'a mut [f32],
    beta: &'a mut [f32],
    window: Range<usize>,
    /// The frames before the edge that the recursion has come to.
    frame: usize,
    /// The first vector of α's window in each strip, and the one after the last.
    windows: &'a mut [[u32; 2]],
    table: Stack<'a>,
    checkpoints: Stack<'a>,
    /// Whether each has had room so far.
    is_recorded: bool,
    has_checkpoints: bool,
    cursor: Cursor,
    /// In bits: the product of the ceilings so far, and of those of all frames.
    ceiling: f64,
    whole_ceiling: f64,
    /// The largest state that was shed, in bits beside the `ceiling` of its frame.
    shed: f64,
    cells: u64,
}

impl<'a> Corridor<'a> {
    /// The words of [`CorridorMemory::fixed`].
    pub fn fixed_len(level: Level, frames: usize, pairs: usize) -> usize {
        let windows = padded(frames.div_ceil(level.lanes()).saturating_mul(2));
        padded(pairs).saturating_mul(10).saturating_add(windows).saturating_add(PIECE_WORDS)
    }

    /// The words that a window of `pairs` pairs takes in the table over `frames` frames.
    pub fn table_len(level: Level, best: bool, frames: usize, pairs: usize) -> usize {
        let [strips, vectors] = [frames, pairs].map(|count| count.div_ceil(level.lanes()));
        strips.saturating_mul(vectors).saturating_mul(record_len(level.lanes(), best))
    }

    /// For the best path if `best`, and else for the sum of all paths. `block` is the whole item.
    ///
    /// # Errors
    /// If `block` lacks some of the target's pairs, or `memory.fixed` is too short.
    pub fn new(
        level: Level,
        block: Block<'a>,
        best: bool,
        memory: CorridorMemory<'a>,
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("pairs", [block.width], [block.labels.len() + 1])?;
        let needed = Self::fixed_len(level, block.frames, block.width);
        ArgumentError::check_length("fixed", memory.fixed.len(), needed)?;
        let width = padded(block.width);
        let (piece, rest) = memory.fixed[..needed].split_at_mut(PIECE_WORDS);
        let (alpha, rest) = rest.split_at_mut(4 * width);
        let (beta, rest) = rest.split_at_mut(4 * width);
        let (skips, rest) = rest.split_at_mut(width);
        let (sources, windows) =
            bytemuck::must_cast_slice_mut::<f32, u32>(rest).split_at_mut(width);
        sources[..block.labels.len()].copy_from_slice(block.labels);
        sources[block.labels.len()..].fill(0);
        skips.fill(0.0);
        for (skip, labels) in skips[1..].iter_mut().zip(block.labels.windows(2)) {
            *skip = f32::from_bits(u32::from(labels[0] != labels[1]) << 31);
        }
        let mut corridor = Self {
            level,
            pairs: Pairs { block, skips, sources, piece },
            best,
            pruning: Pruning::Nothing,
            alpha,
            beta,
            window: 0..0,
            frame: 0,
            windows: windows.as_chunks_mut().0,
            table: Stack { words: memory.table, used: 0 },
            checkpoints: Stack { words: memory.checkpoints, used: 0 },
            is_recorded: false,
            has_checkpoints: false,
            cursor: Cursor::new(0, 0),
            ceiling: 0.0,
            whole_ceiling: f64::INFINITY,
            shed: 0.0,
            cells: 0,
        };
        corridor.start(Pruning::Nothing);
        Ok(corridor)
    }

    /// Begins a search at the first frame.
    pub fn start(&mut self, pruning: Pruning) {
        self.window = start_row(self.level.lanes(), self.alpha, 0);
        (self.frame, self.table.used, self.checkpoints.used) = (0, 0, 0);
        (self.ceiling, self.shed) = (0.0, f64::NEG_INFINITY);
        (self.pruning, self.is_recorded, self.has_checkpoints) = (pruning, true, true);
    }

    /// Carries α over the next `frames` frames. Gives `false` if the search cannot go on: it is
    /// lost, no state is left that can finish, or a way back is wanted and neither the table nor the
    /// checkpoints have room.
    ///
    /// # Errors
    /// If the frames pass the item's last one or end within another strip, or `emissions` is too short.
    pub fn advance(&mut self, frames: usize, emissions: &[f32]) -> Result<bool, ArgumentError> {
        self.check(self.frame..self.frame.saturating_add(frames), emissions)?;
        Ok(dispatch!(self.level, |isa| self.search(isa, frames, emissions)).is_some())
    }

    /// The cells of the lattice that were computed, in all searches and on the way back.
    pub fn cells(&self) -> u64 {
        self.cells
    }

    /// Ends the search and turns round. Gives the total of the paths within the corridor, if the
    /// search has come to the last frame and some of them finish. Of best paths, it adds up the two
    /// that end in the last label and in the final blank.
    pub fn turn(&mut self) -> Option<Total> {
        let (lanes, Block { frames, labels, .. }) = (self.level.lanes(), self.pairs.block);
        if self.frame < frames {
            return None;
        }
        let state = |pair: usize, place: usize| {
            let word = (4 * (pair / lanes) + 2 * place) * lanes + pair % lanes;
            match self.window.contains(&(pair / lanes)) {
                true => [self.alpha[word], self.alpha[word + lanes]],
                false => ZERO,
            }
        };
        let last_label = labels.len().checked_sub(1).map_or(ZERO, |pair| state(pair, 1));
        let meeting = Meeting::at_end(labels.len(), last_label, state(labels.len(), 0));
        (self.cursor, self.whole_ceiling) = (meeting.cursors(frames)[0], self.ceiling);
        self.window = start_row(lanes, self.beta, labels.len());
        meeting.total()
    }

    /// Whether all that the search has shed is negligible beside its `total`.
    pub fn is_proven(&self, total: Total) -> bool {
        self.shed + self.whole_ceiling <= f64::from(total.negligible_exponent())
    }

    /// The bits by which `total` falls short of the product of all ceilings.
    pub fn slack(&self, total: Total) -> f64 {
        self.whole_ceiling - total.ln() * LOG2_E
    }

    /// Goes back over the frames of the last [`advance`](Self::advance) that is not yet undone, and
    /// adds their posteriors to `sums` by class. Gives `false` if the table is too small for that.
    ///
    /// # Errors
    /// As `advance`, or if `sums` is too short or the corridor is one of best paths.
    pub fn add_posteriors(
        &mut self,
        frames: usize,
        emissions: &[f32],
        total: Total,
        sums: &mut [f32],
    ) -> Result<bool, ArgumentError> {
        ArgumentError::check(!self.best, "best", 1, "a corridor of all paths")?;
        let needed = posteriors_len(frames, self.pairs.block.classes);
        ArgumentError::check_length("sums", sums.len(), needed)?;
        Ok(self.restore(frames, emissions)?
            && dispatch!(self.level, |isa| self
                .form_posteriors(isa, frames, emissions, total, sums))
            .is_some())
    }

    /// Goes back in the same way, and writes the best path's emission row at each of the frames.
    ///
    /// # Errors
    /// As `advance`, or if the corridor is not one of best paths.
    pub fn trace(&mut self, emissions: &[f32], path: &mut [u32]) -> Result<bool, ArgumentError> {
        ArgumentError::check(self.best, "best", 0, "a corridor of best paths")?;
        let vector = self.cursor.pair() / self.level.lanes();
        self.window = vector..vector + 1;
        Ok(self.restore(path.len(), emissions)? && self.follow(path).is_some())
    }

    /// Makes sure that the table ends with the `frames` frames before the edge.
    fn restore(&mut self, frames: usize, emissions: &[f32]) -> Result<bool, ArgumentError> {
        ArgumentError::check_limit("frames", frames, self.frame)?;
        self.check(self.frame - frames..self.frame, emissions)?;
        Ok(self.is_recorded
            || dispatch!(self.level, |isa| self.recompute(isa, frames, emissions)).is_some())
    }

    fn check(&self, frames: Range<usize>, emissions: &[f32]) -> Result<(), ArgumentError> {
        let (lanes, block) = (self.level.lanes(), self.pairs.block);
        ArgumentError::check_limit("frames", frames.end, block.frames)?;
        let is_edge = |frame: usize| frame.is_multiple_of(lanes) || frame == block.frames;
        let is_whole = !frames.is_empty() && is_edge(frames.start) && is_edge(frames.end);
        ArgumentError::check(is_whole, "frames", frames.len(), "whole strips")?;
        let needed = 2 * block.classes * frames.len().next_multiple_of(lanes);
        ArgumentError::check_length("emissions", emissions.len(), needed)
    }

    #[inline(always)]
    fn window_of(&self, strip: usize) -> Range<usize> {
        self.windows[strip][0] as usize..self.windows[strip][1] as usize
    }
}

impl Pairs<'_> {
    /// Gathers the emissions of a piece of a window, and readies its frames. They have no column,
    /// no table and no total yet.
    #[inline(always)]
    fn frames<'a, I: Isa>(
        &'a mut self,
        isa: I,
        strip: Strip<'a>,
        piece: Range<usize>,
        row: &'a mut [f32],
    ) -> StripFrames<'a> {
        let pairs = piece.start * I::LANES..piece.end * I::LANES;
        let labels = &mut self.piece[..2 * I::LANES * pairs.len()];
        let emissions = &strip.emissions[..2 * self.block.classes * I::LANES];
        // SAFETY: the sources are the block's checked labels, or zero.
        unsafe { super::stripes::gather(isa, emissions, &self.sources[pairs.clone()], labels) };
        StripFrames {
            count: strip.frames,
            row: &mut row[words::<I>(piece)],
            column: None,
            blanks: &emissions[2 * self.block.blank * I::LANES..][..2 * I::LANES],
            labels,
            table: core::ptr::null_mut(),
            frame_bytes: 0,
            inverse_total: ZERO,
            last_label: 4 * pairs.len() - I::LANES - 1,
            first_spare: None,
            skips: &self.skips[pairs],
        }
    }

    /// The strip that begins `start` frames into `frames` frames of `emissions`.
    #[inline(always)]
    fn strip<'a, I: Isa>(&self, emissions: &'a [f32], frames: usize, start: usize) -> Strip<'a> {
        let rows = 2 * self.block.classes;
        let emissions = &emissions[rows * start..][..rows * I::LANES];
        Strip { frames: I::LANES.min(frames - start), emissions }
    }
}

/// From one frame to one vector of them.
#[derive(Clone, Copy)]
struct Strip<'a> {
    frames: usize,
    emissions: &'a [f32],
}

/// The table's words for one vector of pairs over one strip: the choices, or else the labels at each
/// frame and the whole row after the last.
#[inline(always)]
fn record_len(lanes: usize, best: bool) -> usize {
    if best { lanes * lanes / 16 } else { (2 * lanes + 4) * lanes }
}

/// The vectors of a piece.
#[inline(always)]
fn piece_len<I: Isa>() -> usize {
    PIECE_WORDS / (2 * I::LANES * I::LANES)
}

/// Where a row keeps some vectors of pairs.
#[inline(always)]
fn words<I: Isa>(vectors: Range<usize>) -> Range<usize> {
    4 * I::LANES * vectors.start..4 * I::LANES * vectors.end
}

/// Gives the blank of `pair` probability one, and returns the window of its vector alone.
fn start_row(lanes: usize, row: &mut [f32], pair: usize) -> Range<usize> {
    let (vector, lane) = (pair / lanes, pair % lanes);
    let states = &mut row[4 * lanes * vector..][..4 * lanes];
    for (index, words) in states.chunks_exact_mut(lanes).enumerate() {
        words.fill(ZERO[index % 2]);
    }
    states[lanes + lane] = f32::from_bits(0);
    vector..vector + 1
}

#[inline(always)]
fn clear<I: Isa>(isa: I, row: &mut [f32]) {
    for states in row.chunks_exact_mut(2 * I::LANES) {
        Scaled::splat(isa, ZERO).store(isa, states);
    }
}

/// The larger exponent of each pair in one vector of a normalised row.
#[inline(always)]
fn exponents<I: Isa>(isa: I, row: &[f32], vector: usize) -> I::Int {
    let states = &row[words::<I>(vector..vector + 1)];
    isa.load_int(&states[I::LANES..]).max(isa.load_int(&states[3 * I::LANES..]))
}
