//! Whole planned jobs.

use std::time::Duration;

use tilekit::lu::{self, Outputs, Params, Pivoting, Plan, SolveParams, SolvePlan, Status};
use tilekit::{Context, Options, View, ViewMut};
use tilekit_benches::{fastest, peak_flops};

use crate::{flops, matrices};

/// Prints the time and the scratch of planned runs as each axis grows.
pub fn scaling() {
    println!("\n| Job | ms | Scratch, KiB |\n|---|---|---|");
    let row = |job: String, bytes: usize, run: &mut dyn FnMut(&mut Context)| {
        let mut scratch = vec![0; bytes];
        let seconds = fastest(Duration::from_millis(200), || run(&mut Context::new(&mut scratch)));
        println!("| {job} | {:.3} | {} |", seconds * 1e3, bytes / 1024);
    };
    for shape @ [batch, rows, columns] in [
        [1, 200, 200],
        [10, 200, 200],
        [1, 2000, 200],
        [1, 200, 2000],
        [1, 2000, 2000],
        [10_000, 8, 8],
        [100_000, 8, 8],
        [1, 10_000, 24],
        [1, 100_000, 24],
    ] {
        let (plan, input) = (
            Plan::new(&Params::new(batch, rows, columns), &Options::new()).unwrap(),
            matrices::<f32>(shape, 0.0),
        );
        let (mut factors, mut pivots, mut statuses) =
            (input.clone(), vec![0; batch * rows.min(columns)], vec![Status::default(); batch]);
        row(
            format!("Factor {batch} × {rows} × {columns}"),
            plan.scratch_bytes(),
            &mut |context| {
                let outputs = Outputs::new(
                    ViewMut::new(&mut factors, shape).unwrap(),
                    &mut pivots,
                    &mut statuses,
                );
                plan.run(View::new(&input, shape).unwrap(), outputs, context).unwrap();
            },
        );
    }
    for [order, columns] in [[200, 1], [2000, 1], [200, 100], [200, 1000], [2000, 100]] {
        let (input, sides) =
            (matrices::<f32>([1, order, order], 0.0), matrices::<f32>([1, order, columns], 0.0));
        let lu =
            lu::factor(View::new(&input, [order; 2]).unwrap(), Pivoting::Partial, &Options::new())
                .unwrap();
        let (plan, mut solution) = (
            SolvePlan::new(&SolveParams::new(1, order, columns), &Options::new()).unwrap(),
            sides.clone(),
        );
        row(format!("Solve {order} × {columns}"), plan.scratch_bytes(), &mut |context| {
            solution.copy_from_slice(&sides);
            plan.run(
                lu.factors().insert_axes(0),
                lu.pivots(),
                ViewMut::new(&mut solution, [1, order, columns]).unwrap(),
                context,
            )
            .unwrap();
        });
    }
}

/// Prints the share of the FMA peak that large factorizations reach.
pub fn peak() {
    println!("\n| Job | ms | Peak, GFLOP/s | Share |\n|---|---|---|---|");
    for order in [2048, 4096] {
        let shape = [1, order, order];
        let plan = Plan::new(&Params::new(1, order, order), &Options::new()).unwrap();
        let (input, mut scratch) = (matrices::<f32>(shape, 0.0), plan.scratch().unwrap());
        let (mut factors, mut pivots, mut status) =
            (input.clone(), vec![0; order], [Status::default()]);
        for (layout, axes) in [("row-major", [0, 1, 2]), ("column-major", [0, 2, 1])] {
            let seconds = fastest(Duration::from_secs(1), || {
                let factors = ViewMut::new(&mut factors, shape).unwrap().permute(axes);
                let (input, outputs) = (
                    View::new(&input, shape).unwrap().permute(axes),
                    Outputs::new(factors, &mut pivots, &mut status),
                );
                plan.run(input, outputs, &mut scratch.context()).unwrap();
            });
            let peak = peak_flops();
            let share = 100.0 * flops(order, order) as f64 / seconds / peak;
            println!(
                "| {order} {layout} | {:.1} | {:.0} | {share:.0}% |",
                seconds * 1e3,
                peak / 1e9
            );
        }
    }
}
