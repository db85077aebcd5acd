//! Finds a line's sentences, and the parts of it that need not be spoken.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

const OPENING: [char; 6] = ['[', '(', '{', '<', '（', '【'];
const CLOSING: [char; 6] = [']', ')', '}', '>', '）', '】'];
const MOST_NAME_WORDS: usize = 4;
const MOST_NAME_CHARACTERS: usize = 40;
/// A full stop after one of these is followed by a name, and ends no sentence.
const TITLES: [&str; 20] = [
    "mr", "mrs", "ms", "messrs", "dr", "prof", "st", "mt", "rev", "hon", "gen", "col", "capt",
    "lt", "sgt", "sr", "sra", "mme", "mlle", "vs",
];
const BEFORE_NUMBERS: [&str; 6] = ["no", "vol", "ch", "fig", "p", "pp"];
/// No sentence ends in more spaces and marks than this.
const MOST_MARKS: usize = 16;

/// The bytes of a speaker's name or a label, and of each outermost pair of brackets, in order.
pub(super) fn asides(line: &str) -> Vec<Range<usize>> {
    let (mut asides, mut open) = (Vec::<Range<usize>>::new(), OPENING.map(|_| Vec::new()));
    for (at, character) in line.char_indices() {
        if let Some(kind) = OPENING.iter().position(|&bracket| bracket == character) {
            // In `a < b`, it is a sign.
            if character != '<' || line[at + 1..].starts_with(|next: char| !next.is_whitespace()) {
                open[kind].push(at);
            }
        } else if let Some(kind) = CLOSING.iter().position(|&bracket| bracket == character)
            && let Some(start) = open[kind].pop()
        {
            asides.truncate(asides.partition_point(|inner| inner.start < start));
            let start = start.max(asides.last().map_or(0, |crossed| crossed.end));
            asides.push(start..at + character.len_utf8());
        }
    }
    if let Some(name) = speaker(line, &asides).or_else(|| label(line)) {
        asides.retain(|aside| aside.start >= name.end);
        asides.insert(0, name);
    }
    asides
}

/// The line's start up to a colon, if that is short enough for a name. Brackets do not count.
fn speaker(line: &str, brackets: &[Range<usize>]) -> Option<Range<usize>> {
    let mut name = String::new();
    let outside = line.char_indices().filter(|&(at, _)| containing(brackets, at).is_none());
    for (at, character) in outside.take(MOST_NAME_CHARACTERS) {
        let end = at + character.len_utf8();
        let is_in_time =
            name.ends_with(char::is_numeric) && line[end..].starts_with(char::is_numeric);
        if matches!(character, ':' | '：') && !is_in_time {
            let words = name.split_whitespace().filter(|word| word.contains(char::is_alphabetic));
            let is_name = (1..=MOST_NAME_WORDS).contains(&words.count())
                && !name.contains(['!', '?', '。', '，', '*']);
            return is_name.then_some(0..end);
        }
        name.push(character);
    }
    None
}

fn is_time(word: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    word.starts_with(is_digit)
        && word.trim_end_matches(':').contains(':')
        && word.chars().all(|character| is_digit(character) || ":.,-–".contains(character))
}

/// A list's number or times at the line's start, or a whole line of a name and a time.
fn label(line: &str) -> Option<Range<usize>> {
    let words = line.trim_start_matches('\u{feff}').split_whitespace();
    let words = Vec::from_iter(words.take(MOST_NAME_WORDS + 2));
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let is_name = |word: &&str| word.starts_with(char::is_uppercase) || is_number(word);
    let last = match words[..] {
        [start, "-" | "–", end, ..] if is_time(start) && is_time(end) => end,
        [time, ..] if is_time(time) => time,
        [item, _, ..]
            if item.len() <= 4 && item.strip_suffix(['.', ')']).is_some_and(is_number) =>
        {
            item
        }
        [ref name @ .., time]
            if name.len() <= MOST_NAME_WORDS && name.iter().all(is_name) && is_time(time) =>
        {
            time
        }
        _ => return None,
    };
    Some(0..last.as_ptr().addr() - line.as_ptr().addr() + last.len())
}

/// The number of the range that has the byte `at`.
pub(super) fn containing(ranges: &[Range<usize>], at: usize) -> Option<usize> {
    let index = ranges.partition_point(|range| range.end <= at);
    ranges.get(index).filter(|range| range.start <= at).map(|_| index)
}

/// The byte at which each sentence after the first begins.
pub(super) fn later_starts(line: &str, asides: &[Range<usize>]) -> Vec<usize> {
    let has_capitals = line.contains(char::is_uppercase);
    let mut starts = Vec::new();
    for (start, sentence) in
        for_unicode_rules(line, asides, has_capitals).split_sentence_bound_indices()
    {
        let (sentence, rest) = line[start..].split_at(sentence.len());
        // Without a space, as in Chinese, the rules leave the next sentence's opening marks behind.
        let is_attached = rest.starts_with(char::is_alphanumeric);
        let end = start + sentence.trim_end_matches(|mark| is_attached && is_opening(mark)).len();
        let is_in_aside = containing(asides, end).is_some_and(|aside| asides[aside].start < end);
        let goes_on = has_capitals && rest.starts_with(char::is_lowercase)
            || ends_in_abbreviation(sentence, rest);
        if !rest.is_empty() && !is_in_aside && !goes_on {
            starts.push(end);
        }
    }
    starts
}

/// Whether it is a bracket or a quotation mark that belongs to what follows.
pub(super) fn is_opening(character: char) -> bool {
    OPENING.contains(&character) || "“‘「『《".contains(character)
}

/// The line as the rules should see it, with the same offsets.
fn for_unicode_rules(line: &str, asides: &[Range<usize>], has_capitals: bool) -> String {
    let (mut copy, mut marks) = (String::with_capacity(line.len()), 0);
    for (at, character) in line.char_indices() {
        marks = if character.is_alphanumeric() { 0 } else { marks + 1 };
        if marks > MOST_MARKS && !".!?。！？".contains(character) {
            // They search ahead from each space or bracket after a full stop, but not from a digit.
            copy.extend(std::iter::repeat_n('0', character.len_utf8()));
            marks = 0;
        } else if character.is_lowercase() && containing(asides, at).is_some() {
            // Whether a sentence goes on shows after a note, not in it.
            copy.extend(std::iter::repeat_n('0', character.len_utf8()));
        } else {
            // They let a full stop end a sentence only before a capital.
            copy.push(if has_capitals { character } else { character.to_ascii_uppercase() });
        }
    }
    copy
}

fn ends_in_abbreviation(sentence: &str, rest: &str) -> bool {
    let Some(sentence) = sentence.trim_end().strip_suffix('.') else { return false };
    let word =
        sentence.rsplit(|mark: char| !mark.is_alphanumeric() && !".'’".contains(mark)).next();
    let word = word.unwrap_or_default().trim_start_matches(['.', '\'', '’']);
    let last = word.rsplit('.').next().unwrap_or_default();
    let is_among = |list: &[&str], word| list.iter().any(|known| known.eq_ignore_ascii_case(word));
    last.chars().count() == 1 && last.starts_with(char::is_uppercase) && last != "I"
        || is_among(&TITLES, last)
        || is_among(&["e.g", "i.e", "cf"], word)
        || is_among(&BEFORE_NUMBERS, last) && rest.starts_with(char::is_numeric)
}
