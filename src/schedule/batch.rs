//! Orders the items of a batch, longest first, and deals them to the tiles of a compute set.

use std::ops::Range;

use super::{Arena, ScratchSize, Set, Task, TileResult};

/// The items of a batch. An item's *rank* is its place in the order of falling work.
pub(crate) struct Items<'a> {
    by_rank: &'a [u64],
    starts: &'a [usize],
    /// Whether no item has more work than another, so that their order is free.
    is_uniform: bool,
}

/// Which items a tile takes.
#[derive(Clone, Copy)]
pub(crate) enum Dealing {
    /// One at a time to each tile in turn, like cards.
    InTurn,
    /// So many neighbours to each tile or, if `sharing` is above one, to so many tiles together.
    Runs { items: usize, sharing: usize },
}

/// One tile's work on one item.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub item: usize,
    /// The item's place among those that are being dealt.
    pub place: usize,
    /// Which of the tiles that share the item this is.
    pub share: usize,
}

impl<'a> Items<'a> {
    /// The scratch for so many items.
    pub(crate) fn size(count: usize) -> ScratchSize {
        ScratchSize::default().with::<[u64; 2]>(count).with::<usize>(count)
    }

    /// `len` gives an item's length in some array that holds one item after another.
    pub(crate) fn new(
        arena: &mut Arena<'a>,
        count: usize,
        work: &dyn Fn(usize) -> u64,
        len: &dyn Fn(usize) -> usize,
    ) -> Self {
        let (by_rank, works) = arena.take::<u64>(2 * count).split_at_mut(count);
        let (starts, mut start) = (arena.take(count), 0usize);
        for item in 0..count {
            (by_rank[item], works[item], starts[item]) = (item as u64, work(item), start);
            start = start.saturating_add(len(item));
        }
        if !works.is_sorted_by(|earlier, later| earlier >= later) {
            sort(by_rank, works);
        }
        Self { by_rank, starts, is_uniform: works.iter().all(|&work| work == works[0]) }
    }

    pub(crate) fn count(&self) -> usize {
        self.starts.len()
    }

    /// The item with this rank.
    pub(crate) fn at(&self, rank: usize) -> usize {
        self.by_rank[rank] as usize
    }

    /// The sum of the lengths of the items before this one.
    pub(crate) fn start(&self, item: usize) -> usize {
        self.starts[item]
    }

    /// Calls `work` for each of the items with these ranks, in the slot of the tile that takes it.
    pub(crate) fn run(
        &self,
        set: &mut Set,
        ranks: Range<usize>,
        dealing: Dealing,
        work: &(dyn Fn(Turn, &mut Task) -> TileResult + Sync),
    ) -> TileResult {
        let (count, tiles, threads) = (ranks.len(), set.tiles, set.threads());
        set.each(&|mut task| {
            let (places, step, share) = match dealing {
                Dealing::InTurn => (task.tile..count, tiles, 0),
                Dealing::Runs { items, sharing } => {
                    let is_free = self.is_uniform && sharing == 1;
                    let run = if is_free {
                        spread(task.tile, tiles, threads)
                    } else {
                        task.tile / sharing
                    };
                    (run * items..count.min((run + 1) * items), 1, task.tile % sharing)
                }
            };
            for place in places.step_by(step) {
                work(Turn { item: self.at(ranks.start + place), place, share }, &mut task)?;
            }
            Ok(())
        })
    }
}

/// The run of items for a tile, such that each of `threads` tends to walk neighbouring runs.
///
/// Neighbouring items share cache lines and prefetched ones, which two cores would pass back and forth.
fn spread(tile: usize, tiles: usize, threads: usize) -> usize {
    let thread = tile % threads;
    thread * (tiles / threads) + thread.min(tiles % threads) + tile / threads
}

/// Sorts items by falling work, and those with equal work by number.
///
/// It is a heap sort, since the standard library's sort takes half a second to compile.
fn sort(items: &mut [u64], works: &[u64]) {
    for root in (0..items.len() / 2).rev() {
        sift_down(items, root, works);
    }
    for end in (1..items.len()).rev() {
        items.swap(0, end);
        sift_down(&mut items[..end], 0, works);
    }
}

/// The root of the heap is the item that comes last.
fn sift_down(heap: &mut [u64], mut parent: usize, works: &[u64]) {
    let lateness = |item: u64| u128::from(!works[item as usize]) << 64 | u128::from(item);
    while 2 * parent + 1 < heap.len() {
        let (left, right) = (2 * parent + 1, (2 * parent + 2).min(heap.len() - 1));
        let child = left + usize::from(lateness(heap[right]) > lateness(heap[left]));
        if lateness(heap[child]) < lateness(heap[parent]) {
            return;
        }
        heap.swap(parent, child);
        parent = child;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spread_tiles_reach_every_run_once() {
        for (tiles, threads) in
            (0..20).flat_map(|tiles| (1..7).map(move |threads| (tiles, threads)))
        {
            let mut reached = Vec::from_iter((0..tiles).map(|at| spread(at, tiles, threads)));
            reached.sort();
            assert!(reached.into_iter().eq(0..tiles));
        }
        assert_eq!([0, 1, 2, 3].map(|tile| spread(tile, 8, 2)), [0, 4, 1, 5]);
    }

    #[test]
    fn items_come_by_falling_work_and_then_by_number() {
        for (len, step) in (0..40).flat_map(|len| [0, 1, 5, 12].map(|step| (len, step))) {
            let work = |item: usize| (item * step % 13) as u64;
            let (mut scratch, mut expected) =
                (vec![0; Items::size(len).total()], Vec::from_iter(0..len));
            let items = Items::new(&mut Arena::new(&mut scratch), len, &work, &|_| 3);
            expected.sort_by_key(|&item| std::cmp::Reverse(work(item)));
            assert!((0..len).map(|rank| items.at(rank)).eq(expected));
            assert!((0..len).all(|item| items.start(item) == 3 * item));
        }
    }
}
