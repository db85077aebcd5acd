//! A batch with room for its results, and the time of a plan on it.

use std::time::Instant;

use tilekit::ctc::{AlignmentOutputs, Batch, Job, LossOptions, Params, Plan, Status, Targets};
use tilekit::{Context, Options, Rayon, View, ViewMut};
use tilekit_benches::normal;

pub struct Problem {
    pub params: Params,
    pub scores: Vec<f32>,
    pub targets: Vec<u32>,
    /// The losses, or an alignment's scores.
    pub values: Vec<f32>,
    pub gradient: Vec<f32>,
    pub paths: Vec<u32>,
}

impl Problem {
    pub fn random(job: Job, [frames, items, classes, labels]: [usize; 4]) -> Self {
        let mut rng = fastrand::Rng::with_seed(2);
        Self {
            params: Params::new(job, [frames, items, classes], labels),
            scores: normal(1, frames * items * classes),
            targets: (0..items * labels).map(|_| rng.u32(1..classes as u32)).collect(),
            values: vec![0.0; items],
            gradient: vec![0.0; frames * items * classes],
            paths: vec![0; frames * items],
        }
    }

    pub fn plan(&self, options: &Options) -> Plan {
        Plan::new(&self.params, options).unwrap()
    }

    /// The fastest run of each plan, in seconds, over `rounds` in which they take turns.
    pub fn race(&mut self, plans: &[Plan], rounds: usize) -> Vec<f64> {
        let Params { job, frames, batch: items, classes, labels, .. } = self.params;
        let (shape, input_lengths, target_lengths) =
            ([frames, items, classes], vec![frames; items], vec![labels; items]);
        let batch = Batch::new(
            View::new(&self.scores, shape).unwrap(),
            &input_lengths,
            Targets::Concatenated(&self.targets),
            &target_lengths,
        );
        let mut scratch = vec![1; plans.iter().map(Plan::scratch_bytes).max().unwrap()];
        let (mut context, mut status) =
            (Context::new(&mut scratch).executor(&Rayon), vec![Status::Ok; items]);
        let mut best = vec![f64::INFINITY; plans.len()];
        for index in (0..plans.len()).cycle().take(rounds * plans.len()) {
            let (plan, values, start) = (&plans[index], &mut self.values, Instant::now());
            match job {
                Job::Loss => plan
                    .loss(&batch, &LossOptions::new(), values, &mut status, &mut context)
                    .map(drop),
                Job::Gradient => {
                    let gradient = ViewMut::new(&mut self.gradient, shape).unwrap();
                    plan.loss_and_gradient(
                        &batch,
                        &LossOptions::new(),
                        values,
                        &mut status,
                        gradient,
                        &mut context,
                    )
                    .map(drop)
                }
                _ => plan.align(
                    &batch,
                    AlignmentOutputs::new(
                        &mut self.paths,
                        &mut self.gradient[..frames * items],
                        values,
                        &mut status,
                    ),
                    &mut context,
                ),
            }
            .unwrap();
            best[index] = best[index].min(start.elapsed().as_secs_f64());
        }
        best
    }
}
