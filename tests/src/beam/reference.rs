//! A plain f64 prefix beam search, which tries every class on every prefix.

use std::collections::{BTreeMap, HashMap};

use tilekit::beam::{Config, Extension, Input, Outlook, Scorer, State, Status};

const NEVER: f64 = f64::NEG_INFINITY;

/// `ln(exp(a) + exp(b))`.
pub fn log_add(a: f64, b: f64) -> f64 {
    if a.max(b) == NEVER { NEVER } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// A frame's log-probabilities.
pub fn log_probs(frame: &[f64], input: Input) -> Vec<f64> {
    if input == Input::LogProbs {
        return frame.to_vec();
    } else if input == Input::Probs {
        return frame.iter().map(|probability| probability.ln()).collect();
    }
    let max = frame.iter().copied().fold(NEVER, f64::max);
    let total = frame.iter().map(|score| (score - max).exp()).sum::<f64>().ln();
    frame.iter().map(|score| (score - max) - total).collect()
}

/// The log-probability of every token sequence, by summing over all paths.
pub fn enumerate(frames: &[Vec<f64>], config: &Config) -> BTreeMap<Vec<u32>, f64> {
    let mut paths = vec![(Vec::new(), 0.0)];
    for frame in frames.iter().map(|frame| log_probs(frame, config.input)) {
        let extend = |(path, score): &(Vec<u32>, f64)| -> Vec<_> {
            frame
                .iter()
                .zip(0..)
                .map(|(more, class)| ([path, &[class][..]].concat(), score + more))
                .collect()
        };
        paths = paths.iter().flat_map(extend).collect();
    }
    let mut sums = BTreeMap::new();
    for (mut path, score) in paths.into_iter().filter(|(_, score)| *score > NEVER) {
        path.dedup();
        path.retain(|&class| class as usize != config.blank);
        let sum = sums.entry(path).or_insert(NEVER);
        *sum = log_add(*sum, score);
    }
    sums
}

/// The log-probability of `ids`, over all their alignments.
pub fn mass(frames: &[Vec<f64>], ids: &[u32], config: &Config) -> f64 {
    // For each count of tokens, the alignments that end in a blank and those that do not.
    let (mut blanks, mut symbols) = (vec![NEVER; ids.len() + 1], vec![NEVER; ids.len() + 1]);
    blanks[0] = 0.0;
    for y in frames.iter().map(|frame| log_probs(frame, config.input)) {
        for count in (0..=ids.len()).rev() {
            blanks[count] = log_add(blanks[count], symbols[count]) + y[config.blank];
            if let Some((&last, before)) = ids[..count].split_last() {
                let direct = if before.last() == Some(&last) { NEVER } else { symbols[count - 1] };
                let inflow = log_add(blanks[count - 1], direct);
                symbols[count] = log_add(symbols[count], inflow) + y[last as usize];
            }
        }
    }
    log_add(blanks[ids.len()], symbols[ids.len()])
}

/// A prefix in the beam.
#[derive(Clone, Debug)]
pub struct Prefix {
    /// Its tokens.
    pub ids: Vec<u32>,
    /// Their frames.
    pub frames: Vec<usize>,
    /// What the scorer gave it.
    pub language: f64,
    blank: f64,
    symbol: f64,
    peak: f64,
    state: State,
    outlook: Outlook,
    last_reprieve: f64,
}

impl Prefix {
    /// The log-probability of its alignments.
    pub fn acoustic(&self) -> f64 {
        log_add(self.blank, self.symbol)
    }

    /// What it is ranked by.
    pub fn score(&self) -> f64 {
        self.acoustic() + self.language
    }

    fn mass_for(&self, class: u32) -> f64 {
        if self.ids.last() == Some(&class) { self.blank } else { self.acoustic() }
    }
}

/// The outcome of [`search`].
#[derive(Debug)]
pub struct Reference {
    /// Whether the search failed.
    pub outcome: Outcome,
    /// The last beam, best first.
    pub prefixes: Vec<Prefix>,
    /// Whether rounding to `f32` could change which prefixes are kept.
    pub is_close: bool,
    /// Whether it could change the frames of their tokens.
    pub are_times_close: bool,
}

/// A [`Status`] that tests can build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// There is a hypothesis.
    Ok,
    /// This frame holds NaN or +∞.
    NotFinite(usize),
    /// This frame ended the last prefix.
    Impossible(usize),
}

