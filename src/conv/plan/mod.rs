//! The plan of one pass.

pub(super) mod axes;
pub(super) mod buffers;
pub(super) mod cost;
pub(super) mod geometry;
pub(super) mod lowering;
pub(super) mod machine;
pub(super) mod partition;
mod planner;
pub(super) mod problem;
pub(super) mod program;
pub(super) mod tiling;
pub(super) mod window;

use std::fmt;

use buffers::Buffers;
use lowering::Lowering;
use partition::Field;
use program::{Tree, lower};

use super::params::{Params, Shapes};
use crate::plan::{inherent_methods, write_fields};
use crate::{Estimate, Level, Options, Planned, Result};

/// How one pass of a convolution runs: its method, its splits and its scratch.
///
/// The fields that [`Options::constrain`] can pin are those that the plan prints.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Plan {
    pub(super) params: Params,
    pub(super) shapes: Shapes,
    pub(super) lowering: Lowering,
    pub(super) buffers: Buffers,
    pub(super) program: Tree,
}

impl Plan {
    /// Searches for the fastest plan within the options.
    ///
    /// # Errors
    /// If the parameters or a constraint are invalid, or no plan fits the memory limit.
    pub fn new(params: &Params, options: &Options) -> Result<Self> {
        let (shapes, problem) = params.check()?;
        Ok(Self::lowered(params, shapes, planner::search(&problem, options)?))
    }

    /// A plan whose runs may have an epilogue, and whose weights are packed to suit it.
    pub(super) fn for_layer(params: &Params, options: &Options) -> Result<Self> {
        let (shapes, mut problem) = params.check()?;
        problem.is_layer = true;
        Ok(Self::lowered(params, shapes, planner::search(&problem, options)?))
    }

    pub(super) fn lowered(params: &Params, shapes: Shapes, lowering: Lowering) -> Self {
        let buffers = Buffers::new(&lowering);
        let program = Tree(lower(&lowering, &buffers));
        Self { params: params.clone(), shapes, lowering, buffers, program }
    }

    /// What the plan was made for.
    pub fn params(&self) -> &Params {
        &self.params
    }
}

inherent_methods!(Plan);

impl Planned for Plan {
    fn level(&self) -> Level {
        self.lowering.level
    }

    fn threads(&self) -> usize {
        self.lowering.partition[Field::Threads]
    }

    fn scratch_bytes(&self) -> usize {
        planner::scratch_bytes(&self.lowering, &self.buffers)
    }

    fn estimate(&self) -> Estimate {
        if self.lowering.problem.is_void() {
            return Estimate::default();
        }
        let mut memory = Vec::new();
        for &(name, bytes) in &self.buffers.items(self.threads()) {
            if bytes > 0 {
                memory.push((name, bytes));
            }
        }
        Estimate::new(&cost::phases(&self.lowering, &self.buffers), memory)
    }

    fn program(&self) -> &(dyn fmt::Display + Sync) {
        &self.program
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Params { pass, layout, groups, .. }, rank) = (&self.params, self.params.rank());
        let Shapes { input, weights, output } = &self.shapes;
        let (input, weight, output) = (&input[..rank], &weights[..rank], &output[..rank]);
        write!(f, "convolution: {pass}, {layout}, input {input:?}, weight {weight:?}, ")?;
        write!(f, "output {output:?}, groups {groups}")?;
        let method = self.lowering.partition.method.name();
        let mut fields: Vec<(_, &dyn fmt::Display)> = vec![("method", &method)];
        for &(field, name) in &Field::ALL {
            fields.push((name, &self.lowering.partition[field]));
        }
        write_fields(f, &fields, self)
    }
}
