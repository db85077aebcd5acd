//! The progress bar of a long job.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Shorter jobs show no bar.
const DELAY: Duration = Duration::from_millis(500);

/// A bar on stderr, if that is a terminal. It clears itself when dropped.
pub struct Bar(ProgressBar);

impl Bar {
    pub fn new(activity: &'static str) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {percent:>3}% {elapsed}")
            .expect("the template is valid");
        Self(
            ProgressBar::no_length()
                .with_style(style)
                .with_message(activity)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn is_visible(&self) -> bool {
        !self.0.is_hidden()
    }

    pub fn show(&self, done: u64, total: u64) {
        if self.0.elapsed() > DELAY {
            self.0.update(|state| {
                state.set_len(total);
                state.set_pos(done);
            });
        }
    }
}
