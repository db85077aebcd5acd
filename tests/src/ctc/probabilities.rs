//! Probabilities as the input.

use arbitrary::{Result, Unstructured};
use tilekit::ctc::{AlignmentOutputs, Input, Job, LossOptions, Plan, Status};

use super::{Case, Results, reference};
use crate::tensor::Tensor;
use crate::{cases, runs};

fn run(case: &Case, plan: &Plan) -> Results {
    let (batch, mut results) = (case.batch().input(Input::Probs), case.outputs());
    let Results { values, status, gradient, paths, frame_scores, .. } = &mut results;
    let options = LossOptions::new();
    runs::serially(plan.scratch_bytes(), |context| match plan.params().job {
        Job::Loss => plan.loss(&batch, &options, values, status, context).map(drop),
        Job::Gradient => plan
            .loss_and_gradient(&batch, &options, values, status, gradient.view_mut(), context)
            .map(drop),
        _ => {
            plan.align(&batch, AlignmentOutputs::new(paths, frame_scores, values, status), context)
        }
    })
    .unwrap();
    results
}

/// Any plan matches the reference on the logarithms, with zeros, subnormals and sums above one.
pub fn check_probabilities(u: &mut Unstructured) -> Result<()> {
    let plan: Plan = u.arbitrary()?;
    let (mut case, mut rng) = (Case::arbitrary(u, plan.params())?, cases::rng(u)?);
    let (shape, depth, zeros) = (
        case.scores.view().shape(),
        *u.choose(&[1.0, 12.0, 104.0])?,
        *u.choose(&[0.0, 0.02, 0.3])?,
    );
    let draw = |_| if rng.f32() < zeros { 0.0 } else { 2.0 * (-depth * rng.f32()).exp() };
    let mut scores = Vec::from_iter((0..shape.iter().product()).map(draw));
    if let Some(score) = scores.get_mut(u.int_in_range(0..=40_000)?) {
        *score = -0.25;
    }
    case.scores = case.scores.clone().holding(&scores);
    case.gradient = Tensor::dense(tilekit::ElementType::F32, shape);
    let (results, job) = (run(&case, &plan), plan.params().job);
    for item in 0..shape[1] {
        let (frames, target, found) =
            (case.frames(item), case.target(item), f64::from(results.values[item]));
        if let Some(first) = frames.iter().position(|frame| frame.iter().any(|&score| score < 0.0))
        {
            assert!(
                matches!(results.status[item], Status::NotFinite { frame, .. } if frame == first)
            );
            continue;
        }
        let logs = Vec::from_iter(
            frames.iter().map(|frame| Vec::from_iter(frame.iter().map(|score| score.ln()))),
        );
        let (loss, slopes) = reference::loss_and_gradient(&logs, target, case.blank, false);
        let (expected, bound) = match job {
            Job::Alignment => {
                let best = reference::best_score(&logs, target, case.blank);
                (best, reference::score_bound(best))
            }
            _ => (loss, 2.0 * reference::loss_bound(frames.len(), loss)),
        };
        assert!(
            found == expected || (found - expected).abs() <= bound && expected.is_finite(),
            "{found} is not {expected}"
        );
        for (frame, class) in (0..frames.len())
            .flat_map(|frame| (0..shape[2]).map(move |class| (frame, class)))
            .filter(|_| job == Job::Gradient)
        {
            let (score, found) = (
                frames[frame][class],
                f64::from(results.gradient.view().get([frame, item, class])),
            );
            let overflows = found == f64::NEG_INFINITY
                && (2e-5 - slopes[frame][class]) / score > f64::from(f32::MAX);
            let is_right = if score == 0.0 {
                found == 0.0
            } else {
                (score * found - slopes[frame][class]).abs() <= 2e-5 || overflows
            };
            assert!(is_right, "{found} at {score}, for a posterior of {}", -slopes[frame][class]);
        }
    }
    Ok(())
}
