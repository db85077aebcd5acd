//! Checks that call the vertices directly.

use std::ops::DerefMut;

use arbitrary::{Result, Unstructured};
use tilekit::beam::{Config, Params, Status, Token};
use tilekit::codelets::Worker;
use tilekit::codelets::beam::{
    Candidates, Cut, Frame, GRAIN, GenerateCopy, GenerateExtend, GenerateOutput, Masses, Merge,
    Prefixes, Rank, Reduce, SelectCopy, SelectExtend, Update,
};
use tilekit::{Floats, Level, ViewMut};

use super::case::{self, assert_score};
use super::reference;
use crate::cases;
use crate::tensor::{Tensor, arbitrary_strides};

/// An array of words, wherever a test wants it.
pub type Buffer = Box<dyn DerefMut<Target = [u32]>>;

fn floats(buffer: &mut Buffer) -> &mut [f32] {
    bytemuck::cast_slice_mut(buffer)
}

fn masses(buffers: &mut [Buffer; 4]) -> Masses<&mut [f32]> {
    let [totals, blanks, symbols, peaks] = buffers.each_mut().map(floats);
    Masses { totals, blanks, symbols, peaks }
}

/// Each vertex's shares, last first.
fn shares(workers: usize) -> impl Iterator<Item = Worker> {
    (0..workers).rev().map(move |index| Worker::new(index, workers).unwrap())
}

/// A search made of the separate vertices, in arrays from `allocate`: each beam's tokens and score.
pub fn search(
    level: Level,
    workers: usize,
    scores: Floats<2>,
    config: &Config,
    allocate: &dyn Fn(usize) -> Buffer,
) -> Result<Vec<(Vec<Token>, f32)>, Status> {
    let ([frames, classes], blank) = (scores.shape(), config.blank as u32);
    let len = config.width.next_multiple_of(GRAIN);
    let [mut beams, mut copies] = [(); 2].map(|()| [len; 4].map(allocate));
    let [mut repeats, mut inflows, mut timings, mut extensions] = [len; 4].map(allocate);
    let [mut keys, mut sources, mut addends] = [len * classes; 3].map(allocate);
    let (mut beams, mut copies) = (masses(&mut beams), masses(&mut copies));
    let (repeats, inflows) = (floats(&mut repeats), floats(&mut inflows));
    let mut pool =
        Candidates { keys: floats(&mut keys), beams: &mut sources, classes: &mut addends };
    let mut row = allocate(classes.next_multiple_of(GRAIN));
    let mut memory = allocate(Prefixes::memory_len(config.width, frames).unwrap());
    let mut prefixes = Prefixes::new(&mut memory, config.width, config.blank).unwrap();
    for array in [&mut beams.totals, &mut beams.blanks, &mut beams.symbols] {
        array.fill(f32::NEG_INFINITY);
    }
    (beams.totals[0], beams.blanks[0], beams.peaks[0]) = (0.0, 0.0, f32::INFINITY);

    for frame in 0..frames {
        let scores = scores.index_axis(0, frame);
        let frame = Frame::read(
            level,
            scores,
            config.blank,
            config.input,
            &config.pruning,
            floats(&mut row),
        )
        .unwrap()?;
        let (before, lasts, parents) = (beams.as_ref(), prefixes.lasts(), prefixes.parents());
        let mut copy =
            GenerateCopy::new(&frame, before.totals, lasts, copies.blanks, repeats).unwrap();
        shares(workers).for_each(|worker| copy.run(level, worker));
        let mut merge = Merge::new(before, lasts, parents, inflows).unwrap();
        shares(workers).for_each(|worker| merge.run(level, worker));
        let mut select =
            SelectCopy::new(&frame, before, repeats, inflows, copies.reborrow(), &mut timings)
                .unwrap();
        shares(workers).for_each(|worker| select.run(level, worker));

        let mut count = prefixes.count();
        for beam in 0..count {
            (pool.keys[beam], pool.beams[beam], pool.classes[beam]) =
                (copies.totals[beam], beam as u32, blank);
        }
        for class in (0..classes as u32).filter(|&class| class != blank) {
            let keys = floats(&mut extensions);
            let mut extend = GenerateExtend::new(&frame, class, before, lasts, keys).unwrap();
            shares(workers).for_each(|worker| extend.run(level, worker));
            let select = SelectExtend::new(
                class,
                f32::NEG_INFINITY,
                keys,
                lasts,
                parents,
                pool.reborrow(),
                count,
            );
            let mut select = select.unwrap();
            count = shares(workers).map(|worker| select.run(level, worker)).max().unwrap();
        }
        pool.keys[count..].fill(f32::NEG_INFINITY);
        let mut cuts = [Cut::default()];
        Rank::new(pool.keys, config.width, config.pruning.margin, &mut cuts)
            .unwrap()
            .run(level, Worker::WHOLE);
        Reduce::new(pool.reborrow(), &cuts).unwrap().run(level, Worker::WHOLE);
        let count = cuts[0].winners;
        let winners = (&pool.keys[..count], &pool.beams[..count], &pool.classes[..count]);
        let update = Update::new(
            &frame,
            winners,
            copies.as_ref(),
            &timings,
            &mut prefixes,
            beams.reborrow(),
        );
        let mut update = update.unwrap();
        shares(workers).chain([Worker::WHOLE]).for_each(|worker| update.run(level, worker));
    }

    let all: Vec<u32> = (0..prefixes.count() as u32).collect();
    let (mut tokens, mut lengths) =
        (vec![Token::default(); all.len() * frames], vec![0; all.len()]);
    let rows = ViewMut::new(&mut tokens, [all.len(), frames]).unwrap();
    let mut output = GenerateOutput::new(&prefixes, &all, rows, &mut lengths).unwrap();
    shares(workers).for_each(|worker| output.run(level, worker));
    Ok((0..all.len())
        .map(|beam| (tokens[beam * frames..][..lengths[beam]].to_vec(), beams.totals[beam]))
        .collect())
}

