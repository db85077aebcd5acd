//! Any plan against the reference, and the planner on any sizes.

use arbitrary::{Result, Unstructured};
use tilekit::ctc::{Job, Params, Plan};
use tilekit::{Error, Options};

use super::{COUNTS, Case};
use crate::runs;

/// An arbitrary plan matches the reference, and gives the same bits on other threads in another order.
pub fn check_plan(u: &mut Unstructured) -> Result<()> {
    let plan: Plan = u.arbitrary()?;
    let case = Case::arbitrary(u, plan.params())?;
    let results = runs::serially(plan.scratch_bytes(), |context| case.run(&plan, context));
    case.verify(plan.params().job, &results);
    let (threads, seed) = (*u.choose(&[1, 1, 2, 7])?, u.arbitrary()?);
    let again =
        runs::shuffled(plan.scratch_bytes(), threads, seed, |context| case.run(&plan, context));
    assert!(results.bits() == again.bits(), "{threads} threads changed the results of {plan}");
    Ok(())
}

/// On sizes up to and past the limits, the planner keeps to its memory limit or names one that works.
pub fn check_planner(u: &mut Unstructured) -> Result<()> {
    let mut size = || -> Result<usize> {
        let bits = *u.choose(&[3, 8, 12, 12, 18, 25, usize::BITS])?;
        Ok(u.arbitrary::<usize>()? >> (usize::BITS - bits))
    };
    let (shape, labels, limit) = ([size()?, size()?, size()?], size()?, size()?);
    let params =
        Params::new(*u.choose(&[Job::Loss, Job::Gradient, Job::Alignment])?, shape, labels);
    let mut options = u.arbitrary::<Options>()?.threads(*u.choose(&[1, 2, 3, 7, 16, 1000])?);
    for field in COUNTS {
        if u.ratio(1, 5)? {
            options = options.constrain(field, u.choose(&[1, 2, 3, 50, 1024, 1 << 20])?);
        }
    }
    let plan = match Plan::new(&params, &options.clone().memory_limit(limit)) {
        Ok(plan) => plan,
        Err(Error::MemoryLimit { least, .. }) if least <= isize::MAX as usize => {
            assert!(
                least > limit
                    && Plan::new(&params, &options.clone().memory_limit(least - 1)).is_err()
            );
            let plan = Plan::new(&params, &options.memory_limit(least)).unwrap();
            assert_eq!(plan.scratch_bytes(), least);
            return Ok(());
        }
        Err(Error::MemoryLimit { .. } | Error::Argument(_) | Error::Constraint { .. }) => {
            return Ok(());
        }
        Err(other) => panic!("{other}"),
    };
    assert!(plan.scratch_bytes() <= limit && plan.threads() <= options.threads);
    assert_eq!(
        plan.estimate().memory.iter().map(|part| part.1).sum::<usize>(),
        plan.scratch_bytes()
    );
    assert!(
        format!("{plan}\n{}\n{}", plan.estimate(), plan.program()).contains("parallel.time = ")
    );
    let partition = plan.partition();
    assert_eq!(plan.time_range(partition.parallel_time - 1).end, params.frames);
    assert_eq!(plan.label_range(partition.parallel_label - 1).end, params.labels + 1);
    assert_eq!(plan.alphabet_range(partition.parallel_alphabet - 1).end, params.classes);
    assert_eq!(
        plan.batch_range(partition.serial_batch - 1, partition.parallel_batch - 1).end,
        params.batch
    );
    Ok(())
}
