//! Operands packed so that the columns of a panel lie together: weights, or a result's gradient.

use std::ops::Range;

use tilekit_codelets::{ArgumentError, Floats, ViewMut};

use super::copies::{copy, zero};
use super::lowering::Lowering;
use crate::arrays::lens;
use crate::sizes::product;

/// The shape `[repeat, panel, four axes, lane]` that holds `ranges` of `[repeat, four axes, column]`.
pub(super) fn panel_shape(ranges: &[Range<usize>; 6], width: usize) -> [usize; 7] {
    let [repeats, a, b, c, d, columns] = lens(ranges);
    [repeats, columns.div_ceil(width), a, b, c, d, width]
}

/// The start of `buffer` as an array of `shape`.
pub(super) fn dense<const N: usize>(
    buffer: &mut [f32],
    shape: [usize; N],
) -> Result<ViewMut<'_, f32, N>, ArgumentError> {
    ArgumentError::check_length("scratch", buffer.len(), product(&shape))?;
    ViewMut::new(&mut buffer[..product(&shape)], shape)
}

/// Packs `from` into `panels`, with zeros past the last column.
pub(super) fn pack(
    lowering: &Lowering,
    from: Floats<'_, 6>,
    flip: [bool; 6],
    panels: ViewMut<'_, f32, 7>,
) -> Result<(), ArgumentError> {
    let width = lowering.panel_width;
    let (full, rest) = (from.shape()[5] / width, from.shape()[5] % width);
    let (whole, tail) = from.split_at(5, full * width);
    let (to, last) = panels.split_at(1, full);
    let whole = whole.split_axis::<7>(5, [full, width]).permute([0, 5, 1, 2, 3, 4, 6]);
    let [_, a, b, c, d, _] = flip;
    copy(lowering.level, whole, to.into(), [false, false, a, b, c, d, false])?;
    if rest > 0 {
        let mut last = last.index_axis::<6>(1, 0);
        zero(lowering.level, last.reborrow().into())?;
        copy(lowering.level, tail, last.slice(5, 0..rest).into(), flip)?;
    }
    Ok(())
}
