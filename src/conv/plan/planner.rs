//! The search for a partition.
//!
//! From a sensible start, it tries each field in turn and keeps whatever lowers the estimated
//! time, until nothing does. Where that needs too much memory, it searches again with a penalty on
//! the excess, under each of a few serial splits.

use super::buffers::Buffers;
use super::cost;
use super::lowering::Lowering;
use super::partition::{Field, Method, Partition};
use super::problem::Problem;
use crate::arrays::array_of;
use crate::conv::params::Layout;
use crate::plan::{Pins, total_nanos};
use crate::{Level, Options, Result};

/// The most tiles in one compute set. Only constraints come near it.
const MAX_TILES: usize = 1 << 24;
/// The positions of a first guess at a block.
const START_BLOCK: usize = 256;
/// The longest side of a block worth trying: past it, nothing stays in a core's cache.
const MAX_BLOCK_SIDE: usize = 4096;
/// A job that is shorter than this cannot repay a wider search.
const SHORT_NANOS: f64 = 300_000.0;
/// Descents end sooner in practice.
const MAX_ROUNDS: usize = 8;
/// A step changes a field by less than this factor, unless it goes to an extreme.
const STRIDE: usize = 4;

pub(crate) fn scratch_bytes(lowering: &Lowering, buffers: &Buffers) -> usize {
    if lowering.problem.is_void() { 0 } else { buffers.bytes(lowering.partition[Field::Threads]) }
}

#[derive(Clone, Copy)]
struct Candidate {
    partition: Partition,
    nanos: f64,
    bytes: usize,
}

/// What a descent minimises: the first number, then the second.
type Score<'a> = &'a dyn Fn(&Candidate) -> (usize, f64);

struct Descent<'a> {
    problem: &'a Problem,
    level: Level,
    threads: usize,
    pins: [Option<usize>; Field::ALL.len()],
}

pub(crate) fn search(problem: &Problem, options: &Options) -> Result<Lowering> {
    let mut descent = Descent {
        problem,
        level: options.level,
        threads: options.checked_threads()?,
        pins: [None; _],
    };
    let methods = Pins::read(options, |pins| {
        descent.read_pins(pins)?;
        methods(problem, options.level, pins)
    })?;
    let best = descent.within(&methods, options.memory_target());
    options.check_memory(best.bytes)?;
    Ok(Lowering::new(problem, best.partition, options.level))
}

fn methods(problem: &Problem, level: Level, pins: &mut Pins) -> Result<Vec<Method>> {
    let choices: [_; Method::ALL.len()] =
        array_of(|index| (Method::ALL[index].name(), Method::ALL[index]));
    if let Some(method) = pins.choice("method", &choices)? {
        return match method.obstacle(problem) {
            Some(need) => {
                Err(pins.refuse("method", &format!("another method: this one needs {need}")))
            }
            None => Ok(vec![method]),
        };
    }
    // Reading in place beats staging only where the terms of a sum are neighbours in memory.
    let in_place = problem.is_pointwise()
        && (problem.layout == Layout::ChannelsLast) != problem.writes_weights();
    let promising = |method: &Method| match method {
        Method::Pointwise => in_place,
        Method::Direct => !in_place,
        Method::Depthwise => problem.groups > 1,
        Method::Spatial => problem.outs < 2 * level.lanes(),
    };
    let mut methods = Vec::new();
    for method in &Method::ALL {
        if method.obstacle(problem).is_none() && promising(method) {
            methods.push(*method);
        }
    }
    Ok(methods)
}

/// 1, 2, 3, 4, 6, 8, 12, … and last `most`.
fn ladder(most: usize) -> Vec<usize> {
    let (mut values, mut value) = (Vec::new(), 1usize);
    while value < most {
        values.push(value);
        value = value.saturating_add((value + 1).next_power_of_two().div_ceil(4));
    }
    values.push(most);
    values
}

