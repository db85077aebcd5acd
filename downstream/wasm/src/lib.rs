//! CTC loss and decoding for JavaScript, which writes the inputs into buffers that it gets from here.

use std::slice;

use tilekit::beam::{self, Config};
use tilekit::ctc::{self, Batch, Job, LossOptions, Params, Plan, Targets};
use tilekit::{Options, Result, View};

/// `len` zeroed 32-bit words that live as long as the module.
#[unsafe(no_mangle)]
pub extern "C" fn allocate(len: usize) -> *mut u32 {
    vec![0; len].leak().as_mut_ptr()
}

/// The loss of `[frames, classes]` logits, which their gradient replaces. NaN for a refused argument.
///
/// # Safety
/// The pointers must be distinct results of [`allocate`], with at least these lengths.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ctc_loss(
    logits: *mut f32,
    frames: usize,
    classes: usize,
    labels: *const u32,
    count: usize,
) -> f32 {
    // SAFETY: the caller vouches for both buffers.
    let (logits, labels) = unsafe {
        (slice::from_raw_parts_mut(logits, frames * classes), slice::from_raw_parts(labels, count))
    };
    let mut run = || -> Result<f32> {
        let (scores, frames, count) = (View::new(logits, [frames, 1, classes])?, [frames], [count]);
        let batch = Batch::new(scores, &frames, Targets::Concatenated(labels), &count);
        let (loss, gradient) =
            ctc::loss_and_gradient(&batch, &LossOptions::new(), &Options::new())?;
        logits.copy_from_slice(&gradient);
        Ok(loss.losses[0])
    };
    run().unwrap_or(f32::NAN)
}

/// Writes the most probable tokens of `[frames, classes]` logits, and gives their number, or −1.
///
/// # Safety
/// The pointers must be distinct results of [`allocate`], and `tokens` must have room for `frames`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn decode(
    logits: *const f32,
    frames: usize,
    classes: usize,
    width: usize,
    tokens: *mut u32,
) -> isize {
    // SAFETY: the caller vouches for both buffers.
    let (logits, tokens) = unsafe {
        (slice::from_raw_parts(logits, frames * classes), slice::from_raw_parts_mut(tokens, frames))
    };
    let mut run = || -> Result<Option<usize>> {
        let decoded = beam::decode(
            View::new(logits, [frames, classes])?,
            &Config::new(width),
            None,
            &Options::new(),
        )?;
        let Some(best) = decoded.hypotheses.first() else { return Ok(None) };
        tokens.iter_mut().zip(best.ids()).for_each(|(token, id)| *token = id);
        Ok(Some(best.ids().count()))
    };
    run().ok().flatten().map_or(-1, |count| count as isize)
}

/// The scratch that a gradient of this size takes, in bytes, or −1 if it cannot be planned.
#[unsafe(no_mangle)]
pub extern "C" fn scratch_bytes(
    frames: usize,
    batch: usize,
    classes: usize,
    labels: usize,
) -> isize {
    let plan =
        Plan::new(&Params::new(Job::Gradient, [frames, batch, classes], labels), &Options::new());
    plan.map_or(-1, |plan| plan.scratch_bytes() as isize)
}
