//! The vertex that factors small matrices, one per SIMD lane.

use super::copy::transpose;
use super::group::{Chosen, Group, TINY, pitch};
use super::interleave::Interleaver;
use super::{Pivoting, Status};
use crate::simd::prelude::*;
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Floats, ViewMut, Worker};

/// Up to this many elements, a group leaves room in the first-level cache for its output.
const SHARES_CACHE: usize = 4096;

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
    pub fn scratch_len(rows: usize, columns: usize) -> usize {
        rows.max(TINY).saturating_mul(pitch(columns)).saturating_mul(MAX_LANES)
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
        let [_, rows, columns] = factors.shape();
        let vertex = Self::without_scratch(input, factors, pivots, statuses, pivoting)?;
        ArgumentError::check_length("scratch", scratch.len(), Self::scratch_len(rows, columns))?;
        Ok(Self { scratch, ..vertex })
    }

    /// A vertex that is only to be split: each of its parts borrows scratch when it runs.
    #[doc(hidden)]
    #[inline]
    pub fn without_scratch(
        input: Option<Floats<'a, 3>>,
        factors: ViewMut<'a, f32, 3>,
        pivots: &'a mut [u32],
        statuses: &'a mut [Status],
        pivoting: Pivoting,
    ) -> Result<Self, ArgumentError> {
        let [batch, rows, columns] = factors.shape();
        ArgumentError::check_limit("factors", rows.max(columns), Self::MAX_EXTENT)?;
        if let Some(input) = input {
            ArgumentError::check_shape("input", input.shape(), factors.shape())?;
        }
        ArgumentError::check_shape("statuses", [statuses.len()], [batch])?;
        ArgumentError::check_shape("pivots", [pivots.len()], [batch * rows.min(columns)])?;
        Ok(Self { input, factors, pivots, statuses, pivoting, scratch: &mut [] })
    }

    /// Does one worker's share.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        if self.factors.is_empty() {
            return self.statuses[share].fill(Status::default());
        }
        dispatch!(level, |isa| self.groups(isa, share.start, share.end));
    }

    #[inline(always)]
    fn groups<I: Isa>(&mut self, isa: I, mut first: usize, end: usize) {
        let ([_, rows, columns], pivoting) = (self.factors.shape(), self.pivoting);
        let steps = rows.min(columns);
        let input = self.input.unwrap_or(self.factors.as_view().into());
        let (input_strides, size) = (input.strides(), input.element_type().size());
        let mut group =
            Group::new(isa, &mut self.scratch[..Self::scratch_len(rows, columns)], rows, columns);
        let (input_start, input_step) = (input.as_bytes_ptr(), input_strides[0].wrapping_mul(size));
        let step_bytes = |stride: usize, size: usize| match stride <= 2 * rows * columns {
            true => (stride * size * I::LANES).div_ceil(steps),
            false => 0,
        };
        let input_bytes = step_bytes(input_strides[0], size);
        let fetches_output = self.input.is_some() && rows * columns * I::LANES <= SHARES_CACHE;
        let output_bytes = step_bytes(self.factors.strides()[0], 4) * usize::from(fetches_output);
        let (output_start, output_step) =
            (self.factors.as_view().as_ptr(), self.factors.strides()[0]);
        let mut batch = Interleaver::new(&group, self.input, self.factors.reborrow());
        let mut chosen: Chosen = [[0; MAX_LANES]; Self::MAX_EXTENT];
        while first < end {
            let count = I::LANES.min(end - first);
            let largest = batch.gather(&mut group, first..first + count);
            let zero = if rows.max(columns) <= TINY {
                group.in_registers(pivoting, &mut chosen)
            } else {
                let next = input_start.wrapping_add((first + I::LANES).wrapping_mul(input_step));
                let output = output_start.wrapping_add(first * output_step);
                let upcoming = [(next, input_bytes), (output.cast(), output_bytes)];
                let zero = group.crout(pivoting, &mut chosen, upcoming);
                let stops = zero.lt(isa.splat_int(steps as i32)) & isa.first_lanes(count);
                if pivoting == Pivoting::None && stops.any() {
                    batch.gather(&mut group, first..first + count);
                    group.stop_at(zero);
                }
                zero
            };
            let factored = batch.scatter(&mut group, first..first + count);
            report(
                isa,
                &mut self.statuses[first..][..count],
                pivoting,
                steps,
                zero,
                [largest, factored],
            );
            let pivots = &mut self.pivots[first * steps..end * steps];
            store_pivots(isa, &chosen, steps, count, pivots);
            first += count;
        }
    }
}

