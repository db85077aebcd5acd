//! The lattice in wide fixed point, for an item whose probability is below the states' exponents.
//!
//! That takes a loss above 5e8, as when every path crosses a class that is masked with −1e9. An
//! `f64` logarithm would not do: beside −1e30 it loses the scores that decide the gradient.

use core::ops::{ControlFlow, Range};

use super::fixed::{Fixed, Words};
use super::{MAX_CLASSES, MAX_FRAMES, MAX_LABELS, check_below};
use crate::{ArgumentError, Floats, FloatsMut, Input};

/// The least temporary words of [`Exact`]. More make it faster, until they hold a row for every frame.
pub fn exact_len(frames: usize, labels: usize, classes: usize) -> usize {
    let rows = frames.max(1).ilog2() as usize + 4;
    labels.saturating_mul(2).saturating_add(1).saturating_mul(6 * rows).saturating_add(classes)
}

/// The loss, gradient or best path of one item, for any finite or −∞ scores.
///
/// It is scalar, and a hundred times slower than the lattice vertices. It keeps only a logarithmic
/// number of rows, and recomputes the rest. `poll` is called for each frame of each pass, and may stop it.
pub struct Exact<'a> {
    lattice: Lattice<'a>,
    temp: &'a mut [f32],
}

#[derive(Clone, Copy)]
struct Lattice<'a> {
    scores: Floats<'a, 2>,
    labels: &'a [u32],
    blank: usize,
    has_probabilities: bool,
    poll: &'a dyn Fn() -> ControlFlow<()>,
}

impl core::fmt::Debug for Exact<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Exact").field("scores", &self.lattice.scores).finish_non_exhaustive()
    }
}

impl<'a> Exact<'a> {
    /// For `scores` of shape `[frames, classes]`, without NaN or +∞.
    ///
    /// # Errors
    /// If a label or the blank is out of range, a size is past its limit, or `temp` is shorter than [`exact_len`].
    pub fn new(
        scores: Floats<'a, 2>,
        labels: &'a [u32],
        blank: usize,
        temp: &'a mut [f32],
        poll: &'a dyn Fn() -> ControlFlow<()>,
    ) -> Result<Self, ArgumentError> {
        let [frames, classes] = scores.shape();
        ArgumentError::check_limit("frames", frames, MAX_FRAMES)?;
        ArgumentError::check_limit("classes", classes, MAX_CLASSES)?;
        ArgumentError::check_limit("labels", labels.len(), MAX_LABELS)?;
        check_below("labels", labels, classes)?;
        ArgumentError::check_blank(blank, classes)?;
        ArgumentError::check_length("temp", temp.len(), exact_len(frames, labels.len(), classes))?;
        Ok(Self {
            lattice: Lattice { scores, labels, blank, has_probabilities: false, poll },
            temp,
        })
    }

    /// Says what the scores are, which [`best_path`](Self::best_path) must know if they are probabilities.
    #[must_use]
    pub fn with_input(mut self, input: Input) -> Self {
        self.lattice.has_probabilities = input == Input::Probs;
        self
    }

    /// The loss, which is +∞ if no path exists. Otherwise `weight` times the gradient goes to
    /// `output`, if that is given. Logits get a softmax first.
    ///
    /// # Errors
    /// If `output` is not shaped like the scores.
    pub fn loss(
        &mut self,
        input: Input,
        output: Option<FloatsMut<2>>,
        weight: f32,
    ) -> Result<ControlFlow<(), f64>, ArgumentError> {
        let shape = self.lattice.scores.shape();
        ArgumentError::check_shape(
            "output",
            output.as_ref().map_or(shape, FloatsMut::shape),
            shape,
        )?;
        self.lattice.has_probabilities = input == Input::Probs;
        Ok(self.checked_loss(input == Input::Logits, output, weight))
    }

    fn checked_loss(
        &mut self,
        logits: bool,
        output: Option<FloatsMut<2>>,
        weight: f32,
    ) -> ControlFlow<(), f64> {
        let (lattice, [frames, classes]) = (self.lattice, self.lattice.scores.shape());
        let (posteriors, rows) = self.temp.split_at_mut(classes);
        let (beta, rows) = rows.as_chunks_mut().0.split_at_mut(lattice.states());
        let (_, total) = lattice.finish(beta, false)?;
        if total.is_never() {
            return ControlFlow::Continue(f64::INFINITY);
        }
        if let Some(mut output) = output {
            lattice.start(beta, lattice.states() - 1);
            lattice.start(rows, 0);
            lattice.visit_backward(0..frames, rows, false, &mut |frame, alpha| {
                posteriors.fill(0.0);
                lattice.step_backward(frame, beta, &mut |state, onward| {
                    posteriors[lattice.class(state)] +=
                        libm::exp(Fixed::load(alpha[state]).plus(onward).minus(total)) as f32;
                });
                let normaliser = logits.then(|| lattice.normaliser(frame));
                for class in 0..classes {
                    let score = f64::from(lattice.scores.get([frame, class]));
                    let softmax = normaliser
                        .map_or(0.0, |(peak, sum)| libm::exp(score - f64::from(peak)) / sum);
                    let slope = weight * (softmax as f32 - posteriors[class]);
                    let is_divided = lattice.has_probabilities && score > 0.0;
                    output
                        .set([frame, class], if is_divided { slope / score as f32 } else { slope });
                }
            })?;
        }
        let (mut peaks, mut logs) = (Fixed::CERTAIN, 0.0);
        for frame in 0..if logits { frames } else { 0 } {
            (lattice.poll)()?;
            let (peak, sum) = lattice.normaliser(frame);
            (peaks, logs) = (peaks.plus(Fixed::new(peak)), logs + libm::log(sum));
        }
        ControlFlow::Continue(logs - total.minus(peaks))
    }

