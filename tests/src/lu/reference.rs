//! Dense matrices and textbook elimination, in `f64`.

use std::ops::{Index, IndexMut};

use tilekit::View;
use tilekit::lu::Pivoting;

use super::precision::Precision;

/// A row-major matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    /// The rows and the columns.
    pub shape: [usize; 2],
    /// The elements.
    pub values: Vec<f64>,
}

impl Index<[usize; 2]> for Matrix {
    type Output = f64;

    fn index(&self, [row, column]: [usize; 2]) -> &f64 {
        &self.values[row * self.shape[1] + column]
    }
}

impl IndexMut<[usize; 2]> for Matrix {
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut f64 {
        &mut self.values[row * self.shape[1] + column]
    }
}

impl<T: Precision> From<View<'_, T, 2>> for Matrix {
    fn from(view: View<T, 2>) -> Self {
        Self::from_fn(view.shape(), |row, column| view[[row, column]].into())
    }
}

impl Matrix {
    /// The matrix of `element(row, column)`.
    pub fn from_fn(shape: [usize; 2], mut element: impl FnMut(usize, usize) -> f64) -> Self {
        Self {
            shape,
            values: (0..shape[0] * shape[1])
                .map(|at| element(at / shape[1], at % shape[1]))
                .collect(),
        }
    }

    /// The elements, rounded.
    pub fn floats<T: Precision>(&self) -> Vec<T> {
        self.values.iter().map(|&value| T::round(value)).collect()
    }

    /// The matrix as a `T` holds it.
    pub fn rounded<T: Precision>(&self) -> Self {
        View::new(&self.floats::<T>(), self.shape).unwrap().into()
    }

    /// Ones on the diagonal, and zeros elsewhere.
    pub fn identity(order: usize) -> Self {
        Self::from_fn([order; 2], |row, column| f64::from(row == column))
    }

    /// The transpose.
    pub fn transposed(&self) -> Self {
        Self::from_fn([self.shape[1], self.shape[0]], |row, column| self[[column, row]])
    }

    /// The magnitudes.
    pub fn abs(&self) -> Self {
        Self { shape: self.shape, values: self.values.iter().map(|value| value.abs()).collect() }
    }

    /// The largest magnitude.
    pub fn largest(&self) -> f64 {
        self.values.iter().fold(0.0, |largest, value| value.abs().max(largest))
    }

