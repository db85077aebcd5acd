//! The beam search codelets, on a full beam in the middle of an utterance.
//!
//! Only reading a frame, and so the whole search, depends on the storage type.

use std::hint::black_box;

use tilekit::codelets::Worker;
use tilekit::codelets::beam::{
    Candidates, Cut, Frame, GenerateCopy, GenerateExtend, GenerateOutput, Input, Masses, Merge,
    NO_PARENT, Prefixes, Pruning, Rank, Reduce, Search, SelectCopy, SelectExtend, Settings, Token,
    Update,
};
use tilekit::{Element, Level, View, ViewMut, f16};
use tilekit_benches::{Suite, Work, normal};

const WIDTH: usize = 128;
const CLASSES: usize = 32;
const FRAMES: usize = 100;
const NEVER: f32 = f32::NEG_INFINITY;

fn main() {
    let mut suite = Suite::new("beam");
    let (logits, mut row) = (normal::<f32>(1, CLASSES), [0.0; CLASSES]);
    let frame = read(&logits, &mut row);
    let arrays = [2, 3, 4, 5].map(|seed| normal::<f32>(seed, WIDTH));
    let beams = Masses {
        totals: &arrays[0][..],
        blanks: &arrays[1],
        symbols: &arrays[2],
        peaks: &arrays[3],
    };
    let mut rng = fastrand::Rng::with_seed(6);
    let lasts: Vec<u32> = (0..WIDTH).map(|_| rng.u32(1..CLASSES as u32)).collect();
    let parents: Vec<u32> =
        (0..WIDTH).map(|_| if rng.bool() { rng.u32(..WIDTH as u32) } else { NO_PARENT }).collect();

    read_frame::<f32>(&mut suite);
    read_frame::<f16>(&mut suite);
    copies(&mut suite, &frame, beams, &lasts, &parents);
    extensions(&mut suite, &frame, beams, &lasts, &parents);
    ranking(&mut suite);
    history(&mut suite, &frame, beams);
    search::<f32>(&mut suite);
    search::<f16>(&mut suite);
}

fn read<'a, T: Element>(logits: &[T], row: &'a mut [f32]) -> Frame<'a> {
    let scores = logits.into();
    Frame::read(Level::detect(), scores, 0, Input::Logits, &Pruning::EXACT, row).unwrap().unwrap()
}

