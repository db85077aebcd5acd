//! Offers a borrowed job to whichever threads come by, and waits only for those that took it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};
use std::time::Duration;

/// Takes the number and the memory of the calling thread's slot.
pub(super) type Job<'a> = dyn Fn(usize, &mut [u8]) + Sync + 'a;

/// The bits of the state. An offer holds the hatch from before it opens until its last visitor has left.
const HELD: u64 = 1;
const OPEN: u64 = 2;
/// The units of the count of visitors, and of the count of offers.
const VISITOR: u64 = 4;
const OFFER: u64 = 1 << 32;

/// Invariant: while the hatch is open or has a visitor, `job` points to a live `&Job`.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Hatch {
    state: AtomicU64,
    job: AtomicPtr<()>,
}

/// Calls its function when dropped, so also on a panic.
pub(super) struct Finally<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Hatch {
    /// Lets visitors call `job` while `meanwhile` runs, and returns when they have all left.
    /// Panics if another offer is under way.
    pub(super) fn offer(&self, job: &Job, meanwhile: &mut dyn FnMut()) {
        assert!(self.state.fetch_or(HELD, Acquire) & HELD == 0, "one offer at a time");
        self.job.store((&raw const job).cast_mut().cast(), Relaxed);
        let _close = Finally(|| {
            let (mut state, mut wait) = (self.state.fetch_and(!OPEN, Acquire), Wait::default());
            while state % OFFER >= VISITOR {
                wait.pause();
                state = self.state.load(Acquire);
            }
            self.state.store(state / OFFER * OFFER, Release);
        });
        self.state.fetch_add(OFFER + OPEN, Release);
        meanwhile();
    }

    /// Calls the job that is on offer, unless that is offer `last` again, and says whether it did.
    pub(super) fn visit(&self, last: &mut u64, slot: usize, memory: &mut [u8]) -> bool {
        let enter =
            |state| (state & OPEN != 0 && state / OFFER != *last).then_some(state + VISITOR);
        let Ok(state) = self.state.fetch_update(Acquire, Relaxed, enter) else { return false };
        let _leave = Finally(|| _ = self.state.fetch_sub(VISITOR, Release));
        *last = state / OFFER;
        // SAFETY: this thread entered an open hatch, and counts as a visitor until the call is over.
        // `offer` neither returns nor unwinds before then, so its job is alive. The job is `Sync`.
        let job = unsafe { *self.job.load(Relaxed).cast::<&Job>() };
        job(slot, memory);
        true
    }
}

/// A wait for another thread. It spins, then offers its core to others, and at last sleeps.
#[derive(Default)]
pub(super) struct Wait {
    pauses: u32,
}

impl Wait {
    const SPINS: u32 = 2000;
    /// Some ten milliseconds, beside which a short sleep loses little.
    const YIELDS: u32 = 30_000;

    pub(super) fn pause(&mut self) {
        self.pauses = self.pauses.saturating_add(1);
        match self.pauses {
            ..Self::SPINS => std::hint::spin_loop(),
            Self::SPINS..Self::YIELDS => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(100)),
        }
    }
}
