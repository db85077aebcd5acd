//! Moves small matrices into the lanes of a group, and out.

use core::ops::Range;

use super::copy::{copy_outlined, widest};
use super::group::{Chosen, Group, MAX_EXTENT};
use super::prelude::*;
use super::shuffle::Shuffle;
use crate::{View, ViewMut};

/// The way between a batch of one layout and a group. Each move returns every lane's largest
/// magnitude, or NaN.
pub(super) struct Route {
    /// The rows and columns of a matrix and their strides, unless it has gaps.
    layout: Option<[usize; 4]>,
    /// The elements of the groups that it serves, all places being within them.
    group_len: usize,
    /// The place in the group of each element of a matrix, in memory's order.
    places: [u16; MAX_EXTENT * MAX_EXTENT],
    /// The ways in and out for very small matrices that lie without gaps between them.
    shuffles: Option<[Shuffle; 2]>,
}

impl Route {
    pub(super) const UNKNOWN: Self =
        Self { layout: None, group_len: 0, places: [0; _], shuffles: None };

    /// Finds the places for matrices of the group's shape with these strides.
    #[inline(never)]
    pub(super) fn find<I: Simd>(&mut self, group: &Group<I>, [_, down, across]: [usize; 3]) {
        let (shape, within, steps) =
            ([group.rows, group.columns], [down, across], [group.pitch, I::LANES]);
        let is_dense = |&(outer, inner): &(usize, usize)| {
            (shape[inner] == 1 || within[inner] == 1)
                && (shape[outer] == 1 || within[outer] == shape[inner])
        };
        let Some((outer, inner)) = [(0, 1), (1, 0)].into_iter().find(is_dense) else { return };
        for (line, places) in self.places.chunks_mut(shape[inner]).take(shape[outer]).enumerate() {
            for (at, place) in places.iter_mut().enumerate() {
                *place = (line * steps[outer] + at * steps[inner]) as u16;
            }
        }
        self.shuffles = Shuffle::both_ways(shape[0] * shape[1], I::LANES);
        (self.layout, self.group_len) =
            (Some([shape[0], shape[1], down, across]), group.memory.len());
    }

    /// Whether matrices of this shape and these strides fill the lanes, and can go by their places.
    #[inline(always)]
    fn serves<I: Simd>(&self, group: &Group<I>, shape: [usize; 3], strides: [usize; 3]) -> bool {
        let Some([rows, columns, down, across]) = self.layout else { return false };
        (shape[0] >= I::LANES)
            & (shape[1] == rows)
            & (shape[2] == columns)
            & (strides[1] == down)
            & (strides[2] == across)
            & (group.memory.len() == self.group_len)
    }

    /// Moves the first of `matrices`, one for each lane or as many as there are. They have the group's shape.
    #[inline(always)]
    pub(super) fn gather<I: Simd, S: Storage>(
        &self,
        group: &mut Group<I>,
        matrices: View<S, 3>,
    ) -> I::Float {
        let (isa, [count, rows, columns], stride) =
            (group.isa, matrices.shape(), matrices.strides()[0]);
        if !self.serves(group, matrices.shape(), matrices.strides()) {
            return gather_lines(group, matrices.slice(0, 0..count.min(I::LANES)));
        }
        let (from, start, places) =
            (matrices.as_ptr(), group.memory.as_mut_ptr(), &self.places[..rows * columns]);
        if const { size_of::<S>() >= 4 }
            && let Some([inward, _]) = &self.shuffles
            && stride == places.len()
        {
            let mut largest = isa.splat_int(0);
            for element in 0..places.len() {
                // SAFETY: the lanes' matrices fill that many vectors, and each place lies in the group.
                unsafe {
                    let value =
                        inward.vector(isa, element, |vector| from.wrapping_add(vector * I::LANES));
                    isa.write(start.add(places[element].into()), value);
                    largest = widest::<I>(largest, value);
                }
            }
            return largest.cast_float();
        }
        // A whole vector from the start of a short matrix reaches into those that follow.
        let has_room = stride == places.len() && (count - I::LANES + 1) * stride >= I::LANES;
        // SAFETY: there is a matrix without gaps for each lane, and the group is long enough.
        unsafe { gather_dense(isa, places, (from, stride), has_room, start) }
    }