impl From<Status> for Outcome {
    fn from(status: Status) -> Self {
        match status {
            Status::Ok => Self::Ok,
            Status::NotFinite { frame, .. } => Self::NotFinite(frame),
            Status::Impossible { frame, .. } => Self::Impossible(frame),
            _ => unreachable!("{status}"),
        }
    }
}

/// Whether `f32` arithmetic might order these differently.
pub fn are_close(a: f64, b: f64) -> bool {
    (a - b).abs() < 3e-5 + 1e-6 * a.abs().min(b.abs())
}

/// Searches `frames`.
pub fn search(frames: &[Vec<f64>], config: &Config, scorer: Option<&dyn Scorer>) -> Reference {
    let (state, outlook) = scorer.map_or((State::default(), Outlook::at_most(0.0)), Scorer::start);
    let empty = Prefix {
        ids: Vec::new(),
        frames: Vec::new(),
        language: 0.0,
        blank: 0.0,
        symbol: NEVER,
        peak: 0.0,
        state,
        outlook,
        last_reprieve: 0.0,
    };
    let mut search = Reference {
        outcome: Outcome::Ok,
        prefixes: vec![empty],
        is_close: false,
        are_times_close: false,
    };
    for (frame, scores) in frames.iter().enumerate() {
        let logarithms = (config.input == Input::Probs).then(|| log_probs(scores, Input::Probs));
        let given = logarithms.as_ref().unwrap_or(scores);
        if given.iter().any(|score| score.is_nan() || *score == f64::INFINITY) {
            return Reference {
                outcome: Outcome::NotFinite(frame),
                prefixes: Vec::new(),
                ..search
            };
        }
        if given.iter().any(|score| score.is_finite()) {
            search.advance(frame, &log_probs(scores, config.input), config, scorer);
        } else {
            search.prefixes.clear();
        }
        if search.prefixes.is_empty() {
            return Reference { outcome: Outcome::Impossible(frame), ..search };
        }
    }
    for prefix in &mut search.prefixes {
        prefix.language += scorer.map_or(0.0, |scorer| scorer.finish(&prefix.state).into());
    }
    search.prefixes.retain(|prefix| prefix.language.is_finite());
    if search.prefixes.is_empty() {
        search.outcome = Outcome::Impossible(frames.len());
    }
    search.prefixes.sort_by(|a, b| b.score().total_cmp(&a.score()));
    search
}

impl Reference {
    /// How far each class lies below the pruning cut; not positive if it is kept.
    fn shortfalls(&mut self, y: &[f64], config: &Config) -> Vec<f64> {
        let mut order: Vec<_> = (0..y.len()).collect();
        order.sort_by(|&a, &b| y[b].partial_cmp(&y[a]).unwrap());
        let least = f64::from(config.pruning.min_probability).ln();
        self.is_close |= y.iter().any(|&y| are_close(y, least));
        let mut cut = least.min(y[order[0]]).max(f64::MIN);
        let losers = order.get(config.pruning.top_classes..).unwrap_or_default();
        if losers.first().is_some_and(|&loser| y[loser] >= cut) {
            cut = y[order[config.pruning.top_classes - 1]];
        }
        let mut shortfalls: Vec<_> = y.iter().map(|y| cut - y).collect();
        losers.iter().for_each(|&loser| shortfalls[loser] = shortfalls[loser].max(1e-9));
        shortfalls
    }