impl Split for Lanes<'_> {
    type Output = ();

    fn missing_scratch(&self) -> usize {
        let [_, rows, columns] = self.factors.shape();
        if self.scratch.is_empty() { Self::scratch_len(rows, columns) } else { 0 }
    }

    fn run_with(&mut self, level: Level, worker: Worker, scratch: &mut [f32]) {
        let Self { input, factors, pivots, statuses, pivoting, scratch: own } = self;
        let scratch = if own.is_empty() { scratch } else { own };
        Lanes {
            input: *input,
            factors: factors.reborrow(),
            pivots,
            statuses,
            pivoting: *pivoting,
            scratch,
        }
        .run(level, worker);
    }

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.statuses.len(), level.lanes())
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let [_, rows, columns] = self.factors.shape();
        let (input, later_input) = self.input.map(|input| input.split_at(0, at)).unzip();
        let (factors, later_factors) = self.factors.split_at(0, at);
        let (pivots, later_pivots) = self.pivots.split_at_mut(at * rows.min(columns));
        let (statuses, later_statuses) = self.statuses.split_at_mut(at);
        (
            Self { input, factors, pivots, statuses, ..self },
            Self {
                input: later_input,
                factors: later_factors,
                pivots: later_pivots,
                statuses: later_statuses,
                scratch: &mut [],
                ..self
            },
        )
    }
}

/// Writes `count` lanes of `chosen` to the start of `pivots`, and may overwrite what follows them.
#[inline(always)]
fn store_pivots<I: Isa>(isa: I, chosen: &Chosen, steps: usize, count: usize, pivots: &mut [u32]) {
    // The numbers are moved bit for bit.
    let (from, to): (&[f32], &mut [f32]) =
        (bytemuck::must_cast_slice(chosen), bytemuck::must_cast_slice_mut(pivots));
    if steps > I::LANES || (I::LANES - 1) * steps + I::LANES > to.len() {
        return transpose(isa, from, [steps, count], MAX_LANES, to, steps);
    }
    let mut lanes = [isa.zero(); MAX_LANES];
    for step in 0..I::LANES {
        lanes[step] = isa.load(&from[step * MAX_LANES..]);
    }
    isa.transpose(&mut lanes);
    for lane in 0..I::LANES {
        // SAFETY: `to` reaches to the end of the last lane's vector, as was checked above.
        unsafe { isa.write(to.as_mut_ptr().add(lane * steps), lanes[lane]) };
    }
}

/// Writes the statuses of a group, from each lane's first zero pivot and largest magnitudes.
#[inline(always)]
fn report<I: Isa>(
    isa: I,
    statuses: &mut [Status],
    pivoting: Pivoting,
    steps: usize,
    zero: I::Int,
    [input, factors]: [I::Float; 2],
) {
    let infinity = isa.splat(f32::INFINITY);
    let fine = input.lt(infinity) & factors.lt(infinity) & zero.eq(isa.splat_int(steps as i32));
    let input = isa.to_array(input);
    if statuses.len() == I::LANES && fine.all() {
        for lane in 0..I::LANES {
            statuses[lane] = Status::fine(input[lane]);
        }
        return;
    }
    let (zero, factors) = (isa.to_array(zero.cast_float()), isa.to_array(factors));
    for (lane, status) in statuses.iter_mut().enumerate() {
        let zero = Some(zero[lane].to_bits() as usize).filter(|&step| step < steps);
        *status = Status::new(zero, pivoting, input[lane], factors[lane]);
    }
}
