//! Read-only views.

use core::marker::PhantomData;
use core::ops::Range;

use super::layout::{Item, Layout, element_count, view_methods};
use crate::ArgumentError;

/// A borrowed `N`-dimensional array with strides.
///
/// ```
/// use tilekit_codelets::View;
///
/// let matrix = View::new(&[1, 2, 3, 4, 5, 6], [2, 3])?;
/// assert_eq!(matrix.permute([1, 0])[[2, 0]], 3);
/// # Ok::<(), tilekit_codelets::ArgumentError>(())
/// ```
pub struct View<'a, T: Item, const N: usize> {
    pub(super) layout: Layout<T, N>,
    pub(super) borrow: PhantomData<&'a T>,
}

// SAFETY: a view is a shared borrow of its elements.
unsafe impl<T: Item + Sync, const N: usize> Send for View<'_, T, N> {}
// SAFETY: a view is a shared borrow of its elements.
unsafe impl<T: Item + Sync, const N: usize> Sync for View<'_, T, N> {}

impl<T: Item, const N: usize> Copy for View<'_, T, N> {}

impl<T: Item, const N: usize> Clone for View<'_, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

view_methods!(View);

impl<T: Item, const N: usize> View<'_, T, N> {
    /// The view with its axes of extent one repeated to fill `shape`. Panics if another axis differs,
    /// or past `isize::MAX` elements.
    #[inline]
    #[track_caller]
    pub fn broadcast(mut self, shape: [usize; N]) -> Self {
        assert!(element_count(shape) <= isize::MAX as usize, "the view would be too large");
        for axis in 0..N {
            if self.layout.shape[axis] != shape[axis] {
                assert!(self.layout.shape[axis] == 1, "only an axis of extent one can repeat");
                (self.layout.shape[axis], self.layout.strides[axis]) = (shape[axis], 0);
            }
        }
        self
    }
}

#[cfg(feature = "lu")]
impl<'a, T: Item, const N: usize> View<'a, T, N> {
    /// The address of the first element and the bytes of each. An empty view's must not be read.
    #[inline(always)]
    pub(crate) fn bytes(&self) -> (*const u8, usize) {
        (self.layout.start, T::size(self.layout.tag))
    }

    /// # Safety
    /// The elements must be of type `S`.
    #[inline(always)]
    pub(crate) unsafe fn cast<S: Copy>(self) -> View<'a, S, N> {
        let Layout { start, shape, strides, .. } = self.layout;
        View { layout: Layout { start, shape, strides, tag: () }, borrow: PhantomData }
    }
}

impl<'a, T: Copy, const N: usize> View<'a, T, N> {
    /// Views all of `data` in row-major order.
    ///
    /// # Errors
    /// If the length of `data` is not the product of `shape`.
    #[inline]
    pub fn new(data: &'a [T], shape: [usize; N]) -> Result<Self, ArgumentError> {
        let layout = Layout::filling(data.as_ptr().cast_mut(), data.len(), shape)?;
        Ok(Self { layout, borrow: PhantomData })
    }

    /// Views `data` with strides in elements. They may overlap or be zero.
    ///
    /// # Errors
    /// If an element would lie outside `data`.
    #[inline]
    pub fn strided(
        data: &'a [T],
        shape: [usize; N],
        strides: [usize; N],
    ) -> Result<Self, ArgumentError> {
        Ok(Self {
            layout: Layout::new(data.as_ptr().cast_mut(), data.len(), shape, strides)?,
            borrow: PhantomData,
        })
    }

    /// The elements, if they are in row-major order without gaps.
    #[inline(always)]
    pub fn as_slice(self) -> Option<&'a [T]> {
        // SAFETY: the slice holds exactly the elements that the view borrows.
        self.layout.dense().map(|slice| unsafe { &*slice })
    }

    /// The address of the first element. An empty view's must not be read.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const T {
        self.layout.start.cast()
    }
}

impl<'a, T: Copy> View<'a, T, 2> {
    /// One row. Panics if it lies outside the view, or unless the view [has dense rows](Self::has_dense_rows).
    #[inline(always)]
    #[track_caller]
    pub fn row(self, index: usize) -> &'a [T] {
        self.index_axis::<1>(0, index).as_slice().expect("the view's rows have gaps")
    }
}

impl<'a, T: Copy> From<&'a [T]> for View<'a, T, 1> {
    #[inline]
    fn from(data: &'a [T]) -> Self {
        let layout = Layout {
            start: data.as_ptr().cast_mut().cast(),
            shape: [data.len()],
            strides: [1],
            tag: (),
        };
        Self { layout, borrow: PhantomData }
    }
}
