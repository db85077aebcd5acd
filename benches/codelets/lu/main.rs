//! Each LU vertex. With the argument `scaling`, whole jobs at ten times their size along each axis;
//! with `peak`, large ones against the FMA peak.
//!
//! A vertex that destroys its input is timed with the copy that restores it, and so is its scalar loop.

mod jobs;
mod unpacked;

use std::hint::black_box;

use tilekit::codelets::Worker;
use tilekit::codelets::lu::*;
use tilekit::{Element, Level, View, ViewMut, f16};
use tilekit_benches::{Suite, Work, normal};

const WHOLE: Worker = Worker::WHOLE;

/// Row-major matrices that are safe to factor without pivoting, or with `boost` zero, just random.
fn matrices<T: Element>([batch, rows, columns]: [usize; 3], boost: f32) -> Vec<T> {
    let values = normal::<f32>(1, batch * rows * columns).into_iter().enumerate();
    values
        .map(|(at, value)| {
            T::narrow(value + boost * f32::from(at / columns % rows == at % columns))
        })
        .collect()
}

/// One matrix, row-major for the scalar loop and in strips for the vertex.
#[derive(Clone)]
struct Matrix {
    plain: Vec<f32>,
    packed: Vec<f32>,
    layout: StripLayout,
}

impl Matrix {
    fn new(rows: usize, columns: usize, boost: f32) -> Self {
        let (plain, layout) =
            (matrices([1, rows, columns], boost), StripLayout::new(rows, columns).unwrap());
        let mut matrix =
            Self { plain: plain.clone(), packed: vec![0.0; layout.memory_len() + STRIP], layout };
        Pack::new(View::new(&plain, [rows, columns]).unwrap().into(), matrix.write())
            .unwrap()
            .run(Level::detect(), WHOLE);
        matrix
    }

    fn memory(&self) -> std::ops::Range<usize> {
        let start = self.packed.as_ptr().align_offset(64);
        start..start + self.layout.memory_len()
    }

    fn read(&self) -> Strips<'_> {
        Strips::new(&self.packed[self.memory()], self.layout).unwrap()
    }

    fn write(&mut self) -> StripsMut<'_> {
        let memory = self.memory();
        StripsMut::new(&mut self.packed[memory], self.layout).unwrap()
    }

    fn restore(&mut self, from: &Self) -> StripsMut<'_> {
        let memory = self.memory();
        self.packed[memory].copy_from_slice(&from.packed[from.memory()]);
        self.write()
    }
}

/// Keeps the compiler from vectorising a scalar loop.
#[inline(always)]
fn scalar() {
    black_box(());
}

/// The textbook steps on a copy of a row-major matrix, in the rows from `top` on.
fn eliminate<T: Element>(
    input: &[T],
    matrix: &mut [f32],
    columns: usize,
    steps: usize,
    top: usize,
    pivoted: bool,
) {
    matrix.iter_mut().zip(input).for_each(|(to, from)| *to = from.widen());
    let rows = matrix.len() / columns;
    for step in 0..steps {
        if pivoted {
            let size = |row: &usize| matrix[row * columns + step].abs().to_bits();
            let best = (step..rows).max_by_key(size).unwrap();
            (0..columns)
                .for_each(|column| matrix.swap(step * columns + column, best * columns + column));
        }
        let (done, rest) = matrix.split_at_mut(top.max(step + 1) * columns);
        let upper = &done[step * columns..][..columns];
        for row in rest.chunks_exact_mut(columns) {
            row[step] /= upper[step];
            subtract(row[step], &upper[step + 1..], &mut row[step + 1..]);
        }
    }
}

fn subtract(factor: f32, from: &[f32], to: &mut [f32]) {
    for (to, from) in to.iter_mut().zip(from) {
        *to -= factor * from;
        scalar();
    }
}

fn copy<T: Element>(from: &[T], to: &mut [f32]) {
    for (to, from) in to.iter_mut().zip(from) {
        *to = from.widen();
        scalar();
    }
}

fn flops(rows: usize, columns: usize) -> usize {
    rows * columns * columns - columns.pow(3) / 3
}

