//! The choices that make a plan.

use std::ops::{Index, IndexMut};

use tilekit_codelets::conv::WinogradTile;

use super::problem::Problem;
use super::tiling::Tiling;
use crate::arrays::array_of;
use crate::conv::Layout;
use crate::plan::sizes::product;

/// The vertex that does the arithmetic, and how its source reaches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Method {
    /// Output channels in the lanes, over a staged window.
    Direct,
    /// The same without staging, where each result reads its own position only.
    Pointwise,
    /// Groups in the lanes.
    Depthwise,
    /// Neighbouring positions in the lanes. The weight gradient has no such form.
    Spatial,
    /// Input channels in the lanes, for a weight gradient of few output channels. It is the depthwise
    /// method, with each input channel as a group and the output's gradient broadcast to all of them.
    Broadcast,
    /// Direct products between Winograd transforms, on tiles of two or four results a side.
    Winograd2,
    Winograd4,
}

impl Method {
    pub const ALL: [Self; 7] = [
        Self::Pointwise,
        Self::Direct,
        Self::Depthwise,
        Self::Spatial,
        Self::Broadcast,
        Self::Winograd2,
        Self::Winograd4,
    ];

    /// What the method needs and `problem` lacks, if anything.
    pub fn obstacle(self, problem: &Problem) -> Option<&'static str> {
        match self {
            Self::Pointwise if !problem.is_pointwise() => {
                Some("a kernel of one tap without stride or padding")
            }
            Self::Spatial if problem.writes_weights() => {
                Some("a pass other than the weight gradient")
            }
            Self::Broadcast
                if !problem.writes_weights() || problem.groups > 1 || problem.ins == 0 =>
            {
                Some("the weight gradient of one group with some input channels")
            }
            Self::Broadcast => {
                let positions = product(&problem.whole().position_lens());
                let fits = product(&[positions, problem.ins, problem.outs]) <= isize::MAX as usize;
                (!fits)
                    .then_some("a gradient that fits the address space once for each input channel")
            }
            Self::Winograd2 | Self::Winograd4 => Tiling::obstacle(problem),
            _ => None,
        }
    }

    /// `problem` as the method sees it. Its plan's fields refer to this.
    pub fn posed(self, problem: &Problem) -> Problem {
        match self {
            Self::Broadcast => Problem { groups: problem.groups * problem.ins, ins: 1, ..*problem },
            _ if self.is_winograd() => Problem { filter_layout: Layout::ChannelsLast, ..*problem },
            _ => *problem,
        }
    }

    pub fn tile(self) -> WinogradTile {
        match self {
            Self::Winograd2 => WinogradTile::Two,
            Self::Winograd4 => WinogradTile::Four,
            _ => WinogradTile::One,
        }
    }

    pub fn is_winograd(self) -> bool {
        self.tile() != WinogradTile::One
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Pointwise => "pointwise",
            Self::Depthwise => "depthwise",
            Self::Spatial => "spatial",
            Self::Broadcast => "broadcast",
            Self::Winograd2 => "winograd2",
            Self::Winograd4 => "winograd4",
        }
    }

    /// Groups and output channels as the vertex sees them: `[repeats, columns]`. Applied twice, it
    /// gives them back.
    pub fn arrange<T>(self, groups: T, outs: T) -> [T; 2] {
        if matches!(self, Self::Depthwise | Self::Broadcast) {
            [outs, groups]
        } else {
            [groups, outs]
        }
    }
}

/// A number that the planner chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Batch,
    Positions,
    Groups,
    Outs,
    Ins,
    Kernel,
    SerialOuts,
    SerialIns,
    BlockBatch,
    BlockDepth,
    BlockHeight,
    BlockWidth,
    Threads,
}

impl Field {
    pub const ALL: [(Self, &'static str); 13] = [
        (Self::Batch, "parallel.batch"),
        (Self::Positions, "parallel.field"),
        (Self::Groups, "parallel.groups"),
        (Self::Outs, "parallel.out_channels"),
        (Self::Ins, "parallel.in_channels"),
        (Self::Kernel, "parallel.kernel"),
        (Self::SerialOuts, "serial.out_channels"),
        (Self::SerialIns, "serial.in_channels"),
        (Self::BlockBatch, "block.batch"),
        (Self::BlockDepth, "block.depth"),
        (Self::BlockHeight, "block.height"),
        (Self::BlockWidth, "block.width"),
        (Self::Threads, "threads"),
    ];

    /// The fields whose product is the count of tiles.
    pub const PARALLEL: [Self; 6] =
        [Self::Batch, Self::Positions, Self::Groups, Self::Outs, Self::Ins, Self::Kernel];

    pub const BLOCK: [Self; 4] =
        [Self::BlockBatch, Self::BlockDepth, Self::BlockHeight, Self::BlockWidth];

    /// The largest value of the field.
    pub fn extent(self, problem: &Problem, threads: usize) -> usize {
        let whole = problem.whole();
        let [batch, depth, height, width] = whole.position_lens();
        let extent = match self {
            Self::Batch | Self::BlockBatch => batch,
            Self::Positions => depth.max(height).max(width),
            Self::Groups => problem.groups,
            Self::Outs | Self::SerialOuts => problem.outs,
            Self::Ins | Self::SerialIns => problem.ins,
            Self::Kernel => {
                let [depth, height, width] = whole.kernel_lens();
                depth.max(height).max(width)
            }
            Self::BlockDepth => depth,
            Self::BlockHeight => height,
            Self::BlockWidth => width,
            Self::Threads => threads,
        };
        extent.max(1)
    }
}

/// A method and a value, at least one, for each field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Partition {
    pub method: Method,
    values: [usize; Field::ALL.len()],
}

impl Partition {
    pub fn unsplit(method: Method) -> Self {
        Self { method, values: [1; Field::ALL.len()] }
    }

    pub fn block(&self) -> [usize; 4] {
        array_of(|axis| self[Field::BLOCK[axis]])
    }
}

impl Index<Field> for Partition {
    type Output = usize;

    fn index(&self, field: Field) -> &usize {
        &self.values[field as usize]
    }
}

impl IndexMut<Field> for Partition {
    fn index_mut(&mut self, field: Field) -> &mut usize {
        &mut self.values[field as usize]
    }
}
