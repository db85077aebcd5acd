//! The measured time of each step of a run.

use std::fmt;
use std::time::{Duration, Instant};

use super::program::Line;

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

/// Charges the time between the ends of two compute sets to the later one.
pub(super) struct Clock {
    last_lap: Instant,
    times: Vec<Duration>,
}

impl Clock {
    pub(super) fn new(lines: usize) -> Self {
        Self { times: vec![Duration::ZERO; lines], last_lap: Instant::now() }
    }

    pub(super) fn lap(&mut self, line: usize) {
        let now = Instant::now();
        self.times[line] += now - std::mem::replace(&mut self.last_lap, now);
    }

    /// Appends each line's time, with that of its body. `outline` has the lines' depths and texts.
    pub(super) fn record(
        &self,
        lines: &[Line],
        outline: Vec<(usize, String)>,
        profile: &mut Profile,
    ) {
        for (index, (depth, name)) in outline.into_iter().enumerate() {
            let body = if let Line::Repeat { body, .. } = lines[index] { body } else { 0 };
            profile.steps.push(StepTime {
                depth,
                name,
                time: self.times[index..=index + body].iter().sum(),
            });
        }
    }
}
