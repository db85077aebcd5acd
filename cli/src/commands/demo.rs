//! `tilekit demo`.

use std::fmt::Write;
use std::time::{Duration, Instant};

use anyhow::Result;
use tilekit::align::{self, Config};
use tilekit::ctc::{self, Batch, LossOptions, Targets, Transcript};
use tilekit::intake::{Choices, Evidence, Normaliser, Setup, Tokens};
use tilekit::{Level, Options};

use crate::files::npy::Array;

const CLIP: &[u8] = include_bytes!("../../assets/austen-0880.npy");
const VOCABULARY: &str = include_str!("../../assets/vocab.json");
const TEXT: &str = "He was not an ill-disposed young man";
const FRAME_SECONDS: f64 = 0.02;

/// The result of `call`, and the fastest of some runs of it.
fn timed<R>(mut call: impl FnMut() -> tilekit::Result<R>) -> Result<(R, Duration)> {
    let mut fastest = Duration::MAX;
    for _ in 0..20 {
        let start = Instant::now();
        call()?;
        fastest = fastest.min(start.elapsed());
    }
    Ok((call()?, fastest))
}

pub fn run() -> Result<String> {
    let (clip, options) =
        (Array::new(Box::new(CLIP), None)?.floats("the demo's clip".as_ref())?, Options::new());
    let [frames, classes] = clip.dimensions("[frames, classes]")?;
    let (tokens, evidence) =
        (Tokens::parse(VOCABULARY, None)?, Evidence::of(clip.view([frames, classes])?));
    let vocabulary = Setup::settle(Some(&tokens), &evidence, &Choices::new())?
        .vocabulary
        .expect("there were tokens");
    // This model ends an utterance with a separator, as it was trained to.
    let transcript = Transcript::new(TEXT, &vocabulary, 0)?;
    let labels = Vec::from_iter(transcript.labels().iter().copied().chain(vocabulary.id("|")));
    let (input_lengths, target_lengths) = ([frames], [labels.len()]);
    let batch = Batch::new(
        clip.view([frames, 1, classes])?,
        &input_lengths,
        Targets::Concatenated(&labels),
        &target_lengths,
    );

    let mut tour = String::new();
    writeln!(tour, "tilekit {} on {}, one thread", env!("CARGO_PKG_VERSION"), Level::detect())?;
    writeln!(tour, "The clip: \"{TEXT}\", from a LibriVox reading of Sense and Sensibility,")?;
    writeln!(
        tour,
        "as wav2vec2 logits of {frames} frames × {classes} classes. Times include planning."
    )?;

    let ((loss, gradient), time) =
        timed(|| ctc::loss_and_gradient(&batch, &LossOptions::new(), &options))?;
    let norm = gradient.iter().map(|value| value * value).sum::<f32>().sqrt();
    let steepest =
        (0..gradient.len()).min_by(|&a, &b| gradient[a].total_cmp(&gradient[b])).unwrap_or(0);
    let token = vocabulary.token((steepest % classes) as u32).unwrap_or_default();
    writeln!(tour, "\nCTC loss and gradient ({time:.1?})\n  loss {:.6}", loss.losses[0])?;
    writeln!(
        tour,
        "  gradient norm {norm:.6}; steepest {:.6}, for {token:?} at frame {}",
        gradient[steepest],
        steepest / classes
    )?;

    let (scores, normaliser) = (clip.view([frames, classes])?, Normaliser::new(&vocabulary, 0));
    let (alignment, time) =
        timed(|| align::align(scores, TEXT, &normaliser, &Config::new(), &options))?;
    writeln!(tour, "\nForced alignment ({time:.1?})\n  score {:.6}", alignment.score)?;
    for word in &alignment.words {
        let frames = word.frames.clone().unwrap_or_default();
        let [start, end] = [frames.start, frames.end].map(|frame| frame as f64 * FRAME_SECONDS);
        let spelling = word.spelling.as_ref().unwrap_or(&word.text);
        writeln!(tour, "  {start:.2} s to {end:.2} s  {spelling}")?;
    }

    #[cfg(feature = "beam")]
    {
        let (decoded, time) = timed(|| {
            tilekit::beam::decode(scores, &tilekit::beam::Config::new(16), None, &Options::new())
        })?;
        writeln!(tour, "\nBeam search of width 16 ({time:.1?})")?;
        for hypothesis in &decoded.hypotheses {
            writeln!(tour, "  {}\n  score {:.6}", hypothesis.text(&vocabulary), hypothesis.score)?;
        }
    }
    Ok(tour)
}
