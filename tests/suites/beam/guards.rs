//! Every buffer against a guard page, for every tail length.

use tilekit::beam::{
    Batch, Config, Outputs, Params, Plan, Pruning, Scorer, Status, Summary, Token,
};
use tilekit::{Context, Element, Level, Options, View, bf16, f16};
use tilekit_tests::beam::scorer::Noise;
use tilekit_tests::beam::vertices::{self, Buffer};
use tilekit_tests::cases::{Rng, normal};
use tilekit_tests::guard::{ENDS, End, Guarded};

use crate::decode_on;

const FRAMES: usize = 4;

fn check<T: Element>(level: Level, end: End, classes: usize, config: Config) {
    let values: Vec<T> =
        normal(&mut Rng::with_seed(7), FRAMES * classes).into_iter().map(T::narrow).collect();
    let values = Guarded::new(&values, end);
    let scores = [View::new(&values, [FRAMES, classes]).unwrap().into()];
    for scorer in [None, Some(&Noise(1) as &dyn Scorer)] {
        let params = Params::new([FRAMES, 1, classes], config).scorer(scorer.is_some());
        let plan = Plan::new(&params, &Options::new().level(level)).unwrap();
        let mut tokens = Guarded::filled(FRAMES * config.top, Token::default(), end);
        let mut summaries = Guarded::filled(config.top, Summary::default(), end);
        let mut statuses = Guarded::filled(1, Status::default(), end);
        let mut outputs = Outputs::new(&mut tokens, &mut summaries, &mut statuses);
        let (batch, mut scratch) =
            (Batch::List(&scores), Guarded::filled(plan.scratch_bytes(), 0xFF, end));
        plan.run(&batch, scorer, &mut outputs, &mut Context::new(&mut scratch)).unwrap();
        assert_eq!(
            outputs.to_decoded(&batch).unwrap()[0],
            decode_on(level, scores[0], &config, scorer)
        );
    }
    let guarded = |len| Box::new(Guarded::filled(len, u32::MAX, end)) as Buffer;
    let plain = |len| Box::new(vec![0u32; len]) as Buffer;
    assert_eq!(
        vertices::search(level, 3, scores[0], &config, &guarded),
        vertices::search(level, 1, scores[0], &config, &plain)
    );
}

#[test]
fn nothing_is_touched_past_either_end() {
    for (level, end) in Level::available().flat_map(|level| ENDS.map(|end| (level, end))) {
        for size in 1..=33 {
            check::<f32>(level, end, size, Config::new(34 - size).top(34 - size));
            check::<f16>(level, end, size, Config::new(size).blank(size - 1));
            check::<bf16>(level, end, size, Config::new(5).pruning(Pruning::EXACT.top_classes(3)));
        }
    }
}
