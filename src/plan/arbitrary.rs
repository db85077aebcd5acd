//! Valid options for fuzzers.

use arbitrary::{Arbitrary, Result, Unstructured};

use crate::{Level, Options};

/// Any level of this CPU and up to four threads, with no limit and no constraint.
impl Arbitrary<'_> for Options {
    fn arbitrary(u: &mut Unstructured) -> Result<Self> {
        let levels: Vec<_> = Level::available().collect();
        Ok(Self::new().level(*u.choose(&levels)?).threads(u.int_in_range(1..=4)?))
    }
}
