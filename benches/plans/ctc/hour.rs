//! An hour of speech in 256 MiB of scratch, checked against a closed form and against f64.

use tilekit::Options;
use tilekit::ctc::Job;

use crate::problem::Problem;

const CLASSES: usize = 32;
const CLIP: &[u8] = include_bytes!("../../../cli/assets/austen-0880.npy");
const VOCABULARY: &str = include_str!("../../../cli/assets/vocab.json");
const TEXT: &str = "HE|WAS|NOT|AN|ILL|DISPOSED|YOUNG|MAN|";
/// The clip has 149 frames. Without the silence at its ends, an hour of it has 50,000 labels.
const KEPT_FRAMES: std::ops::Range<usize> = 10..143;
const REPEATS: usize = 1353;
/// The reference keeps this many states on each side of the diagonal: three repeats of the text.
const BAND: usize = 222;
const SAMPLE_EVERY: usize = 1801;

fn timed(name: &str, problem: &mut Problem, threads: usize) {
    let plan = problem.plan(&Options::new().threads(threads).memory_limit(256 << 20));
    let scratch = plan.scratch_bytes() as f64 / f64::from(1 << 20);
    let seconds = problem.race(&[plan], 1)[0];
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap_or("unknown").trim();
    println!(
        "{name}, {threads} threads: {seconds:.1} s, {scratch:.0} MiB of scratch, peak RSS so far {peak}"
    );
}

fn check(what: &str, found: f64, expected: f64, bound: f64) {
    println!(
        "  {what}: {found:.4} against {expected:.4}, off by {:.1e} with {bound:.1e} allowed",
        (found - expected).abs()
    );
    assert!((found - expected).abs() <= bound);
}

fn log_add(a: f64, b: f64) -> f64 {
    if a.min(b) == f64::NEG_INFINITY { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// Runs α near the diagonal, shows it at each frame, and gives the total.
fn banded<'a>(
    frames: impl ExactSizeIterator<Item = &'a Vec<f64>>,
    states: &[usize],
    join: fn(f64, f64) -> f64,
    mut visit: impl FnMut(usize, usize, &[f64]),
) -> f64 {
    let (count, mut alpha) = (frames.len(), vec![f64::NEG_INFINITY; states.len()]);
    alpha[0] = 0.0;
    for (frame, scores) in frames.enumerate() {
        let centre = frame * states.len() / count;
        let band = centre.saturating_sub(BAND)..states.len().min(centre + BAND);
        for state in band.clone().rev() {
            let reach = if state >= 2 && states[state] != states[state - 2] { 2 } else { 1 };
            alpha[state] =
                alpha[state.saturating_sub(reach)..=state].iter().copied().reduce(join).unwrap()
                    + scores[states[state]];
        }
        alpha[band.start.saturating_sub(2)..band.start].fill(f64::NEG_INFINITY);
        visit(frame, band.start, &alpha[band]);
    }
    join(alpha[states.len() - 1], alpha[states.len() - 2])
}

fn equal_logits() {
    let (frames, labels) = (180_000, 50_000);
    let mut problem = Problem::random(Job::Gradient, [frames, 1, CLASSES, labels]);
    problem.scores.fill(0.0);
    timed("loss and gradient of equal logits", &mut problem, 1);
    // There are binomial(T + L − repeats, 2L) paths.
    let places =
        frames + labels - problem.targets.windows(2).filter(|pair| pair[0] == pair[1]).count();
    let paths: f64 = (1..=2 * labels).map(|k| ((places + 1 - k) as f64 / k as f64).ln()).sum();
    let expected = frames as f64 * (CLASSES as f64).ln() - paths;
    check("loss", problem.values[0].into(), expected, 2e-7 * frames as f64 + 2e-6 * expected);
}

fn repeated_speech() {
    let clip: Vec<f32> = bytemuck::pod_collect_to_vec(&CLIP[CLIP.len() - 149 * CLASSES * 4..]);
    let clip = &clip[KEPT_FRAMES.start * CLASSES..KEPT_FRAMES.end * CLASSES];
    let vocabulary: serde_json::Value = serde_json::from_str(VOCABULARY).unwrap();
    let text: Vec<u32> = TEXT
        .chars()
        .map(|letter| vocabulary[letter.to_string()].as_u64().unwrap() as u32)
        .collect();
    let frames = REPEATS * KEPT_FRAMES.len();
    let mut problem = Problem::random(Job::Gradient, [frames, 1, CLASSES, REPEATS * text.len()]);
    problem.scores.iter_mut().zip(clip.iter().cycle()).for_each(|(score, &logit)| *score = logit);
    problem.targets = text.repeat(REPEATS);
    timed("loss and gradient of speech", &mut problem, 2);

    let normalise = |logits: &[f32]| {
        let log_sum = logits.iter().map(|&logit| f64::from(logit).exp()).sum::<f64>().ln();
        logits.iter().map(|&logit| f64::from(logit) - log_sum).collect()
    };
    let log_probs: Vec<Vec<f64>> = clip.chunks(CLASSES).map(normalise).collect();
    let all_frames = || (0..frames).map(|frame| &log_probs[frame % log_probs.len()]);
    let states: Vec<usize> =
        problem.targets.iter().flat_map(|&label| [0, label as usize]).chain([0]).collect();
    let mut samples = Vec::new();
    let total = banded(all_frames(), &states, log_add, |frame, first, alpha| {
        samples.extend((frame.is_multiple_of(SAMPLE_EVERY)).then(|| (first, alpha.to_vec())))
    });
    check("loss", problem.values[0].into(), -total, 2e-7 * frames as f64 - 2e-6 * total);

    let mut worst = 0.0f64;
    banded(
        all_frames().rev(),
        &states.iter().rev().copied().collect::<Vec<_>>(),
        log_add,
        |step, first, beta| {
            let frame = frames - 1 - step;
            if frame.is_multiple_of(SAMPLE_EVERY) {
                let (scores, (alpha_first, alpha)) =
                    (&log_probs[frame % log_probs.len()], &samples[frame / SAMPLE_EVERY]);
                let mut slopes: Vec<f64> = scores.iter().map(|score| score.exp()).collect();
                for (state, beta) in (0..states.len() - first).rev().zip(beta) {
                    let alpha =
                        alpha.get(state.wrapping_sub(*alpha_first)).unwrap_or(&f64::NEG_INFINITY);
                    slopes[states[state]] -= (alpha + beta - scores[states[state]] - total).exp();
                }
                worst = slopes
                    .iter()
                    .zip(&problem.gradient[frame * CLASSES..])
                    .fold(worst, |worst, (slope, &found)| {
                        worst.max((slope - f64::from(found)).abs())
                    });
            }
        },
    );
    check(
        &format!("worst gradient error on {} frames", samples.len()),
        worst,
        0.0,
        1e-7 * (frames as f64).sqrt(),
    );

    problem.params.job = Job::Alignment;
    timed("alignment of speech", &mut problem, 1);
    let best = banded(all_frames(), &states, f64::max, |_, _, _| {});
    check("score", problem.values[0].into(), best, 1e-3 - 1e-5 * best);
    assert!(
        problem
            .paths
            .chunk_by(|a, b| a == b)
            .map(|run| run[0])
            .filter(|&class| class != 0)
            .eq(problem.targets)
    );
}

pub fn run() {
    equal_logits();
    repeated_speech();
}
