//! Scores to decode, and what must hold of the result.

use std::collections::HashSet;

use arbitrary::{Result, Unstructured};
use tilekit::beam::{Config, Decoded, Input, Scorer, Status};

use super::reference::{self, log_probs};
use crate::cases;

/// `frames` rows of `classes` scores: flat, peaky, tied or mostly impossible, at times with special values.
pub fn scores(
    u: &mut Unstructured,
    frames: usize,
    classes: usize,
    config: &Config,
) -> Result<Vec<f32>> {
    let mut rng = cases::rng(u)?;
    let scale = *u.choose(&[0.3, 1.0, 1.0, 3.0, 3.0, 8.0, 200.0])?;
    let (silence, masked) = (*u.choose(&[0.0, 0.0, 0.5])?, *u.choose(&[0.0, 0.0, 0.0, 0.3, 0.7])?);
    let is_tied = u.ratio(1, 12)?;
    let mut scores = cases::normal(&mut rng, frames * classes);
    for frame in scores.chunks_mut(classes) {
        frame
            .iter_mut()
            .for_each(|score| *score = scale * if is_tied { score.round() } else { *score });
        frame[config.blank] += if rng.f32() < silence { 20.0 } else { 0.0 };
        let spared = rng.usize(..classes);
        for class in (0..classes).filter(|&class| class != spared && rng.f32() < masked) {
            frame[class] = f32::NEG_INFINITY;
        }
        if config.input != Input::Logits {
            let wide: Vec<f64> = frame.iter().map(|&score| score.into()).collect();
            frame.iter_mut().zip(log_probs(&wide, Input::Logits)).for_each(|(to, from)| {
                *to = if config.input == Input::Probs { from.exp() } else { from } as f32
            });
        }
    }
    if u.ratio(1, 8)? {
        cases::plant_special_values(u, &mut scores, 3)?;
    }
    Ok(scores)
}

/// The scores as the reference takes them.
pub fn rows<T: Copy + Into<f64>>(scores: &[T], classes: usize) -> Vec<Vec<f64>> {
    scores.chunks(classes).map(|row| row.iter().map(|&score| score.into()).collect()).collect()
}

/// Checks that a score is within the documented bound.
#[track_caller]
pub fn assert_score(found: f64, expected: f64) {
    assert!((found - expected).abs() <= 1e-3 + 1e-5 * expected.abs(), "{found} is not {expected}");
}

/// Checks what holds of any result: order, distinct sequences, rising frames and true confidences.
pub fn assert_sound(decoded: &Decoded, frames: &[Vec<f64>], config: &Config) {
    let hypotheses = &decoded.hypotheses;
    assert_eq!(hypotheses.is_empty(), decoded.status != Status::Ok);
    assert!(hypotheses.len() <= config.top);
    assert!(hypotheses.is_sorted_by(|a, b| a.score >= b.score));
    let distinct: HashSet<Vec<u32>> = hypotheses.iter().map(|one| one.ids().collect()).collect();
    assert_eq!(distinct.len(), hypotheses.len(), "a prefix is in the beam twice");
    let is_extreme = is_extreme(frames);
    let frames: Vec<_> = frames.iter().map(|frame| log_probs(frame, config.input)).collect();
    for hypothesis in hypotheses {
        assert!(hypothesis.score.is_finite());
        assert!(config.input != Input::Logits || hypothesis.acoustic <= 0.0);
        assert!(hypothesis.tokens.is_sorted_by(|a, b| a.frame < b.frame));
        for token in &hypothesis.tokens {
            assert_ne!(token.id as usize, config.blank);
            let expected = frames[token.frame][token.id as usize].exp();
            assert!(
                is_extreme
                    || (f64::from(token.confidence) - expected).abs() < 1e-3 * expected.max(1.0)
            );
        }
    }
}

/// Whether scores are so large that the differences between beams are lost in rounding.
pub fn is_extreme(frames: &[Vec<f64>]) -> bool {
    frames.iter().flatten().any(|score| score.is_finite() && score.abs() > 1e4)
}

/// Checks a result against the reference. Says whether it could compare all of it: a near tie at
/// the edge of the beam leaves only what holds of any result.
pub fn assert_matches(
    decoded: &Decoded,
    frames: &[Vec<f64>],
    config: &Config,
    scorer: Option<&dyn Scorer>,
) -> bool {
    assert_sound(decoded, frames, config);
    let expected = reference::search(frames, config, scorer);
    if scorer.is_none() {
        assert_eq!(expected.outcome, decoded.status.into());
    }
    if expected.is_close || is_extreme(frames) {
        return false;
    }
    assert_eq!(expected.outcome, decoded.status.into());
    assert_eq!(decoded.hypotheses.len(), expected.prefixes.len().min(config.top));
    for (found, at_rank) in decoded.hypotheses.iter().zip(&expected.prefixes) {
        let same =
            expected.prefixes.iter().find(|prefix| found.ids().eq(prefix.ids.iter().copied()));
        let same = same.expect("the reference has this prefix");
        assert_score(found.score, at_rank.score());
        assert_score(found.acoustic, same.acoustic());
        assert_score(found.language, same.language);
        if !expected.are_times_close {
            assert_eq!(
                found.tokens.iter().map(|token| token.frame).collect::<Vec<_>>(),
                same.frames
            );
        }
    }
    true
}
