//! Puts n-grams into a model, one order after another.

use super::index::BATCH;
use super::resolver::Resolver;
use super::table::{Entry, Key, Table};
use super::tables::{Ngram, Tables};
use super::words::Words;
use crate::ngram::error::{Cause, excerpt};
use crate::ngram::model::ABSENT;

/// The log₁₀ probability of `<unk>` in a model that lacks it, as in KenLM.
pub(super) const MISSING_UNKNOWN_LOG10: f32 = -100.0;

/// An n-gram's line, without its words.
pub(super) struct Row {
    pub line: u64,
    pub log10: f32,
    pub backoff: f32,
}

/// N-grams wait here until they fill a batch, whose lookups then run together.
pub(super) struct Builder {
    model: Tables,
    /// The header's count for the open order.
    declared: usize,
    rows: Vec<Row>,
    resolver: Resolver,
    words: Vec<u32>,
    skips_row: bool,
    /// The line of a waiting n-gram that proved to be wrong.
    pub faulty_line: Option<u64>,
}

impl Builder {
    pub fn new() -> Self {
        Self {
            model: Tables {
                words: Words::new(),
                tables: Vec::new(),
                unknown: 0,
                ngrams: 0,
                best_log10: Vec::new(),
                most_backoff: 0.0,
            },
            declared: 0,
            rows: Vec::new(),
            resolver: Resolver::default(),
            words: Vec::new(),
            skips_row: false,
            faulty_line: None,
        }
    }

    pub fn ngrams(&self) -> u64 {
        self.model.ngrams
    }

    pub fn open_order(&mut self, declared: usize) {
        self.model.tables.push(Table::new());
        self.declared = declared;
    }

    /// Adds the next word of the current n-gram.
    #[inline]
    pub fn push_word(&mut self, spelling: &[u8]) -> Result<(), Cause> {
        if self.model.order() == 1 {
            // A widely copied recipe adds a second `</s>`. As in KenLM, the first one counts.
            if spelling == b"</s>" && self.model.words.find(spelling).is_some() {
                self.skips_row = true;
                return Ok(());
            }
            self.words.push(self.model.words.push(spelling)?);
            return Ok(());
        }
        self.resolver.push(&self.model.words, spelling)
    }

    /// Ends the current n-gram, which has all its words.
    #[inline]
    pub fn push_row(&mut self, row: Row) -> Result<(), Cause> {
        self.model.ngrams += 1;
        if std::mem::take(&mut self.skips_row) {
            return Ok(());
        }
        self.rows.push(row);
        if self.rows.len() == BATCH { self.flush() } else { Ok(()) }
    }

    pub fn close_order(&mut self, is_last: bool) -> Result<(), Cause> {
        self.flush()?;
        let order = self.model.order();
        if order == 1 {
            self.model.unknown = self.find_or_add_unknown()?;
            let unigrams = &self.model.tables[0].entries;
            self.model.best_log10.try_reserve_exact(unigrams.len())?;
            self.model.best_log10.extend(unigrams.iter().map(|entry| entry.log10));
        }
        if is_last {
            // Freed before the last index is built, so that it does not add to the peak.
            self.resolver = Resolver::default();
        } else if order == 1 {
            self.resolver = Resolver::new(&self.model.words)?;
        }
        if order == 1 {
            return self.model.words.seal();
        }
        match self.model.tables[order - 1].reindex(0)? {
            Some(number) => Err(Cause::Duplicate(self.spell(order, number))),
            None => Ok(()),
        }
    }

    pub fn finish(mut self) -> Tables {
        for table in &mut self.model.tables {
            table.entries.shrink_to_fit();
        }
        for table in &self.model.tables[..self.model.order() - 1] {
            let most = table.entries.iter().map(|entry| entry.backoff).fold(0.0, f32::max);
            // A positive back-off gets a margin for the rounding of sums as large as its weights.
            self.model.most_backoff += if most > 0.0 { most * 1.001 + 0.01 } else { 0.0 };
        }
        self.model
    }

