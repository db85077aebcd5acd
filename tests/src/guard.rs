//! Buffers that end at an inaccessible page, so that any access past them crashes the test.

use std::ops::{Deref, DerefMut};

use region::{Allocation, Protection};

/// Which end of a buffer touches a guard page.
#[derive(Clone, Copy, Debug)]
pub enum End {
    /// The first element follows the page.
    Front,
    /// The page follows the last element, so the start has every alignment as the length varies.
    Back,
}

/// Both ends.
pub const ENDS: [End; 2] = [End::Front, End::Back];

/// A slice in a mapping of its own, between two guard pages.
pub struct Guarded<T> {
    _mapping: Allocation,
    values: *mut [T],
}

impl<T: Copy> Guarded<T> {
    /// A copy of `values` against a guard page.
    pub fn new(values: &[T], end: End) -> Self {
        let page = region::page::size();
        let inner = size_of_val(values).next_multiple_of(page);
        // On Windows, pages that start out inaccessible are only reserved, and cannot be opened.
        let mut mapping = region::alloc(inner + 2 * page, Protection::READ_WRITE).unwrap();
        let first_page = mapping.as_mut_ptr::<u8>().wrapping_add(page);
        for guard in [first_page.wrapping_sub(page), first_page.wrapping_add(inner)] {
            // SAFETY: the page is part of the fresh mapping, which nothing else uses.
            unsafe { region::protect(guard, page, Protection::NONE) }.unwrap();
        }
        let offset = match end {
            End::Front => 0,
            End::Back => inner - size_of_val(values),
        };
        let start = first_page.wrapping_add(offset).cast::<T>();
        // SAFETY: the copy lies within the writable pages, and is aligned because it starts or ends
        // on a page boundary.
        unsafe { start.copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Self { _mapping: mapping, values: std::ptr::slice_from_raw_parts_mut(start, values.len()) }
    }

    /// `count` copies of `value` against a guard page.
    pub fn filled(count: usize, value: T, end: End) -> Self {
        Self::new(&vec![value; count], end)
    }
}

impl<T> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `new` initialised the values, and the mapping lives as long as `self`.
        unsafe { &*self.values }
    }
}

impl<T> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is the mapping's only owner.
        unsafe { &mut *self.values }
    }
}
