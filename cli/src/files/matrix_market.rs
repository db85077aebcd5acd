//! Matrix Market `.mtx` files.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nalgebra_sparse::io::{MatrixMarketScalar, load_coo_from_matrix_market_str};

use super::tensor::{Narrower, Tensor, Values, zeroed};

/// A few bytes can describe a vast sparse matrix, and it is made dense: at most 16,384 × 16,384.
const MAX_ELEMENTS: u64 = 1 << 28;

/// Reads a real, integer or pattern matrix as dense `f32`. Repeated entries add up.
pub fn read(path: &Path) -> Result<Tensor> {
    let text = super::read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
    super::about(path, || {
        let header =
            text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default().to_lowercase();
        let ["%%matrixmarket", "matrix", format, field, _] =
            header.split_whitespace().collect::<Vec<_>>()[..]
        else {
            bail!(
                "the first line is not a header such as `%%MatrixMarket matrix coordinate real general`"
            )
        };
        let text = screen(&text, format == "coordinate")?;
        match field {
            "integer" => dense(path, &text, |value: i128| value as f64),
            "pattern" => dense(path, &text, |()| 1.0),
            "complex" => bail!("the matrix is complex, expected real, integer or pattern"),
            _ => dense(path, &text, |value: f64| value),
        }
    })
}

/// Refuses the sizes and indices that would make the parser panic, and rewrites the blank lines
/// and comments that it has no place for. Every line keeps its number.
fn screen(text: &str, coordinates: bool) -> Result<String> {
    let (mut screened, mut has_header, mut has_size) =
        (String::with_capacity(text.len()), false, false);
    for (number, line) in (1..).zip(text.lines().map(str::trim)) {
        if !has_header {
            has_header = !line.is_empty();
            screened += &line.split_whitespace().collect::<Vec<_>>().join(" ");
        } else if line.is_empty() || line.starts_with('%') {
            screened += if has_size { "" } else { "%" };
        } else {
            if coordinates || !has_size {
                let mut words = line.split_whitespace().map(|word| word.parse::<u32>().ok());
                let sizes = words.next().flatten().zip(words.next().flatten());
                let (rows, columns) = sizes.filter(|_| has_size || words.all(|count| count.is_some())).with_context(|| {
                    let expected = if has_size { "a row and a column" } else { "the sizes" };
                    format!("line {number}: expected {expected} as whole numbers below 2³², separated by spaces")
                })?;
                ensure!(
                    has_size || u64::from(rows) * u64::from(columns) <= MAX_ELEMENTS,
                    "line {number}: a {rows} × {columns} matrix is past the limit of {MAX_ELEMENTS} elements"
                );
            }
            has_size = true;
            screened += line;
        }
        screened.push('\n');
    }
    Ok(screened)
}

fn dense<T: MatrixMarketScalar + Copy>(
    path: &Path,
    text: &str,
    widen: fn(T) -> f64,
) -> Result<Tensor> {
    let matrix = load_coo_from_matrix_market_str::<T>(text)
        .map_err(|error| anyhow!("{}", error.message().trim()))?;
    let mut values = zeroed::<f32>(matrix.nrows() * matrix.ncols())?;
    let mut narrower = Narrower::new(path);
    for (row, column, &value) in matrix.triplet_iter() {
        let element = &mut values[row * matrix.ncols() + column];
        let sum = f64::from(*element) + widen(value);
        *element = narrower.one(sum, format_args!("row {}, column {}", row + 1, column + 1))?;
    }
    Ok(Tensor { shape: vec![matrix.nrows(), matrix.ncols()], values: Values::F32(values) })
}
