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
        let (block, lanes) = (self.block, level.lanes());
        let vectors = block.vectors(lanes);
        while worker.index() == 0 && block.contains(self.cursor.pair()) {
            let (frame, pair, place) = (
                self.cursor.frame().wrapping_sub(self.first_frame),
                self.cursor.pair(),
                self.cursor.place,
            );
            if frame >= block.frames {
                return;
            }
            let offset = pair - block.first;
            let entry = (frame * vectors + offset % vectors) * 2 * lanes + offset / vectors;
            let [blank_moved, label_moved] =
                [entry, entry + lanes].map(|bit| self.choices[bit / 8] >> (bit % 8) & 1 == 1);
            let skipped = blank_moved && block.may_skip_into(pair);
            let label = block.labels.get(pair).filter(|_| place == LABEL);
            if place != ENTERING {
                self.path[frame] = label.copied().unwrap_or(block.blank as u32);
            }
            let (frames, pairs, place) = match (self.direction, place) {
                (Direction::Forward, BLANK) if blank_moved && pair > 0 => (-1, -1, LABEL),
                (Direction::Forward, LABEL) if label_moved && skipped => (-1, -1, LABEL),
                (Direction::Forward, LABEL) if label_moved => (-1, 0, BLANK),
                (Direction::Forward, _) => (-1, 0, place),
                (Direction::Backward, BLANK) => (1, 0, if blank_moved { LABEL } else { BLANK }),
                (Direction::Backward, LABEL) if label_moved && label.is_some() => (0, 1, ENTERING),
                (Direction::Backward, LABEL) => (1, 0, LABEL),
                (Direction::Backward, _) => (1, 0, if skipped { LABEL } else { BLANK }),
            };
            *self.cursor = Cursor {
                frame: self.cursor.frame.wrapping_add_signed(frames),
                pair: self.cursor.pair.wrapping_add_signed(pairs),
                place,
            };
        }
    }
}
