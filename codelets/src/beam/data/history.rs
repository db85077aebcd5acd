//! The tokens of all beams, as a tree that grows at its end and is compacted now and then.

use super::memory::plain_words;

/// The record of the empty prefix. It is its own predecessor.
pub(crate) const ROOT: u32 = 0;

/// One token of one or more beams. It comes after its predecessor, in memory and in time.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Record {
    pub previous: u32,
    pub token: u32,
    /// Modulo 2³², since a stream can be longer.
    pub frame: u32,
    pub log_prob: f32,
}

impl Record {
    /// Records with different stamps differ.
    #[inline(always)]
    pub fn stamp(&self) -> u32 {
        self.frame ^ self.token.rotate_left(16)
    }
}

/// Where a beam ends in the history, and which other beam begins it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Link {
    /// The record of the last token.
    pub node: u32,
    /// The tokens that are not yet committed.
    pub length: u32,
    pub last: u32,
    /// A beam, or the number that stands for none.
    pub ancestor: u32,
    /// The token that follows the ancestor's.
    pub branch: u32,
    /// The [stamp](Record::stamp) of the first token that is not yet committed.
    pub first: u32,
}

/// Which of [`BLOCK`] records are alive, and how many are before them.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
struct Marks {
    alive: u32,
    before: u32,
}

plain_words!(Record: 4, Link: 6, Marks: 2);

const BLOCK: usize = u32::BITS as usize;
const RECORD_WORDS: usize = size_of::<Record>() / 4;
const BLOCK_WORDS: usize = BLOCK * RECORD_WORDS + size_of::<Marks>() / 4;
pub(crate) const MAX_RECORDS: usize = i32::MAX as usize / BLOCK * BLOCK;

/// How far a history has come.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub len: usize,
    /// The records below this have outlived a collection.
    old: usize,
    /// What the last full collection left.
    pub held: usize,
}

impl Extent {
    pub const EMPTY: Self = Self { len: 1, old: 1, held: 1 };

    /// The words at the start of the history's memory that are in use.
    pub fn words(&self) -> usize {
        self.len * RECORD_WORDS
    }
}

#[derive(Debug)]
pub(crate) struct History<'a> {
    pub records: &'a mut [Record],
    marks: &'a mut [Marks],
    pub extent: Extent,
}

impl<'a> History<'a> {
    /// The words that hold so many records, up to [`MAX_RECORDS`].
    pub fn words(records: usize) -> usize {
        records.div_ceil(BLOCK).saturating_mul(BLOCK_WORDS)
    }

    /// The records that so many words hold.
    pub fn capacity(words: usize) -> usize {
        (words / BLOCK_WORDS * BLOCK).min(MAX_RECORDS)
    }

    pub fn over(memory: &'a mut [u32], extent: Extent) -> Self {
        let capacity = Self::capacity(memory.len());
        let (records, marks) =
            memory[..Self::words(capacity)].split_at_mut(capacity * RECORD_WORDS);
        Self {
            records: bytemuck::cast_slice_mut(records),
            marks: bytemuck::cast_slice_mut(marks),
            extent,
        }
    }

    #[inline(always)]
    pub fn room(&self) -> usize {
        self.records.len() - self.extent.len
    }

    #[inline(always)]
    pub fn push(&mut self, record: Record) -> u32 {
        let node = self.extent.len;
        self.records[node] = record;
        self.extent.len += 1;
        node as u32
    }

    #[inline(always)]
    pub fn record(&self, node: u32) -> Record {
        self.records[node as usize]
    }

    /// The record `steps` before `node`.
    pub fn back(&self, node: u32, steps: u32) -> u32 {
        (0..steps).fold(node, |node, _| self.record(node).previous)
    }

    /// Whether so many records are young that a collection pays.
    #[inline(always)]
    pub fn is_due(&self, width: usize) -> bool {
        self.extent.len - self.extent.old > (64 * width).max(4096)
    }

    /// Frees the records that no beam reaches. Most die young, so it visits the old ones only when
    /// they have doubled, or if `fully`: that keeps the work per record constant.
    #[inline(never)]
    pub fn collect(&mut self, beams: &mut [Link], fully: bool) {
        let fully = fully || self.extent.old > 2 * self.extent.held;
        let start = if fully { 1 } else { self.extent.old };
        let marks = &mut self.marks[..(self.extent.len - start).div_ceil(BLOCK)];
        marks.fill(Marks::default());
        for beam in &*beams {
            let mut node = beam.node as usize;
            while let Some(young) = node.checked_sub(start) {
                let (alive, bit) = (&mut marks[young / BLOCK].alive, 1 << (young % BLOCK));
                if *alive & bit != 0 {
                    break;
                }
                *alive |= bit;
                node = self.records[node].previous as usize;
            }
        }

        let mut end = start;
        for block in 0..marks.len() {
            marks[block].before = end as u32;
            let mut alive = marks[block].alive;
            while alive != 0 {
                let record = self.records[start + block * BLOCK + alive.trailing_zeros() as usize];
                self.records[end] =
                    Record { previous: moved(marks, start, record.previous), ..record };
                (alive, end) = (alive & (alive - 1), end + 1);
            }
        }
        for beam in beams {
            beam.node = moved(marks, start, beam.node);
        }
        self.extent =
            Extent { len: end, old: end, held: if fully { end } else { self.extent.held } };
    }
}

/// Where a collection from `start` on puts a living record.
#[inline(always)]
fn moved(marks: &[Marks], start: usize, node: u32) -> u32 {
    (node as usize).checked_sub(start).map_or(node, |young| {
        let Marks { alive, before } = marks[young / BLOCK];
        before + (alive & ((1 << (young % BLOCK)) - 1)).count_ones()
    })
}
