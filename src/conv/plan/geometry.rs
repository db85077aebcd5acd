//! The index arithmetic of one spatial axis.
//!
//! Whatever the transforms, a product joins result position `o`, tap `k` and source position `i`
//! exactly when `a·o + b·k + c = d·i` and all three are live. The input gradient is the same
//! relation solved for the other side, so one lowering serves every pass. Where `d` exceeds one,
//! the result positions fall into phases, each a plain convolution with its own taps: no inserted
//! zero is ever multiplied.

use std::ops::Range;

use crate::conv::PaddingMode;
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
    /// What the source's padding holds.
    pub source_padding: PaddingMode,
    /// The same for the result, if that is a padded input's gradient. The gradient of each copy is
    /// then *folded* into its original's.
    result_padding: PaddingMode,
    /// The padding that is folded, at each end.
    folded: [usize; 2],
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
        let padding = axis.input_transform.padding;
        let mode = if padding == [0; 2] { PaddingMode::Zeros } else { axis.padding_mode };
        let folds = pass == Pass::InputGrad && mode != PaddingMode::Zeros;
        Self {
            source_padding: if folds { PaddingMode::Zeros } else { mode },
            result_padding: if folds { mode } else { PaddingMode::Zeros },
            folded: if folds { padding } else { [0; 2] },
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

    /// Whether neighbouring results read neighbouring positions, with every tap.
    pub fn is_plain(&self) -> bool {
        let Phase { results, taps, stride, .. } = self.steps();
        [results.step, taps.step, stride] == [1; 3]
            && self.taps.end - self.taps.start == self.taps.len
    }

    /// Whether some result reads past an end of the source.
    pub fn is_padded(&self) -> bool {
        let last = self.result_step * (self.result.len as i64 - 1)
            + self.tap_step * (self.taps.len as i64 - 1);
        self.offset < 0 || last + self.offset > self.source_step * (self.source.len as i64 - 1)
    }

    pub fn folds(&self) -> bool {
        self.folded != [0; 2]
    }

    /// The relation whose results are those of the padded input.
    pub fn unfolded(&self) -> Self {
        let (Live { len, start, end }, [lower, upper]) = (self.result, self.folded);
        let result = Live { len: len + lower + upper, start, end: end + lower + upper };
        let offset = self.offset - lower as i64 * self.result_step;
        Self { result, offset, result_padding: PaddingMode::Zeros, folded: [0; 2], ..*self }
    }

    /// Where `results` are in the unfolded relation, and then their copies below and above.
    pub fn with_copies(&self, results: &Range<usize>) -> [Range<usize>; 3] {
        let shifted = |range: Range<i64>| match range.is_empty() {
            true => 0..0,
            false => {
                (range.start + self.folded[0] as i64) as usize
                    ..(range.end + self.folded[0] as i64) as usize
            }
        };
        let [below, above] = self.result_padding.copies(results, self.result.len, self.folded);
        [shifted(results.start as i64..results.end as i64), shifted(below), shifted(above)]
    }

    /// The result that a result of the unfolded relation is folded into.
    pub fn original(&self, unfolded: usize) -> usize {
        self.result_padding.original(unfolded as i64 - self.folded[0] as i64, self.result.len)
    }

    /// The steps of every phase: through results, through taps, and through the source for each.
    #[inline]
    pub fn steps(&self) -> Phase {
        // The usual case needs no division, which shows in a short run.
        if self.source_step == 1 {
            let every = Progression { step: 1, ..Progression::default() };
            let (stride, dilation) = (self.result_step as usize, self.tap_step as usize);
            return Phase { results: every, taps: every, origin: 0, stride, dilation };
        }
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

    /// Whether each of `results` is in a phase with some of `taps`.
    pub fn covers(&self, results: &Range<usize>, taps: &Range<usize>) -> bool {
        let covered = match self.source_step {
            1 if self.taps.clip(taps).is_empty() => 0,
            1 => self.result.clip(results).len(),
            _ => self.phases(results, taps).map(|phase| phase.results.count).sum(),
        };
        covered == results.len()
    }

    /// The phases that join some of `results` with some of `taps`. They share no result or tap.
    pub fn phases(&self, results: &Range<usize>, taps: &Range<usize>) -> Phases<'_> {
        let (steps, taps) = (self.steps(), self.taps.clip(taps));
        let first_taps = taps.start..taps.end.min(taps.start.saturating_add(steps.taps.step));
        Phases {
            relation: self,
            steps,
            results: self.result.clip(results),
            first_taps,
            taps_end: taps.end,
        }
    }
}

/// See [`Relation::phases`].
#[derive(Clone)]
pub(crate) struct Phases<'a> {
    relation: &'a Relation,
    steps: Phase,
    results: Range<usize>,
    /// The taps that may begin a phase which is yet to come.
    first_taps: Range<usize>,
    taps_end: usize,
}

impl Iterator for Phases<'_> {
    type Item = Phase;

    fn next(&mut self) -> Option<Phase> {
        let (relation, steps, results) = (self.relation, self.steps, &self.results);
        loop {
            let tap = self.first_taps.next()?;
            let fixed = relation.tap_step * tap as i64 + relation.offset;
            let mut first = results.start as i64;
            let mut origin = relation.result_step * first + fixed;
            if relation.source_step > 1 {
                // result_step·o ≡ -fixed has one solution for o in each period, or none.
                let period = steps.results.step as i64;
                let divisor = relation.source_step / period;
                if fixed % divisor != 0 {
                    continue;
                }
                let residue = (-fixed / divisor).rem_euclid(period)
                    * inverse_modulo(steps.stride as i64, period);
                first += (residue - first).rem_euclid(period);
                origin = (relation.result_step * first + fixed) / relation.source_step;
            }
            if first < results.end as i64 {
                let results = steps.results.within(first as usize, results.end);
                return Some(Phase {
                    results,
                    taps: steps.taps.within(tap, self.taps_end),
                    origin,
                    ..steps
                });
            }
        }
    }
}

impl Phase {
    /// The source positions from the first that it reads to the last.
    pub fn extent(&self) -> usize {
        let reach = |count: usize, step: usize| count.saturating_sub(1).saturating_mul(step);
        reach(self.results.count, self.stride)
            .saturating_add(reach(self.taps.count, self.dilation))
            .saturating_add(1)
    }

    /// Which of its results read only live positions of `source`.
    pub fn inside(&self, source: &Live) -> Range<usize> {
        let last_tap = self.origin + ((self.taps.count - 1) * self.dilation) as i64;
        let start = source.among(self.origin, self.stride, self.results.count).start;
        start..source.among(last_tap, self.stride, self.results.count).end.max(start)
    }

    /// The phase of some of its results.
    pub fn part(mut self, results: Range<usize>) -> Self {
        self.origin += (results.start * self.stride) as i64;
        self.results.first += results.start * self.results.step;
        self.results.count = results.len();
        self
    }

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
            let distance = bound as i64 - first;
            let steps = if step == 1 { distance } else { (distance + step - 1).div_euclid(step) };
            steps.clamp(0, count as i64) as usize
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
        let count = if self.step == 1 { end - first } else { (end - first).div_ceil(self.step) };
        Self { first, step: self.step, count }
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
