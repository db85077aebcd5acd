//! Buffers that end at an unmapped page, so that any access past them crashes the test.

use std::ops::{Deref, DerefMut};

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
    mapping: *mut u8,
    mapped_bytes: usize,
    values: *mut [T],
}

impl<T: Copy> Guarded<T> {
    /// A copy of `values` against a guard page.
    pub fn new(values: &[T], end: End) -> Self {
        // SAFETY: the mapping is fresh and private. The values lie within its accessible pages, and
        // are aligned because they start or end on a page boundary.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let inner = size_of_val(values).next_multiple_of(page);
            let mapped_bytes = inner + 2 * page;
            let mapping = libc::mmap(
                std::ptr::null_mut(),
                mapped_bytes,
                libc::PROT_NONE,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
                -1,
                0,
            );
            assert_ne!(mapping, libc::MAP_FAILED);
            // qemu refuses to protect an empty range.
            let access = libc::PROT_READ | libc::PROT_WRITE;
            assert!(inner == 0 || libc::mprotect(mapping.byte_add(page), inner, access) == 0);
            let offset = match end {
                End::Front => page,
                End::Back => page + inner - size_of_val(values),
            };
            let start = mapping.byte_add(offset).cast::<T>();
            start.copy_from_nonoverlapping(values.as_ptr(), values.len());
            Self {
                mapping: mapping.cast(),
                mapped_bytes,
                values: std::ptr::slice_from_raw_parts_mut(start, values.len()),
            }
        }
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

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and no borrow of it outlives `self`.
        unsafe { libc::munmap(self.mapping.cast(), self.mapped_bytes) };
    }
}