fn inputs<T: Element>(suite: &mut Suite, level: Level) {
    let (n, name) = (256, T::TYPE);
    let (input, mut strips, mut plain) =
        (matrices::<T>([1, n, n], 0.0), Matrix::new(n, n, 0.0), vec![0.0; n * n]);
    for (order, axes) in [("row-major", [0, 1]), ("column-major", [1, 0])] {
        let view = View::new(&input, [n, n]).unwrap().permute(axes).into();
        suite.bench(
            &format!("Pack 256×256 {order} {name}"),
            Work::Bytes(n * n * (4 + size_of::<T>())),
            || _ = black_box(Pack::new(view, strips.write()).unwrap().run(level, WHOLE)),
            || copy(&input, &mut plain),
        );
    }
    for (n, pivoting) in [(4, Pivoting::Partial), (16, Pivoting::Partial), (16, Pivoting::None)] {
        let (shape, pivoted) = ([128, n, n], pivoting == Pivoting::Partial);
        let input = matrices::<T>(shape, if pivoted { 0.0 } else { 16.0 });
        let (mut factors, mut plain) = (vec![0.0; input.len()], vec![0.0; input.len()]);
        let (mut pivots, mut statuses) = (vec![0; 128 * n], vec![Status::default(); 128]);
        let mut scratch = vec![0.0; Lanes::scratch_len(n, n) + STRIP];
        let start = scratch.as_ptr().align_offset(64);
        suite.bench(
            &format!("Lanes 128×{n}×{n} {} {name}", if pivoted { "pivoted" } else { "unpivoted" }),
            Work::Flops(128 * flops(n, n)),
            || {
                let (input, factors) = (
                    View::new(&input, shape).unwrap().into(),
                    ViewMut::new(&mut factors, shape).unwrap(),
                );
                Lanes::new(
                    Some(input),
                    factors,
                    &mut pivots,
                    &mut statuses,
                    pivoting,
                    &mut scratch[start..],
                )
                .unwrap()
                .run(level, WHOLE);
            },
            || {
                input
                    .chunks(n * n)
                    .zip(plain.chunks_mut(n * n))
                    .for_each(|(from, to)| eliminate(from, to, n, n, 0, pivoted))
            },
        );
    }
}

fn arithmetic(suite: &mut Suite, level: Level) {
    let (rows, depth, columns) = (384, 128, 256);
    let (left, top, mut target) = (
        Matrix::new(rows, depth, 0.0),
        Matrix::new(depth, columns, 0.0),
        Matrix::new(rows, columns, 0.0),
    );
    let mut plain = target.plain.clone();
    suite.bench(
        "Block 384×128×256",
        Work::Flops(2 * rows * depth * columns),
        || Block::new(left.read(), top.read(), target.write()).unwrap().run(level, WHOLE),
        || {
            for (factors, row) in left.plain.chunks(depth).zip(plain.chunks_mut(columns)) {
                factors
                    .iter()
                    .zip(top.plain.chunks(columns))
                    .for_each(|(&factor, upper)| subtract(factor, upper, row));
            }
        },
    );
    let (core, mut right, mut plain) =
        (Matrix::new(depth, depth, 0.0), top.clone(), top.plain.clone());
    suite.bench(
        "Row 128×256",
        Work::Flops(depth * depth * columns),
        || {
            Row::new(core.read(), Triangle::UnitLower, right.restore(&top))
                .unwrap()
                .run(level, WHOLE)
        },
        || {
            plain.copy_from_slice(&top.plain);
            for row in 0..depth {
                let (solved, rest) = plain.split_at_mut(row * columns);
                let factors = core.plain[row * depth..].iter();
                factors
                    .zip(solved.chunks(columns))
                    .for_each(|(&factor, upper)| subtract(factor, upper, &mut rest[..columns]));
            }
        },
    );
    let (factors, mut side, mut plain) =
        (Matrix::new(256, 256, 16.0).plain, [0.0; 256], [0.0; 256]);
    suite.bench(
        "Substitute 256",
        Work::Bytes(2 * 256 * 256),
        || {
            side.fill(1.0);
            Substitute::new(View::new(&factors, [256; 2]).unwrap(), Triangle::Lower, &mut side)
                .unwrap()
                .run(level, WHOLE);
        },
        || {
            for (step, row) in factors.chunks(256).enumerate() {
                plain[step] = (1.0
                    - row.iter().zip(&plain[..step]).map(|(a, b)| a * b).sum::<f32>())
                    / row[step];
            }
            black_box(&plain);
        },
    );
    for (rows, columns) in [(512, 16), (512, 128)] {
        let (input, mut pivots) = (Matrix::new(rows, columns, 0.0), vec![0; columns]);
        let (mut work, mut plain) = (input.clone(), input.plain.clone());
        suite.bench(
            &format!("Panel {rows}×{columns}"),
            Work::Flops(flops(rows, columns)),
            || {
                _ = black_box(
                    Panel::new(work.restore(&input), 0, &mut pivots, Pivoting::Partial)
                        .unwrap()
                        .run(level, WHOLE),
                )
            },
            || eliminate(&input.plain, &mut plain, columns, columns, 0, true),
        );
    }
    let (core, below) = (Matrix::new(16, 16, 16.0), Matrix::new(512, 16, 16.0));
    let (mut work, mut plain) = (core.clone(), core.plain.clone());
    suite.bench(
        "Core 16×16",
        Work::Flops(flops(16, 16)),
        || _ = black_box(Core::new(work.restore(&core)).unwrap().run(level, WHOLE)),
        || eliminate(&core.plain, &mut plain, 16, 16, 0, false),
    );
    let (mut work, mut plain) = (below.clone(), below.plain.clone());
    suite.bench(
        "Col 496×16",
        Work::Flops(496 * 16 * 16),
        || Col::new(core.read(), work.restore(&below).split_rows(16).1).unwrap().run(level, WHOLE),
        || eliminate(&below.plain, &mut plain, 16, 16, 16, false),
    );
}