    /// Whether nothing is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.is_finite())
    }

    /// The largest sum of a column's magnitudes.
    pub fn norm(&self) -> f64 {
        let sum = |column| (0..self.shape[0]).map(|row| self[[row, column]].abs()).sum();
        (0..self.shape[1]).map(sum).fold(0.0, f64::max)
    }

    /// The difference.
    pub fn minus(&self, other: &Self) -> Self {
        Self::from_fn(self.shape, |row, column| self[[row, column]] - other[[row, column]])
    }

    /// The product.
    pub fn times(&self, other: &Self) -> Self {
        let ([rows, depth], columns) = (self.shape, other.shape[1]);
        let mut values = vec![0.0; rows * columns];
        for (at, &factor) in self.values.iter().enumerate().filter(|(_, factor)| **factor != 0.0) {
            let (sums, terms) = (
                &mut values[at / depth * columns..][..columns],
                &other.values[at % depth * columns..],
            );
            // Several times faster than an iterator in the unoptimised builds that tests are.
            let mut column = 0;
            while column < columns {
                sums[column] += factor * terms[column];
                column += 1;
            }
        }
        Self { shape: [rows, columns], values }
    }

    /// The matrix after swapping each row `first + k` with row `pivots[k]`.
    pub fn swapped(&self, first: usize, pivots: &[u32]) -> Self {
        let mut order: Vec<usize> = (0..self.shape[0]).collect();
        (first..).zip(pivots).for_each(|(step, &row)| order.swap(step, row as usize));
        Self::from_fn(self.shape, |row, column| self[[order[row], column]])
    }

    /// L and U of packed factors whose first `steps` columns hold multipliers.
    pub fn split(&self, steps: usize) -> (Self, Self) {
        let in_lower = |row: usize, column: usize| column < row.min(steps);
        let lower = |row, column| {
            if in_lower(row, column) { self[[row, column]] } else { f64::from(row == column) }
        };
        let upper = |row, column| if in_lower(row, column) { 0.0 } else { self[[row, column]] };
        (Self::from_fn([self.shape[0]; 2], lower), Self::from_fn(self.shape, upper))
    }

    /// Applies step `column` of an elimination whose pivot is in `row`.
    pub fn eliminate(&mut self, row: usize, column: usize) {
        for below in row + 1..self.shape[0] {
            if self[[below, column]] != 0.0 {
                self[[below, column]] /= self[[row, column]];
                for right in column + 1..self.shape[1] {
                    self[[below, right]] -= self[[below, column]] * self[[row, right]];
                }
            }
        }
    }

    /// The packed factors of the rows from `first` on, their pivots, and the first zero pivot.
    pub fn factor(&self, first: usize, pivoting: Pivoting) -> (Self, Vec<u32>, Option<usize>) {
        let (mut factors, mut zero, [rows, columns]) = (self.clone(), None, self.shape);
        let mut pivots: Vec<u32> = (first as u32..rows as u32).take(columns).collect();
        for (step, row) in (first..rows).take(columns).enumerate() {
            if pivoting == Pivoting::Partial {
                let larger = |best: usize, other: usize| {
                    if factors[[other, step]].abs() > factors[[best, step]].abs() {
                        other
                    } else {
                        best
                    }
                };
                let best = (row..rows).fold(row, larger);
                pivots[step] = best as u32;
                (0..columns).for_each(|column| {
                    factors.values.swap(row * columns + column, best * columns + column)
                });
            }
            if factors[[row, step]] == 0.0 {
                zero.get_or_insert(step);
                if pivoting == Pivoting::None {
                    break;
                }
            }
            factors.eliminate(row, step);
        }
        (factors, pivots, zero)
    }

    /// The largest `|L[i,k]| · |U[k,j]|` in the first `steps` steps of packed factors.
    pub fn largest_product(&self, steps: usize) -> f64 {
        let product = |step: usize| {
            let lower =
                (step + 1..self.shape[0]).map(|row| self[[row, step]].abs()).fold(1.0, f64::max);
            lower
                * (step..self.shape[1]).map(|column| self[[step, column]].abs()).fold(0.0, f64::max)
        };
        (0..steps).map(product).fold(0.0, f64::max)
    }

    /// `‖P·A − L·U‖₁ / (n · ‖A‖₁ · ε)`, where this matrix is A and ε is the roundoff of `T`.
    pub fn residual<T: Precision>(&self, factors: &Self, pivots: &[u32], steps: usize) -> f64 {
        let (lower, upper) = factors.split(steps);
        self.swapped(0, pivots).minus(&lower.times(&upper)).norm()
            / self.norm()
            / (self.shape[1] as f64 * T::ROUNDING)
    }

    /// The largest `‖b − A·x‖₁ / (‖A‖₁ · ‖x‖₁ · ε)` of any right-hand side, or NaN.
    pub fn solve_residual<T: Precision>(&self, solutions: &Self, sides: &Self) -> f64 {
        let (residuals, norm) = (sides.minus(&self.times(solutions)), self.norm());
        let sum = |matrix: &Self, column| {
            (0..matrix.shape[0]).map(|row| matrix[[row, column]].abs()).sum::<f64>()
        };
        let ratio = |column| match sum(&residuals, column) {
            0.0 => 0.0,
            residual => (residual / norm / sum(solutions, column) / T::ROUNDING).abs(),
        };
        (0..sides.shape[1]).map(ratio).max_by(f64::total_cmp).unwrap_or(0.0)
    }

    /// The inverse of a square matrix, by elimination with pivoting.
    pub fn inverse(&self) -> Self {
        let ((factors, pivots, _), order) = (self.factor(0, Pivoting::Partial), self.shape[0]);
        let mut inverse = Self::identity(order).swapped(0, &pivots);
        let subtract = |inverse: &mut Self, row: usize, other: usize| {
            if factors[[row, other]] != 0.0 {
                (0..order).for_each(|column| {
                    inverse[[row, column]] -= factors[[row, other]] * inverse[[other, column]]
                });
            }
        };
        (0..order).for_each(|row| (0..row).for_each(|other| subtract(&mut inverse, row, other)));
        for row in (0..order).rev() {
            (row + 1..order).for_each(|other| subtract(&mut inverse, row, other));
            (0..order).for_each(|column| inverse[[row, column]] /= factors[[row, row]]);
        }
        inverse
    }

    /// `1 / (‖A‖₁ · ‖A⁻¹‖₁)`.
    pub fn rcond(&self) -> f64 {
        1.0 / self.norm() / self.inverse().norm()
    }
}
