//! Widens a row of any element type and stride to `f32`, so that a kernel needs only `f32`.

use super::prelude::*;
use crate::Floats;

/// Widens `from` into the start of `to`. Panics if `to` is shorter.
pub(crate) fn read_row<I: Isa>(isa: I, from: Floats<1>, to: &mut [f32]) {
    outline!(
        isa,
        with_element!(from.element_type(), |T| match from.typed::<T>().as_slice() {
            Some(from) => isa.convert(from, to),
            None => read_strided(from, to),
        })
    );
}

#[inline(never)]
fn read_strided(from: Floats<1>, to: &mut [f32]) {
    for (index, to) in to[..from.len()].iter_mut().enumerate() {
        *to = from.get([index]);
    }
}
