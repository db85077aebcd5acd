//! The address arithmetic that both kinds of view share.

use core::ops::Range;

use crate::ArgumentError;

/// What a view can hold: any `Copy` type, or [`AnyFloat`](super::AnyFloat). It is sealed.
pub trait Item: Stored {}

impl<T: Stored> Item for T {}

/// Unnameable outside this crate, which seals [`Item`].
pub trait Stored {
    /// What a view must remember to know its elements' size.
    type Tag: Copy + core::fmt::Debug;
    fn size(tag: Self::Tag) -> usize;
}

impl<T: Copy> Stored for T {
    type Tag = ();

    #[inline]
    fn size((): ()) -> usize {
        size_of::<T>()
    }
}

/// A pointer with extents and strides, the latter in elements.
///
/// Invariant: every index within the shape names an aligned element of one allocation. Each method
/// gives a subset of those elements, and no element twice unless `self` held it twice.
pub(super) struct Layout<T: Item, const N: usize> {
    pub(super) start: *mut u8,
    pub(super) shape: [usize; N],
    pub(super) strides: [usize; N],
    pub(super) tag: T::Tag,
}

impl<T: Item, const N: usize> Copy for Layout<T, N> {}

impl<T: Item, const N: usize> Clone for Layout<T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

/// The strides of a row-major array without gaps.
#[inline]
fn dense_strides<const N: usize>(shape: [usize; N]) -> [usize; N] {
    let mut strides = [1usize; N];
    for axis in (1..N).rev() {
        strides[axis - 1] = strides[axis].saturating_mul(shape[axis]);
    }
    strides
}

#[inline]
pub(super) fn element_count<const N: usize>(shape: [usize; N]) -> usize {
    let mut count = 1usize;
    for axis in 0..N {
        count = count.saturating_mul(shape[axis]);
    }
    count
}

/// Checks that the elements lie within the first `len`.
fn check_span(len: usize, shape: &[usize], strides: &[usize]) -> Result<(), ArgumentError> {
    let (mut count, mut span) = (1usize, 1usize);
    for (&extent, &stride) in shape.iter().zip(strides) {
        count = count.saturating_mul(extent);
        span = span.saturating_add(extent.saturating_sub(1).saturating_mul(stride));
    }
    // Zero strides let a short slice claim any number of elements.
    ArgumentError::check_limit("shape", count, isize::MAX as usize)?;
    ArgumentError::check_length("data", len, if count == 0 { 0 } else { span })
}

/// Refuses strides unless each one steps over all that the smaller ones reach.
fn check_disjoint(shape: &[usize], strides: &[usize]) -> Result<(), ArgumentError> {
    if shape.contains(&0) {
        return Ok(());
    }
    for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
        let inner =
            (0..shape.len()).filter(|&other| (strides[other], other) < (strides[axis], axis));
        let reach: usize = inner.map(|other| (shape[other] - 1) * strides[other]).sum();
        let expected = "strides under which no elements overlap";
        ArgumentError::check(strides[axis] > reach, "strides", strides[axis], expected)
            .map_err(|error| error.at_position(axis))?;
    }
    Ok(())
}

impl<T: Copy, const N: usize> Layout<T, N> {
    /// Checks that `shape`, in row-major order, has exactly the `len` elements that begin at `start`.
    #[inline]
    pub(super) fn filling(
        start: *mut T,
        len: usize,
        shape: [usize; N],
    ) -> Result<Self, ArgumentError> {
        ArgumentError::check_shape("data", [len], [element_count(shape)])?;
        ArgumentError::check_limit("shape", len, isize::MAX as usize)?;
        Ok(Self { start: start.cast(), shape, strides: dense_strides(shape), tag: () })
    }

    /// Checks that the elements lie within the `len` that begin at `start`.
    #[inline]
    pub(super) fn new(
        start: *mut T,
        len: usize,
        shape: [usize; N],
        strides: [usize; N],
    ) -> Result<Self, ArgumentError> {
        check_span(len, &shape, &strides)?;
        Ok(Self { start: start.cast(), shape, strides, tag: () })
    }
}

impl<T: Item, const N: usize> Layout<T, N> {
    #[inline]
    pub(super) fn check_disjoint(self) -> Result<Self, ArgumentError> {
        check_disjoint(&self.shape, &self.strides).map(|()| self)
    }