    /// Whether a path exists. If so, `path` gets the best one's class at each frame.
    ///
    /// # Errors
    /// If `path` lacks one entry per frame.
    pub fn best_path(&mut self, path: &mut [u32]) -> Result<ControlFlow<(), bool>, ArgumentError> {
        ArgumentError::check_shape("path", [path.len()], [self.lattice.scores.shape()[0]])?;
        Ok(self.checked_best_path(path))
    }

    fn checked_best_path(&mut self, path: &mut [u32]) -> ControlFlow<(), bool> {
        let (lattice, rows) = (self.lattice, self.temp.as_chunks_mut().0);
        let (mut state, best) = lattice.finish(rows, true)?;
        if !best.is_never() {
            lattice.start(rows, 0);
            lattice.visit_backward(0..path.len(), rows, true, &mut |frame, alpha| {
                if frame + 1 < path.len() {
                    state = lattice.arrive(alpha, state, true).0;
                }
                path[frame] = lattice.class(state) as u32;
            })?;
        }
        ControlFlow::Continue(!best.is_never())
    }
}

impl Lattice<'_> {
    fn states(&self) -> usize {
        2 * self.labels.len() + 1
    }

    fn class(&self, state: usize) -> usize {
        if state % 2 == 1 { self.labels[state / 2] as usize } else { self.blank }
    }

    fn may_skip_into(&self, state: usize) -> bool {
        state % 2 == 1
            && state > 1
            && state < self.states()
            && self.class(state) != self.class(state - 2)
    }

    fn emission(&self, frame: usize, state: usize) -> Fixed {
        let score = self.scores.get([frame, self.class(state)]);
        Fixed::new(if self.has_probabilities { libm::logf(score) } else { score })
    }

    /// A frame's peak, and its sum of `exp(score − peak)`.
    fn normaliser(&self, frame: usize) -> (f32, f64) {
        let scores = (0..self.scores.shape()[1]).map(|class| self.scores.get([frame, class]));
        let peak = scores.clone().fold(f32::NEG_INFINITY, f32::max);
        (peak, scores.map(|score| libm::exp(f64::from(score) - f64::from(peak))).sum())
    }

    fn start(&self, row: &mut [Words], state: usize) {
        row[..self.states()].fill(Fixed::NEVER.words());
        row[state] = Fixed::CERTAIN.words();
    }

    /// The likeliest state to come to `state` from, and the sum or the best of all the ways.
    fn arrive(&self, alpha: &[Words], state: usize, best: bool) -> (usize, Fixed) {
        let (mut source, mut arrived) = (state, Fixed::load(alpha[state]));
        for from in (state.saturating_sub(1 + usize::from(self.may_skip_into(state)))..state).rev()
        {
            if Fixed::load(alpha[from]).exceeds(Fixed::load(alpha[source])) {
                source = from;
            }
            arrived = arrived.combine(Fixed::load(alpha[from]), best);
        }
        (source, arrived)
    }

    fn advance(&self, frames: Range<usize>, alpha: &mut [Words], best: bool) -> ControlFlow<()> {
        for frame in frames {
            (self.poll)()?;
            for state in (0..self.states()).rev() {
                alpha[state] =
                    self.arrive(alpha, state, best).1.plus(self.emission(frame, state)).words();
            }
        }
        ControlFlow::Continue(())
    }

    /// Runs α over all frames in `row`, and gives the likeliest last state and the total.
    fn finish(&self, row: &mut [Words], best: bool) -> ControlFlow<(), (usize, Fixed)> {
        self.start(row, 0);
        self.advance(0..self.scores.shape()[0], row, best)?;
        ControlFlow::Continue(self.arrive(row, self.states() - 1, best))
    }

    /// Takes β back over `frame`, and shows each state's value before its emission.
    fn step_backward(&self, frame: usize, beta: &mut [Words], visit: &mut dyn FnMut(usize, Fixed)) {
        for state in 0..self.states() {
            let reach = self.states().min(state + 2 + usize::from(self.may_skip_into(state + 2)));
            let onward = beta[state..reach]
                .iter()
                .fold(Fixed::NEVER, |sum, &next| sum.combine(Fixed::load(next), false));
            visit(state, onward);
            beta[state] = onward.plus(self.emission(frame, state)).words();
        }
    }

    /// Shows α at each of `frames`, last first. The first of `rows` holds α before them, and is kept.
    fn visit_backward(
        &self,
        frames: Range<usize>,
        rows: &mut [Words],
        best: bool,
        visit: &mut dyn FnMut(usize, &[Words]),
    ) -> ControlFlow<()> {
        let states = self.states();
        if frames.len() < rows.len() / states {
            for (index, frame) in frames.clone().enumerate() {
                rows.copy_within(index * states..(index + 1) * states, (index + 1) * states);
                self.advance(frame..frame + 1, &mut rows[(index + 1) * states..], best)?;
            }
            for (index, frame) in frames.enumerate().rev() {
                (self.poll)()?;
                visit(frame, &rows[(index + 1) * states..]);
            }
            return ControlFlow::Continue(());
        }
        let middle = frames.start + frames.len() / 2;
        rows.copy_within(..states, states);
        self.advance(frames.start..middle, &mut rows[states..], best)?;
        self.visit_backward(middle..frames.end, &mut rows[states..], best, visit)?;
        self.visit_backward(frames.start..middle, rows, best, visit)
    }
}
