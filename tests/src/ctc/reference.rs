//! CTC in plain f64 logarithms, with full tables. The scores are one row of classes per frame.

const NEVER: f64 = f64::NEG_INFINITY;

/// The logarithm of a sum, from the logarithms of its terms.
pub fn log_add(a: f64, b: f64) -> f64 {
    if a.min(b) == NEVER { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// Each frame's log-probabilities. A frame that is all −∞ stays so.
pub fn log_softmax(scores: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let frame = |scores: &Vec<f64>| {
        let peak = scores.iter().copied().fold(f64::MIN, f64::max);
        let log_sum = scores.iter().map(|score| (score - peak).exp()).sum::<f64>().max(1.0).ln();
        scores.iter().map(|score| score - peak - log_sum).collect()
    };
    scores.iter().map(frame).collect()
}

/// The class of each state: blank, label, blank, and so on.
pub fn states(labels: &[u32], blank: usize) -> Vec<usize> {
    labels.iter().flat_map(|&label| [blank, label as usize]).chain([blank]).collect()
}

/// The states before the first frame.
pub fn start(states: &[usize]) -> Vec<f64> {
    (0..states.len()).map(|state| if state == 0 { 0.0 } else { NEVER }).collect()
}

/// α one frame later, where `join` is a sum or a maximum.
pub fn step(alpha: &[f64], frame: &[f64], states: &[usize], join: fn(f64, f64) -> f64) -> Vec<f64> {
    let arrive = |state: usize| {
        let reach = if state >= 2 && states[state] != states[state - 2] { 2 } else { 1 };
        alpha[state.saturating_sub(reach)..=state].iter().copied().fold(NEVER, join)
            + frame[states[state]]
    };
    (0..states.len()).map(arrive).collect()
}

/// α before each frame and after the last, and the total.
fn forward<'a>(
    frames: impl Iterator<Item = &'a Vec<f64>>,
    states: &[usize],
    join: fn(f64, f64) -> f64,
) -> (Vec<Vec<f64>>, f64) {
    let mut table = vec![start(states)];
    for frame in frames {
        table.push(step(&table[table.len() - 1], frame, states, join));
    }
    let total = table[table.len() - 1].iter().rev().take(2).copied().fold(NEVER, join);
    (table, total)
}

/// Each class's posterior at one frame, from α and from the α of the reversed problem.
pub fn posteriors(
    alpha: &[f64],
    reversed: &[f64],
    frame: &[f64],
    states: &[usize],
    total: f64,
) -> Vec<f64> {
    let mut posteriors = vec![0.0; frame.len()];
    for ((&class, alpha), beta) in states.iter().zip(alpha).zip(reversed.iter().rev()) {
        if frame[class] > NEVER {
            posteriors[class] += (alpha + beta - frame[class] - total).exp();
        }
    }
    posteriors
}

/// The loss, and its gradient with respect to `scores`. Without a path the gradient is zero.
pub fn loss_and_gradient(
    scores: &[Vec<f64>],
    labels: &[u32],
    blank: usize,
    logits: bool,
) -> (f64, Vec<Vec<f64>>) {
    let log_probs = if logits { log_softmax(scores) } else { scores.to_vec() };
    let states = states(labels, blank);
    let (alpha, total) = forward(log_probs.iter(), &states, log_add);
    let (beta, _) =
        forward(log_probs.iter().rev(), &states.iter().rev().copied().collect::<Vec<_>>(), log_add);
    let gradient = log_probs.iter().enumerate().map(|(time, frame)| {
        let posteriors =
            posteriors(&alpha[time + 1], &beta[log_probs.len() - time], frame, &states, total);
        let slope = |(score, posterior): (&f64, f64)| match (total, logits) {
            (NEVER, _) => 0.0,
            (_, true) => score.exp() - posterior,
            (_, false) => -posterior,
        };
        frame.iter().zip(posteriors).map(slope).collect()
    });
    (-total, gradient.collect())
}

/// The log-probability of the best path.
pub fn best_score(log_probs: &[Vec<f64>], labels: &[u32], blank: usize) -> f64 {
    forward(log_probs.iter(), &states(labels, blank), f64::max).1
}

/// The labels that a path spells.
pub fn collapse(path: &[u32], blank: usize) -> Vec<u32> {
    path.chunk_by(|a, b| a == b)
        .map(|run| run[0])
        .filter(|&class| class as usize != blank)
        .collect()
}

/// The total and the best log-probability, and the posteriors, by trying every path.
pub fn enumerate(
    log_probs: &[Vec<f64>],
    classes: usize,
    labels: &[u32],
    blank: usize,
) -> (f64, f64, Vec<Vec<f64>>) {
    let (mut total, mut best, mut mass) = (0.0, NEVER, vec![vec![0.0; classes]; log_probs.len()]);
    for number in 0..classes.pow(log_probs.len() as u32) {
        let path: Vec<u32> = (0..log_probs.len())
            .map(|time| (number / classes.pow(time as u32) % classes) as u32)
            .collect();
        if collapse(&path, blank) == labels {
            let score: f64 =
                path.iter().zip(log_probs).map(|(&class, frame)| frame[class as usize]).sum();
            (total, best) = (total + score.exp(), best.max(score));
            path.iter()
                .zip(&mut mass)
                .for_each(|(&class, mass)| mass[class as usize] += score.exp());
        }
    }
    mass.iter_mut().flatten().for_each(|mass| *mass /= total);
    (total.ln(), best, mass)
}

/// The documented bound on a loss's error.
pub fn loss_bound(frames: usize, loss: f64) -> f64 {
    1e-6 + 2e-7 * frames as f64 + 2e-6 * loss.abs()
}

/// The documented bound on the error of an item's gradient.
pub fn gradient_bound(scores: &[Vec<f64>]) -> f64 {
    let is_extreme = scores.iter().flatten().any(|score| score.is_finite() && score.abs() > 1e4);
    if is_extreme { 2e-3 } else { (1e-7 * (scores.len() as f64).sqrt()).max(2e-5) }
}

/// The documented bound on an alignment score's error.
pub fn score_bound(score: f64) -> f64 {
    1e-3 + 1e-5 * score.abs()
}
