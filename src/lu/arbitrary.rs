//! Valid parameters and plans for fuzzers. Sizes are small, and block sizes shrink with them.

use arbitrary::{Arbitrary, Error, Result, Unstructured};
use tilekit_codelets::lu::{Lanes, STRIP, Small};

use super::{Params, Pivoting, PlanOf, Real, SolveParams, SolvePlanOf};
use crate::Options;

/// A batch and two extents: many small matrices, a few middling ones, or a thin one.
fn shape(u: &mut Unstructured) -> Result<[usize; 3]> {
    let most = *u.choose(&[[35, 6, 6], [18, 20, 20], [3, 70, 70], [1, 300, 20], [1, 20, 300]])?;
    let [batch, rows, columns] = most.map(|most| u.int_in_range(0..=most));
    // Mostly not empty, which would test little.
    let batch = batch?.max(usize::from(!u.ratio(1, 16)?));
    Ok([batch, rows?, columns?])
}

/// With `panels`, the block is cut from the columns, so only a narrower one leaves any to share.
fn options(
    u: &mut Unstructured,
    [batch, columns]: [usize; 2],
    blocked: bool,
    panels: bool,
) -> Result<Options> {
    let (mut options, mut strips) = (Options::arbitrary(u)?, columns.div_ceil(STRIP));
    if u.arbitrary()? {
        options = options.constrain("parallel.batch", u.int_in_range(1..=batch.clamp(1, 5))?);
    }
    if blocked && !u.ratio(1, 4)? {
        let block = u.choose(&[1, 1, 2, 3, 16])? * STRIP;
        options = options.constrain("block", block);
        if panels && block >= columns {
            strips = 1;
        }
    }
    if blocked && u.arbitrary()? {
        options = options.constrain("parallel.columns", u.int_in_range(1..=strips.clamp(1, 5))?);
    }
    Ok(options)
}

/// One of the methods that are marked as possible.
fn choose_method(u: &mut Unstructured, methods: &[(&'static str, bool)]) -> Result<&'static str> {
    let possible = Vec::from_iter(methods.iter().filter(|(_, is_possible)| *is_possible));
    Ok(u.choose(&possible)?.0)
}

impl Arbitrary<'_> for Params {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let [batch, rows, columns] = shape(u)?;
        let pivoting = *u.choose(&[Pivoting::Partial, Pivoting::None])?;
        Ok(Self::new(batch, rows, columns).pivoting(pivoting).growth(u.arbitrary()?))
    }
}

impl<T: Real> Arbitrary<'_> for PlanOf<T> {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let params = Params::arbitrary(u)?;
        let (extent, pivots) =
            (params.rows.max(params.columns), params.pivoting == Pivoting::Partial);
        let methods = [
            ("blocked", true),
            ("lanes", extent <= Lanes::MAX_EXTENT),
            ("small", extent <= Small::<T>::MAX_EXTENT),
            ("tall", pivots && (1..=params.rows).contains(&params.columns)),
        ];
        let method = choose_method(u, &methods)?;
        let options = options(u, [params.batch, params.columns], method == "blocked", true)?;
        let options = match method {
            "blocked" => options.constrain("padded", bool::arbitrary(u)?),
            "tall" => options.constrain(
                "parallel.rows",
                u.int_in_range(1..=params.rows.div_ceil(STRIP).min(5))?,
            ),
            _ => options.constrain("method", method),
        };
        Self::new(&params, &options).map_err(|_| Error::IncorrectFormat)
    }
}

impl Arbitrary<'_> for SolveParams {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let [batch, order, columns] = shape(u)?;
        Ok(Self::new(batch, order.min(100), columns).transposed(u.arbitrary()?))
    }
}

impl<T: Real> Arbitrary<'_> for SolvePlanOf<T> {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let params = SolveParams::arbitrary(u)?;
        let methods =
            [("blocked", true), ("vectors", true), ("lanes", params.order <= Lanes::MAX_EXTENT)];
        let method = choose_method(u, &methods)?;
        let options = options(u, [params.batch, params.columns], method == "blocked", false)?
            .constrain("method", method);
        Self::new(&params, &options).map_err(|_| Error::IncorrectFormat)
    }
}
