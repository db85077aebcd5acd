//! Cuts a search's memory into arrays.

use bytemuck::Pod;

/// Declares `repr(C)` structs of so many 32-bit fields to be plain data.
macro_rules! plain_words {
    ($($type:ty: $words:literal),*) => {$(
        const _: () = assert!(size_of::<$type>() == 4 * $words && align_of::<$type>() == 4);
        // SAFETY: the struct is `repr(C)`, and its 32-bit numbers leave no padding.
        unsafe impl bytemuck::Zeroable for $type {}
        // SAFETY: as above, and any bits are a valid number.
        unsafe impl bytemuck::Pod for $type {}
    )*};
}
pub(crate) use plain_words;

/// Hands out arrays and counts their words. Over too little memory it gives empty arrays, so the
/// code that lays a search out also measures it.
pub(crate) struct Carver<'a> {
    rest: &'a mut [u32],
    pub words: usize,
}

impl<'a> Carver<'a> {
    pub fn new(memory: &'a mut [u32]) -> Self {
        Self { rest: memory, words: 0 }
    }

    /// The limits on width and classes keep the sizes far from overflow.
    #[inline]
    pub fn take<T: Pod>(&mut self, len: usize) -> &'a mut [T] {
        let words = len * (size_of::<T>() / 4);
        self.words += words;
        self.rest.split_off_mut(..words).map_or(&mut [], bytemuck::cast_slice_mut)
    }

    pub fn rest(&mut self) -> &'a mut [u32] {
        core::mem::take(&mut self.rest)
    }
}
