//! The planners on any sizes and options.

use arbitrary::{Result, Unstructured};
use tilekit::lu::{FusedPlan, MixedPlan, Params, Pivoting, PlanOf, SolveParams, SolvePlanOf};
use tilekit::{Error, Estimate, Options, Planned};

use super::precision::{Precision, in_either_type};
use crate::cases;

fn extent(u: &mut Unstructured) -> Result<usize> {
    let most = *u.choose(&[3, 50, 600, 20_000, 1 << 24, 1 << 29, usize::MAX])?;
    u.int_in_range(0..=most)
}

/// Checks a planner, which gives its scratch, its estimate and its text.
fn check_planner(
    options: &Options,
    pins: &[String],
    plan: impl Fn(&Options) -> tilekit::Result<(usize, Estimate, String)>,
) {
    match plan(options) {
        Ok((bytes, estimate, text)) => {
            assert!(bytes <= options.memory_limit.unwrap_or(usize::MAX));
            assert_eq!(estimate.memory.iter().map(|(_, bytes)| bytes).sum::<usize>(), bytes);
            assert!(!estimate.to_string().is_empty() && estimate.time() < std::time::Duration::MAX);
            assert!(
                pins.iter().all(|pin| text.lines().any(|line| line.trim() == pin)),
                "{pins:?} in {text}"
            );
        }
        Err(Error::MemoryLimit { limit, least, .. }) if least <= isize::MAX as usize => {
            assert!(least > limit && plan(&options.clone().memory_limit(least - 1)).is_err());
            assert_eq!(plan(&options.clone().memory_limit(least)).unwrap().0, least);
        }
        Err(error) => assert!(matches!(
            error,
            Error::Argument(_) | Error::Constraint { .. } | Error::MemoryLimit { .. }
        )),
    }
}

fn facts(plan: impl Planned) -> (usize, Estimate, String) {
    (plan.scratch_bytes(), plan.estimate(), format!("{plan}\n{}", plan.program()))
}

in_either_type! {
    /// A plan honours its constraints and its memory bounds, or the error says what would do.
    check_in
}

fn check_in<T: Precision>(u: &mut Unstructured) -> Result<()> {
    let [batch, rows, columns] = [extent(u)?, extent(u)?, extent(u)?];
    let mut options = Options::new().level(cases::level(u)?).threads(u.int_in_range(0..=9)?);
    if u.arbitrary()? {
        options = options.memory_limit(extent(u)?);
    }
    let mut pins = Vec::new();
    let counts = &["0", "1", "2", "16", "48", "256", "272", "x"][..];
    let fields = [
        ("block", counts),
        ("parallel.batch", counts),
        ("parallel.columns", counts),
        ("method", &["lanes", "blocked", "vectors", "small", "tall"]),
        ("parallel.rows", counts),
        ("padded", &["false"]),
    ];
    for (field, values) in fields {
        if u.ratio(1, 6)? {
            let value = u.choose(values)?;
            options = options.constrain(field, value);
            pins.push(format!("{field} = {value}"));
        }
    }
    let params = Params::new(batch, rows, columns)
        .pivoting(*u.choose(&[Pivoting::Partial, Pivoting::None])?);
    check_planner(&options, &pins, |options| {
        let plan = PlanOf::<T>::new(&params, options)?;
        let own_size = batch as f64 * rows as f64 * columns as f64 * size_of::<T>() as f64;
        assert!(plan.scratch_bytes() as f64 <= own_size + (options.threads << 21) as f64, "{plan}");
        Ok(facts(plan))
    });
    let params = SolveParams::new(batch, rows, columns);
    check_planner(&options, &pins, |options| SolvePlanOf::<T>::new(&params, options).map(facts));
    check_planner(&options, &pins, |options| FusedPlan::<T>::new(&params, options).map(facts));
    check_planner(&options, &pins, |options| MixedPlan::new(&params, options).map(facts));
    Ok(())
}
