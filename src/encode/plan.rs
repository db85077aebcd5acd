//! Cuts an output into tiles. Both operations only write, so its size decides everything.

use std::fmt;

use tilekit_codelets::encode::BYPASS_BYTES;

use super::{IotaParams, MASKED_LABEL, OneHotParams, ScalarType};
use crate::plan::sizes::product;
use crate::plan::{Cost, Pins, inherent_methods, wake_nanos, write_fields};
use crate::schedule::Program;
use crate::{ArgumentError, Estimate, Level, Options, Planned, Result};

/// The names of the fields.
pub(super) const ROWS: &str = "parallel.rows";
pub(super) const CLASSES: &str = "parallel.classes";
pub(super) const ELEMENTS: &str = "parallel.elements";
pub(super) const BYPASS_CACHE: &str = "bypass_cache";

const BYTES_PER_NANO: f64 = 20.0;

/// A thread is worth waking for this much output, and a tile is never planned smaller.
const TILE_BYTES: usize = 2 << 20;

/// More tiles than threads let a thread that starts late take less.
const TILES_PER_THREAD: usize = 4;

/// `memset` is fastest on a range larger than a last-level cache, so a one-hot keeps such tiles whole.
const CLEAR_BYTES: usize = 32 << 20;

const MAX_SPLIT: usize = 1 << 12;

/// What the two plans have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Tiling {
    pub level: Level,
    pub threads: usize,
    pub program: Program<&'static str>,
    bytes: usize,
}

impl Tiling {
    fn new(name: &'static str, bytes: usize, tiles: usize, threads: usize, level: Level) -> Self {
        let mut program = Program::new();
        program.set(name, if bytes == 0 { 0 } else { tiles });
        Self { level, threads: threads.min(tiles), program, bytes }
    }

    /// The time that one thread would take.
    pub fn nanos(&self) -> f64 {
        self.bytes as f64 / BYTES_PER_NANO
    }
}

fn output_bytes(shape: &[usize], output_type: ScalarType) -> Result<usize> {
    let (elements, size) = (product(shape), output_type.size());
    ArgumentError::check_limit("the output's length", elements, isize::MAX as usize / size)?;
    Ok(elements * size)
}

fn wanted_tiles(bytes: usize, threads: usize) -> usize {
    if threads == 1 { 1 } else { (bytes / TILE_BYTES).clamp(1, threads * TILES_PER_THREAD) }
}

fn pinned_split(pins: &mut Pins, field: &'static str, extent: usize) -> Result<Option<usize>> {
    pins.count(field, 1..=extent.clamp(1, MAX_SPLIT))
}

/// A one-hot encoding, cut by rows and by windows of classes.
///
/// Its fields are `parallel.rows` and `parallel.classes`.
///
/// ```
/// use tilekit::encode::{OneHotParams, OneHotPlan, OutOfRange, ScalarType};
/// use tilekit::{Context, Options, ViewMut};
///
/// let params = OneHotParams::new(2, 3, ScalarType::F32).out_of_range(OutOfRange::AllOff);
/// let plan = OneHotPlan::new(&params, &Options::new())?;
/// let mut smoothed = [0f32; 6];
/// let output = ViewMut::new(&mut smoothed, params.output_shape())?;
/// plan.run(&[1, -100], 0.8, 0.1, output, &mut Context::new(&mut []))?;
/// assert_eq!(smoothed, [0.1, 0.8, 0.1, 0.1, 0.1, 0.1]);
/// # Ok::<(), tilekit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OneHotPlan {
    pub(super) params: OneHotParams,
    pub(super) row_split: usize,
    pub(super) class_split: usize,
    pub(super) tiling: Tiling,
}

