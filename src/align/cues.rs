//! Cuts sentences into cues that can be read, and gives a file's own cues new times.

use std::ops::Range;

use super::Alignment;
use super::sentences::is_opening;
use super::timing::extent;
use crate::text::marking::is_han;
use crate::text::subtitles::Subtitles;

const LINE_COLUMNS: usize = 42;
const MOST_LINES: usize = 2;
const MOST_SECONDS: f64 = 7.0;
/// A cue does not stay up across a pause of this length.
const LONG_PAUSE_SECONDS: f64 = 2.0;
/// Punctuation makes a cut as good as this much more of a pause would.
const PUNCTUATION_SECONDS: f64 = 0.4;

/// A part of a sentence that no cue boundary may cut.
struct Phrase {
    bytes: Range<usize>,
    seconds: Range<f64>,
}

fn in_seconds(frames: &Range<usize>, frame_seconds: f64) -> Range<f64> {
    frames.start as f64 * frame_seconds..frames.end as f64 * frame_seconds
}

fn millis(seconds: Range<f64>) -> Range<u64> {
    let [start, end] =
        [seconds.start, seconds.end].map(|seconds| (seconds * 1000.0).round() as u64);
    start..end.max(start + 1)
}

/// Chinese and Japanese need no space to break at, and their characters take two columns.
fn is_wide(character: char) -> bool {
    is_han(character) || matches!(character, '\u{3000}'..='\u{30ff}' | '\u{ff01}'..='\u{ff60}')
}

fn columns(text: &str) -> usize {
    text.chars().map(|character| 1 + usize::from(is_wide(character))).sum()
}

fn lines_within(text: &str, width: usize) -> Vec<&str> {
    let breaks = text.char_indices().filter(|&(at, character)| {
        let is_start = is_wide(character) && character.is_alphabetic()
            || is_opening(character) && text[at + character.len_utf8()..].starts_with(is_wide);
        text[..at].ends_with(' ') || is_start && !text[..at].ends_with(is_opening)
    });
    let (mut lines, mut start, mut last) = (Vec::new(), 0, 0);
    for at in breaks.map(|(at, _)| at).chain([text.len()]) {
        if last > start && columns(text[start..at].trim_end()) > width {
            lines.push(text[start..last].trim_end());
            start = last;
        }
        last = at;
    }
    lines.push(&text[start..]);
    lines
}

/// Whether the stars in this text without spaces are part of a word, as in `*not*` and `d**n`.
fn keeps_stars(word: &str) -> bool {
    word.contains(char::is_alphanumeric) && !word.contains(is_wide)
}

/// The typed text without its free stars, on as few lines as will do, of about equal length.
fn wrap(typed: &str) -> String {
    let is_space =
        |character: char| character.is_control() || " \u{2028}\u{2029}".contains(character);
    let words = typed.split(is_space).flat_map(|word| {
        let keeps_stars = keeps_stars(word);
        word.split(move |character| character == '*' && !keeps_stars)
    });
    let text = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    let fewest = lines_within(&text, LINE_COLUMNS).len();
    let narrowest = (columns(&text) / fewest).min(LINE_COLUMNS);
    let mut tries = (narrowest..=LINE_COLUMNS).map(|width| lines_within(&text, width));
    tries.find(|lines| lines.len() <= fewest).unwrap_or_default().join("\n")
}

impl Alignment {
    /// The cues of the sentences that were found.
    pub(super) fn cues(&self, frame_seconds: f64) -> Vec<(Range<u64>, String)> {
        let mut cues = Vec::new();
        for sentence in &self.sentences {
            let phrases =
                self.phrases(sentence.words.clone(), sentence.bytes.clone(), frame_seconds);
            let belong_together = |a: &Phrase, b: &Phrase| {
                let last = self.text()[a.bytes.clone()].split_whitespace().next_back();
                let ends_in_star =
                    last.is_some_and(|last| last.ends_with('*') && !keeps_stars(last));
                b.seconds.start - a.seconds.end < LONG_PAUSE_SECONDS && !ends_in_star
            };
            phrases.chunk_by(belong_together).for_each(|phrases| self.cut(phrases, &mut cues));
        }
        cues
    }

