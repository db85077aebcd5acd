//! The class indices of a one-hot encoding, and what becomes of one that names no class.

use core::ops::Range;

use bytemuck::must_cast_slice;
use num_traits::AsPrimitive;

use crate::{ArgumentError, View};

/// The index that gives an all-off row without an error. So do −1 and `u64::MAX`.
pub const MASKED_LABEL: u32 = u32::MAX;

/// What to do with an index that is not masked and names no class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum OutOfRange {
    /// Refuse the call, and name the first such index and its position.
    #[default]
    Error,
    /// Give it an all-off row.
    AllOff,
    /// As in ONNX: −1 is the last class, and so on down to the first. Others give an all-off row.
    Wrap,
}

mod sealed {
    use super::{Indices, View};

    // No trait of `num-traits` is a bound here: its methods would clash with a generic caller's own.
    pub trait Sealed: Copy {
        fn erase(view: View<'_, Self, 1>) -> Indices<'_>;
    }
}

/// An index type: any primitive integer of up to 64 bits.
pub trait Index: sealed::Sealed {}

/// Indices of any [`Index`] type, in row-major order. Slices and one-axis views convert into it.
#[derive(Clone, Copy, Debug)]
pub struct Indices<'a>(Typed<'a>);

macro_rules! indices {
    ($($tag:ident $type:ident),*) => {
        #[derive(Clone, Copy, Debug)]
        enum Typed<'a> {
            $($tag(View<'a, $type, 1>)),*
        }

        $(
            impl Index for $type {}

            impl sealed::Sealed for $type {
                fn erase(view: View<'_, Self, 1>) -> Indices<'_> {
                    Indices(Typed::$tag(view))
                }
            }
        )*

        impl Indices<'_> {
            /// The number of indices.
            pub fn len(&self) -> usize {
                match self.0 { $(Typed::$tag(view) => view.len()),* }
            }

            /// The indices in `range`. Panics if it lies outside them.
            #[must_use]
            pub fn slice(self, range: Range<usize>) -> Self {
                Self(match self.0 { $(Typed::$tag(view) => Typed::$tag(view.slice(0, range))),* })
            }

            fn get(&self, position: usize) -> i128 {
                match self.0 { $(Typed::$tag(view) => view[[position]].as_()),* }
            }

            /// Sets each of `mapped` to `map` of an index, from position `start` on.
            #[inline(always)]
            fn map(&self, start: usize, mapped: &mut [u32], map: impl Fn(i128) -> u32) {
                match self.slice(start..start + mapped.len()).0 {
                    $(Typed::$tag(view) => map_view(view, mapped, map)),*
                }
            }
        }
    };
}

indices!(U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32, U64 u64, I64 i64, Usize usize, Isize isize);

#[inline(always)]
fn map_view<T: AsPrimitive<i128>>(
    view: View<'_, T, 1>,
    mapped: &mut [u32],
    map: impl Fn(i128) -> u32,
) {
    if let Some(dense) = view.as_slice() {
        for (to, index) in mapped.iter_mut().zip(dense) {
            *to = map(index.as_());
        }
    } else {
        for (position, to) in mapped.iter_mut().enumerate() {
            *to = map(view[[position]].as_());
        }
    }
}

/// The indices that are looked at in one go.
pub(super) const BATCH: usize = 1024;

impl Indices<'_> {
    /// Whether there is no index.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Applies [`OutOfRange::Error`], for a caller that checks once and then encodes in parts.
    ///
    /// # Errors
    /// If an index is neither masked nor below `classes`, or `classes` is above `u32::MAX`.
    pub fn check(&self, classes: usize) -> Result<(), ArgumentError> {
        let classes = check_classes(classes)?;
        let mut buffer = [0; BATCH];
        for start in (0..self.len()).step_by(BATCH) {
            let buffer = &mut buffer[..BATCH.min(self.len() - start)];
            let found = self.classes(start, classes, false, buffer);
            if found.iter().fold(0, |bad, &class| bad | u32::from(class >= classes)) == 0 {
                continue;
            }
            for (position, _) in (start..).zip(found).filter(|&(_, &class)| class >= classes) {
                let index = self.get(position);
                if ![-1, MASKED_LABEL.into(), u64::MAX.into()].contains(&index) {
                    let expected = "a class number below the count of classes, or the masked label";
                    return Err(
                        ArgumentError::value("indices", index, expected).at_position(position)
                    );
                }
            }
        }
        Ok(())
    }

    /// The class of each index from `start` on, as many as `buffer` holds. An index that has none
    /// gets `classes` or more.
    #[inline(never)]
    pub(super) fn classes<'s>(
        &'s self,
        start: usize,
        classes: u32,
        wrap: bool,
        buffer: &'s mut [u32],
    ) -> &'s [u32] {
        let ready = match self.0 {
            Typed::U32(view) => view.as_slice(),
            Typed::I32(view) if !wrap && classes <= 1 << 31 => view.as_slice().map(must_cast_slice),
            _ => None,
        };
        if let Some(ready) = ready {
            return &ready[start..][..buffer.len()];
        }
        let turn = if wrap { classes.into() } else { 0 };
        self.map(start, buffer, |index| {
            (if index < 0 { index + turn } else { index }).try_into().unwrap_or(MASKED_LABEL)
        });
        buffer
    }
}

pub(super) fn check_classes(classes: usize) -> Result<u32, ArgumentError> {
    ArgumentError::check_limit("classes", classes, MASKED_LABEL as usize)?;
    Ok(classes as u32)
}

impl<'a, T: Index> From<View<'a, T, 1>> for Indices<'a> {
    fn from(view: View<'a, T, 1>) -> Self {
        T::erase(view)
    }
}

impl<'a, T: Index> From<&'a [T]> for Indices<'a> {
    fn from(indices: &'a [T]) -> Self {
        T::erase(indices.into())
    }
}

impl<'a, T: Index, const N: usize> From<&'a [T; N]> for Indices<'a> {
    fn from(indices: &'a [T; N]) -> Self {
        indices[..].into()
    }
}
