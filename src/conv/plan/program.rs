//! The program tree that a plan lowers to.

use std::fmt;

use super::buffers::Buffers;
use super::lowering::Lowering;
use super::partition::Field;
use crate::plan::sizes::product;
use crate::schedule::{Program, write_line};

/// A copy of fewer elements than this stays in one tile.
const COPY_GRAIN: usize = 1 << 14;

/// The name of the compute set that fuses the stages of [`STAGE_NAMES`].
pub(crate) const TILE_LEVEL: &str = "tile level";
pub(crate) const STAGE_NAMES: [&str; 3] = ["transform-pre", "convolve", "transform-post"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Action {
    /// Packs the weights of the current slice into panels.
    Pack,
    /// Widens the bias.
    WidenBias,
    Tiles {
        last: bool,
    },
    /// Adds every partial sum to the first, in order.
    Reduce,
    /// Casts the first partial sum into the slice's part of the output.
    Update,
    /// Adds the first partial sum to the running total.
    AddInPlace,
    /// Moves on to the next slice.
    Advance,
    /// Casts the running total into the output.
    CastTotal,
    /// Adds up the bias gradient's partial sums, and casts them into the output.
    FinishBias,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Step {
    name: &'static str,
    pub action: Action,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

pub(crate) fn lower(lowering: &Lowering, buffers: &Buffers) -> Program<Step> {
    let mut program = Program::new();
    if lowering.problem.is_void() {
        return program;
    }
    let step = |name, action| Step { name, action };
    let copy_tiles = |shape: &[usize]| {
        product(shape).div_ceil(COPY_GRAIN).min(lowering.partition[Field::Threads])
    };
    let (slices, adds_up) = (lowering.slices(), lowering.slices_add_up());
    let (pack_tiles, sum_tiles) =
        (copy_tiles(&buffers.weights), copy_tiles(&buffers.sums.into_array()));
    let body = |program: &mut Program<Step>, last: bool| {
        let cuts = lowering.cuts(&lowering.slice(if last { slices - 1 } else { 0 }));
        if slices > 1 {
            program.set(step(if last { "last slice" } else { "slice" }, Action::Pack), pack_tiles);
        }
        program.set(step(TILE_LEVEL, Action::Tiles { last }), cuts.tiles());
        if cuts.partials() > 1 {
            program.set(step("reduce", Action::Reduce), sum_tiles);
        }
        if adds_up {
            let name = if last { "last add-in-place" } else { "add-in-place" };
            program.set(step(name, Action::AddInPlace), sum_tiles);
        } else if slices > 1 && buffers.partials > 0 {
            program
                .set(step(if last { "last update" } else { "update" }, Action::Update), sum_tiles);
        }
    };

    let (bias, gradient) = (lowering.problem.bias, lowering.problem.writes_weights());
    if slices == 1 {
        program.set(step("weights-transpose", Action::Pack), pack_tiles);
    }
    program.set(step("transform-pre-serial", Action::WidenBias), usize::from(bias && !gradient));
    program.repeat(slices - usize::from(lowering.has_remainder()), &|program| {
        body(program, false);
        program.set(step("loop-post", Action::Advance), usize::from(slices > 1));
    });
    if lowering.has_remainder() {
        body(&mut program, true);
    }
    if adds_up {
        program.set(step("transform-post-serial", Action::CastTotal), sum_tiles);
    } else if slices == 1 && buffers.partials > 0 {
        program.set(step("transform-post-serial", Action::Update), sum_tiles);
    }
    program.set(step("finalize", Action::FinishBias), usize::from(bias && gradient));
    program
}

/// A program with the stages of each tile spelled out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Tree(pub Program<Step>);

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("program")?;
        for (depth, text) in &self.0.outline() {
            write_line(f, *depth, text)?;
            if text.starts_with(TILE_LEVEL) {
                for name in &STAGE_NAMES {
                    write_line(f, depth + 1, name)?;
                }
            }
        }
        Ok(())
    }
}
