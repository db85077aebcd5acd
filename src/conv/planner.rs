//! The search for a partition.
//!
//! From a sensible start, it tries each field in turn and keeps whatever lowers the estimated
//! time, until nothing does. Where that needs too much memory, it searches again with a penalty on
//! the excess, under each of a few serial splits.

use super::buffers::Buffers;
use super::cost::Cost;
use super::lowering::Lowering;
use super::params::Layout;
use super::partition::{Field, Method, Partition};
use super::problem::Problem;
use crate::sizes::product;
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

pub(super) fn scratch_bytes(lowering: &Lowering, buffers: &Buffers) -> usize {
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

struct Search<'a> {
    problem: &'a Problem,
    level: Level,
    threads: usize,
    pins: [Option<usize>; Field::ALL.len()],
}

pub(super) fn search(problem: &Problem, options: &Options) -> Result<Lowering> {
    let names: Vec<_> = Field::ALL.iter().map(|&(_, name)| name).chain(["method"]).collect();
    let threads = options.check(&names)?;
    let mut search = Search { problem, level: options.level, threads, pins: [None; _] };
    for (field, name) in Field::ALL {
        search.pins[field as usize] = options.pinned_count(name, 1..=search.extent(field))?;
    }
    if search.pin(Field::SerialIns) > Some(1) && search.pin(Field::SerialOuts) > Some(1) {
        return Err(options.refuse("serial.in_channels", "1, since serial.out_channels is above 1"));
    }
    let mut tiles = 1usize;
    for (field, name) in &Field::ALL[..Field::SerialOuts as usize] {
        tiles = tiles.saturating_mul(search.pin(*field).unwrap_or(1));
        if tiles > MAX_TILES {
            return Err(options.refuse(name, &format!("at most {MAX_TILES} tiles in all")));
        }
    }
    let methods = methods(problem, options)?;
    let best = search.within(&methods, options.memory_target());
    options.check_memory(best.bytes)?;
    Ok(Lowering::new(problem, best.partition, options.level))
}

