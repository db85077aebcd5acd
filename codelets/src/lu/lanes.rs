//! The vertex that factors small matrices, one per SIMD lane.

use super::copy::{Strided, copy, widest};
use super::{Pivoting, Status};
use crate::simd::prelude::*;
use crate::{ArgumentError, Floats, ViewMut, Worker};

/// Factors a batch of small matrices, one per SIMD lane. Workers share the batch.
#[derive(Debug)]
pub struct Lanes<'a> {
    input: Option<Floats<'a, 3>>,
    factors: ViewMut<'a, f32, 3>,
    pivots: &'a mut [u32],
    statuses: &'a mut [Status],
    pivoting: Pivoting,
    scratch: &'a mut [f32],
}

impl<'a> Lanes<'a> {
    /// The most rows or columns.
    pub const MAX_EXTENT: usize = 48;

    /// The elements of scratch for matrices of this shape, at any level.
    pub fn scratch_elements(rows: usize, columns: usize) -> usize {
        rows.saturating_mul(columns).saturating_mul(MAX_LANES)
    }

    /// Factors `input` into `factors`, or without it `factors` in place. Both are
    /// `[batch, rows, columns]`, and `pivots` is `[batch, min(rows, columns)]`.
    ///
    /// # Errors
    /// If a shape or a length does not fit, or the matrices are too large.
    #[inline]
    pub fn new(
        input: Option<Floats<'a, 3>>,
        factors: ViewMut<'a, f32, 3>,
        pivots: &'a mut [u32],
        statuses: &'a mut [Status],
        pivoting: Pivoting,
        scratch: &'a mut [f32],
    ) -> Result<Self, ArgumentError> {
        let [batch, rows, columns] = factors.shape();
        ArgumentError::check_limit("factors", rows.max(columns), Self::MAX_EXTENT)?;
        if let Some(input) = input {
            ArgumentError::check_shape("input", input.shape(), factors.shape())?;
        }
        ArgumentError::check_shape("statuses", [statuses.len()], [batch])?;
        ArgumentError::check_shape("pivots", [pivots.len()], [batch * rows.min(columns)])?;
        ArgumentError::check_length(
            "scratch",
            scratch.len(),
            Self::scratch_elements(rows, columns),
        )?;
        Ok(Self { input, factors, pivots, statuses, pivoting, scratch })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = worker.share(self.statuses.len(), level.lanes());
        if self.factors.is_empty() {
            return self.statuses[share].fill(Status::default());
        }
        dispatch!(level, |isa| self.groups(isa, share.start, share.end));
    }

    #[inline(always)]
    fn groups<I: Isa>(&mut self, isa: I, mut first: usize, end: usize) {
        let ([_, rows, columns], strides) = (self.factors.shape(), self.factors.strides());
        let steps = rows.min(columns);
        // The group is laid out like the factors, so that a dense matrix moves as one line.
        let layout = if strides[1] < strides[2] { [1, rows] } else { [columns, 1] };
        let group = Group {
            isa,
            start: self.scratch.as_mut_ptr(),
            rows,
            columns,
            strides: layout.map(|stride| stride * I::LANES),
        };
        let mut chosen = [[0; MAX_LANES]; Self::MAX_EXTENT];
        while first < end {
            let count = I::LANES.min(end - first);
            // SAFETY: `new` checked the scratch and the shapes, and these matrices lie in the batch.
            let (input, zero, output) = unsafe {
                self.gather(group, first, count);
                let input = group.largest();
                let zero = group.crout(self.pivoting, &mut chosen);
                let stops = zero.lt(isa.splat_int(steps as i32)) & isa.first_lanes(count);
                if self.pivoting == Pivoting::None && stops.any() {
                    self.gather(group, first, count);
                    group.stop_at(zero);
                }
                let to = self.factors.as_mut_ptr().add(first * strides[0]);
                let from = (group.start.cast_const(), [1, group.strides[0], group.strides[1]]);
                transfer(isa, from, (to, strides), [count, rows, columns]);
                (
                    isa.to_array(input),
                    isa.to_array(zero.cast_float()),
                    isa.to_array(group.largest()),
                )
            };
            for (lane, status) in self.statuses[first..][..count].iter_mut().enumerate() {
                let zero = Some(zero[lane].to_bits() as usize).filter(|&step| step < steps);
                *status = Status::new(zero, self.pivoting, input[lane], output[lane]);
            }
            let from = (chosen.as_ptr().cast::<f32>(), [1, MAX_LANES]);
            let to = self.pivots[first * steps..][..count * steps].as_mut_ptr().cast::<f32>();
            // SAFETY: both hold `count` lanes of `steps` 32-bit elements, which are copied bit for bit.
            unsafe { copy(isa, from, (to, [steps, 1]), [count, steps]) };
            first += count;
        }
    }

