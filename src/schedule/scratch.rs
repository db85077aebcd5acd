//! Sizing, carving and allocating scratch.

use std::sync::{Mutex, MutexGuard};

use bytemuck::{Pod, TransparentWrapperAlloc, Zeroable};
use tilekit_codelets::{Number, Zeroed};

use super::MAX_SLOTS;
use crate::sizes::{product, round_up};
use crate::{Error, Result, ViewMut};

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
    pub(crate) fn with<T>(self, count: usize) -> Self {
        let bytes = round_up(count.saturating_mul(size_of::<T>()), ALIGNMENT);
        Self(self.0.saturating_add(bytes))
    }

    /// Adds a buffer of this shape.
    pub(crate) fn with_view<T>(self, shape: &[usize]) -> Self {
        self.with::<T>(product(shape))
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
    pub(crate) fn new(bytes: &'a mut [u8]) -> Self {
        let padding = bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        Self(bytes.get_mut(padding..).unwrap_or_default())
    }

    /// A buffer with whatever contents the scratch had.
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

    pub(crate) fn view<T: Pod, const N: usize>(&mut self, shape: [usize; N]) -> ViewMut<'a, T, N> {
        let count = product(&shape);
        ViewMut::new(self.take(count), shape).expect("the buffer has this shape")
    }

    pub(crate) fn slots(&mut self, count: usize, each: ScratchSize) -> Slots<'a> {
        Slots(std::array::from_fn(|slot| {
            Mutex::new(self.take(if slot < count { each.0 } else { 0 }))
        }))
    }
}

/// Temporary memory for each running task.
pub(crate) struct Slots<'a>([Mutex<&'a mut [u8]>; MAX_SLOTS]);

/// A slot, held until dropped.
pub(crate) struct Slot<'s, 'a>(MutexGuard<'s, &'a mut [u8]>);

impl<'a> Slots<'a> {
    /// The memory of a task's slot.
    pub(crate) fn claim(&self, slot: usize) -> Slot<'_, 'a> {
        Slot(self.0[slot].try_lock().expect("running tasks have different slots"))
    }
}

impl Slot<'_, '_> {
    pub(crate) fn arena(&mut self) -> Arena<'_> {
        Arena(&mut self.0)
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
