//! A batch with its options, and the comparison of its results with the reference.

use arbitrary::{Result, Unstructured};
use tilekit::ctc::{
    AlignmentOutputs, Batch, Input, Job, LossOptions, Params, Plan, Reduction, Status, Targets,
};
use tilekit::{Context, ElementType, View};

use super::reference;
use crate::cases;
use crate::tensor::{Tensor, arbitrary_strides, rounding_error};

/// Above this sum of magnitudes, the reference's own f64 logarithms are too coarse to judge by.
const REFERENCE_RANGE: f64 = 1e10;

/// Everything that a run reads.
#[derive(Clone)]
#[allow(missing_docs, reason = "the fields are the library's own arguments")]
pub struct Case {
    pub scores: Tensor<3>,
    pub input_lengths: Vec<usize>,
    pub target_lengths: Vec<usize>,
    /// Padded with `u32::MAX` to `padded_to` labels an item, or else concatenated.
    pub targets: Vec<u32>,
    pub padded_to: Option<usize>,
    pub blank: usize,
    pub log_probs: bool,
    pub unchecked: bool,
    pub reduction: Reduction,
    pub zero_infinity: bool,
    pub weights: Option<Vec<f32>>,
    /// The type and layout of the gradient, full of NaN.
    pub gradient: Tensor<3>,
}

/// Everything that a run writes.
#[allow(missing_docs, reason = "the fields are the library's own outputs")]
pub struct Results {
    /// The losses, or an alignment's scores.
    pub values: Vec<f32>,
    pub status: Vec<Status>,
    pub reduced: Option<f32>,
    pub gradient: Tensor<3>,
    pub paths: Vec<u32>,
    pub frame_scores: Vec<f32>,
}

impl Results {
    /// For comparing runs bit by bit.
    pub fn bits(&self) -> (Vec<u32>, &[Status], &[u8], &[u32]) {
        let floats = self
            .values
            .iter()
            .chain(&self.reduced)
            .chain(&self.frame_scores)
            .map(|value| value.to_bits());
        (floats.collect::<Vec<_>>(), &self.status, self.gradient.bytes(), &self.paths)
    }
}

#[track_caller]
fn assert_close(found: f64, expected: f64, bound: f64, what: impl Fn() -> String) {
    let same = (found - expected).abs() <= bound && expected.is_finite()
        || found == f64::from(expected as f32)
        || found.is_nan() && expected.is_nan();
    assert!(same, "{}: found {found}, expected {expected} within {bound:e}", what());
}

impl Case {
    /// Row-major f32 logits, with the blank at 0 and default options.
    pub fn new(
        shape: [usize; 3],
        scores: &[f32],
        input_lengths: &[usize],
        targets: &[&[u32]],
    ) -> Self {
        Self {
            scores: Tensor::dense(ElementType::F32, shape).holding(scores),
            input_lengths: input_lengths.to_vec(),
            target_lengths: targets.iter().map(|target| target.len()).collect(),
            targets: targets.concat(),
            padded_to: None,
            blank: 0,
            log_probs: false,
            unchecked: false,
            reduction: Reduction::None,
            zero_infinity: false,
            weights: None,
            gradient: Tensor::dense(ElementType::F32, shape),
        }
    }

    /// One item whose frames are all live.
    pub fn single<const C: usize>(frames: &[[f32; C]], target: &[u32]) -> Self {
        Self::new([frames.len(), 1, C], frames.as_flattened(), &[frames.len()], &[target])
    }

