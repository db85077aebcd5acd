//! The one-hot vertex with any on and off values.

use core::ops::Range;

use bytemuck::Pod;

use super::indices::{BATCH, check_classes};
use super::short_rows::ShortRows;
use super::stream::{BYPASS_BYTES, LINE, stream_fill};
use super::{Indices, OutOfRange, ScalarsMut, Value};
use crate::split::{Border, Division, Part, Parts, Split};
use crate::{ArgumentError, Level, ViewMut, Worker};

/// The axes of the output that workers share.
const ROWS: usize = 0;
const CLASSES: usize = 1;

/// The bytes that are filled with off before their on values follow, still in the first-level cache.
const BLOCK_BYTES: usize = 16 << 10;

/// With rows this long, on values touch few cache lines. One fill of everything is then faster,
/// since `memset` clears a range larger than the cache at three times the speed of smaller ones.
const SPARSE_BYTES: usize = 1 << 10;

/// Writes a window of the classes of a one-hot encoding.
///
/// The output is `[rows, window]`, or `[rows, window, inner]` when the classes are not the last
/// axis. Element `[r, c, i]` is on if index `r · inner + i` names class `first_class + c`, and
/// otherwise off. Any strides work; those that keep a row in one piece are fast.
///
/// Workers share the rows, or the classes when there are fewer rows than workers.
#[derive(Debug)]
pub struct EncodeOneHotCustomValues<'a> {
    labels: Labels<'a>,
    /// The bits of on and off.
    values: [u64; 2],
    output: ScalarsMut<'a>,
}

#[derive(Clone, Copy, Debug)]
struct Labels<'a> {
    indices: Indices<'a>,
    classes: u32,
    wrap: bool,
    first_class: u32,
}

impl<'a> EncodeOneHotCustomValues<'a> {
    /// Checks the arguments. `classes` counts all of them, within the window or not.
    ///
    /// # Errors
    /// If the counts of indices and rows differ, the window ends after the last class, there are
    /// more than `u32::MAX` classes, the output's type does not take `on` or `off`, or
    /// `out_of_range` refuses an index.
    pub fn new(
        indices: Indices<'a>,
        classes: usize,
        out_of_range: OutOfRange,
        on: Value,
        off: Value,
        first_class: usize,
        output: ScalarsMut<'a>,
    ) -> Result<Self, ArgumentError> {
        let [rows, window, inner] = output.shape();
        ArgumentError::check_shape("indices", [indices.len()], [rows.saturating_mul(inner)])?;
        ArgumentError::check_limit("first_class", first_class, classes)?;
        ArgumentError::check_limit("the window's width", window, classes - first_class)?;
        let values =
            [on.to_bits(output.scalar_type(), "on")?, off.to_bits(output.scalar_type(), "off")?];
        if out_of_range == OutOfRange::Error {
            indices.check(classes)?;
        }
        let (classes, wrap) = (check_classes(classes)?, out_of_range == OutOfRange::Wrap);
        let labels = Labels { indices, classes, wrap, first_class: first_class as u32 };
        Ok(Self { labels, values, output })
    }

    /// Writes one worker's share of the output.
    #[allow(clippy::unnecessary_cast, reason = "one of the types of bits is u64")]
    pub fn run(&mut self, level: Level, worker: Worker) {
        let [rows, window, inner] = self.output.shape();
        let (division, mut own) = (self.division(level, worker.count()), [0..rows, 0..window]);
        own[division.axis] = division.share(worker);
        let (labels, [rows, window]) = (self.labels.within(&own, inner), own);
        let output = self.output.reborrow().region([rows, window, 0..inner]);
        if !output.is_empty() {
            with_bits!(output.scalar_type(), |B| {
                encode(level, labels, self.values.map(|bits| bits as B), output.bits());
            });
        }
    }

    /// Splits the rows into `rows` parts, and the classes of each into `classes`. Neither is zero.
    #[doc(hidden)]
    pub fn split_both_ways(
        self,
        level: Level,
        rows: usize,
        classes: usize,
    ) -> impl Iterator<Item = Part<Self>> + Send {
        // Where there is room, parts that share a row meet at the edge of a cache line.
        let grain = if self.output.shape()[CLASSES] / classes >= LINE { LINE } else { 1 };
        let (by_rows, by_classes) = (self.by_rows(), self.by_classes(grain));
        Parts::new(self, level, by_rows, rows)
            .flat_map(move |part| Parts::new(part.into_vertex(), level, by_classes, classes))
    }

    fn by_rows(&self) -> Division {
        Division::new(self.output.shape()[ROWS], 1).along(ROWS)
    }

    fn by_classes(&self, grain: usize) -> Division {
        Division::new(self.output.shape()[CLASSES], grain).along(CLASSES)
    }
}

