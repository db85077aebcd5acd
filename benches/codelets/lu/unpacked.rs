//! The vertices that read matrices where they lie, without strips.

use std::hint::black_box;

use tilekit::codelets::lu::*;
use tilekit::{Level, View, ViewMut};
use tilekit_benches::{Suite, Work};

use crate::{WHOLE, eliminate, flops, matrices, scalar, subtract};

pub fn small_systems(suite: &mut Suite, level: Level) {
    const ORDER: usize = 12;
    const BATCH: usize = 128;
    let input = matrices::<f32>([BATCH, ORDER, ORDER], 0.0);
    let (first, mut factors, mut plain) =
        (&input[..ORDER * ORDER], [0.0; ORDER * ORDER], [0.0; ORDER * ORDER]);
    let (mut pivots, mut scratch) = ([0; ORDER], [0.0; Small::<f32>::SCRATCH_LEN]);
    suite.bench(
        "Small 12×12",
        Work::Flops(flops(ORDER, ORDER)),
        || {
            let (input, factors) = (
                View::new(first, [ORDER; 2]).unwrap().into(),
                ViewMut::new(&mut factors, [ORDER; 2]).unwrap(),
            );
            let mut vertex = Small::<f32>::new(
                Some(input),
                factors,
                &mut pivots,
                Pivoting::Partial,
                &mut scratch,
            )
            .unwrap();
            black_box(vertex.run(level, WHOLE));
        },
        || eliminate(first, &mut plain, ORDER, ORDER, 0, true),
    );
    // The scalar loop eliminates with the right-hand side as a last column.
    let widened =
        Vec::from_iter(input.chunks(ORDER).flat_map(|row| row.iter().copied().chain([1.0])));
    let (mut sides, mut statuses, mut plain) =
        ([0.0; BATCH * ORDER], [SolveStatus::Ok; BATCH], [0.0; ORDER * (ORDER + 1)]);
    let mut scratch = vec![0.0; SolveLanes::<f32>::scratch_len(ORDER, 1) + STRIP];
    let start = scratch.as_ptr().align_offset(64);
    suite.bench(
        "SolveLanes 128×12×12, from matrices",
        Work::Flops(BATCH * (flops(ORDER, ORDER) + 2 * ORDER * ORDER)),
        || {
            sides.fill(1.0);
            let systems =
                Systems::Matrices(View::new(&input, [BATCH, ORDER, ORDER]).unwrap().into());
            let sides = ViewMut::new(&mut sides, [BATCH, ORDER, 1]).unwrap();
            SolveLanes::<f32>::new(systems, sides, &mut statuses, &mut scratch[start..])
                .unwrap()
                .run(level, WHOLE);
        },
        || {
            for system in widened.chunks(plain.len()) {
                eliminate(system, &mut plain, ORDER + 1, ORDER, 0, true);
                let mut solution = [0.0; ORDER];
                for (step, row) in plain.chunks(ORDER + 1).enumerate().rev() {
                    let known: f32 = (step + 1..ORDER).map(|at| row[at] * solution[at]).sum();
                    solution[step] = (row[ORDER] - known) / row[step];
                }
                black_box(solution);
            }
        },
    );
}

pub fn passes(suite: &mut Suite, level: Level) {
    const ORDER: usize = 256;
    const ROWS: usize = 4096;
    let square = Vec::from_iter(matrices::<f32>([1, ORDER, ORDER], 0.0).into_iter().map(f64::from));
    let (matrix, solution) = (View::new(&square, [ORDER; 2]).unwrap(), [1.0; ORDER]);
    let (mut side, mut plain, bytes) = ([0.0; ORDER], [0.0; ORDER], size_of_val(&square[..]));
    suite.bench(
        "Residual 256×256 f64",
        Work::Bytes(bytes),
        || {
            let (solution, side) = (
                View::new(&solution, [ORDER, 1]).unwrap(),
                ViewMut::new(&mut side, [ORDER, 1]).unwrap(),
            );
            Residual::new(matrix, solution, side).unwrap().run(level, WHOLE);
        },
        || {
            for (side, row) in plain.iter_mut().zip(square.chunks(ORDER)) {
                *side -= row.iter().zip(black_box(&solution)).map(|(a, x)| a * x).sum::<f64>();
            }
            black_box(&plain);
        },
    );
    suite.bench(
        "Norm 256×256 f64",
        Work::Bytes(bytes),
        || _ = black_box(Norm::<f64>::new(matrix).run(level, WHOLE)),
        || {
            let sum =
                |column| square[column..].iter().step_by(ORDER).map(|value| value.abs()).sum();
            black_box((0..ORDER).map(sum).fold(0.0, f64::max));
        },
    );
    let (mut columns, upper) =
        (matrices::<f32>([1, 8, ROWS], 0.0), matrices::<f32>([1, 4, 4], 0.0));
    let mut plain = columns.clone();
    suite.bench(
        "Sweep 4096×(4+4)",
        Work::Bytes(13 * ROWS * size_of::<f32>()),
        || {
            let columns = ViewMut::new(&mut columns, [8, ROWS]).unwrap().permute([1, 0]);
            black_box(
                Sweep::new(columns, View::new(&upper, [4, 4]).unwrap(), -1.0)
                    .unwrap()
                    .run(level, WHOLE),
            );
        },
        || {
            let (finished, pending) = plain.split_at_mut(4 * ROWS);
            for value in &mut finished[3 * ROWS..] {
                *value /= black_box(-1.0);
                scalar();
            }
            for (lower, factors) in finished.chunks(ROWS).zip(upper.chunks(4)) {
                for (column, &factor) in pending.chunks_mut(ROWS).zip(factors) {
                    subtract(factor, lower, column);
                }
            }
            black_box((0..ROWS).max_by_key(|&row| pending[row].abs().to_bits()));
        },
    );
}