    /// # Safety
    /// `group` must be valid, and have room for these matrices of the batch.
    #[inline(always)]
    unsafe fn gather<I: Isa>(&self, group: Group<I>, first: usize, count: usize) {
        let input =
            self.input.unwrap_or(self.factors.as_view().into()).slice(0, first..first + count);
        let to = (group.start, [1, group.strides[0], group.strides[1]]);
        // SAFETY: the caller vouches for the group, and the view for the matrices.
        unsafe {
            if count < I::LANES {
                group.start.write_bytes(0, group.rows * group.columns * I::LANES);
            }
            with_element!(input.element_type(), |T| {
                let from = (input.typed::<T>().as_ptr(), input.strides());
                transfer(group.isa, from, to, input.shape())
            });
        }
    }
}

/// Copies matrices, in as few and as long lines as their layouts allow.
///
/// # Safety
/// As for [`copy`], with one more axis.
unsafe fn transfer<I: Isa, T: Element>(
    isa: I,
    (from, source): (*const T, [usize; 3]),
    (to, target): (*mut f32, [usize; 3]),
    shape: [usize; 3],
) {
    let outside = if target[0] == 1 { source } else { target };
    let (outer, inner) = if outside[1] < outside[2] { (2, 1) } else { (1, 2) };
    let joins =
        |strides: [usize; 3]| strides[inner].checked_mul(shape[inner]) == Some(strides[outer]);
    let (lines, len) = match joins(source) && joins(target) {
        true => (1, shape[outer] * shape[inner]),
        false => (shape[outer], shape[inner]),
    };
    outline!(
        isa,
        for line in 0..lines {
            // SAFETY: this line of every matrix lies within what the caller vouches for.
            unsafe {
                let from: Strided<_> = (from.add(line * source[outer]), [source[0], source[inner]]);
                copy(
                    isa,
                    from,
                    (to.add(line * target[outer]), [target[0], target[inner]]),
                    [shape[0], len],
                );
            }
        }
    )
}

/// A matrix of vectors. Its methods require that it be writable, without gaps.
#[derive(Clone, Copy)]
struct Group<I> {
    isa: I,
    start: *mut f32,
    rows: usize,
    columns: usize,
    strides: [usize; 2],
}

/// Calls `$body` on `$range` in runs of `$RUN` indices from `$first` on, the longest that fit.
macro_rules! in_runs {
    ($range:expr, [$($len:literal)*], |$first:ident, $RUN:ident| $body:expr) => {{
        let (mut $first, end) = ($range.start, $range.end);
        $(while end - $first >= $len {
            const $RUN: usize = $len;
            $body;
            $first += $len;
        })*
    }};
}

impl<I: Isa> Group<I> {
    #[inline(always)]
    fn at(self, row: usize, column: usize) -> *mut f32 {
        self.start.wrapping_add(row * self.strides[0] + column * self.strides[1])
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        Self {
            rows: self.columns,
            columns: self.rows,
            strides: [self.strides[1], self.strides[0]],
            ..self
        }
    }

    /// Each lane's largest magnitude, or NaN.
    ///
    /// # Safety
    /// The group must be valid.
    #[inline(always)]
    unsafe fn largest(self) -> I::Float {
        let mut largest = self.isa.splat_int(0);
        in_runs!(0..self.rows * self.columns, [8 1], |first, RUN| {
            let mut run = self.isa.splat_int(0);
            for element in first..first + RUN {
                // SAFETY: the group has no gaps.
                run = widest::<I>(run, unsafe { self.isa.read(self.start.add(element * I::LANES)) });
            }
            largest = largest.max(run);
        });
        largest.cast_float()
    }

    /// Factors in Crout's order, which stores each element once. Returns each lane's first step
    /// with a zero pivot, or the number of steps.
    ///
    /// # Safety
    /// The group must be valid.
    #[inline(always)]
    unsafe fn crout(self, pivoting: Pivoting, chosen: &mut [[u32; MAX_LANES]]) -> I::Int {
        let (isa, steps) = (self.isa, self.rows.min(self.columns));
        let mut zero = isa.splat_int(steps as i32);
        for step in 0..steps {
            let this = isa.splat_int(step as i32);
            // SAFETY: every index lies within the group, and so do the rows that `search` gives.
            unsafe {
                self.catch_up(step, step);
                let rows = if pivoting == Pivoting::Partial { self.search(step) } else { this };
                isa.store_int(&mut chosen[step], rows);
                if pivoting == Pivoting::Partial {
                    in_runs!(0..self.columns, [8 4 1], |first, RUN| self.swap::<RUN>(step, rows, &chosen[step], first));
                }
                let pivot = isa.read(self.at(step, step));
                let vanishes = pivot.eq(isa.zero());
                zero = vanishes.select_int(zero.min(this), zero);
                let pivot = vanishes.select(isa.splat(1.0), pivot);
                for row in step + 1..self.rows {
                    isa.write(self.at(row, step), isa.read(self.at(row, step)) / pivot);
                }
                self.transposed().catch_up(step, step + 1);
            }
        }
        zero
    }

