//! `peer-burn FOLDER FRAMES BATCH CLASSES LABELS` reads `logits` (f32) and `targets` (i32) from the
//! folder as raw arrays, writes `loss` and `grad` there, and prints the seconds of the fastest run.

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use burn::nn::loss::CTCLossConfig;
use burn::tensor::activation::log_softmax;
use burn::tensor::{Device, Int, Tensor, TensorData};

const RUNS: usize = 2;

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let folder = PathBuf::from(arguments.next().ok_or("expected a folder")?);
    let sizes = arguments.map(|size| size.parse()).collect::<Result<Vec<usize>, _>>()?;
    let [frames, batch, classes, labels] = sizes[..] else {
        return Err("expected four sizes".into());
    };
    let words = |name| std::fs::read(folder.join(name)).map(|bytes| bytes.as_chunks().0.to_vec());
    let logits: Vec<_> = words("logits")?.into_iter().map(f32::from_le_bytes).collect();
    let targets: Vec<_> = words("targets")?.into_iter().map(i32::from_le_bytes).collect();

    let device = Device::flex().autodiff();
    let targets = Tensor::<2, Int>::from_data(TensorData::new(targets, [batch, labels]), &device);
    let lengths = |length: usize| Tensor::<1, Int>::full([batch], length as i32, &device);
    let mut best = f64::INFINITY;
    for _ in 0..RUNS {
        let logits = TensorData::new(logits.clone(), [frames, batch, classes]);
        let logits = Tensor::<3>::from_data(logits, &device).require_grad();
        let start = Instant::now();
        let scores = log_softmax(logits.clone(), 2);
        let loss = CTCLossConfig::new().init().forward(
            scores,
            targets.clone(),
            lengths(frames),
            lengths(labels),
        );
        let gradient = logits.grad(&loss.clone().sum().backward()).ok_or("no gradient")?;
        best = best.min(start.elapsed().as_secs_f64());
        std::fs::write(folder.join("loss"), loss.into_data().as_bytes())?;
        std::fs::write(folder.join("grad"), gradient.into_data().as_bytes())?;
    }
    println!("{best}");
    Ok(())
}
