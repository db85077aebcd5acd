//! Matrix Market `.mtx` files, read a line at a time straight into the dense matrix.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;

use super::matrices::Number;
use super::tensor::{Narrower, zeroed};
use super::{MAX_TEXT_BYTES, decoded};
use crate::report::printable;

/// A few bytes can describe a vast sparse matrix, and it is made dense: at most 16,384 × 16,384.
const MAX_ELEMENTS: u64 = 1 << 28;
const MAX_LINE_BYTES: usize = 1 << 20;

/// The shape and the row-major elements of a real, integer or pattern matrix. Repeated entries add up.
pub fn read<T: Number>(
    path: &Path,
    is_gzipped: bool,
    mut narrower: Narrower,
) -> Result<([usize; 2], Vec<T>)> {
    let file = File::open(path)?;
    let bytes: Box<dyn Read> =
        if is_gzipped { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut lines = Lines {
        reader: BufReader::new(decoded(bytes)),
        line: Vec::new(),
        number: 0,
        bytes: 0,
        after_return: false,
    };
    let header = Header::parse(lines.next(false)?.unwrap_or_default())?;
    let sizes = lines.next(true)?.context("the file ends before the line of sizes")?;
    let mut entries =
        Entries::new(header, sizes).with_context(|| format!("line {}", lines.number))?;
    let ([rows, columns], expected) = (entries.shape, entries.left);
    let mut values = zeroed::<T>(rows * columns)?;
    while let Some(line) = lines.next(true)? {
        let mut add = |row: usize, column: usize, value: f64| -> Result<()> {
            let element = &mut values[row * columns + column];
            let place = format_args!("row {}, column {}", row + 1, column + 1);
            *element = T::read((*element).into() + value, &mut narrower, place)?;
            Ok(())
        };
        let added = entries.parse(line).and_then(|([row, column], value)| {
            add(row, column, value)?;
            header
                .mirror
                .filter(|_| row != column)
                .map_or(Ok(()), |sign| add(column, row, sign * value))
        });
        added.with_context(|| format!("line {}", lines.number))?;
    }
    ensure!(
        entries.left == 0,
        "{expected} entries required, but the file ends after {}",
        expected - entries.left
    );
    Ok((entries.shape, values))
}

/// Lines that end in LF, CRLF or CR.
struct Lines<R> {
    reader: R,
    line: Vec<u8>,
    number: usize,
    bytes: u64,
    after_return: bool,
}

impl<R: BufRead> Lines<R> {
    /// The next line that is not blank. With `skips_comments`, that is judged without what follows a `%`.
    fn next(&mut self, skips_comments: bool) -> Result<Option<&str>> {
        while self.read_line()? {
            if skips_comments && let Some(comment) = self.line.iter().position(|&byte| byte == b'%')
            {
                self.line.truncate(comment);
            }
            if !self.line.trim_ascii().is_empty() {
                return str::from_utf8(&self.line)
                    .map(Some)
                    .with_context(|| format!("line {} is not text", self.number));
            }
        }
        Ok(None)
    }

    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.number += 1;
        loop {
            let buffer = self.reader.fill_buf()?;
            let Some(&first) = buffer.first() else { return Ok(!self.line.is_empty()) };
            let start = usize::from(std::mem::take(&mut self.after_return) && first == b'\n');
            let end = buffer[start..]
                .iter()
                .position(|byte| b"\r\n".contains(byte))
                .map(|len| start + len);
            self.line.extend_from_slice(&buffer[start..end.unwrap_or(buffer.len())]);
            self.after_return = end.is_some_and(|end| buffer[end] == b'\r');
            let taken = end.map_or(buffer.len(), |end| end + 1);
            self.reader.consume(taken);
            self.bytes += taken as u64;
            ensure!(
                self.bytes <= MAX_TEXT_BYTES,
                "a text file may have at most {MAX_TEXT_BYTES} bytes"
            );
            if self.line.len() > MAX_LINE_BYTES
                && let Some(comment) = self.line.iter().position(|&byte| byte == b'%')
            {
                self.line.truncate(comment + 1);
            }
            ensure!(
                self.line.len() <= MAX_LINE_BYTES,
                "line {} is past the limit of {MAX_LINE_BYTES} bytes",
                self.number
            );
            if end.is_some() {
                return Ok(true);
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Real,
    Integer,
    Pattern,
}

#[derive(Clone, Copy)]
struct Header {
    has_coordinates: bool,
    field: Field,
    /// What an entry is multiplied by on the other side of the diagonal, if it stands there too.
    mirror: Option<f64>,
}

impl Header {
    fn parse(line: &str) -> Result<Self> {
        let lowered = line.trim_start().trim_start_matches('%').to_lowercase();
        let ["matrixmarket", "matrix", format, field, symmetry] =
            lowered.split_whitespace().collect::<Vec<_>>()[..]
        else {
            bail!(
                "the first line is not a header such as `%%MatrixMarket matrix coordinate real general`"
            )
        };
        let header = Self {
            has_coordinates: match format {
                "coordinate" => true,
                "array" => false,
                _ => {
                    bail!("the header's format is {}, expected coordinate or array", quoted(format))
                }
            },
            field: match field {
                "real" | "double" => Field::Real,
                "integer" | "unsigned-integer" => Field::Integer,
                "pattern" => Field::Pattern,
                _ => bail!("the matrix is {}, expected real, integer or pattern", quoted(field)),
            },
            mirror: match symmetry {
                "general" => None,
                "symmetric" | "hermitian" => Some(1.0),
                "skew-symmetric" => Some(-1.0),
                _ => bail!(
                    "the header's symmetry is {}, expected general, symmetric or skew-symmetric",
                    quoted(symmetry)
                ),
            },
        };
        ensure!(
            header.has_coordinates || header.field != Field::Pattern,
            "a pattern needs the format coordinate"
        );
        Ok(header)
    }

    fn is_skew(self) -> bool {
        self.mirror == Some(-1.0)
    }
}

/// What the lines after the sizes mean.
struct Entries {
    header: Header,
    shape: [usize; 2],
    left: u64,
    /// The row and the column of an array's next entry.
    next: [usize; 2],
    /// Whether the entries of a symmetric matrix lie below the diagonal, once one has been seen.
    are_below: Option<bool>,
}

impl Entries {
    fn new(header: Header, sizes: &str) -> Result<Self> {
        let sizes: Option<Vec<u64>> =
            sizes.split_whitespace().map(|word| word.parse::<u32>().ok().map(u64::from)).collect();
        let (rows, columns, left) = match (sizes.as_deref(), header.has_coordinates) {
            (Some(&[rows, columns, entries]), true) => (rows, columns, entries),
            (Some(&[rows, columns]), false) if header.mirror.is_none() => {
                (rows, columns, rows * columns)
            }
            (Some(&[rows, columns]), false) => {
                (rows, columns, rows * (rows + 1) / 2 - rows * u64::from(header.is_skew()))
            }
            (_, true) => bail!(
                "expected the rows, columns and entries as whole numbers below 2³², separated by spaces"
            ),
            (_, false) => bail!(
                "expected the rows and columns as whole numbers below 2³², separated by spaces"
            ),
        };
        ensure!(
            rows * columns <= MAX_ELEMENTS,
            "a {rows} × {columns} matrix is past the limit of {MAX_ELEMENTS} elements"
        );
        ensure!(
            header.mirror.is_none() || rows == columns,
            "a symmetric matrix cannot be {rows} × {columns}"
        );
        Ok(Self {
            header,
            shape: [rows as usize, columns as usize],
            left,
            next: [header.is_skew().into(), 0],
            are_below: None,
        })
    }

    /// The row and the column, counted from zero, and the value.
    fn parse(&mut self, line: &str) -> Result<([usize; 2], f64)> {
        self.left = self
            .left
            .checked_sub(1)
            .context("there are more entries than the line of sizes allows")?;
        let (mut words, Header { has_coordinates, field, mirror }) =
            (line.split_whitespace(), self.header);
        let [row, column] =
            if has_coordinates { self.coordinates(&mut words)? } else { self.advance() };
        let value = if field == Field::Pattern {
            1.0
        } else {
            number(words.next().context("the value is missing")?, field)?
        };
        if let Some(word) = words.next() {
            bail!("{} follows the entry, and each entry needs a line of its own", quoted(word));
        }
        if mirror.is_some() && row != column {
            let is_below = row > column;
            ensure!(
                *self.are_below.get_or_insert(is_below) == is_below,
                "a symmetric file lists one triangle, and this entry is in the other; if both are listed, the header should say general"
            );
        }
        ensure!(
            !self.header.is_skew() || row != column || value == 0.0,
            "the diagonal of a skew-symmetric matrix is zero, not {value}"
        );
        Ok(([row, column], value))
    }

    fn coordinates<'a>(&self, words: &mut impl Iterator<Item = &'a str>) -> Result<[usize; 2]> {
        let mut index = || words.next()?.parse::<usize>().ok();
        let (row, column) = index()
            .zip(index())
            .context("expected a row and a column as whole numbers, separated by spaces")?;
        let [rows, columns] = self.shape;
        ensure!(
            (1..=rows).contains(&row) && (1..=columns).contains(&column),
            "row {row}, column {column} is out of bounds: they count from 1 in a {rows} × {columns} matrix"
        );
        Ok([row - 1, column - 1])
    }

    /// An array goes down each column, from the diagonal if it is symmetric.
    fn advance(&mut self) -> [usize; 2] {
        let [row, column] = self.next;
        let top = if self.header.mirror.is_some() {
            column + 1 + usize::from(self.header.is_skew())
        } else {
            0
        };
        self.next = if row + 1 < self.shape[0] { [row + 1, column] } else { [top, column + 1] };
        [row, column]
    }
}

fn number(word: &str, field: Field) -> Result<f64> {
    // Fortran writes the exponent of a double with a D.
    let parsed = word.parse().or_else(|_| word.replace(['d', 'D'], "e").parse());
    let value: f64 =
        parsed.ok().with_context(|| format!("{} is not a number such as -1.5e3", quoted(word)))?;
    ensure!(
        field == Field::Real || value.fract() == 0.0,
        "{} is not whole, and the header says integer",
        quoted(word)
    );
    Ok(value)
}

/// The start of a word, for a message.
fn quoted(word: &str) -> String {
    format!("`{}`", printable(&word.chars().take(40).collect::<String>()))
}