fn log_add(a: f32, b: f32) -> f32 {
    if a.max(b) == NEVER { NEVER } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// Runs `body` for each beam. The barrier keeps the compiler from making vectors of it.
fn scalar(mut body: impl FnMut(usize)) {
    (0..WIDTH).for_each(|beam| body(black_box(beam)));
}

fn read_frame<T: Element>(suite: &mut Suite) {
    let (logits, mut row) = (normal::<T>(1, 1024), [0.0; 1024]);
    suite.bench(
        &format!("read frame, 1,024 logits, {}", T::TYPE),
        Work::LaneOps(22 * logits.len()),
        || _ = black_box(read(&logits, &mut row)),
        || {
            let max = black_box(&logits).iter().fold(NEVER, |max, logit| max.max(logit.widen()));
            black_box(logits.iter().map(|logit| (logit.widen() - max).exp()).sum::<f32>().ln());
        },
    );
}

fn copies(suite: &mut Suite, frame: &Frame, beams: Masses<&[f32]>, lasts: &[u32], parents: &[u32]) {
    let (level, scores) = (Level::detect(), normal::<f32>(1, CLASSES));
    let [mut blanks, mut repeats, mut inflows, mut totals, mut symbols, mut peaks] =
        [[0.0; WIDTH]; 6];
    let mut plain = [[0.0; 3]; WIDTH];

    let mut copy =
        GenerateCopy::new(frame, beams.totals, lasts, &mut blanks, &mut repeats).unwrap();
    suite.bench(
        "generate copy",
        Work::Bytes(20 * WIDTH),
        || copy.run(level, Worker::WHOLE),
        || {
            scalar(|beam| {
                plain[beam] = [beams.totals[beam] + scores[0], scores[lasts[beam] as usize], 0.0]
            });
            black_box(&plain);
        },
    );

    let mut merge = Merge::new(beams, lasts, parents, &mut inflows).unwrap();
    suite.bench(
        "merge",
        Work::Bytes(24 * WIDTH),
        || merge.run(level, Worker::WHOLE),
        || {
            scalar(|beam| {
                let parent = parents[beam] as usize;
                let masses =
                    |last: &u32| if *last == lasts[beam] { beams.blanks } else { beams.totals };
                plain[beam][0] = lasts.get(parent).map_or(NEVER, |last| masses(last)[parent]);
            });
            black_box(&plain);
        },
    );

    let copies = Masses {
        totals: &mut totals[..],
        blanks: &mut blanks,
        symbols: &mut symbols,
        peaks: &mut peaks,
    };
    let mut timings = [0; WIDTH];
    let mut select =
        SelectCopy::new(frame, beams, &repeats, &inflows, copies, &mut timings).unwrap();
    suite.bench(
        "select copy",
        Work::LaneOps(72 * WIDTH),
        || select.run(level, Worker::WHOLE),
        || {
            scalar(|beam| {
                let symbol = log_add(beams.symbols[beam], inflows[beam]) + repeats[beam];
                plain[beam] = [
                    symbol,
                    log_add(beams.blanks[beam], symbol),
                    beams.peaks[beam].max(repeats[beam]),
                ];
            });
            black_box(&plain);
        },
    );
}

fn extensions(
    suite: &mut Suite,
    frame: &Frame,
    beams: Masses<&[f32]>,
    lasts: &[u32],
    parents: &[u32],
) {
    let (level, class, score) = (Level::detect(), 5, frame.log_prob(5));
    let (mut keys, mut plain) = ([0.0; WIDTH], [0.0; WIDTH]);
    let mut extend = GenerateExtend::new(frame, class, beams, lasts, &mut keys).unwrap();
    suite.bench(
        "generate extend",
        Work::Bytes(16 * WIDTH),
        || extend.run(level, Worker::WHOLE),
        || {
            scalar(|beam| {
                plain[beam] =
                    score + if lasts[beam] == class { beams.blanks } else { beams.totals }[beam]
            });
            black_box(&plain);
        },
    );

    let (mut kept, mut sources, mut classes) = ([0.0; WIDTH], [0; WIDTH], [0; WIDTH]);
    let pool = Candidates { keys: &mut kept, beams: &mut sources, classes: &mut classes };
    let mut select = SelectExtend::new(class, score, &mut keys, lasts, parents, pool, 0).unwrap();
    let mut list = Vec::with_capacity(WIDTH);
    suite.bench(
        "select extend",
        Work::Bytes(24 * WIDTH),
        || _ = black_box(select.run(level, Worker::WHOLE)),
        || {
            list.clear();
            scalar(|beam| {
                if lasts[beam] == class && parents[beam] != NO_PARENT {
                    plain[parents[beam] as usize] = NEVER;
                }
            });
            scalar(|beam| list.extend((plain[beam] > score).then_some((plain[beam], beam, class))));
            black_box(&list);
        },
    );
}

/// Many groups, so that the CPU cannot learn the branches of one.
fn ranking(suite: &mut Suite) {
    const GROUPS: usize = 256;
    const LEN: usize = 2 * WIDTH;
    let (level, keys) = (Level::detect(), normal::<f32>(7, GROUPS * LEN));
    let (mut cuts, mut copy) = ([Cut::default(); GROUPS], [0.0; LEN]);
    let mut rank = Rank::new(&keys, WIDTH, f32::INFINITY, &mut cuts).unwrap();
    suite.bench(
        "rank, 256 groups",
        Work::LaneOps(20 * keys.len()),
        || rank.run(level, Worker::WHOLE),
        || {
            for group in keys.chunks(LEN) {
                copy.copy_from_slice(group);
                black_box(copy.select_nth_unstable_by(WIDTH, f32::total_cmp));
            }
        },
    );

    rank.run(level, Worker::WHOLE);
    let (mut moved, mut beams, mut classes) =
        (keys.clone(), vec![0; keys.len()], vec![0; keys.len()]);
    let mut plain = [(0.0, 0u32, 0u32); LEN];
    let reduce = || {
        moved.copy_from_slice(&keys);
        let pool = Candidates { keys: &mut moved, beams: &mut beams, classes: &mut classes };
        Reduce::new(pool, &cuts).unwrap().run(level, Worker::WHOLE);
    };
    suite.bench("reduce, 256 groups", Work::Bytes(32 * keys.len()), reduce, || {
        for (group, cut) in keys.chunks(LEN).zip(&cuts) {
            let mut end = 0;
            for (place, &key) in group.iter().enumerate().filter(|(_, key)| **key > cut.threshold) {
                (plain[end], end) = ((key, plain[place].1, plain[place].2), end + 1);
            }
            black_box(&plain);
        }
    });
}

/// These two are scalar. The plain versions keep a vector of tokens for each beam.
fn history(suite: &mut Suite, frame: &Frame, copies: Masses<&[f32]>) {
    let level = Level::detect();
    let mut rng = fastrand::Rng::with_seed(8);
    let mut winners =
        vec![(vec![0; WIDTH], (0..WIDTH as u32).map(|beam| 1 + beam % 31).collect::<Vec<_>>())];
    winners.resize_with(FRAMES, || {
        let mut sources: Vec<u32> = (0..WIDTH as u32).filter(|_| rng.bool()).collect();
        let mut classes = vec![0; sources.len()];
        sources.resize_with(WIDTH, || rng.u32(..WIDTH as u32));
        classes.resize_with(WIDTH, || rng.u32(1..CLASSES as u32));
        (sources, classes)
    });
    let [mut totals, mut blanks, mut symbols, mut peaks] = [[0.0; WIDTH]; 4];
    let mut beams = Masses {
        totals: &mut totals[..],
        blanks: &mut blanks,
        symbols: &mut symbols,
        peaks: &mut peaks,
    };
    let mut update_all = |prefixes: &mut Prefixes| {
        for (sources, classes) in &winners {
            let winners = (copies.totals, &sources[..], &classes[..]);
            Update::new(frame, winners, copies, &[0; WIDTH], prefixes, beams.reborrow())
                .unwrap()
                .run(level, Worker::WHOLE);
        }
    };
    let plain_update = || {
        winners.iter().fold(vec![Vec::new()], |old: Vec<Vec<u32>>, (sources, classes)| {
            let next = |(&source, &class): (&u32, &u32)| {
                [&old[source as usize][..], &[class][..class.min(1) as usize]].concat()
            };
            sources.iter().zip(classes).map(next).collect()
        })
    };
    let mut memory = vec![0; Prefixes::memory_len(WIDTH, FRAMES).unwrap()];
    suite.bench(
        "update, 100 frames",
        Work::Bytes(120 * WIDTH * FRAMES),
        || update_all(&mut Prefixes::new(&mut memory, WIDTH, 0).unwrap()),
        || _ = black_box(plain_update()),
    );

    let mut prefixes = Prefixes::new(&mut memory, WIDTH, 0).unwrap();
    update_all(&mut prefixes);
    let (all, texts): (Vec<u32>, _) = ((0..WIDTH as u32).collect(), plain_update());
    let (mut tokens, mut lengths) = (vec![Token::default(); WIDTH * FRAMES], [0; WIDTH]);
    let mut plain = tokens.clone();
    let rows = ViewMut::new(&mut tokens, [WIDTH, FRAMES]).unwrap();
    let mut output = GenerateOutput::new(&prefixes, &all, rows, &mut lengths).unwrap();
    suite.bench(
        "generate output",
        Work::Bytes(size_of_val(&plain[..])),
        || output.run(level, Worker::WHOLE),
        || {
            for (row, text) in plain.chunks_mut(FRAMES).zip(&texts) {
                row.fill(Token::default());
                for (token, &id) in row.iter_mut().zip(text) {
                    (token.id, token.confidence) = (id, frame.log_prob(id).exp());
                }
            }
            black_box(&plain);
        },
    );
}

/// The plain version scores and selects among all candidates, and does not even merge them.
fn search<T: Element>(suite: &mut Suite) {
    let logits: Vec<T> =
        normal::<f32>(9, FRAMES * CLASSES).iter().map(|x| T::narrow(3.0 * x)).collect();
    let settings = Settings::new(CLASSES, WIDTH);
    let mut memory = vec![0; settings.memory_len(FRAMES, false).unwrap()];
    let search = || {
        let mut search = Search::new(&settings, None, &mut memory[..]).unwrap();
        black_box(
            search.feed(Level::detect(), View::new(&logits, [FRAMES, CLASSES]).unwrap().into()),
        )
        .unwrap();
    };
    let work = Work::LaneOps(2 * FRAMES * CLASSES * WIDTH);
    suite.bench(&format!("search, 100 frames, {}", T::TYPE), work, search, || {
        black_box(logits.chunks(CLASSES).fold(vec![0.0; WIDTH], |beams, frame| {
            let mut keys: Vec<f32> =
                frame.iter().flat_map(|y| beams.iter().map(|total| total + y.widen())).collect();
            keys.select_nth_unstable_by(WIDTH, |a, b| b.total_cmp(a));
            keys.truncate(WIDTH);
            keys
        }));
    });
}