    /// Applies all earlier steps to column `step`, from row `top` down.
    ///
    /// # Safety
    /// The group must be valid and have that step, and `top` must not be past its rows.
    #[inline(always)]
    unsafe fn catch_up(self, step: usize, top: usize) {
        let isa = self.isa;
        if step == 0 {
            return;
        }
        // SAFETY: every index lies within the group.
        in_runs!(top..self.rows, [8 4 2 1], |first, RUN| unsafe {
            let mut values = [isa.zero(); RUN];
            for row in 0..RUN {
                values[row] = isa.read(self.at(first + row, step));
            }
            for earlier in 0..step {
                let upper = isa.read(self.at(earlier, step));
                for row in 0..RUN {
                    values[row] = isa.read(self.at(first + row, earlier)).neg_mul_add(upper, values[row]);
                }
            }
            for row in 0..RUN {
                isa.write(self.at(first + row, step), values[row]);
            }
        });
    }

    /// Each lane's first row of largest magnitude in column `step`.
    ///
    /// # Safety
    /// The group must be valid and have that step.
    #[inline(always)]
    unsafe fn search(self, step: usize) -> I::Int {
        let isa = self.isa;
        let (mut largest, mut row) = (isa.zero(), isa.splat_int(step as i32));
        let mut best = row;
        for index in step..self.rows {
            // SAFETY: the element lies within the group.
            let magnitude = unsafe { isa.read(self.at(index, step)) }.abs();
            best = largest.lt(magnitude).select_int(row, best);
            (largest, row) = (magnitude.max(largest), row + isa.splat_int(1));
        }
        best
    }

    /// Swaps row `step` with each lane's chosen row, in `RUN` columns from `first` on.
    ///
    /// # Safety
    /// The group must be valid and have those rows and columns, and `chosen` must hold `rows`.
    #[inline(always)]
    unsafe fn swap<const RUN: usize>(
        self,
        step: usize,
        rows: I::Int,
        chosen: &[u32; MAX_LANES],
        first: usize,
    ) {
        let (isa, below) = (self.isa, self.rows - step - 1);
        // SAFETY: every index lies within the group.
        unsafe {
            let mut upper = [isa.zero(); RUN];
            for column in 0..RUN {
                upper[column] = isa.read(self.at(step, first + column));
            }
            // Visit every row below, or every lane's choice if those are fewer.
            for turn in 0..below.min(I::LANES) {
                let (row, lanes) = if below <= I::LANES {
                    (step + 1 + turn, rows.eq(isa.splat_int((step + 1 + turn) as i32)))
                } else {
                    (chosen[turn] as usize, isa.lane_numbers().eq(isa.splat_int(turn as i32)))
                };
                for column in 0..RUN {
                    let lower = isa.read(self.at(row, first + column));
                    isa.write(self.at(row, first + column), lanes.select(upper[column], lower));
                    upper[column] = lanes.select(lower, upper[column]);
                }
            }
            for column in 0..RUN {
                isa.write(self.at(step, first + column), upper[column]);
            }
        }
    }

    /// Takes only each lane's steps before `stop`. It rounds exactly as [`Self::crout`] does, so a
    /// matrix that stops changes no bit of its neighbours.
    ///
    /// # Safety
    /// The group must be valid.
    #[inline(always)]
    unsafe fn stop_at(self, stop: I::Int) {
        let isa = self.isa;
        for step in 0..self.rows.min(self.columns) {
            let live = isa.splat_int(step as i32).lt(stop);
            // SAFETY: every index lies within the group.
            unsafe {
                let pivot = live.select(isa.read(self.at(step, step)), isa.splat(1.0));
                for row in step + 1..self.rows {
                    let multiplier = isa.read(self.at(row, step)) / pivot;
                    isa.write(self.at(row, step), multiplier);
                    for column in step + 1..self.columns {
                        let (old, upper) =
                            (isa.read(self.at(row, column)), isa.read(self.at(step, column)));
                        isa.write(
                            self.at(row, column),
                            live.select(multiplier.neg_mul_add(upper, old), old),
                        );
                    }
                }
            }
        }
    }
}
