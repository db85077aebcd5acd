//! Jobs made of tilekit's vertices alone: no `std`, no allocation, and whatever threads the platform has.
//!
//! To use two cores on one vertex, split it into two parts and give each core its own.
#![no_std]

use tilekit_codelets::ctc::{
    self, Alpha, Beta, Block, Direction, Emissions, LogSoftmax, Meeting, Sweep,
};
use tilekit_codelets::encode::{EncodeOneHot, OutOfRange};
use tilekit_codelets::lu::{Lanes, Pivoting, Status};
use tilekit_codelets::{ArgumentError, Level, Split, View, ViewMut, Worker};

/// A job's outcome.
pub type Result<T = ()> = core::result::Result<T, ArgumentError>;

/// The platform's way to run two jobs at once.
pub trait TwoCores {
    /// Returns when both have.
    fn join(
        &self,
        first: impl FnOnce() -> Result + Send,
        second: impl FnOnce() -> Result + Send,
    ) -> Result;
}

/// Runs half of a vertex on each core. The second half needs `scratch` if the vertex has any.
fn halves(cores: &impl TwoCores, vertex: impl Split<Output = ()>, scratch: &mut [f32]) -> Result {
    let mut parts = vertex.split(Level::detect(), 2)?;
    let [first, second] = [parts.next(), parts.next()].map(|part| part.expect("there are two"));
    cores.join(|| first.run(&mut []), || second.run(scratch))
}

fn take<'a>(memory: &mut &'a mut [f32], len: usize) -> &'a mut [f32] {
    memory.split_off_mut(..len).expect("the memory is large enough")
}

/// The CTC loss of `[frames, classes]` logits, with class 0 as the blank. The cores share the softmax.
/// Then one runs forward through the early frames while the other runs backward through the late ones.
///
/// # Panics
/// If `memory` is too small.
pub fn ctc_loss(
    cores: &impl TwoCores,
    logits: View<f32, 2>,
    labels: &[u32],
    mut memory: &mut [f32],
) -> Result<f64> {
    let (level, [frames, classes], pairs) = (Level::detect(), logits.shape(), labels.len() + 1);
    let memory = &mut memory;
    let [peaks, sums, alpha, beta] =
        [frames, frames, ctc::row_len(pairs), ctc::row_len(pairs)].map(|len| take(memory, len));
    let temp = take(memory, ctc::softmax_len(classes));
    halves(cores, LogSoftmax::new(logits.into(), peaks, Some(sums), temp)?, memory)?;

    let block = |frames| Block::new(frames, labels, 0..pairs, classes, 0);
    let half =
        |direction, frames: core::ops::Range<usize>, row: &mut [f32], mut memory: &mut [f32]| {
            let (block, logits) = (block(frames.len())?, logits.slice(0, frames.clone()));
            let emissions = take(&mut memory, ctc::emissions_len(frames.len(), classes));
            Emissions::new(logits.into(), None, &peaks[frames], emissions)?
                .run(level, Worker::WHOLE);
            block.start_row(level, direction, row)?;
            let sweep = Sweep::new(block, emissions, row, None, memory)?;
            match direction {
                Direction::Forward => Alpha::new(sweep, None)?.run(level, Worker::WHOLE),
                Direction::Backward => Beta::new(sweep, None)?.run(level, Worker::WHOLE),
            }
            Ok(())
        };
    let (early, late) = memory.split_at_mut(memory.len() / 2);
    cores.join(
        || half(Direction::Forward, 0..frames / 2, alpha, early),
        || half(Direction::Backward, frames / 2..frames, beta, late),
    )?;

    let mut meeting = Meeting::new();
    meeting.add(level, block(frames)?, alpha, beta)?;
    Ok(meeting.total().map_or(f64::INFINITY, |total| ctc::sum_of_logs(sums) - total.ln()))
}

/// Factors `[batch, 4, 4]` matrices in place, half of them on each core.
pub fn factor_4x4(
    cores: &impl TwoCores,
    matrices: ViewMut<f32, 3>,
    pivots: &mut [[u32; 4]],
    statuses: &mut [Status],
) -> Result {
    let (pivots, [first, second]) = (pivots.as_flattened_mut(), &mut [[0.0; 256]; 2]);
    halves(cores, Lanes::new(None, matrices, pivots, statuses, Pivoting::Partial, first)?, second)
}

/// One-hot rows, half of them on each core.
pub fn one_hot(cores: &impl TwoCores, indices: &[u32], output: ViewMut<f32, 2>) -> Result {
    let classes = output.shape()[1];
    halves(
        cores,
        EncodeOneHot::new(indices.into(), classes, OutOfRange::Error, 0, output.into())?,
        &mut [],
    )
}

#[cfg(feature = "panic-handler")]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
