//! Views whose element type is a run-time value, so that calls on them compile once, here.

use core::marker::PhantomData;

use super::layout::{Layout, Stored};
use super::{View, ViewMut};
use crate::{Element, ElementType};

/// Stands for any [`Element`] type in a view.
#[derive(Debug)]
pub enum AnyFloat {}

impl Stored for AnyFloat {
    type Tag = ElementType;

    #[inline(always)]
    fn size(tag: ElementType) -> usize {
        tag.size()
    }
}

/// A view of `f32`, `f16` or `bf16`. Any such [`View`] converts into it.
pub type Floats<'a, const N: usize> = View<'a, AnyFloat, N>;

/// A mutable view of `f32`, `f16` or `bf16`. Any such [`ViewMut`] converts into it.
pub type FloatsMut<'a, const N: usize> = ViewMut<'a, AnyFloat, N>;

macro_rules! erasure {
    ($view:ident) => {
        impl<'a, T: Element, const N: usize> From<$view<'a, T, N>> for $view<'a, AnyFloat, N> {
            #[inline(always)]
            fn from(view: $view<'a, T, N>) -> Self {
                let Layout { start, shape, strides, .. } = view.layout;
                Self { layout: Layout { start, shape, strides, tag: T::TYPE }, borrow: PhantomData }
            }
        }

        impl<'a, const N: usize> $view<'a, AnyFloat, N> {
            /// The type of the elements.
            #[inline(always)]
            pub fn element_type(&self) -> ElementType {
                self.layout.tag
            }

            /// The typed view, if the elements are of type `T`.
            #[inline(always)]
            pub fn downcast<T: Element>(self) -> Option<$view<'a, T, N>> {
                let Layout { start, shape, strides, tag } = self.layout;
                (tag == T::TYPE).then_some($view {
                    layout: Layout { start, shape, strides, tag: () },
                    borrow: PhantomData,
                })
            }

            /// The typed view, within `with_element!` on the view's own type.
            #[inline(always)]
            pub(crate) fn typed<T: Element>(self) -> $view<'a, T, N> {
                self.downcast().expect("the element type was matched")
            }
        }
    };
}

erasure!(View);
erasure!(ViewMut);

impl<'a, T: Element> From<&'a [T]> for Floats<'a, 1> {
    #[inline]
    fn from(values: &'a [T]) -> Self {
        View::<T, 1>::from(values).into()
    }
}

impl<'a, T: Element> From<&'a mut [T]> for FloatsMut<'a, 1> {
    #[inline]
    fn from(values: &'a mut [T]) -> Self {
        ViewMut::<T, 1>::from(values).into()
    }
}

impl<const N: usize> Floats<'_, N> {
    /// The address of the first element. An empty view's must not be read.
    #[inline]
    #[allow(dead_code, reason = "only some operations use it")]
    pub(crate) fn as_bytes_ptr(&self) -> *const u8 {
        self.layout.start
    }

    /// One element, widened. Panics if it lies outside the view.
    #[inline]
    #[track_caller]
    pub fn get(&self, index: [usize; N]) -> f32 {
        with_element!(self.element_type(), |T| self.typed::<T>()[index].widen())
    }
}

impl<const N: usize> FloatsMut<'_, N> {
    /// Rounds `value` into one element. Panics if it lies outside the view.
    #[inline]
    #[track_caller]
    pub fn set(&mut self, index: [usize; N], value: f32) {
        with_element!(self.element_type(), |T| self.reborrow().typed::<T>()[index] =
            T::narrow(value));
    }
}

impl FloatsMut<'_, 2> {
    /// Rounds `value` into every element.
    pub fn fill(&mut self, value: f32) {
        with_element!(self.element_type(), |T| {
            let (mut view, value) = (self.reborrow().typed::<T>(), T::narrow(value));
            for row in 0..if view.is_empty() { 0 } else { view.shape()[0] } {
                if view.has_dense_rows() {
                    view.row_mut(row).fill(value);
                } else {
                    (0..view.shape()[1]).for_each(|column| view[[row, column]] = value);
                }
            }
        });
    }
}
