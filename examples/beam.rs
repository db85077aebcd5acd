//! Decodes a tiny utterance three ways: in one call, with a hotword, and as a stream.

use tilekit::beam::{self, Config, Input, Stream};
use tilekit::hotword::Hotwords;
use tilekit::text::Vocabulary;
use tilekit::{Options, View};

const TOKENS: [&str; 6] = ["<blank>", " ", "a", "b", "c", "t"];
const PROBABILITIES: [[f32; 6]; 6] = [
    [0.05, 0.00, 0.90, 0.00, 0.00, 0.05],
    [0.10, 0.90, 0.00, 0.00, 0.00, 0.00],
    [0.10, 0.00, 0.00, 0.00, 0.90, 0.00],
    [0.10, 0.00, 0.90, 0.00, 0.00, 0.00],
    [0.70, 0.00, 0.30, 0.00, 0.00, 0.00],
    [0.05, 0.00, 0.00, 0.35, 0.00, 0.60],
];

fn main() -> tilekit::Result<()> {
    let vocabulary = Vocabulary::new(TOKENS.into_iter().zip(0..))?;
    let log_probs = PROBABILITIES.map(|frame| frame.map(f32::ln));
    let scores = View::new(log_probs.as_flattened(), [log_probs.len(), TOKENS.len()])?;
    let config = Config::new(16).top(3).input(Input::LogProbs);

    for hypothesis in beam::decode(scores, &config, None, &Options::new())?.hypotheses {
        println!("{:8.3} {:?}", hypothesis.score, hypothesis.text(&vocabulary));
    }

    let hotwords = Hotwords::new(&vocabulary, [("cab", 2.0)])?;
    let decoded = beam::decode(scores, &config, Some(&hotwords), &Options::new())?;
    for word in decoded.hypotheses[0].words(&vocabulary) {
        println!("with a hotword: {:?} in frames {}..{}", word.text, word.start, word.end);
    }

    let mut stream = Stream::new(TOKENS.len(), &config, None, &Options::new())?.max_delay(2);
    for start in [0, 2, 4] {
        stream.feed(scores.slice(0, start..start + 2))?;
        let stable = vocabulary.text(stream.stable()?.iter().map(|token| token.id));
        let best = stream.best()?.map(|best| best.text(&vocabulary)).unwrap_or_default();
        println!("after {} frames: stable {stable:?}, best {best:?}", stream.frames());
    }
    println!("at the end: {:?}", stream.finish()?.hypotheses[0].text(&vocabulary));
    Ok(())
}
