//! Scores like a trained model's, on which most of the lattice is skipped, with what could make that go wrong.

use std::f64::consts::LN_2;

use arbitrary::{Result, Unstructured};
use tilekit::Options;
use tilekit::ctc::{Job, Plan};
use tilekit_codelets::Worker;
use tilekit_codelets::ctc::{
    Block, Corridor, CorridorMemory, Emissions, Pruning, Total, emissions_len,
};

use super::{Case, reference};
use crate::cases::{self, Rng};
use crate::runs;

/// A path that spells `labels`. Label `index` waits for `pause(index)` blanks, or one after its equal.
fn path(labels: &[u32], mut pause: impl FnMut(usize) -> usize) -> Vec<u32> {
    let mut path = Vec::new();
    for (index, &label) in labels.iter().enumerate() {
        let blanks = pause(index).max(usize::from(path.last() == Some(&label)));
        path.extend(std::iter::repeat_n(0, blanks).chain([label]));
    }
    path
}

/// Frames in which the class of a random path for `labels` leads by `lead`, but for a share of errors.
pub fn spoken(
    rng: &mut Rng,
    labels: &[u32],
    classes: usize,
    pauses: usize,
    lead: f32,
    errors: f32,
) -> Vec<f32> {
    let path = path(labels, |_| rng.usize(..=pauses));
    let mut scores = cases::normal(rng, path.len() * classes);
    for (frame, class) in scores.chunks_mut(classes).zip(path) {
        frame[if rng.f32() < errors { rng.usize(..classes) } else { class as usize }] += lead;
    }
    scores
}

/// Two paths that nearly tie, though one falls `deficit` behind on the way. One hurries through the
/// first half of the labels, and the other through the second.
fn rivals(rng: &mut Rng, labels: &[u32], classes: usize, deficit: f32) -> Vec<f32> {
    let (half, leader) = (labels.len() / 2, rng.usize(..2));
    let mut paths =
        [false, true].map(|late| path(labels, |index| 1 + 2 * usize::from((index < half) == late)));
    let frames = paths[0].len().max(paths[1].len());
    paths.iter_mut().for_each(|path| path.resize(frames, 0));
    let differing = Vec::from_iter((0..frames).filter(|&frame| paths[0][frame] != paths[1][frame]));
    let mut scores = vec![-90.0; frames * classes];
    for path in &paths {
        (0..frames).for_each(|frame| scores[frame * classes + path[frame] as usize] = 0.0);
    }
    let (early, late) = differing.split_at(differing.len() / 2);
    for (frames, loser, cost) in
        [(early, 1 - leader, deficit), (late, leader, deficit + 20.0 * (rng.f32() - 0.5))]
    {
        for &frame in frames {
            scores[frame * classes + paths[loser][frame] as usize] -= cost / frames.len() as f32;
        }
    }
    scores
}

/// One item with wrong frames, a wrong text, a period, near-ties, or probabilities that add up to
/// more than one.
fn peaky_case(u: &mut Unstructured) -> Result<Case> {
    let (mut rng, classes) = (cases::rng(u)?, *u.choose(&[3, 12, 12, 40])?);
    let count =
        if u.ratio(1, 16)? { u.int_in_range(385..=450)? } else { u.int_in_range(12..=130)? };
    let period = *u.choose(&[count, count, count, 2, 7])?;
    let mut labels = Vec::from_iter((0..period).map(|_| rng.u32(1..classes as u32)));
    labels = labels.into_iter().cycle().take(count).collect();
    let mut scores = if u.ratio(2, 5)? {
        rivals(&mut rng, &labels, classes, u.int_in_range(0..=500u16)?.into())
    } else {
        let (pauses, lead) = (*u.choose(&[0, 1, 4, 4])?, *u.choose(&[4.0, 9.0, 15.0, 15.0, 60.0])?);
        let scores =
            spoken(&mut rng, &labels, classes, pauses, lead, *u.choose(&[0.0, 0.01, 0.05, 0.2])?);
        for _ in 0..*u.choose(&[0, 0, 1, 3])? {
            let (at, len) = (rng.usize(..=labels.len()), rng.usize(..=count / 4));
            if rng.bool() {
                labels.drain(at..labels.len().min(at + len));
            } else {
                labels.splice(at..at, (0..len).map(|_| rng.u32(1..classes as u32)));
            }
        }
        scores
    };
    if u.ratio(1, 3)? {
        // Where all classes tie, the states that lag behind have the most paths.
        let frames = scores.len() / classes;
        scores[classes * rng.usize(frames / 3..frames)..].fill(0.0);
    }
    let offset = *u.choose(&[0.0, 0.0, 3.0, -40.0])?;
    scores.iter_mut().for_each(|score| *score += offset);
    let frames = scores.len() / classes;
    let mut case = Case::new([frames, 1, classes], &scores, &[frames], &[&labels]);
    case.log_probs = u.arbitrary()?;
    Ok(case)
}

