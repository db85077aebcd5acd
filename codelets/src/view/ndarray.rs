//! Conversions between our views and `ndarray`'s, without copies.

use core::marker::PhantomData;

use ndarray::{ArrayView, ArrayViewMut, Dim, Dimension, ShapeBuilder};

use super::layout::Layout;
use super::{View, ViewMut};
use crate::ArgumentError;

fn layout_of<T: Copy, const N: usize>(
    start: *mut T,
    extents: &[usize],
    steps: &[isize],
) -> Result<Layout<T, N>, ArgumentError> {
    ArgumentError::check(
        extents.len() == N,
        "array",
        extents.len(),
        "as many axes as the view has",
    )?;
    let (mut shape, mut strides) = ([0; N], [0; N]);
    for axis in 0..N {
        ArgumentError::check(
            steps[axis] >= 0 || extents[axis] <= 1,
            "strides",
            steps[axis],
            "a stride that is not negative",
        )
        .map_err(|error| error.at_position(axis))?;
        (shape[axis], strides[axis]) = (extents[axis], steps[axis].unsigned_abs());
    }
    Ok(Layout { start: start.cast(), shape, strides, tag: () })
}

/// The start, shape and strides for `ndarray`, which has stricter rules for the axes that are never stepped along.
fn parts_of<T: Copy, D: Dimension, const N: usize>(
    layout: Layout<T, N>,
) -> Result<(*mut T, ndarray::StrideShape<D>), ArgumentError> {
    let count = super::layout::element_count(layout.shape.map(|extent| extent.max(1)));
    ArgumentError::check_limit("shape", count, isize::MAX as usize)?;
    let empty = layout.shape.contains(&0);
    let (mut shape, mut strides) = (D::zeros(N), D::zeros(N));
    for axis in 0..N {
        shape[axis] = layout.shape[axis];
        strides[axis] = if layout.shape[axis] > 1 { layout.strides[axis] } else { 0 };
    }
    Ok(if empty {
        (core::ptr::dangling_mut(), shape.into())
    } else {
        (layout.start.cast(), shape.strides(strides))
    })
}

macro_rules! conversions {
    ($ours:ident, $theirs:ident) => {
        /// Fails on a negative stride or a different number of axes.
        impl<'a, T: Copy, D: Dimension, const N: usize> TryFrom<$theirs<'a, T, D>>
            for $ours<'a, T, N>
        {
            type Error = ArgumentError;

            fn try_from(array: $theirs<'a, T, D>) -> Result<Self, ArgumentError> {
                Ok(Self {
                    layout: layout_of(array.as_ptr().cast_mut(), array.shape(), array.strides())?,
                    borrow: PhantomData,
                })
            }
        }

        /// Fails on an empty view whose other extents multiply past `isize::MAX`.
        impl<'a, T: Copy, const N: usize> TryFrom<$ours<'a, T, N>>
            for $theirs<'a, T, Dim<[usize; N]>>
        where
            Dim<[usize; N]>: Dimension,
        {
            type Error = ArgumentError;

            fn try_from(view: $ours<'a, T, N>) -> Result<Self, ArgumentError> {
                let (start, shape) = parts_of(view.layout)?;
                // SAFETY: the array takes over the view's borrow of the same elements, its strides
                // are not negative, and its element count fits an `isize`.
                Ok(unsafe { Self::from_shape_ptr(shape, start) })
            }
        }
    };
}

conversions!(View, ArrayView);
conversions!(ViewMut, ArrayViewMut);
