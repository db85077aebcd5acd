//! Chooses how much of a graph's search to keep in memory.

use std::fmt;
use std::sync::Arc;

use tilekit_codelets::ctc::softmax_len;

use super::plan::Task;
use super::search::Checkpoints;
use super::sweep::{COLUMN_NANOS, SweepSizes};
use crate::ctc::Input;
use crate::plan::{Cost, Pins, Sealed, wake_nanos, write_fields};
use crate::schedule::{Program, ScratchSize};
use crate::{Estimate, Level, Options, Planned, Result};

const LEVELS: &str = "checkpoint_levels";
pub(super) const SCORE_NANOS: f64 = 0.5;
/// A thread is worth waking for this many scores.
const TILE_SCORES: usize = 1 << 18;
/// Beyond this, a second level costs less than the first touch of the memory that it saves.
const CHEAP_ROW_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Softmax,
    Search,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Softmax => "softmax",
            Self::Search => "search",
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct GraphPlan {
    pub task: Arc<Task>,
    pub checkpoints: Checkpoints,
    pub sizes: SweepSizes,
    pub program: Program<Step>,
    level: Level,
    threads: usize,
}

impl GraphPlan {
    /// Takes the fastest plan that fits, or else the smallest.
    pub(super) fn new(task: Arc<Task>, options: &Options) -> Result<Self> {
        let ([frames, classes], graph) = (task.shape, &task.readings.graph);
        let read = if task.reads_all_classes() { frames.saturating_mul(classes) } else { 0 };
        let threads = (read / TILE_SCORES).clamp(1, options.checked_threads()?);
        let choices = Vec::from_iter(Checkpoints::choices(frames, graph.states.len()));
        let pinned = Pins::read(options, |pins| pins.count(LEVELS, 1..=choices.len()))?;
        let choices = pinned.map_or(&choices[..], |levels| &choices[levels - 1..levels]);
        let (mut plans, level) = (Vec::new(), options.level);
        for (sizes, threads) in SweepSizes::choices(graph).into_iter().zip([threads, 1]) {
            for &checkpoints in choices {
                let is_cheap =
                    checkpoints.levels > 1 || checkpoints.scratch().bytes() <= CHEAP_ROW_BYTES;
                if is_cheap || choices.len() == 1 {
                    let (task, program) = (task.clone(), Program::new());
                    plans.push(Self { task, checkpoints, sizes, program, level, threads });
                }
            }
        }
        let least = plans.iter().map(Self::scratch_bytes).min().unwrap_or_default();
        options.check_memory(least)?;
        let fits = |plan: &Self| plan.scratch_bytes() <= options.memory_target().max(least);
        let mut plan = plans.into_iter().find(fits).expect("the smallest fits");
        plan.program.set(Step::Softmax, plan.threads.min(frames)).set(Step::Search, 1);
        Ok(plan)
    }

    pub(super) fn sums_len(&self) -> usize {
        if self.task.config.input == Input::Logits { self.task.shape[0] } else { 0 }
    }

    pub(super) fn slot(&self) -> ScratchSize {
        ScratchSize::default().with::<f32>(softmax_len(self.task.shape[1]))
    }

    fn memory(&self) -> [(&'static str, usize); 5] {
        let nothing = ScratchSize::default();
        [
            (
                "peaks and sums",
                nothing.with::<f32>(self.task.shape[0]).with::<f32>(self.sums_len()).bytes(),
            ),
            ("threads' slots", nothing.with_slots(self.threads, self.slot()).bytes()),
            ("columns", self.sizes.scratch().bytes()),
            ("rows", self.checkpoints.scratch().bytes()),
            ("alignment slack", ScratchSize::SLACK),
        ]
    }
}

impl Sealed for GraphPlan {}

impl Planned for GraphPlan {
    fn level(&self) -> Level {
        self.level
    }

    fn threads(&self) -> usize {
        self.threads
    }

    fn scratch_bytes(&self) -> usize {
        self.memory().iter().fold(0, |sum, part| sum.saturating_add(part.1))
    }

    fn estimate(&self) -> Estimate {
        let ([frames, classes], graph) = (self.task.shape, &self.task.readings.graph);
        let read = if self.task.reads_all_classes() { classes } else { graph.sounds.len() };
        let softmax =
            Cost::compute(frames as f64 * read as f64 * SCORE_NANOS / self.threads as f64);
        let softmax = softmax + Cost::sync(wake_nanos(self.threads));
        let columns = self.checkpoints.spans as f64 * graph.states.len() as f64;
        let search = Cost::compute(columns * COLUMN_NANOS);
        Estimate::new(
            &[softmax.named("softmax"), search.named("search, unpruned")],
            self.memory().into(),
        )
    }

    fn program(&self) -> &(dyn fmt::Display + Sync) {
        &self.program
    }
}

impl fmt::Display for GraphPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([frames, classes], states) = (self.task.shape, self.task.readings.graph.states.len());
        let (sentences, words) = (self.task.script.sentences.len(), self.task.script.words.len());
        write!(
            f,
            "text alignment{}{}: {frames} frames, {classes} classes, {sentences} sentences, {words} words, {states} states",
            if self.task.config.gaps { ", with gaps" } else { "" },
            if self.task.reads_all_classes() { "" } else { ", unchecked" },
        )?;
        write_fields(f, &[(LEVELS, &self.checkpoints.levels)], self)
    }
}
