//! Mutable views.

use core::marker::PhantomData;
use core::ops::{IndexMut, Range};

use super::View;
use super::layout::{Item, Layout, view_methods};
use crate::ArgumentError;

/// A mutably borrowed `N`-dimensional array with strides. No two indices name one element.
///
/// Methods that narrow the view consume it; call [`reborrow`](Self::reborrow) first to keep it.
pub struct ViewMut<'a, T: Item, const N: usize> {
    pub(super) layout: Layout<T, N>,
    pub(super) borrow: PhantomData<&'a mut T>,
}

// SAFETY: a mutable view is an exclusive borrow of its elements.
unsafe impl<T: Item + Send, const N: usize> Send for ViewMut<'_, T, N> {}
// SAFETY: the safe methods that take `&self` only read.
unsafe impl<T: Item + Sync, const N: usize> Sync for ViewMut<'_, T, N> {}

view_methods!(ViewMut);

impl<'a, T: Item, const N: usize> ViewMut<'a, T, N> {
    /// The same view for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> ViewMut<'_, T, N> {
        ViewMut { layout: self.layout, borrow: PhantomData }
    }

    /// The same elements, read-only.
    #[inline(always)]
    pub fn as_view(&self) -> View<'_, T, N> {
        View { layout: self.layout, borrow: PhantomData }
    }

    /// Gives up writing.
    #[inline(always)]
    pub fn into_view(self) -> View<'a, T, N> {
        View { layout: self.layout, borrow: PhantomData }
    }

    /// A part of the view, through a shared reference. Panics if it lies outside the view.
    ///
    /// # Safety
    /// While the result lives, nothing else may write its elements, nor read those that it writes.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    pub unsafe fn region_unchecked(&self, ranges: [Range<usize>; N]) -> ViewMut<'_, T, N> {
        ViewMut { layout: self.layout.region(ranges), borrow: PhantomData }
    }
}

impl<'a, T: Copy, const N: usize> ViewMut<'a, T, N> {
    /// Views all of `data` in row-major order.
    ///
    /// # Errors
    /// If the length of `data` is not the product of `shape`.
    #[inline]
    pub fn new(data: &'a mut [T], shape: [usize; N]) -> Result<Self, ArgumentError> {
        Ok(Self {
            layout: Layout::filling(data.as_mut_ptr(), data.len(), shape)?,
            borrow: PhantomData,
        })
    }

    /// Views `data` with strides in elements.
    ///
    /// # Errors
    /// If an element would lie outside `data`, or a stride does not step over all that the smaller
    /// strides reach, so that elements could overlap.
    #[inline]
    pub fn strided(
        data: &'a mut [T],
        shape: [usize; N],
        strides: [usize; N],
    ) -> Result<Self, ArgumentError> {
        let layout =
            Layout::new(data.as_mut_ptr(), data.len(), shape, strides)?.check_disjoint()?;
        Ok(Self { layout, borrow: PhantomData })
    }

    /// The elements, if they are in row-major order without gaps.
    #[inline(always)]
    pub fn into_slice(self) -> Option<&'a mut [T]> {
        // SAFETY: the slice holds exactly the elements that the view borrowed exclusively.
        self.layout.dense().map(|slice| unsafe { &mut *slice })
    }

    /// The address of the first element. An empty view's must not be used.
    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut T {
        self.layout.start.cast()
    }
}

impl<T: Copy> ViewMut<'_, T, 2> {
    /// One row. Panics if it lies outside the view, or unless the view [has dense rows](Self::has_dense_rows).
    #[inline(always)]
    #[track_caller]
    pub fn row_mut(&mut self, index: usize) -> &mut [T] {
        self.reborrow().index_axis::<1>(0, index).into_slice().expect("the view's rows have gaps")
    }
}

impl<T: Copy, const N: usize> IndexMut<[usize; N]> for ViewMut<'_, T, N> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        // SAFETY: `element` checks the index, and the view borrows that element exclusively.
        unsafe { &mut *self.layout.element(index).cast() }
    }
}

impl<'a, T: Copy> From<&'a mut [T]> for ViewMut<'a, T, 1> {
    #[inline]
    fn from(data: &'a mut [T]) -> Self {
        let layout =
            Layout { start: data.as_mut_ptr().cast(), shape: [data.len()], strides: [1], tag: () };
        Self { layout, borrow: PhantomData }
    }
}
