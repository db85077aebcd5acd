//! Real matrices from the SuiteSparse collection.

use tilekit::lu::{self, Pivoting};
use tilekit::{Level, Options, View};
use tilekit_tests::data;
use tilekit_tests::lu::reference::Matrix;

/// Each matrix, with its first zero pivot without pivoting and with it.
const MATRICES: [(&str, Option<usize>, Option<usize>); 10] = [
    ("494_bus", None, None),
    ("bfwa62", None, None),
    ("cage5", None, None),
    ("lp_e226_transposed", Some(1), None),
    ("lp_share1b", Some(0), Some(45)),
    ("lund_a", None, None),
    ("olm500", None, None),
    ("pores_1", None, None),
    ("west0067", Some(0), None),
    ("west0479", Some(0), None),
];

fn read(name: &str) -> Matrix {
    let text = std::fs::read_to_string(data::path(&format!("matrices/{name}.mtx"))).unwrap();
    let numbers = |line: &str| {
        line.split_whitespace().map(|word| word.parse().unwrap()).collect::<Vec<f64>>()
    };
    let mut lines = text.lines().filter(|line| !line.starts_with('%')).map(numbers);
    let size = lines.next().unwrap();
    let mut matrix = Matrix::from_fn([size[0] as usize, size[1] as usize], |_, _| 0.0);
    for entry in lines {
        let (row, column, value) = (entry[0] as usize - 1, entry[1] as usize - 1, entry[2]);
        matrix[[row, column]] = value;
        if text.starts_with("%%MatrixMarket matrix coordinate real symmetric") {
            matrix[[column, row]] = value;
        }
    }
    matrix
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn residuals_are_small_and_zero_pivots_are_found() {
    for (name, unpivoted, pivoted) in MATRICES {
        let matrix = read(name).rounded::<f32>();
        let values = matrix.floats::<f32>();
        for (pivoting, zero) in [(Pivoting::None, unpivoted), (Pivoting::Partial, pivoted)] {
            for (level, threads) in Level::available().zip([1, 2].into_iter().cycle()) {
                let options = Options::new().level(level).threads(threads);
                let lu = lu::factor(View::new(&values, matrix.shape).unwrap(), pivoting, &options)
                    .unwrap();
                let steps =
                    zero.filter(|_| pivoting == Pivoting::None).unwrap_or(lu.pivots().len());
                let residual = matrix.residual::<f32>(&lu.factors().into(), lu.pivots(), steps);
                println!("{name}, pivoting {pivoting:?}, {level}: {residual:.5}");
                assert!(
                    residual < 1.0 && lu.status().zero_pivot() == zero,
                    "{name}, {level}: {residual}, {}",
                    lu.status()
                );
            }
        }
    }
}

#[test]
#[ignore = "needs TILEKIT_DATA"]
fn solves_inverses_and_estimates_are_accurate_in_both_types() {
    for (name, ..) in MATRICES {
        let matrix = read(name);
        if matrix.shape[0] == matrix.shape[1] {
            super::accuracy::check_matrix::<f32>(name, &matrix, &[Level::detect()]);
            super::accuracy::check_matrix::<f64>(name, &matrix, &[Level::detect()]);
        }
    }
}