    fn find_or_add_unknown(&mut self) -> Result<u32, Cause> {
        let words = &mut self.model.words;
        if let Some(word) = words.find(b"<unk>").or_else(|| words.find(b"<UNK>")) {
            return Ok(word);
        }
        let key = Key { first: words.push(b"<unk>")?, suffix: 0 };
        self.model.tables[0].push(Entry { key, log10: MISSING_UNKNOWN_LOG10, backoff: 0.0 }, 0)
    }

    fn spell(&self, order: usize, number: u32) -> String {
        let mut ngram = Ngram { length: order as u32, number };
        let mut words = Vec::new();
        while ngram.length > 0 {
            words.push(excerpt(self.model.words.spelling(self.model.entry(ngram).key.first)));
            ngram = self.model.suffix(ngram);
        }
        words.join(" ")
    }

    /// Moves the waiting n-grams into their table.
    fn flush(&mut self) -> Result<(), Cause> {
        let order = self.model.order();
        if let Err(cause) = self.resolver.drain_into(&mut self.words) {
            self.faulty_line = Some(self.rows[self.words.len() / order].line);
            return Err(cause);
        }
        let (mut prefixes, mut suffixes) = ([0; BATCH], [0; BATCH]);
        if order > 1 {
            self.find_parts(0, &mut prefixes[..self.rows.len()]);
            self.find_parts(1, &mut suffixes[..self.rows.len()]);
        }
        let tables = &mut self.model.tables;
        for (row, words) in self.words.chunks_exact(order).enumerate() {
            if prefixes[row] == ABSENT {
                find_or_imply(tables, &words[..order - 1])?;
            }
            if suffixes[row] == ABSENT {
                suffixes[row] = find_or_imply(tables, &words[1..])?;
            }
            let Row { log10, backoff, .. } = self.rows[row];
            if let Some(best) = self.model.best_log10.get_mut(words[order - 1] as usize) {
                *best = best.max(log10);
            }
            let key = Key { first: words[0], suffix: suffixes[row] };
            tables[order - 1].push(Entry { key, log10, backoff }, self.declared)?;
        }
        self.words.clear();
        self.rows.clear();
        Ok(())
    }

    /// For each waiting n-gram, finds the one that is a word shorter and starts at word `start`.
    fn find_parts(&self, start: usize, numbers: &mut [u32]) {
        let order = self.model.order();
        let last = start + order - 2;
        let rows = || self.words.chunks_exact(order);
        for (number, words) in numbers.iter_mut().zip(rows()) {
            *number = words[last];
        }
        let mut keys = [Key { first: 0, suffix: 0 }; BATCH];
        let keys = &mut keys[..numbers.len()];
        for (table, at) in self.model.tables[1..].iter().zip((start..last).rev()) {
            for ((key, &suffix), words) in keys.iter_mut().zip(&*numbers).zip(rows()) {
                *key = Key { first: words[at], suffix };
            }
            table.find_batch(keys, numbers);
        }
    }
}

/// The number of the n-gram `words`. Pruning can drop an n-gram and keep a longer one that contains
/// it; it is then put back with the probability that backing off gives, so no score changes.
fn find_or_imply(tables: &mut [Table], words: &[u32]) -> Result<u32, Cause> {
    let length = words.len();
    if length == 1 {
        return Ok(words[0]);
    }
    let key = Key { first: words[0], suffix: find_or_imply(tables, &words[1..])? };
    if let Some(number) = tables[length - 1].find(key) {
        return Ok(number);
    }
    let prefix = find_or_imply(tables, &words[..length - 1])?;
    let shorter = &tables[length - 2].entries;
    let log10 = shorter[prefix as usize].backoff + shorter[key.suffix as usize].log10;
    tables[length - 1].insert(Entry { key, log10, backoff: 0.0 })
}
