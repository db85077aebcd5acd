//! Hotwords in a transducer's beam search, whose loop belongs to the caller.
//!
//! An n-gram model or a lexicon is driven in the same way: give it to `Scorers::new`.

use tilekit::beam::{Cursor, Scorer, Scorers};
use tilekit::hotword::Hotwords;
use tilekit::text::Vocabulary;

const TOKENS: [&str; 6] = ["<blk>", "▁call", "▁Ka", "▁Ca", "te", "it"];
const BLANK: usize = 0;
const FRAMES: usize = 4;
const WIDTH: usize = 2;

#[derive(Clone)]
struct Hypothesis {
    tokens: Vec<u32>,
    acoustic: f64,
    cursor: Cursor,
}

/// Stands in for the decoder and the joiner of a model that hears "call Kate".
fn log_probs(frame: usize, tokens: &[u32]) -> [f32; 6] {
    let probabilities = match (frame, tokens.last()) {
        (0, _) => [0.05, 0.91, 0.01, 0.01, 0.01, 0.01],
        (1, _) => [0.1, 0.1, 0.75, 0.03, 0.01, 0.01],
        (2, Some(2 | 3)) => [0.06, 0.01, 0.01, 0.01, 0.81, 0.1],
        _ => [0.95, 0.01, 0.01, 0.01, 0.01, 0.01],
    };
    probabilities.map(f32::ln)
}

/// The usual modified beam search: at most one token for each frame.
fn search(scorer: &dyn Scorer) -> tilekit::Result<Option<Vec<u32>>> {
    let mut beam = vec![Hypothesis { tokens: vec![], acoustic: 0.0, cursor: Cursor::new(scorer) }];
    let mut choices = Vec::new();
    for frame in 0..FRAMES {
        let mut next = Vec::new();
        for Hypothesis { tokens, acoustic, cursor } in beam {
            let log_probs = log_probs(frame, &tokens);
            cursor.choose(scorer, &log_probs, BLANK, WIDTH, &mut choices)?;
            for choice in &choices {
                let tokens = [&tokens[..], &[choice.token]].concat();
                let acoustic = acoustic + f64::from(log_probs[choice.token as usize]);
                merge(&mut next, Hypothesis { tokens, acoustic, cursor: choice.cursor });
            }
            let acoustic = acoustic + f64::from(log_probs[BLANK]);
            merge(&mut next, Hypothesis { tokens, acoustic, cursor });
        }
        let score = |one: &Hypothesis| one.acoustic + one.cursor.score();
        next.sort_by(|a, b| score(b).total_cmp(&score(a)));
        next.truncate(WIDTH);
        beam = next;
    }
    let score = |one: &Hypothesis| one.acoustic + one.cursor.final_score(scorer);
    beam.retain(|one| score(one).is_finite());
    Ok(beam.into_iter().max_by(|a, b| score(a).total_cmp(&score(b))).map(|best| best.tokens))
}

/// Equal tokens have equal cursors, so only the acoustic probabilities add up.
fn merge(beam: &mut Vec<Hypothesis>, new: Hypothesis) {
    match beam.iter_mut().find(|known| known.tokens == new.tokens) {
        Some(known) => {
            let gap = (known.acoustic - new.acoustic).abs();
            known.acoustic = known.acoustic.max(new.acoustic) + (-gap).exp().ln_1p();
        }
        None => beam.push(new),
    }
}

fn main() -> tilekit::Result<()> {
    let vocabulary = Vocabulary::new(TOKENS.into_iter().zip(0..))?;
    for (weight, expected) in [(0.0, "call Kate"), (8.0, "call Cait")] {
        let hotwords = Hotwords::new(&vocabulary, [("Cait", weight)])?;
        let scorers = Scorers::new(None, None, Some(hotwords))?;
        let tokens = search(scorers.scorer().expect("there are hotwords"))?;
        let text = vocabulary.text(tokens.unwrap_or_default());
        println!("with a weight of {weight}: {text}");
        assert_eq!(text, expected);
    }
    Ok(())
}
