//! The index arithmetic of one spatial axis.
//!
//! Whatever the transforms, a product joins result position `o`, tap `k` and source position `i`
//! exactly when `a·o + b·k + c = d·i` and all three are live. The input gradient is the same
//! relation solved for the other side, so one lowering serves every pass. Where `d` exceeds one,
//! the result positions fall into phases, each a plain convolution with its own taps: no inserted
//! zero is ever multiplied.

use std::ops::Range;

use crate::conv::axis::{Axis, Transform};
use crate::conv::params::Pass;

/// The relation `result_step·o + tap_step·k + offset = source_step·i`, with positive steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Relation {
    pub result: Live,
    pub taps: Live,
    pub source: Live,
    /// Whether `k` counts from the kernel's end.
    pub flip_taps: bool,
    /// Whether `i` counts from the source's end.
    pub flip_source: bool,
    result_step: i64,
    tap_step: i64,
    offset: i64,
    source_step: i64,
}

/// An extent, and the part of it that truncation and padding leave in play.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Live {
    pub len: usize,
    start: usize,
    end: usize,
}

/// `count` indices from `first`, `step` apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Progression {
    pub first: usize,
    pub step: usize,
    pub count: usize,
}

/// A plain convolution: the `j`-th result and `t`-th tap read `origin + j·stride + t·dilation`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Phase {
    pub results: Progression,
    pub taps: Progression,
    pub origin: i64,
    pub stride: usize,
    pub dilation: usize,
}

/// A tensor's index `x` along one axis, which contributes `step·x + offset` to the relation.
struct Term {
    live: Live,
    step: i64,
    offset: i64,
}

impl Term {
    /// Where a transform puts each element.
    fn placed(len: usize, transform: &Transform) -> Self {
        let [start, cut] = transform.truncate;
        let step = transform.dilation as i64;
        let offset = transform.padding[0] as i64 - start as i64 * step;
        let live = Live { len, start, end: len - cut };
        if transform.flip {
            Self { live, step: -step, offset: transform.apply(len) as i64 - 1 - offset }
        } else {
            Self { live, step, offset }
        }
    }

    fn times(self, sign: i64) -> Self {
        Self { step: sign * self.step, offset: sign * self.offset, ..self }
    }

    /// The same term with a positive step, and whether that took counting from the end.
    fn ascending(self) -> (Self, bool) {
        if self.step > 0 {
            return (self, false);
        }
        let Live { len, start, end } = self.live;
        let live = Live { len, start: len - end, end: len - start };
        (Self { live, step: -self.step, offset: self.offset + self.step * (len as i64 - 1) }, true)
    }
}

impl Relation {
    /// The relation of an axis that has been checked.
    pub fn new(axis: &Axis, output_len: usize, pass: Pass) -> Self {
        let input = Term::placed(axis.input, &axis.input_transform);
        let kernel = Term::placed(axis.kernel, &axis.kernel_transform);
        let transform = &axis.output_transform;
        let ([start, margin], step) = (transform.padding, transform.stride as i64);
        let output = Term {
            live: Live { len: output_len, start, end: output_len - margin },
            step,
            offset: transform.truncate[0] as i64 - start as i64 * step,
        };
        let (result, taps, source) = match pass {
            Pass::InputGrad => (input, kernel.times(-1), output),
            Pass::Forward | Pass::WeightGrad => (output, kernel, input),
        };
        let sign = result.step.signum();
        let result = result.times(sign);
        let (taps, flip_taps) = taps.times(sign).ascending();
        let (source, flip_source) = source.times(sign).ascending();
        Self {
            result: result.live,
            taps: taps.live,
            source: source.live,
            flip_taps,
            flip_source,
            result_step: result.step,
            tap_step: taps.step,
            offset: result.offset + taps.offset - source.offset,
            source_step: source.step,
        }
    }

    /// Whether result `o` reads source `o` and nothing else.
    pub fn is_identity(&self) -> bool {
        let whole = |live: Live| live.start == 0 && live.end == live.len;
        let steps = self.result_step == self.source_step && self.offset == 0 && !self.flip_source;
        steps
            && self.taps.len == 1
            && self.result.len == self.source.len
            && whole(self.result)
            && whole(self.taps)
            && whole(self.source)
    }

