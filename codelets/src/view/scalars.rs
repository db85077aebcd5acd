//! Views of the types that one-hot and iota write, with the type as a run-time value.

use core::marker::PhantomData;

use super::ViewMut;
use super::layout::{Layout, Stored};
use crate::encode::{Scalar, ScalarType};

/// Stands for any [`Scalar`] type in a view.
#[derive(Debug)]
pub enum AnyScalar {}

impl Stored for AnyScalar {
    type Tag = ScalarType;

    #[inline]
    fn size(tag: ScalarType) -> usize {
        tag.size()
    }
}

/// A mutable view of any [`Scalar`] type, so that calls on it compile once.
///
/// Slices and views of up to three axes convert into it. Missing last axes have extent one.
pub type ScalarsMut<'a> = ViewMut<'a, AnyScalar, 3>;

impl<'a, T: Scalar, const N: usize> From<ViewMut<'a, T, N>> for ScalarsMut<'a> {
    #[inline]
    fn from(view: ViewMut<'a, T, N>) -> Self {
        let Layout { start, shape, strides, .. } = view.layout.insert_axes(N);
        Self { layout: Layout { start, shape, strides, tag: T::TYPE }, borrow: PhantomData }
    }
}

impl<'a, T: Scalar> From<&'a mut [T]> for ScalarsMut<'a> {
    #[inline]
    fn from(values: &'a mut [T]) -> Self {
        ViewMut::<T, 1>::from(values).into()
    }
}

impl<'a> ScalarsMut<'a> {
    /// The type of the elements.
    #[inline]
    pub fn scalar_type(&self) -> ScalarType {
        self.layout.tag
    }

    /// The elements' bits. Every pattern is a value of every scalar type, so they can be written
    /// freely. Panics unless `B` has the elements' size.
    #[inline]
    pub(crate) fn bits<B: bytemuck::Pod>(self) -> ViewMut<'a, B, 3> {
        let Layout { start, shape, strides, tag } = self.layout;
        assert!(size_of::<B>() == tag.size() && start.cast::<B>().is_aligned());
        ViewMut { layout: Layout { start, shape, strides, tag: () }, borrow: PhantomData }
    }
}
