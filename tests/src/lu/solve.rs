//! The solve under any plan, against the reference.

use arbitrary::{Result, Unstructured};
use tilekit::lu::{LuError, SolveParams, SolvePlanOf, SolveStatus};
use tilekit::{Context, Error};

use super::inputs::integers;
use super::precision::{Array, Precision, in_either_type};
use super::reference::Matrix;
use crate::{cases, runs};

/// Whole-number factors with pivots of ±1 and ±2, so that the solution is exact in any order.
pub fn exact_factors(rng: &mut cases::Rng, order: usize) -> Matrix {
    let mut factors = integers(rng, [order; 2]);
    (0..order).for_each(|step| factors[[step, step]] = [1.0, -1.0, 2.0, -2.0][rng.usize(0..4)]);
    factors
}

/// A batch of factored systems with whole-number solutions, all in row-major order.
#[derive(Default)]
pub struct Exact {
    /// The packed factors.
    pub factors: Vec<f64>,
    /// The row swaps.
    pub pivots: Vec<u32>,
    /// The right-hand sides.
    pub sides: Vec<f64>,
    /// The solutions.
    pub solutions: Vec<Matrix>,
}

impl Exact {
    /// Random ones.
    pub fn new(
        rng: &mut cases::Rng,
        &SolveParams { batch, order, columns, transposed, .. }: &SolveParams,
    ) -> Self {
        let mut all = Self::default();
        for _ in 0..batch {
            let (packed, solution) = (exact_factors(rng, order), integers(rng, [order, columns]));
            let swaps: Vec<u32> =
                (0..order as u32).map(|step| rng.u32(step..order as u32)).collect();
            let ((lower, upper), permutation) =
                (packed.split(order), Matrix::identity(order).swapped(0, &swaps));
            let side = match transposed {
                true => upper
                    .transposed()
                    .times(&lower.transposed().times(&permutation.times(&solution))),
                false => permutation.transposed().times(&lower.times(&upper.times(&solution))),
            };
            all.factors.extend(packed.values);
            all.pivots.extend(swaps);
            all.sides.extend(side.values);
            all.solutions.push(solution);
        }
        all
    }
}

in_either_type! {
    /// Any plan and layout: the exact solution. An unusable pivot gets an error that names it and
    /// writes nothing, or else a status and NaN for its own system alone.
    check_in
}

fn check_in<T: Precision>(u: &mut Unstructured) -> Result<()> {
    let plan: SolvePlanOf<T> = u.arbitrary()?;
    let (SolveParams { batch, order, columns, .. }, mut rng) = (*plan.params(), cases::rng(u)?);
    let Exact { mut factors, pivots, sides, solutions } = Exact::new(&mut rng, plan.params());
    let spoiled =
        (!pivots.is_empty() && u.ratio(1, 4)?).then(|| (rng.usize(0..batch), rng.usize(0..order)));
    let mut expected = vec![SolveStatus::Ok; batch];
    if let Some((item, step)) = spoiled {
        let pivot = *u.choose(&[0.0, -0.0, f64::NAN, f64::INFINITY])?;
        factors[(item * order + step) * order + step] = pivot;
        expected[item] = if pivot == 0.0 { SolveStatus::ZeroPivot } else { SolveStatus::NotFinite };
    }
    let factors = Array::<T, 3>::blank(u, [batch, order, order])?.holding(&factors);
    let sides = Array::<T, 3>::blank(u, [batch, order, columns])?.holding(&sides);

    let (mut each, mut statuses) = (sides.clone(), vec![SolveStatus::Overflowed; batch]);
    runs::shuffled(plan.scratch_bytes(), 3, rng.u64(..), |context: &mut Context| {
        plan.run_each(factors.view(), &pivots, each.view_mut(), &mut statuses, context).unwrap();
    });
    assert_eq!(statuses, expected, "{plan}");
    for (index, solution) in solutions.iter().enumerate() {
        let found = each.item(index);
        let is_right = if statuses[index].is_ok() {
            found == *solution
        } else {
            found.values.iter().all(|value| value.is_nan())
        };
        assert!(is_right, "item {index} differs: {plan}");
    }
    assert!(each.has_clean_gaps(), "{plan}");

    let mut solved = sides.clone();
    let result = runs::serially(plan.scratch_bytes(), |context| {
        plan.run(factors.view(), &pivots, solved.view_mut(), context)
    });
    match result {
        Ok(()) => assert!(spoiled.is_none() && solved.bits() == each.bits(), "{plan}"),
        Err(Error::Lu(
            LuError::Singular { item, pivot, .. }
            | LuError::Stopped { item, pivot, .. }
            | LuError::NotFinite { item, pivot, .. },
        )) => {
            assert!(Some((item, pivot)) == spoiled && solved.bits() == sides.bits());
        }
        Err(error) => panic!("{error}"),
    }
    Ok(())
}
