//! An allocator that counts, and can cap, what the current thread asks for.
//!
//! A suite installs it with `#[global_allocator] static ALLOCATOR: Counting = Counting;`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(Usage { calls: 0, live_bytes: 0, peak_bytes: 0 }) };
    static CAP: Cell<isize> = const { Cell::new(isize::MAX) };
}

/// What a call allocated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// The number of allocations.
    pub calls: usize,
    /// The bytes allocated less the bytes freed.
    pub live_bytes: isize,
    /// The most that `live_bytes` has been.
    pub peak_bytes: isize,
}

/// The system's allocator, counted.
pub struct Counting;

fn admit(bytes: usize) -> bool {
    let usage = USAGE.get();
    let live_bytes = usage.live_bytes.saturating_add_unsigned(bytes);
    let admitted = live_bytes <= CAP.get() || std::thread::panicking();
    if admitted {
        USAGE.set(Usage {
            calls: usage.calls + 1,
            live_bytes,
            peak_bytes: usage.peak_bytes.max(live_bytes),
        });
    }
    admitted
}

// SAFETY: each call goes to the system's allocator unchanged, or fails.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        if admit(layout.size()) { unsafe { System.alloc(layout) } } else { std::ptr::null_mut() }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if admit(layout.size()) {
            // SAFETY: the caller's promises are those that `System` needs.
            unsafe { System.alloc_zeroed(layout) }
        } else {
            std::ptr::null_mut()
        }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        USAGE.set(Usage {
            live_bytes: USAGE.get().live_bytes.saturating_sub_unsigned(layout.size()),
            ..USAGE.get()
        });
        // SAFETY: the pointer came from `System`, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Runs `call` and reports what it allocated on this thread.
pub fn measure<R>(call: impl FnOnce() -> R) -> (R, Usage) {
    USAGE.take();
    drop(std::hint::black_box(Box::new(0u8)));
    assert_eq!(USAGE.take().calls, 1, "the suite has not installed the counting allocator");
    (call(), USAGE.get())
}

/// Runs `call` while allocations on this thread fail past `bytes` in all.
pub fn with_cap<R>(bytes: isize, call: impl FnOnce() -> R) -> R {
    let (result, _) = measure(|| {
        CAP.set(bytes);
        call()
    });
    CAP.set(isize::MAX);
    result
}
