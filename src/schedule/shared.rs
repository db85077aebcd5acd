//! Lends disjoint regions of one view to the tasks of a run.
//!
//! Tasks work out their regions from their tile numbers. Each loan is checked against the others
//! at run time, so a mistake in a planner is a panic and never a data race.

use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use tilekit_codelets::Item;

use super::MAX_SLOTS;
use crate::ViewMut;
use crate::arrays::{array_of, whole};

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
struct Ledger<const N: usize, Room: ?Sized = [MaybeUninit<Claim<N>>]> {
    count: usize,
    claims: Room,
}

type LedgerOf<const N: usize, const LOANS: usize> = Ledger<N, [MaybeUninit<Claim<N>>; LOANS]>;

impl<const N: usize, const LOANS: usize> LedgerOf<N, LOANS> {
    #[inline]
    fn new() -> Self {
        Self { count: 0, claims: [const { MaybeUninit::uninit() }; _] }
    }
}

impl<const N: usize> Ledger<N> {
    /// Panics if the claim conflicts with an open one, or there is no room for it.
    #[inline]
    fn add(&mut self, claim: Claim<N>) {
        for open in self.open() {
            assert!(!open.conflicts_with(&claim), "two tasks asked for the same memory");
        }
        self.claims[self.count].write(claim);
        self.count += 1;
    }

    /// It looks at the latest claims first, since loans tend to nest.
    #[inline]
    fn remove(&mut self, claim: &Claim<N>) {
        if let Some(position) = self.open().iter().rposition(|open| open == claim) {
            self.count -= 1;
            if position < self.count {
                self.claims[position] = self.claims[self.count];
            }
        }
    }

    fn open(&self) -> &[Claim<N>] {
        // SAFETY: the first `count` claims are initialised.
        unsafe { self.claims[..self.count].assume_init_ref() }
    }
}

/// A mutable view that tasks borrow regions of, up to `LOANS` at once: by default one for each thread.
/// The ledger lies on the stack, so its size counts.
///
/// The lock, the count and the first claims lie together, and apart from what is only read, so that
/// a loan moves few cache lines between cores.
#[repr(C, align(128))]
pub(crate) struct Shared<'a, T: Item, const N: usize, const LOANS: usize = MAX_SLOTS> {
    ledger: Mutex<LedgerOf<N, LOANS>>,
    whole: ViewMut<'a, T, N>,
}

/// A buffer that one task lends to its own steps. It is checked like a [`Shared`] one, without a lock.
pub(crate) struct Local<'a, T: Item, const LOANS: usize> {
    ledger: RefCell<LedgerOf<1, LOANS>>,
    whole: ViewMut<'a, T, 1>,
}

/// Lends the regions of either kind.
#[derive(Clone, Copy)]
pub(crate) struct Lender<'s, T: Item, const N: usize> {
    ledger: Guarded<'s, N>,
    whole: &'s ViewMut<'s, T, N>,
}

#[derive(Clone, Copy)]
enum Guarded<'s, const N: usize> {
    Shared(&'s Mutex<Ledger<N>>),
    Local(&'s RefCell<Ledger<N>>),
}

impl<const N: usize> Guarded<'_, N> {
    #[inline]
    fn change(self, change: impl FnOnce(&mut Ledger<N>)) {
        match self {
            // The ledger is whole even if a refused loan panicked while holding it.
            Self::Shared(lock) => change(&mut lock.lock().unwrap_or_else(PoisonError::into_inner)),
            Self::Local(cell) => change(&mut cell.borrow_mut()),
        }
    }
}

/// A region of a view, held until dropped.
pub(crate) struct Loan<'s, T: Item, const N: usize, const EXCLUSIVE: bool> {
    region: ViewMut<'s, T, N>,
    _entry: Entry<'s, N>,
}

/// A claim that stays in a ledger until dropped. It knows no element type, and is kept out of
/// line, so that its code exists once for each rank.
struct Entry<'s, const N: usize> {
    claim: Claim<N>,
    ledger: Guarded<'s, N>,
}

impl<'s, const N: usize> Entry<'s, N> {
    /// Panics if the claim conflicts with an open one.
    #[inline(never)]
    fn new(ledger: Guarded<'s, N>, ranges: &[Range<usize>; N], exclusive: bool) -> Self {
        let claim =
            Claim { bounds: array_of(|axis| [ranges[axis].start, ranges[axis].end]), exclusive };
        ledger.change(|ledger| ledger.add(claim));
        Self { claim, ledger }
    }
}

impl<const N: usize> Drop for Entry<'_, N> {
    #[inline(never)]
    fn drop(&mut self) {
        self.ledger.change(|ledger| ledger.remove(&self.claim));
    }
}

impl<'a, T: Copy, const LOANS: usize> Local<'a, T, LOANS> {
    #[inline]
    pub(crate) fn new(whole: &'a mut [T]) -> Self {
        Self { ledger: RefCell::new(LedgerOf::new()), whole: whole.into() }
    }

    pub(crate) fn lender(&self) -> Lender<'_, T, 1> {
        Lender { ledger: Guarded::Local(&self.ledger), whole: &self.whole }
    }
}

impl<'s, T: Item, const N: usize> Lender<'s, T, N> {
    /// Panics if the region meets an open loan, and either of the two is exclusive.
    pub(crate) fn lend<const EXCLUSIVE: bool>(
        &self,
        ranges: [Range<usize>; N],
    ) -> Loan<'s, T, N, EXCLUSIVE> {
        let _entry = Entry::new(self.ledger, &ranges, EXCLUSIVE);
        // SAFETY: no open loan conflicts with this one, and none can until it is dropped. A mutable
        // view's distinct indices are distinct elements. Only an exclusive loan gives write access.
        let region = unsafe { self.whole.region_unchecked(ranges) };
        Loan { region, _entry }
    }
}

impl<'a, T: Item + Send + Sync, const N: usize, const LOANS: usize> Shared<'a, T, N, LOANS> {
    #[inline]
    pub(crate) fn new(whole: impl Into<ViewMut<'a, T, N>>) -> Self {
        Self { ledger: Mutex::new(LedgerOf::new()), whole: whole.into() }
    }

    pub(crate) fn lender(&self) -> Lender<'_, T, N> {
        Lender { ledger: Guarded::Shared(&self.ledger), whole: &self.whole }
    }

    /// Borrows a region to write. Panics if a task holds any of it.
    pub(crate) fn write(&self, ranges: [Range<usize>; N]) -> Loan<'_, T, N, true> {
        self.lender().lend(ranges)
    }

    /// Borrows `range` along `axis`, and all of the other axes, to read.
    pub(crate) fn read_along(&self, axis: usize, range: Range<usize>) -> Loan<'_, T, N, false> {
        self.lender().lend(self.along(axis, range))
    }

    /// Borrows `range` along `axis`, and all of the other axes, to write.
    pub(crate) fn write_along(&self, axis: usize, range: Range<usize>) -> Loan<'_, T, N, true> {
        self.lender().lend(self.along(axis, range))
    }

    fn along(&self, axis: usize, range: Range<usize>) -> [Range<usize>; N] {
        let mut ranges = whole(self.whole.shape());
        ranges[axis] = range;
        ranges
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
        self.region.as_view().as_slice().expect("the region has no gaps")
    }
}

impl<T: Copy, const N: usize> Loan<'_, T, N, true> {
    /// Panics if the region has gaps.
    pub(crate) fn slice(&mut self) -> &mut [T] {
        self.view().into_slice().expect("the region has no gaps")
    }
}
