//! Valid parameters and plans for fuzzers. They are small enough to run thousands a second.

use arbitrary::{Arbitrary, Result, Unstructured};

use super::{Job, Params, Partition, Plan};
use crate::Options;

impl Arbitrary<'_> for Params {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let job = *u.choose(&[Job::Gradient, Job::Alignment, Job::Loss, Job::Gradient])?;
        let shape = [u.int_in_range(0..=70)?, u.int_in_range(0..=4)?, u.int_in_range(1..=70)?];
        Ok(Self::new(job, shape, u.int_in_range(0..=40)?)
            .unchecked(job == Job::Alignment && u.ratio(1, 3)?))
    }
}

/// Every field is pinned, to any value.
impl Arbitrary<'_> for Plan {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let (params, mut options): (Params, Options) = u.arbitrary()?;
        let mut partition = Partition::draw(u)?;
        if params.unchecked {
            (partition.reduced_classes, partition.parallel_alphabet) = (true, 1);
        }
        for (name, value) in partition.fields(&params) {
            options = options.constrain(name, value);
        }
        Self::new(&params, &options).map_err(|_| arbitrary::Error::IncorrectFormat)
    }
}
