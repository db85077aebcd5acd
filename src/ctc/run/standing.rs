//! How far an item has come, as its workspace keeps it.

use crate::ctc::masks::Masks;

#[derive(Clone, Copy)]
pub(super) struct Standing {
    /// The rows of the emission table, or zero once the lattice has nothing more to do.
    pub live_rows: usize,
    /// Whether it has all its results, from a corridor or from an earlier round.
    pub is_done: bool,
    pub masks: Option<Masks>,
}

impl Standing {
    pub(super) const DONE: Self = Self { live_rows: 0, is_done: true, masks: None };

    pub(super) fn store(self, words: &mut [u32]) {
        words[..3].copy_from_slice(&[
            self.live_rows as u32,
            self.is_done.into(),
            self.masks.is_some().into(),
        ]);
        words[3..6].copy_from_slice(&self.masks.map_or([0; 3], Masks::store));
    }

    pub(super) fn load(words: &[u32]) -> Self {
        let masks = (words[2] != 0).then(|| Masks::load([words[3], words[4], words[5]]));
        Self { live_rows: words[0] as usize, is_done: words[1] != 0, masks }
    }
}
