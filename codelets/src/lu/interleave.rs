//! Moves small matrices into the lanes of a group, and out.

use super::Lanes;
use super::copy::{copy_outlined, widest};
use super::group::Group;
use crate::simd::prelude::*;

/// The way between a group and matrices of one layout. Each move returns every lane's largest
/// magnitude, or NaN.
pub(super) struct Interleaver<I> {
    group: Group<I>,
    strides: [usize; 3],
    /// If a matrix has no gaps, the place in the group of each of its elements, in memory's order.
    places: Option<[u16; Lanes::MAX_EXTENT * Lanes::MAX_EXTENT]>,
}

impl<I: Isa> Interleaver<I> {
    #[inline(never)]
    pub(super) fn new(group: Group<I>, strides: [usize; 3]) -> Self {
        let (shape, within) = ([group.rows, group.columns], [strides[1], strides[2]]);
        let is_dense = |&(outer, inner): &(usize, usize)| {
            (shape[inner] == 1 || within[inner] == 1)
                && (shape[outer] == 1 || within[outer] == shape[inner])
        };
        let places = [(0, 1), (1, 0)].into_iter().find(is_dense).map(|(outer, inner)| {
            let mut places = [0; _];
            for (line, places) in places.chunks_mut(shape[inner]).take(shape[outer]).enumerate() {
                for (at, place) in places.iter_mut().enumerate() {
                    *place = (line * group.strides[outer] + at * group.strides[inner]) as u16;
                }
            }
            places
        });
        Self { group, strides, places }
    }

    /// # Safety
    /// The group must be valid, and `count ≤ LANES` matrices of that type readable at `from`.
    #[inline]
    pub(super) unsafe fn gather(
        &self,
        element_type: ElementType,
        from: *const u8,
        count: usize,
    ) -> I::Float {
        // SAFETY: the caller's promise.
        with_element!(element_type, |T| unsafe {
            match &self.places {
                Some(places) if count == I::LANES => {
                    outline!(self.group.isa, self.gather_dense(places, from.cast::<T>()))
                }
                _ => self.gather_lines(from.cast::<T>(), count),
            }
        })
    }

    /// # Safety
    /// As for [`Self::gather`], with a matrix for every lane.
    #[inline(always)]
    unsafe fn gather_dense<T: Element>(&self, places: &[u16], from: *const T) -> I::Float {
        let (Group { isa, start, rows, columns, .. }, stride) = (self.group, self.strides[0]);
        let (len, mut largest) = (rows * columns, isa.splat_int(0));
        // SAFETY: each matrix is `len` elements in a row, and each place lies in the group.
        unsafe {
            if len < I::LANES {
                let mut square = [isa.zero(); MAX_LANES];
                squares::read_partial_square(
                    isa,
                    (from, stride as isize),
                    [I::LANES, len],
                    &mut square,
                );
                for element in 0..len {
                    isa.write(start.add(places[element].into()), square[element]);
                    largest = widest::<I>(largest, square[element]);
                }
                return largest.cast_float();
            }
            for index in 0..len.div_ceil(I::LANES) {
                let first = (index * I::LANES).min(len - I::LANES);
                let (square, places) = (
                    squares::read_square(isa, from.add(first), stride as isize),
                    &places[first..][..I::LANES],
                );
                for element in 0..I::LANES {
                    isa.write(start.add(places[element].into()), square[element]);
                    largest = widest::<I>(largest, square[element]);
                }
            }
        }
        largest.cast_float()
    }

    /// Its result may be zeros instead, if all is finite.
    ///
    /// # Safety
    /// The group must be valid, and `count ≤ LANES` matrices writable at `to`.
    #[inline(always)]
    pub(super) unsafe fn scatter(&self, to: *mut f32, count: usize) -> I::Float {
        let (Group { isa, start, rows, columns, .. }, stride) = (self.group, self.strides[0]);
        let (len, mut largest) = (rows * columns, isa.splat_int(0));
        // SAFETY: with places, each matrix is `len` elements in a row. Each place lies in the group.
        unsafe {
            let (Some(places), true) = (&self.places, count == I::LANES) else {
                return self.scatter_lines(to, count);
            };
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
                    largest = widest::<I>(largest, square[lane]);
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
            let is_finite = largest.cast_float().lt(isa.splat(f32::INFINITY)).all();
            if is_finite { isa.zero() } else { self.largest() }
        }
    }

    /// # Safety
    /// As for [`Self::gather`].
    #[inline(never)]
    unsafe fn gather_lines<T: Element>(&self, from: *const T, count: usize) -> I::Float {
        let ([outer, inner], shape) = self.axes();
        // SAFETY: each line lies within both the matrices and the group.
        unsafe {
            if count < I::LANES {
                // Stale subnormals in the idle lanes would slow the others.
                self.group.start.write_bytes(0, self.group.rows * self.group.strides[0]);
            }
            for line in 0..shape[outer] {
                let from = (
                    from.add(line * self.strides[outer + 1]),
                    [self.strides[0], self.strides[inner + 1]],
                );
                let to = (
                    self.group.start.add(line * self.group.strides[outer]),
                    [1, self.group.strides[inner]],
                );
                copy_outlined(self.group.isa, from, to, [count, shape[inner]]);
            }
            self.largest()
        }
    }

    /// # Safety
    /// As for [`Self::scatter`].
    #[inline(never)]
    unsafe fn scatter_lines(&self, to: *mut f32, count: usize) -> I::Float {
        let ([outer, inner], shape) = self.axes();
        // SAFETY: each line lies within both the group and the matrices.
        unsafe {
            for line in 0..shape[outer] {
                let from = (
                    self.group.start.add(line * self.group.strides[outer]).cast_const(),
                    [1, self.group.strides[inner]],
                );
                let to = (
                    to.add(line * self.strides[outer + 1]),
                    [self.strides[0], self.strides[inner + 1]],
                );
                copy_outlined(self.group.isa, from, to, [count, shape[inner]]);
            }
            self.largest()
        }
    }

    /// A matrix's outer and inner axis, and its shape.
    fn axes(&self) -> ([usize; 2], [usize; 2]) {
        (
            if self.strides[1] < self.strides[2] { [1, 0] } else { [0, 1] },
            [self.group.rows, self.group.columns],
        )
    }

    /// # Safety
    /// The group must be valid.
    unsafe fn largest(&self) -> I::Float {
        let Group { isa, start, rows, columns, strides } = self.group;
        outline!(isa, {
            let mut largest = isa.splat_int(0);
            for row in 0..rows {
                for column in 0..columns {
                    // SAFETY: the element lies within the group.
                    largest = widest::<I>(largest, unsafe {
                        isa.read(start.add(row * strides[0] + column * I::LANES))
                    });
                }
            }
            largest.cast_float()
        })
    }
}
