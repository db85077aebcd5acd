//! Transposes squares of up to one vector each way, between memory and registers.

use super::prelude::*;

/// The transpose of `LANES` lines of `LANES` elements.
///
/// # Safety
/// The lines must be readable.
#[inline(always)]
pub(crate) unsafe fn read_square<I: Memory, T: Storage>(
    isa: I,
    from: *const T,
    stride: isize,
) -> [I::Float; MAX_LANES] {
    let mut square = [isa.zero(); MAX_LANES];
    for line in 0..I::LANES {
        // SAFETY: the caller vouches for the line.
        square[line] = unsafe { isa.read(from.offset(line as isize * stride)) };
    }
    isa.transpose(&mut square);
    square
}

/// The transpose of `count` lines of `len` elements, padded with zeros.
///
/// It stands out of line, as does [`write_lines`]: partial accesses are long code for rare work.
///
/// # Safety
/// The lines must be readable, and neither number may be past `LANES`.
pub(crate) unsafe fn read_partial_square<I: Memory, T: Storage>(
    isa: I,
    (from, stride): (*const T, isize),
    [count, len]: [usize; 2],
    square: &mut [I::Float; MAX_LANES],
) {
    outline!(isa, {
        for line in 0..I::LANES {
            square[line] = isa.zero();
        }
        for line in 0..count {
            // SAFETY: the caller vouches for the line, and the square has a vector for it.
            unsafe {
                *square.get_unchecked_mut(line) =
                    isa.read_partial(from.offset(line as isize * stride), len)
            };
        }
        isa.transpose(square);
    })
}

/// Writes the first `len` lanes of each of `lines`.
///
/// # Safety
/// The lines must be writable, and `len` may not be past `LANES`.
pub(crate) unsafe fn write_lines<I: Memory, T: Storage>(
    isa: I,
    (to, stride): (*mut T, isize),
    lines: &[I::Float],
    len: usize,
) {
    outline!(isa, {
        for line in 0..lines.len() {
            // SAFETY: the caller vouches for the line.
            unsafe { isa.write_partial(to.offset(line as isize * stride), lines[line], len) };
        }
    })
}