    /// The steps of every phase: through results, through taps, and through the source for each.
    pub fn steps(&self) -> Phase {
        let by_result = gcd(self.result_step, self.source_step);
        let by_tap = gcd(self.tap_step, self.source_step);
        let every = |divisor| Progression {
            step: (self.source_step / divisor) as usize,
            ..Progression::default()
        };
        Phase {
            results: every(by_result),
            taps: every(by_tap),
            origin: 0,
            stride: (self.result_step / by_result) as usize,
            dilation: (self.tap_step / by_tap) as usize,
        }
    }

    /// The phases that join some of `results` with some of `taps`. They share no result or tap.
    pub fn phases(
        &self,
        results: &Range<usize>,
        taps: &Range<usize>,
    ) -> impl Iterator<Item = Phase> + Clone + use<> {
        let (relation, steps) = (*self, self.steps());
        let (results, taps) = (self.result.clip(results), self.taps.clip(taps));
        // result_step·o ≡ -(tap_step·k + offset) has one solution for o in each period, or none.
        let period = steps.results.step as i64;
        let divisor = self.source_step / period;
        let inverse = inverse_modulo(steps.stride as i64, period);
        taps.clone().take(steps.taps.step).filter_map(move |tap| {
            let fixed = relation.tap_step * tap as i64 + relation.offset;
            let residue = (-fixed / divisor).rem_euclid(period) * inverse;
            let first = results.start as i64 + (residue - results.start as i64).rem_euclid(period);
            (fixed % divisor == 0 && first < results.end as i64).then(|| Phase {
                results: steps.results.within(first as usize, results.end),
                taps: steps.taps.within(tap, taps.end),
                origin: (relation.result_step * first + fixed) / relation.source_step,
                ..steps
            })
        })
    }
}

impl Phase {
    /// A phase that reads all that two do, whose stride and dilation are one.
    pub fn hull(mut self, other: Self) -> Self {
        let end = |phase: &Self| phase.origin + (phase.results.count + phase.taps.count) as i64;
        let end = end(&self).max(end(&other));
        self.origin = self.origin.min(other.origin);
        self.results.count = self.results.count.max(other.results.count);
        let taps = (end - self.origin) as usize - self.results.count;
        self.taps.count = taps.max(self.taps.count).max(other.taps.count);
        self
    }
}

impl Live {
    fn clip(&self, range: &Range<usize>) -> Range<usize> {
        range.start.max(self.start)..range.end.min(self.end)
    }

    /// Which of the `count` positions `first + j·step` are live, as a range of `j`. `step > 0`.
    pub fn among(&self, first: i64, step: usize, count: usize) -> Range<usize> {
        let step = step as i64;
        let reach = |bound: usize| {
            (bound as i64 - first + step - 1).div_euclid(step).clamp(0, count as i64) as usize
        };
        reach(self.start)..reach(self.end)
    }
}

impl Progression {
    pub fn all(range: &Range<usize>) -> Self {
        Self { first: range.start, step: 1, count: range.len() }
    }

    /// The range from the first index to the last, counted from `origin`. There is at least one.
    pub fn span(self, origin: usize) -> Range<usize> {
        self.first - origin..self.first - origin + (self.count - 1) * self.step + 1
    }

    fn within(self, first: usize, end: usize) -> Self {
        Self { first, step: self.step, count: (end - first).div_ceil(self.step) }
    }
}

pub(crate) fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The inverse of `value` modulo `modulus`, to which it is coprime.
fn inverse_modulo(value: i64, modulus: i64) -> i64 {
    let (mut old, mut new) = ((modulus, 0), (value.rem_euclid(modulus), 1));
    while new.0 != 0 {
        let quotient = old.0 / new.0;
        (old, new) = (new, (old.0 - quotient * new.0, old.1 - quotient * new.1));
    }
    old.1.rem_euclid(modulus)
}
