//! What the one-call form of every operation runs with.

use crate::schedule::zeroed;
use crate::{ArgumentError, Context, Options, Result};

/// Scratch that lasts for one run.
pub(crate) struct FreshScratch(Vec<u8>);

impl FreshScratch {
    pub(crate) fn new(bytes: usize, options: &Options) -> Result<Self> {
        let has_threads = cfg!(feature = "rayon") || options.threads == 1;
        let expected = "one, since the `rayon` feature is off";
        ArgumentError::check(has_threads, "threads", options.threads, expected)?;
        Ok(Self(zeroed(bytes)?))
    }

    /// A context with this scratch and the current rayon pool.
    pub(crate) fn context(&mut self) -> Context<'_> {
        let context = Context::new(&mut self.0);
        #[cfg(feature = "rayon")]
        let context = context.executor(&crate::Rayon);
        context
    }
}
