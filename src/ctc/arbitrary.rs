//! Valid parameters and plans for fuzzers. They are small enough to run thousands a second.

use arbitrary::{Arbitrary, Result, Unstructured};

use super::{Job, Params, Partition, Plan};
use crate::Options;

impl Arbitrary<'_> for Params {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let job = *u.choose(&[Job::Gradient, Job::Alignment, Job::Loss, Job::Gradient])?;
        let shape = [u.int_in_range(0..=70)?, u.int_in_range(0..=4)?, u.int_in_range(1..=70)?];
        Ok(Self::new(job, shape, u.int_in_range(0..=40)?))
    }
}

/// Every field is drawn, so that uneven and empty chunks occur.
impl Arbitrary<'_> for Plan {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let (params, mut options): (Params, Options) = u.arbitrary()?;
        let mut counts = [1; 7];
        for count in &mut counts {
            *count = *u.choose(&[1, 1, 1, 1, 2, 2, 3, 5, 9])?;
        }
        for (name, value) in Partition::new(counts, u.arbitrary()?).fields(params.job) {
            options = options.constrain(name, value);
        }
        Self::new(&params, &options).map_err(|_| arbitrary::Error::IncorrectFormat)
    }
}
