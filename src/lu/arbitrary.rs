//! Valid parameters and plans for fuzzers. Sizes are small, and block sizes shrink with them.

use arbitrary::{Arbitrary, Error, Result, Unstructured};
use tilekit_codelets::lu::{Lanes, STRIP};

use super::{Params, Pivoting, Plan, SolveParams, SolvePlan};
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

impl Arbitrary<'_> for Params {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let [batch, rows, columns] = shape(u)?;
        let pivoting = *u.choose(&[Pivoting::Partial, Pivoting::None])?;
        Ok(Self::new(batch, rows, columns).pivoting(pivoting).growth(u.arbitrary()?))
    }
}

impl Arbitrary<'_> for Plan {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let params = Params::arbitrary(u)?;
        let lanes = params.rows.max(params.columns) <= Lanes::MAX_EXTENT && u.arbitrary()?;
        let options = match options(u, [params.batch, params.columns], !lanes, true)? {
            options if lanes => options.constrain("method", "lanes"),
            options => options.constrain("padded", bool::arbitrary(u)?),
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

impl Arbitrary<'_> for SolvePlan {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let params = SolveParams::arbitrary(u)?;
        let blocked = !u.ratio(1, 4)?;
        let options = options(u, [params.batch, params.columns], blocked, false)?
            .constrain("method", if blocked { "blocked" } else { "vectors" });
        Self::new(&params, &options).map_err(|_| Error::IncorrectFormat)
    }
}
