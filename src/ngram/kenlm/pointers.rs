//! The pointers from a trie's records to their children.
//!
//! Pointers ascend with the records. So a compressed trie drops their high bits, and lists instead
//! the first record at which those bits reach each value.

use std::ops::Range;

use super::bytes::{Image, Sections, partition_point, width_of};
use super::header::check_version;
use crate::ngram::error::Cause;

pub(super) struct Pointers {
    /// The bits that stay in a record.
    pub width: u32,
    list: u64,
    listed: u64,
}

impl Pointers {
    /// The value of `build_binary -a`, which the next section starts with.
    pub fn most_dropped(sections: &Sections<'_>) -> Result<u32, Cause> {
        check_version("pointer compression", sections.image.u8(sections.end).into(), 0)?;
        Ok(sections.image.u8(sections.end + 1).into())
    }

    pub fn new(
        sections: &mut Sections<'_>,
        records: u64,
        children: u64,
        most_dropped: Option<u32>,
        what: &str,
    ) -> Result<Self, Cause> {
        let whole = width_of(children);
        let Some(most_dropped) = most_dropped else {
            return Ok(Self { width: whole, list: 0, listed: 0 });
        };
        // The file does not record the width. It is the widest of those that take the fewest bits.
        let bits = |&width: &u32| {
            64 * u128::from(children >> width) + u128::from(records + 1) * u128::from(width)
        };
        let width =
            (whole.saturating_sub(most_dropped)..=whole).rev().min_by_key(bits).unwrap_or(whole);
        let listed = (children >> width) + 1;
        // The list follows an 8-byte preface, and there is room to align both.
        let start = sections.take(8 * (1 + listed) + 7, 1, what)?;
        Ok(Self { width, list: start.next_multiple_of(8) + 8, listed })
    }

    /// `low_bits` are those in `record` and in the one after it.
    #[inline]
    pub fn children(&self, image: Image<'_>, record: u64, low_bits: [u64; 2]) -> Range<u64> {
        let reached =
            |record| partition_point(self.listed, |high| image.u64(self.list + 8 * high) <= record);
        let here = reached(record);
        let stays = here == self.listed || image.u64(self.list + 8 * here) > record + 1;
        let next = if stays { here } else { reached(record + 1) };
        let pointer = |reached: u64, low| reached.saturating_sub(1) << self.width | low;
        pointer(here, low_bits[0])..pointer(next, low_bits[1])
    }
}
