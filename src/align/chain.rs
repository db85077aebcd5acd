//! Aligns a text that only one sequence of labels can speak, on the CTC lattice.

use super::Alignment;
use super::plan::Task;
use crate::ctc::{self, AlignmentOutputs, Batch, Job, Params, Targets};
use crate::{Context, Floats, Options, Result};

/// The state in which a path waits for the first word.
const FIRST_PAUSE: u32 = 1;

#[derive(Clone, Debug)]
pub(super) struct ChainPlan {
    pub lattice: ctc::Plan,
    labels: Vec<u32>,
    /// The state of each label.
    states: Vec<u32>,
}

impl ChainPlan {
    pub(super) fn new(task: &Task, options: &Options) -> Result<Self> {
        let (mut labels, mut states, [frames, classes]) = (Vec::new(), Vec::new(), task.shape);
        for state in 0..task.readings.graph.states.len() {
            if let Some(label) = task.readings.class_of(state).filter(|&class| class != task.blank)
            {
                labels.push(label);
                states.push(state as u32);
            }
        }
        let params = Params::new(Job::Alignment, [frames, 1, classes], labels.len());
        let lattice = ctc::Plan::new(&params.unchecked(task.config.unchecked), options)?;
        Ok(Self { lattice, labels, states })
    }

    /// Writes the path with its scores and status, and the state at each frame.
    pub(super) fn run(
        &self,
        task: &Task,
        scores: Floats<2>,
        states: &mut [u32],
        alignment: &mut Alignment,
        context: &mut Context,
    ) -> Result<()> {
        let (frames, labels) = ([task.shape[0]], [self.labels.len()]);
        let batch = Batch::new(
            scores.insert_axes::<3>(1),
            &frames,
            Targets::Concatenated(&self.labels),
            &labels,
        );
        let batch = batch
            .blank(task.blank as usize)
            .input(task.config.input)
            .unchecked(task.config.unchecked);
        let Alignment { path, frame_scores, score, status, .. } = alignment;
        let (score, status) = (std::slice::from_mut(score), std::slice::from_mut(status));
        self.lattice.align(
            &batch,
            AlignmentOutputs::new(path, frame_scores, score, status),
            context,
        )?;
        let (mut labels, mut last, mut current) = (self.states.iter(), task.blank, FIRST_PAUSE);
        for (&class, state) in path.iter().zip(states) {
            if std::mem::replace(&mut last, class) != class {
                current = if class == task.blank {
                    FIRST_PAUSE
                } else {
                    *labels.next().expect("the path spells the labels")
                };
            }
            *state = current;
        }
        Ok(())
    }
}