impl Split for EncodeOneHotCustomValues<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, workers: usize) -> Division {
        if self.output.shape()[ROWS] >= workers {
            self.by_rows()
        } else {
            self.by_classes(level.lanes())
        }
    }

    fn cut(self, Border { axis, at, .. }: Border) -> (Self, Self) {
        let [rows, window, inner] = self.output.shape();
        let (first, later) = match axis {
            ROWS => ([0..at, 0..window], [at..rows, 0..window]),
            _ => ([0..rows, 0..at], [0..rows, at..window]),
        };
        let (output, later_output) = self.output.split_at(axis, at);
        (
            Self { labels: self.labels.within(&first, inner), output, ..self },
            Self { labels: self.labels.within(&later, inner), output: later_output, ..self },
        )
    }
}

impl Labels<'_> {
    /// Those of some rows and a part of the window.
    fn within(self, [rows, window]: &[Range<usize>; 2], inner: usize) -> Self {
        let indices = self.indices.slice(rows.start * inner..rows.end * inner);
        Self { indices, first_class: self.first_class + window.start as u32, ..self }
    }

    /// Calls `visit` with batches of the classes at `positions`, and the count of those before.
    fn for_each_batch(&self, positions: Range<usize>, visit: &mut dyn FnMut(usize, &[u32])) {
        let mut buffer = [0; BATCH];
        for start in positions.clone().step_by(BATCH) {
            let buffer = &mut buffer[..BATCH.min(positions.end - start)];
            let classes = self.indices.classes(start, self.classes, self.wrap, buffer);
            visit(start - positions.start, classes);
        }
    }
}

fn encode<T: Pod>(level: Level, labels: Labels, values: [T; 2], mut output: ViewMut<T, 3>) {
    let [rows, window, inner] = output.shape();
    let mut compared = 0..0;
    if let Some(dense) = output.reborrow().into_slice().filter(|_| inner == 1)
        && let Some(short) = ShortRows::new(level, labels.first_class, window, values)
    {
        compared = short.whole_vectors(dense);
        labels.for_each_batch(compared.clone(), &mut |before, classes| {
            short.write(classes, &mut dense[(compared.start + before) * window..]);
        });
    }
    for rest in [0..compared.start, compared.end..rows] {
        scatter(level, labels, values, output.reborrow(), rest);
    }
}

/// Fills `rows` with off, and then stores each on value.
#[inline(never)]
fn scatter<T: Pod>(
    level: Level,
    labels: Labels,
    [on, off]: [T; 2],
    mut output: ViewMut<T, 3>,
    rows: Range<usize>,
) {
    let [_, window, inner] = output.shape();
    let is_sparse = window >= SPARSE_BYTES / size_of::<T>();
    let block_rows = if is_sparse {
        rows.len().max(1)
    } else {
        (BLOCK_BYTES / size_of::<T>() / (window * inner)).max(1)
    };
    // A class before the window wraps to beyond it.
    let column = |class: u32| class.wrapping_sub(labels.first_class) as usize;
    for start in rows.clone().step_by(block_rows) {
        let end = rows.end.min(start.saturating_add(block_rows));
        let mut block = output.reborrow().slice(0, start..end);
        let positions = start * inner..end * inner;
        if let Some(dense) = block.reborrow().into_slice().filter(|_| inner == 1) {
            fill(level, dense, off);
            labels.for_each_batch(positions, &mut |before, classes| {
                for (row, &class) in dense[before * window..].chunks_exact_mut(window).zip(classes)
                {
                    if let Some(element) = row.get_mut(column(class)) {
                        *element = on;
                    }
                }
            });
        } else {
            fill_view(level, block.reborrow(), off);
            labels.for_each_batch(positions, &mut |before, classes| {
                for (position, &class) in (before..).zip(classes) {
                    if column(class) < window {
                        block[[position / inner, column(class), position % inner]] = on;
                    }
                }
            });
        }
    }
}

fn fill_view<T: Pod>(level: Level, mut view: ViewMut<T, 3>, value: T) {
    let [rows, window, inner] = view.shape();
    for row in 0..rows {
        let mut row = view.reborrow().index_axis::<2>(0, row);
        if let Some(dense) = row.reborrow().into_slice() {
            fill(level, dense, value);
            continue;
        }
        for column in 0..window {
            for position in 0..inner {
                row[[column, position]] = value;
            }
        }
    }
}

#[inline(never)]
fn fill<T: Pod>(level: Level, values: &mut [T], value: T) {
    if bytemuck::bytes_of(&value).iter().all(|&byte| byte == 0) {
        // This becomes `memset`, whose string instructions write a line without reading it first.
        bytemuck::fill_zeroes(values);
    } else if size_of_val(values) >= BYPASS_BYTES {
        stream_fill(level, values, value);
    } else {
        dispatch!(level, |isa| values.fill(value));
    }
}
