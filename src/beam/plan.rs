//! Cuts a batch into tiles, and each frame into groups of classes and beams.

use std::fmt;

use tilekit_codelets::beam::{GRAIN, MAX_WIDTH, Settings};

use super::{Params, Pruning};
use crate::choice::choose_fastest;
use crate::estimate::WAKE_NANOS;
use crate::fields::write_fields;
use crate::schedule::{Program, Ranked, ScratchSize};
use crate::{Estimate, Level, Options, PhaseCost, Result};

pub(super) const FIELDS: [&str; 5] =
    ["parallel.batch", "threads", "serial.classes", "serial.beams", "rank.surplus"];

const STEP: &str =
    "search (generate, merge, select, rank, reduce and update for each frame; output)";

/// The classes of one ranking stage.
const CLASS_GROUP: usize = 4096;
/// The beams that are extended at a time, so that their candidates stay in the first cache.
const BEAM_GROUP: usize = 1024;

/// The time of a frame, measured on speech.
const NANOS_PER_FRAME: f64 = 60.0;
const NANOS_PER_CLASS: f64 = 0.4;
const NANOS_PER_BEAM: f64 = 20.0;

/// How a batch is decoded. The same plan gives the same bits on any executor, and all plans for one
/// instruction set agree.
///
/// | Field | Meaning |
/// |---|---|
/// | `parallel.batch` | The tiles. Utterances are dealt to them longest first. |
/// | `threads` | The tiles that run at once, each with the memory of one search. |
/// | `serial.classes` | The groups of classes. Each group's winners compete with the next group. |
/// | `serial.beams` | The groups of beams that are extended by a class at a time. |
/// | `rank.surplus` | How many candidates beyond the width are ranked before their group ends. |
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Plan {
    pub(super) params: Params,
    pub(super) level: Level,
    pub(super) settings: Settings,
    pub(super) slots: usize,
    /// The memory of one search.
    pub(super) words: usize,
    pub(super) program: Program<&'static str>,
    tiles: usize,
}

impl Plan {
    /// Plans for `params`.
    ///
    /// # Errors
    /// If a parameter or constraint is out of range, or one search does not fit the memory limit.
    pub fn new(params: &Params, options: &Options) -> Result<Self> {
        let threads = options.check(&FIELDS)?;
        let settings = grouped(params.config.settings(params.classes)?, options)?;
        let words = settings.memory_len(params.frames, params.scorer)?;
        let pinned_tiles = options.pinned_count("parallel.batch", 1..=params.batch.max(1))?;
        let tiles = pinned_tiles.unwrap_or(params.batch).min(params.batch);
        let mut program = Program::new();
        program.set(STEP, tiles);

        let level = options.level;
        let mut plan = Self { params: *params, level, settings, slots: 1, words, program, tiles };
        let most = threads.min(tiles).max(1);
        let pinned = options.pinned_count("threads", 1..=most)?;
        let mut best = 1;
        choose_fastest(options, &mut |choice| {
            for slots in pinned.unwrap_or(1)..pinned.unwrap_or(most) + 1 {
                let (compute, sync) = plan.nanos(slots);
                if choice.improves(compute + sync, &|| plan.scratch(slots).total()) {
                    best = slots;
                }
            }
            Ok(())
        })?;
        plan.slots = best;
        Ok(plan)
    }

    /// What the plan was made for.
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// The instruction set.
    pub fn level(&self) -> Level {
        self.level
    }

    /// The most threads that a run uses.
    pub fn threads(&self) -> usize {
        self.slots
    }

    /// The scratch that a run needs. Most of it is for the worst case, in which no two beams share
    /// a token, and is seldom touched.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch(self.slots).total()
    }

    /// The expected time, and the parts of the scratch.
    pub fn estimate(&self) -> Estimate {
        let (compute, sync) = self.nanos(self.slots);
        Estimate {
            phases: vec![PhaseCost::from_nanos("search", compute, 0.0, sync)],
            memory: vec![
                ("order of the batch", self.order_size().bytes()),
                ("beams and history", self.slot_size().bytes() * self.slots),
                ("alignment", ScratchSize::SLACK),
            ],
        }
    }

    /// The steps of a run, to print.
    pub fn program(&self) -> impl fmt::Display {
        &self.program
    }

    fn order_size(&self) -> ScratchSize {
        ScratchSize::default().with::<Ranked>(self.params.batch).with::<usize>(self.params.batch)
    }

    pub(super) fn slot_size(&self) -> ScratchSize {
        ScratchSize::default().with::<u32>(self.words)
    }

    fn scratch(&self, slots: usize) -> ScratchSize {
        self.order_size().with_slots(slots, self.slot_size())
    }

    /// The time of the search, and of waking threads.
    fn nanos(&self, slots: usize) -> (f64, f64) {
        let Params { batch, frames, classes, config, .. } = self.params;
        let beams = if config.pruning == Pruning::EXACT { 1.0 } else { 0.25 } * config.width as f64;
        let frame = NANOS_PER_FRAME + NANOS_PER_CLASS * classes as f64 + NANOS_PER_BEAM * beams;
        let items = self.tiles.div_ceil(slots) as f64 * batch.div_ceil(self.tiles.max(1)) as f64;
        (items * frames as f64 * frame, if slots > 1 { WAKE_NANOS } else { 0.0 })
    }
}

/// Sets the sizes of the groups within a frame.
pub(super) fn grouped(mut settings: Settings, options: &Options) -> Result<Settings> {
    let Settings { classes, width, .. } = settings;
    let class_groups = options.pinned_count("serial.classes", 1..=classes)?;
    let beam_groups = options.pinned_count("serial.beams", 1..=width.div_ceil(GRAIN))?;
    settings.class_group = classes.div_ceil(class_groups.unwrap_or(classes.div_ceil(CLASS_GROUP)));
    settings.beam_group =
        width.div_ceil(beam_groups.unwrap_or(width.div_ceil(BEAM_GROUP))).next_multiple_of(GRAIN);
    settings.surplus =
        options.pinned_count("rank.surplus", 0..=MAX_WIDTH)?.unwrap_or(settings.surplus);
    Ok(settings)
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Params { frames, batch, classes, config, .. } = self.params;
        let Settings { width, class_group, beam_group, surplus, .. } = self.settings;
        write!(
            f,
            "beam search: {frames} frames, batch {batch}, {classes} classes, width {width}, top {}",
            config.top
        )?;
        let fields: [(_, &dyn fmt::Display); _] = [
            (FIELDS[0], &self.tiles),
            (FIELDS[1], &self.slots),
            (FIELDS[2], &classes.div_ceil(class_group)),
            (FIELDS[3], &width.div_ceil(beam_group)),
            (FIELDS[4], &surplus),
        ];
        write_fields(f, &fields, self.level(), self.threads(), self.scratch_bytes())
    }
}
