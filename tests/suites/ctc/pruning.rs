//! Skipping states changes no result, and does skip them.

use tilekit::ctc::Job;
use tilekit::{Level, Options, View};
use tilekit_codelets::Worker;
use tilekit_codelets::ctc::{self, Block, Corridor, CorridorMemory, Emissions, Pruning};
use tilekit_tests::cases::{Rng, for_each_case};
use tilekit_tests::ctc::{Case, check_corridor, check_peaky, spoken};
use tilekit_tests::guard::{ENDS, Guarded};

use crate::{random_case, run};

const CLASSES: usize = 12;

fn speech(labels: usize, errors: f32) -> (Vec<f32>, Vec<u32>) {
    let mut rng = Rng::with_seed(7);
    let labels = Vec::from_iter((0..labels).map(|_| rng.u32(1..CLASSES as u32)));
    (spoken(&mut rng, &labels, CLASSES, 4, 14.0, errors), labels)
}

#[test]
fn peaky_scores_match_the_reference() {
    for_each_case(250, check_peaky);
}

#[test]
fn no_beam_proves_a_wrong_total() {
    for_each_case(200, check_corridor);
}

/// These corridors need a second search, and are too large for their tables.
#[test]
fn a_long_noisy_item_matches_the_reference() {
    let (scores, labels) = speech(600, 0.06);
    let frames = scores.len() / CLASSES;
    let case = Case::new([frames, 1, CLASSES], &scores, &[frames], &[&labels]);
    for (job, chunks) in [(Job::Gradient, 3), (Job::Gradient, 40), (Job::Alignment, 3)] {
        case.verify(job, &run(&case, job, &Options::new().constrain("serial.time", chunks)));
    }
}

#[test]
fn a_long_item_with_a_masked_label_matches_the_reference() {
    let (mut scores, mut labels) = speech(400, 0.0);
    labels.iter_mut().filter(|label| **label == 1).skip(3).for_each(|label| *label = 2);
    scores.iter_mut().skip(1).step_by(CLASSES).for_each(|score| *score -= 9000.0);
    let frames = scores.len() / CLASSES;
    let case = Case::new([frames, 1, CLASSES], &scores, &[frames], &[&labels]);
    for job in [Job::Gradient, Job::Alignment] {
        case.verify(job, &run(&case, job, &Options::new()));
    }
}

#[test]
fn the_second_pass_skips_blocks_of_flat_scores_without_harm() {
    let case = random_case([700, 1, 6], 260);
    for time in [1, 2] {
        let options = [("parallel.time", time), ("serial.time", 20), ("serial.label", 16)]
            .into_iter()
            .fold(Options::new().constrain("serial.corridor", false), |all, (field, count)| {
                all.constrain(field, count)
            });
        case.verify(Job::Gradient, &run(&case, Job::Gradient, &options));
    }
}

/// The table holds only one stretch, and all the memory ends at a guard page.
#[test]
fn a_corridor_proves_clean_speech_from_a_tenth_of_its_cells() {
    const STRETCH: usize = 32;
    let (scores, labels) = speech(1500, 0.0);
    let (frames, pairs) = (scores.len() / CLASSES, labels.len() + 1);
    let peaks = Vec::from_iter(
        scores.chunks(CLASSES).map(|frame| frame.iter().fold(f32::MIN, |a, &b| a.max(b))),
    );
    let stretches = Vec::from_iter(
        (0..frames).step_by(STRETCH).map(|start| start..frames.min(start + STRETCH)),
    );
    for (level, end) in Level::available().zip(ENDS.into_iter().cycle()) {
        let mut emissions = Guarded::filled(ctc::emissions_len(frames, CLASSES), 0.0, end);
        let view = View::new(&scores, [frames, CLASSES]).unwrap();
        Emissions::new(view.into(), None, &peaks, &mut emissions)
            .unwrap()
            .run(level, Worker::WHOLE);
        let from = |frame: usize| &emissions[2 * CLASSES * frame..];
        for best in [false, true] {
            let [mut fixed, mut table, mut checkpoints] = [
                Corridor::fixed_len(level, frames, pairs),
                Corridor::table_len(level, best, STRETCH, 128),
                1 << 16,
            ]
            .map(|len| Guarded::filled(len, f32::NAN, end));
            let memory = CorridorMemory {
                fixed: &mut fixed,
                table: &mut table,
                checkpoints: &mut checkpoints,
            };
            let block = Block::new(frames, &labels, 0..pairs, CLASSES, 0).unwrap();
            let mut corridor = Corridor::new(level, block, best, memory).unwrap();
            corridor.start(Pruning::Beam(128));
            assert!(
                stretches.iter().all(|own| corridor.advance(own.len(), from(own.start)).unwrap())
            );
            let total = corridor.turn().unwrap();
            assert!(corridor.is_proven(total));
            let (mut path, mut sums) =
                (vec![0; frames], vec![0.0; ctc::posteriors_len(frames, CLASSES)]);
            assert!(stretches.iter().rev().all(|own| {
                match best {
                    true => corridor.trace(from(own.start), &mut path[own.clone()]).unwrap(),
                    false => corridor
                        .add_posteriors(
                            own.len(),
                            from(own.start),
                            total,
                            &mut sums[CLASSES * own.start..],
                        )
                        .unwrap(),
                }
            }));
            assert!(!best || tilekit_tests::ctc::reference::collapse(&path, 0) == labels);
            assert!(corridor.cells() < (frames * pairs / 10) as u64, "{}", corridor.cells());
        }
    }
}
