//! The fields that a planner chooses.

use std::fmt;

use crate::Result;
use crate::ctc::{Job, Params};
use crate::plan::Pins;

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
    /// `serial.corridor`: one tile first searches each item for the narrow corridor of states that
    /// matter. The blocks are swept only if it cannot prove that it has found them.
    pub corridor: bool,
    /// `parallel.items_in_lanes`: items of up to 128 frames go one to a vector lane. The other steps
    /// are for the longer ones, and for those without a finite loss. An alignment lacks this field.
    pub items_in_lanes: bool,
}

/// A split may exceed a small dimension, up to this. The chunks past its end are empty.
const ALWAYS_ALLOWED: usize = 1024;

/// Makes what goes through all the fields from one list of them. A count has its name and the size
/// that it splits; a flag has its name and whether a job has it.
macro_rules! fields {
    (|$params:ident| counts { $($count:ident: $count_name:literal, $size:expr;)* } flags { $($flag:ident: $flag_name:literal, $exists:expr;)* }) => {
        /// The fields that the caller pinned.
        #[derive(Clone, Copy)]
        pub(crate) struct Pinned {
            $(pub $count: Option<usize>,)*
            $(pub $flag: Option<bool>,)*
        }

        impl Pinned {
            pub(crate) fn new($params: &Params, pins: &mut Pins) -> Result<Self> {
                Ok(Self {
                    $($count: pins.count($count_name, 1..=usize::max($size, ALWAYS_ALLOWED))?,)*
                    $($flag: if $exists { pins.flag($flag_name)? } else { None },)*
                })
            }
        }

        impl Partition {
            /// Nothing is split, and no flag is set.
            pub(crate) const WHOLE: Self = Self { $($count: 1,)* $($flag: false,)* };

            /// The name and value of each field that the job has.
            pub(crate) fn fields(&self, $params: &Params) -> Vec<(&'static str, &dyn fmt::Display)> {
                let mut fields: Vec<(_, &dyn fmt::Display)> = vec![$(($count_name, &self.$count)),*];
                $(if $exists {
                    fields.push(($flag_name, &self.$flag));
                })*
                fields
            }

            /// Draws every field, so that uneven and empty chunks occur.
            #[cfg(feature = "arbitrary")]
            pub(crate) fn draw(u: &mut arbitrary::Unstructured) -> arbitrary::Result<Self> {
                Ok(Self { $($count: *u.choose(&[1, 1, 1, 1, 2, 2, 3, 5, 9])?,)* $($flag: u.arbitrary()?,)* })
            }
        }
    };
}

fields! {
    |params|
    counts {
        serial_batch: "serial.batch", params.batch;
        serial_time: "serial.time", params.frames;
        serial_label: "serial.label", params.labels + 1;
        parallel_batch: "parallel.batch", params.batch;
        parallel_time: "parallel.time", params.frames;
        parallel_label: "parallel.label", params.labels + 1;
        parallel_alphabet: "parallel.alphabet", params.classes;
    }
    flags {
        last_blank_on_separate_tile: "parallel.last_blank_on_separate_tile", true;
        slice_from_input: "parallel.slice_from_input", true;
        slice_into_output: "parallel.slice_into_output", params.job == Job::Gradient;
        reduced_classes: "parallel.reduced_classes", true;
        corridor: "serial.corridor", true;
        items_in_lanes: "parallel.items_in_lanes", params.job != Job::Alignment;
    }
}
