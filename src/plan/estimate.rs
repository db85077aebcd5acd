//! What a planner expects a plan to cost.

use std::fmt;
use std::time::Duration;

use super::{Cost, Phase};

/// The itemised time and memory of a plan.
///
/// Times come from a fixed model of a recent desktop core: they rank plans and predict no more than
/// the order of magnitude. Bytes are exact.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Estimate {
    /// The phases, in the order that they run.
    pub phases: Vec<PhaseCost>,
    /// The parts of the scratch, in bytes. They add up to the plan's scratch size.
    pub memory: Vec<(&'static str, usize)>,
}

/// The expected wall time of one phase of a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct PhaseCost {
    /// The phase's name.
    pub name: &'static str,
    /// Arithmetic.
    pub compute: Duration,
    /// Moving data that is not in a core's own cache.
    pub exchange: Duration,
    /// Waking threads, handing out tiles and waiting at barriers.
    pub sync: Duration,
}

impl Estimate {
    /// It leaves out the phases that take no time.
    pub(crate) fn new(phases: &[Phase], memory: Vec<(&'static str, usize)>) -> Self {
        let time = |nanos: f64| Duration::from_nanos(nanos as u64);
        let mut estimate = Self { phases: Vec::new(), memory };
        for &Phase { name, cost } in phases {
            if cost != Cost::default() {
                let (compute, exchange, sync) =
                    (time(cost.compute), time(cost.exchange), time(cost.sync));
                estimate.phases.push(PhaseCost { name, compute, exchange, sync });
            }
        }
        estimate
    }

    /// The expected wall time of a run.
    pub fn time(&self) -> Duration {
        self.phases.iter().map(|phase| phase.compute + phase.exchange + phase.sync).sum()
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<28}{:>12}{:>12}{:>12}", "estimated time", "compute", "exchange", "sync")?;
        for PhaseCost { name, compute, exchange, sync } in &self.phases {
            writeln!(f, "  {name:<26}{compute:>12.1?}{exchange:>12.1?}{sync:>12.1?}")?;
        }
        write!(f, "{:<28}{:>12}", "scratch", "bytes")?;
        self.memory.iter().try_for_each(|(name, bytes)| write!(f, "\n  {name:<26}{bytes:>12}"))
    }
}
