//! Moves small matrices into the lanes of a group, and out.

use core::marker::PhantomData;

use super::Lanes;
use super::copy::{copy_outlined, widest};
use super::group::Group;
use crate::simd::prelude::*;
use crate::{Floats, View, ViewMut};

/// The way between a group and matrices of one layout. Each move returns every lane's largest
/// magnitude, or NaN.
pub(super) struct Interleaver<I> {
    isa: PhantomData<I>,
    strides: [usize; 3],
    /// The rows, the columns and the words of the groups that it serves.
    group_size: [usize; 3],
    /// If a matrix has no gaps, the place in the group of each of its elements, in memory's order.
    places: Option<[u16; Lanes::MAX_EXTENT * Lanes::MAX_EXTENT]>,
}

impl<I: Isa> Interleaver<I> {
    #[inline(never)]
    pub(super) fn new(group: &Group<I>, strides: [usize; 3]) -> Self {
        let (shape, within, steps) =
            ([group.rows, group.columns], [strides[1], strides[2]], [group.pitch, I::LANES]);
        let is_dense = |&(outer, inner): &(usize, usize)| {
            (shape[inner] == 1 || within[inner] == 1)
                && (shape[outer] == 1 || within[outer] == shape[inner])
        };
        let places = [(0, 1), (1, 0)].into_iter().find(is_dense).map(|(outer, inner)| {
            let mut places = [0; _];
            for (line, places) in places.chunks_mut(shape[inner]).take(shape[outer]).enumerate() {
                for (at, place) in places.iter_mut().enumerate() {
                    *place = (line * steps[outer] + at * steps[inner]) as u16;
                }
            }
            places
        });
        Self { isa: PhantomData, strides, group_size: group.size(), places }
    }

    /// The places, if `matrices` fill the lanes and have no gaps. Panics if it was made for another
    /// group or layout.
    #[inline(always)]
    fn places(
        &self,
        group: &Group<I>,
        [count, rows, columns]: [usize; 3],
        strides: [usize; 3],
    ) -> Option<&[u16]> {
        let [own_rows, own_columns, words] = self.group_size;
        // Comparing the arrays would take them through memory.
        assert!((rows == own_rows) & (columns == own_columns) & (group.memory.len() == words));
        assert!((0..3).all(|axis| strides[axis] == self.strides[axis]));
        self.places.as_ref().filter(|_| count == I::LANES).map(|places| &places[..])
    }

    #[inline(always)]
    pub(super) fn gather(&self, group: &mut Group<I>, matrices: Floats<3>) -> I::Float {
        let places = self.places(group, matrices.shape(), matrices.strides());
        let (isa, to) = (group.isa, group.memory.as_mut_ptr());
        with_element!(matrices.element_type(), |T| match places {
            // SAFETY: with places, there is a matrix without gaps for each lane, and the group is its own.
            Some(places) => unsafe {
                self.gather_dense(isa, places, matrices.as_bytes_ptr().cast::<T>(), to)
            },
            None => self.gather_lines(group, matrices.typed::<T>()),
        })
    }

    /// # Safety
    /// A matrix of its layout must be readable at `from` for each lane, and its group writable at `start`.
    unsafe fn gather_dense<T: Element>(
        &self,
        isa: I,
        places: &[u16],
        from: *const T,
        start: *mut f32,
    ) -> I::Float {
        // SAFETY: each matrix is `len` elements in a row, and each place lies in the group.
        outline!(isa, unsafe {
            // Locals, which the stores below cannot be taken to change.
            let (places, from, start, stride) = (places, from, start, self.strides[0] as isize);
            let (len, mut largest) = (self.group_size[0] * self.group_size[1], isa.splat_int(0));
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
    pub(super) fn scatter(&self, group: &mut Group<I>, mut matrices: ViewMut<f32, 3>) -> I::Float {
        let Some(places) = self.places(group, matrices.shape(), matrices.strides()) else {
            return self.scatter_lines(group, matrices);
        };
        let (isa, start, to, stride) =
            (group.isa, group.memory.as_ptr(), matrices.as_mut_ptr(), self.strides[0]);
        let (len, mut most) = (self.group_size[0] * self.group_size[1], isa.splat_int(0));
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

    /// Moves fewer matrices than lanes, or matrices with gaps, a line at a time.
    #[inline(never)]
    fn gather_lines<T: Element>(&self, group: &mut Group<I>, matrices: View<T, 3>) -> I::Float {
        let (isa, count, outer) = (group.isa, matrices.shape()[0], self.outer_axis());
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
    fn scatter_lines(&self, group: &mut Group<I>, mut matrices: ViewMut<f32, 3>) -> I::Float {
        let (isa, count, outer) = (group.isa, matrices.shape()[0], self.outer_axis());
        for line in 0..matrices.shape()[outer] {
            let from = group.matrices(count).into_view().index_axis(outer, line);
            copy_outlined(isa, from, matrices.reborrow().index_axis(outer, line));
        }
        largest(group)
    }

    /// Of the rows and the columns, the axis with the longer stride.
    fn outer_axis(&self) -> usize {
        if self.strides[1] < self.strides[2] { 2 } else { 1 }
    }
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
