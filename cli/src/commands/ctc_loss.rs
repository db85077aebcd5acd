//! `tilekit ctc-loss`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use tilekit::View;
use tilekit::ctc::{Batch, Job, LossOptions, Plan, Reduction, Status, Targets};
use tilekit::intake::Evidence;

use crate::files::tensor::{Tensor, Values};
use crate::files::tensors::{self, Entry, Tensors};
use crate::flags::{PlanFlags, RunFlags};
use crate::model::{self, ScoreFlags};
use crate::report::{Report, number, warn, warn_above_one};
use crate::{files, timing};

/// The losses that are printed for people; the rest are in the output file.
const SHOWN_ITEMS: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .safetensors file with `logits` [frames, batch, classes], `targets` [batch, labels] or
    /// concatenated, `input_lengths` and `target_lengths`.
    input: PathBuf,
    /// The .safetensors file to write `loss` [batch] and `grad` to.
    #[arg(long)]
    out: PathBuf,
    #[command(flatten)]
    scores: ScoreFlags,
    /// Turns an infinite loss into zero.
    #[arg(long)]
    zero_infinity: bool,
    /// Leaves out the gradient, which is half the work.
    #[arg(long)]
    loss_only: bool,
    /// Also writes `reduced_loss`, and makes `grad` its gradient.
    #[arg(long, default_value = "none", ignore_case = true)]
    reduction: ReductionName,
    /// The blank's class [default: the file's `blank` metadata, or 0].
    #[arg(long, value_name = "N")]
    blank: Option<usize>,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    plan: PlanFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReductionName {
    None,
    Sum,
    Mean,
}

struct Input {
    logits: Tensor,
    input_lengths: Vec<usize>,
    targets_shape: Vec<usize>,
    targets: Vec<u32>,
    target_lengths: Vec<usize>,
    blank: usize,
}

impl Input {
    fn new(file: &Tensors, blank: Option<usize>) -> Result<Self> {
        let lengths = |name: &str| -> Result<Vec<usize>> {
            let (shape, values) = file.integers(name)?;
            ensure!(shape.len() <= 1, "tensor `{name}` has shape {shape:?}, expected [batch]");
            let length = |(item, value): (usize, i64)| {
                value.try_into().ok().with_context(|| {
                    format!("{name}, item {item}: found {value}, expected a length")
                })
            };
            values.into_iter().enumerate().map(length).collect()
        };
        let blank = match (blank, file.metadata("blank")) {
            (None, Some(text)) => text.trim().parse().ok().with_context(|| {
                format!("the metadata `blank` is {text:?}, expected a class number")
            })?,
            _ => blank.unwrap_or(0),
        };
        let (logits, input_lengths, target_lengths) =
            (file.floats("logits")?, lengths("input_lengths")?, lengths("target_lengths")?);
        let (targets_shape, labels) = file.integers("targets")?;
        // The library never sees the sign, so a negative label is named here. Padding may be anything.
        let mut start = 0usize;
        for (item, &length) in target_lengths.iter().enumerate() {
            let room = targets_shape.get(1).copied().unwrap_or(length);
            if let Some((position, label)) = labels
                .iter()
                .skip(start)
                .take(length.min(room))
                .enumerate()
                .find(|label| u32::try_from(*label.1).is_err())
            {
                bail!(
                    "targets, item {item}, position {position}: found {label}, expected a class number"
                );
            }
            start = start.saturating_add(room);
        }
        let targets = labels.into_iter().map(|label| label as u32).collect();
        Ok(Self { logits, input_lengths, targets_shape, targets, target_lengths, blank })
    }

    fn batch(&self) -> Result<Batch<'_>> {
        let shape =
            self.logits.dimensions("[frames, batch, classes]").context("tensor `logits`")?;
        let items = self.input_lengths.len();
        ensure!(
            shape[1] == items,
            "tensor `logits` has shape {shape:?}, expected [frames, batch, classes] for {items} input_lengths"
        );
        let targets = match self.targets_shape[..] {
            [_] => Targets::Concatenated(&self.targets),
            [items, labels] => Targets::Padded(View::new(&self.targets, [items, labels])?),
            _ => bail!(
                "tensor `targets` has shape {:?}, expected [batch, labels] or [labels]",
                self.targets_shape
            ),
        };
        Ok(Batch::new(self.logits.view(shape)?, &self.input_lengths, targets, &self.target_lengths)
            .blank(self.blank))
    }
}

