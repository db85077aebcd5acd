//! The vertex that factors small matrices, one per SIMD lane.

use super::copy::crossed;
use super::group::{Chosen, Group, TINY, pitch};
use super::interleave::Interleaver;
use super::{Pivoting, Status};
use crate::simd::prelude::*;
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
        let [batch, rows, columns] = factors.shape();
        ArgumentError::check_limit("factors", rows.max(columns), Self::MAX_EXTENT)?;
        if let Some(input) = input {
            ArgumentError::check_shape("input", input.shape(), factors.shape())?;
        }
        ArgumentError::check_shape("statuses", [statuses.len()], [batch])?;
        ArgumentError::check_shape("pivots", [pivots.len()], [batch * rows.min(columns)])?;
        ArgumentError::check_length("scratch", scratch.len(), Self::scratch_len(rows, columns))?;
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
        let ([_, rows, columns], pivoting) = (self.factors.shape(), self.pivoting);
        let (steps, output) = (rows.min(columns), self.factors.as_mut_ptr());
        let input = self.input.unwrap_or(self.factors.as_view().into());
        let group =
            Group::new(isa, &mut self.scratch[..Self::scratch_len(rows, columns)], rows, columns);
        let (reader, writer) = (
            Interleaver::new(group, input.strides()),
            Interleaver::new(group, self.factors.strides()),
        );
        let (start, size) = (input.as_bytes_ptr(), input.element_type().size());
        let bytes = input.strides()[0].wrapping_mul(size);
        let step_bytes = |stride: usize, size: usize| match stride <= 2 * rows * columns {
            true => (stride * size * I::LANES).div_ceil(steps),
            false => 0,
        };
        let input_bytes = step_bytes(input.strides()[0], size);
        let fetches_output = self.input.is_some() && rows * columns * I::LANES <= SHARES_CACHE;
        let output_bytes = step_bytes(self.factors.strides()[0], 4) * usize::from(fetches_output);
        let mut chosen: Chosen = [[0; MAX_LANES]; Self::MAX_EXTENT];
        while first < end {
            let count = I::LANES.min(end - first);
            let matrices = start.wrapping_add(first * bytes);
            let factors = output.wrapping_add(first * self.factors.strides()[0]);
            // SAFETY: `new` checked the scratch and the shapes, and these matrices lie in the batch.
            let (largest, zero, factored) = unsafe {
                let largest = reader.gather(input.element_type(), matrices, count);
                let zero = if rows.max(columns) <= TINY {
                    group.in_registers(pivoting, &mut chosen)
                } else {
                    let next = matrices.wrapping_add(bytes.wrapping_mul(I::LANES));
                    let upcoming =
                        [(next, input_bytes), (factors.cast_const().cast(), output_bytes)];
                    let zero = group.crout(pivoting, &mut chosen, upcoming);
                    let stops = zero.lt(isa.splat_int(steps as i32)) & isa.first_lanes(count);
                    if pivoting == Pivoting::None && stops.any() {
                        reader.gather(input.element_type(), matrices, count);
                        group.stop_at(zero);
                    }
                    zero
                };
                (largest, zero, writer.scatter(factors, count))
            };
            report(
                isa,
                &mut self.statuses[first..][..count],
                pivoting,
                steps,
                zero,
                [largest, factored],
            );
            let pivots = &mut self.pivots[first * steps..end * steps];
            let (from, to) = (chosen.as_ptr().cast::<f32>(), pivots.as_mut_ptr().cast::<f32>());
            // SAFETY: both hold `count` lanes of `steps` 32-bit elements, which are copied bit for
            // bit. Whole vectors are written only where the worker's later pivots give them room.
            unsafe {
                if steps <= I::LANES && (I::LANES - 1) * steps + I::LANES <= pivots.len() {
                    let lanes = squares::read_square(isa, from, MAX_LANES as isize);
                    for lane in 0..I::LANES {
                        isa.write(to.add(lane * steps), lanes[lane]);
                    }
                } else {
                    crossed(isa, (from, MAX_LANES), (to, steps), steps, count);
                }
            }
            first += count;
        }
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
    let fine = factors.lt(isa.splat(f32::INFINITY)) & zero.eq(isa.splat_int(steps as i32));
    let input = isa.to_array(input);
    if statuses.len() == I::LANES && fine.all() {
        for lane in 0..I::LANES {
            statuses[lane] = Status::new(None, pivoting, input[lane], 0.0);
        }
        return;
    }
    let (zero, factors) = (isa.to_array(zero.cast_float()), isa.to_array(factors));
    for (lane, status) in statuses.iter_mut().enumerate() {
        let zero = Some(zero[lane].to_bits() as usize).filter(|&step| step < steps);
        *status = Status::new(zero, pivoting, input[lane], factors[lane]);
    }
}
