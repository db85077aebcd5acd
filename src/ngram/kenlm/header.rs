//! The start of a binary, which says how the rest is laid out.

use super::bytes::Sections;
use crate::ngram::error::{Cause, excerpt};
use crate::ngram::model::Model;

const VERSIONED: &[u8] = b"mmap lm http://kheafield.com/code format version ";
const UNFINISHED: &[u8] = b"mmap lm http://kheafield.com/code incomplete";

/// After the first line come known numbers, which show the writer's byte order and alignment.
const SAMPLES_AT: u64 = 56;
const SAMPLES: [u32; 8] =
    [0, 1f32.to_bits(), (-0.5f32).to_bits(), 1, u32::MAX, 0, /* a 64-bit 1: */ 1, 0];

const ORDER_AT: u64 = 88;
const SLOTS_PER_ENTRY_AT: u64 = 92;
const STRUCTURE_AT: u64 = 96;
const HAS_SPELLINGS_AT: u64 = 100;
const STRUCTURE_VERSION_AT: u64 = 104;
const COUNTS_AT: u64 = 108;

/// Far above any real count, and low enough that no size in bits overflows.
const MAX_COUNT: u64 = 1 << 48;

#[derive(Clone, Copy)]
pub(super) enum Structure {
    Probing { has_rest_costs: bool },
    Trie { is_quantised: bool, has_short_pointers: bool },
}

pub(super) struct Header {
    pub structure: Structure,
    /// Of the n-grams of each order. There are at least two orders.
    pub counts: Vec<u64>,
    /// For hash tables.
    pub slots_per_entry: f32,
    pub has_spellings: bool,
}

impl Header {
    pub fn read(sections: &mut Sections<'_>) -> Result<Self, Cause> {
        let image = sections.image;
        check_first_line(image.0)?;
        sections.take(COUNTS_AT, 1, "header")?;
        let samples = [0, 1, 2, 3, 4, 5, 6, 7].map(|index| image.u32(SAMPLES_AT + 4 * index));
        if samples[1] == SAMPLES[1].swap_bytes() {
            return Err(Cause::KenlmVariant("from a big-endian machine".into()));
        } else if samples[..5] == SAMPLES[..5] && samples[5] == 1 {
            // The 64-bit number is not aligned.
            return Err(Cause::KenlmVariant("in the old layout of 32-bit machines".into()));
        } else if samples != SAMPLES {
            return Err(Cause::Damaged("the test values in its header are wrong".into()));
        }

        let structure = match image.u32(STRUCTURE_AT) {
            code @ 0..=1 => Structure::Probing { has_rest_costs: code == 1 },
            code @ 2..=5 => {
                Structure::Trie { is_quantised: code % 2 == 1, has_short_pointers: code >= 4 }
            }
            code => return Err(Cause::KenlmVariant(format!("with data structure number {code}"))),
        };
        let version = image.u32(STRUCTURE_VERSION_AT);
        match structure {
            Structure::Probing { .. } => check_version("probing tables", version, 0)?,
            Structure::Trie { .. } => check_version("trie", version, 1)?,
        }

        let order = u64::from(image.u8(ORDER_AT));
        if order < 2 {
            return Err(Cause::Damaged(format!("its order is {order}")));
        } else if order > Model::MAX_ORDER as u64 {
            return Err(Cause::Limit { what: "orders", limit: Model::MAX_ORDER as u64 });
        }
        sections.take((COUNTS_AT + 8 * order).next_multiple_of(8) - COUNTS_AT, 1, "header")?;
        let counts = Vec::from_iter((0..order).map(|index| image.u64(COUNTS_AT + 8 * index)));
        if !(1..u64::from(u32::MAX) - 1).contains(&counts[0])
            || counts.iter().any(|&count| count > MAX_COUNT)
        {
            return Err(Cause::Damaged(format!("its counts of n-grams are {counts:?}")));
        }
        Ok(Self {
            structure,
            counts,
            slots_per_entry: image.f32(SLOTS_PER_ENTRY_AT),
            has_spellings: image.u8(HAS_SPELLINGS_AT) != 0,
        })
    }
}

fn check_first_line(bytes: &[u8]) -> Result<(), Cause> {
    let start = &bytes[..bytes.len().min(SAMPLES_AT as usize)];
    let line = start.split(|&byte| byte == b'\n').next().unwrap_or_default();
    match line.strip_prefix(VERSIONED) {
        Some(b"5") => Ok(()),
        Some(b"5\r") => Err(Cause::Damaged("a transfer as text has changed its line ends".into())),
        Some(version) if line.len() < start.len() => Err(Cause::KenlmVariant(format!(
            "of format version {}",
            excerpt(version).escape_debug()
        ))),
        _ if line.starts_with(UNFINISHED) => Err(Cause::KenlmBinary),
        _ => Err(Cause::Damaged("its first line names no version".into())),
    }
}

/// The parts of a file have versions of their own.
pub(super) fn check_version(part: &str, found: u32, known: u32) -> Result<(), Cause> {
    if found == known {
        return Ok(());
    }
    Err(Cause::KenlmVariant(format!("with version {found} of the {part}")))
}
