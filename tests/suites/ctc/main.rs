//! CTC loss and alignment.

mod data;
mod edge_cases;
mod errors;
mod guards;
mod masks;
mod plans;
mod properties;
mod pruning;
mod transcripts;

use tilekit::Options;
use tilekit::ctc::{Job, Plan};
use tilekit_tests::allocator::Counting;
use tilekit_tests::ctc::{Case, Results};
use tilekit_tests::runs;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn plan(case: &Case, job: Job, options: &Options) -> Plan {
    Plan::new(&case.batch().params(job).unwrap(), options).unwrap()
}

fn run(case: &Case, job: Job, options: &Options) -> Results {
    let plan = plan(case, job, options);
    runs::shuffled(plan.scratch_bytes(), options.threads, 1, |context| case.run(&plan, context))
}

/// The default options for each level of this CPU.
fn levels() -> impl Iterator<Item = Options> {
    tilekit::Level::available().map(|level| Options::new().level(level))
}

/// Normal logits, and targets of `labels` random labels.
fn random_case(shape @ [frames, items, classes]: [usize; 3], labels: usize) -> Case {
    let mut rng = tilekit_tests::cases::Rng::with_seed(1);
    let scores = tilekit_tests::cases::normal(&mut rng, frames * items * classes);
    let targets: Vec<Vec<u32>> =
        (0..items).map(|_| (0..labels).map(|_| rng.u32(1..classes as u32)).collect()).collect();
    Case::new(
        shape,
        &scores,
        &vec![frames; items],
        &targets.iter().map(Vec::as_slice).collect::<Vec<_>>(),
    )
}
