//! The order in which a batch's items are handed out.

/// An item's work, and then its number.
pub(crate) type Ranked = [u64; 2];

/// Lists the items `0..order.len()` by falling `work`, and those with equal work by number.
///
/// It is a heap sort, since the standard library's sort takes half a second to compile.
pub(crate) fn longest_first(order: &mut [Ranked], work: &dyn Fn(usize) -> u64) {
    let mut is_sorted = true;
    for item in 0..order.len() {
        order[item] = [work(item), item as u64];
        is_sorted &= item == 0 || order[item - 1][0] >= order[item][0];
    }
    if is_sorted {
        return;
    }
    for root in (0..order.len() / 2).rev() {
        sift_down(order, root);
    }
    for end in (1..order.len()).rev() {
        order.swap(0, end);
        sift_down(&mut order[..end], 0);
    }
}

/// The tile for a ticket, such that each of `slots` threads tends to walk a run of tiles of its own.
///
/// Neighbouring items share cache lines and prefetched ones, which two cores would pass back and forth.
pub(crate) fn spread(ticket: usize, tiles: usize, slots: usize) -> usize {
    let run = ticket % slots;
    run * (tiles / slots) + run.min(tiles % slots) + ticket / slots
}

/// The root of the heap is the item that comes last.
fn sift_down(heap: &mut [Ranked], mut parent: usize) {
    let lateness = |[work, item]: Ranked| u128::from(!work) << 64 | u128::from(item);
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
    #[test]
    fn spread_tickets_reach_every_tile_once() {
        for (tiles, slots) in (0..20).flat_map(|tiles| (1..7).map(move |slots| (tiles, slots))) {
            let mut reached = Vec::from_iter((0..tiles).map(|at| super::spread(at, tiles, slots)));
            reached.sort();
            assert!(reached.into_iter().eq(0..tiles));
        }
        assert_eq!([0, 1, 2, 3].map(|ticket| super::spread(ticket, 8, 2)), [0, 4, 1, 5]);
    }

    #[test]
    fn items_come_by_falling_work_and_then_by_number() {
        for (len, step) in (0..40).flat_map(|len| [0, 1, 5, 12].map(|step| (len, step))) {
            let work = |item: usize| (item * step % 13) as u64;
            let (mut order, mut expected) = (vec![[0; 2]; len], Vec::from_iter(0..len));
            super::longest_first(&mut order, &work);
            expected.sort_by_key(|&item| std::cmp::Reverse(work(item)));
            assert!(order.iter().map(|entry| entry[1] as usize).eq(expected));
        }
    }
}
