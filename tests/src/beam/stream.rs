//! Checks of streams.

use arbitrary::{Result, Unstructured};
use tilekit::beam::{self, Batch, Decoded, Params, Scorer, Status, Stream, Token};
use tilekit::{Floats, Options, View};

use super::case;
use super::scorer::Noise;
use crate::cases;

/// Any chunking, with any reads in between, against one call.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let Params { classes, config, scorer: has_scorer, frames: max_frames, .. } = u.arbitrary()?;
    let config = config.top(config.width.min(20));
    // Long enough for the history to be collected, and to outgrow its first memory.
    let frames = max_frames * *u.choose(&[1, 1, 4, 16])? * 8 / classes.max(8);
    let (level, noise) = (cases::level(u)?, Noise(u.arbitrary()?));
    let scorer = has_scorer.then_some(&noise as &dyn Scorer);
    let delay = u.arbitrary::<bool>()?.then_some(u.int_in_range(0..=30)?);
    let values = case::scores(u, frames, classes, &config)?;
    let scores: Floats<2> = View::new(&values, [frames, classes]).unwrap().into();
    let start = || {
        let stream = Stream::new(classes, &config, scorer, &Options::new().level(level)).unwrap();
        if let Some(delay) = delay { stream.max_delay(delay) } else { stream }
    };

    let mut whole = start();
    whole.feed(scores).unwrap();
    let expected = whole.finish().unwrap();
    let rows = case::rows(&values, classes);
    case::assert_sound(&expected, &rows, &config);
    if delay.is_none() {
        let options = Options::new().level(level);
        assert_eq!(
            beam::decode_batch(&Batch::List(&[scores]), &config, scorer, &options).unwrap()[0],
            expected
        );
    }

    let (mut stream, mut rng) = (start(), cases::rng(u)?);
    let (mut fed, mut taken, mut stable) = (0, Vec::new(), Vec::new());
    while fed < frames {
        let end = frames.min(fed + rng.usize(..8));
        let status = stream.feed(scores.slice(0, fed..end)).unwrap();
        fed = end;
        assert_eq!(stream.frames(), fed as u64);
        if rng.u8(..4) == 0 {
            taken.extend(stream.take_stable().unwrap());
        }
        if rng.bool() {
            let now = [&taken, stream.stable().unwrap()].concat();
            assert!(now.starts_with(&stable), "a stable token changed");
            stable = now;
            let best = stream.best().unwrap();
            assert_eq!(best.is_some(), status == Status::Ok);
            if let Some(best) = best {
                let best = [&taken[..], &best.tokens].concat();
                assert!(best.starts_with(&stable));
                if fed == frames {
                    assert_stable_is_whole(&stable, &expected, config.width);
                }
                if let (Some(delay), Some(unstable)) = (delay, best.get(stable.len())) {
                    assert!(fed - unstable.frame <= delay, "a token is late");
                }
            }
        }
    }
    let mut decoded = stream.finish().unwrap();
    for hypothesis in &mut decoded.hypotheses {
        hypothesis.tokens.splice(0..0, taken.iter().copied());
        assert!(hypothesis.tokens.starts_with(&stable));
    }
    assert_eq!(decoded, expected);
    Ok(())
}

/// Given the whole beam: no further token is in every hypothesis, short of the last of one.
fn assert_stable_is_whole(stable: &[Token], end: &Decoded, width: usize) {
    if end.hypotheses.len() == width {
        let next = |rank: usize| end.hypotheses[rank].tokens.split_last()?.1.get(stable.len());
        assert!(
            next(0).is_none() || (1..width).any(|rank| next(rank) != next(0)),
            "a settled token is not stable"
        );
    }
}
