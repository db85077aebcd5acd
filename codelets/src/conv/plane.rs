//! Copies the two innermost loops of a [`Rearrange`](super::Rearrange).

use core::slice;

use super::walk::Loop;
use crate::simd::prelude::*;

/// The elements of a cache line: a transposition finishes whole lines before it moves on.
pub(super) const LINE: usize = 16;
/// How many elements ahead a transposition prefetches: it follows more rows than the hardware does.
const AHEAD: usize = 64;
/// The same for a copy of short rows, whose loop is too slow to keep many loads in flight.
const ROWS_AHEAD: usize = 1024;
/// The scattered elements that are converted together.
const PATCH: usize = 128;

/// How a plane is copied.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// Both sides are dense along the inner loop.
    Rows,
    /// The destination is dense along the inner loop, and the source stands still.
    Fill,
    /// The source is dense along the outer loop, the destination along the inner.
    Transpose,
    Elements,
}

/// It is valid if the loops reach only readable elements of `from` and writable ones of `to`, and
/// one of the two types is `f32`.
#[derive(Clone, Copy)]
pub(super) struct Plane {
    pub from: *const u8,
    pub to: *mut u8,
    pub from_type: ElementType,
    pub to_type: ElementType,
    pub outer: Loop,
    pub inner: Loop,
    /// How many elements past each short row of the source to prefetch.
    pub ahead: usize,
}

/// A distance to prefetch at that is whole steps of the rows or, if those end sooner, of the planes.
/// Any other would ask for the gaps between them.
pub(super) fn prefetch_distance(planes: Loop, rows: Loop) -> usize {
    let [plane, row] = [planes.steps[0].unsigned_abs(), rows.steps[0].unsigned_abs()];
    let step = if row.saturating_mul(rows.len) < ROWS_AHEAD { plane } else { row };
    ROWS_AHEAD.next_multiple_of(step.max(1))
}

/// Evaluates `$body` with `$from` and `$to` bound to a valid plane's typed pointers.
macro_rules! with_pointers {
    ($plane:expr, |$from:ident, $to:ident| $body:expr) => {
        match ($plane.from_type, $plane.to_type) {
            (ElementType::F32, to_type) => with_element!(to_type, |T| {
                let ($from, $to) = ($plane.from.cast::<f32>(), $plane.to.cast::<T>());
                $body
            }),
            (from_type, _) => with_element!(from_type, |S| {
                let ($from, $to) = ($plane.from.cast::<S>(), $plane.to.cast::<f32>());
                $body
            }),
        }
    };
}

impl Plane {
    /// # Safety
    /// The plane must be valid, and have the steps that `kind` implies.
    #[inline]
    pub unsafe fn copy(&self, level: Level, kind: Kind) {
        // SAFETY: the caller's promise.
        unsafe {
            match kind {
                Kind::Rows => self.copy_rows(level),
                Kind::Fill => {
                    with_pointers!(self, |from, to| fill(from, to, self.outer, self.inner.len))
                }
                Kind::Transpose => dispatch!(level, |isa| self.transpose(isa)),
                Kind::Elements if self.from_type == self.to_type => self.move_elements(),
                Kind::Elements => self.convert_elements(level),
            }
        }
    }

    /// # Safety
    /// The plane must be valid, and of [`Kind::Rows`].
    unsafe fn copy_rows(&self, level: Level) {
        let (rows, len) = (self.outer, self.inner.len);
        let (ahead, asked) = (self.ahead, if len < ROWS_AHEAD { len } else { 0 });
        dispatch!(level, |isa| with_pointers!(self, |from, to| {
            for row in 0..rows.len as isize {
                let (later, mut at) =
                    (from.wrapping_offset(row * rows.steps[0]).wrapping_add(ahead), 0);
                while at < asked {
                    isa.prefetch_far(later.wrapping_add(at));
                    at += LINE;
                }
                // SAFETY: each slice is a dense row of the plane.
                unsafe {
                    isa.convert(
                        slice::from_raw_parts(from.offset(row * rows.steps[0]), len),
                        slice::from_raw_parts_mut(to.offset(row * rows.steps[1]), len),
                    );
                }
            }
        }));
    }

