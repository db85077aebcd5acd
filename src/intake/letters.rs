//! Finds a vocabulary's own form of a letter, however the letter was typed.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use crate::text::Alphabet;
use crate::text::letters::is_invisible;

/// The letters of their own that stand for Hangul's final consonants, from U+11A8 on.
const FINAL_JAMO: &str = "ㄱㄲㄳㄴㄵㄶㄷㄹㄺㄻㄼㄽㄾㄿㅀㅁㅂㅄㅅㅆㅇㅈㅊㅋㅌㅍㅎ";
/// More marks than any language puts on one letter.
const MOST_PARTS: usize = 32;

/// The rules of case for a text. Turkish pairs `I` with `ı`, and `İ` with `i`.
#[derive(Clone, Copy)]
pub(super) struct Casing {
    pub(super) is_turkish: bool,
}

impl Casing {
    pub(super) fn lower(self, text: &str) -> String {
        let text = String::from_iter(text.nfc()).replace('İ', "i");
        if self.is_turkish { text.replace('I', "ı") } else { text }.to_lowercase()
    }

    pub(super) fn upper(self, text: &str) -> String {
        if self.is_turkish { text.replace('i', "İ").to_uppercase() } else { text.to_uppercase() }
    }
}

/// A vocabulary's characters, by their decomposed forms.
pub(super) struct Letters {
    characters: HashMap<Box<[char]>, char>,
    pub(super) has_lower: bool,
    pub(super) has_upper: bool,
}

/// Vowel points and marks of stress, which most writing leaves out.
pub(super) fn is_optional(mark: char, base: char) -> bool {
    matches!(mark, '\u{591}'..='\u{5bd}' | '\u{5bf}' | '\u{5c1}'..='\u{5c2}' | '\u{5c4}'..='\u{5c5}' | '\u{5c7}')
        || matches!(mark, '\u{610}'..='\u{61a}' | '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}' | '\u{6d6}'..='\u{6ed}')
        || matches!(mark, '\u{730}'..='\u{74a}')
        || matches!(mark, '\u{300}' | '\u{301}') && matches!(base, '\u{400}'..='\u{4ff}')
}

impl Letters {
    pub(super) fn new(alphabet: &Alphabet) -> Self {
        let mut characters = HashMap::new();
        for character in alphabet.characters() {
            let known = characters.entry(character.nfd().collect()).or_insert(character);
            if character.nfc().eq([character]) {
                *known = character;
            }
        }
        // Jamo that stand alone, and full-width forms, serve for the plain ones if those are missing.
        for character in alphabet.characters().filter(
            |character| matches!(character, 'ㄱ'..='ㆎ' | '０'..='９' | 'Ａ'..='Ｚ' | 'ａ'..='ｚ'),
        ) {
            characters.entry(character.nfkd().collect()).or_insert(character);
        }
        for (jamo, letter) in
            ('\u{11a8}'..).zip(FINAL_JAMO.chars()).filter(|&(_, letter)| alphabet.contains(letter))
        {
            characters.entry([jamo].into()).or_insert(letter);
        }
        let [has_lower, has_upper] =
            [char::is_lowercase, char::is_uppercase].map(|case| alphabet.characters().any(case));
        Self { characters, has_lower, has_upper }
    }

    fn has(&self, character: char) -> bool {
        self.characters.contains_key(&*Vec::from_iter(character.nfd()))
    }

    /// A vocabulary of another language may have a stray `ı`, so that alone does not decide.
    pub(super) fn casing(&self, texts: &[&str]) -> Casing {
        let is_foreign = "äßéñáÄÉÑÁ".chars().any(|letter| self.has(letter));
        let looks_turkish =
            texts.iter().any(|text| text.nfc().any(|letter| "İıĞğ".contains(letter)));
        Casing { is_turkish: (self.has('ı') || self.has('İ')) && (looks_turkish || !is_foreign) }
    }

    /// One letter with its marks, in the vocabulary's characters. It may change its case, or turn from
    /// a ligature or a wide form into plain letters. `ends_word` picks the form of a sigma.
    pub(super) fn find(&self, typed: &str, ends_word: bool, casing: Casing) -> Option<String> {
        let in_any_case = |typed: &str| {
            let final_sigma = (typed == "Σ" && ends_word).then(|| "ς".to_owned());
            let mut others = final_sigma.into_iter().chain([
                casing.upper(typed),
                casing.lower(typed),
                typed.to_uppercase(),
                typed.to_lowercase(),
            ]);
            self.compose(typed).or_else(|| others.find_map(|other| self.compose(&other)))
        };
        in_any_case(typed).or_else(|| in_any_case(&String::from_iter(typed.nfkc())))
    }

    fn compose(&self, typed: &str) -> Option<String> {
        let mut parts = Vec::from_iter(typed.nfd().take(MOST_PARTS + 1));
        if parts.len() > MOST_PARTS {
            return None;
        }
        // Vietnamese `ệ` decomposes with its dot first, where a vocabulary may have `ê` and the dot.
        self.longest_first(&parts).or_else(|| {
            let marks = parts
                .get_mut(1..)
                .filter(|marks| marks.iter().all(|mark| ('\u{300}'..'\u{370}').contains(mark)))?;
            marks.reverse();
            self.longest_first(&parts)
        })
    }

    fn longest_first(&self, parts: &[char]) -> Option<String> {
        let (mut found, mut start) = (String::new(), 0);
        while start < parts.len() {
            let known = |end: usize| {
                self.characters.get(&parts[start..end]).map(|&character| (character, end))
            };
            start = match (start + 1..=parts.len()).rev().find_map(known) {
                Some((character, end)) => {
                    found.push(character);
                    end
                }
                None if is_optional(parts[start], parts[0]) || is_invisible(parts[start]) => {
                    start + 1
                }
                None => return None,
            };
        }
        Some(found)
    }
}
