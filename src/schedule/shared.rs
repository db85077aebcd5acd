//! Lends disjoint regions of one view to the tasks of a run. This is the library's only `unsafe`.
//!
//! Tasks work out their regions from their tile numbers. Each loan is checked against the others
//! at run time, so a mistake in a planner is a panic and never a data race.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tilekit_codelets::Item;

use super::MAX_SLOTS;
use crate::arrays::{array_of, whole};
use crate::{View, ViewMut};

/// A task may hold this many loans of one view at once.
const LOANS_PER_TASK: usize = 8;

#[derive(Clone, Copy, PartialEq)]
struct Claim<const N: usize> {
    bounds: [[usize; 2]; N],
    exclusive: bool,
}

impl<const N: usize> Claim<N> {
    fn conflicts_with(&self, other: &Self) -> bool {
        let mut conflicts = self.exclusive || other.exclusive;
        for axis in 0..N {
            let ([start, end], [other_start, other_end]) = (self.bounds[axis], other.bounds[axis]);
            conflicts &= start.max(other_start) < end.min(other_end);
        }
        conflicts
    }
}

/// Invariant: the first `count` claims are initialised. The rest are not, so a new ledger is free.
#[repr(C)]
struct Ledger<const N: usize> {
    count: usize,
    claims: [MaybeUninit<Claim<N>>; LOANS_PER_TASK * MAX_SLOTS],
}

impl<const N: usize> Ledger<N> {
    fn open(&self) -> &[Claim<N>] {
        // SAFETY: the first `count` claims are initialised.
        unsafe { self.claims[..self.count].assume_init_ref() }
    }
}

/// A mutable view that tasks borrow regions of.
///
/// The lock, the count and the first claims lie together, and apart from what is only read, so that
/// a loan moves few cache lines between cores.
#[repr(C, align(128))]
pub(crate) struct Shared<'a, T: Item, const N: usize> {
    ledger: Mutex<Ledger<N>>,
    whole: ViewMut<'a, T, N>,
}

/// A region of a [`Shared`] view, held until dropped.
pub(crate) struct Loan<'s, T: Item, const N: usize, const EXCLUSIVE: bool> {
    region: ViewMut<'s, T, N>,
    _entry: Entry<'s, N>,
}

/// A claim that stays in a ledger until dropped. It knows no element type, and is kept out of
/// line, so that its code exists once for each rank.
struct Entry<'s, const N: usize> {
    claim: Claim<N>,
    ledger: &'s Mutex<Ledger<N>>,
}

impl<'s, const N: usize> Entry<'s, N> {
    /// Panics if the claim conflicts with an open one.
    #[inline(never)]
    fn new(ledger: &'s Mutex<Ledger<N>>, ranges: &[Range<usize>; N], exclusive: bool) -> Self {
        let claim =
            Claim { bounds: array_of(|axis| [ranges[axis].start, ranges[axis].end]), exclusive };
        let mut locked = lock(ledger);
        for open in locked.open() {
            assert!(!open.conflicts_with(&claim), "two tasks asked for the same memory");
        }
        let count = locked.count;
        locked.claims[count].write(claim);
        locked.count += 1;
        Self { claim, ledger }
    }
}

impl<const N: usize> Drop for Entry<'_, N> {
    #[inline(never)]
    fn drop(&mut self) {
        let mut ledger = lock(self.ledger);
        for position in 0..ledger.count {
            if ledger.open()[position] == self.claim {
                ledger.count -= 1;
                ledger.claims[position] = ledger.claims[ledger.count];
                return;
            }
        }
    }
}

fn lock<const N: usize>(ledger: &Mutex<Ledger<N>>) -> MutexGuard<'_, Ledger<N>> {
    // The ledger is whole even if a refused loan panicked while holding it.
    ledger.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a, T: Item + Send + Sync, const N: usize> Shared<'a, T, N> {
    #[inline]
    pub(crate) fn new(whole: impl Into<ViewMut<'a, T, N>>) -> Self {
        let ledger = Ledger { claims: [const { MaybeUninit::uninit() }; _], count: 0 };
        Self { whole: whole.into(), ledger: Mutex::new(ledger) }
    }

    pub(crate) fn shape(&self) -> [usize; N] {
        self.whole.shape()
    }

    /// Borrows a region to read. Panics if a task is writing any of it.
    pub(crate) fn read(&self, ranges: [Range<usize>; N]) -> Loan<'_, T, N, false> {
        self.lend(ranges)
    }

    /// Borrows a region to write. Panics if a task holds any of it.
    pub(crate) fn write(&self, ranges: [Range<usize>; N]) -> Loan<'_, T, N, true> {
        self.lend(ranges)
    }

    /// Borrows `range` along `axis`, and all of the other axes, to read.
    pub(crate) fn read_along(&self, axis: usize, range: Range<usize>) -> Loan<'_, T, N, false> {
        self.lend(self.along(axis, range))
    }

    /// Borrows `range` along `axis`, and all of the other axes, to write.
    pub(crate) fn write_along(&self, axis: usize, range: Range<usize>) -> Loan<'_, T, N, true> {
        self.lend(self.along(axis, range))
    }

    fn along(&self, axis: usize, range: Range<usize>) -> [Range<usize>; N] {
        let mut ranges = whole(self.shape());
        ranges[axis] = range;
        ranges
    }

    fn lend<const EXCLUSIVE: bool>(&self, ranges: [Range<usize>; N]) -> Loan<'_, T, N, EXCLUSIVE> {
        let _entry = Entry::new(&self.ledger, &ranges, EXCLUSIVE);
        // SAFETY: no open loan conflicts with this one, and none can until it is dropped. A mutable
        // view's distinct indices are distinct elements. Only an exclusive loan gives write access.
        let region = unsafe { self.whole.region_unchecked(ranges) };
        Loan { region, _entry }
    }
}

impl<T: Item, const N: usize> Loan<'_, T, N, false> {
    pub(crate) fn view(&self) -> View<'_, T, N> {
        self.region.as_view()
    }
}

impl<T: Item, const N: usize> Loan<'_, T, N, true> {
    pub(crate) fn view(&mut self) -> ViewMut<'_, T, N> {
        self.region.reborrow()
    }
}

impl<T: Copy, const N: usize> Loan<'_, T, N, false> {
    /// Panics if the region has gaps.
    pub(crate) fn slice(&self) -> &[T] {
        self.view().as_slice().expect("the region has no gaps")
    }
}

impl<T: Copy, const N: usize> Loan<'_, T, N, true> {
    /// Panics if the region has gaps.
    pub(crate) fn slice(&mut self) -> &mut [T] {
        self.view().into_slice().expect("the region has no gaps")
    }
}
