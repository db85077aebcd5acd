//! A set of characters.

/// A set of characters, as a table up to the last one.
#[derive(Default)]
pub(crate) struct Alphabet(Vec<bool>);

impl Alphabet {
    pub(crate) fn insert(&mut self, character: char) {
        self.0.resize(self.0.len().max(character as usize + 1), false);
        self.0[character as usize] = true;
    }

    pub(crate) fn contains(&self, character: char) -> bool {
        self.0.get(character as usize) == Some(&true)
    }
}
