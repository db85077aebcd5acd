//! Each CTC vertex on one block that fits the cache, beside a scalar loop in logarithms.

use std::hint::black_box;

use tilekit::codelets::Worker;
use tilekit::codelets::ctc::*;
use tilekit::{Element, Level, View, ViewMut, f16};
use tilekit_benches::{Suite, Work, normal};

const FRAMES: usize = 128;
const PAIRS: usize = 256;
const CLASSES: usize = 32;
const WIDE: usize = 1024;
const WHOLE: Worker = Worker::WHOLE;

/// The lane operations that each algorithm needs for one element or one pair of states.
const SOFTMAX_OPS: usize = 20;
const EMISSION_OPS: usize = 24;
const GRADIENT_OPS: usize = 14;
const ADVANCE_OPS: usize = 28;
const POSTERIOR_OPS: usize = 37;

fn log_add(a: f32, b: f32) -> f32 {
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

/// The textbook recursion. `visit` sees each label's frame, position and state.
fn scalar_sweep(
    scores: &[f32],
    labels: &[u32],
    join: impl Fn(f32, f32) -> f32,
    mut visit: impl FnMut(usize, usize, f32),
) {
    let (mut blanks, mut states) = ([-9.0f32; PAIRS], [-9.0f32; PAIRS]);
    for (frame, scores) in scores.chunks_exact(CLASSES).enumerate() {
        for pair in (1..labels.len()).rev() {
            let entered = join(blanks[pair], states[pair - 1]);
            let source = if labels[pair] == labels[pair - 1] { blanks[pair] } else { entered };
            (blanks[pair], states[pair]) =
                (entered + scores[0], join(states[pair], source) + scores[labels[pair] as usize]);
            visit(frame, pair, states[pair]);
        }
    }
    black_box(states);
}

/// The vertices that touch scores or gradients, and so have an element type.
fn bench_frames<T: Element>(suite: &mut Suite, level: Level) {
    let name = |vertex: &str| format!("{vertex}/{}", T::TYPE);
    let (scores, mut output, mut plain) = (
        normal::<T>(1, FRAMES * WIDE),
        vec![T::default(); FRAMES * WIDE],
        vec![0.0; FRAMES * WIDE],
    );
    let (mut peaks, mut sums, mut temp) =
        (vec![0.0; FRAMES], vec![0.0; FRAMES], vec![0.0; softmax_len(WIDE)]);
    for classes in [WIDE, CLASSES] {
        let (shape, len) = ([FRAMES, classes], FRAMES * classes);
        let softmax = LogSoftmax::new(
            View::new(&scores[..len], shape).unwrap().into(),
            &mut peaks,
            Some(&mut sums),
            &mut temp,
        )
        .unwrap();
        let mut softmax = softmax
            .with_gradient(ViewMut::new(&mut output[..len], shape).unwrap().into(), 1.0)
            .unwrap();
        let scalar = || {
            for (scores, terms) in scores[..len].chunks(classes).zip(plain.chunks_mut(classes)) {
                let peak = scores.iter().fold(f32::MIN, |peak, score| peak.max(score.widen()));
                terms
                    .iter_mut()
                    .zip(scores)
                    .for_each(|(term, score)| *term = (score.widen() - peak).exp());
                let scale = terms.iter().sum::<f32>().recip();
                black_box(terms).iter_mut().for_each(|term| *term *= scale);
            }
        };
        suite.bench(
            &name(&format!("LogSoftmax, {classes} classes")),
            Work::LaneOps(SOFTMAX_OPS * len),
            || softmax.run(level, WHOLE),
            scalar,
        );
    }

    let (shape, len) = ([FRAMES, CLASSES], FRAMES * CLASSES);
    let (scores, mut table) = (&scores[..len], vec![0.0; emissions_len(FRAMES, CLASSES)]);
    let mut emissions =
        Emissions::new(View::new(scores, shape).unwrap().into(), None, &peaks, &mut table).unwrap();
    let scalar = || {
        (0..len).for_each(|at| {
            black_box(&mut plain)[at] =
                (f64::from(scores[at].widen()) - f64::from(peaks[at / CLASSES])).exp() as f32
        })
    };
    suite.bench(
        &name("Emissions"),
        Work::LaneOps(EMISSION_OPS * len),
        || emissions.run(level, WHOLE),
        scalar,
    );

    let (mut posteriors, mut slopes) =
        (vec![0.0; posteriors_len(FRAMES, CLASSES)], vec![T::default(); len]);
    let vertex = || {
        posteriors.fill(1.0 / CLASSES as f32);
        let output = ViewMut::new(&mut output[..len], shape).unwrap().into();
        Gradient::new(output, None, 0, &table, &mut posteriors, Some(&sums), 1.0)
            .unwrap()
            .run(level, WHOLE);
    };
    let scalar = || {
        (0..len).for_each(|at| {
            black_box(&mut slopes)[at] = T::narrow(
                (scores[at].widen() - peaks[at / CLASSES]).exp() / sums[at / CLASSES] - plain[at],
            )
        })
    };
    suite.bench(&name("Gradient"), Work::LaneOps(GRADIENT_OPS * len), vertex, scalar);
}

/// The lattice vertices see only the emission table, whatever type the scores had.
fn bench_lattice(suite: &mut Suite, level: Level) {
    let (scores, labels) = (
        normal::<f32>(1, FRAMES * CLASSES),
        (1..PAIRS as u32).map(|position| 1 + position * 7 % 31).collect::<Vec<_>>(),
    );
    let (mut emissions, block) = (
        vec![0.0; emissions_len(FRAMES, CLASSES)],
        Block::new(FRAMES, &labels, 0..PAIRS, CLASSES, 0).unwrap(),
    );
    Emissions::new(
        View::new(&scores, [FRAMES, CLASSES]).unwrap().into(),
        None,
        &[4.0; FRAMES],
        &mut emissions,
    )
    .unwrap()
    .run(level, WHOLE);
    let (mut row, mut other, mut temp) =
        (vec![0.0; row_len(PAIRS)], vec![0.0; row_len(PAIRS)], vec![0.0; sweep_len(PAIRS)]);
    let (mut table, mut sums) =
        (vec![0.0; table_len(FRAMES, PAIRS)], vec![0.0; posteriors_len(FRAMES, CLASSES)]);
    let (mut plain_table, mut plain_sums) =
        (vec![0.0f32; FRAMES * PAIRS], vec![0.0f32; FRAMES * CLASSES]);
    block.start_row(level, Direction::Backward, &mut other).unwrap();
    block.start_row(level, Direction::Forward, &mut row).unwrap();
    for _ in 0..3 {
        Alpha::new(Sweep::new(block, &emissions, &mut row, None, &mut temp).unwrap(), None)
            .unwrap()
            .run(level, WHOLE);
    }
    let mut meeting = Meeting::new();
    meeting.add(level, block, &row, &other).unwrap();
    let total = meeting.total().unwrap();

    macro_rules! bench {
        ($vertex:ident, $direction:ident, $ops:expr, ($($argument:expr),*), $join:expr, $visit:expr) => {
            let vertex = || {
                block.start_row(level, Direction::$direction, &mut row).unwrap();
                $vertex::new(Sweep::new(block, &emissions, &mut row, None, &mut temp).unwrap(), $($argument),*).unwrap().run(level, WHOLE);
            };
            suite.bench(stringify!($vertex), Work::LaneOps($ops * FRAMES * PAIRS), vertex, || scalar_sweep(&scores, &labels, $join, $visit));
        };
    }
    let mut store =
        |frame: usize, pair: usize, state: f32| plain_table[frame * PAIRS + pair] = state;
    let mut add = |frame: usize, pair: usize, state: f32| {
        plain_sums[frame * CLASSES + labels[pair] as usize] += (0.01 * state).exp()
    };
    bench!(Alpha, Forward, ADVANCE_OPS, (Some(&mut table)), log_add, &mut store);
    bench!(
        GradGivenAlpha,
        Backward,
        POSTERIOR_OPS,
        (&table, Posteriors::by_class(total, &mut sums)),
        log_add,
        &mut add
    );
    bench!(Beta, Backward, ADVANCE_OPS, (Some(&mut table)), log_add, &mut store);
    bench!(
        GradGivenBeta,
        Forward,
        POSTERIOR_OPS,
        (&table, Posteriors::by_class(total, &mut sums)),
        log_add,
        &mut add
    );
    bench!(BestBeta, Backward, ADVANCE_OPS, (Some(&mut table)), f32::max, &mut store);
    bench!(BestAlpha, Forward, ADVANCE_OPS, (Some(&mut table)), f32::max, &mut store);

    let by_state = vec![0.0; posteriors_len(FRAMES, PAIRS)];
    let mut reduce = ReduceStates::new(FRAMES, &labels, 0, &by_state, CLASSES, &mut sums).unwrap();
    let scalar = || {
        for (sums, states) in plain_sums.chunks_mut(CLASSES).zip(by_state.chunks(PAIRS)) {
            labels.iter().zip(states).for_each(|(&label, state)| sums[label as usize] += state);
        }
    };
    suite.bench(
        "ReduceStates",
        Work::Bytes(size_of_val(&by_state[..])),
        || reduce.run(level, WHOLE),
        scalar,
    );

    let (mut path, mut copy, mut classes, mut numbers) =
        ([0; FRAMES], labels.clone(), [0; CLASSES], [0; CLASSES]);
    let trace = || {
        let mut cursor = meeting.cursors(FRAMES)[0];
        Trace::new(block, Direction::Forward, &table, 0, &mut cursor, &mut path)
            .unwrap()
            .run(level, WHOLE);
    };
    let scalar = || {
        _ =
            black_box(plain_table.chunks(PAIRS).rev().fold(PAIRS - 1, |pair, states| {
                pair - usize::from(states[pair - 1] > states[pair])
            }))
    };
    suite.bench("Trace", Work::Bytes(FRAMES * 64), trace, scalar);
    let remap = || {
        copy.copy_from_slice(&labels);
        RemapLabels::new(&mut copy, 0, &mut classes, &mut numbers).unwrap().run(level, WHOLE);
    };
    let mut plain = labels.clone();
    let scalar = || {
        let (mut numbers, mut count) = ([None; CLASSES], 0);
        for (to, &label) in plain.iter_mut().zip(black_box(&labels)) {
            *to = *numbers[label as usize].get_or_insert_with(|| {
                count += 1;
                count
            });
        }
        black_box(&plain);
    };
    suite.bench("RemapLabels", Work::Bytes(8 * labels.len()), remap, scalar);
}

fn main() {
    let (mut suite, level) = (Suite::new("ctc"), Level::detect());
    bench_frames::<f32>(&mut suite, level);
    bench_frames::<f16>(&mut suite, level);
    bench_lattice(&mut suite, level);
}
