//! Plans CTC loss once, takes gradient steps on some logits without allocating, and aligns the result.

use tilekit::ctc::{self, Batch, Job, LossOptions, Params, Plan, Reduction, Status, Targets};
use tilekit::{Options, View, ViewMut};

fn main() -> tilekit::Result<()> {
    const SHAPE: [usize; 3] = [12, 2, 5];
    let (input_lengths, target_lengths) = ([12, 8], [3, 2]);
    let targets = Targets::Concatenated(&[1, 2, 2, 4, 3]);

    let plan = Plan::new(&Params::new(Job::Gradient, SHAPE, 3), &Options::new())?;
    let mut scratch = plan.scratch()?;
    let mut context = scratch.context();
    let options = LossOptions::new().reduction(Reduction::Mean);

    let mut logits = vec![0.0f32; SHAPE.iter().product()];
    let (mut gradient, mut losses, mut status) = (logits.clone(), [0.0; 2], [Status::Ok; 2]);
    for step in 0..=100 {
        let batch =
            Batch::new(View::new(&logits, SHAPE)?, &input_lengths, targets, &target_lengths);
        let output = ViewMut::new(&mut gradient, SHAPE)?;
        let mean = plan.loss_and_gradient(
            &batch,
            &options,
            &mut losses,
            &mut status,
            output,
            &mut context,
        )?;
        if let (Some(mean), 0) = (mean, step % 20) {
            println!("step {step:>3}: mean loss {mean:.4}");
        }
        logits.iter_mut().zip(&gradient).for_each(|(logit, slope)| *logit -= 5.0 * slope);
    }

    let batch = Batch::new(View::new(&logits, SHAPE)?, &input_lengths, targets, &target_lengths);
    for alignment in ctc::align(&batch, &Options::new())? {
        println!("best path {:?}, log-probability {:.3}", alignment.path, alignment.score);
    }
    Ok(())
}
