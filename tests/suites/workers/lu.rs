use tilekit::codelets::Worker;
use tilekit::codelets::lu::*;
use tilekit::{Level, View, ViewMut};

use crate::{Action, COUNTS, Trial, bits, check_shares, poison, random};

const LONG: usize = 333;

/// Small random numbers in strips. A compact layout has no padding, so every element is an output.
struct Packed {
    memory: Vec<f32>,
    layout: StripLayout,
}

impl Packed {
    fn new(rows: usize, columns: usize) -> Self {
        let layout = StripLayout::compact(rows, columns).unwrap();
        Self { memory: random((rows + columns) as u64, layout.memory_len()), layout }
    }

    fn read(&self) -> Strips<'_> {
        Strips::new(&self.memory, self.layout).unwrap()
    }
}

/// Checks a vertex that writes strips of this shape.
#[track_caller]
fn check_strips(rows: usize, columns: usize, case: &dyn Fn(Trial, StripsMut)) {
    check_shares(&|trial| {
        let Packed { mut memory, layout } = Packed::new(rows, columns);
        case(trial, StripsMut::new(&mut memory, layout).unwrap());
        bits(&[&memory])
    });
}

#[test]
fn pack_and_unpack() {
    let (values, packed) = (random(1, 9 * LONG), Packed::new(9, LONG));
    let matrix = View::new(&values, [9, LONG]).unwrap().into();
    check_strips(9, LONG, &|trial, strips| {
        _ = trial.apply(Pack::new(matrix, strips).unwrap(), Pack::run)
    });
    check_shares(&|trial| {
        let mut output = poison(9 * LONG);
        let view = ViewMut::new(&mut output, [9, LONG]).unwrap();
        trial.apply(Unpack::new(packed.read(), view).unwrap(), Unpack::run);
        bits(&[&output])
    });
}

#[test]
fn block_by_rows_and_by_columns() {
    for [rows, columns] in [[LONG, 21], [7, LONG]] {
        let (left, top) = (Packed::new(rows, 16), Packed::new(16, columns));
        check_strips(rows, columns, &|trial, target| {
            trial.apply(Block::new(left.read(), top.read(), target).unwrap(), Block::run);
        });
    }
}

#[test]
fn swaps_solves_and_updates() {
    let (core, panel, pivots) = (Packed::new(16, 16), Packed::new(25, 16), [7, 20, 4, 24]);
    check_strips(25, LONG, &|trial, matrix| {
        trial.apply(SwapRows::new(matrix, 2, &pivots).unwrap(), SwapRows::run);
    });
    check_strips(16, LONG, &|trial, right| {
        trial.apply(Row::new(core.read(), Triangle::Upper, right).unwrap(), Row::run);
    });
    check_strips(LONG, 16, &|trial, below| {
        trial.apply(Col::new(core.read(), below).unwrap(), Col::run);
    });
    check_strips(25, LONG, &|trial, target| {
        trial.apply(Update::new(panel.read(), 2, &pivots, target).unwrap(), Update::run);
    });
}

#[test]
fn splits_of_the_factors() {
    for has_diagonal in [false, true] {
        check_shares(&|trial| {
            let (mut upper, mut lower) = (random(2, LONG * 40), poison(LONG * LONG));
            let from = ViewMut::new(&mut upper, [LONG, 40]).unwrap();
            let to = ViewMut::new(&mut lower, [LONG; 2]).unwrap();
            if has_diagonal {
                trial.apply(CoreSplit::new(from, to).unwrap(), CoreSplit::run);
            } else {
                trial.apply(BlockSplit::new(from, to).unwrap(), BlockSplit::run);
            }
            bits(&[&upper, &lower])
        });
    }
}

#[test]
fn lanes_in_place_and_from_an_input() {
    for (order, in_place) in [(3, true), (6, false)] {
        let (values, shape) = (random(3, LONG * order * order), [LONG, order, order]);
        check_shares(&|trial| {
            let mut factors = if in_place { values.clone() } else { poison(values.len()) };
            let (mut pivots, mut statuses) =
                (vec![u32::MAX; LONG * order], vec![Status::default(); LONG]);
            let input = (!in_place).then(|| View::new(&values, shape).unwrap().into());
            let (view, mut scratch) = (
                ViewMut::new(&mut factors, shape).unwrap(),
                poison(Lanes::scratch_len(order, order)),
            );
            let vertex = Lanes::new(
                input,
                view,
                &mut pivots,
                &mut statuses,
                Pivoting::Partial,
                &mut scratch,
            );
            trial.apply(vertex.unwrap(), Lanes::run);
            let statuses = statuses.iter().map(|&status| u32::from(status != Status::default()));
            bits(&[&factors]).into_iter().chain(pivots).chain(statuses).collect()
        });
    }
}

