//! Moves a row of any element type and stride to or from `f32`, so that a kernel needs only `f32`.

use super::prelude::*;
use crate::{Floats, FloatsMut};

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

/// Rounds the start of `from` into `to`. Panics if `from` is shorter.
pub(crate) fn write_row<I: Isa>(isa: I, from: &[f32], mut to: FloatsMut<1>) {
    let from = &from[..to.len()];
    outline!(
        isa,
        with_element!(to.element_type(), |T| match to.reborrow().typed::<T>().into_slice() {
            Some(to) => isa.convert(from, to),
            None => write_strided(from, to),
        })
    );
}

#[inline(never)]
fn read_strided(from: Floats<1>, to: &mut [f32]) {
    for (index, to) in to[..from.len()].iter_mut().enumerate() {
        *to = from.get([index]);
    }
}

#[inline(never)]
fn write_strided(from: &[f32], mut to: FloatsMut<1>) {
    for (index, &from) in from.iter().enumerate() {
        to.set([index], from);
    }
}
