//! Runs a plan: one vertex for each tile.

use std::ops::Range;

use tilekit_codelets::Worker;
use tilekit_codelets::encode::{AnyScalar, EncodeOneHotCustomValues, Iota, Region};

use super::plan::Tiling;
use super::{Indices, IotaPlan, OneHotPlan, OutOfRange, ScalarType, ScalarsMut, Sequence, Value};
use crate::error::CHECKED;
use crate::schedule::{Shared, Task};
use crate::sizes::part;
use crate::{ArgumentError, Context, Result};

/// Tiles that share a row meet at multiples of this many elements, so seldom within a cache line.
const GRAIN: usize = 64;

type Block = [Range<usize>; 3];

impl OneHotPlan {
    /// Writes `on` where an index names the class, and `off` everywhere else.
    ///
    /// The output has the parameters' [`output_shape`](super::OneHotParams::output_shape), or is
    /// `[rows, classes]` when `inner` is one.
    ///
    /// # Errors
    /// If a shape or the output's type is not the plan's, that type does not take `on` or `off`,
    /// or the parameters' rule refuses an index.
    pub fn run<'a>(
        &self,
        indices: impl Into<Indices<'a>>,
        on: impl Into<Value>,
        off: impl Into<Value>,
        output: impl Into<ScalarsMut<'a>>,
        context: &mut Context,
    ) -> Result<()> {
        self.run_erased(indices.into(), on.into(), off.into(), output.into(), context)
    }

    fn run_erased(
        &self,
        indices: Indices,
        on: Value,
        off: Value,
        output: ScalarsMut,
        context: &mut Context,
    ) -> Result<()> {
        let [rows, classes, inner] = self.params.output_shape();
        check_output(&output, [rows, classes, inner], self.params.output_type)?;
        ArgumentError::check_shape("indices", [indices.len()], [rows.saturating_mul(inner)])?;
        on.to_bits(output.scalar_type(), "on").and(off.to_bits(output.scalar_type(), "off"))?;
        // One check of all indices, before any tile writes.
        let rule = match self.params.out_of_range {
            OutOfRange::Error => indices.check(classes).map(|()| OutOfRange::AllOff)?,
            other => other,
        };
        let grain = if classes >= GRAIN * self.class_split { GRAIN } else { 1 };
        let block = |Task { tile, .. }| {
            let rows = part(&(0..rows), tile / self.class_split, self.row_split, 1);
            [rows, part(&(0..classes), tile % self.class_split, self.class_split, grain), 0..inner]
        };
        self.tiling.run(output, context, &block, &|[rows, window, _], tile| {
            let indices = indices.slice(rows.start * inner..rows.end * inner);
            EncodeOneHotCustomValues::new(indices, classes, rule, on, off, window.start, tile)
                .expect(CHECKED)
                .run(self.level(), Worker::WHOLE);
        })
    }
}

impl IotaPlan {
    /// Writes the first numbers of `sequence` into a slice or a one-axis view.
    ///
    /// # Errors
    /// If the output's length or type is not the plan's, or [`Sequence::check`] fails.
    pub fn run<'a>(
        &self,
        sequence: Sequence,
        output: impl Into<ScalarsMut<'a>>,
        context: &mut Context,
    ) -> Result<()> {
        self.run_erased(sequence, output.into(), context)
    }

    fn run_erased(
        &self,
        sequence: Sequence,
        output: ScalarsMut,
        context: &mut Context,
    ) -> Result<()> {
        let len = self.params.len;
        check_output(&output, [len, 1, 1], self.params.output_type)?;
        sequence.check(self.params.output_type, len)?;
        let block = |Task { tile, tiles, .. }| [part(&(0..len), tile, tiles, GRAIN), 0..1, 0..1];
        self.tiling.run(output, context, &block, &|[elements, ..], tile| {
            let region = Region { offset: 0, len: elements.len(), position: elements.start };
            Iota::new(sequence, &[region], tile)
                .expect(CHECKED)
                .bypass_cache(self.bypass_cache)
                .run(self.level(), Worker::WHOLE);
        })
    }
}

impl Tiling {
    /// Calls `work` on each tile's block of the output.
    fn run(
        &self,
        output: ScalarsMut,
        context: &mut Context,
        block: &(dyn Fn(Task) -> Block + Sync),
        work: &(dyn Fn(Block, ScalarsMut) + Sync),
    ) -> Result<()> {
        let output = Shared::<AnyScalar, 3>::new(output);
        context.open(0)?.1.run(&self.program, self.threads, &|_, task| {
            work(block(task), output.write(block(task)).view());
        })
    }
}

fn check_output(output: &ScalarsMut, shape: [usize; 3], expected: ScalarType) -> Result<()> {
    let found = output.scalar_type();
    if found != expected {
        return Err(ArgumentError::mismatch("output", found.name(), expected.name()).into());
    }
    Ok(ArgumentError::check_shape("output", output.shape(), shape)?)
}
