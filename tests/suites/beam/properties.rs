//! The seeded runs of the differential checks.

use std::cell::Cell;

use tilekit::Level;
use tilekit::beam::Config;
use tilekit_tests::beam::case::{self, assert_matches, assert_score};
use tilekit_tests::beam::{cursor, hotwords, lexicon, operation, stream, vertices};
use tilekit_tests::cases::{self, for_each_case};

use crate::{decode_on, matrix};

#[test]
fn any_plan_matches_the_reference() {
    let (compared, all) = (Cell::new(0), Cell::new(0));
    for_each_case(500, |u| {
        let outcomes = operation::compare(u)?;
        compared.set(compared.get() + outcomes.iter().filter(|&&whole| whole).count());
        all.set(all.get() + outcomes.len());
        Ok(())
    });
    assert!(all.get() < 100 || 3 * compared.get() > 2 * all.get(), "near ties hid too many cases");
}

#[test]
fn a_wide_beam_sums_all_paths() {
    for_each_case(200, operation::check_enumeration);
}

#[test]
fn any_chunking_matches_one_call() {
    for_each_case(400, stream::check);
}

#[test]
fn the_separate_vertices_match_the_reference() {
    for_each_case(120, vertices::check);
}

#[test]
fn ranking_matches_a_sort() {
    for_each_case(2000, vertices::check_ranking);
}

#[test]
fn the_planner_keeps_its_promises() {
    for_each_case(2000, operation::check_planner);
}

#[test]
fn hotwords_earn_their_weight() {
    for_each_case(1500, hotwords::check);
}

#[test]
fn the_bounds_of_hotwords_lose_no_prefix() {
    for_each_case(300, hotwords::check_search);
}

#[test]
fn a_lexicon_allows_just_its_words() {
    for_each_case(1000, lexicon::check);
}

#[test]
fn a_search_keeps_to_its_lexicon() {
    for_each_case(400, lexicon::check_search);
}

#[test]
fn a_cursor_chooses_as_trying_every_token_would() {
    for_each_case(300, cursor::check);
}

/// With few classes and a narrow beam, prefixes drop out and come back all the time.
#[test]
fn prefixes_keep_their_identity() {
    for_each_case(300, |u| {
        let (classes, width) = (u.int_in_range(3..=4)?, u.int_in_range(3..=9)?);
        let scores = cases::normal(&mut cases::rng(u)?, 40 * classes);
        let rows = case::rows(&scores, classes);
        let config = Config::new(width).top(width);
        assert_matches(
            &decode_on(cases::level(u)?, matrix(&scores, classes), &config, None),
            &rows,
            &config,
            None,
        );
        Ok(())
    });
}

#[test]
fn scores_stay_accurate_over_a_long_utterance() {
    const FRAMES: usize = 200_000;
    // Each frame loses less than an f32 can add to one.
    let confident = [0.0, -17.5].repeat(FRAMES);
    let decoded = decode_on(Level::detect(), matrix(&confident, 2), &Config::new(2), None);
    assert_score(decoded.hypotheses[0].score, -(FRAMES as f64) * (-17.5f64).exp().ln_1p());

    let scores = cases::normal(&mut cases::Rng::with_seed(1), 3 * FRAMES);
    let config = Config::greedy();
    let best = decode_on(Level::detect(), matrix(&scores, 3), &config, None).hypotheses.remove(0);
    let (mut path, mut score) = (Vec::new(), 0.0);
    for frame in scores.chunks(3) {
        let class = (0..3).rev().max_by(|&a, &b| frame[a].total_cmp(&frame[b])).unwrap();
        score -= frame.iter().map(|&x| f64::from(x - frame[class]).exp()).sum::<f64>().ln();
        path.push(class as u32);
    }
    path.dedup();
    assert!(best.ids().eq(path.into_iter().filter(|&class| class != 0)));
    assert_score(best.score, score);
}
