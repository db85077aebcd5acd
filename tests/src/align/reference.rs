//! The best reading of a text, by a plain f64 search that keeps every frame of every step.

use std::collections::BTreeMap;
use std::ops::Range;

use tilekit::align::Alignment;

const NEVER: f64 = f64::NEG_INFINITY;

/// One piece of a sentence.
#[derive(Clone, Debug)]
pub enum Item {
    Word(String),
    Number,
    Star,
    /// A word in brackets.
    Aside(String),
}

/// For each last token, the best value of the paths that have used so many frames.
type Paths = BTreeMap<Option<usize>, Vec<f64>>;

#[derive(Clone, Copy, PartialEq)]
enum Before {
    Word,
    Filler,
    Unknown,
}

pub struct Reference<'a> {
    /// The blank is the first. Words begin with `▁` if there is no separator.
    pub tokens: &'a [&'a str],
    pub separator: Option<usize>,
    pub log_probabilities: &'a [Vec<f64>],
    pub gaps: bool,
    /// Allows only paths with this result's classes and its spelled words' frames.
    pub only: Option<&'a Alignment>,
}

fn merge(mut paths: Paths, others: Paths) -> Paths {
    for (last, values) in others {
        let own = paths.entry(last).or_insert_with(|| values.clone());
        own.iter_mut().zip(values).for_each(|(own, other)| *own = own.max(other));
    }
    paths
}

fn changed(paths: &Paths, change: impl Fn(usize, f64) -> f64) -> Paths {
    let each = |values: &Vec<f64>| {
        Vec::from_iter(values.iter().enumerate().map(|(at, &value)| change(at, value)))
    };
    paths.iter().map(|(&last, values)| (last, each(values))).collect()
}

fn forgetting_last(paths: Paths) -> Paths {
    paths.into_values().fold(Paths::new(), |all, values| merge(all, [(None, values)].into()))
}

impl Reference<'_> {
    /// The paths that go on to spend a frame or more in one state.
    fn state(&self, paths: &Paths, token: Option<usize>, emission: impl Fn(usize) -> f64) -> Paths {
        let mut values = vec![NEVER; self.log_probabilities.len() + 1];
        for frame in 0..self.log_probabilities.len() {
            let entering = paths.iter().filter(|&(&last, _)| token.is_none() || last != token);
            values[frame + 1] = entering.fold(values[frame], |best, (_, own)| best.max(own[frame]))
                + emission(frame);
        }
        [(token, values)].into()
    }

    fn class(&self, paths: &Paths, class: usize) -> Paths {
        self.state(paths, Some(class).filter(|&class| class != 0), |frame| match self.only {
            Some(only) if only.path[frame] as usize != class => NEVER,
            _ => self.log_probabilities[frame][class],
        })
    }

    fn filler(&self, paths: &Paths, cost: f64) -> Paths {
        self.state(paths, None, |frame| {
            let row = &self.log_probabilities[frame];
            let best = row.iter().copied().fold(NEVER, f64::max);
            (best - 2.0).max(row[0]).max(row[self.separator.unwrap_or(0)]) - cost
        })
    }

    fn pause(&self, paths: Paths) -> Paths {
        merge(self.class(&paths, 0), paths)
    }

    fn gap(&self, paths: Paths) -> Paths {
        merge(self.filler(&paths, 0.0), paths)
    }

    fn separate(&self, paths: Paths, before: Before) -> Paths {
        let Some(separator) = self.separator.filter(|_| before != Before::Filler) else {
            return paths;
        };
        let through = self.pause(self.class(&paths, separator));
        if before == Before::Word { through } else { merge(through, paths) }
    }

    /// Tries each token that `rest` begins with.
    fn spell(
        &self,
        paths: &Paths,
        rest: &str,
        frames: &Option<Range<usize>>,
        is_first: bool,
    ) -> Paths {
        let pinned = |paths: &Paths, at: usize| {
            changed(paths, |used, value| if used == at { value } else { NEVER })
        };
        let mut all = Paths::new();
        for (class, token) in self.tokens.iter().enumerate().skip(1) {
            let Some(rest) = rest.strip_prefix(token) else { continue };
            let is_bare_mark = *token == "▁";
            let after = match frames {
                Some(frames) if is_first && !is_bare_mark => {
                    self.class(&pinned(paths, frames.start), class)
                }
                _ => self.class(paths, class),
            };
            all = merge(
                all,
                match frames {
                    _ if !rest.is_empty() => {
                        self.spell(&self.pause(after), rest, frames, is_bare_mark)
                    }
                    Some(frames) => pinned(&after, frames.end),
                    None => after,
                },
            );
        }
        all
    }

    fn frames_of(&self, word: usize) -> Option<Range<usize>> {
        self.only?.words[word].frames.clone()
    }

    fn word(&self, paths: Paths, letters: &str, number: usize, before: Before) -> Paths {
        if self.only.is_some() && self.frames_of(number).is_none() {
            return Paths::new();
        }
        let marked = format!("{}{letters}", if self.separator.is_some() { "" } else { "▁" });
        self.pause(self.spell(
            &self.separate(paths, before),
            &marked,
            &self.frames_of(number),
            true,
        ))
    }

    /// The best path's log-probability, less the costs of its gaps, skips and asides.
    pub fn best(&self, sentences: &[Vec<Item>]) -> f64 {
        let mut start = vec![NEVER; self.log_probabilities.len() + 1];
        start[0] = 0.0;
        let (start, mut number) = (Paths::from([(None, start)]), 0);
        let (mut paths, mut before) = match self.gaps {
            true => (self.gap(start), Before::Filler),
            false => (self.pause(start), Before::Unknown),
        };
        // The library may let two equal tokens touch across an aside.
        let is_lenient = self.only.is_some()
            && sentences.iter().flatten().any(|item| matches!(item, Item::Aside(_)));
        for sentence in sentences {
            let (start, mut letters, mut numbers, mut is_heard) = (paths.clone(), 0.0, 0.0, false);
            for item in sentence {
                paths = if is_lenient { forgetting_last(paths) } else { paths };
                (paths, before) = match item {
                    Item::Star => (self.gap(paths), Before::Filler),
                    Item::Number => (self.pause(self.filler(&paths, 0.03)), Before::Filler),
                    Item::Word(word) => (self.word(paths, word, number, before), Before::Word),
                    Item::Aside(word) => {
                        let spoken = self.word(
                            changed(&paths, |_, value| value - 1.0),
                            word,
                            number,
                            before,
                        );
                        (
                            if self.frames_of(number).is_some() {
                                spoken
                            } else {
                                merge(spoken, paths)
                            },
                            Before::Unknown,
                        )
                    }
                };
                match item {
                    Item::Word(word) => letters += word.len() as f64,
                    Item::Number => numbers += 1.0,
                    _ => {}
                }
                if !matches!(item, Item::Star) {
                    is_heard |= self.frames_of(number).is_some();
                    number += 1;
                }
            }
            if self.gaps {
                let cost =
                    f64::min(5.0 + 0.5 * letters + 2.0 * numbers, 1.5 * letters).clamp(0.25, 20.0);
                let skipped =
                    changed(&start, |_, value| if is_heard { NEVER } else { value - cost });
                (paths, before) =
                    (forgetting_last(merge(self.gap(paths), skipped)), Before::Filler);
            }
        }
        if number > 0 && before != Before::Filler {
            paths = self.separate(paths, Before::Unknown);
        }
        paths.values().map(|values| values[values.len() - 1]).fold(NEVER, f64::max)
    }
}
