//! The bytes of a binary, and reads from them that no offset can take out of bounds.

use std::ops::Deref;

use memmap2::Mmap;

use crate::ngram::error::Cause;

pub(in crate::ngram) enum Bytes {
    Owned(Vec<u8>),
    Mapped(Mmap),
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Owned(bytes) => bytes,
            Self::Mapped(map) => map,
        }
    }
}

/// Little-endian numbers at any offset. Past the end they read as 0.
#[derive(Clone, Copy)]
pub(super) struct Image<'a>(pub &'a [u8]);

impl Image<'_> {
    #[inline]
    fn array<const N: usize>(self, at: u64) -> [u8; N] {
        let rest = usize::try_from(at).ok().and_then(|at| self.0.get(at..));
        rest.and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
    }

    pub fn u8(self, at: u64) -> u8 {
        u8::from_le_bytes(self.array(at))
    }

    #[inline]
    pub fn u32(self, at: u64) -> u32 {
        u32::from_le_bytes(self.array(at))
    }

    #[inline]
    pub fn u64(self, at: u64) -> u64 {
        u64::from_le_bytes(self.array(at))
    }

    #[inline]
    pub fn f32(self, at: u64) -> f32 {
        f32::from_bits(self.u32(at))
    }

    /// The `width` bits, at most 57, from bit number `at` on.
    #[inline]
    pub fn bits(self, at: u64, width: u32) -> u64 {
        (self.u64(at / 8) >> (at % 8)) & ((1 << width) - 1)
    }
}

/// A file records no offsets: each section starts where the one before it ends.
pub(super) struct Sections<'a> {
    pub image: Image<'a>,
    pub end: u64,
}

impl Sections<'_> {
    /// The offset of the next section, which has `count` items of `size` bytes.
    pub fn take(&mut self, count: u64, size: u64, what: &str) -> Result<u64, Cause> {
        let (end, length) =
            (count.saturating_mul(size).saturating_add(self.end), self.image.0.len());
        if end > length as u64 {
            return Err(Cause::Damaged(format!(
                "it has {length} bytes, but needs {end} for its {what}"
            )));
        }
        Ok(std::mem::replace(&mut self.end, end))
    }
}

/// The bits that hold any number up to `largest`.
pub(super) fn width_of(largest: u64) -> u32 {
    u64::BITS - largest.leading_zeros()
}

/// The first number below `count` that is not `is_before`, or else `count`.
#[inline]
pub(super) fn partition_point(count: u64, is_before: impl Fn(u64) -> bool) -> u64 {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}
