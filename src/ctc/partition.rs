//! The fields that a planner chooses.

use std::fmt;

use super::{Job, Params};
use crate::{Options, Result};

/// How a plan cuts its problem. Each field can be pinned by the name that it prints under, as in
/// `Options::new().constrain("parallel.time", 2)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Partition {
    /// `serial.batch`: the waves that the batch runs in, each in the scratch of the one before.
    pub serial_batch: usize,
    /// `serial.time`: the chunks of frames in each time partition. Above one, only the states at the
    /// start of each chunk are kept, and the table is recomputed from them.
    pub serial_time: usize,
    /// `serial.label`: the blocks of labels in each label partition. Above one, only the states at
    /// the edge of each block are kept, and the table is recomputed from them.
    pub serial_label: usize,
    /// `parallel.batch`: the tiles that share the items of a wave.
    pub parallel_batch: usize,
    /// `parallel.time`: the time partitions. Above one, α runs over the early half of them while β
    /// runs over the rest, and then each goes on to produce the gradient of the other half.
    pub parallel_time: usize,
    /// `parallel.label`: the label partitions, which work on successive chunks as a wavefront.
    pub parallel_label: usize,
    /// `parallel.alphabet`: the tiles that share the classes of the softmax and of its gradient.
    pub parallel_alphabet: usize,
    /// `parallel.last_blank_on_separate_tile`: the final blank is a label partition of its own.
    pub last_blank_on_separate_tile: bool,
    /// `parallel.slice_from_input`: each tile gathers its frames' classes from the input. Otherwise
    /// one table serves all tiles, which look the classes up in place.
    pub slice_from_input: bool,
    /// `parallel.slice_into_output`: tiles add posteriors up by class. Otherwise they keep them by
    /// state, and the last one reduces them. Only a gradient has this field.
    pub slice_into_output: bool,
    /// `parallel.reduced_classes`: the lattice sees only the blank and the target's classes.
    pub reduced_classes: bool,
}

/// The counts, and then the flags.
const FIELDS: [&str; 11] = [
    "serial.batch",
    "serial.time",
    "serial.label",
    "parallel.batch",
    "parallel.time",
    "parallel.label",
    "parallel.alphabet",
    "parallel.last_blank_on_separate_tile",
    "parallel.slice_from_input",
    "parallel.slice_into_output",
    "parallel.reduced_classes",
];
const SLICE_INTO_OUTPUT: usize = 9;

/// A split may exceed a small dimension, up to this. The chunks past its end are empty.
const ALWAYS_ALLOWED: usize = 1024;

impl Partition {
    /// From the fields in the order of their declaration.
    pub(super) fn new(counts: [usize; 7], flags: [bool; 4]) -> Self {
        let [
            serial_batch,
            serial_time,
            serial_label,
            parallel_batch,
            parallel_time,
            parallel_label,
            parallel_alphabet,
        ] = counts;
        let [last_blank_on_separate_tile, slice_from_input, slice_into_output, reduced_classes] =
            flags;
        Self {
            serial_batch,
            serial_time,
            serial_label,
            parallel_batch,
            parallel_time,
            parallel_label,
            parallel_alphabet,
            last_blank_on_separate_tile,
            slice_from_input,
            slice_into_output,
            reduced_classes,
        }
    }

    /// The name and value of each field that `job` has.
    pub(super) fn fields(&self, job: Job) -> Vec<(&'static str, &dyn fmt::Display)> {
        let values: [&dyn fmt::Display; 11] = [
            &self.serial_batch,
            &self.serial_time,
            &self.serial_label,
            &self.parallel_batch,
            &self.parallel_time,
            &self.parallel_label,
            &self.parallel_alphabet,
            &self.last_blank_on_separate_tile,
            &self.slice_from_input,
            &self.slice_into_output,
            &self.reduced_classes,
        ];
        let mut fields = Vec::new();
        for (index, &name) in FIELDS.iter().enumerate() {
            if has_field(job, name) {
                fields.push((name, values[index]));
            }
        }
        fields
    }
}

fn has_field(job: Job, name: &str) -> bool {
    job == Job::Gradient || name != FIELDS[SLICE_INTO_OUTPUT]
}

/// The fields that the caller pinned, in the order of their declaration.
pub(super) struct Pins {
    pub(super) threads: usize,
    pub(super) counts: [Option<usize>; 7],
    pub(super) flags: [Option<bool>; 4],
}

impl Pins {
    pub(super) fn new(params: &Params, options: &Options) -> Result<Self> {
        let mut fields = FIELDS.to_vec();
        if !has_field(params.job, FIELDS[SLICE_INTO_OUTPUT]) {
            fields.remove(SLICE_INTO_OUTPUT);
        }
        let mut pins =
            Self { threads: options.check(&fields)?, counts: [None; 7], flags: [None; 4] };
        let Params { frames, batch, classes, labels, .. } = *params;
        let sizes = [batch, frames, labels + 1, batch, frames, labels + 1, classes];
        for index in 0..sizes.len() {
            pins.counts[index] =
                options.pinned_count(FIELDS[index], 1..=sizes[index].max(ALWAYS_ALLOWED))?;
        }
        for index in 0..pins.flags.len() {
            pins.flags[index] = options.pinned_flag(FIELDS[sizes.len() + index])?;
        }
        Ok(pins)
    }
}
