//! Turns a path through the graph into the frames and scores of tokens, words and sentences.

use std::ops::Range;

use super::plan::Task;
use super::{Alignment, Sentence, Word};
use crate::Result;
use crate::ctc::{Status, TokenSpan};
use crate::schedule::{filled, zeroed};

/// Where the path's class has less than this log-probability, the model heard something else.
pub(super) const DOUBTFUL: f32 = -std::f32::consts::LN_2;

/// Counts characters up to places in a text, which must come in order.
struct Characters<'a> {
    text: &'a str,
    byte: usize,
    count: usize,
}

impl Characters<'_> {
    fn of(&mut self, bytes: &Range<usize>) -> Range<usize> {
        self.count += self.text[self.byte..bytes.start].chars().count();
        self.byte = bytes.start;
        self.count..self.count + self.text[bytes.clone()].chars().count()
    }
}

/// The runs of one state, each with its frames.
pub(super) fn runs(states: &[u32]) -> impl Iterator<Item = (usize, Range<usize>)> {
    let mut end = 0;
    states.chunk_by(|a, b| a == b).map(move |run| {
        end += run.len();
        (run[0] as usize, end - run.len()..end)
    })
}

impl Task {
    pub(super) fn untimed(&self) -> Result<Alignment> {
        let (script, text) = (&self.script, &*self.script.text);
        let mut characters = Characters { text, byte: 0, count: 0 };
        let words = Vec::from_iter(script.words.iter().map(|word| Word {
            text: text[word.bytes.clone()].into(),
            bytes: word.bytes.clone(),
            characters: characters.of(&word.bytes),
            spelling: word.letters.clone(),
            frames: None,
            confidence: 0.0,
        }));
        let mut characters = Characters { text, byte: 0, count: 0 };
        let sentences = Vec::from_iter(script.sentences.iter().map(|sentence| Sentence {
            text: text[sentence.bytes.clone()].into(),
            bytes: sentence.bytes.clone(),
            characters: characters.of(&sentence.bytes),
            words: sentence.words.clone(),
            frames: None,
            score: 0.0,
        }));
        Ok(Alignment {
            sentences,
            words,
            tokens: Vec::new(),
            path: filled(self.shape[0], self.blank)?,
            frame_scores: zeroed(self.shape[0])?,
            score: 0.0,
            status: Status::Ok,
            warnings: Vec::new(),
            script: script.clone(),
        })
    }

    pub(super) fn time(&self, states: &[u32], alignment: &mut Alignment) {
        self.time_spelled_words(states, alignment);
        self.time_sentences(states, alignment);
    }

    fn time_spelled_words(&self, states: &[u32], alignment: &mut Alignment) {
        let Alignment { words, tokens, frame_scores, .. } = alignment;
        let (mut counts, mut spoken_tokens) = (vec![0; words.len()], 0);
        for (state, frames) in runs(states) {
            let Some(id) = self.readings.class_of(state).filter(|&class| class != self.blank)
            else {
                continue;
            };
            if Some(id) == self.separator && tokens.is_empty() {
                continue;
            }
            let sum: f32 = frame_scores[frames.clone()].iter().map(|score| score.exp()).sum();
            let Range { start, end } = frames;
            tokens.push(TokenSpan { id, start, end, confidence: sum / frames.len() as f32 });
            for index in self.readings.words_of(state) {
                words[index].frames.get_or_insert(start..end).end = end;
                words[index].confidence += sum;
                counts[index] += frames.len();
                spoken_tokens = tokens.len();
            }
        }
        tokens.truncate(spoken_tokens);
        for (word, count) in words.iter_mut().zip(counts) {
            word.confidence /= count.max(1) as f32;
        }
    }

    fn time_sentences(&self, states: &[u32], alignment: &mut Alignment) {
        for sentence in &mut alignment.sentences {
            sentence.frames = extent(&alignment.words[sentence.words.clone()]);
            let (mut sum, mut count) = (0.0, 0);
            for frame in sentence.frames.clone().unwrap_or_default() {
                let class = self.readings.class_of(states[frame] as usize);
                if class.is_some_and(|class| {
                    class != self.blank || alignment.frame_scores[frame] < DOUBTFUL
                }) {
                    (sum, count) =
                        (sum + f64::from(alignment.frame_scores[frame].exp()), count + 1);
                }
            }
            sentence.score = (sum / f64::from(count.max(1))) as f32;
        }
    }
}

/// From the first of these words that was spoken to the last.
pub(super) fn extent(words: &[Word]) -> Option<Range<usize>> {
    let mut spoken = words.iter().filter_map(|word| word.frames.clone());
    let first = spoken.next()?;
    Some(first.start..spoken.next_back().unwrap_or(first).end)
}
