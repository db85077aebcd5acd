//! Settles how tokens form words.

use unicode_segmentation::UnicodeSegmentation;

use super::{Evidence, IntakeError, MarkingName, Remark, Setup};
use crate::text::marking::{is_han, is_name};
use crate::text::vocabulary::{PADDING, SEPARATORS};
use crate::text::{Marking, Vocabulary};

fn ordinary_tokens(vocabulary: &Vocabulary, blank: usize) -> impl Iterator<Item = &str> {
    let ids = (0..vocabulary.len() as u32).filter(move |&id| id as usize != blank);
    ids.filter_map(|id| vocabulary.token(id)).filter(|token| !is_name(token))
}

/// The usual separators that it has, in order of preference.
fn separators(vocabulary: &Vocabulary, blank: usize) -> impl DoubleEndedIterator<Item = u32> {
    SEPARATORS.iter().filter_map(|name| vocabulary.id(name)).filter(move |&id| id as usize != blank)
}

/// Whether most tokens are several letters of a script with spaces. Runs of DNA are not words.
fn has_whole_words(vocabulary: &Vocabulary, blank: usize) -> bool {
    let is_spaced = |letter: char| {
        let is_unspaced = is_han(letter)
            || matches!(letter, '\u{e00}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | 'ぁ'..='ヿ');
        letter.is_alphabetic() && !is_unspaced
    };
    let is_word = |token: &&str| {
        token.graphemes(true).filter(|letter| letter.starts_with(is_spaced)).count() > 1
    };
    let tokens = || ordinary_tokens(vocabulary, blank);
    2 * tokens().filter(is_word).count() >= tokens().count().max(1)
        && tokens()
            .flat_map(str::chars)
            .any(|letter| !"ACGTUN".contains(letter.to_ascii_uppercase()))
}

fn describe(marking: Marking, vocabulary: &Vocabulary) -> String {
    match marking {
        Marking::Separator(id) => {
            format!("{:?} separates words", vocabulary.token(id).unwrap_or_default())
        }
        Marking::SentencePiece => "\"▁\" begins a word".into(),
        Marking::WordPiece => "\"##\" continues a word".into(),
        Marking::Continuation => "a trailing \"@@\" continues a word".into(),
        Marking::Words => "each token is a word".into(),
        Marking::ByteLevel => "the tokens are byte-level, and \"Ġ\" begins a word".into(),
        Marking::Unmarked => "nothing marks words".into(),
    }
}

/// `stated` is what the vocabulary's file says.
pub(super) fn settle(
    vocabulary: &Vocabulary,
    stated: Option<Marking>,
    chosen: Option<MarkingName>,
    evidence: &Evidence,
    setup: &mut Setup,
) -> Result<Marking, IntakeError> {
    let (blank, by_names) = (setup.blank, stated.unwrap_or(vocabulary.marking()));
    let most_used =
        separators(vocabulary, blank).rev().max_by_key(|&id| evidence.wins(id as usize));
    let has_subwords =
        ordinary_tokens(vocabulary, blank).filter(|token| by_names.marks(token)).nth(2).is_some();
    let is_of_speech = by_names == Marking::SentencePiece
        || PADDING.iter().any(|name| vocabulary.id(name).is_some());
    let uses = |marking: Marking| {
        let shows =
            |id: u32| vocabulary.token(id).is_some_and(|token| marking.piece(token).text != token);
        evidence
            .winners()
            .any(|(class, _)| marking == Marking::Separator(class as u32) || shows(class as u32))
    };
    let evident = match (by_names, most_used) {
        (Marking::Unmarked, _) if has_whole_words(vocabulary, blank) => Marking::Words,
        // Text that a model was trained on may have left a second, unused separator among its letters.
        (_, Some(id))
            if is_of_speech && !has_subwords && !uses(by_names) && uses(Marking::Separator(id)) =>
        {
            Marking::Separator(id)
        }
        _ => by_names,
    };
    let marking = match chosen {
        None => {
            if evident != by_names || !matches!(evident, Marking::Separator(_) | Marking::SentencePiece | Marking::WordPiece | Marking::Unmarked) {
                setup.findings.push(describe(evident, vocabulary));
            }
            return Ok(evident);
        }
        Some(MarkingName::Separator) => Marking::Separator(most_used.or(vocabulary.id("_")).ok_or_else(|| {
            IntakeError::Mismatch(format!("the marking is a separator, but the vocabulary has none of {SEPARATORS:?} or \"_\""))
        })?),
        Some(MarkingName::SentencePiece) => Marking::SentencePiece,
        Some(MarkingName::WordPiece) => Marking::WordPiece,
        Some(MarkingName::Continuation) => Marking::Continuation,
        Some(MarkingName::Words) => Marking::Words,
        Some(MarkingName::None) => Marking::Unmarked,
        Some(MarkingName::ByteLevel) => Marking::ByteLevel,
    };
    let lacks_marks = Marking::OF_SUBWORDS.contains(&marking)
        && !ordinary_tokens(vocabulary, blank).any(|token| marking.piece(token).text != token);
    if marking != evident && (has_subwords || lacks_marks) {
        let [chosen, evident] = [marking, evident].map(|marking| describe(marking, vocabulary));
        setup.warnings.push(Remark::new(
            format!("the marking says that {chosen}, but the tokens show that {evident}"),
            "marking",
        ));
    }
    Ok(marking)
}
