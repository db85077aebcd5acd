//! The implicit matrix product of dense and pointwise convolution.

use super::ahead::Ahead;
use super::bands;
use super::contraction::{Contraction, Start, check_dense_rows};
use super::sink::fuses_into;
use crate::split::{Border, Division, Split};
use crate::{ArgumentError, Level, View, ViewMut, Worker};

/// `sums[g, r, c] = start + Σ_d source[g, r, d] · panels[g, c / W, d, c % W]`.
///
/// The row `r` and the term `d` each stand for four axes. In the forward pass and the input
/// gradient, rows are `[batch, field…]` and terms are input channels and taps; in the weight
/// gradient they change places. Columns `c` are output channels, and `g` is the group.
///
/// Terms are summed in index order, in blocks that depend on the panels alone. Workers share the
/// rows, or the groups where those are more.
#[derive(Debug)]
pub struct Direct<'a>(Contraction<'a>);

impl<'a> Direct<'a> {
    /// Takes `source` as `[g, r, r, r, r, d, d, d, d]` with any strides, `panels` as
    /// `[g, ⌈c / W⌉, d, d, d, d, W]` and `sums` as `[g, r, r, r, r, c]`. What the last panel holds
    /// past the columns has no effect.
    ///
    /// # Errors
    /// If the shapes disagree, `W` is not a multiple of [`PANEL_GRAIN`](super::PANEL_GRAIN), or the
    /// last axis of `panels`, `sums` or the bias has gaps.
    pub fn new(
        source: View<'a, f32, 9>,
        panels: View<'a, f32, 7>,
        start: Start<'a>,
        sums: ViewMut<'a, f32, 6>,
    ) -> Result<Self, ArgumentError> {
        check_dense_rows("sums", sums.has_dense_rows())?;
        Contraction::new(source, panels, start, sums).map(Self)
    }

    fuses_into!(0, sink);

    /// Has the vertex fetch these lines into the cache while it computes.
    #[doc(hidden)]
    pub fn fetching(mut self, ahead: [Ahead; 2]) -> Self {
        self.0.ahead = ahead;
        self
    }

    /// Has the vertex sum `terms` terms at a time, one at least, and then add those sums. That is
    /// slower, but a short chain of additions gathers less rounding error.
    #[doc(hidden)]
    pub fn in_chains_of(mut self, terms: usize) -> Self {
        self.0.chain = terms.max(1);
        self
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        // SAFETY: `new` checked that the columns of the sums are dense.
        unsafe { bands::run::<false>(&self.0, level, worker) }
    }
}

impl Split for Direct<'_> {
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