/// The first of the best.
fn lowest(candidates: &[Candidate], score: Score<'_>) -> Candidate {
    let mut best = &candidates[0];
    for next in &candidates[1..] {
        if score(next) < score(best) {
            best = next;
        }
    }
    *best
}

impl Descent<'_> {
    fn read_pins(&mut self, pins: &mut Pins) -> Result<()> {
        let mut tiles = 1usize;
        for &(field, name) in &Field::ALL {
            self.pins[field as usize] = pins.count(name, 1..=self.extent(field))?;
            if Field::PARALLEL.contains(&field) {
                tiles = tiles.saturating_mul(self.pin(field).unwrap_or(1));
            }
            if tiles > MAX_TILES {
                return Err(pins.refuse(name, &format!("at most {MAX_TILES} tiles in all")));
            }
        }
        if self.pin(Field::SerialIns) > Some(1) && self.pin(Field::SerialOuts) > Some(1) {
            return Err(
                pins.refuse("serial.in_channels", "1, since serial.out_channels is above 1")
            );
        }
        Ok(())
    }

    fn pin(&self, field: Field) -> Option<usize> {
        self.pins[field as usize]
    }

    fn extent(&self, field: Field) -> usize {
        field.extent(self.problem, self.threads)
    }

    /// The values worth trying. `frugal` adds those that only ever save memory.
    fn values(&self, field: Field, frugal: bool) -> Vec<usize> {
        let (extent, gradient) = (self.extent(field), self.problem.writes_weights());
        let for_threads = if self.threads > 1 { 8 * self.threads } else { 1 };
        match field {
            _ if self.pin(field).is_some() => Vec::new(),
            Field::SerialOuts | Field::SerialIns => Vec::new(),
            Field::Batch | Field::Positions => ladder(extent.min(for_threads)),
            Field::Ins | Field::Kernel if !gradient && !frugal => ladder(extent.min(self.threads)),
            Field::Groups | Field::Outs | Field::Ins | Field::Kernel | Field::Threads => {
                ladder(extent)
            }
            _ => {
                let mut sides = ladder(extent.min(MAX_BLOCK_SIDE));
                for side in &mut sides {
                    *side = extent.div_ceil(extent.div_ceil(*side));
                }
                sides.dedup();
                sides
            }
        }
    }

    fn evaluate(&self, partition: Partition) -> Candidate {
        let lowering = Lowering::new(self.problem, partition, self.level);
        if self.problem.is_void() {
            return Candidate { partition, nanos: 0.0, bytes: 0 };
        }
        if lowering.cuts(&lowering.slice(0)).tiles() > MAX_TILES {
            return Candidate { partition, nanos: f64::INFINITY, bytes: usize::MAX };
        }
        let buffers = Buffers::new(&lowering);
        let nanos = total_nanos(&cost::phases(&lowering, &buffers));
        Candidate { partition, nanos, bytes: scratch_bytes(&lowering, &buffers) }
    }

    /// Blocks of about `positions`, and as many tiles as `slots` can use.
    fn start(&self, method: Method, positions: usize, slots: usize) -> Partition {
        let (mut partition, mut room) = (Partition::unsplit(method), positions);
        for &field in Field::BLOCK.iter().rev() {
            partition[field] = self.extent(field).min(room);
            room /= partition[field];
        }
        partition[Field::Threads] = slots;
        partition[Field::Batch] = self.extent(Field::Batch).min(slots);
        partition[Field::Positions] =
            self.extent(Field::Positions).min(slots / partition[Field::Batch]);
        self.pinned(partition)
    }

    fn pinned(&self, mut partition: Partition) -> Partition {
        for &(field, _) in &Field::ALL {
            partition[field] = self.pin(field).unwrap_or(partition[field]);
        }
        partition
    }

    /// Other starts, since one field at a time cannot trade channels for positions, nor a block's
    /// width for its height.
    fn variations(&self, start: Partition) -> [Partition; 2] {
        let [_, columns] = start.method.arrange(Field::Groups, Field::Outs);
        let (mut narrow, mut square) = (start, start);
        let width = if start.method == Method::Depthwise { 16 } else { 64 };
        narrow[columns] = self.extent(columns).div_ceil(width);
        square[Field::BlockWidth] = start[Field::BlockWidth].min(START_BLOCK.isqrt() * 2);
        square[Field::BlockHeight] =
            self.extent(Field::BlockHeight).min(START_BLOCK / square[Field::BlockWidth]);
        [self.pinned(narrow), self.pinned(square)]
    }

    fn descend(&self, start: Partition, frugal: bool, score: Score<'_>) -> Candidate {
        let mut choices = Vec::new();
        for &(field, _) in &Field::ALL {
            choices.push((field, self.values(field, frugal)));
        }
        let (mut best, mut unchanged) = (self.evaluate(start), 0);
        for turn in 0..MAX_ROUNDS * choices.len() {
            let (field, values) = &choices[turn % choices.len()];
            let (current, now) = (best.partition, best.partition[*field]);
            for &value in values {
                let is_extreme = value == 1 || value == values[values.len() - 1];
                if value != now && (is_extreme || value.max(now) / value.min(now) < STRIDE) {
                    let mut partition = current;
                    partition[*field] = value;
                    best = lowest(&[best, self.evaluate(partition)], score);
                }
            }
            unchanged = if best.partition == current { unchanged + 1 } else { 0 };
            if unchanged == choices.len() {
                break;
            }
        }
        best
    }

    /// A frugal descent from each method's start, under each serial split that the constraints
    /// allow, from the fewest slices on.
    fn descend_serially(
        &self,
        methods: &[Method],
        [positions, slots]: [usize; 2],
        score: Score<'_>,
    ) -> Vec<Candidate> {
        let mut found = Vec::new();
        for &method in methods {
            let start = self.start(method, positions, slots);
            found.push(self.descend(start, true, score));
            let is_split = start[Field::SerialOuts] > 1 || start[Field::SerialIns] > 1;
            for &field in &[Field::SerialOuts, Field::SerialIns] {
                if is_split || self.pin(field).is_some() {
                    continue;
                }
                for &count in &ladder(self.extent(field))[1..] {
                    let mut split = start;
                    split[field] = count;
                    found.push(self.descend(split, true, score));
                }
            }
        }
        found
    }

    fn fastest(&self, methods: &[Method]) -> Candidate {
        let by_time: Score<'_> = &|candidate| (0, candidate.nanos);
        let start = |method| self.start(method, START_BLOCK, self.threads);
        let mut found = Vec::new();
        for &method in methods {
            found.push(self.descend(start(method), false, by_time));
        }
        if lowest(&found, by_time).nanos > SHORT_NANOS {
            for &method in methods {
                for &other in &self.variations(start(method)) {
                    if other != start(method) {
                        found.push(self.descend(other, false, by_time));
                    }
                }
            }
        }
        lowest(&found, by_time)
    }

    /// The fastest plan within `target` bytes or, if there is none, the smallest.
    fn within(&self, methods: &[Method], target: usize) -> Candidate {
        let fastest = self.fastest(methods);
        if fastest.bytes <= target {
            return fastest;
        }
        // The smallest plan does not depend on the target, so the least that an error reports fits.
        let by_size: Score<'_> = &|candidate| (candidate.bytes, candidate.nanos);
        let smallest = lowest(&self.descend_serially(methods, [1, 1], by_size), by_size);
        if smallest.bytes > target {
            return smallest;
        }
        let excess = |candidate: &Candidate| (candidate.bytes as f64 / target as f64).max(1.0);
        let penalised: Score<'_> = &|candidate| (0, candidate.nanos * excess(candidate).powi(2));
        let fitting: Score<'_> = &|candidate| (candidate.bytes.max(target), candidate.nanos);
        let mut near = self.descend_serially(methods, [START_BLOCK, self.threads], penalised);
        near.push(smallest);
        for candidate in &mut near {
            *candidate = self.descend(candidate.partition, true, fitting);
        }
        lowest(&near, fitting)
    }
}
