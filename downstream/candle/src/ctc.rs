//! The mean CTC loss of a batch of logits.

use std::sync::OnceLock;

use candle_core::{CpuStorage, CustomOp1, Device, Error, Layout, Result, Shape, Tensor};
use tilekit::Options;
use tilekit::ctc::{self, Batch, LossOptions, Reduction, Targets};

use crate::view::view;

/// PyTorch's mean loss of `logits`, which are `[frames, batch, classes]` with any strides.
pub fn ctc_loss(logits: &Tensor, targets: &[Vec<u32>]) -> Result<Tensor> {
    let lengths = targets.iter().map(Vec::len).collect();
    logits.apply_op1(CtcLoss { labels: targets.concat(), lengths, gradient: OnceLock::new() })
}

struct CtcLoss {
    labels: Vec<u32>,
    lengths: Vec<usize>,
    /// It comes with the loss, and waits here for the backward pass.
    gradient: OnceLock<Tensor>,
}

impl CustomOp1 for CtcLoss {
    fn name(&self) -> &'static str {
        "tilekit-ctc-loss"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let logits = view(storage, layout)?;
        let [frames, items, _] = logits.shape();
        let frames = vec![frames; items];
        let batch = Batch::new(logits, &frames, Targets::Concatenated(&self.labels), &self.lengths);
        let mean = LossOptions::new().reduction(Reduction::Mean);
        let (loss, gradient) =
            ctc::loss_and_gradient(&batch, &mean, &Options::new()).map_err(Error::wrap)?;
        let gradient = Tensor::from_vec(gradient, layout.shape(), &Device::Cpu)?;
        self.gradient.get_or_init(|| gradient);
        Ok((CpuStorage::F32(loss.reduced.into_iter().collect()), Shape::from(())))
    }

    fn bwd(&self, _logits: &Tensor, _loss: &Tensor, upstream: &Tensor) -> Result<Option<Tensor>> {
        self.gradient.get().map(|gradient| gradient.broadcast_mul(upstream)).transpose()
    }
}
