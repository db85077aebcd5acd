//! The plan of one pass.

use std::fmt;

use super::buffers::Buffers;
use super::cost::Cost;
use super::lowering::Lowering;
use super::params::{Params, Shapes};
use super::partition::Field;
use super::planner;
use super::program::{Step, Tree, lower};
use crate::fields::write_fields;
use crate::schedule::Program;
use crate::{Estimate, Level, Options, Result};

/// How one pass of a convolution runs: its method, its splits and its scratch.
///
/// The fields that [`Options::constrain`] can pin are those that the plan prints.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Plan {
    pub(super) params: Params,
    pub(super) shapes: Shapes,
    pub(super) lowering: Lowering,
    pub(super) buffers: Buffers,
    pub(super) program: Program<Step>,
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

    pub(super) fn lowered(params: &Params, shapes: Shapes, lowering: Lowering) -> Self {
        let buffers = Buffers::new(&lowering);
        let program = lower(&lowering, &buffers);
        Self { params: params.clone(), shapes, lowering, buffers, program }
    }

    /// What the plan was made for.
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// The instruction set that it runs with.
    pub fn level(&self) -> Level {
        self.lowering.level
    }

    /// The most threads that a run uses.
    pub fn threads(&self) -> usize {
        self.lowering.partition[Field::Threads]
    }

    /// The exact scratch that a run needs.
    pub fn scratch_bytes(&self) -> usize {
        planner::scratch_bytes(&self.lowering, &self.buffers)
    }

    /// The expected time, and the parts of the scratch.
    pub fn estimate(&self) -> Estimate {
        if self.lowering.problem.is_void() {
            return Estimate::default();
        }
        let mut memory = Vec::new();
        for &item in &self.buffers.items(self.threads()) {
            if item.1 > 0 {
                memory.push(item);
            }
        }
        Estimate { phases: Cost::new(&self.lowering, &self.buffers).phases(), memory }
    }

    /// The tree of steps that a run executes.
    pub fn program(&self) -> impl fmt::Display + '_ {
        Tree(&self.program)
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Params { pass, layout, groups, .. }, rank) = (&self.params, self.params.rank());
        let Shapes { input, weights, output } = &self.shapes;
        let (input, weight, output) = (&input[..rank], &weights[..rank], &output[..rank]);
        write!(f, "convolution: {pass}, {layout}, input {input:?}, weight {weight:?}, ")?;
        write!(f, "output {output:?}, groups {groups}")?;
        let method = self.lowering.method().name();
        let mut fields: Vec<(_, &dyn fmt::Display)> = vec![("method", &method)];
        for &(field, name) in &Field::ALL {
            fields.push((name, &self.lowering.partition[field]));
        }
        write_fields(f, &fields, self.level(), self.threads(), self.scratch_bytes())
    }
}
