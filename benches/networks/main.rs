//! A whole network on the public interface, checked against the logits that its file holds.
//!
//! `benches/peers/run conv_networks` writes the files, and runs this as `networks FILE THREADS`.

mod network;
mod pooling;

use std::error::Error;
use std::time::{Duration, Instant};

use network::Network;
use safetensors::SafeTensors;
use tilekit::Options;

const BUDGET: Duration = Duration::from_millis(500);
/// The largest error of the logits, as a share of the largest logit.
const BOUND: f32 = 1e-4;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let [path, threads] = &arguments[..] else {
        println!("skipped: `benches/peers/run conv_networks` gives this benchmark its networks");
        return Ok(());
    };
    let (bytes, threads) = (std::fs::read(path)?, threads.parse()?);
    let (file, (_, header)) =
        (SafeTensors::deserialize(&bytes)?, SafeTensors::read_metadata(&bytes)?);
    let steps = header.metadata().as_ref().and_then(|keys| keys.get("steps")).ok_or("no steps")?;
    let mut network = Network::new(
        &file,
        &serde_json::from_str::<Vec<_>>(steps)?,
        &Options::new().threads(threads),
    )?;
    let pool = rayon_core::ThreadPoolBuilder::new().num_threads(threads).build()?;

    let (expected, _) = network::tensor(&file, "logits")?;
    let largest = expected.iter().fold(0.0, |most, logit| logit.abs().max(most));
    let errors = network
        .run(&pool)?
        .iter()
        .zip(&expected)
        .map(|(found, expected)| (found - expected).abs() / largest);
    let error = errors.max_by(f32::total_cmp).ok_or("no logits")?;
    if error.is_nan() || error > BOUND {
        return Err(format!("the logits are off by {error:e} of the largest").into());
    }
    let (start, mut seconds) = (Instant::now(), Vec::new());
    while start.elapsed() < BUDGET {
        let lap = Instant::now();
        network.run(&pool)?;
        seconds.push(lap.elapsed().as_secs_f64());
    }
    println!(
        "{}",
        serde_json::json!({ "seconds": seconds, "error": error, "steps": network.fastest_steps() })
    );
    Ok(())
}