pub fn run(arguments: &Arguments) -> Result<String> {
    files::check_output(&arguments.out, "safetensors", [&arguments.input])?;
    let file = Tensors::read(&arguments.input)?;
    let input = files::about(&arguments.input, || Input::new(&file, arguments.blank))?;
    drop(file);
    let kind = arguments.scores.input().unwrap_or_default();
    let batch = files::about(&arguments.input, || input.batch())?.input(kind);
    let params = files::about(&arguments.input, || {
        Ok(batch.params(if arguments.loss_only { Job::Loss } else { Job::Gradient })?)
    })?;
    let options = arguments.plan.apply(arguments.run.options()?);
    let plan = files::about(&arguments.input, || Ok(Plan::new(&params, &options)?))?;

    // The tensor is called `logits`, so other evidence is no more than a doubt.
    let scores = input.logits.view([params.frames, params.batch, params.classes])?;
    let longest = (0..params.batch).max_by_key(|&item| input.input_lengths[item]);
    let evidence = longest.map(|item| {
        Evidence::of(scores.index_axis::<2>(1, item).slice(0, 0..input.input_lengths[item]))
    });
    let doubt = evidence.and_then(|evidence| evidence.against(kind));
    doubt.iter().for_each(|doubt| model::warn_of(&arguments.input, doubt));

    let loss_options = LossOptions::new().zero_infinity(arguments.zero_infinity).reduction(
        match arguments.reduction {
            ReductionName::None => Reduction::None,
            ReductionName::Sum => Reduction::Sum,
            ReductionName::Mean => Reduction::Mean,
        },
    );
    let shape = [params.frames, params.batch, params.classes];
    let mut gradient = (!arguments.loss_only)
        .then(|| Tensor::zeros(input.logits.element_type(), &shape))
        .transpose()?;
    let (mut losses, mut status, mut reduced) =
        (vec![0.0; params.batch], vec![Status::Ok; params.batch], None);
    let timing =
        timing::time(&arguments.run, plan.scratch_bytes(), arguments.plan.explain, |context| {
            reduced = match &mut gradient {
                Some(gradient) => plan.loss_and_gradient(
                    &batch,
                    &loss_options,
                    &mut losses,
                    &mut status,
                    gradient.view_mut(shape)?,
                    context,
                )?,
                None => plan.loss(&batch, &loss_options, &mut losses, &mut status, context)?,
            };
            Ok(())
        })?;

    let loss = Tensor { shape: vec![params.batch], values: Values::F32(losses.clone()) };
    let reduced_loss =
        reduced.map(|reduced| Tensor { shape: Vec::new(), values: Values::F32(vec![reduced]) });
    let tensors = [
        ("loss", Some(&loss)),
        ("grad", gradient.as_ref()),
        ("reduced_loss", reduced_loss.as_ref()),
    ];
    let entries: Vec<_> = tensors
        .into_iter()
        .filter_map(|(name, tensor)| Some((name, Entry::Floats(tensor?))))
        .collect();
    tensors::write(&arguments.out, &entries)?;

    for (item, status) in status.iter().enumerate().filter(|(_, status)| **status != Status::Ok) {
        warn(&arguments.input, format_args!("item {item}: {status}"));
    }
    if doubt.is_none() {
        warn_above_one(&arguments.input, losses.iter().map(|&loss| -f64::from(loss)));
    }
    let mut report = Report::new(&arguments.run, plan.level(), timing.seconds);
    report.plan(plan.scratch_bytes(), &timing, &plan, plan.estimate(), plan.program());
    report.field("loss", losses.iter().map(|&loss| number(loss)).collect::<Vec<_>>());
    report.field("status", status.iter().map(Status::to_string).collect::<Vec<_>>());
    losses
        .iter()
        .take(SHOWN_ITEMS)
        .enumerate()
        .for_each(|(item, loss)| _ = report.line(format!("item {item}: loss {loss}")));
    if losses.len() > SHOWN_ITEMS {
        report.line(format!("and {} more", losses.len() - SHOWN_ITEMS));
    }
    if let Some(reduced) = reduced {
        report.field("reduced_loss", number(reduced)).line(format!("reduced loss {reduced}"));
    }
    Ok(report.finish())
}
