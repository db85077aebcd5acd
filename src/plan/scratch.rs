//! Scratch that a caller, or a one-call form, owns.

use std::fmt;

use crate::schedule::zeroed;
use crate::{ArgumentError, Context, Options, Result};

/// Memory for the runs of any plans that need no more than its size. See [`Planned::scratch`](crate::Planned::scratch).
pub struct Scratch(Vec<u8>);

impl Scratch {
    /// So many bytes. The system maps their pages only when a run touches them.
    ///
    /// # Errors
    /// If memory is refused.
    pub fn new(bytes: usize) -> Result<Self> {
        zeroed(bytes).map(Self)
    }

    /// A context with this scratch. It runs on the calling thread until it is given an
    /// [`executor`](Context::executor).
    pub fn context(&mut self) -> Context<'_> {
        Context::new(&mut self.0)
    }

    /// The context of a one-call form, which takes its threads from the current rayon pool.
    pub(crate) fn one_call(&mut self, options: &Options) -> Result<Context<'_>> {
        let has_threads = cfg!(feature = "rayon") || options.threads == 1;
        let expected = "one, since the `rayon` feature is off";
        ArgumentError::check(has_threads, "threads", options.threads, expected)?;
        let context = self.context();
        #[cfg(feature = "rayon")]
        let context = context.executor(&crate::Rayon);
        Ok(context)
    }
}

impl fmt::Debug for Scratch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scratch").field("bytes", &self.0.len()).finish()
    }
}