    fn advance(&mut self, frame: usize, y: &[f64], config: &Config, scorer: Option<&dyn Scorer>) {
        let shortfalls = self.shortfalls(y, config);
        let mut is_close = false;
        let mut pruned = |class: usize, reprieve: f64| {
            is_close |= reprieve > 0.0 && are_close(shortfalls[class], reprieve);
            if shortfalls[class] <= reprieve { y[class] } else { NEVER }
        };
        let beam = std::mem::take(&mut self.prefixes);
        let by_ids: HashMap<_, _> = beam.iter().map(|prefix| (&prefix.ids[..], prefix)).collect();

        let mut next = Vec::new();
        for prefix in &beam {
            let blank = prefix.acoustic() + pruned(config.blank, 0.0);
            let mut copy = Prefix { blank, ..prefix.clone() };
            if let Some((&last, before)) = prefix.ids.split_last() {
                let repeat = pruned(last as usize, prefix.last_reprieve);
                let parent = by_ids.get(before);
                let inflow = parent.map_or(NEVER, |parent| parent.mass_for(last));
                copy.symbol = log_add(prefix.symbol, inflow) + repeat;
                let likeliest = prefix.symbol.max(inflow) + repeat;
                self.are_times_close |= are_close(likeliest, blank)
                    || are_close(inflow, prefix.symbol)
                    || are_close(repeat, prefix.peak);
                if likeliest > blank && (inflow > prefix.symbol || repeat > prefix.peak) {
                    let earlier = parent.filter(|_| inflow > prefix.symbol).unwrap_or(&prefix);
                    copy.frames = [&earlier.frames[..before.len()], &[frame]].concat();
                    copy.peak = repeat;
                }
            }
            next.push(copy);
        }
        let reserve = scorer.filter(|_| config.width > 1).and_then(|one| self.reserve(&next, one));
        for (prefix, class) in
            beam.iter().flat_map(|prefix| (0..y.len()).map(move |class| (prefix, class)))
        {
            let token = class as u32;
            let is_favoured = prefix.outlook.favoured & Outlook::bit(token) != 0;
            let last_reprieve = if is_favoured { prefix.outlook.reprieve.into() } else { 0.0 };
            let symbol = prefix.mass_for(token) + pruned(class, last_reprieve);
            let ids = [&prefix.ids[..], &[token]].concat();
            if class == config.blank || symbol == NEVER || by_ids.contains_key(&ids[..]) {
                continue;
            }
            let mut batch = [Extension::new(prefix.state, token)];
            scorer.inspect(|scorer| scorer.extend(&mut batch));
            let [Extension { state, score, outlook, .. }] = batch;
            next.push(Prefix {
                ids,
                frames: [&prefix.frames[..], &[frame]].concat(),
                language: prefix.language + f64::from(score),
                blank: NEVER,
                symbol,
                peak: y[class],
                state,
                outlook,
                last_reprieve,
            });
        }
        self.is_close |= is_close;
        self.keep_best(next, reserve, config);
    }

    /// The best of `copies` that a lexicon allows to end.
    fn reserve(&mut self, copies: &[Prefix], scorer: &dyn Scorer) -> Option<Vec<u32>> {
        let may_end =
            |copy: &&Prefix| copy.score() > NEVER && scorer.may_end(&copy.state) == Some(true);
        let mut endings = Vec::from_iter(copies.iter().filter(may_end));
        endings.sort_by(|a, b| b.score().total_cmp(&a.score()));
        if let [first, second, ..] = endings[..] {
            self.is_close |= are_close(first.score(), second.score());
        }
        endings.first().map(|best| best.ids.clone())
    }

    fn keep_best(&mut self, candidates: Vec<Prefix>, reserve: Option<Vec<u32>>, config: &Config) {
        let scored = candidates.into_iter().map(|prefix| (prefix.score(), prefix));
        let mut scored: Vec<_> = scored.filter(|(score, _)| score.is_finite()).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let floor = scored.first().map_or(NEVER, |best| best.0 - f64::from(config.pruning.margin));
        if let Some(place) = scored.iter().position(|one| Some(&one.1.ids) == reserve.as_ref()) {
            scored[..=place].rotate_right(1);
            scored[0].0 = f64::INFINITY;
        }
        self.is_close |=
            scored.iter().take(config.width).skip(1).any(|one| are_close(one.0, floor));
        if let Some([last, loser, ..]) = scored.get(config.width - 1..) {
            self.is_close |= are_close(last.0, loser.0);
        }
        let winners = scored.into_iter().take(config.width).filter(|one| one.0 >= floor);
        self.prefixes = winners.map(|(_, prefix)| prefix).collect();
    }
}