fn methods(problem: &Problem, options: &Options) -> Result<Vec<Method>> {
    let choices = Method::ALL.map(|method| (method.name(), method));
    if let Some(method) = options.pinned_choice("method", &choices)? {
        return match method.obstacle(problem) {
            Some(need) => {
                Err(options.refuse("method", &format!("another method: this one needs {need}")))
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
        Method::Spatial => problem.outs < 2 * options.level.lanes(),
    };
    Ok(Method::ALL
        .into_iter()
        .filter(|method| method.obstacle(problem).is_none())
        .filter(promising)
        .collect())
}

/// 1, 2, 3, 4, 6, 8, 12, … and last `most`.
fn ladder(most: usize) -> impl Iterator<Item = usize> {
    let next = |&value: &usize| value.checked_add((value + 1).next_power_of_two().div_ceil(4));
    std::iter::successors(Some(1), next).take_while(move |&value| value < most).chain([most])
}

fn lowest(candidates: impl IntoIterator<Item = Candidate>, score: Score<'_>) -> Candidate {
    let better = |best: Candidate, next| if score(&next) < score(&best) { next } else { best };
    candidates.into_iter().reduce(better).expect("there is a candidate")
}

impl Search<'_> {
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
        let mut values: Vec<_> = match field {
            _ if self.pin(field).is_some() => Vec::new(),
            Field::SerialOuts | Field::SerialIns => Vec::new(),
            Field::Batch | Field::Positions => ladder(extent.min(for_threads)).collect(),
            Field::Ins | Field::Kernel if !gradient && !frugal => {
                ladder(extent.min(self.threads)).collect()
            }
            Field::Groups | Field::Outs | Field::Ins | Field::Kernel | Field::Threads => {
                ladder(extent).collect()
            }
            _ => ladder(extent.min(MAX_BLOCK_SIDE))
                .map(|side| extent.div_ceil(extent.div_ceil(side)))
                .collect(),
        };
        values.dedup();
        values
    }

    fn evaluate(&self, partition: Partition) -> Candidate {
        let lowering = Lowering::new(self.problem, partition, self.level);
        if self.problem.is_void() {
            return Candidate { partition, nanos: 0.0, bytes: 0 };
        }
        if product(&lowering.cuts(&lowering.slice(0)).counts) > MAX_TILES {
            return Candidate { partition, nanos: f64::INFINITY, bytes: usize::MAX };
        }
        let buffers = Buffers::new(&lowering);
        let nanos = Cost::new(&lowering, &buffers).nanos();
        Candidate { partition, nanos, bytes: scratch_bytes(&lowering, &buffers) }
    }

    /// Blocks of about `positions`, and as many tiles as `slots` can use.
    fn start(&self, method: Method, positions: usize, slots: usize) -> Partition {
        let (mut partition, mut room) = (Partition::unsplit(method), positions);
        for field in Field::BLOCK.into_iter().rev() {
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
        for (field, _) in Field::ALL {
            partition[field] = self.pin(field).unwrap_or(partition[field]);
        }
        partition
    }

    /// Other starts, since one field at a time cannot trade channels for positions, nor a block's
    /// width for its height.
    fn variations(&self, start: Partition) -> impl Iterator<Item = Partition> {
        let [_, columns] = start.method.arrange(Field::Groups, Field::Outs);
        let (mut narrow, mut square) = (start, start);
        let width = if start.method == Method::Depthwise { 16 } else { 64 };
        narrow[columns] = self.extent(columns).div_ceil(width);
        square[Field::BlockWidth] = start[Field::BlockWidth].min(START_BLOCK.isqrt() * 2);
        square[Field::BlockHeight] =
            self.extent(Field::BlockHeight).min(START_BLOCK / square[Field::BlockWidth]);
        [narrow, square]
            .map(|other| self.pinned(other))
            .into_iter()
            .filter(move |&other| other != start)
    }

    fn descend(&self, start: Partition, frugal: bool, score: Score<'_>) -> Candidate {
        let choices = Field::ALL.map(|(field, _)| (field, self.values(field, frugal)));
        let mut best = self.evaluate(start);
        let mut unchanged = 0;
        for (field, values) in choices.iter().cycle().take(MAX_ROUNDS * choices.len()) {
            let (current, now) = (best.partition, best.partition[*field]);
            let near = |&&value: &&usize| {
                value.max(now) / value.min(now) < STRIDE
                    || value == 1
                    || Some(&value) == values.last()
            };
            let others = values.iter().filter(near).filter(|&&value| value != now).map(|&value| {
                let mut partition = current;
                partition[*field] = value;
                self.evaluate(partition)
            });
            best = lowest([best].into_iter().chain(others), score);
            unchanged = if best.partition == current { unchanged + 1 } else { 0 };
            if unchanged == choices.len() {
                break;
            }
        }
        best
    }

    /// The serial splits of `start` that the constraints allow, from the fewest slices on.
    fn serial_splits(&self, start: Partition) -> Vec<Partition> {
        let mut splits = vec![start];
        if start[Field::SerialOuts] == 1 && start[Field::SerialIns] == 1 {
            let free = [Field::SerialOuts, Field::SerialIns]
                .into_iter()
                .filter(|&field| self.pin(field).is_none());
            for field in free {
                splits.extend(ladder(self.extent(field)).skip(1).map(|count| {
                    let mut split = start;
                    split[field] = count;
                    split
                }));
            }
        }
        splits
    }

    /// The fastest plan within `target` bytes or, if there is none, the smallest.
    fn within(&self, methods: &[Method], target: usize) -> Candidate {
        let by_time: Score<'_> = &|candidate| (0, candidate.nanos);
        let starts = methods.iter().map(|&method| self.start(method, START_BLOCK, self.threads));
        let fastest =
            lowest(starts.clone().map(|start| self.descend(start, false, by_time)), by_time);
        let others = starts
            .clone()
            .filter(|_| fastest.nanos > SHORT_NANOS)
            .flat_map(|start| self.variations(start));
        let fastest = lowest(
            [fastest].into_iter().chain(others.map(|start| self.descend(start, false, by_time))),
            by_time,
        );
        if fastest.bytes <= target {
            return fastest;
        }
        // The smallest plan does not depend on the target, so the least that an error reports fits.
        let by_size: Score<'_> = &|candidate| (candidate.bytes, candidate.nanos);
        let small = methods.iter().flat_map(|&method| self.serial_splits(self.start(method, 1, 1)));
        let smallest = lowest(small.map(|start| self.descend(start, true, by_size)), by_size);
        if smallest.bytes > target {
            return smallest;
        }
        let excess = |candidate: &Candidate| (candidate.bytes as f64 / target as f64).max(1.0);
        let penalised: Score<'_> = &|candidate| (0, candidate.nanos * excess(candidate).powi(2));
        let fitting: Score<'_> = &|candidate| (candidate.bytes.max(target), candidate.nanos);
        let splits = starts.flat_map(|start| self.serial_splits(start));
        let near = splits.map(|start| self.descend(start, true, penalised).partition);
        lowest(
            near.chain([smallest.partition]).map(|near| self.descend(near, true, fitting)),
            fitting,
        )
    }
}
