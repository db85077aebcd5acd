//! Moves small matrices into the lanes of a group, and out.

use core::ops::Range;

use super::Lanes;
use super::copy::{copy_outlined, widest};
use super::group::Group;
use crate::simd::prelude::*;
use crate::{Floats, View, ViewMut};

/// If a matrix has no gaps, the place in the group of each of its elements, in memory's order.
type Places = Option<[u16; Lanes::MAX_EXTENT * Lanes::MAX_EXTENT]>;

/// The way from a batch's input through a group to its factors. Each move returns every lane's
/// largest magnitude, or NaN.
pub(super) struct Interleaver<'a, I> {
    isa: I,
    /// Of the shape of `factors`, which stand in for it if there is none.
    input: Option<Floats<'a, 3>>,
    factors: ViewMut<'a, f32, 3>,
    /// The words of the groups that it serves, all places being within them.
    group_len: usize,
    input_places: Places,
    output_places: Places,
}

#[inline(never)]
fn find_places<I: Isa>(group: &Group<I>, strides: [usize; 3]) -> Places {
    let (shape, within, steps) =
        ([group.rows, group.columns], [strides[1], strides[2]], [group.pitch, I::LANES]);
    let is_dense = |&(outer, inner): &(usize, usize)| {
        (shape[inner] == 1 || within[inner] == 1)
            && (shape[outer] == 1 || within[outer] == shape[inner])
    };
    let (outer, inner) = [(0, 1), (1, 0)].into_iter().find(is_dense)?;
    let mut places = [0; _];
    for (line, places) in places.chunks_mut(shape[inner]).take(shape[outer]).enumerate() {
        for (at, place) in places.iter_mut().enumerate() {
            *place = (line * steps[outer] + at * steps[inner]) as u16;
        }
    }
    Some(places)
}

impl<'a, I: Isa> Interleaver<'a, I> {
    /// Panics unless all matrices have the group's shape.
    #[inline(always)]
    pub(super) fn new(
        group: &Group<I>,
        input: Option<Floats<'a, 3>>,
        factors: ViewMut<'a, f32, 3>,
    ) -> Self {
        let source = input.unwrap_or(factors.as_view().into());
        assert!(source.shape() == factors.shape());
        assert!(factors.shape()[1..] == [group.rows, group.columns]);
        Self {
            isa: group.isa,
            input,
            group_len: group.memory.len(),
            input_places: find_places(group, source.strides()),
            output_places: find_places(group, factors.strides()),
            factors,
        }
    }

    /// Whether the `items` of the batch can go through `group` by their places.
    #[inline(always)]
    fn fill_lanes(&self, group: &Group<I>, items: &Range<usize>) -> bool {
        (items.len() == I::LANES)
            & (items.end <= self.factors.shape()[0])
            & (group.memory.len() == self.group_len)
    }

    #[inline(always)]
    pub(super) fn gather(&self, group: &mut Group<I>, items: Range<usize>) -> I::Float {
        let matrices = self.input.unwrap_or(self.factors.as_view().into());
        let places = self.input_places.as_ref().filter(|_| self.fill_lanes(group, &items));
        with_element!(matrices.element_type(), |T| match places {
            // SAFETY: there is a matrix without gaps for each lane, and the group is long enough.
            Some(places) => unsafe {
                let stride = matrices.strides()[0];
                let from = matrices.as_bytes_ptr().cast::<T>().add(items.start * stride);
                self.gather_dense(places, from, stride, group.memory.as_mut_ptr())
            },
            None => gather_lines(group, matrices.typed::<T>().slice(0, items)),
        })
    }

    /// # Safety
    /// For each lane, a matrix without gaps must be readable, `stride` apart from `from` on. The
    /// `places` must be writable from `start`.
    unsafe fn gather_dense<T: Element>(
        &self,
        places: &[u16],
        from: *const T,
        stride: usize,
        start: *mut f32,
    ) -> I::Float {
        let (isa, [_, rows, columns]) = (self.isa, self.factors.shape());
        // SAFETY: each matrix is `len` elements in a row, and each place lies in the group.
        outline!(isa, unsafe {
            // Locals, which the stores below cannot be taken to change.
            let (places, from, start, stride) = (places, from, start, stride as isize);
            let (len, mut largest) = (rows * columns, isa.splat_int(0));
            if len < I::LANES {
                let mut square = [isa.zero(); MAX_LANES];
                squares::read_partial_square(isa, (from, stride), [I::LANES, len], &mut square);
                for element in 0..len {
                    isa.write(start.add(places[element].into()), square[element]);
                    largest = widest::<I>(largest, square[element]);
                }
                return largest.cast_float();
            }
            for index in 0..len.div_ceil(I::LANES) {
                let first = (index * I::LANES).min(len - I::LANES);
                let (square, places) = (
                    squares::read_square(isa, from.add(first), stride),
                    &places[first..][..I::LANES],
                );
                for element in 0..I::LANES {
                    isa.write(start.add(places[element].into()), square[element]);
                    largest = widest::<I>(largest, square[element]);
                }
            }
            largest.cast_float()
        })
    }

    /// Its result may be zeros instead, if all is finite.
    #[inline(always)]
    pub(super) fn scatter(&mut self, group: &mut Group<I>, items: Range<usize>) -> I::Float {
        let Some(places) = self.output_places.as_ref().filter(|_| self.fill_lanes(group, &items))
        else {
            return scatter_lines(group, self.factors.reborrow().slice(0, items));
        };
        let ([_, rows, columns], stride) = (self.factors.shape(), self.factors.strides()[0]);
        let (isa, start) = (self.isa, group.memory.as_ptr());
        let to = self.factors.as_mut_ptr().wrapping_add(items.start * stride);
        let (len, mut most) = (rows * columns, isa.splat_int(0));
        // SAFETY: there is a matrix of `len` elements in a row for each lane, and each place lies in the group.
        unsafe {
            for index in 0..len.div_ceil(I::LANES) {
                let first = (index * I::LANES).min(len.saturating_sub(I::LANES));
                // The places past the last are zero, and so repeat the first element.
                let (mut square, places) = ([isa.zero(); MAX_LANES], &places[first..][..I::LANES]);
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
        let is_finite = most.cast_float().lt(isa.splat(f32::INFINITY)).all();
        if is_finite { isa.zero() } else { largest(group) }
    }
}

/// Moves fewer matrices than lanes, or matrices with gaps, a line at a time.
#[inline(never)]
fn gather_lines<I: Isa, T: Element>(group: &mut Group<I>, matrices: View<T, 3>) -> I::Float {
    let (isa, count, outer) = (group.isa, matrices.shape()[0], outer_axis(matrices.strides()));
    if count < I::LANES {
        // Stale subnormals in the idle lanes would slow the others.
        group.memory.fill(0.0);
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
fn scatter_lines<I: Isa>(group: &mut Group<I>, mut matrices: ViewMut<f32, 3>) -> I::Float {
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

fn largest<I: Isa>(group: &Group<I>) -> I::Float {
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
