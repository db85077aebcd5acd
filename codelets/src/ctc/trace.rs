//! The vertex that follows a best path through a block's choices.

use super::{Block, Direction, choices_len};
use crate::{ArgumentError, Level, Worker};

const BLANK: u64 = 0;
const LABEL: u64 = 1;
/// The path has left the previous pair's label, and this pair's choice says where it lands.
const ENTERING: u64 = 2;

/// How far a path has been traced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Cursor {
    frame: u64,
    pair: u64,
    place: u64,
}

// SAFETY: it is three integers without padding.
unsafe impl bytemuck::Zeroable for Cursor {}
// SAFETY: as above. Tracing checks a cursor against the block before it reads anything.
unsafe impl bytemuck::Pod for Cursor {}

impl Cursor {
    pub(super) fn new(frame: usize, state: usize) -> Self {
        Self { frame: frame as u64, pair: state as u64 / 2, place: state as u64 % 2 }
    }

    /// The frame whose choices come next. It is past the item's frames when the trace is complete.
    pub fn frame(self) -> usize {
        self.frame as usize
    }

    /// The pair whose choices come next.
    pub fn pair(self) -> usize {
        self.pair as usize
    }

    /// The emission row of the state that it is in.
    #[inline]
    pub(super) fn row(self, block: Block) -> u32 {
        let label = block.labels.get(self.pair()).filter(|_| self.place == LABEL);
        label.copied().unwrap_or(block.blank as u32)
    }

    /// Goes back one frame by α's choices for its pair: whether the blank, and the label, came from
    /// the state before.
    #[inline]
    pub(super) fn step_back(&mut self, block: Block, blank_moved: bool, label_moved: bool) {
        self.frame = self.frame.wrapping_sub(1);
        let leaves_pair = match self.place {
            LABEL => label_moved && blank_moved && block.may_skip_into(self.pair()),
            _ => blank_moved && self.pair > 0,
        };
        if leaves_pair {
            (self.pair, self.place) = (self.pair - 1, LABEL);
        } else if label_moved {
            self.place = BLANK;
        }
    }
}

/// Moves a cursor until it leaves a block, and writes the path's emission row at each frame.
///
/// A path is one chain of steps, so the first worker does everything.
#[derive(Debug)]
pub struct Trace<'a> {
    block: Block<'a>,
    direction: Direction,
    choices: &'a [u8],
    first_frame: usize,
    cursor: &'a mut Cursor,
    path: &'a mut [u32],
}

impl<'a> Trace<'a> {
    /// `choices` were recorded by a sweep in `direction`, over a block that starts at the item's frame
    /// `first_frame`. The trace runs the other way. `path` has an entry for each of the block's frames.
    ///
    /// # Errors
    /// If `choices` is shorter than [`choices_len`], or `path` has another length.
    pub fn new(
        block: Block<'a>,
        direction: Direction,
        choices: &'a [f32],
        first_frame: usize,
        cursor: &'a mut Cursor,
        path: &'a mut [u32],
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_length(
            "choices",
            choices.len(),
            choices_len(block.frames, block.width),
        )?;
        ArgumentError::check_shape("path", [path.len()], [block.frames])?;
        Ok(Self {
            block,
            direction,
            choices: bytemuck::must_cast_slice(choices),
            first_frame,
            cursor,
            path,
        })
    }

    /// Does `worker`'s share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        if worker.index() > 0 || !self.block.contains(self.cursor.pair()) {
            return;
        }
        let (block, lanes) = (self.block, level.lanes());
        let vectors = block.vectors(lanes);
        let mut frame = self.cursor.frame().wrapping_sub(self.first_frame);
        let (mut pair, mut place) = (self.cursor.pair(), self.cursor.place);
        // A path moves one pair at a time, so its place in the stripes follows without divisions.
        let (mut vector, mut lane) =
            ((pair - block.first) % vectors, (pair - block.first) / vectors);
        while frame < block.frames && block.contains(pair) {
            let entry = (frame * vectors + vector) * 2 * lanes + lane;
            let moved = |bit: usize| self.choices[bit / 8] >> (bit % 8) & 1 == 1;
            let label = block.labels.get(pair).filter(|_| place == LABEL);
            if place != ENTERING {
                self.path[frame] = label.copied().unwrap_or(block.blank as u32);
            }
            let skipped = || moved(entry) && block.may_skip_into(pair);
            if self.direction == Direction::Forward {
                frame = frame.wrapping_sub(1);
                match place {
                    BLANK if moved(entry) && pair > 0 => {}
                    LABEL if moved(entry + lanes) && skipped() => {}
                    LABEL if moved(entry + lanes) => {
                        place = BLANK;
                        continue;
                    }
                    _ => continue,
                }
                (pair, place) = (pair - 1, LABEL);
                (vector, lane) = if vector == 0 {
                    (vectors - 1, lane.wrapping_sub(1))
                } else {
                    (vector - 1, lane)
                };
            } else if label.is_some() && moved(entry + lanes) {
                (pair, place) = (pair + 1, ENTERING);
                (vector, lane) =
                    if vector + 1 == vectors { (0, lane + 1) } else { (vector + 1, lane) };
            } else {
                let is_label = match place {
                    BLANK => moved(entry),
                    LABEL => true,
                    _ => skipped(),
                };
                (frame, place) = (frame + 1, if is_label { LABEL } else { BLANK });
            }
        }
        let frame = (frame as isize as u64).wrapping_add(self.first_frame as u64);
        *self.cursor = Cursor { frame, pair: pair as u64, place };
    }
}
