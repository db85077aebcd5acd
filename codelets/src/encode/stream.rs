//! Writes large outputs past the cache, which saves reading each line before it is overwritten.

use bytemuck::{Pod, cast_slice_mut};

use crate::simd::prelude::*;

/// An output this large pushes itself out of a last-level cache, so it may as well bypass it.
pub const BYPASS_BYTES: usize = 24 << 20;

/// Streamed memory starts and ends at a multiple of this many bytes: a cache line.
pub(super) const LINE: usize = 64;

const MAX_PIECE: usize = 2048;

pub(super) fn stream_fill<T: Pod>(level: Level, values: &mut [T], value: T) {
    let (head, rest) = values.split_at_mut(values.as_ptr().align_offset(LINE).min(values.len()));
    let (lines, tail) = rest.split_at_mut(size_of_val(rest) / LINE * LINE / size_of::<T>());
    head.fill(value);
    tail.fill(value);
    if !lines.is_empty() {
        stream(level, cast_slice_mut(lines), MAX_PIECE, &|_, to| cast_slice_mut(to).fill(value));
    }
}

/// Makes all of `to` from pieces. `produce` fills a buffer with the bytes from an offset on; it gets
/// at most `piece` bytes, and both are multiples of [`LINE`].
///
/// Panics unless `to` is whole lines.
#[inline(never)]
pub(super) fn stream(
    level: Level,
    to: &mut [u8],
    piece: usize,
    produce: &dyn Fn(usize, &mut [u8]),
) {
    #[repr(align(64))]
    struct Buffer([u8; MAX_PIECE]);

    assert!([to.as_ptr().addr(), to.len(), piece].iter().all(|bytes| bytes.is_multiple_of(LINE)));
    let mut buffer = Buffer([0; _]);
    dispatch!(level, |isa| stream_pieces(isa, to, &mut buffer.0[..piece], produce));
}

#[inline(always)]
fn stream_pieces<I: Isa>(
    isa: I,
    to: &mut [u8],
    buffer: &mut [u8],
    produce: &dyn Fn(usize, &mut [u8]),
) {
    /// Also fences if `produce` panics, before anything else can touch the memory.
    struct Fence<I: Isa>(I);
    impl<I: Isa> Drop for Fence<I> {
        #[inline(always)]
        fn drop(&mut self) {
            self.0.stream_fence();
        }
    }

    let _fence = Fence(isa);
    for offset in (0..to.len()).step_by(buffer.len()) {
        let len = buffer.len().min(to.len() - offset);
        produce(offset, &mut buffer[..len]);
        let (from, to) = (buffer.as_ptr().cast::<f32>(), to[offset..].as_mut_ptr().cast::<f32>());
        for vector in 0..len / 4 / I::LANES {
            let at = vector * I::LANES;
            // SAFETY: the vector lies within the first `len` bytes of both slices. Both start on a
            // line, whose size is a multiple of a vector's.
            unsafe { isa.stream_f32(to.add(at), isa.read_f32(from.add(at))) };
        }
    }
}
