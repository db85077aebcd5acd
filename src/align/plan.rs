//! Reads a text into a graph, and chooses how to find the best path through it.

use std::fmt;
use std::sync::Arc;

use super::chain::ChainPlan;
use super::graph::Sound;
use super::graph_plan::GraphPlan;
use super::readings::Readings;
use super::script::Script;
use super::{Alignment, Config, MAX_TEXT_BYTES, warnings};
use crate::ctc::{Input, MAX_CLASSES, MAX_FRAMES};
use crate::intake::Normaliser;
use crate::plan::inherent_methods;
use crate::schedule::zeroed;
use crate::text::Marking;
use crate::{ArgumentError, Context, Estimate, Floats, Level, Options, Planned, Result};

/// How to align one text with scores of one shape.
///
/// A text that only one sequence of labels can speak runs as a [`ctc::Plan`](crate::ctc::Plan), and
/// has its fields. Any other has the one field `checkpoint_levels`. The plan holds the text's
/// graph, about 200 bytes for each letter, which is not part of the scratch.
#[derive(Clone, Debug)]
pub struct Plan {
    task: Arc<Task>,
    method: Method,
}

/// A text, and the scores that it is to be aligned with.
#[derive(Debug)]
pub(super) struct Task {
    pub script: Arc<Script>,
    pub readings: Readings,
    pub config: Config,
    pub shape: [usize; 2],
    pub blank: u32,
    pub separator: Option<u32>,
}

impl Task {
    pub(super) fn reads_all_classes(&self) -> bool {
        !self.config.unchecked || self.readings.graph.has_fillers()
    }
}

#[derive(Clone, Debug)]
enum Method {
    Chain(Box<ChainPlan>),
    Graph(GraphPlan),
}

impl Plan {
    /// Plans for scores of shape `[frames, classes]`. `text` is plain, or an SRT or WebVTT file.
    /// `normaliser` has the vocabulary and the blank, and serves any number of texts.
    ///
    /// # Errors
    /// If a size is past its limit, the blank or a token of the text is not a class, subtitles are
    /// malformed, a constraint is refused, or nothing fits the memory limit.
    pub fn new(
        text: &str,
        normaliser: &Normaliser,
        [frames, classes]: [usize; 2],
        config: &Config,
        options: &Options,
    ) -> Result<Self> {
        let blank = normaliser.blank;
        ArgumentError::check_limit("frames", frames, MAX_FRAMES)?;
        ArgumentError::check_limit("classes", classes, MAX_CLASSES)?;
        ArgumentError::check_limit("the text's bytes", text.len(), MAX_TEXT_BYTES)?;
        ArgumentError::check(blank < classes, "blank", blank, "one of the classes")?;
        if config.unchecked && config.input == Input::Logits {
            let expected = "log-probabilities or probabilities";
            return Err(ArgumentError::mismatch("the unchecked input", "logits", expected).into());
        }
        let separator = match normaliser.speller.marking {
            Marking::Separator(separator) => Some(separator),
            _ => None,
        };
        let mut script = Script::new(text, normaliser)?;
        let readings = Readings::new(&mut script, &normaliser.speller, blank as u32, config.gaps)?;
        for sound in separator.map(Sound::Class).iter().chain(&readings.graph.sounds) {
            if let &Sound::Class(class) = sound {
                let (class, expected) = (class as usize, "one of the classes of the scores");
                ArgumentError::check(class < classes, "a token's id", class, expected)?;
            }
        }

        let (script, shape, blank) = (Arc::new(script), [frames, classes], blank as u32);
        let task = Arc::new(Task { script, readings, config: *config, shape, blank, separator });
        let method = match task.readings.is_chain {
            true => Method::Chain(Box::new(ChainPlan::new(&task, options)?)),
            false => Method::Graph(GraphPlan::new(task.clone(), options)?),
        };
        Ok(Self { task, method })
    }

    /// Finds the likeliest way in which the text was spoken, in scores of shape `[frames, classes]`.
    ///
    /// # Errors
    /// If the shape is not the plan's, the scratch is too small, or memory is refused.
    pub fn align<'a>(
        &self,
        scores: impl Into<Floats<'a, 2>>,
        context: &mut Context,
    ) -> Result<Alignment> {
        self.run(scores.into(), context)
    }

    fn run(&self, scores: Floats<2>, context: &mut Context) -> Result<Alignment> {
        let task = &*self.task;
        ArgumentError::check_shape("scores", scores.shape(), task.shape)?;
        let (mut alignment, mut states) = (task.untimed()?, zeroed(task.shape[0])?);
        match &self.method {
            Method::Chain(plan) => plan.run(task, scores, &mut states, &mut alignment, context)?,
            Method::Graph(plan) => plan.run(scores, &mut states, &mut alignment, context)?,
        }
        if alignment.has_path() {
            task.time(&states, &mut alignment);
        }
        alignment.warnings = warnings::of(task, &states, &alignment);
        Ok(alignment)
    }

    fn planned(&self) -> &dyn Planned {
        match &self.method {
            Method::Chain(chain) => &chain.lattice,
            Method::Graph(graph) => graph,
        }
    }
}

/// Plans, allocates and runs [`Plan::align`].
///
/// # Errors
/// As that and [`Plan::new`] do.
pub fn align<'a>(
    scores: impl Into<Floats<'a, 2>>,
    text: &str,
    normaliser: &Normaliser,
    config: &Config,
    options: &Options,
) -> Result<Alignment> {
    let scores = scores.into();
    let plan = Plan::new(text, normaliser, scores.shape(), config, options)?;
    plan.run(scores, &mut plan.scratch()?.one_call(options)?)
}

inherent_methods!(Plan);

impl Planned for Plan {
    fn level(&self) -> Level {
        self.planned().level()
    }

    fn threads(&self) -> usize {
        self.planned().threads()
    }

    fn scratch_bytes(&self) -> usize {
        self.planned().scratch_bytes()
    }

    fn estimate(&self) -> Estimate {
        self.planned().estimate()
    }

    fn program(&self) -> &(dyn fmt::Display + Sync) {
        self.planned().program()
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.planned().fmt(f)
    }
}
