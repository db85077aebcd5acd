//! The planner's choice against the best plan that timing finds.
//!
//! The search knows nothing of the cost model. From the plan that splits nothing, it times every
//! power of two of a few fields at once, keeps the best, moves to the next fields, and goes round twice.

use tilekit::Options;
use tilekit::ctc::{Job, Plan};

use crate::problem::Problem;

/// Fields, by their place in [`names`].
const GROUPS: [&[usize]; 6] = [&[8, 9], &[3], &[4, 5], &[1, 2], &[0, 6], &[7, 10]];

const SHAPES: [(Job, [usize; 4]); 32] = [
    (Job::Gradient, [150, 32, 28, 40]),
    (Job::Gradient, [150, 4, 5000, 20]),
    (Job::Gradient, [800, 4, 32, 200]),
    (Job::Gradient, [400, 4, 1024, 80]),
    (Job::Gradient, [32, 256, 97, 10]),
    (Job::Gradient, [4000, 1, 32, 1000]),
    (Job::Gradient, [20, 1, 10, 5]),
    (Job::Gradient, [50, 4, 30, 10]),
    (Job::Gradient, [150, 1, 32, 40]),
    (Job::Gradient, [500, 1, 32, 150]),
    (Job::Gradient, [1000, 1, 32, 300]),
    (Job::Gradient, [2000, 1, 32, 500]),
    (Job::Gradient, [1200, 1, 32, 1000]),
    (Job::Gradient, [20_000, 1, 8, 50]),
    (Job::Gradient, [1000, 3, 64, 300]),
    (Job::Gradient, [600, 1, 5000, 60]),
    (Job::Gradient, [16, 1, 100_000, 4]),
    (Job::Gradient, [300, 8, 256, 100]),
    (Job::Gradient, [1500, 2, 500, 400]),
    (Job::Gradient, [64, 64, 12, 16]),
    (Job::Gradient, [200, 16, 128, 30]),
    (Job::Gradient, [3000, 2, 5, 300]),
    (Job::Loss, [150, 32, 28, 40]),
    (Job::Loss, [4000, 1, 32, 1000]),
    (Job::Loss, [400, 4, 1024, 80]),
    (Job::Loss, [1500, 3, 32, 1200]),
    (Job::Alignment, [1500, 1, 32, 400]),
    (Job::Alignment, [6000, 1, 32, 1500]),
    (Job::Alignment, [400, 16, 32, 100]),
    (Job::Alignment, [1000, 1, 2000, 150]),
    (Job::Alignment, [2000, 2, 32, 1600]),
    (Job::Alignment, [100, 1, 32, 30]),
];

/// The fields as a plan prints them, with the one that only a gradient has last.
fn names(problem: &Problem) -> Vec<String> {
    let text = problem.plan(&Options::new()).to_string();
    let mut names: Vec<String> =
        text.lines().filter_map(|line| Some(line.split_once(" = ")?.0.trim().into())).collect();
    names.sort_by_key(|name| name.ends_with("slice_into_output"));
    names
}

fn pinned(problem: &Problem, threads: usize, values: [usize; 11]) -> Plan {
    let pin = |options: Options, (name, value): (String, usize)| options.constrain(&name, value);
    problem.plan(&names(problem).into_iter().zip(values).fold(Options::new().threads(threads), pin))
}

fn search(problem: &mut Problem, threads: usize) -> Plan {
    let params = problem.params;
    let most = [params.batch, params.frames / 16, params.labels / 16, params.batch, 16, 4, 4];
    let choices = |field: usize| match most.get(field) {
        Some(&most) => (0..=most.max(1).ilog2()).map(|power| 1 << power).collect(),
        None => vec![0, 1],
    };
    let mut best = [1, 1, 1, 1, 1, 1, 1, 0, 0, 1, 1];
    for group in GROUPS.iter().chain(&GROUPS) {
        let vary = |candidates: Vec<[usize; 11]>, &field: &usize| {
            let with = |values: [usize; 11]| {
                choices(field).into_iter().map(move |value| {
                    std::array::from_fn(|at| if at == field { value } else { values[at] })
                })
            };
            candidates.into_iter().flat_map(with).collect()
        };
        let mut candidates = group.iter().fold(vec![best], vary);
        // One run each picks the finalists, and those race for longer.
        for (rounds, keep) in [(1, 4), (5, 1)] {
            let plans: Vec<_> =
                candidates.iter().map(|&values| pinned(problem, threads, values)).collect();
            let mut ranked: Vec<_> =
                problem.race(&plans, rounds).into_iter().zip(candidates).collect();
            ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
            candidates = ranked.into_iter().take(keep).map(|entry| entry.1).collect();
            if keep > 1 && !candidates.contains(&best) {
                candidates.push(best);
            }
        }
        best = candidates[0];
    }
    pinned(problem, threads, best)
}

fn fields(plan: &Plan) -> String {
    plan.to_string()
        .lines()
        .filter_map(|line| line.split_once(" = "))
        .map(|field| &field.1[..if field.1.len() > 3 { 1 } else { field.1.len() }])
        .collect::<Vec<_>>()
        .join(" ")
}

pub fn run() {
    println!(
        "| Job | T, B, C, L | Threads | Chosen, ms | Estimate, ms | Against the best found | Chosen fields | Best fields |\n|---|---|---|---|---|---|---|---|"
    );
    let mut ratios = Vec::new();
    for (threads, (job, shape)) in
        [1, 2].into_iter().flat_map(|threads| SHAPES.map(|shape| (threads, shape)))
    {
        let mut problem = Problem::random(job, shape);
        let plans = [problem.plan(&Options::new().threads(threads)), search(&mut problem, threads)];
        let (times, estimate) =
            (problem.race(&plans, 25), plans[0].estimate().time().as_secs_f64());
        let (ratio, [chosen, best]) = (times[0] / times[1], plans.each_ref().map(fields));
        println!(
            "| {job:?} | {shape:?} | {threads} | {:.3} | {:.3} | {ratio:.2}× | {chosen} | {best} |",
            1e3 * times[0],
            1e3 * estimate
        );
        ratios.push(ratio);
    }
    let within = ratios.iter().filter(|&&ratio| ratio <= 1.15).count();
    println!(
        "\n{within} of {} are within 15%; the worst is {:.2}×",
        ratios.len(),
        ratios.iter().copied().fold(0.0, f64::max)
    );
}
