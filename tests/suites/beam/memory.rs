//! What a search allocates, and what happens when it cannot, or when its scorer panics.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tilekit::beam::{
    self, Batch, Config, Extension, Outlook, Outputs, Params, Plan, Scorer, State, Status, Stream,
    Summary, Token,
};
use tilekit::hotword::Hotwords;
use tilekit::{Context, Error, Options};
use tilekit_tests::allocator::{measure, with_cap};
use tilekit_tests::beam::operation;
use tilekit_tests::cases::{Rng, normal};
use tilekit_tests::runs::Threads;

use crate::{matrix, numbered};

#[test]
fn a_planned_run_allocates_nothing() {
    let values = normal(&mut Rng::with_seed(1), 400 * 4);
    let utterances = [matrix(&values, 4), matrix(&values[..40], 4)];
    let (batch, config) = (Batch::List(&utterances), Config::new(40).top(30));
    let hotwords = Hotwords::new(&numbered("_ | a b"), [("ab", 1.0)]).unwrap();
    let plan = Plan::new(&Params::new([400, 2, 4], config).scorer(true), &Options::new()).unwrap();
    let mut tokens = vec![Token::default(); batch.tokens_len(30)];
    let mut summaries = [Summary::default(); 60];
    let mut statuses = [Status::default(); 2];
    let mut outputs = Outputs::new(&mut tokens, &mut summaries, &mut statuses);
    let mut scratch = vec![0; plan.scratch_bytes()];
    for scorer in [None, Some(&hotwords as &dyn Scorer)] {
        let (result, usage) =
            measure(|| plan.run(&batch, scorer, &mut outputs, &mut Context::new(&mut scratch)));
        assert_eq!((result, usage.calls), (Ok(()), 0));
    }
}

/// Two beams that differ in their first token, and then take the same certain tokens for ever.
fn early_tie(frames: usize) -> Vec<f32> {
    let never = f32::NEG_INFINITY;
    let rest =
        [[never, never, never, 0.0, never], [never, never, never, never, 0.0]].repeat(frames / 2);
    [&[never, 0.0, -0.01, never, never], rest.as_flattened()].concat()
}

#[test]
fn the_scratch_holds_beams_that_share_nothing() {
    let decoded =
        beam::decode(matrix(&early_tie(20_000), 5), &Config::new(2).top(2), None, &Options::new())
            .unwrap();
    let found: Vec<_> =
        decoded.hypotheses.iter().map(|one| (one.tokens[0].id, one.tokens.len())).collect();
    assert_eq!(found, [(1, 20_001), (2, 20_001)]);
}

#[test]
fn a_stream_runs_in_fixed_memory() {
    let peak = |values: &[f32], delay: Option<usize>| {
        let ((), usage) = measure(|| {
            let mut stream = Stream::new(5, &Config::new(8), None, &Options::new()).unwrap();
            stream = if let Some(delay) = delay { stream.max_delay(delay) } else { stream };
            for chunk in values.chunks(5 * 500) {
                assert_eq!(stream.feed(matrix(chunk, 5)), Ok(Status::Ok));
                stream.take_stable().unwrap();
            }
        });
        usage.peak_bytes
    };
    let (tie, flat) = (early_tie(50_000), normal(&mut Rng::with_seed(2), 5 * 50_000));
    assert!(peak(&tie, None) > 1_000_000);
    assert!(peak(&tie, Some(50)) < 100_000 && peak(&flat, Some(50)) < 100_000);
    // Without the tie, history is reclaimed with no delay limit.
    assert!(peak(&tie[5..], None) < 100_000);
}

#[test]
fn refused_memory_is_an_error() {
    let values = early_tie(20_000);
    let decoded = with_cap(100_000, || {
        beam::decode(matrix(&values, 5), &Config::new(8), None, &Options::new())
    });
    assert!(matches!(decoded, Err(Error::Allocation { .. })));
    let fed = with_cap(100_000, || {
        Stream::new(5, &Config::new(8), None, &Options::new())?.feed(matrix(&values, 5))
    });
    assert!(matches!(fed, Err(Error::Allocation { .. })));
}

struct Panicking;

impl Scorer for Panicking {
    fn start(&self) -> (State, Outlook) {
        (State::default(), Outlook::at_most(0.0))
    }

    fn extend(&self, _: &mut [Extension]) {
        panic!("the scorer fails");
    }

    fn finish(&self, _: &State) -> f32 {
        0.0
    }
}

#[test]
fn a_panicking_scorer_unwinds() {
    let scores = matrix(&[0.0; 12], 3);
    let mut stream = Stream::new(3, &Config::new(4), Some(&Panicking), &Options::new()).unwrap();
    assert!(catch_unwind(AssertUnwindSafe(|| stream.feed(scores))).is_err());
    assert!(matches!(stream.feed(scores), Ok(Status::Impossible { frame: 0, .. })));
    assert_eq!(stream.finish().unwrap().hypotheses, []);

    let options = Options::new().threads(2).constrain("threads", 2);
    let plan = Plan::new(&Params::new([4, 2, 3], Config::new(4)).scorer(true), &options).unwrap();
    let mut scratch = vec![0; plan.scratch_bytes()];
    let (batch, context) =
        (Batch::List(&[scores; 2]), &mut Context::new(&mut scratch).executor(&Threads(2)));
    assert!(
        catch_unwind(AssertUnwindSafe(|| operation::run(&plan, batch, Some(&Panicking), context)))
            .is_err()
    );
    assert_eq!(operation::run(&plan, batch, None, context)[1].status, Status::Ok);
}
