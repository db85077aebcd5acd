//! What a user should know about an alignment before trusting it.

use super::plan::Task;
use super::timing::DOUBTFUL;
use super::{Alignment, Sentence, Word};
use crate::ctc::Status;
use crate::intake::Remark;

/// Well-placed sentences of noisy speech score above this, and misplaced ones below.
const POOR_SCORE: f32 = 0.45;
/// So many frames with a token, and none of the text's among them, are more than a slip.
const UNCLAIMED_FRAMES: usize = 20;

/// The most tokens that a digit and any other character are spoken as: 7 may be "seven hundred".
const TOKENS_PER_DIGIT: usize = 12;
const TOKENS_PER_CHARACTER: usize = 3;

/// The beginning of a text, in quotes. `{:?}` would garble the vowel marks of Hindi and Thai.
fn quote(text: &str) -> String {
    let start = String::from_iter(text.chars().take(40));
    let more = if start.len() < text.len() { "…" } else { "" };
    format!("\"{}\"{more}", start.replace(char::is_control, " "))
}

pub(super) fn of(task: &Task, states: &[u32], alignment: &Alignment) -> Vec<Remark> {
    let Alignment { words, sentences, status, .. } = alignment;
    let (mut warnings, advice) = (Vec::new(), (!task.config.gaps).then_some("gaps"));
    let mut warn = |message: String, choice| warnings.push(Remark::new(message, choice));
    if words.is_empty() {
        warn("the transcript has no words".into(), None);
    }
    if !status.is_ok() {
        let message = format!("{status} ({} words, {} frames)", words.len(), states.len());
        warn(message, advice.filter(|_| *status == Status::NoAlignment && !words.is_empty()));
    }
    if words.is_empty() || !status.is_ok() {
        return warnings;
    }
    let mut unspelled = words.iter().filter(|word| word.spelling.is_none());
    let count = unspelled.clone().count();
    if 2 * count > words.len()
        && let Some(first) = unspelled.next()
    {
        let (all, first) = (words.len(), quote(&first.text));
        let message = format!(
            "the vocabulary cannot spell {count} of the {all} words, such as {first}, so their times are guesses"
        );
        warn(message, None);
    }
    let is_required = |sentence: &&Sentence| {
        task.script.words[sentence.words.clone()].iter().any(|word| word.aside.is_none())
    };
    let (all, required) = (sentences.len(), sentences.iter().filter(is_required));
    let missing = Vec::from_iter(required.filter(|sentence| sentence.frames.is_none()));
    if sentences.iter().all(|sentence| sentence.frames.is_none()) {
        warn("nothing of the transcript was found in the speech".into(), None);
        return warnings;
    }
    if let Some(first) = missing.first() {
        let (count, first) = (missing.len(), quote(&first.text));
        warn(
            format!("not found in the speech: {count} of {all} sentences, the first being {first}"),
            None,
        );
    }
    let is_scored = |sentence: &&Sentence| {
        words[sentence.words.clone()]
            .iter()
            .any(|word| word.frames.is_some() && word.spelling.is_some())
    };
    let poor = Vec::from_iter(
        sentences.iter().filter(is_scored).filter(|sentence| sentence.score < POOR_SCORE),
    );
    if let Some(first) = poor.first() {
        let (count, score, first) = (poor.len(), first.score, quote(&first.text));
        let message = format!(
            "the text fits the speech poorly in {count} of {all} sentences, the first being {first} with a score of {score:.2}"
        );
        warn(message, advice);
    } else if advice.is_some()
        && let Some(frame) = unclaimed_speech(task, states, &alignment.frame_scores)
    {
        warn(format!("the speech from frame {frame} seems to be missing from the text"), advice);
    } else if let Some(word) =
        words.iter().find(|word| is_overlong(word, &alignment.path, task.blank))
    {
        let word = quote(&word.text);
        warn(
            format!("{word} takes too much speech, so some seems to be missing from the text"),
            advice,
        );
    }
    warnings
}

/// Whether an unspelled word has taken far more tokens than it can be spoken as.
fn is_overlong(word: &Word, path: &[u32], blank: u32) -> bool {
    let (None, Some(frames)) = (&word.spelling, word.frames.clone()) else { return false };
    let heard = path[frames].chunk_by(|a, b| a == b).filter(|run| run[0] != blank).count();
    let tokens = |character: char| {
        if character.is_numeric() { TOKENS_PER_DIGIT } else { TOKENS_PER_CHARACTER }
    };
    heard > UNCLAIMED_FRAMES + word.text.chars().map(tokens).sum::<usize>()
}

/// The first frame of some words that the model heard, and that the path passes in silence.
fn unclaimed_speech(task: &Task, states: &[u32], frame_scores: &[f32]) -> Option<usize> {
    let (mut first, mut count) = (0, 0);
    for (frame, &state) in states.iter().enumerate() {
        if !task.readings.words[state as usize].is_empty() {
            count = 0;
        } else if frame_scores[frame] < DOUBTFUL && task.readings.class_of(state as usize).is_some()
        {
            (first, count) = (if count == 0 { frame } else { first }, count + 1);
        }
        if count == UNCLAIMED_FRAMES {
            return Some(first);
        }
    }
    None
}
