//! The custom operations against candle's own convolution and against finite differences.

use candle_core::{Device, Result, Tensor, Var};
use fastrand::Rng;
use tilekit_candle::ctc::ctc_loss;
use tilekit_candle::data::{normal, samples};
use tilekit_candle::model::{BATCH, Convolution, Recogniser};

fn largest(tensor: &Tensor) -> Result<f32> {
    tensor.abs()?.max_all()?.to_scalar()
}

#[test]
fn every_parameters_gradient_matches_candles_convolution() -> Result<()> {
    let (features, targets) = samples(&mut Rng::with_seed(5), BATCH)?;
    let (loss, ours) = Recogniser::new(Convolution::Tilekit)?.gradients(&features, &targets)?;
    let (expected, theirs) =
        Recogniser::new(Convolution::CandleBySample)?.gradients(&features, &targets)?;
    assert!((loss - expected).abs() < 1e-5 * expected);
    assert_eq!((ours.len(), theirs.len()), (8, 8));
    for (ours, theirs) in ours.iter().zip(&theirs) {
        let (error, size) = (largest(&(ours - theirs)?)?, largest(theirs)?);
        assert!(error < 1e-4 * size, "{:?}: {error} of {size}", ours.shape());
    }
    Ok(())
}

#[test]
fn the_loss_gradient_matches_finite_differences() -> Result<()> {
    let (mut rng, targets) = (Rng::with_seed(6), [vec![1, 1], vec![2]]);
    let mut draw =
        || Tensor::from_iter((0..30).map(|_| normal(&mut rng)), &Device::Cpu)?.reshape((5, 2, 3));
    let (logits, nudge) = (Var::from_tensor(&draw()?)?, (draw()? * 0.01)?);
    let tripled = |logits: &Tensor| ctc_loss(logits, &targets)? * 3.0;
    let gradient = tripled(&logits)?.backward()?.remove(&logits).unwrap();
    let predicted: f32 = (gradient * &nudge)?.sum_all()?.to_scalar()?;
    let change = (tripled(&logits.add(&nudge)?)? - tripled(&logits.sub(&nudge)?)?)?;
    assert!((change.to_scalar::<f32>()? / 2.0 - predicted).abs() < 0.01 * predicted.abs());
    Ok(())
}
