//! Nested loops that step through two arrays at once.

/// One loop: its count, and its stride in each array.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loop {
    pub len: usize,
    pub steps: [isize; 2],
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

/// A position within `N` loops, the last one innermost. After the end it starts again.
pub(super) struct Walk<const N: usize> {
    loops: [Loop; N],
    index: [usize; N],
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

    /// Writes the next offsets into `table`.
    pub fn tabulate(&mut self, mut table: &mut [[isize; 2]]) {
        let inner = self.loops[N - 1];
        while !table.is_empty() {
            let len = table.len().min(inner.len - self.index[N - 1]);
            let (run, rest) = table.split_at_mut(len);
            let mut offsets = self.offsets;
            for entry in run {
                *entry = offsets;
                offsets = [0, 1].map(|side| offsets[side].wrapping_add(inner.steps[side]));
            }
            self.shift(N - 1, len as isize - 1);
            self.advance();
            table = rest;
        }
    }
}