    /// Any case that a plan for `params` serves.
    pub fn arbitrary(u: &mut Unstructured, params: &Params) -> Result<Self> {
        let mut up_to = |least: usize, most: usize| {
            Ok(if u.ratio(1, 4)? { u.int_in_range(least..=most)? } else { most })
        };
        let shape @ [frames, items, classes] =
            [up_to(0, params.frames)?, up_to(0, params.batch)?, up_to(1, params.classes)?];
        let input_lengths = (0..items).map(|_| up_to(0, frames)).collect::<Result<Vec<_>>>()?;
        let (blank, mut rng) = (u.choose_index(classes)?, cases::rng(u)?);
        let mut targets = Vec::new();
        for &length in &input_lengths {
            let most = if classes == 1 {
                0
            } else {
                params.labels.min(*u.choose(&[length / 2, length * 3 / 4, length, usize::MAX])?)
            };
            let (count, variety) = (
                if u.ratio(1, 3)? { u.int_in_range(0..=most)? } else { most },
                *u.choose(&[2, usize::MAX, usize::MAX])?,
            );
            targets.push(
                (0..count)
                    .map(|_| ((blank + 1 + rng.usize(..variety.min(classes - 1))) % classes) as u32)
                    .collect::<Vec<_>>(),
            );
        }

        let (scale, offset) = (
            *u.choose(&[1.0, 1.0, 0.0, 5.0, 40.0, 2000.0, 1e6, 1e8])?,
            *u.choose(&[0.0, 0.0, -8.0, 300.0, -9000.0])?,
        );
        let (mask, masked) = (
            *u.choose(&[f32::NEG_INFINITY, f32::NEG_INFINITY, -1e9, -3e4, f32::MIN])?,
            *u.choose(&[0.0, 0.0, 0.02, 0.2])?,
        );
        let mut scores = cases::normal(&mut rng, frames * items * classes);
        scores.iter_mut().for_each(|score| {
            *score = if rng.f32() < masked { mask } else { *score * scale + offset }
        });
        for _ in 0..*u.choose(&[0, 0, 0, 1, 2])? {
            let mask = *u.choose(&[mask, mask, mask, 1e8])?;
            scores
                .iter_mut()
                .skip(rng.usize(..classes))
                .step_by(classes)
                .for_each(|score| *score += mask);
        }
        if u.ratio(1, 5)? {
            cases::plant_special_values(u, &mut scores, 3)?;
        }
        for (row, scores) in scores
            .chunks_mut(classes)
            .enumerate()
            .filter(|(row, _)| row / items >= input_lengths[row % items])
        {
            scores.fill([f32::NAN, f32::INFINITY][row % 2]);
        }

        let layout = |u: &mut Unstructured| -> Result<Tensor<3>> {
            let element_type =
                if u.arbitrary()? { ElementType::F32 } else { cases::element_type(u)? };
            let dense_rows = u.ratio(3, 4)?;
            Ok(Tensor::poisoned(element_type, shape, arbitrary_strides(u, shape, dense_rows)?))
        };
        let padded_to = u.arbitrary::<bool>()?.then_some(params.labels + 1);
        let padded = |target: &Vec<u32>| {
            target
                .iter()
                .copied()
                .chain(std::iter::repeat(u32::MAX))
                .take(padded_to.unwrap_or(target.len()))
                .collect::<Vec<_>>()
        };
        Ok(Self {
            scores: layout(u)?.holding(&scores),
            gradient: layout(u)?,
            input_lengths,
            target_lengths: targets.iter().map(Vec::len).collect(),
            targets: targets.iter().flat_map(padded).collect(),
            padded_to,
            blank,
            log_probs: u.ratio(1, 3)? || params.unchecked,
            unchecked: params.unchecked,
            reduction: *u.choose(&[Reduction::None, Reduction::Sum, Reduction::Mean])?,
            zero_infinity: u.arbitrary()?,
            weights: (params.job == Job::Gradient && u.arbitrary()?)
                .then(|| cases::normal(&mut rng, items)),
        })
    }

