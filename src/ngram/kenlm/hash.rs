//! The two hash functions that the format fixes.

/// Austin Appleby's MurmurHash64A, with seed 0.
pub(super) fn of_spelling(spelling: &[u8]) -> u64 {
    const MULTIPLIER: u64 = 0xc6a4_a793_5bd1_e995;
    let stir = |value: u64| value ^ (value >> 47);
    let (blocks, tail) = spelling.as_chunks::<8>();
    let mut hash = (spelling.len() as u64).wrapping_mul(MULTIPLIER);
    for &block in blocks {
        let block = stir(u64::from_le_bytes(block).wrapping_mul(MULTIPLIER));
        hash = (hash ^ block.wrapping_mul(MULTIPLIER)).wrapping_mul(MULTIPLIER);
    }
    if !tail.is_empty() {
        let tail = tail.iter().rev().fold(0, |block, &byte| block << 8 | u64::from(byte));
        hash = (hash ^ tail).wrapping_mul(MULTIPLIER);
    }
    stir(stir(hash).wrapping_mul(MULTIPLIER))
}

/// The key of the n-gram that has `earlier` before the one with `key`. A 1-gram's key is its word.
#[inline]
pub(super) fn with_earlier(key: u64, earlier: u32) -> u64 {
    key.wrapping_mul(8_978_948_897_894_561_157)
        ^ (u64::from(earlier) + 1).wrapping_mul(17_894_857_484_156_487_943)
}