fn moves(suite: &mut Suite, level: Level) {
    let n = 256;
    let (mut matrix, bytes) = (Matrix::new(n, n, 0.0), 4 * n * n);
    let (source, mut plain, mut upper, mut lower) =
        (matrix.plain.clone(), vec![0.0; n * n], vec![1.0; n * n], vec![0.0; n * n]);
    let view = |values| ViewMut::new(values, [n, n]).unwrap();
    suite.bench(
        "Unpack 256×256",
        Work::Bytes(2 * bytes),
        || {
            _ = black_box(
                Unpack::new(matrix.read(), ViewMut::new(&mut lower, [n, n]).unwrap())
                    .unwrap()
                    .run(level, WHOLE),
            )
        },
        || copy(&source, &mut plain),
    );
    let pivots: Vec<u32> = (0..n as u32 / 2).map(|step| n as u32 / 2 + step * 37 % 128).collect();
    suite.bench(
        "SwapRows 128 of 256×256",
        Work::Bytes(2 * bytes),
        || SwapRows::new(matrix.write(), 0, &pivots).unwrap().run(level, WHOLE),
        || {
            for (step, &row) in pivots.iter().enumerate() {
                (0..n).for_each(|column| {
                    (plain.swap(step * n + column, row as usize * n + column), scalar()).0
                });
            }
        },
    );
    let mut growth = Growth::new(View::new(&source, [n, n]).unwrap(), n).unwrap();
    let largest = |values: &mut dyn Iterator<Item = &f32>| {
        values.fold(0.0f32, |largest, value| largest.max(value.abs()))
    };
    suite.bench(
        "Growth 256×256",
        Work::Bytes(bytes),
        || _ = black_box(growth.run(level, WHOLE)),
        || {
            for step in 0..n {
                let rest = &source[step * (n + 1)..];
                black_box(
                    largest(&mut rest.iter().step_by(n).skip(1))
                        * largest(&mut rest[..n - step].iter()),
                );
            }
        },
    );
    let (mut plain_upper, mut plain_lower) = (upper.clone(), lower.clone());
    let mut split = |all: bool| {
        for (row, (upper, lower)) in
            plain_upper.chunks_mut(n).zip(plain_lower.chunks_mut(n)).enumerate()
        {
            for (column, (upper, lower)) in upper.iter_mut().zip(lower).enumerate() {
                *lower = if all || column < row {
                    std::mem::take(upper)
                } else {
                    f32::from(column == row)
                };
                scalar();
            }
        }
    };
    let (mut upper, mut lower) = (view(&mut upper), view(&mut lower));
    let mut vertex = BlockSplit::new(upper.reborrow(), lower.reborrow()).unwrap();
    suite.bench(
        "BlockSplit 256×256",
        Work::Bytes(3 * bytes),
        || vertex.run(level, WHOLE),
        || split(true),
    );
    let mut vertex = CoreSplit::new(upper, lower).unwrap();
    suite.bench(
        "CoreSplit 256×256",
        Work::Bytes(2 * bytes),
        || vertex.run(level, WHOLE),
        || split(false),
    );
}

fn main() {
    if std::env::args().any(|argument| argument == "scaling") {
        return jobs::scaling();
    }
    if std::env::args().any(|argument| argument == "peak") {
        return jobs::peak();
    }
    let (mut suite, level) = (Suite::new("lu"), Level::detect());
    arithmetic(&mut suite, level);
    inputs::<f32>(&mut suite, level);
    inputs::<f16>(&mut suite, level);
    moves(&mut suite, level);
    unpacked::small_systems(&mut suite, level);
    unpacked::passes(&mut suite, level);
}
