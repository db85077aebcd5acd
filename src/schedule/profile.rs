//! The measured time of each step of a run.

use std::fmt;
use std::time::Duration;

/// The time of each line of a program. See [`Context::profile`](crate::Context::profile).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The steps, in the order that the program prints them.
    pub steps: Vec<StepTime>,
}

/// The time of one line of a program.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepTime {
    /// How many repeats and stages enclose the step.
    pub depth: usize,
    /// What the step is.
    pub name: String,
    /// Its wall time over all repetitions, with that of the steps within it.
    pub time: Duration,
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("measured time")?;
        for StepTime { depth, name, time } in &self.steps {
            write!(f, "\n{time:>12.1?}  {:indent$}{name}", "", indent = 2 * depth)?;
        }
        Ok(())
    }
}