    /// Wrapping, because an empty view's strides are unchecked. Such a pointer is never read.
    #[inline]
    fn advanced(self, steps: usize, axis: usize) -> *mut u8 {
        self.start
            .wrapping_add(steps.wrapping_mul(self.strides[axis]).wrapping_mul(T::size(self.tag)))
    }

    #[inline]
    #[track_caller]
    pub(super) fn slice(mut self, axis: usize, range: Range<usize>) -> Self {
        assert!(
            range.start <= range.end && range.end <= self.shape[axis],
            "the range lies outside the view"
        );
        self.start = self.advanced(range.start, axis);
        self.shape[axis] = range.end - range.start;
        self
    }

    #[inline]
    #[track_caller]
    pub(super) fn region(mut self, ranges: [Range<usize>; N]) -> Self {
        for axis in 0..N {
            self = self.slice(axis, ranges[axis].clone());
        }
        self
    }

    #[inline]
    #[track_caller]
    pub(super) fn step_by(mut self, axis: usize, step: usize) -> Self {
        self.shape[axis] = self.shape[axis].div_ceil(step);
        self.strides[axis] = self.strides[axis].saturating_mul(step);
        self
    }

    #[inline]
    #[track_caller]
    pub(super) fn index_axis<const M: usize>(self, axis: usize, index: usize) -> Layout<T, M> {
        const { assert!(M + 1 == N, "indexing removes one axis") };
        assert!(index < self.shape[axis], "the index lies outside the view");
        let (mut shape, mut strides) = ([0; M], [0; M]);
        for kept in 0..M {
            let source = kept + usize::from(kept >= axis);
            (shape[kept], strides[kept]) = (self.shape[source], self.strides[source]);
        }
        Layout { start: self.advanced(index, axis), shape, strides, tag: self.tag }
    }

    #[inline]
    #[track_caller]
    pub(super) fn insert_axes<const M: usize>(self, at: usize) -> Layout<T, M> {
        const { assert!(M >= N, "inserting removes no axis") };
        assert!(at <= N, "the position lies outside the view");
        let (mut shape, mut strides) = ([1; M], [1; M]);
        for axis in 0..N {
            let target = if axis < at { axis } else { axis + M - N };
            (shape[target], strides[target]) = (self.shape[axis], self.strides[axis]);
        }
        Layout { start: self.start, shape, strides, tag: self.tag }
    }

    #[inline]
    #[track_caller]
    pub(super) fn split_axis<const M: usize>(
        self,
        axis: usize,
        [outer, inner]: [usize; 2],
    ) -> Layout<T, M> {
        const { assert!(M == N + 1, "splitting adds one axis") };
        assert!(
            outer.checked_mul(inner) == Some(self.shape[axis]),
            "the factors do not give the extent"
        );
        let mut split = self.insert_axes::<M>(axis);
        (split.shape[axis], split.shape[axis + 1]) = (outer, inner);
        split.strides[axis] = self.strides[axis].saturating_mul(inner);
        split
    }

    #[inline(always)]
    #[track_caller]
    pub(super) fn permute(self, axes: [usize; N]) -> Self {
        let (mut permuted, mut is_taken) = (self, [false; N]);
        for axis in 0..N {
            let source = axes[axis];
            assert!(source < N && !is_taken[source], "the axes are not a permutation");
            is_taken[source] = true;
            (permuted.shape[axis], permuted.strides[axis]) =
                (self.shape[source], self.strides[source]);
        }
        permuted
    }

    /// The address of an element, which the invariant makes valid.
    #[inline]
    #[track_caller]
    pub(super) fn element(mut self, index: [usize; N]) -> *mut u8 {
        for axis in 0..N {
            assert!(index[axis] < self.shape[axis], "the index lies outside the view");
            self.start = self.advanced(index[axis], axis);
        }
        self.start
    }

    #[inline]
    pub(super) fn has_dense_rows(self) -> bool {
        N == 0 || self.strides[N - 1] == 1 || self.shape[N - 1] <= 1 || self.shape.contains(&0)
    }
}

impl<T: Copy, const N: usize> Layout<T, N> {
    /// The elements as one slice, if they are in row-major order without gaps.
    #[inline]
    pub(super) fn dense(self) -> Option<*mut [T]> {
        if self.shape.contains(&0) {
            return Some(core::ptr::slice_from_raw_parts_mut(core::ptr::dangling_mut(), 0));
        }
        let mut len = 1;
        for axis in (0..N).rev() {
            if self.shape[axis] > 1 && self.strides[axis] != len {
                return None;
            }
            len *= self.shape[axis];
        }
        Some(core::ptr::slice_from_raw_parts_mut(self.start.cast(), len))
    }
}

