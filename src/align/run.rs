//! Runs a graph's plan: the softmax, and then the search.

use tilekit_codelets::ctc::LogSoftmax;

use super::frames::Frames;
use super::graph::Sound;
use super::graph_plan::{GraphPlan, SCORE_NANOS, Step};
use super::plan::Task;
use super::search::Search;
use super::sweep::Sweeper;
use super::{Alignment, unspelled};
use crate::ctc::{Input, Status};
use crate::schedule::{Set, TileResult};
use crate::{Context, Floats, Planned, Result};

impl GraphPlan {
    /// Writes the path with its scores and status, the state at each frame, and the frames of unspelled words.
    pub(super) fn run(
        &self,
        scores: Floats<2>,
        states: &mut [u32],
        alignment: &mut Alignment,
        context: &mut Context,
    ) -> Result<()> {
        let (task, level, status) = (&*self.task, self.level(), &mut alignment.status);
        let (mut arena, mut runner) = context.open(self.scratch_bytes())?;
        let (peaks, sums) = (arena.take::<f32>(task.shape[0]), arena.take::<f32>(self.sums_len()));
        let slots = arena.slots(self.threads(), self.slot());
        runner.run(&self.program, slots, &mut |step, set| match step {
            Step::Softmax if task.reads_all_classes() => {
                let sums = (task.config.input == Input::Logits).then_some(&mut *sums);
                let vertex = LogSoftmax::without_scratch(scores, peaks, sums)?;
                set.split(
                    vertex.with_input(task.config.input),
                    level,
                    scores.len() as f64 * SCORE_NANOS,
                )
            }
            Step::Softmax => task.find_own_peaks(scores, peaks, set),
            Step::Search => {
                let (frames, mut arena) = (task.frames(scores, peaks, sums), arena.reborrow());
                *status = frames.status();
                let sweeper =
                    Sweeper::new(&task.readings.graph, frames, self.sizes, level, &mut arena);
                if status.is_ok()
                    && !Search::new(sweeper, self.checkpoints, &mut arena).run(states, set.pace)?
                {
                    *status = Status::NoAlignment;
                }
                Ok(())
            }
        })?;
        if status.is_ok() {
            let frames = task.frames(scores, peaks, sums);
            task.score(&frames, states, alignment);
            unspelled::time(task, &frames, states, &mut alignment.words);
        } else {
            alignment.score =
                if *status == Status::NoAlignment { f32::NEG_INFINITY } else { f32::NAN };
            alignment.frame_scores.fill(alignment.score);
        }
        Ok(())
    }
}

impl Task {
    fn score(&self, frames: &Frames, states: &[u32], alignment: &mut Alignment) {
        let mut total = 0.0;
        for (frame, &state) in states.iter().enumerate() {
            let class =
                self.readings.class_of(state as usize).unwrap_or_else(|| frames.best_class(frame));
            let score = frames.log_probability(frame, class);
            (alignment.path[frame], alignment.frame_scores[frame]) = (class, score as f32);
            total += score;
        }
        alignment.score = total as f32;
        if !alignment.score.is_finite() {
            alignment.status = Status::Overflow;
        }
    }

    fn frames<'a>(&self, scores: Floats<'a, 2>, peaks: &'a [f32], sums: &'a [f32]) -> Frames<'a> {
        let Self { blank, separator, .. } = *self;
        Frames { scores, input: self.config.input, peaks, sums, blank, separator }
    }

    /// Like the softmax's peaks, among the graph's classes.
    fn find_own_peaks(&self, scores: Floats<2>, peaks: &mut [f32], set: &Set) -> TileResult {
        let sounds = &self.readings.graph.sounds;
        let least = self.config.input.least_score();
        for (frame, peak) in peaks.iter_mut().enumerate() {
            let (mut highest, mut is_valid) = (least, true);
            for sound in sounds {
                if let &Sound::Class(class) = sound {
                    let score = scores.get([frame, class as usize]);
                    highest = highest.max(score);
                    is_valid &= (least..f32::INFINITY).contains(&score);
                }
            }
            *peak = if is_valid { highest } else { f32::NAN };
            set.pace.spend(sounds.len() as f64 * 10.0 * SCORE_NANOS)?;
        }
        Ok(())
    }
}