    fn phrases(&self, words: Range<usize>, bytes: Range<usize>, frame_seconds: f64) -> Vec<Phrase> {
        let (mut phrases, mut after_word, text) = (Vec::<Phrase>::new(), bytes.start, self.text());
        for word in &self.words[words] {
            let between = std::mem::replace(&mut after_word, word.bytes.end)..word.bytes.start;
            let Some(frames) = &word.frames else { continue };
            let seconds = in_seconds(frames, frame_seconds);
            let space = text[between.clone()].rfind([' ', '\t']).map(|at| between.start + at + 1);
            let opening = between.start + text[between].trim_end_matches(is_opening).len();
            let cut = space.or(word.text.starts_with(is_wide).then_some(opening));
            match (phrases.last_mut(), cut) {
                (None, _) => phrases.push(Phrase { bytes: bytes.clone(), seconds }),
                (Some(last), Some(cut)) if last.seconds.end <= seconds.start => {
                    last.bytes.end = cut;
                    phrases.push(Phrase { bytes: cut..bytes.end, seconds });
                }
                (Some(last), _) => last.seconds.end = seconds.end,
            }
        }
        phrases
    }

    /// Adds one cue for `phrases` or, if that would be too long, cuts them at a pause near the middle.
    fn cut(&self, phrases: &[Phrase], cues: &mut Vec<(Range<u64>, String)>) {
        let (first, last, count) = (&phrases[0], &phrases[phrases.len() - 1], phrases.len());
        let seconds = first.seconds.start..last.seconds.end;
        if count == 1
            || seconds.end - seconds.start <= MOST_SECONDS && count <= MOST_LINES * LINE_COLUMNS
        {
            let text = wrap(&self.text()[first.bytes.start..last.bytes.end]);
            if count == 1 || text.lines().count() <= MOST_LINES {
                return cues.push((millis(seconds), text));
            }
        }
        let merit = |cut: &usize| {
            let (before, after) = (&phrases[cut - 1], &phrases[*cut]);
            let is_marked =
                !self.text()[before.bytes.clone()].trim_end().ends_with(char::is_alphanumeric);
            let imbalance = (*cut as f64 / count as f64 - 0.5).abs();
            after.seconds.start - before.seconds.end - imbalance
                + if is_marked { PUNCTUATION_SECONDS } else { 0.0 }
        };
        let margin = count.div_ceil(5);
        let cut =
            (margin..=count - margin).max_by(|a, b| merit(a).total_cmp(&merit(b))).unwrap_or(1);
        self.cut(&phrases[..cut], cues);
        self.cut(&phrases[cut..], cues);
    }

    /// Cues in which nothing was heard share the time between their neighbours.
    pub(super) fn retime(&self, subtitles: &mut Subtitles, frame_seconds: f64) {
        let before = |byte: usize| self.words.partition_point(|word| word.bytes.start < byte);
        let time = |frames: Range<usize>| millis(in_seconds(&frames, frame_seconds));
        let (cues, mut unheard, mut free) = (&mut subtitles.cues, 0, 0);
        for index in 0..=cues.len() {
            let frames = match cues.get(index) {
                Some(cue) => extent(&self.words[before(cue.spoken.start)..before(cue.spoken.end)]),
                None => Some(self.path.len()..self.path.len()),
            };
            let Some(heard) = frames.map(time) else { continue };
            let share = heard.start.saturating_sub(free) / (index - unheard).max(1) as u64;
            for cue in &mut cues[unheard..index] {
                let length = cue.millis.end.saturating_sub(cue.millis.start).min(share);
                (cue.millis, free) = (free..free + length.max(1), free + share);
            }
            (unheard, free) = (index + 1, heard.end);
            if let Some(cue) = cues.get_mut(index) {
                cue.millis = heard;
            }
        }
    }
}
