//! The copy between any two layouts and element types.

use core::ops::Range;

use super::interleave::Interleave;
use super::plane::{Kind, LINE, Plane, prefetch_distance};
use super::walk::{Loop, Walk, merged, sort_by_step};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split};
use crate::{ArgumentError, Floats, FloatsMut, Worker};

/// The most axes of a copy.
const AXES: usize = 7;
/// With this many grains for each worker, their shares count as even.
const EVEN_GRAINS: usize = 8;

/// `to[i] = from[i]`, for views of one shape and any strides, one of them of `f32`.
///
/// Rows that are dense on both sides are copied as vectors, a source stride of zero fills, and
/// dense axes that differ are transposed in registers. Workers share the longest axis or,
/// if several are long enough for even shares, the outermost of those.
#[derive(Debug)]
pub struct Rearrange<'a> {
    from: Floats<'a, AXES>,
    to: FloatsMut<'a, AXES>,
    flip: [bool; AXES],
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
        let mut flips = [false; AXES];
        flips[..N].copy_from_slice(&flip);
        Ok(Self { from: from.insert_axes(N), to: to.insert_axes(N), flip: flips })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        if worker.count() == 1 {
            return self.copy(level);
        }
        let division = self.division(level, worker.count());
        let from = self.source_of(division.axis, division.share(worker));
        let to = self.to.reborrow().slice(division.axis, division.share(worker));
        Rearrange { from, to, flip: self.flip }.copy(level);
    }

    /// The part of the source that goes to `range` along `axis`.
    fn source_of(&self, axis: usize, range: Range<usize>) -> Floats<'a, AXES> {
        let len = self.from.shape()[axis];
        self.from
            .slice(axis, if self.flip[axis] { len - range.end..len - range.start } else { range })
    }

    fn copy(&mut self, level: Level) {
        if self.to.is_empty() {
            return;
        }
        let (mut loops, origin) = self.loops();
        let (from_type, to_type) = (self.from.element_type(), self.to.element_type());
        let kind = choose_inner(&mut loops, level.lanes(), from_type == to_type);
        let [mut rest @ .., outer, inner] = loops;
        let (from, to) = (self.from.as_bytes_ptr(), self.to.as_view().as_bytes_ptr().cast_mut());
        let mut interleave = None;
        if matches!(kind, Kind::Transpose) && from_type == to_type {
            interleave = Interleave::new(rest[AXES - 3], outer, inner, level.lanes());
        }
        if interleave.is_some() {
            rest[AXES - 3] = Loop::ONCE;
        }
        let (mut walk, ahead) = (Walk::at(rest, 0), prefetch_distance(rest[AXES - 3], outer));
        loop {
            let [from_at, to_at] = [0, 1].map(|side| origin[side] + walk.offsets[side]);
            let plane = Plane {
                from: from.wrapping_offset(from_at * from_type.size() as isize),
                to: to.wrapping_offset(to_at * to_type.size() as isize),
                from_type,
                to_type,
                outer,
                inner,
                ahead,
            };
            // SAFETY: the loops reach elements of the two views only, one of which is of `f32`, and
            // `kind` was chosen for their steps.
            unsafe {
                match interleave {
                    Some(loops) => loops.copy(level, plane.from.cast(), plane.to.cast()),
                    None => plane.copy(level, kind),
                }
            }
            if !walk.advance() {
                return;
            }
        }
    }

    /// The loops and the offsets where they begin. They follow the side that is spread wider,
    /// which is the one less likely to be in a cache.
    fn loops(&self) -> ([Loop; AXES], [isize; 2]) {
        let (shape, from, to) = (self.to.shape(), self.from.strides(), self.to.strides());
        let (mut loops, mut first) = ([Loop::ONCE; AXES], AXES);
        let (mut origin, mut reach, mut repeats) = ([0; 2], [0; 2], false);
        for axis in (0..AXES).rev().filter(|&axis| shape[axis] > 1) {
            let mut level = Loop::new(shape[axis], [from[axis], to[axis]]);
            reach =
                [reach[0] + (level.len - 1) * from[axis], reach[1] + (level.len - 1) * to[axis]];
            repeats |= from[axis] == 0;
            if self.flip[axis] {
                // Either side may run backwards; a dense one is faster forwards.
                let side = usize::from(level.steps[1] != 1);
                origin[side] += (level.len as isize - 1) * level.steps[side];
                level.steps[side] = -level.steps[side];
            }
            first -= 1;
            loops[first] = level;
        }
        sort_by_step(&mut loops[first..], usize::from(reach[1] > reach[0] || repeats));
        (merged(loops), origin)
    }
}

impl Split for Rearrange<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, _: Level, workers: usize) -> Division {
        let (shape, from, to) = (self.to.shape(), self.from.strides(), self.to.strides());
        let grain = |axis: usize| if from[axis] == 1 || to[axis] == 1 { LINE } else { 1 };
        let grains = |axis: usize| {
            shape[axis].div_ceil(grain(axis)).min(workers.saturating_mul(EVEN_GRAINS))
        };
        let axis = (0..AXES).max_by_key(|&axis| (grains(axis), to[axis])).expect("there are axes");
        Division::new(shape[axis], grain(axis)).along(axis)
    }

    fn cut(self, Border { axis, at, .. }: Border) -> (Self, Self) {
        let len = self.to.shape()[axis];
        let (from, later_from) = (self.source_of(axis, 0..at), self.source_of(axis, at..len));
        let (to, later_to) = self.to.split_at(axis, at);
        (Self { from, to, ..self }, Self { from: later_from, to: later_to, ..self })
    }
}

/// Moves the first loop there.
fn move_to_end(loops: &mut [Loop]) {
    for at in 1..loops.len() {
        loops.swap(at - 1, at);
    }
}

/// Moves the two loops that copy fastest to the inner end.
fn choose_inner(loops: &mut [Loop; AXES], lanes: usize, same_type: bool) -> Kind {
    if let Some(axis) = loops.iter().position(|level| level.steps[1] == 1) {
        move_to_end(&mut loops[axis..]);
    }
    let inner = loops[AXES - 1];
    let dense_source = loops[..AXES - 1].iter().position(|level| level.steps[0] == 1);
    match (inner.steps, dense_source) {
        ([1, 1], _) => Kind::Rows,
        ([0, 1], _) => Kind::Fill,
        // A square that is mostly empty is slower than single elements.
        ([_, 1], Some(axis))
            if inner.len.min(lanes) * loops[axis].len.min(lanes) > 3 * lanes
                || (same_type
                    && Interleave::new(Loop::ONCE, loops[axis], inner, lanes).is_some()) =>
        {
            move_to_end(&mut loops[axis..AXES - 1]);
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
