//! Whole CTC plans. The arguments choose among `planning`, `limit`, `growth`, `values`, `grid` and `hour`.

mod grid;
mod hour;
mod problem;

use std::time::Duration;

use problem::Problem;
use tilekit::Options;
use tilekit::ctc::{Job, Params, Plan};
use tilekit_benches::fastest;

const SHAPES: [[usize; 4]; 6] = [
    [150, 32, 28, 40],
    [150, 32, 5000, 20],
    [800, 16, 32, 200],
    [400, 16, 1024, 80],
    [32, 256, 97, 10],
    [10_000, 1, 32, 2500],
];

fn planning() {
    println!("| T, B, C, L | µs to plan for 1, 2 and 16 threads |\n|---|---|");
    for shape @ [frames, items, classes, labels] in SHAPES {
        let params = Params::new(Job::Gradient, [frames, items, classes], labels);
        let time = |threads| {
            1e6 * fastest(Duration::from_millis(20), || {
                drop(Plan::new(&params, &Options::new().threads(threads)))
            })
        };
        println!("| {shape:?} | {:.0?} |", [1, 2, 16].map(time));
    }
}

/// The full table against a tenth of its memory.
fn limit() {
    let mut problem = Problem::random(Job::Gradient, SHAPES[5]);
    let full =
        problem.plan(&Options::new().constrain("serial.time", 1).constrain("serial.label", 1));
    let plans = [
        problem.plan(&Options::new().memory_limit(full.scratch_bytes() / 10)),
        problem.plan(&Options::new()),
        full,
    ];
    for ((name, seconds), plan) in
        ["a tenth", "no limit", "the full table"].iter().zip(problem.race(&plans, 5)).zip(&plans)
    {
        println!("{name}: {:.1} ms in {:.1} MB", 1e3 * seconds, plan.scratch_bytes() as f64 / 1e6);
    }
}

/// The second problem's time and scratch as multiples of the first's. They take turns, to share the noise.
fn against(mut problems: [Problem; 2]) -> (f64, f64) {
    let (plans, mut best) =
        (problems.each_ref().map(|problem| [problem.plan(&Options::new())]), [f64::INFINITY; 2]);
    for turn in [0, 1].repeat(8) {
        best[turn] = best[turn].min(problems[turn].race(&plans[turn], 2)[0]);
    }
    (best[1] / best[0], plans[1][0].scratch_bytes() as f64 / plans[0][0].scratch_bytes() as f64)
}

fn growth() {
    const BASE: [usize; 4] = [1000, 4, 32, 60];
    println!("| Job | Ten times the | Time | Scratch |\n|---|---|---|---|");
    for job in [Job::Gradient, Job::Alignment] {
        for (axis, name) in ["frames", "batch", "classes", "labels"].into_iter().enumerate() {
            let mut shape = BASE;
            shape[axis] *= 10;
            let (time, scratch) = against([BASE, shape].map(|shape| Problem::random(job, shape)));
            println!("| {job:?} | {name} | {time:.1}× | {scratch:.1}× |");
        }
    }
}

/// Peaky and masked scores against ordinary ones.
fn values() {
    type Change = fn(usize, f32) -> f32;
    let changes: [(&str, Change); 5] = [
        ("times 30", |_, score| score * 30.0),
        ("times 10,000", |_, score| score * 1e4),
        (
            "half −∞",
            |at, score| if score < 0.0 && at % 32 != 0 { f32::NEG_INFINITY } else { score },
        ),
        ("half −1e9", |at, score| if score < 0.0 && at % 32 != 0 { -1e9 } else { score }),
        ("no path", |at, score| if at % 32 != 0 { f32::NEG_INFINITY } else { score }),
    ];
    println!("| Job | Scores | Time against N(0,1) |\n|---|---|---|");
    for (job, (name, change)) in [Job::Gradient, Job::Alignment]
        .into_iter()
        .flat_map(|job| changes.map(|change| (job, change)))
    {
        let mut problems = [0, 1].map(|_| Problem::random(job, SHAPES[2]));
        problems[1]
            .scores
            .iter_mut()
            .enumerate()
            .for_each(|(at, score)| *score = change(at, *score));
        println!("| {job:?} | {name} | {:.2}× |", against(problems).0);
    }
}

fn main() {
    let parts: [(&str, fn()); 6] = [
        ("hour", hour::run),
        ("planning", planning),
        ("limit", limit),
        ("growth", growth),
        ("values", values),
        ("grid", grid::run),
    ];
    let chosen: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in parts
        .into_iter()
        .filter(|part| chosen.is_empty() || chosen.iter().any(|name| name == part.0))
    {
        println!("\n{name}\n");
        run();
    }
}
