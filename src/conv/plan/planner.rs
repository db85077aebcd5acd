//! The search for a partition.
//!
//! From a sensible start, it tries each field in turn and keeps whatever lowers the estimated
//! time, until nothing does. Where that needs too much memory, it searches again with a penalty on
//! the excess, under each of a few serial splits.

use super::buffers::{Buffers, MAX_ADDITIONS};
use super::cost;
use super::lowering::{CLASHING_STEP, Lowering};
use super::machine::Machine;
use super::partition::{Field, Method, Partition};
use super::problem::Problem;
use super::tiling::Tiling;
use crate::arrays::array_of;
use crate::conv::params::Layout;
use crate::plan::sizes::{product, round_up};
use crate::plan::{Pins, total_nanos};
use crate::{Error, Level, Options, Result};

/// The most tiles in one compute set. Only constraints come near it.
const MAX_TILES: usize = 1 << 24;
/// The positions of a first guess at a block.
const START_BLOCK: usize = 256;
/// The longest side of a block worth trying: past it, nothing stays in a core's cache.
const MAX_BLOCK_SIDE: usize = 4096;
/// A job that is shorter than this cannot repay a wider search.
const SHORT_NANOS: f64 = 300_000.0;
/// One that is shorter than this cannot repay any search.
const TINY_NANOS: f64 = 15_000.0;
/// The wider search leaves out a method that is this much slower than another.
const HOPELESS: f64 = 1.4;
/// The estimated slowdown under the limit that an error recommends. It promises two, and the model errs.
const RECOMMENDED_SLOWDOWN: f64 = 1.3;
/// Under a memory limit, a plan that is no more than this much slower ends the search.
const NEARLY_AS_FAST: f64 = 1.15;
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

struct Descent {
    problem: Problem,
    level: Level,
    threads: usize,
    pins: [Option<usize>; Field::ALL.len()],
}

pub(crate) fn search(problem: &Problem, options: &Options) -> Result<Lowering> {
    let mut descent = Descent {
        problem: *problem,
        level: options.level,
        threads: options.checked_threads()?,
        pins: [None; _],
    };
    let methods = Pins::read(options, |pins| descent.read_methods(pins))?;
    let mut sharing = methods.clone();
    sharing.retain(|&method| shares_weights(method, problem, options.level));
    let mut best = descent.best(if sharing.is_empty() { &methods } else { &sharing }, options);
    // Another form of the weights is better than no plan. A run without a limit has the shared one,
    // so the recommended limit stays that form's.
    if let Err(Error::MemoryLimit { least, .. }) = &mut best
        && (1..methods.len()).contains(&sharing.len())
    {
        match descent.best(&methods, options) {
            Err(Error::MemoryLimit { least: smallest, .. }) => *least = smallest,
            other => best = other,
        }
    }
    Ok(Lowering::new(problem, best?.partition, options.level))
}

/// Whether `method` reads the form of weights that plans for other sizes read too. For that, the
/// channels alone decide what the lanes hold.
fn shares_weights(method: Method, problem: &Problem, level: Level) -> bool {
    if !problem.reuses_weights || problem.is_layer || problem.groups == 1 {
        return true;
    }
    let filled = |count: usize| count as f64 / round_up(count.max(1), level.lanes()) as f64;
    (method == Method::Depthwise) == (0.6 * filled(problem.groups) > filled(problem.outs))
}

/// Whether reading the source in place beats staging it.
fn reads_in_place(problem: &Problem, level: Level) -> bool {
    let plane = product(&problem.whole().position_lens()[1..]);
    problem.is_pointwise()
        && match (problem.layout, problem.writes_weights()) {
            // The terms of a sum are neighbours in memory.
            (Layout::ChannelsLast, false) | (Layout::ChannelsFirst, true) => true,
            (Layout::ChannelsFirst, false) => {
                Machine::of(level).reads_planes && !plane.is_multiple_of(CLASHING_STEP)
            }
            (Layout::ChannelsLast, true) => false,
        }
}

