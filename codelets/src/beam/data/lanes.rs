//! Vector routines that the vertices share.

use crate::ArgumentError;
use crate::simd::prelude::*;

/// Arrays of beams and candidates are padded to a multiple of this, the widest vector.
pub const GRAIN: usize = MAX_LANES;

/// The logarithm of zero.
pub(crate) const NEVER: f32 = f32::NEG_INFINITY;

/// Checks that the first array is padded, and that the others are as long.
pub(crate) fn check_padded(arrays: &[(&'static str, usize)]) -> Result<(), ArgumentError> {
    let (first, len) = arrays[0];
    ArgumentError::check(len % GRAIN == 0, first, len, "a length that is a multiple of 16")?;
    ArgumentError::check_limit(first, len, i32::MAX as usize)?;
    arrays.iter().try_for_each(|&(name, found)| ArgumentError::check_shape(name, [found], [len]))
}

/// Runs `$body` with `$at` at the start of each whole vector of `$range`.
macro_rules! for_vectors {
    ($at:ident in $range:expr, $isa:ty, $body:block) => {
        let range: core::ops::Range<usize> = $range;
        let mut $at = range.start;
        // In this form, the compiler sees that the vector lies within any slice of `range.end`.
        while $at < range.end && range.end - $at >= <$isa>::LANES {
            $body
            $at += <$isa>::LANES;
        }
    };
}
pub(crate) use for_vectors;

/// `table[indices]`, with the indices clamped to the table, which is one or more whole vectors.
#[inline(always)]
pub(crate) fn look_up<I: Isa>(isa: I, table: &[f32], indices: I::Int) -> I::Float {
    /// Up to this many vectors, permuting each beats loading lane by lane.
    const FEW: usize = 4;
    assert!((I::LANES..=i32::MAX as usize).contains(&table.len()));
    let indices = indices.max(isa.splat_int(0)).min(isa.splat_int(table.len() as i32 - 1));
    if I::LANES > 4 && table.len() <= FEW * I::LANES {
        let mut found = isa.load(table).permute(indices);
        for vector in 1..FEW {
            let first = vector * I::LANES;
            let Some(vector) = table.get(first..first + I::LANES) else { break };
            let is_earlier = indices.lt(isa.splat_int(first as i32));
            found = is_earlier.select(found, isa.load(vector).permute(indices));
        }
        return found;
    }
    let mut lanes = [0; MAX_LANES];
    isa.store_int(&mut lanes, indices);
    // SAFETY: every lane was clamped to the table.
    unsafe { isa.gather(table.as_ptr(), lanes.as_ptr()) }
}

/// The largest of whole vectors of values, NaN aside.
#[inline(always)]
pub(crate) fn largest<I: Isa>(isa: I, values: &[f32]) -> f32 {
    let mut most = isa.splat(NEVER);
    for vector in values.chunks_exact(I::LANES) {
        most = isa.load(vector).max(most);
    }
    most.reduce_max()
}

/// How many of whole vectors of values exceed `threshold`.
#[inline(always)]
pub(crate) fn count_above<I: Isa>(isa: I, values: &[f32], threshold: f32) -> usize {
    let mut count = 0;
    for vector in values.chunks_exact(I::LANES) {
        count += isa.load(vector).gt(isa.splat(threshold)).bits().count_ones() as usize;
    }
    count
}

/// The values that one word of bits stands for.
pub(crate) const WORD: usize = u64::BITS as usize;

/// `exp(x)` for `x ≤ 0`. Zero for NaN, and where its square would be subnormal.
#[inline(always)]
pub(crate) fn exp_or_zero<I: Isa>(isa: I, x: I::Float) -> I::Float {
    const NEGLIGIBLE: f32 = -30.0;
    x.gt(isa.splat(NEGLIGIBLE)).keep(math::exp(isa, x))
}

/// `ln(1 + x)` for `0 ≤ x ≤ 2`, within 3e-7 relative: twice the `atanh` of `x / (2 + x)`.
#[inline(always)]
pub(crate) fn ln_1p<I: Isa>(isa: I, x: I::Float) -> I::Float {
    let s = x / (x + isa.splat(2.0));
    let square = s * s;
    let mut series = isa.splat(0.325_546_77);
    for coefficient in [0.186_931_5, 0.289_031_7, 0.399_893_88, 0.666_667_2, 2.0] {
        series = series.mul_add(square, isa.splat(coefficient));
    }
    s * series
}
