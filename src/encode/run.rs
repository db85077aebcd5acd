//! Runs a plan: one vertex, split among the tiles.

use tilekit_codelets::encode::{EncodeOneHotCustomValues, Iota, Region};

use super::plan::Tiling;
use super::{Indices, IotaPlan, OneHotPlan, OutOfRange, ScalarType, ScalarsMut, Sequence, Value};
use crate::schedule::{Pace, Runner, Set, Slots, TileResult};
use crate::{ArgumentError, Context, Result};

/// An upper estimate of the time to check one index.
const INDEX_NANOS: f64 = 1.0;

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
        let mut rule = self.params.out_of_range;
        if rule == OutOfRange::Error {
            // The vertex would check them all at once, where a monitor could not stop it.
            Pace::new(&context.watch_before(&self.tiling.program)).in_pieces(
                indices.len(),
                INDEX_NANOS,
                &mut |own| {
                    let in_all = |error: ArgumentError| {
                        error.at_position(own.start + error.position.unwrap_or(0))
                    };
                    Ok(indices.slice(own.clone()).check(classes).map_err(in_all)?)
                },
            )?;
            rule = OutOfRange::AllOff;
        }
        let vertex = EncodeOneHotCustomValues::new(indices, classes, rule, on, off, 0, output)?;
        self.tiling.run(vertex, &mut context.open(0)?.1, &|vertex, nanos, set| match set.tiles {
            1 => set.split(vertex, self.level(), nanos),
            _ => set.run_parts(
                &mut vertex.split_both_ways(self.level(), self.row_split, self.class_split),
                self.level(),
                nanos,
            ),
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
        let whole = [Region { offset: 0, len, position: 0 }];
        let vertex = Iota::new(sequence, &whole, output)?.bypass_cache(self.bypass_cache);
        self.tiling.run(vertex, &mut context.open(0)?.1, &|vertex, nanos, set| {
            set.split(vertex, self.level(), nanos)
        })
    }
}

impl Tiling {
    /// Gives `split` the vertex, its time and the one compute set.
    fn run<V: Send>(
        &self,
        vertex: V,
        runner: &mut Runner,
        split: &(dyn Fn(V, f64, &mut Set) -> TileResult + Sync),
    ) -> Result<()> {
        // Memory that is touched for the first time is ten times slower.
        let (mut vertex, nanos) = (Some(vertex), 10.0 * self.nanos());
        runner.run(&self.program, Slots::empty(self.threads), &mut |_, set| {
            split(vertex.take().expect("there is one compute set"), nanos, set)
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