    /// # Safety
    /// The loops must reach only readable and writable elements, all of `from_type`.
    unsafe fn move_elements(&self) {
        let Self { from, to, outer, inner, .. } = *self;
        // SAFETY: the caller's promise, and the integers have the elements' size and alignment.
        unsafe {
            match self.from_type.size() {
                2 => move_bits::<u16>(from.cast(), to.cast(), outer, inner),
                _ => move_bits::<u32>(from.cast(), to.cast(), outer, inner),
            }
        }
    }

    /// Gathers a patch of single elements, converts it as vectors, and scatters it.
    ///
    /// # Safety
    /// The plane must be valid.
    unsafe fn convert_elements(&self, level: Level) {
        let Self { from_type, to_type, outer, inner, .. } = *self;
        let mut patches = [[0u32; PATCH]; 2];
        let [read, written] = patches.each_mut().map(|patch| patch.as_mut_ptr().cast::<u8>());
        let height = (PATCH / inner.len).max(1);
        for top in (0..outer.len).step_by(height) {
            for left in (0..inner.len).step_by(PATCH) {
                let (rows, len) = (height.min(outer.len - top), PATCH.min(inner.len - left));
                let bytes = |side: usize, of: ElementType| {
                    (top as isize * outer.steps[side] + left as isize * inner.steps[side])
                        * of.size() as isize
                };
                let gather = Self {
                    from: self.from.wrapping_offset(bytes(0, from_type)),
                    to: read,
                    outer: Loop { len: rows, steps: [outer.steps[0], len as isize] },
                    inner: Loop { len, steps: [inner.steps[0], 1] },
                    ..*self
                };
                let convert = Self {
                    from: read,
                    to: written,
                    outer: Loop::ONCE,
                    inner: Loop { len: rows * len, steps: [1; 2] },
                    ..*self
                };
                let scatter = Self {
                    from: written,
                    to: self.to.wrapping_offset(bytes(1, to_type)),
                    from_type: to_type,
                    to_type,
                    outer: Loop { len: rows, steps: [len as isize, outer.steps[1]] },
                    inner: Loop { len, steps: [1, inner.steps[1]] },
                    ..*self
                };
                // SAFETY: the patch lies within the plane, and has at most `PATCH` elements.
                unsafe {
                    gather.move_elements();
                    convert.copy_rows(level);
                    scatter.move_elements();
                }
            }
        }
    }

