//! Operands packed so that the columns of a panel lie together: weights, or a result's gradient.

use tilekit_codelets::conv::{Rearrange, WinogradWeights};

use super::winograd::pack_taps;
use crate::arrays::whole;
use crate::conv::plan::axes::{Axes, COLUMN, Ranges};
use crate::conv::plan::buffers::padded_shape;
use crate::conv::plan::cost::ELEMENT_NANOS;
use crate::conv::plan::lowering::Lowering;
use crate::conv::plan::problem::Subproblem;
use crate::plan::sizes::product;
use crate::schedule::{Set, TileResult};
use crate::{ArgumentError, Floats, View, ViewMut};

/// The places of the panel and of the lane among the axes of packed panels.
pub(super) const PANEL: usize = 1;
const LANE: usize = 6;

/// The start of `buffer` as an array of `shape`.
pub(crate) fn dense<const N: usize>(
    buffer: &mut [f32],
    shape: [usize; N],
) -> Result<ViewMut<'_, f32, N>, ArgumentError> {
    ArgumentError::check_length("scratch", buffer.len(), product(&shape))?;
    ViewMut::new(&mut buffer[..product(&shape)], shape)
}

/// The sums for `ranges` at the start of `buffer`, each row on a cache line's boundary.
pub(super) fn sums_view<'a>(
    buffer: &'a mut [f32],
    ranges: &Ranges,
) -> Result<ViewMut<'a, f32, 6>, ArgumentError> {
    Ok(dense(buffer, padded_shape(ranges))?.slice(COLUMN, 0..ranges.column.len()))
}

/// Packs `region` of all the `weights` into the corner of `buffer`, an array of `shape`.
pub(crate) fn pack_weights(
    lowering: &Lowering,
    region: &Subproblem,
    weights: Floats<'_, 6>,
    (buffer, shape): (&mut [f32], [usize; 7]),
    set: &mut Set,
) -> TileResult {
    let weights = weights.region(lowering.in_weights(region).into_array());
    let panels = dense(buffer, shape)?.region(whole(lowering.packed_shape(region)));
    let run = &mut |vertex: Rearrange<'_>, nanos| set.split(vertex, lowering.level, nanos);
    if !lowering.method().is_winograd() {
        return pack(weights, lowering.weight_flips(), panels, run);
    }
    pack_taps(lowering, weights, panels, run)?;
    let taps =
        dense(buffer, [shape[0] / lowering.points(), lowering.points(), product(&shape[1..])])?;
    let nanos = taps.len() as f64 * ELEMENT_NANOS;
    set.split(WinogradWeights::new(taps, lowering.tiles())?, lowering.level, nanos)
}

/// Packs `from` into `panels`, with zeros past the last column. `run` gets each vertex and its time.
pub(super) fn pack(
    from: Floats<'_, 6>,
    flip: Axes<bool>,
    panels: ViewMut<'_, f32, 7>,
    run: &mut dyn FnMut(Rearrange, f64) -> TileResult,
) -> TileResult {
    let (width, columns) = (panels.shape()[LANE], from.shape()[COLUMN]);
    let (full, rest) = (columns / width, columns % width);
    let (whole, tail) = from.split_at(COLUMN, full * width);
    let (to, last) = panels.split_at(PANEL, full);
    let nanos = |elements: usize| elements as f64 * ELEMENT_NANOS;
    if !to.is_empty() {
        let order = Axes::from([0, 1, 2, 3, 4, COLUMN + 1]).panelled(COLUMN);
        let whole = whole.split_axis::<7>(COLUMN, [full, width]).permute(order);
        run(Rearrange::new(whole, to.into(), flip.panelled(false))?, nanos(whole.len()))?;
    }
    if rest > 0 && !last.is_empty() {
        let mut last = last.index_axis::<6>(PANEL, 0);
        let zeros = View::strided(&[0f32], last.shape(), [0; 6])?;
        run(Rearrange::new(zeros.into(), last.reborrow().into(), [false; 6])?, nanos(zeros.len()))?;
        run(
            Rearrange::new(tail, last.slice(COLUMN, 0..rest).into(), flip.into_array())?,
            nanos(tail.len()),
        )?;
    }
    Ok(())
}