impl OneHotPlan {
    /// Plans the encoding.
    ///
    /// # Errors
    /// If the output is larger than the address space, there are more than `u32::MAX` classes, or
    /// a constraint is refused.
    pub fn new(params: &OneHotParams, options: &Options) -> Result<Self> {
        let threads = options.checked_threads()?;
        let OneHotParams { rows, classes, .. } = *params;
        ArgumentError::check_limit("classes", classes, MASKED_LABEL as usize)?;
        let bytes = output_bytes(&params.output_shape(), params.output_type)?;
        let wanted = match bytes / CLEAR_BYTES {
            0 => wanted_tiles(bytes, threads),
            clears => clears.min(threads),
        };
        // Rows come first, since a tile of whole rows is one piece of memory.
        let (row_split, class_split) = Pins::read(options, |pins| {
            Ok((pinned_split(pins, ROWS, rows)?, pinned_split(pins, CLASSES, classes)?))
        })?;
        let row_split =
            row_split.unwrap_or(wanted.div_ceil(class_split.unwrap_or(1)).min(rows.max(1)));
        let class_split = class_split.unwrap_or((wanted / row_split).clamp(1, classes.max(1)));
        let tiling = Tiling::new("one-hot", bytes, row_split * class_split, threads, options.level);
        Ok(Self { params: *params, row_split, class_split, tiling })
    }
}

impl fmt::Display for OneHotPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let OneHotParams { rows, classes, inner, output_type, out_of_range } = self.params;
        write!(
            f,
            "one-hot: {rows} × {classes} × {inner} of {output_type}, out of range: {out_of_range:?}"
        )?;
        let fields: [(_, &dyn fmt::Display); _] =
            [(ROWS, &self.row_split), (CLASSES, &self.class_split)];
        write_fields(f, &fields, self)
    }
}

/// An iota, cut into runs of elements.
///
/// Its fields are `parallel.elements` and `bypass_cache`.
///
/// ```
/// use tilekit::encode::{IotaParams, IotaPlan, ScalarType, Sequence};
/// use tilekit::{Context, Options};
///
/// let plan = IotaPlan::new(&IotaParams::new(4, ScalarType::I32), &Options::new())?;
/// let mut positions = [0i32; 4];
/// plan.run(Sequence::new(100, 2), &mut positions[..], &mut Context::new(&mut []))?;
/// assert_eq!(positions, [100, 102, 104, 106]);
/// # Ok::<(), tilekit::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct IotaPlan {
    pub(super) params: IotaParams,
    split: usize,
    pub(super) bypass_cache: bool,
    pub(super) tiling: Tiling,
}

impl IotaPlan {
    /// Plans the sequence.
    ///
    /// # Errors
    /// If the output is larger than the address space, or a constraint is refused.
    pub fn new(params: &IotaParams, options: &Options) -> Result<Self> {
        let threads = options.checked_threads()?;
        let bytes = output_bytes(&[params.len], params.output_type)?;
        let (split, bypass_cache) = Pins::read(options, |pins| {
            Ok((pinned_split(pins, ELEMENTS, params.len)?, pins.flag(BYPASS_CACHE)?))
        })?;
        let split = split.unwrap_or(wanted_tiles(bytes, threads));
        let bypass_cache = bypass_cache.unwrap_or(bytes >= BYPASS_BYTES);
        let tiling = Tiling::new("iota", bytes, split, threads, options.level);
        Ok(Self { params: *params, split, bypass_cache, tiling })
    }
}

impl fmt::Display for IotaPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "iota: {} of {}", self.params.len, self.params.output_type)?;
        let fields: [(_, &dyn fmt::Display); _] =
            [(ELEMENTS, &self.split), (BYPASS_CACHE, &self.bypass_cache)];
        write_fields(f, &fields, self)
    }
}

macro_rules! planned {
    ($plan:ident, $params:ident) => {
        impl $plan {
            /// What was planned.
            pub fn params(&self) -> &$params {
                &self.params
            }
        }

        inherent_methods!($plan);

        impl Planned for $plan {
            fn level(&self) -> Level {
                self.tiling.level
            }

            fn threads(&self) -> usize {
                self.tiling.threads
            }

            fn scratch_bytes(&self) -> usize {
                0
            }

            fn estimate(&self) -> Estimate {
                let threads = self.tiling.threads;
                let cost = Cost::exchange(self.tiling.nanos() / threads as f64)
                    + Cost::sync(wake_nanos(threads));
                Estimate::new(&[cost.named("write")], Vec::new())
            }

            fn program(&self) -> &(dyn fmt::Display + Sync) {
                &self.tiling.program
            }
        }
    };
}

planned!(OneHotPlan, OneHotParams);
planned!(IotaPlan, IotaParams);
