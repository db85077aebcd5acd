//! Trains the recogniser, scores it on samples that it has not seen, and times a step both ways.

use std::time::{Duration, Instant};

use candle_core::{Result, bail};
use fastrand::Rng;
use tilekit::text::WordErrors;
use tilekit_candle::data::samples;
use tilekit_candle::model::{BATCH, Convolution, Recogniser};

const STEPS: usize = 600;
const RATE: f64 = 0.01;
const HELD_OUT_BATCHES: usize = 16;

fn label_error_rate(model: &Recogniser) -> Result<f64> {
    let as_words =
        |labels: &[u32]| labels.iter().map(|label| format!("{label} ")).collect::<String>();
    let (mut rng, mut errors) = (Rng::with_seed(3), Vec::new());
    for _ in 0..HELD_OUT_BATCHES {
        let (features, targets) = samples(&mut rng, BATCH)?;
        for (found, target) in model.recognise(&features)?.iter().zip(&targets) {
            errors.push(WordErrors::count(&as_words(target), &as_words(found)));
        }
    }
    Ok(errors.into_iter().sum::<WordErrors>().rate().unwrap_or(f64::NAN))
}

/// The fastest step with tilekit's convolution and with candle's, taken in turns.
fn step_times() -> Result<[Duration; 2]> {
    let (features, targets) = samples(&mut Rng::with_seed(4), BATCH)?;
    let mut models =
        [Recogniser::new(Convolution::Tilekit)?, Recogniser::new(Convolution::Candle)?];
    let mut best = [Duration::MAX; 2];
    for turn in 0..40 {
        let start = Instant::now();
        models[turn % 2].step(&features, &targets, RATE)?;
        best[turn % 2] = best[turn % 2].min(start.elapsed());
    }
    Ok(best)
}

fn main() -> Result<()> {
    let (start, mut rng) = (Instant::now(), Rng::with_seed(2));
    let mut model = Recogniser::new(Convolution::Tilekit)?;
    println!("label errors before training: {:.1}%", 100.0 * label_error_rate(&model)?);
    for step in 1..=STEPS {
        let (features, targets) = samples(&mut rng, BATCH)?;
        let loss = model.step(&features, &targets, RATE)?;
        if step % 100 == 0 {
            println!("step {step}: loss {loss:.3}");
        }
    }
    let rate = label_error_rate(&model)?;
    println!("label errors after {:.1?}: {:.2}%", start.elapsed(), 100.0 * rate);

    let [ours, theirs] = step_times()?;
    let ratio = theirs.div_duration_f64(ours);
    println!("a step takes {ours:.2?}, and {theirs:.2?} on candle's convolution: {ratio:.1}×");
    if rate.is_nan() || rate >= 0.05 {
        bail!("the label error rate is not under 5%");
    }
    Ok(())
}