    /// The reverse, for at most one matrix for each lane. Its result may be zeros instead, if all is finite.
    #[inline(always)]
    pub(super) fn scatter<I: Simd>(
        &self,
        group: &mut Group<I>,
        mut matrices: ViewMut<I::Real, 3>,
    ) -> I::Float {
        if !self.serves(group, matrices.shape(), matrices.strides()) {
            return scatter_lines(group, matrices);
        }
        let ([_, rows, columns], stride) = (matrices.shape(), matrices.strides()[0]);
        let (isa, start, to) = (group.isa, group.memory.as_ptr(), matrices.as_mut_ptr());
        let (len, mut most) = (rows * columns, isa.splat_int(0));
        // SAFETY: there is a matrix of `len` elements in a row for each lane, and each place lies in the group.
        unsafe {
            let outward =
                self.shuffles.as_ref().filter(|_| stride == len).map(|[_, outward]| outward);
            for index in 0..if outward.is_some() { len } else { len.div_ceil(I::LANES) } {
                if let Some(outward) = outward {
                    let value = outward.vector(isa, index, |element| {
                        start.wrapping_add(self.places[element].into())
                    });
                    isa.write(to.add(index * I::LANES), value);
                    most = widest::<I>(most, value);
                    continue;
                }
                let first = (index * I::LANES).min(len.saturating_sub(I::LANES));
                // The places past the last are zero, and so repeat the first element.
                let (mut square, places) =
                    ([isa.zero(); MAX_LANES], &self.places[first..][..I::LANES]);
                for element in 0..I::LANES {
                    square[element] = isa.read(start.add(places[element].into()));
                }
                isa.transpose(&mut square);
                // Taken before the transposition, the magnitudes would not fit the registers.
                for lane in 0..I::LANES {
                    most = widest::<I>(most, square[lane]);
                }
                if len < I::LANES {
                    // A copy, so that the whole squares stay in registers.
                    let lines = square;
                    squares::write_lines(isa, (to, stride as isize), &lines[..I::LANES], len);
                    break;
                }
                for lane in 0..I::LANES {
                    isa.write(to.add(lane * stride + first), square[lane]);
                }
            }
        }
        let is_finite = most.cast_float().lt(isa.splat(Scalar::INFINITE)).all();
        if is_finite { isa.zero() } else { largest(group) }
    }
}

/// # Safety
/// For each lane, an element for each place must be readable, `stride` apart from `from` on, and
/// with `has_room` at least a vector's. The `places` must be writable from `start`.
unsafe fn gather_dense<I: Simd, S: Storage>(
    isa: I,
    places: &[u16],
    (from, stride): (*const S, usize),
    has_room: bool,
    start: *mut I::Real,
) -> I::Float {
    // SAFETY: each matrix is `len` elements in a row, and each place lies in the group.
    outline!(isa, unsafe {
        // Locals, which the stores below cannot be taken to change.
        let (places, from, start, stride) = (places, from, start, stride as isize);
        let (len, mut largest) = (places.len(), isa.splat_int(0));
        if len < I::LANES && !has_room {
            let mut square = [isa.zero(); MAX_LANES];
            squares::read_partial_square(isa, (from, stride), [I::LANES, len], &mut square);
            for element in 0..len {
                isa.write(start.add(places[element].into()), square[element]);
                largest = widest::<I>(largest, square[element]);
            }
            return largest.cast_float();
        }
        for index in 0..len.div_ceil(I::LANES) {
            let first = (index * I::LANES).min(len.saturating_sub(I::LANES));
            let (square, places) =
                (squares::read_square(isa, from.add(first), stride), &places[first..]);
            for element in 0..I::LANES {
                if let Some(&place) = places.get(element) {
                    isa.write(start.add(place.into()), square[element]);
                    largest = widest::<I>(largest, square[element]);
                }
            }
        }
        largest.cast_float()
    })
}

/// Moves fewer matrices than lanes, or matrices with gaps, a line at a time.
#[inline(never)]
fn gather_lines<I: Simd, S: Storage>(group: &mut Group<I>, matrices: View<S, 3>) -> I::Float {
    let (isa, count, outer) = (group.isa, matrices.shape()[0], outer_axis(matrices.strides()));
    if count < I::LANES {
        // Stale subnormals in the idle lanes would slow the others.
        group.memory.fill(Scalar::ZERO);
    }
    for line in 0..matrices.shape()[outer] {
        copy_outlined(
            isa,
            matrices.index_axis(outer, line),
            group.matrices(count).index_axis(outer, line),
        );
    }
    largest(group)
}