/// Whether `method` can be the fastest for `problem`.
fn is_promising(method: Method, problem: &Problem, level: Level) -> bool {
    let (lanes, in_place) = (level.lanes(), reads_in_place(problem, level));
    match method {
        Method::Pointwise => in_place,
        Method::Direct => !in_place,
        Method::Depthwise => problem.groups > 1,
        Method::Spatial => problem.outs < 2 * lanes,
        Method::Broadcast => 2 * problem.outs < lanes && problem.ins >= lanes,
        Method::Winograd2 | Method::Winograd4 => problem.ins >= 8 && problem.outs >= 8,
    }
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

impl Descent {
    /// Reads all pins, and gives the methods to try. They all pose the problem with the same extents.
    fn read_methods(&mut self, pins: &mut Pins) -> Result<Vec<Method>> {
        let choices: [_; Method::ALL.len()] =
            array_of(|index| (Method::ALL[index].name(), Method::ALL[index]));
        if let Some(method) = pins.choice("method", &choices)? {
            if let Some(need) = method.obstacle(&self.problem) {
                return Err(
                    pins.refuse("method", &format!("another method: this one needs {need}"))
                );
            }
            self.problem = method.posed(&self.problem);
            self.read_pins(pins)?;
            if method.is_winograd() && self.pin(Field::Kernel) > Some(1) {
                return Err(pins.refuse("parallel.kernel", "1, since the method is Winograd's"));
            }
            return Ok(vec![method]);
        }
        self.read_pins(pins)?;
        let mut methods = Vec::new();
        for method in Method::ALL {
            let is_free = |field| self.pin(field).is_none();
            let keeps_pins = match method {
                Method::Broadcast => {
                    is_free(Field::Groups) && is_free(Field::Ins) && is_free(Field::SerialIns)
                }
                _ => !method.is_winograd() || self.pin(Field::Kernel) <= Some(1),
            };
            if keeps_pins
                && is_promising(method, &self.problem, self.level)
                && method.obstacle(&self.problem).is_none()
            {
                methods.push(method);
            }
        }
        if methods.contains(&Method::Broadcast) {
            (self.problem, methods) =
                (Method::Broadcast.posed(&self.problem), vec![Method::Broadcast]);
        }
        Ok(methods)
    }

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
        field.extent(&self.problem, self.threads)
    }

    /// The values worth trying. `frugal` adds those that only ever save memory.
    fn values(&self, method: Method, field: Field, frugal: bool) -> Vec<usize> {
        let (extent, gradient) = (self.extent(field), self.problem.writes_weights());
        let for_threads = if self.threads > 1 { 8 * self.threads } else { 1 };
        match field {
            _ if self.pin(field).is_some() => Vec::new(),
            Field::SerialOuts | Field::SerialIns => Vec::new(),
            Field::Kernel if method.is_winograd() => Vec::new(),
            Field::Batch | Field::Positions => ladder(extent.min(for_threads)),
            // The parts of a short kernel read nearly the same window.
            Field::Kernel if extent < 8 && !frugal => ladder(extent.min(self.threads)),
            Field::Ins | Field::Kernel if !gradient && !frugal => ladder(extent.min(self.threads)),
            // A tile for each panel keeps the least in the cache without cutting a panel.
            _ if field == method.arrange(Field::Groups, Field::Outs)[1] => {
                let width = Lowering::new(&self.problem, Partition::unsplit(method), self.level)
                    .panel_width;
                let (mut counts, panels) = (ladder(extent), extent.div_ceil(width));
                if let Err(place) = counts.binary_search(&panels) {
                    counts.insert(place, panels);
                }
                counts
            }
            Field::Groups | Field::Outs | Field::Ins | Field::Kernel | Field::Threads => {
                ladder(extent)
            }
            _ => {
                let [_, height, width] = Tiling::of(&self.problem, method.tile());
                let grain = match field {
                    Field::BlockHeight => height.grain(),
                    Field::BlockWidth => width.grain(),
                    _ => 1,
                };
                let grains = extent.div_ceil(grain);
                let mut sides = ladder(grains.min(MAX_BLOCK_SIDE));
                for side in &mut sides {
                    *side = (grains.div_ceil(grains.div_ceil(*side)) * grain).min(extent);
                }
                sides.dedup();
                sides
            }
        }
    }

    fn evaluate(&self, partition: Partition) -> Candidate {
        let lowering = Lowering::new(&self.problem, partition, self.level);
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
    /// width for its height. Slices keep the weights in the cache between packing and use.
    fn variations(&self, start: Partition) -> Vec<Partition> {
        let [_, columns] = start.method.arrange(Field::Groups, Field::Outs);
        let (mut narrow, mut square) = (start, start);
        let width = if start.method == Method::Depthwise { 16 } else { 64 };
        narrow[columns] = self.extent(columns).div_ceil(width);
        if columns == Field::Outs {
            narrow[Field::Groups] =
                self.extent(Field::Groups).div_ceil(width.div_ceil(self.extent(columns)));
        }
        square[Field::BlockWidth] = start[Field::BlockWidth].min(START_BLOCK.isqrt() * 2);
        square[Field::BlockHeight] =
            self.extent(Field::BlockHeight).min(START_BLOCK / square[Field::BlockWidth]);
        let (problem, mut starts) = (&self.problem, vec![self.pinned(narrow), self.pinned(square)]);
        let is_pinned = self.pin(Field::SerialOuts).or(self.pin(Field::SerialIns)).is_some();
        if !problem.reuses_weights && !problem.writes_weights() && !is_pinned {
            let lowering = Lowering::new(problem, start, self.level);
            let packed = product(&lowering.packed_shape(&problem.whole()));
            let slices = (packed as f64 / Machine::of(self.level).cache * 2.0) as usize;
            let by_ins = slices.min(problem.ins.div_ceil(16)).min(MAX_ADDITIONS);
            let by_outs = slices.min(problem.outs.div_ceil(lowering.panel_width));
            // Each slice passes over the whole source or the whole result, so fewer may be better.
            for (field, count) in [
                (Field::SerialOuts, by_outs),
                (Field::SerialOuts, by_outs / 4),
                (Field::SerialIns, by_ins),
                (Field::SerialIns, by_ins / 4),
            ] {
                if slices > 2 && count > 1 {
                    let mut sliced = start;
                    sliced[field] = count;
                    starts.push(sliced);
                }
            }
        }
        starts
    }

    fn descend(&self, start: Partition, frugal: bool, score: Score<'_>) -> Candidate {
        let mut choices = Vec::new();
        for &(field, _) in &Field::ALL {
            choices.push((field, self.values(start.method, field, frugal)));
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

    /// The fastest plan with one of `methods` that fits the memory limit.
    fn best(&self, methods: &[Method], options: &Options) -> Result<Candidate> {
        let (fastest, target) = (self.fastest(methods), options.memory_target());
        let best =
            if fastest.bytes <= target { fastest } else { self.within(methods, &fastest, target) };
        options.check_memory(best.bytes).map_err(|mut error| {
            if let Error::MemoryLimit { recommended, .. } = &mut error {
                *recommended = self.recommended_limit(methods, &best, &fastest);
            }
            error
        })?;
        Ok(best)
    }

    fn fastest(&self, methods: &[Method]) -> Candidate {
        let by_time: Score<'_> = &|candidate| (0, candidate.nanos);
        let start = |method: Method| {
            self.start(method, START_BLOCK * method.tile().results(), self.threads)
        };
        let mut found = Vec::new();
        for &method in methods {
            found.push(self.evaluate(self.start(method, MAX_BLOCK_SIDE, 1)));
        }
        if lowest(&found, by_time).nanos < TINY_NANOS {
            return lowest(&found, by_time);
        }
        for (index, &method) in methods.iter().enumerate() {
            found[index] = self.descend(start(method), false, by_time);
        }
        let best = lowest(&found, by_time).nanos;
        for (index, &method) in methods.iter().enumerate() {
            for &other in &self.variations(start(method)) {
                if best > SHORT_NANOS
                    && found[index].nanos < HOPELESS * best
                    && other != start(method)
                {
                    found.push(self.descend(other, false, by_time));
                }
            }
        }
        lowest(&found, by_time)
    }

    /// A small limit under which the plan is not much slower than the `fastest`.
    fn recommended_limit(
        &self,
        methods: &[Method],
        smallest: &Candidate,
        fastest: &Candidate,
    ) -> Option<usize> {
        let (mut tight, mut ample) = (smallest.bytes, fastest.bytes);
        while ample / 2 > tight {
            let middle = (tight as f64 * ample as f64).sqrt() as usize;
            let nanos = self.fitting(methods, smallest, middle).nanos;
            *if nanos <= RECOMMENDED_SLOWDOWN * fastest.nanos { &mut ample } else { &mut tight } =
                middle;
        }
        (ample <= isize::MAX as usize).then_some(ample.max(smallest.bytes))
    }

    /// A plan near the `fastest` that is within `target` bytes, if a short search finds one.
    fn shrunk(&self, fastest: &Candidate, target: usize) -> Candidate {
        let fitting: Score<'_> = &|candidate| (candidate.bytes.max(target), candidate.nanos);
        let (start, mut found) =
            (fastest.partition, vec![self.descend(fastest.partition, true, fitting)]);
        for (field, other) in
            [(Field::SerialOuts, Field::SerialIns), (Field::SerialIns, Field::SerialOuts)]
        {
            if self.pin(field).is_none() && start[other] == 1 {
                let (mut split, factor) =
                    (start, fastest.bytes.div_ceil(target.max(1)).saturating_mul(2));
                split[field] = start[field].saturating_mul(factor).min(self.extent(field));
                found.push(self.descend(split, true, fitting));
            }
        }
        lowest(&found, fitting)
    }

    /// The fastest plan within `target` bytes or, if there is none, the smallest.
    fn within(&self, methods: &[Method], fastest: &Candidate, target: usize) -> Candidate {
        let near = self.shrunk(fastest, target);
        if near.bytes <= target && near.nanos <= NEARLY_AS_FAST * fastest.nanos {
            return near;
        }
        // The smallest plan does not depend on the target, so the least that an error reports fits.
        let by_size: Score<'_> = &|candidate| (candidate.bytes, candidate.nanos);
        let smallest = lowest(&self.descend_serially(methods, [1, 1], by_size), by_size);
        if smallest.bytes > target { smallest } else { self.fitting(methods, &smallest, target) }
    }

    /// The fastest plan within `target` bytes, which the `smallest` is.
    fn fitting(&self, methods: &[Method], smallest: &Candidate, target: usize) -> Candidate {
        let excess = |candidate: &Candidate| (candidate.bytes as f64 / target as f64).max(1.0);
        let penalised: Score<'_> = &|candidate| (0, candidate.nanos * excess(candidate).powi(2));
        let fitting: Score<'_> = &|candidate| (candidate.bytes.max(target), candidate.nanos);
        let mut near = self.descend_serially(methods, [START_BLOCK, self.threads], penalised);
        near.push(*smallest);
        for candidate in &mut near {
            *candidate = self.descend(candidate.partition, true, fitting);
        }
        lowest(&near, fitting)
    }
}
