//! Shares the speech between two spelled words among the words there that cannot be spelled.
//!
//! The search scores such words and gaps alike, so only the pauses tell where one ends.

use std::ops::Range;

use super::Word;
use super::frames::Frames;
use super::plan::Task;
use super::timing::runs;

/// A token that the model heard, and the pause after it.
struct Heard {
    frames: Range<usize>,
    pause: usize,
    /// Whether a word may end here.
    ends_word: bool,
}

/// Gives each unspelled word on the path its frames.
pub(super) fn time(task: &Task, frames: &Frames, states: &[u32], words: &mut [Word]) {
    let (mut pending, mut before, mut start) = (Vec::new(), None, 0);
    for (state, own) in runs(states) {
        let spoken = task.readings.words_of(state);
        if spoken.is_empty() {
            continue;
        }
        if task.readings.class_of(state).is_none() {
            words[spoken.start].frames = Some(own);
            pending.push(spoken.start);
            continue;
        }
        let stretch = Stretch { task, before, after: Some(spoken.start) };
        stretch.share(&std::mem::take(&mut pending), frames, start..own.start, words);
        (before, start) = (Some(spoken.end - 1), own.end);
    }
    Stretch { task, before, after: None }.share(&pending, frames, start..states.len(), words);
}

fn listen(frames: &Frames, stretch: Range<usize>) -> Vec<Heard> {
    let (mut heard, mut last) = (Vec::<Heard>::new(), frames.blank);
    for frame in stretch {
        let class = frames.best_class(frame);
        match heard.last_mut() {
            Some(token) if !frames.is_speech(frame) => {
                token.pause += 1;
                token.ends_word |= Some(class) == frames.separator;
            }
            Some(token) if class == last => token.frames.end += 1,
            _ if frames.is_speech(frame) => {
                let ends_word = frames.separator.is_none();
                heard.push(Heard { frames: frame..frame + 1, pause: 0, ends_word });
            }
            _ => {}
        }
        last = class;
    }
    if let Some(token) = heard.last_mut() {
        token.ends_word = true;
    }
    heard
}

/// What lies between two spelled words, or one and an end of the recording.
struct Stretch<'a> {
    task: &'a Task,
    before: Option<usize>,
    after: Option<usize>,
}

impl Stretch<'_> {
    /// Whether speech that the text lacks may lie between two words.
    fn is_open(&self, earlier: Option<usize>, later: Option<usize>) -> bool {
        let script = &self.task.script;
        let sentence = |word| script.sentence_of(word);
        let between =
            earlier.map_or(0, |word| word + 1)..later.map_or(script.words.len(), |word| word + 1);
        script.words[between].iter().any(|word| word.follows_star)
            || later.is_none() && script.sentences.last().is_some_and(|last| last.ends_in_star)
            || self.task.config.gaps && earlier.map(sentence) != later.map(sentence)
    }

    /// The most words, or tokens if nothing separates words, that these may be spoken as.
    fn most_heard(&self, group: &[usize], words: &[Word]) -> usize {
        let spoken = |word: &Word| {
            let letters = word.text.chars().filter(|character| character.is_alphabetic()).count();
            2 * (word.text.chars().count() - letters) + letters.div_ceil(3)
        };
        let most: usize = group.iter().map(|&index| spoken(&words[index])).sum();
        if self.task.separator.is_some() { most } else { 4 * most }
    }

    fn share(&self, pending: &[usize], frames: &Frames, stretch: Range<usize>, words: &mut [Word]) {
        let (Some(&first), Some(&last)) = (pending.first(), pending.last()) else { return };
        let heard = listen(frames, stretch.clone());
        let mut groups = Vec::from_iter(pending.chunk_by(|&a, &b| !self.is_open(Some(a), Some(b))));
        let (is_tied_back, is_tied_on) =
            (!self.is_open(self.before, Some(first)), !self.is_open(Some(last), self.after));
        if heard.len() < pending.len() {
            // The words keep the search's frames. A sentence of such words alone was not heard.
            for (index, group) in groups.iter().enumerate() {
                let is_tied = index == 0 && is_tied_back || index + 1 == groups.len() && is_tied_on;
                if !is_tied && self.task.config.gaps && self.is_alone(group[0]) {
                    group.iter().for_each(|&word| words[word].frames = None);
                }
            }
            return;
        }
        if is_tied_back && is_tied_on && groups.len() == 1 {
            return divide(pending, &heard, words);
        }
        // Each group stops at the longest pause within its reach, and leaves a token for each other word.
        let (mut left, mut others) = (0..heard.len(), pending.len());
        let is_opening = self.before.is_none() && self.after.is_some();
        let mut leans_on = is_tied_on || is_opening;
        while leans_on
            && groups.len() > usize::from(is_tied_back)
            && let Some(group) = groups.pop()
        {
            others -= group.len();
            let pause_before = |start: usize| match start.checked_sub(1) {
                Some(token) => (heard[token].ends_word, heard[token].pause),
                None if self.before.is_none() => (true, usize::MAX),
                None => (true, heard[0].frames.start - stretch.start),
            };
            let mut starts = (others..=left.end - group.len()).rev();
            let start = longest_pause(&mut starts, self.most_heard(group, words), &pause_before);
            divide(group, &heard[start..left.end], words);
            (left.end, leans_on) = (start, is_opening);
        }
        for group in groups {
            others -= group.len();
            let pause_before = |end: usize| match &heard[end - 1] {
                _ if end == heard.len() && self.after.is_none() => (true, usize::MAX),
                token => (token.ends_word, token.pause),
            };
            let mut ends = left.start + group.len()..=left.end - others;
            let end = longest_pause(&mut ends, self.most_heard(group, words), &pause_before);
            divide(group, &heard[left.start..end], words);
            left.start = end;
        }
    }

    /// Whether the word's sentence has neither of the spelled words around the stretch.
    fn is_alone(&self, word: usize) -> bool {
        let script = &self.task.script;
        let own = &script.sentences[script.sentence_of(word)].words;
        ![self.before, self.after].iter().flatten().any(|neighbour| own.contains(neighbour))
    }
}

/// The last of the best places to cut, up to the end of `most` words.
fn longest_pause(
    places: &mut dyn Iterator<Item = usize>,
    mut most: usize,
    pause_before: &dyn Fn(usize) -> (bool, usize),
) -> usize {
    let mut best = None;
    for place in places {
        let pause @ (ends_word, _) = pause_before(place);
        if best.is_none_or(|(_, longest)| pause >= longest) {
            best = Some((place, pause));
        }
        most = most.saturating_sub(usize::from(ends_word));
        if most == 0 {
            break;
        }
    }
    best.expect("there is a token for each word").0
}

/// Cuts `heard` into the words of `group`, at the ends of words with the longest pauses.
fn divide(group: &[usize], heard: &[Heard], words: &mut [Word]) {
    let mut cuts = Vec::from_iter(1..heard.len());
    cuts.sort_by_key(|&cut| std::cmp::Reverse((heard[cut - 1].ends_word, heard[cut - 1].pause)));
    cuts.truncate(group.len() - 1);
    cuts.sort_unstable();
    let mut start = 0;
    for (&word, end) in group.iter().zip(cuts.into_iter().chain([heard.len()])) {
        words[word].frames = Some(heard[start].frames.start..heard[end - 1].frames.end);
        start = end;
    }
}
