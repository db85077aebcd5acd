//! Nested loops that step through two arrays at once.

use core::mem::MaybeUninit;

/// One loop: its count, and its stride in each array.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loop {
    pub len: usize,
    pub steps: [isize; 2],
}

impl Default for Loop {
    fn default() -> Self {
        Self::ONCE
    }
}

impl Loop {
    pub const ONCE: Self = Self { len: 1, steps: [0; 2] };

    /// A view's strides fit `isize` wherever they are taken; the others are dropped here.
    #[inline]
    pub fn new(len: usize, strides: [usize; 2]) -> Self {
        Self { len, steps: if len > 1 { strides.map(|stride| stride as isize) } else { [0; 2] } }
    }
}

/// The same offsets in the same order from fewer loops, moved to the inner end. No loop is empty.
pub(super) fn merged<const N: usize>(loops: [Loop; N]) -> [Loop; N] {
    let (mut kept, mut at) = ([Loop::ONCE; N], N - 1);
    for outer in loops.into_iter().rev().filter(|outer| outer.len > 1) {
        let inner = kept[at];
        if inner.len == 1 {
            kept[at] = outer;
        } else if inner.steps.map(|step| step.wrapping_mul(inner.len as isize)) == outer.steps {
            kept[at].len = inner.len.saturating_mul(outer.len);
        } else {
            at -= 1;
            kept[at] = outer;
        }
    }
    kept
}

/// Puts the longest steps through one array first. There are few loops, and they are mostly in order.
pub(super) fn sort_by_step(loops: &mut [Loop], side: usize) {
    for next in 1..loops.len() {
        let mut at = next;
        while at > 0
            && loops[at - 1].steps[side].unsigned_abs() < loops[at].steps[side].unsigned_abs()
        {
            loops.swap(at - 1, at);
            at -= 1;
        }
    }
}

/// A position within `N` loops, the last one innermost. After the end it starts again.
pub(super) struct Walk<const N: usize> {
    loops: [Loop; N],
    pub index: [usize; N],
    pub offsets: [isize; 2],
}

impl<const N: usize> Walk<N> {
    /// The walk after `position` steps. No loop may be empty.
    #[inline]
    pub fn at(loops: [Loop; N], mut position: usize) -> Self {
        let mut walk = Self { loops, index: [0; N], offsets: [0; 2] };
        for axis in (0..N).rev() {
            if position > 0 {
                walk.shift(axis, (position % loops[axis].len) as isize);
                position /= loops[axis].len;
            }
        }
        walk
    }

    /// The same for loops that only count.
    #[inline]
    pub fn over(lens: [usize; N], position: usize) -> Self {
        Self::at(lens.map(|len| Loop { len, steps: [0; 2] }), position)
    }

    #[inline(always)]
    fn shift(&mut self, axis: usize, by: isize) {
        self.index[axis] = self.index[axis].wrapping_add_signed(by);
        self.offsets[0] += by * self.loops[axis].steps[0];
        self.offsets[1] += by * self.loops[axis].steps[1];
    }

    /// Takes one step, and tells whether that stayed within the loops.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        for axis in (0..N).rev() {
            if self.index[axis] + 1 < self.loops[axis].len {
                self.shift(axis, 1);
                return true;
            }
            self.shift(axis, -(self.index[axis] as isize));
        }
        false
    }

    /// Writes the next offsets into `room`, and gives them.
    pub fn tabulate<'a>(&mut self, room: &'a mut [MaybeUninit<[isize; 2]>]) -> &'a [[isize; 2]] {
        let (inner, mut table) = (self.loops[N - 1], &mut *room);
        while !table.is_empty() {
            let len = table.len().min(inner.len - self.index[N - 1]);
            let (run, rest) = table.split_at_mut(len);
            let mut offsets = self.offsets;
            for entry in run {
                entry.write(offsets);
                offsets = [0, 1].map(|side| offsets[side].wrapping_add(inner.steps[side]));
            }
            self.shift(N - 1, len as isize - 1);
            self.advance();
            table = rest;
        }
        // SAFETY: every entry has been written.
        unsafe { room.assume_init_ref() }
    }
}

/// Evaluates `$body` for each of the indices. It is for loops that LLVM would not unroll, which
/// would keep their vectors in memory.
macro_rules! unrolled {
    ($index:ident in [$($value:literal)*] $body:block) => {{
        $(let $index: usize = $value; $body)*
    }};
}

pub(super) use unrolled;
