//! Keeps the latest plans, of all operations.

use std::any::Any;
use std::sync::{Arc, Mutex};

use pyo3::Python;
use tilekit::Options;

use crate::errors::{Result, Whole, natural, value_error};
use crate::runtime::{Needs, lock};

/// Enough for the three passes of every layer of a deep network.
const MOST_PLANS: usize = 512;

/// The latest is last. It is locked only under the GIL, so `fork` never finds it locked.
static PLANS: Mutex<Vec<Arc<dyn Any + Send + Sync>>> = Mutex::new(Vec::new());

pub struct Kept<K, P> {
    key: K,
    threads: usize,
    pub plan: P,
    pub needs: Needs,
}

/// The options for a caller's `threads`.
pub fn options(threads: Whole) -> Result<Options> {
    match natural("threads", threads)? {
        0 => Err(value_error("threads is 0, expected 1 or more")),
        threads => Ok(Options::new().threads(threads)),
    }
}

/// The plan that `make` gave for `key` before, or else a new one.
pub fn kept<K, P>(
    _under_gil: Python,
    key: K,
    options: &Options,
    make: impl FnOnce(&K, &Options) -> tilekit::Result<P>,
) -> Result<Arc<Kept<K, P>>>
where
    K: PartialEq + Send + Sync + 'static,
    P: tilekit::Planned + 'static,
{
    let mut plans = lock(&PLANS);
    let is_wanted = |kept: &Kept<K, P>| kept.key == key && kept.threads == options.threads;
    let entry = match plans.iter().rposition(|kept| kept.downcast_ref().is_some_and(is_wanted)) {
        Some(place) => plans.remove(place),
        None => {
            let plan = make(&key, options)?;
            Arc::new(Kept { key, threads: options.threads, needs: Needs::of(&plan), plan })
        }
    };
    if plans.len() == MOST_PLANS {
        plans.remove(0);
    }
    plans.push(entry.clone());
    Ok(entry.downcast().expect("it was chosen by its type"))
}