/// The separate vertices, with any workers, against one worker and the reference.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let Params { frames, classes, config, .. } = u.arbitrary()?;
    let (shape, level) = ([frames, classes], cases::level(u)?);
    let dense_rows = u.arbitrary()?;
    let tensor =
        Tensor::poisoned(cases::element_type(u)?, shape, arbitrary_strides(u, shape, dense_rows)?);
    let tensor = tensor.holding(&case::scores(u, frames, classes, &config)?);
    let dirty = |len| Box::new(vec![u32::MAX; len]) as Buffer;
    let found = search(level, u.int_in_range(2..=9)?, tensor.view(), &config, &dirty);
    assert_eq!(
        format!("{found:?}"),
        format!("{:?}", search(level, 1, tensor.view(), &config, &dirty))
    );

    let rows = case::rows(&tensor.values(), classes);
    let expected = reference::search(&rows, &config, None);
    assert_eq!(found.is_ok(), expected.outcome == reference::Outcome::Ok);
    if let Some(found) = found.ok().filter(|_| !expected.is_close && !case::is_extreme(&rows)) {
        assert_eq!(found.len(), expected.prefixes.len());
        for (tokens, score) in found {
            let ids: Vec<u32> = tokens.iter().map(|token| token.id).collect();
            let same = expected
                .prefixes
                .iter()
                .find(|prefix| prefix.ids == ids)
                .expect("the reference has it");
            assert_score(score.into(), same.score());
        }
    }
    Ok(())
}

/// Rank and reduce, on any keys in any groups, against a stable sort.
pub fn check_ranking(u: &mut Unstructured) -> Result<()> {
    let (groups, len) = (u.int_in_range(1..=4)?, GRAIN * u.int_in_range(0..=12)?);
    let (level, workers, keep) =
        (cases::level(u)?, u.int_in_range(1..=5)?, u.int_in_range(1..=len + 1)?);
    let margin = *u.choose(&[f32::INFINITY, f32::INFINITY, 0.0, 2.0])?;
    let (scale, offset) =
        (*u.choose(&[1e-40, 1e-7, 1.0, 1.0, 1e30])?, *u.choose(&[0.0, 0.0, -3.0, 1e9])?);
    let steps = *u.choose(&[1.0, 10.0, 1e6])?;
    let mut keys = cases::normal(&mut cases::rng(u)?, groups * len);
    keys.iter_mut().for_each(|key| *key = (*key * steps).round() / steps * scale + offset);
    cases::plant_special_values(u, &mut keys, 10)?;

    let (given, mut cuts) = (keys.clone(), vec![Cut::default(); groups]);
    let mut rank = Rank::new(&given, keep, margin, &mut cuts).unwrap();
    shares(workers).for_each(|worker| rank.run(level, worker));
    let mut beams: Vec<u32> = (0..keys.len() as u32).collect();
    let mut classes: Vec<u32> = beams.iter().map(|beam| !beam).collect();
    let candidates = Candidates { keys: &mut keys, beams: &mut beams, classes: &mut classes };
    let mut reduce = Reduce::new(candidates, &cuts).unwrap();
    shares(workers).for_each(|worker| reduce.run(level, worker));

    for (group, cut) in cuts.iter().enumerate() {
        let places = group * len..(group + 1) * len;
        let best = given[places.clone()].iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let is_alive =
            |key: f32| key > f32::NEG_INFINITY && (margin == f32::INFINITY || key >= best - margin);
        let mut winners: Vec<_> = places.clone().filter(|&place| is_alive(given[place])).collect();
        winners.sort_by(|&a, &b| given[b].partial_cmp(&given[a]).unwrap());
        winners.truncate(keep);
        winners.sort();
        assert_eq!(cut.winners, winners.len());
        for (place, winner) in places.zip(winners) {
            assert_eq!(
                (keys[place], beams[place], !classes[place]),
                (given[winner], winner as u32, winner as u32)
            );
        }
    }
    Ok(())
}
