//! What is to be factored or solved.

use super::Pivoting;

/// A factorization `P·A = L·U` of each of a batch of matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Params {
    /// The matrices.
    pub batch: usize,
    /// The rows of each, at most [`MAX_EXTENT`](super::MAX_EXTENT).
    pub rows: usize,
    /// The columns of each, at most [`MAX_EXTENT`](super::MAX_EXTENT).
    pub columns: usize,
    /// How pivots are chosen. The default is partial pivoting.
    pub pivoting: Pivoting,
    /// Whether each status reports [pivot growth](super::Status::growth). The default is not to.
    pub growth: bool,
}

impl Params {
    /// Partial pivoting, without a report of growth.
    pub fn new(batch: usize, rows: usize, columns: usize) -> Self {
        Self { batch, rows, columns, pivoting: Pivoting::Partial, growth: false }
    }

    /// Sets how pivots are chosen.
    #[must_use]
    pub fn pivoting(self, pivoting: Pivoting) -> Self {
        Self { pivoting, ..self }
    }

    /// Sets whether to report pivot growth, which takes one more pass over the factors.
    #[must_use]
    pub fn growth(self, growth: bool) -> Self {
        Self { growth, ..self }
    }

    /// The shape of the input and of the packed factors.
    #[inline]
    pub fn shape(&self) -> [usize; 3] {
        [self.batch, self.rows, self.columns]
    }

    /// The elimination steps of each matrix, which is how many pivots it has.
    #[inline]
    pub fn steps(&self) -> usize {
        self.rows.min(self.columns)
    }
}

/// The solution of `A·X = B` or `Aᵀ·X = B` for each of a batch of factored square matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct SolveParams {
    /// The matrices.
    pub batch: usize,
    /// The rows and columns of each, at most [`MAX_EXTENT`](super::MAX_EXTENT).
    pub order: usize,
    /// The right-hand sides of each, at most [`MAX_EXTENT`](super::MAX_EXTENT).
    pub columns: usize,
    /// Whether to solve with the transpose. The default is not to.
    pub transposed: bool,
}

impl SolveParams {
    /// `A·X = B`, where each `B` has `order` rows and `columns` columns.
    pub fn new(batch: usize, order: usize, columns: usize) -> Self {
        Self { batch, order, columns, transposed: false }
    }

    /// Sets whether to solve with the transpose.
    #[must_use]
    pub fn transposed(self, transposed: bool) -> Self {
        Self { transposed, ..self }
    }
}
