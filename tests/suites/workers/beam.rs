use tilekit::codelets::Worker;
use tilekit::codelets::beam::*;
use tilekit::{Level, ViewMut};

use crate::{Trial, bits, check_shares, poison, random};

const BEAMS: usize = 21 * GRAIN;
const CLASSES: usize = 9;

/// Random beams before a random frame.
struct Before<'a> {
    frame: &'a Frame<'a>,
    beams: Masses<&'a [f32]>,
    lasts: &'a [u32],
}

fn with_frame<R>(level: Level, work: impl FnOnce(&Frame) -> R) -> R {
    let (scores, mut row) = (random(1, CLASSES), poison(GRAIN));
    work(
        &Frame::read(level, scores[..].into(), 0, Input::Logits, &Pruning::EXACT, &mut row)
            .unwrap()
            .unwrap(),
    )
}

#[track_caller]
fn check_beams(case: &dyn Fn(Trial, Before) -> Vec<u32>) {
    let [totals, blanks, symbols, peaks] = &[2, 3, 4, 5].map(|seed| random(seed, BEAMS));
    let beams = Masses { totals: &totals[..], blanks, symbols, peaks };
    let lasts = &Vec::from_iter((0..BEAMS).map(|beam| (beam * 7 % CLASSES) as u32));
    check_shares(&|trial| {
        with_frame(trial.level, |frame| case(trial, Before { frame, beams, lasts }))
    });
}

#[test]
fn generate_copy_and_extend() {
    check_beams(&|trial, Before { frame, beams, lasts }| {
        let (mut blanks, mut repeats) = (poison(BEAMS), poison(BEAMS));
        trial.apply(
            GenerateCopy::new(frame, beams.totals, lasts, &mut blanks, &mut repeats).unwrap(),
            GenerateCopy::run,
        );
        bits(&[&blanks, &repeats])
    });
    check_beams(&|trial, Before { frame, beams, lasts }| {
        let mut keys = poison(BEAMS);
        trial.apply(
            GenerateExtend::new(frame, 4, beams, lasts, &mut keys).unwrap(),
            GenerateExtend::run,
        );
        bits(&[&keys])
    });
}

#[test]
fn merge_from_parents_in_other_shares() {
    let parent =
        |beam: usize| if beam.is_multiple_of(5) { NO_PARENT } else { (beam * 101 % BEAMS) as u32 };
    let parents = Vec::from_iter((0..BEAMS).map(parent));
    check_beams(&|trial, Before { beams, lasts, .. }| {
        let mut inflows = poison(BEAMS);
        trial.apply(Merge::new(beams, lasts, &parents, &mut inflows).unwrap(), Merge::run);
        bits(&[&inflows])
    });
}

#[test]
fn select_copy() {
    let (repeats, inflows) = (random(6, BEAMS), random(7, BEAMS));
    check_beams(&|trial, Before { frame, beams, .. }| {
        let [mut totals, mut blanks, mut symbols, mut peaks] =
            [poison(BEAMS), random(8, BEAMS), poison(BEAMS), poison(BEAMS)];
        let copies = Masses {
            totals: &mut totals[..],
            blanks: &mut blanks,
            symbols: &mut symbols,
            peaks: &mut peaks,
        };
        let mut timings = vec![u32::MAX; BEAMS];
        trial.apply(
            SelectCopy::new(frame, beams, &repeats, &inflows, copies, &mut timings).unwrap(),
            SelectCopy::run,
        );
        [bits(&[&totals, &blanks, &symbols, &peaks]), timings].concat()
    });
}

#[test]
fn rank_and_reduce() {
    const GROUPS: usize = 23;
    let keys = random(9, GROUPS * 4 * GRAIN);
    check_shares(&|trial| {
        let mut cuts = [Cut::default(); GROUPS];
        trial.apply(Rank::new(&keys, 20, f32::INFINITY, &mut cuts).unwrap(), Rank::run);
        cuts.iter().flat_map(|cut| [cut.threshold.to_bits(), cut.winners as u32]).collect()
    });
    let mut cuts = [Cut::default(); GROUPS];
    Rank::new(&keys, 20, f32::INFINITY, &mut cuts).unwrap().run(Level::detect(), Worker::WHOLE);
    check_shares(&|trial| {
        let (mut keys, mut beams) = (keys.clone(), Vec::from_iter(0..keys.len() as u32));
        let mut classes = beams.clone();
        let candidates = Candidates { keys: &mut keys, beams: &mut beams, classes: &mut classes };
        trial.apply(Reduce::new(candidates, &cuts).unwrap(), Reduce::run);
        [bits(&[&keys]), beams, classes].concat()
    });
}

#[test]
fn generate_output() {
    const WIDTH: usize = 2 * GRAIN;
    let mut memory = vec![0; Prefixes::memory_len(WIDTH, 1).unwrap()];
    let mut prefixes = Prefixes::new(&mut memory, WIDTH, 0).unwrap();
    with_frame(Level::detect(), |frame| {
        let [totals, blanks, symbols, peaks] = &mut [[0.0; WIDTH]; 4];
        let beams = Masses { totals: &mut totals[..], blanks, symbols, peaks };
        let copies = Masses {
            totals: &[0.0; WIDTH][..],
            blanks: &[0.0; WIDTH],
            symbols: &[0.0; WIDTH],
            peaks: &[0.0; WIDTH],
        };
        let winners = (&[0.0; 3][..], &[0; 3][..], &[1, 2, 3][..]);
        Update::new(frame, winners, copies, &[0; WIDTH], &mut prefixes, beams)
            .unwrap()
            .run(Level::detect(), Worker::WHOLE);
    });
    let paths = Vec::from_iter((0..23).map(|path| path % 3));
    check_shares(&|trial| {
        let (mut tokens, mut lengths) = ([Token::default(); 23], [9; 23]);
        let view = ViewMut::new(&mut tokens, [23, 1]).unwrap();
        trial.apply(
            GenerateOutput::new(&prefixes, &paths, view, &mut lengths).unwrap(),
            GenerateOutput::run,
        );
        tokens.iter().map(|token| token.id).chain(lengths.map(|length| length as u32)).collect()
    });
}