/// However narrow the beam, a total that is called proven is right, and so is the search below it.
pub fn check_corridor(u: &mut Unstructured) -> Result<()> {
    let (case, level, best) = (peaky_case(u)?, cases::level(u)?, u.ratio(1, 3)?);
    let (scores, labels) = (case.scores.view().index_axis::<2>(1, 0), case.target(0));
    let ([frames, classes], rows) = (scores.shape(), case.frames(0));
    let peaks =
        Vec::from_iter(rows.iter().map(|row| row.iter().fold(f64::MIN, |a, &b| a.max(b)) as f32));
    let expected = match best {
        true => reference::best_score(&rows, labels, 0),
        false => -reference::loss_and_gradient(&rows, labels, 0, false).0,
    } - peaks.iter().map(|&peak| f64::from(peak)).sum::<f64>();
    let (bound, excess) = (reference::loss_bound(frames, 0.0), if best { LN_2 } else { 0.0 });
    let is_right = |total: Total| (-bound..=bound + excess).contains(&(total.ln() - expected));

    let mut emissions = vec![0.0; emissions_len(frames, classes)];
    Emissions::new(scores, None, &peaks, &mut emissions).unwrap().run(level, Worker::WHOLE);
    let mut fixed = vec![f32::NAN; Corridor::fixed_len(level, frames, labels.len() + 1)];
    let memory = CorridorMemory { fixed: &mut fixed, table: &mut [], checkpoints: &mut [] };
    let block = Block::new(frames, labels, 0..labels.len() + 1, classes, 0).unwrap();
    let mut corridor = Corridor::new(level, block, best, memory).unwrap();
    let mut search = |pruning| {
        corridor.start(pruning);
        let total =
            corridor.advance(frames, &emissions).unwrap().then(|| corridor.turn()).flatten();
        total.map(|total| (total, corridor.is_proven(total)))
    };
    for bits in [2, 10, 30, 60, 100, 150, 220, 300, 400] {
        let Some((found, is_proven)) = search(Pruning::Beam(bits)) else { continue };
        assert!(
            !is_proven || is_right(found),
            "a beam of {bits} proves {} for {expected}",
            found.ln()
        );
        let (total, is_proven) = search(Pruning::Below(found)).unwrap();
        assert!(
            is_proven && is_right(total),
            "below a beam of {bits}: {} for {expected}",
            total.ln()
        );
    }
    Ok(())
}

/// Any plan matches the reference on such an item.
pub fn check_peaky(u: &mut Unstructured) -> Result<()> {
    let case = peaky_case(u)?;
    let mut options =
        Options::new().level(cases::level(u)?).constrain("serial.corridor", u.ratio(4, 5)?);
    for field in ["serial.time", "serial.label", "parallel.time", "parallel.label"] {
        options = options.constrain(field, u.choose(&[1, 1, 1, 2, 5])?);
    }
    for field in ["parallel.slice_from_input", "parallel.reduced_classes"] {
        options = options.constrain(field, u.arbitrary::<bool>()?);
    }
    let job = *u.choose(&[Job::Gradient, Job::Gradient, Job::Alignment, Job::Loss])?;
    let plan = Plan::new(&case.batch().params(job).unwrap(), &options).unwrap();
    case.verify(job, &runs::serially(plan.scratch_bytes(), |context| case.run(&plan, context)));
    Ok(())
}
