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
