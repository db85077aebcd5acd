//! Sizing, carving and allocating scratch.

use std::ops::Range;

use bytemuck::{Pod, TransparentWrapperAlloc, Zeroable};
use tilekit_codelets::{Number, Zeroed};

use super::MAX_SLOTS;
use crate::{Error, Result};

/// Every buffer starts on a cache line, which also suits the widest vector.
const ALIGNMENT: usize = 64;

/// The bytes that a series of [`Arena`] calls will take. Sums saturate, so a size that would
/// overflow fails the planner's memory check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ScratchSize(usize);

impl ScratchSize {
    /// What a plan adds to its buffers so that scratch may have any alignment.
    pub(crate) const SLACK: usize = ALIGNMENT - 1;

    /// Adds a buffer of `count` elements.
    #[inline]
    pub(crate) fn with<T>(self, count: usize) -> Self {
        let bytes =
            count.saturating_mul(size_of::<T>()).div_ceil(ALIGNMENT).saturating_mul(ALIGNMENT);
        Self(self.0.saturating_add(bytes))
    }

    /// Adds `count` slots of size `each`.
    pub(crate) fn with_slots(self, count: usize, each: Self) -> Self {
        Self(self.0.saturating_add(each.0.saturating_mul(count)))
    }

    /// The bytes of the buffers alone.
    pub(crate) fn bytes(self) -> usize {
        self.0
    }

    /// The bytes to ask of the caller.
    pub(crate) fn total(self) -> usize {
        if self.0 == 0 { 0 } else { self.0.saturating_add(Self::SLACK) }
    }
}

/// Scratch that has not been handed out yet. Taking more than was sized is a bug, and panics.
pub(crate) struct Arena<'a>(&'a mut [u8]);

impl<'a> Arena<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a mut [u8]) -> Self {
        let padding = bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        Self(bytes.get_mut(padding..).unwrap_or_default())
    }

    /// What is left, for a shorter time.
    #[inline]
    pub(crate) fn reborrow(&mut self) -> Arena<'_> {
        Arena(self.0)
    }

    /// A buffer with whatever contents the scratch had.
    #[inline]
    pub(crate) fn take<T: Pod>(&mut self, count: usize) -> &'a mut [T] {
        if count == 0 {
            return &mut [];
        }
        let taken = self
            .0
            .split_off_mut(..ScratchSize(0).with::<T>(count).0)
            .expect("the plan sized this buffer");
        bytemuck::cast_slice_mut(&mut taken[..count * size_of::<T>()])
    }

    /// All that is left.
    pub(crate) fn rest<T: Pod>(&mut self) -> &mut [T] {
        let len = self.0.len() / size_of::<T>() * size_of::<T>();
        if len == 0 { &mut [] } else { bytemuck::cast_slice_mut(&mut self.0[..len]) }
    }

    pub(crate) fn slots(&mut self, count: usize, each: ScratchSize) -> Slots<'a> {
        Slots { numbers: 0..count, bytes: each.0, rest: self.take(count * each.0) }
    }
}

/// Temporary memory for each thread of a run.
pub(crate) struct Slots<'a> {
    numbers: Range<usize>,
    bytes: usize,
    rest: &'a mut [u8],
}

impl<'a> Slots<'a> {
    /// For threads that need no memory.
    pub(crate) fn empty(count: usize) -> Self {
        Self { numbers: 0..count, bytes: 0, rest: &mut [] }
    }

    pub(super) fn count(&self) -> usize {
        self.numbers.end.min(MAX_SLOTS)
    }

    /// The number and the memory of a slot that no thread has yet.
    pub(super) fn next(&mut self) -> Option<(usize, &'a mut [u8])> {
        Some((self.numbers.next()?, self.rest.split_off_mut(..self.bytes)?))
    }
}

/// `count` zeros, whose pages are mapped only when they are touched.
pub(crate) fn zeroed<T: Zeroable>(count: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(count).map_err(|()| refused::<T>(count))
}

/// [`zeroed`] for the element type of an output.
pub(crate) fn zeroed_numbers<T: Number>(count: usize) -> Result<Vec<T>> {
    zeroed(count).map(Zeroed::peel_vec)
}

/// `count` copies of `value`.
pub(crate) fn filled<T: Clone>(count: usize, value: T) -> Result<Vec<T>> {
    let mut values = reserved(count)?;
    values.resize(count, value);
    Ok(values)
}

/// An empty vector with room for `count` values.
pub(crate) fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(count).map_err(|_| refused::<T>(count))?;
    Ok(values)
}

/// The error for `count` values that the system has no memory for.
pub(crate) fn refused<T>(count: usize) -> Error {
    Error::Allocation { bytes: count.saturating_mul(size_of::<T>()) }
}
