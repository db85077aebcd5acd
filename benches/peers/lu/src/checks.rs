//! Checks each library's results against its input, in quadratic time. Matrices are column-major.

use others::{Number, Shape};

/// Checks `L·U·x = P·A·x` for one vector.
pub fn factors<T: Number>(
    name: &str,
    Shape { rows, columns, .. }: Shape,
    matrix: &[T],
    (factors, order): (Vec<T>, Vec<usize>),
) {
    let at = |data: &[T], row: usize, column: usize| -> f64 { data[column * rows + row].into() };
    let x: Vec<f64> = (0..columns).map(|index| (index as f64 + 1.0).sin()).collect();
    let (mut upper, mut errors) = (vec![0.0; rows], vec![0.0; rows]);
    for column in 0..columns {
        (0..=column).for_each(|row| upper[row] += at(&factors, row, column) * x[column]);
    }
    for column in 0..columns {
        (column + 1..rows).for_each(|row| errors[row] += at(&factors, row, column) * upper[column]);
        (0..rows).for_each(|row| errors[row] -= at(matrix, order[row], column) * x[column]);
    }
    for (error, upper) in errors.iter().zip(upper) {
        assert!(
            (error + upper).abs() < 100.0 * T::EPSILON * columns as f64,
            "{name}, {rows} × {columns}: off by {}",
            error + upper
        );
    }
}

/// Checks that each residual is small beside the matrix and its solution.
pub fn solutions<T: Number>(name: &str, order: usize, matrix: &[T], sides: &[T], solutions: &[T]) {
    let norm = |values: &[T]| values.iter().map(|&value| value.into().abs()).sum::<f64>();
    let matrix_norm = matrix.chunks(order).map(norm).fold(0.0, f64::max);
    for (side, solution) in sides.chunks(order).zip(solutions.chunks(order)) {
        let mut residual: Vec<f64> = side.iter().map(|&value| value.into()).collect();
        for (column, &x) in matrix.chunks(order).zip(solution) {
            residual
                .iter_mut()
                .zip(column)
                .for_each(|(rest, &value)| *rest -= value.into() * x.into());
        }
        let ratio = residual.iter().map(|rest| rest.abs()).sum::<f64>()
            / (matrix_norm * norm(solution) * T::EPSILON);
        assert!(ratio < 100.0, "{name}, order {order}: the residual ratio is {ratio}");
    }
}