    /// # Safety
    /// The plane must be valid, and of [`Kind::Transpose`].
    #[inline(always)]
    unsafe fn transpose<I: Isa>(&self, isa: I) {
        let Self { from_type, to_type, outer: across, inner: down, .. } = *self;
        let (from_step, to_step) = (down.steps[0], across.steps[1]);
        let (from_size, to_size) = (from_type.size() as isize, to_type.size() as isize);
        let (width, height) = (across.len.min(I::LANES), down.len.min(I::LANES));
        // The side with the longer step is the larger array: follow its rows to their ends.
        let along_source = from_step.abs() > to_step.abs();
        let (long, short, step, size) = match along_source {
            true => (across.len, down.len, from_step, from_size),
            false => (down.len, across.len, to_step, to_size),
        };
        // Short rows without gaps between them, such as the taps of neighbouring channels.
        let is_packed = from_type == to_type
            && match (width < I::LANES, height < I::LANES) {
                (true, false) => from_step == width as isize,
                (false, true) => to_step == height as isize,
                _ => false,
            };
        let (long, short, along_source) = if is_packed {
            (across.len.max(down.len), across.len.min(down.len), height < I::LANES)
        } else {
            (long, short, along_source)
        };
        let mut partial = [isa.zero(); MAX_LANES];
        let (mut strip, mut far, mut near) = (0, 0, 0);
        while strip < short {
            let (x, y) = if along_source { (far, near) } else { (near, far) };
            // The last square overlaps the one before it, which is cheaper than a partial one.
            let (x, y) = (x.min(across.len - width) as isize, y.min(down.len - height) as isize);
            let from = self.from.wrapping_offset((y * from_step + x) * from_size);
            let to = self.to.wrapping_offset((x * to_step + y) * to_size);
            // SAFETY: `width` by `height` elements from (x, y) on lie within the plane, and so do the
            // packed rows that a vector runs on into. A later square writes those anew.
            unsafe {
                if width == I::LANES && height == I::LANES {
                    if far % LINE == 0 {
                        let next = if along_source { from } else { to };
                        for row in 0..I::LANES as isize {
                            isa.prefetch(
                                next.wrapping_offset((AHEAD as isize + row * step) * size),
                            );
                        }
                    }
                    let mut square = [isa.zero(); MAX_LANES];
                    with_element!(from_type, |S| for row in 0..I::LANES {
                        square[row] = isa.read(from.cast::<S>().offset(row as isize * from_step));
                    });
                    isa.transpose(&mut square);
                    with_element!(to_type, |T| for row in 0..I::LANES {
                        isa.write(to.cast::<T>().offset(row as isize * to_step), square[row]);
                    });
                } else if is_packed && (far + I::LANES - 1) * short + I::LANES <= long * short {
                    transpose_packed(
                        isa,
                        (from.cast(), from_step),
                        (to.cast(), to_step),
                        [height, width],
                    );
                } else {
                    with_element!(from_type, |S| {
                        let from = (from.cast::<S>(), from_step);
                        squares::read_partial_square(isa, from, [height, width], &mut partial)
                    });
                    with_element!(to_type, |T| {
                        squares::write_lines(
                            isa,
                            (to.cast::<T>(), to_step),
                            &partial[..width],
                            height,
                        )
                    });
                }
            }
            near += I::LANES;
            if near >= short.min(strip + LINE) {
                far += I::LANES;
                if far >= long {
                    (strip, far) = (strip + LINE, 0);
                }
                near = strip;
            }
        }
    }
}

/// Transposes `height` rows of `width` elements with whole vectors, which run on into later rows.
///
/// # Safety
/// A vector must be readable at each row of the source, and writable at each of the destination.
#[inline(always)]
unsafe fn transpose_packed<I: Isa>(
    isa: I,
    (from, from_step): (*const f32, isize),
    (to, to_step): (*mut f32, isize),
    [height, width]: [usize; 2],
) {
    let mut square = [isa.zero(); MAX_LANES];
    for row in 0..I::LANES {
        let from = from.wrapping_offset(row.min(height - 1) as isize * from_step);
        isa.prefetch(from.wrapping_add(4 * AHEAD));
        // SAFETY: the caller's promise.
        square[row] = unsafe { isa.read(from) };
    }
    isa.transpose(&mut square);
    for row in 0..I::LANES {
        if row < width {
            // SAFETY: the caller's promise.
            unsafe { isa.write(to.offset(row as isize * to_step), square[row]) };
        }
    }
}

/// # Safety
/// Each of `rows` must have one readable element and `len` writable ones.
#[inline(never)]
unsafe fn fill<S: Element, T: Element>(from: *const S, to: *mut T, rows: Loop, len: usize) {
    for row in 0..rows.len as isize {
        // SAFETY: the caller vouches for the row.
        unsafe {
            let value = T::narrow((*from.offset(row * rows.steps[0])).widen());
            slice::from_raw_parts_mut(to.offset(row * rows.steps[1]), len).fill(value);
        }
    }
}

/// # Safety
/// The elements that the loops reach must be readable and writable.
#[inline(never)]
unsafe fn move_bits<T: Copy>(from: *const T, to: *mut T, outer: Loop, inner: Loop) {
    for row in 0..outer.len as isize {
        for index in 0..inner.len as isize {
            let offset = |side: usize| row * outer.steps[side] + index * inner.steps[side];
            // SAFETY: both offsets lie within the loops.
            unsafe { *to.offset(offset(1)) = *from.offset(offset(0)) };
        }
    }
}
