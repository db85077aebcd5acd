//! The characters that a vocabulary can spell.

/// Sets of characters and of bytes, each as a table up to its last.
#[derive(Default)]
pub(crate) struct Alphabet {
    characters: Vec<bool>,
    bytes: Vec<bool>,
}

fn insert(set: &mut Vec<bool>, member: usize) {
    set.resize(set.len().max(member + 1), false);
    set[member] = true;
}

impl Alphabet {
    pub(crate) fn insert(&mut self, character: char) {
        insert(&mut self.characters, character as usize);
    }

    pub(crate) fn insert_byte(&mut self, byte: u8) {
        insert(&mut self.bytes, byte.into());
    }

    /// Whether some token has the whole character.
    pub(crate) fn contains(&self, character: char) -> bool {
        self.characters.get(character as usize) == Some(&true)
    }

    /// Whether some token has it, or each of its bytes is a token.
    pub(crate) fn can_spell(&self, character: char) -> bool {
        let has_byte = |byte: u8| self.bytes.get(usize::from(byte)) == Some(&true);
        self.contains(character) || character.encode_utf8(&mut [0; 4]).bytes().all(has_byte)
    }

    #[cfg(feature = "intake")]
    pub(crate) fn characters(&self) -> impl Iterator<Item = char> {
        (0..self.characters.len() as u32)
            .filter_map(char::from_u32)
            .filter(|&character| self.contains(character))
    }
}