/// The methods that `View` and `ViewMut` have in common, on their field `layout`.
macro_rules! view_methods {
    ($view:ident) => {
        impl<'a, T: Item, const N: usize> $view<'a, T, N> {
            /// The extent of each axis.
            #[inline]
            pub fn shape(&self) -> [usize; N] {
                self.layout.shape
            }

            /// The distance between neighbours along each axis, in elements.
            #[inline]
            pub fn strides(&self) -> [usize; N] {
                self.layout.strides
            }

            /// The number of elements.
            #[inline]
            pub fn len(&self) -> usize {
                super::layout::element_count(self.layout.shape)
            }

            /// Whether some axis has extent zero.
            #[inline]
            pub fn is_empty(&self) -> bool {
                self.layout.shape.contains(&0)
            }

            /// Whether neighbours along the last axis are neighbours in memory.
            #[inline]
            pub fn has_dense_rows(&self) -> bool {
                self.layout.has_dense_rows()
            }

            /// The part within `range` along `axis`. Panics if that lies outside the view.
            #[inline]
            #[track_caller]
            pub fn slice(self, axis: usize, range: Range<usize>) -> Self {
                $view { layout: self.layout.slice(axis, range), borrow: PhantomData }
            }

            /// The part within one range per axis. Panics if that lies outside the view.
            #[inline]
            #[track_caller]
            pub fn region(self, ranges: [Range<usize>; N]) -> Self {
                $view { layout: self.layout.region(ranges), borrow: PhantomData }
            }

            /// The parts before and from `index` along `axis`. Panics if that is past the extent.
            #[inline]
            #[track_caller]
            pub fn split_at(self, axis: usize, index: usize) -> (Self, Self) {
                let (before, after) = (0..index, index..self.layout.shape[axis]);
                let part =
                    |range| $view { layout: self.layout.slice(axis, range), borrow: PhantomData };
                (part(before), part(after))
            }

            /// Every `step`-th element along `axis`. Panics if `step` is zero.
            #[inline]
            #[track_caller]
            pub fn step_by(self, axis: usize, step: usize) -> Self {
                $view { layout: self.layout.step_by(axis, step), borrow: PhantomData }
            }

            /// The part at `index` along `axis`, without that axis. Panics if that lies outside the view.
            #[inline]
            #[track_caller]
            pub fn index_axis<const M: usize>(self, axis: usize, index: usize) -> $view<'a, T, M> {
                $view { layout: self.layout.index_axis(axis, index), borrow: PhantomData }
            }

            /// The same elements with `M − N` axes of extent one before axis `at`. Panics if `at > N`.
            #[inline]
            #[track_caller]
            pub fn insert_axes<const M: usize>(self, at: usize) -> $view<'a, T, M> {
                $view { layout: self.layout.insert_axes(at), borrow: PhantomData }
            }

            /// The same elements with `axis` as two axes, `[outer, inner]`. Panics unless their product is its extent.
            #[inline]
            #[track_caller]
            pub fn split_axis<const M: usize>(
                self,
                axis: usize,
                extents: [usize; 2],
            ) -> $view<'a, T, M> {
                $view { layout: self.layout.split_axis(axis, extents), borrow: PhantomData }
            }

            /// The view whose axis `i` is axis `axes[i]` of this one. Panics unless that is a permutation.
            #[inline]
            #[track_caller]
            pub fn permute(self, axes: [usize; N]) -> Self {
                $view { layout: self.layout.permute(axes), borrow: PhantomData }
            }
        }

        impl<T: Copy, const N: usize> core::ops::Index<[usize; N]> for $view<'_, T, N> {
            type Output = T;

            #[inline]
            #[track_caller]
            fn index(&self, index: [usize; N]) -> &T {
                // SAFETY: `element` checks the index, and the view borrows that element.
                unsafe { &*self.layout.element(index).cast() }
            }
        }

        impl<T: Item, const N: usize> core::fmt::Debug for $view<'_, T, N> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_struct(stringify!($view))
                    .field("shape", &self.shape())
                    .field("strides", &self.strides())
                    .finish()
            }
        }
    };
}

pub(super) use view_methods;
