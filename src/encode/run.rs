//! Runs a plan: one vertex, split among the tiles.

use tilekit_codelets::encode::{EncodeOneHotCustomValues, Iota, Region};
use tilekit_codelets::{Part, Split};

use super::plan::Tiling;
use super::{Indices, IotaPlan, OneHotPlan, ScalarType, ScalarsMut, Sequence, Value};
use crate::schedule::Slots;
use crate::{ArgumentError, Context, Result};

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
        let rule = self.params.out_of_range;
        let vertex = EncodeOneHotCustomValues::new(indices, classes, rule, on, off, 0, output)?;
        let mut parts = vertex.split_both_ways(self.level(), self.row_split, self.class_split);
        self.tiling.run(&mut parts, context)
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
        let whole = [Region { offset: 0, len, position: 0 }];
        let vertex = Iota::new(sequence, &whole, output)?.bypass_cache(self.bypass_cache);
        self.tiling.run(&mut vertex.split(self.level(), self.split)?, context)
    }
}

impl Tiling {
    fn run<V: Split<Output = ()>>(
        &self,
        parts: &mut (dyn Iterator<Item = Part<V>> + Send),
        context: &mut Context,
    ) -> Result<()> {
        // Memory that is touched for the first time is ten times slower.
        let (slots, nanos) = (Slots::empty(self.threads), 10.0 * self.nanos());
        let (_, mut runner) = context.open(0)?;
        runner.run(&self.program, slots, &mut |_, set| set.run_parts(parts, self.level, nanos))
    }
}

fn check_output(output: &ScalarsMut, shape: [usize; 3], expected: ScalarType) -> Result<()> {
    let found = output.scalar_type();
    if found != expected {
        return Err(ArgumentError::mismatch("output", found.name(), expected.name()).into());
    }
    Ok(ArgumentError::check_shape("output", output.shape(), shape)?)
}
