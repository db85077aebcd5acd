//! The solve under any plan, against the reference.

use arbitrary::{Result, Unstructured};
use tilekit::lu::{LuError, SolveParams, SolvePlan};
use tilekit::{Context, ElementType, Error};

use super::factor::item;
use super::inputs::integers;
use super::reference::Matrix;
use crate::tensor::{Tensor, arbitrary_strides};
use crate::{cases, runs};

/// Whole-number factors with pivots of ±1 and ±2, so that the solution is exact in any order.
pub fn exact_factors(rng: &mut cases::Rng, order: usize) -> Matrix {
    let mut factors = integers(rng, [order; 2]);
    (0..order).for_each(|step| factors[[step, step]] = [1.0, -1.0, 2.0, -2.0][rng.usize(0..4)]);
    factors
}

/// Any plan and layout: the exact solution, or an error that names an unusable pivot and writes nothing.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let plan: SolvePlan = u.arbitrary()?;
    let (SolveParams { batch, order, columns, transposed, .. }, mut rng) =
        (*plan.params(), cases::rng(u)?);
    let (mut factors, mut pivots, mut sides, mut solutions) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..batch {
        let (packed, solution) =
            (exact_factors(&mut rng, order), integers(&mut rng, [order, columns]));
        let swaps: Vec<u32> = (0..order as u32).map(|step| rng.u32(step..order as u32)).collect();
        let (lower, upper) = packed.split(order);
        let permutation =
            Matrix::from_fn([order; 2], |row, column| f64::from(row == column)).swapped(0, &swaps);
        let side = match transposed {
            true => {
                upper.transposed().times(&lower.transposed().times(&permutation.times(&solution)))
            }
            false => permutation.transposed().times(&lower.times(&upper.times(&solution))),
        };
        factors.extend(packed.floats());
        pivots.extend(swaps);
        sides.extend(side.floats());
        solutions.push(solution);
    }
    let spoiled =
        (!pivots.is_empty() && u.ratio(1, 8)?).then(|| (rng.usize(0..batch), rng.usize(0..order)));
    if let Some((item, step)) = spoiled {
        factors[(item * order + step) * order + step] =
            *u.choose(&[0.0, -0.0, f32::NAN, f32::INFINITY])?;
    }
    let mut tensor = |shape, values| {
        Ok(Tensor::poisoned(ElementType::F32, shape, arbitrary_strides(u, shape, false)?)
            .holding(values))
    };
    let (factors, sides) =
        (tensor([batch, order, order], &factors)?, tensor([batch, order, columns], &sides)?);
    let run = |context: &mut Context| {
        let mut sides = sides.clone();
        (
            plan.run(
                factors.view().downcast().unwrap(),
                &pivots,
                sides.view_mut().downcast().unwrap(),
                context,
            ),
            sides,
        )
    };
    let (result, solved) = runs::serially(plan.scratch_bytes(), run);
    if let Some(spoiled) = spoiled {
        let Err(Error::Lu(
            LuError::Singular { item, pivot, .. }
            | LuError::Stopped { item, pivot, .. }
            | LuError::NotFinite { item, pivot, .. },
        )) = result
        else {
            panic!("{result:?}")
        };
        assert!((item, pivot) == spoiled && solved.bytes() == sides.bytes());
        return Ok(());
    }
    result.unwrap();
    for (index, solution) in solutions.iter().enumerate() {
        assert!(item(&solved, index) == *solution, "item {index} differs: {plan}");
    }
    assert!(
        runs::shuffled(plan.scratch_bytes(), 3, rng.u64(..), run).1.bytes() == solved.bytes(),
        "{plan}"
    );
    Ok(())
}
