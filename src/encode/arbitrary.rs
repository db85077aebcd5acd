//! Small valid parameters, and plans with any valid fields, for fuzzers.

use arbitrary::{Arbitrary, Result, Unstructured};

use super::plan::{BYPASS_CACHE, CLASSES, ELEMENTS, ROWS};
use super::{IotaParams, IotaPlan, OneHotParams, OneHotPlan, OutOfRange, ScalarType};
use crate::Options;

impl Arbitrary<'_> for OneHotParams {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let (most_rows, most_classes, most_inner) =
            *u.choose(&[(6, 40, 1), (600, 12, 1), (3, 5000, 1), (6, 20, 5), (2, 4, 300)])?;
        Ok(Self {
            rows: u.int_in_range(0..=most_rows)?,
            classes: u.int_in_range(0..=most_classes)?,
            inner: u.int_in_range(usize::from(most_inner == 1)..=most_inner)?,
            output_type: *u.choose(ScalarType::ALL)?,
            out_of_range: *u.choose(&[OutOfRange::Error, OutOfRange::AllOff, OutOfRange::Wrap])?,
        })
    }
}

impl Arbitrary<'_> for IotaParams {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let most = *u.choose(&[40, 250, 1200])?;
        Ok(Self::new(u.int_in_range(0..=most)?, *u.choose(ScalarType::ALL)?))
    }
}

impl Arbitrary<'_> for OneHotPlan {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let params: OneHotParams = u.arbitrary()?;
        let options = Options::arbitrary(u)?
            .constrain(ROWS, u.int_in_range(1..=params.rows.clamp(1, 5))?)
            .constrain(CLASSES, u.int_in_range(1..=params.classes.clamp(1, 5))?);
        Ok(Self::new(&params, &options).expect("the fields are valid"))
    }
}

impl Arbitrary<'_> for IotaPlan {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let params: IotaParams = u.arbitrary()?;
        let options = Options::arbitrary(u)?
            .constrain(ELEMENTS, u.int_in_range(1..=params.len.clamp(1, 5))?)
            .constrain(BYPASS_CACHE, u.arbitrary::<bool>()?);
        Ok(Self::new(&params, &options).expect("the fields are valid"))
    }
}
