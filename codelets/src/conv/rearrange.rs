//! The copy between any two layouts and element types.

use core::array;
use core::cmp::Reverse;

use super::walk::{Loop, Walk, merged};
use crate::simd::prelude::*;
use crate::{ArgumentError, Floats, FloatsMut, Worker, bf16, f16};

/// The most axes of a copy.
const AXES: usize = 7;
/// The elements of a cache line: a transposition finishes whole lines before it moves on.
const LINE: usize = 16;
/// How many elements ahead a transposition prefetches: it follows more rows than the hardware does.
const AHEAD: usize = 64;

/// `to[i] = from[i]`, for views of one shape and any strides, one of them of `f32`.
///
/// Rows that are dense on both sides are copied as vectors, a source stride of zero fills, and
/// dense axes that differ are transposed in registers. Workers share the longest axis.
#[derive(Debug)]
pub struct Rearrange<'a> {
    from: Floats<'a, AXES>,
    to: FloatsMut<'a, AXES>,
    flip: [bool; AXES],
}

/// How the two innermost loops are copied.
#[derive(Clone, Copy)]
enum Kind {
    Rows,
    Fill,
    /// The source is dense along the outer loop, the destination along the inner.
    Transpose,
    Elements,
}

impl<'a> Rearrange<'a> {
    /// Takes views of up to seven axes. Those that `flip` marks are reversed on the way.
    ///
    /// # Errors
    /// If the shapes differ, or neither side is of `f32`.
    #[inline]
    pub fn new<const N: usize>(
        from: Floats<'a, N>,
        to: FloatsMut<'a, N>,
        flip: [bool; N],
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("to", to.shape(), from.shape())?;
        if from.element_type() != ElementType::F32 && to.element_type() != ElementType::F32 {
            let expected = "f32, since the source is not";
            return Err(ArgumentError::mismatch("to", to.element_type().name(), expected));
        }
        let flip = array::from_fn(|axis| axis < N && flip[axis]);
        Ok(Self { from: from.insert_axes(N), to: to.insert_axes(N), flip })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        if self.to.is_empty() {
            return;
        }
        let (mut loops, mut origin) = self.loops();
        if worker.count() > 1 {
            let longest = loops.iter_mut().max_by_key(|level| level.len).expect("there are loops");
            let share =
                worker.share(longest.len, if longest.steps.contains(&1) { LINE } else { 1 });
            if share.is_empty() {
                return;
            }
            origin = [0, 1].map(|side| origin[side] + share.start as isize * longest.steps[side]);
            longest.len = share.len();
        }
        let kind = choose_inner(&mut loops, level.lanes());
        macro_rules! between {
            ($from:ty, $to:ty) => {{
                let from = self.from.typed::<$from>().as_ptr().wrapping_offset(origin[0]);
                let to = self.to.reborrow().typed::<$to>().as_mut_ptr().wrapping_offset(origin[1]);
                // SAFETY: the loops reach elements of the two views only, and `kind` was chosen
                // for their steps.
                dispatch!(level, |isa| unsafe { copy(isa, from, to, loops, kind) })
            }};
        }
        match (self.from.element_type(), self.to.element_type()) {
            (ElementType::F16, _) => between!(f16, f32),
            (ElementType::Bf16, _) => between!(bf16, f32),
            (ElementType::F32, ElementType::F32) => between!(f32, f32),
            (ElementType::F32, ElementType::F16) => between!(f32, f16),
            (ElementType::F32, ElementType::Bf16) => between!(f32, bf16),
        }
    }

    /// The loops and the offsets where they begin. They follow the side that is spread wider,
    /// which is the one less likely to be in a cache.
    fn loops(&self) -> ([Loop; AXES], [isize; 2]) {
        let (shape, from, to) = (self.to.shape(), self.from.strides(), self.to.strides());
        let mut loops = array::from_fn(|axis| Loop::new(shape[axis], [from[axis], to[axis]]));
        let mut origin = [0; 2];
        for axis in (0..AXES).filter(|&axis| self.flip[axis]) {
            let level: &mut Loop = &mut loops[axis];
            // Either side may run backwards; a dense one is faster forwards.
            let side = usize::from(level.steps[1] != 1);
            origin[side] += (level.len as isize - 1) * level.steps[side];
            level.steps[side] = -level.steps[side];
        }
        let reach = |side: usize| -> usize {
            loops.iter().map(|level| (level.len - 1) * level.steps[side].unsigned_abs()).sum()
        };
        let side = usize::from(
            reach(1) > reach(0) || loops.iter().any(|level| level.len > 1 && level.steps[0] == 0),
        );
        loops.sort_unstable_by_key(|level| Reverse(level.steps[side].abs()));
        (merged(loops), origin)
    }
}

/// Moves the two loops that copy fastest to the inner end.
fn choose_inner(loops: &mut [Loop; AXES], lanes: usize) -> Kind {
    if let Some(axis) = loops.iter().position(|level| level.steps[1] == 1) {
        loops[axis..].rotate_left(1);
    }
    let inner = loops[AXES - 1];
    let dense_source = loops[..AXES - 1].iter().position(|level| level.steps[0] == 1);
    match (inner.steps, dense_source) {
        ([1, 1], _) => Kind::Rows,
        ([0, 1], _) => Kind::Fill,
        // A square that is mostly empty is slower than single elements.
        ([_, 1], Some(axis)) if inner.len.min(lanes) * loops[axis].len.min(lanes) > 3 * lanes => {
            loops[axis..AXES - 1].rotate_left(1);
            Kind::Transpose
        }
        _ => {
            if inner.len < LINE && loops[AXES - 2].len > inner.len {
                loops.swap(AXES - 2, AXES - 1);
            }
            Kind::Elements
        }
    }
}

