//! What a planner expects a plan to cost.

use std::fmt;
use std::time::Duration;

/// The time, in nanoseconds, that waking a sleeping thread adds to a run.
pub(crate) const WAKE_NANOS: f64 = 50_000.0;

/// The time, in nanoseconds, of a barrier between threads that are awake.
pub(crate) const BARRIER_NANOS: f64 = 500.0;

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

impl PhaseCost {
    pub(crate) fn from_nanos(name: &'static str, compute: f64, exchange: f64, sync: f64) -> Self {
        let time = |nanos: f64| Duration::from_nanos(nanos as u64);
        Self { name, compute: time(compute), exchange: time(exchange), sync: time(sync) }
    }
}

impl Estimate {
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