    /// The library's view of the case.
    pub fn batch(&self) -> Batch<'_> {
        let targets = match self.padded_to {
            Some(labels) => Targets::Padded(
                View::new(&self.targets, [self.target_lengths.len(), labels]).unwrap(),
            ),
            None => Targets::Concatenated(&self.targets),
        };
        Batch::new(self.scores.view(), &self.input_lengths, targets, &self.target_lengths)
            .blank(self.blank)
            .input(if self.log_probs { Input::LogProbs } else { Input::Logits })
            .unchecked(self.unchecked)
    }

    /// Outputs that hold garbage.
    pub fn outputs(&self) -> Results {
        let [frames, items, _] = self.scores.view().shape();
        let (values, status) = (vec![-7.0; items], vec![Status::Overflow; items]);
        Results {
            values,
            status,
            reduced: None,
            gradient: self.gradient.clone(),
            paths: vec![u32::MAX; items * frames],
            frame_scores: vec![7.0; items * frames],
        }
    }

    /// Does the plan's job, and allocates nothing itself.
    pub fn run_into(
        &self,
        plan: &Plan,
        results: &mut Results,
        context: &mut Context,
    ) -> tilekit::Result<()> {
        let mut options =
            LossOptions::new().reduction(self.reduction).zero_infinity(self.zero_infinity);
        options.weights = self.weights.as_deref();
        let Results { values, status, reduced, gradient, paths, frame_scores } = results;
        match plan.params().job {
            Job::Loss => *reduced = plan.loss(&self.batch(), &options, values, status, context)?,
            Job::Gradient => {
                *reduced = plan.loss_and_gradient(
                    &self.batch(),
                    &options,
                    values,
                    status,
                    gradient.view_mut(),
                    context,
                )?
            }
            _ => plan.align(
                &self.batch(),
                AlignmentOutputs::new(paths, frame_scores, values, status),
                context,
            )?,
        }
        Ok(())
    }

    /// Does the plan's job.
    pub fn run(&self, plan: &Plan, context: &mut Context) -> Results {
        let mut results = self.outputs();
        self.run_into(plan, &mut results, context).unwrap();
        results
    }

    /// An item's labels.
    pub fn target(&self, item: usize) -> &[u32] {
        let start = self
            .padded_to
            .map_or_else(|| self.target_lengths[..item].iter().sum(), |labels| item * labels);
        &self.targets[start..start + self.target_lengths[item]]
    }

    /// An item's live frames, with zero for the scores that an unchecked run must not read.
    pub fn frames(&self, item: usize) -> Vec<Vec<f64>> {
        let (scores, target) = (self.scores.view(), self.target(item));
        let needs = target.len() + target.windows(2).filter(|pair| pair[0] == pair[1]).count();
        let is_read = |class: usize| {
            !self.unchecked
                || needs <= self.input_lengths[item]
                    && (class == self.blank || target.contains(&(class as u32)))
        };
        (0..self.input_lengths[item])
            .map(|frame| {
                (0..scores.shape()[2])
                    .map(
                        |class| {
                            if is_read(class) {
                                scores.get([frame, item, class]).into()
                            } else {
                                0.0
                            }
                        },
                    )
                    .collect()
            })
            .collect()
    }

    /// Compares every output of `job` with the reference.
    pub fn verify(&self, job: Job, results: &Results) {
        let (mut reduced, mut reduced_size) = (0.0, 0.0);
        for item in 0..self.input_lengths.len() {
            let frames = self.frames(item);
            let bad_frame = frames.iter().position(|frame| {
                frame.iter().any(|score| score.is_nan() || *score == f64::INFINITY)
            });
            // Where huge log-probabilities of both signs cancel, so does the reference's precision.
            let size: f64 = frames
                .iter()
                .map(|frame| {
                    frame
                        .iter()
                        .filter(|score| score.is_finite())
                        .fold(0.0, |most, score| score.abs().max(most))
                })
                .sum();
            let slack = if self.log_probs { size * 1e-14 } else { 0.0 };
            let expected = match job {
                Job::Alignment => {
                    self.verify_path(item, &frames, bad_frame.is_some(), slack, results)
                }
                _ => self.verify_loss(
                    job,
                    item,
                    &frames,
                    bad_frame.is_some(),
                    (size, slack),
                    results,
                ),
            };
            match (results.status[item], bad_frame) {
                (Status::NotFinite { frame, .. }, Some(first)) => assert_eq!(frame, first),
                (Status::NoAlignment, None) => assert!(expected.is_infinite()),
                (Status::Overflow, None) => {
                    assert!(expected.is_finite() && (expected as f32).is_infinite())
                }
                (Status::Ok, None) => assert!((expected as f32).is_finite()),
                other => panic!("item {item}: the status and the first bad frame are {other:?}"),
            }
            let term = self.share(item)
                * if results.status[item] == Status::Overflow && !self.zero_infinity {
                    expected
                } else {
                    results.values[item].into()
                };
            (reduced, reduced_size) = (reduced + term, reduced_size + term.abs());
        }
        assert_eq!(
            results.reduced.is_some(),
            job != Job::Alignment && self.reduction != Reduction::None
        );
        if let Some(found) = results.reduced {
            assert_close(found.into(), reduced, 3e-6 * reduced_size + 1e-40, || {
                "the reduced loss".into()
            });
        }
    }

    fn share(&self, item: usize) -> f64 {
        if self.reduction == Reduction::Mean {
            1.0 / (self.input_lengths.len() * self.target_lengths[item].max(1)) as f64
        } else {
            1.0
        }
    }

    fn verify_loss(
        &self,
        job: Job,
        item: usize,
        frames: &[Vec<f64>],
        is_bad: bool,
        (size, slack): (f64, f64),
        results: &Results,
    ) -> f64 {
        let (mut loss, gradient) =
            reference::loss_and_gradient(frames, self.target(item), self.blank, !self.log_probs);
        if is_bad {
            loss = f64::NAN;
        }
        let (found, zeroed) =
            (f64::from(results.values[item]), self.zero_infinity && (loss as f32).is_infinite());
        let bound = reference::loss_bound(frames.len(), loss)
            * if self.log_probs { 2.0 } else { 1.0 }
            + slack;
        assert_close(found, if zeroed { 0.0 } else { loss }, bound, || {
            format!("the loss of item {item}")
        });
        assert!(self.log_probs || found >= 0.0 || is_bad);
        if job == Job::Gradient {
            let weight = self.share(item)
                * self.weights.as_ref().map_or(1.0, |weights| weights[item].into());
            let is_judged = !loss.is_finite()
                || zeroed
                || loss.abs().max(if self.log_probs { size } else { 0.0 }) < REFERENCE_RANGE;
            let (output, bound) = (
                results.gradient.view(),
                weight.abs() * if is_judged { reference::gradient_bound(frames) } else { 1.01 },
            );
            for (frame, class) in (0..output.shape()[0])
                .flat_map(|frame| (0..output.shape()[2]).map(move |class| (frame, class)))
            {
                let (expected, bound) = match gradient.get(frame) {
                    Some(_) if is_bad => (f64::NAN, 0.0),
                    Some(_) if !is_judged => (0.0, bound + 1e-7),
                    Some(slopes) if loss.is_finite() && !zeroed => (
                        weight * slopes[class],
                        bound
                            + rounding_error(
                                output.element_type(),
                                (weight * slopes[class]).abs() + bound,
                            ),
                    ),
                    _ => (0.0, 0.0),
                };
                assert_close(output.get([frame, item, class]).into(), expected, bound, || {
                    format!("the gradient at {:?}", [frame, item, class])
                });
            }
        }
        loss
    }

    fn verify_path(
        &self,
        item: usize,
        frames: &[Vec<f64>],
        is_bad: bool,
        slack: f64,
        results: &Results,
    ) -> f64 {
        let log_probs =
            if self.log_probs { frames.to_vec() } else { reference::log_softmax(frames) };
        let best = if is_bad {
            f64::NAN
        } else {
            reference::best_score(&log_probs, self.target(item), self.blank)
        };
        assert_close(
            results.values[item].into(),
            best,
            reference::score_bound(best) + slack,
            || format!("the score of item {item}"),
        );
        let padded = self.scores.view().shape()[0];
        let (path, frame_scores) = (
            &results.paths[item * padded..][..padded],
            &results.frame_scores[item * padded..][..padded],
        );
        let mut score = 0.0;
        for frame in 0..padded {
            let expected = match log_probs.get(frame) {
                Some(scores) if best.is_finite() => scores[path[frame] as usize],
                live => {
                    assert_eq!(path[frame] as usize, self.blank);
                    live.map_or(0.0, |_| best)
                }
            };
            assert_close(
                frame_scores[frame].into(),
                expected,
                1e-5 + 1e-6 * expected.abs(),
                || format!("the score of frame {frame}"),
            );
            score += expected;
        }
        if best.is_finite() {
            assert_eq!(reference::collapse(path, self.blank), self.target(item));
            assert_close(score, best, 1e-4 + 1e-13 * best.abs() + slack, || {
                format!("the path of item {item}")
            });
        }
        best
    }
}