/// # Safety
/// The loops must reach only readable elements of `from` and writable ones of `to`, and their two
/// innermost must have the steps that `kind` implies.
#[inline(always)]
unsafe fn copy<I: Isa, S: Element, T: Element>(
    isa: I,
    from: *const S,
    to: *mut T,
    loops: [Loop; AXES],
    kind: Kind,
) {
    let [rest @ .., outer, inner] = loops;
    let mut walk = Walk::at(rest, 0);
    loop {
        // SAFETY: all offsets lie within the loops, and each slice is a dense innermost loop.
        unsafe {
            let (from, to) = (from.offset(walk.offsets[0]), to.offset(walk.offsets[1]));
            if let Kind::Transpose = kind {
                transpose(isa, from, to, outer, inner);
            } else {
                for row in 0..outer.len as isize {
                    let (from, to) =
                        (from.offset(row * outer.steps[0]), to.offset(row * outer.steps[1]));
                    match kind {
                        Kind::Rows => isa.convert(
                            core::slice::from_raw_parts(from, inner.len),
                            core::slice::from_raw_parts_mut(to, inner.len),
                        ),
                        Kind::Fill => core::slice::from_raw_parts_mut(to, inner.len)
                            .fill(T::narrow((*from).widen())),
                        _ => elements(isa, from, to, inner),
                    }
                }
            }
        }
        if !walk.advance() {
            return;
        }
    }
}

/// Moves single elements, but converts them a vector at a time.
///
/// # Safety
/// The elements that `run` reaches must be readable and writable.
#[inline(always)]
unsafe fn elements<I: Isa, S: Element, T: Element>(isa: I, from: *const S, to: *mut T, run: Loop) {
    let mut done = 0;
    // SAFETY: every index is below the loop's count, and the arrays hold a whole vector.
    unsafe {
        while S::TYPE != T::TYPE && run.len >= I::LANES && done < run.len {
            done = done.min(run.len - I::LANES);
            let (mut read, mut written) = ([S::default(); MAX_LANES], [T::default(); MAX_LANES]);
            for lane in 0..I::LANES {
                read[lane] = *from.offset((done + lane) as isize * run.steps[0]);
            }
            isa.write(written.as_mut_ptr(), isa.read(read.as_ptr()));
            for lane in 0..I::LANES {
                *to.offset((done + lane) as isize * run.steps[1]) = written[lane];
            }
            done += I::LANES;
        }
        for index in done as isize..run.len as isize {
            *to.offset(index * run.steps[1]) =
                T::narrow((*from.offset(index * run.steps[0])).widen());
        }
    }
}

/// # Safety
/// The elements that the loops reach must be readable and writable. The source's step along
/// `across` and the destination's along `down` must be one.
#[inline(always)]
unsafe fn transpose<I: Isa, S: Element, T: Element>(
    isa: I,
    from: *const S,
    to: *mut T,
    across: Loop,
    down: Loop,
) {
    let (from_step, to_step) = (down.steps[0], across.steps[1]);
    let (width, height) = (across.len.min(I::LANES), down.len.min(I::LANES));
    // The side with the longer step is the larger array: follow its rows to their ends.
    let along_source = from_step.abs() > to_step.abs();
    let (long, short) = if along_source { (across.len, down.len) } else { (down.len, across.len) };
    for strip in (0..short).step_by(LINE) {
        for far in (0..long).step_by(I::LANES) {
            let mut near = strip;
            while near < short.min(strip + LINE) {
                let (x, y) = if along_source { (far, near) } else { (near, far) };
                // The last square overlaps the one before it, which is cheaper than a partial one.
                let (x, y) =
                    (x.min(across.len - width) as isize, y.min(down.len - height) as isize);
                let mut square = [isa.zero(); MAX_LANES];
                // SAFETY: `width` by `height` elements from (x, y) on lie within the loops.
                unsafe {
                    let (from, to) = (from.offset(y * from_step + x), to.offset(x * to_step + y));
                    if width == I::LANES && height == I::LANES {
                        let (next, step) = if along_source {
                            (
                                from.wrapping_add(AHEAD).cast::<u8>(),
                                from_step * size_of::<S>() as isize,
                            )
                        } else {
                            (
                                to.wrapping_add(AHEAD).cast_const().cast(),
                                to_step * size_of::<T>() as isize,
                            )
                        };
                        if far % LINE == 0 {
                            for row in 0..I::LANES as isize {
                                isa.prefetch(next.wrapping_offset(row * step));
                            }
                        }
                        for row in 0..I::LANES {
                            square[row] = isa.read(from.offset(row as isize * from_step));
                        }
                        isa.transpose(&mut square);
                        for row in 0..I::LANES {
                            isa.write(to.offset(row as isize * to_step), square[row]);
                        }
                    } else {
                        partial_square(isa, (from, from_step), (to, to_step), [width, height]);
                    }
                }
                near += I::LANES;
            }
        }
    }
}

/// # Safety
/// `height` rows of `width` must be readable and `width` rows of `height` writable; neither count
/// may exceed the lanes.
#[inline(always)]
unsafe fn partial_square<I: Isa, S: Element, T: Element>(
    isa: I,
    (from, from_step): (*const S, isize),
    (to, to_step): (*mut T, isize),
    [width, height]: [usize; 2],
) {
    let mut square = [isa.zero(); MAX_LANES];
    // SAFETY: the caller vouches for these rows.
    unsafe {
        for row in 0..height {
            square[row] = isa.read_partial(from.offset(row as isize * from_step), width);
        }
        isa.transpose(&mut square);
        for row in 0..width {
            isa.write_partial(to.offset(row as isize * to_step), square[row], height);
        }
    }
}
