//! Cuts a batch into tiles, and each frame into groups of classes and beams.

use std::fmt;

use tilekit_codelets::beam::{GRAIN, MAX_WIDTH, Settings};

use super::{Params, Pruning};
use crate::plan::{
    Cost, Phase, Pins, choose_fastest, inherent_methods, total_nanos, wake_nanos, write_fields,
};
use crate::schedule::{Items, Program, ScratchSize};
use crate::{Estimate, Level, Options, Planned, Result};

/// The names of the fields.
pub(super) const TILES: &str = "parallel.batch";
pub(super) const THREADS: &str = "threads";
pub(super) const CLASS_GROUPS: &str = "serial.classes";
pub(super) const BEAM_GROUPS: &str = "serial.beams";
pub(super) const SURPLUS: &str = "rank.surplus";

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
/// instruction set agree. Most of the scratch is for the worst case, in which no two beams share a
/// token, and is seldom touched.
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
        let (threads, settings) =
            (options.checked_threads()?, params.config.settings(params.classes)?);
        let (tiles, pinned, settings) = Pins::read(options, |pins| {
            let tiles = pins
                .count(TILES, 1..=params.batch.max(1))?
                .unwrap_or(params.batch)
                .min(params.batch);
            Ok((
                tiles,
                pins.count(THREADS, 1..=threads.min(tiles).max(1))?,
                grouped(settings, pins)?,
            ))
        })?;
        let words = settings.memory_len(params.frames, params.scorer)?;
        let mut program = Program::new();
        program.set(STEP, tiles);

        let (level, most) = (options.level, threads.min(tiles).max(1));
        let mut plan = Self { params: *params, level, settings, slots: 1, words, program, tiles };
        let mut best = 1;
        choose_fastest(options, &mut |choice| {
            for slots in pinned.unwrap_or(1)..pinned.unwrap_or(most) + 1 {
                if choice.improves(total_nanos(&plan.phases(slots)), &|| {
                    plan.scratch_size(slots).total()
                }) {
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

    pub(super) fn slot_size(&self) -> ScratchSize {
        ScratchSize::default().with::<u32>(self.words)
    }

    fn scratch_size(&self, slots: usize) -> ScratchSize {
        Items::size(self.params.batch).with_slots(slots, self.slot_size())
    }

    fn phases(&self, slots: usize) -> [Phase; 1] {
        let Params { batch, frames, classes, config, .. } = self.params;
        let beams = if config.pruning == Pruning::EXACT { 1.0 } else { 0.25 } * config.width as f64;
        let frame = NANOS_PER_FRAME + NANOS_PER_CLASS * classes as f64 + NANOS_PER_BEAM * beams;
        let items = self.tiles.div_ceil(slots) as f64 * batch.div_ceil(self.tiles.max(1)) as f64;
        [(Cost::compute(items * frames as f64 * frame) + Cost::sync(wake_nanos(slots)))
            .named("search")]
    }
}

inherent_methods!(Plan);

impl Planned for Plan {
    fn level(&self) -> Level {
        self.level
    }

    fn threads(&self) -> usize {
        self.slots
    }

    fn scratch_bytes(&self) -> usize {
        self.scratch_size(self.slots).total()
    }

    fn estimate(&self) -> Estimate {
        let memory = vec![
            ("order of the batch", Items::size(self.params.batch).bytes()),
            ("beams and history", self.slot_size().bytes() * self.slots),
            ("alignment", ScratchSize::SLACK),
        ];
        Estimate::new(&self.phases(self.slots), memory)
    }

    fn program(&self) -> &(dyn fmt::Display + Sync) {
        &self.program
    }
}

/// Sets the sizes of the groups within a frame.
pub(super) fn grouped(mut settings: Settings, pins: &mut Pins) -> Result<Settings> {
    let Settings { classes, width, .. } = settings;
    let class_groups = pins.count(CLASS_GROUPS, 1..=classes)?;
    let beam_groups = pins.count(BEAM_GROUPS, 1..=width.div_ceil(GRAIN))?;
    settings.class_group = classes.div_ceil(class_groups.unwrap_or(classes.div_ceil(CLASS_GROUP)));
    settings.beam_group =
        width.div_ceil(beam_groups.unwrap_or(width.div_ceil(BEAM_GROUP))).next_multiple_of(GRAIN);
    settings.surplus = pins.count(SURPLUS, 0..=MAX_WIDTH)?.unwrap_or(settings.surplus);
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
            (TILES, &self.tiles),
            (THREADS, &self.slots),
            (CLASS_GROUPS, &classes.div_ceil(class_group)),
            (BEAM_GROUPS, &width.div_ceil(beam_group)),
            (SURPLUS, &surplus),
        ];
        write_fields(f, &fields, self)
    }
}