#[inline(never)]
fn scatter_lines<I: Simd>(group: &mut Group<I>, mut matrices: ViewMut<I::Real, 3>) -> I::Float {
    let (isa, count, outer) = (group.isa, matrices.shape()[0], outer_axis(matrices.strides()));
    for line in 0..matrices.shape()[outer] {
        let from = group.matrices(count).into_view().index_axis(outer, line);
        copy_outlined(isa, from, matrices.reborrow().index_axis(outer, line));
    }
    largest(group)
}

/// Of the rows and the columns, the axis with the longer stride.
fn outer_axis(strides: [usize; 3]) -> usize {
    if strides[1] < strides[2] { 2 } else { 1 }
}

fn largest<I: Simd>(group: &Group<I>) -> I::Float {
    let isa = group.isa;
    outline!(isa, {
        let mut largest = isa.splat_int(0);
        for row in 0..group.rows {
            for element in
                group.memory[row * group.pitch..][..group.columns * I::LANES].chunks_exact(I::LANES)
            {
                largest = widest::<I>(largest, isa.load(element));
            }
        }
        largest.cast_float()
    })
}

/// Writes the lanes of `chosen` to the pivots of `items`, and may overwrite those of later items.
#[inline(always)]
pub(super) fn store_pivots<I: Simd>(
    isa: I,
    chosen: &Chosen,
    steps: usize,
    items: Range<usize>,
    pivots: &mut [u32],
) {
    let pivots = &mut pivots[items.start * steps..];
    for block in 0..steps.div_ceil(I::LANES) {
        let (first, mut lanes) =
            ((block * I::LANES).min(steps.saturating_sub(I::LANES)), [isa.zero(); MAX_LANES]);
        for step in 0..I::LANES {
            lanes[step] = isa.load(&chosen[first + step]);
        }
        isa.transpose(&mut lanes);
        if items.len() == I::LANES && first + (I::LANES - 1) * steps + I::LANES <= pivots.len() {
            for lane in 0..I::LANES {
                // SAFETY: the pivots reach to the end of the last lane's vector, as was checked above.
                unsafe { isa.write(pivots.as_mut_ptr().add(first + lane * steps), lanes[lane]) };
            }
            continue;
        }
        let (lines, to) =
            (lanes, (pivots[first..items.len() * steps].as_mut_ptr(), steps as isize));
        // SAFETY: each item has `steps` pivots, and the block lies within them.
        unsafe { squares::write_lines(isa, to, &lines[..items.len()], steps.min(I::LANES)) };
    }
}

/// Reads the pivots of up to one item for each lane. Every lane of the first `steps` of `chosen` then
/// names a row from that step to the last, whatever the pivots held.
#[inline(always)]
pub(super) fn load_pivots<I: Simd>(
    isa: I,
    pivots: &[u32],
    steps: usize,
    items: Range<usize>,
    inward: Option<&Shuffle>,
    chosen: &mut Chosen,
) {
    let (pivots, last) = (&pivots[items.start * steps..], isa.splat_int(steps as i32 - 1));
    assert!(items.len() <= I::LANES && items.len() * steps <= pivots.len());
    if let Some(inward) = inward.filter(|inward| inward.len == steps && items.len() == I::LANES) {
        for step in 0..steps {
            // SAFETY: the lanes' pivots fill that many vectors, as asserted.
            let rows = unsafe {
                inward.vector(isa, step, |vector| pivots.as_ptr().wrapping_add(vector * I::LANES))
            };
            isa.store_int(
                &mut chosen[step],
                rows.to_bits().max(isa.splat_int(step as i32)).min(last),
            );
        }
        return;
    }
    for block in 0..steps.div_ceil(I::LANES) {
        let first = (block * I::LANES).min(steps.saturating_sub(I::LANES));
        let (from, len) = (pivots[first..].as_ptr(), steps.min(I::LANES));
        let square = if first + (I::LANES - 1) * steps + I::LANES <= pivots.len() {
            // SAFETY: the pivots reach to the end of the last lane's vector.
            unsafe { squares::read_square(isa, from, steps as isize) }
        } else {
            let mut square = [isa.zero(); MAX_LANES];
            // SAFETY: each item has `steps` pivots, as asserted, and the block lies within them.
            unsafe {
                squares::read_partial_square(
                    isa,
                    (from, steps as isize),
                    [items.len(), len],
                    &mut square,
                )
            };
            square
        };
        for step in 0..I::LANES {
            let rows = square[step].to_bits().max(isa.splat_int((first + step) as i32)).min(last);
            isa.store_int(&mut chosen[first + step], rows);
        }
    }
}
