use tilekit::codelets::ctc::*;
use tilekit::codelets::{Split, Worker};
use tilekit::{Fault, Level, View, ViewMut};

use crate::{bits, check_shares, poison, random};

const FRAMES: usize = 333;

#[test]
fn log_softmax() {
    for (classes, output) in [(5, 0), (70, 0), (5, 1), (70, 2)] {
        let scores = random(1, FRAMES * classes);
        check_shares(&|trial| {
            let (mut peaks, mut sums, mut written) =
                (poison(FRAMES), poison(FRAMES), poison(scores.len()));
            let (view, mut temp) =
                (View::new(&scores, [FRAMES, classes]).unwrap(), poison(softmax_len(classes)));
            let vertex =
                LogSoftmax::new(view.into(), &mut peaks, Some(&mut sums), &mut temp).unwrap();
            let view = ViewMut::new(&mut written, view.shape()).unwrap().into();
            let vertex = match output {
                0 => vertex,
                1 => vertex.with_log_probabilities(view).unwrap(),
                _ => vertex.with_gradient(view, 0.5).unwrap(),
            };
            trial.apply(vertex, LogSoftmax::run);
            bits(&[&peaks, &sums, &written])
        });
    }
}

#[test]
fn no_parts_and_short_scratch_are_refused() {
    let scores = View::new(&[0.0f32; 12], [4, 3]).unwrap().into();
    let (mut peaks, mut temp, level) = (poison(4), poison(softmax_len(3)), Level::detect());
    let error =
        LogSoftmax::new(scores, &mut peaks, None, &mut temp).unwrap().split(level, 0).unwrap_err();
    assert_eq!(error.to_string(), "count: found 0, expected at least one");

    let mut parts =
        LogSoftmax::new(scores, &mut peaks, None, &mut temp).unwrap().split(level, 2).unwrap();
    parts.next().unwrap().run(&mut []).unwrap();
    let error = parts.next().unwrap().run(&mut poison(softmax_len(3) - 1)).unwrap_err();
    assert!(error.argument == "scratch" && matches!(error.fault, Fault::TooShort { .. }));
    assert_eq!(bits(&[&peaks]), bits(&[&[0.0; 2], &poison(2)]));
}

fn emissions(level: Level, scores: View<f32, 2>, classes: Option<&[u32]>) -> Vec<f32> {
    let mut table = poison(emissions_len(FRAMES, classes.map_or(scores.shape()[1], <[u32]>::len)));
    Emissions::new(scores.into(), classes, &[4.0; FRAMES], &mut table)
        .unwrap()
        .run(level, Worker::WHOLE);
    table
}

#[test]
fn emissions_and_gradient() {
    let scores = random(2, FRAMES * 20);
    let scores = View::new(&scores, [FRAMES, 20]).unwrap();
    for (classes, rows) in [(None, 20), (Some(&[0, 7, 3][..]), 3)] {
        check_shares(&|trial| {
            let mut table = poison(emissions_len(FRAMES, rows));
            trial.apply(
                Emissions::new(scores.into(), classes, &[4.0; FRAMES], &mut table).unwrap(),
                Emissions::run,
            );
            bits(&[&table])
        });
        check_shares(&|trial| {
            let (table, mut output) =
                (emissions(trial.level, scores, classes), poison(scores.len()));
            let (mut posteriors, sums) =
                (random(3, posteriors_len(FRAMES, rows)), random(4, FRAMES));
            let view = ViewMut::new(&mut output, scores.shape()).unwrap().into();
            let vertex = Gradient::new(view, classes, 0, &table, &mut posteriors, Some(&sums), 2.0);
            trial.apply(vertex.unwrap(), Gradient::run);
            bits(&[&output, &posteriors])
        });
    }
}

#[test]
fn reduce_states() {
    let by_state = random(5, posteriors_len(FRAMES, 5));
    check_shares(&|trial| {
        let mut by_class = random(6, posteriors_len(FRAMES, 6));
        let vertex = ReduceStates::new(FRAMES, &[2, 5, 2, 1], 0, &by_state, 6, &mut by_class);
        trial.apply(vertex.unwrap(), ReduceStates::run);
        bits(&[&by_class])
    });
}
