//! Convolution with one group in each vector lane.

use super::ahead::Ahead;
use super::bands;
use super::contraction::{Contraction, PANEL_GRAIN, Start, check_dense_rows};
use super::sink::fuses_into;
use crate::split::{Border, Division, Split};
use crate::{ArgumentError, Level, View, ViewMut, Worker};

/// `sums[m, r, c] = start + Σ_d source[m, r, d, c] · panels[m, c / W, d, c % W]`.
///
/// It is [`Direct`](super::Direct) with a source of its own for each column `c`, which is a group.
/// `m` counts the output channels of a group: the depthwise multiplier. Groups may have several
/// input channels, among the terms or the rows.
#[derive(Debug)]
pub struct Depthwise<'a>(Contraction<'a>);

impl<'a> Depthwise<'a> {
    /// Takes the operands of [`Direct::new`](super::Direct::new), except that `source` has a last
    /// axis of the columns rounded up to [`PANEL_GRAIN`]. What it holds past them has no effect.
    ///
    /// # Errors
    /// As [`Direct::new`](super::Direct::new), or if that axis has gaps or another extent.
    pub fn new(
        source: View<'a, f32, 10>,
        panels: View<'a, f32, 7>,
        start: Start<'a>,
        sums: ViewMut<'a, f32, 6>,
    ) -> Result<Self, ArgumentError> {
        let mut shape = source.shape();
        shape[9] = sums.shape()[5].div_ceil(PANEL_GRAIN).max(1).saturating_mul(PANEL_GRAIN);
        ArgumentError::check_shape("source", source.shape(), shape)?;
        check_dense_rows("source", source.has_dense_rows())?;
        check_dense_rows("sums", sums.has_dense_rows())?;
        Contraction::new(source.index_axis(9, 0), panels, start, sums).map(Self)
    }

    fuses_into!(0, sink);

    /// Has the vertex fetch these lines into the cache while it computes.
    #[doc(hidden)]
    pub fn fetching(mut self, ahead: [Ahead; 2]) -> Self {
        self.0.ahead = ahead;
        self
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        // SAFETY: `new` checked the sums, and borrowed the padded columns of the source.
        unsafe { bands::run::<true>(&self.0, level, worker) }
    }
}

impl Split for Depthwise<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, _: usize) -> Division {
        self.0.division(&self.0.rows)
    }

    fn cut(self, border: Border) -> (Self, Self) {
        let (first, later) = self.0.cut(border);
        (Self(first), Self(later))
    }
}