#[test]
fn solve_lanes_from_matrices_and_from_factors() {
    let (matrices, pivots) = (random(4, LONG * 25), vec![4; LONG * 5]);
    let matrices = View::new(&matrices, [LONG, 5, 5]).unwrap();
    for systems in [
        Systems::Matrices(matrices.into()),
        Systems::Factors { factors: matrices, pivots: &pivots },
    ] {
        check_shares(&|trial| {
            let (mut sides, mut statuses) =
                (random(5, LONG * 10), vec![SolveStatus::NotFinite; LONG]);
            let (view, mut scratch) = (
                ViewMut::new(&mut sides, [LONG, 5, 2]).unwrap(),
                poison(SolveLanes::<f32>::scratch_len(5, 2)),
            );
            trial.apply(
                SolveLanes::new(systems, view, &mut statuses, &mut scratch).unwrap(),
                SolveLanes::run,
            );
            bits(&[&sides])
                .into_iter()
                .chain(statuses.iter().map(|status| u32::from(status.is_ok())))
                .collect()
        });
    }
}

#[test]
fn sweep_and_residual() {
    let values = random(6, LONG * 20);
    let (upper, matrix) =
        (View::new(&values[..5], [1, 5]).unwrap(), View::new(&values, [LONG, 20]).unwrap());
    check_shares(&|trial| {
        let mut columns = random(7, 6 * LONG);
        let view = ViewMut::new(&mut columns, [6, LONG]).unwrap().permute([1, 0]);
        trial.apply(Sweep::new(view, upper, 3.0).unwrap(), Sweep::run);
        bits(&[&columns])
    });
    check_shares(&|trial| {
        let (mut sides, solutions) = (random(8, 3 * LONG), matrix.slice(0, 0..3).permute([1, 0]));
        let view = ViewMut::new(&mut sides, [3, LONG]).unwrap().permute([1, 0]);
        trial.apply(Residual::new(matrix, solutions, view).unwrap(), Residual::run);
        bits(&[&sides])
    });
}

/// They write nothing here. With values that rise, each part finds the last of its own.
#[test]
fn the_results_of_norm_and_sweep() {
    let rising = Vec::from_iter((1..=LONG).map(|value| value as f32));
    for count in COUNTS {
        let (trial, mut column) = (
            Trial { level: Level::detect(), action: Action::RunAtOnce { threads: count } },
            rising.clone(),
        );
        let ends = Vec::from_iter(Worker::all(count).map(|worker| worker.share(LONG, STRIP).end));
        let norms =
            trial.apply(Norm::<f32>::new(View::new(&rising, [1, LONG]).unwrap().into()), Norm::run);
        let sweep = Sweep::new(
            ViewMut::new(&mut column, [LONG, 1]).unwrap(),
            View::new(&[], [0, 1]).unwrap(),
            1.0,
        );
        assert!(norms.into_iter().eq(ends.iter().map(|&end| end as f64)));
        assert!(
            trial.apply(sweep.unwrap(), Sweep::run).into_iter().map(|best| best.row + 1).eq(ends)
        );
    }
}

/// It writes nothing, so each step in turn gets the one large pivot, which exactly one share must find.
#[test]
fn growth() {
    const ORDER: usize = 170;
    let level = Level::detect();
    for count in COUNTS {
        let mut found = vec![0; count];
        for step in 0..ORDER {
            let mut factors = vec![0.5; ORDER * ORDER];
            factors[step * ORDER + step] = 9.0;
            let vertex = || Growth::new(View::new(&factors, [ORDER; 2]).unwrap(), ORDER).unwrap();
            let parts = Trial { level, action: Action::RunAtOnce { threads: count } }
                .apply(vertex(), Growth::run);
            assert!(
                Worker::all(count)
                    .map(|worker| vertex().run(level, worker))
                    .eq(parts.iter().copied())
            );
            assert_eq!(parts.iter().filter(|&&largest| largest == 9.0).count(), 1);
            found[parts.iter().position(|&largest| largest == 9.0).unwrap()] += 1;
        }
        assert!(
            found.iter().all(|&steps: &usize| steps.abs_diff(ORDER / count) <= STRIP),
            "{found:?}"
        );
    }
}
