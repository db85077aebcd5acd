//! Times a planned call on the command's threads.

use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::Result;
use tilekit::{Context, Profile, Progress};

use crate::files::tensor::zeroed;
use crate::flags::RunFlags;
use crate::progress;

/// What the runs of a planned call took.
pub struct Timing {
    /// The fastest run.
    pub seconds: f64,
    /// The steps of one more, instrumented run, if that was asked for.
    pub profile: Option<Profile>,
}

/// Runs `call` as often as the flags say.
pub fn time(
    flags: &RunFlags,
    scratch_bytes: usize,
    explain: bool,
    mut call: impl FnMut(&mut Context) -> tilekit::Result<()>,
) -> Result<Timing> {
    time_in_place(flags, scratch_bytes, explain, &mut (), |()| {}, |(), context| call(context))
}

/// Like [`time`], and calls `restore` on `data` before each run, off the clock.
pub fn time_in_place<D>(
    flags: &RunFlags,
    scratch_bytes: usize,
    explain: bool,
    data: &mut D,
    mut restore: impl FnMut(&mut D),
    mut call: impl FnMut(&mut D, &mut Context) -> tilekit::Result<()>,
) -> Result<Timing> {
    let pool = (flags.threads > 1)
        .then(|| rayon_core::ThreadPoolBuilder::new().num_threads(flags.threads.into()).build())
        .transpose()?;
    let mut scratch = zeroed::<u8>(scratch_bytes)?;
    let bar = progress::Bar::new("running");
    let monitor = |progress: Progress| {
        bar.show(progress.done, progress.total);
        ControlFlow::Continue(())
    };
    let mut run = |profile: Option<&mut Profile>| -> Result<f64> {
        let mut context = Context::new(&mut scratch);
        if let Some(pool) = &pool {
            context = context.executor(pool);
        }
        if bar.is_visible() {
            context = context.monitor(&monitor);
        }
        if let Some(profile) = profile {
            context = context.profile(profile);
        }
        restore(data);
        let start = Instant::now();
        call(data, &mut context)?;
        Ok(start.elapsed().as_secs_f64())
    };
    let mut timing = Timing { seconds: f64::INFINITY, profile: explain.then(Profile::default) };
    for _ in 0..flags.repeat.get() {
        timing.seconds = timing.seconds.min(run(None)?);
    }
    if explain {
        run(timing.profile.as_mut())?;
    }
    Ok(timing)
}
