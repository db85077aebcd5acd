//! A harness for fuzzing your own code around tilekit, with plans from the `arbitrary` feature.
//!
//! In a cargo-fuzz target, call `check` from `fuzz_target!`. Here a loop supplies the bytes.

use arbitrary::Unstructured;
use tilekit::encode::{OneHotParams, OneHotPlan, ScalarType};
use tilekit::{Context, Options, ViewMut};

/// The code under test: how often each class occurs, as the column sums of a one-hot encoding.
fn histogram(
    labels: &[u32],
    classes: usize,
    options: &Options,
    seed: u64,
) -> tilekit::Result<Vec<u32>> {
    let plan =
        OneHotPlan::new(&OneHotParams::new(labels.len(), classes, ScalarType::U32), options)?;
    // Dirty scratch, dirty output and shuffled tiles must not change a result.
    let (mut scratch, mut rows) =
        (vec![0xFF; plan.scratch_bytes()], vec![7u32; labels.len() * classes]);
    let output = ViewMut::new(&mut rows, [labels.len(), classes])?;
    plan.run(labels, 1, 0, output, &mut Context::new(&mut scratch).shuffle(seed))?;
    Ok((0..classes).map(|class| rows.iter().skip(class).step_by(classes).sum()).collect())
}

fn check(u: &mut Unstructured) -> arbitrary::Result<()> {
    // Every operation's parameters and plans can be drawn like this, and are always valid.
    let OneHotParams { rows, classes, .. } = u.arbitrary()?;
    let split = u.int_in_range(1..=classes.clamp(1, 4))?;
    let options = u.arbitrary::<Options>()?.constrain("parallel.classes", split);
    let labels = (0..rows).map(|_| u.int_in_range(0..=classes as u32));
    let labels = labels.collect::<Result<Vec<_>, _>>()?;

    let count = |class| labels.iter().filter(|&&label| label == class).count() as u32;
    match histogram(&labels, classes, &options, u.arbitrary()?) {
        Ok(counts) => assert!(counts.into_iter().eq((0..classes as u32).map(count))),
        Err(error) => assert!(count(classes as u32) > 0, "{error}"),
    }
    Ok(())
}

fn main() -> arbitrary::Result<()> {
    for seed in 1..=200u32 {
        let bytes: Vec<_> = (0..999)
            .map(|at: u32| (((seed + at) * seed).wrapping_mul(0x9E37_79B9) >> 24) as u8)
            .collect();
        check(&mut Unstructured::new(&bytes))?;
    }
    println!("200 cases passed");
    Ok(())
}
