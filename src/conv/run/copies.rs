//! Copies, clears and adds whole arrays, with the vertices that do so.

use tilekit_codelets::conv::{Rearrange, Reduce};
use tilekit_codelets::{ArgumentError, Floats, FloatsMut, Level, View, Worker};

pub(crate) fn copy<const N: usize>(
    level: Level,
    from: Floats<'_, N>,
    to: FloatsMut<'_, N>,
    flip: [bool; N],
) -> Result<(), ArgumentError> {
    if !to.is_empty() {
        Rearrange::new(from, to, flip)?.run(level, Worker::WHOLE);
    }
    Ok(())
}

pub(crate) fn add(level: Level, terms: &[f32], total: &mut [f32]) -> Result<(), ArgumentError> {
    Reduce::new(View::from(terms).insert_axes(0), total)?.run(level, Worker::WHOLE);
    Ok(())
}

pub(crate) fn zero(level: Level, to: FloatsMut<'_, 6>) -> Result<(), ArgumentError> {
    if to.is_empty() {
        return Ok(());
    }
    copy(level, View::strided(&[0f32], to.shape(), [0; 6])?.into(), to, [false; 6])
}
