//! The grammar of an ARPA file: a header of counts, a section for each order, and `\end\`.

mod builder;
mod index;
mod lines;
mod resolver;
mod table;
mod tables;
mod words;

use std::io::Read;

use super::error::{Cause, LoadError};
use super::model::{Model, WEIGHT_LIMIT};
use crate::Progress;
use builder::{Builder, Row};
use index::Index;
use lines::Lines;
pub(super) use tables::Tables;

const PROGRESS_STEP: u64 = 1 << 16;

/// IRSTLM's rounding puts some log probabilities just above zero.
const ROUNDING_EXCESS: f32 = 1e-2;

pub(super) fn read(
    source: Box<dyn Read + '_>,
    progress: &mut dyn FnMut(Progress),
) -> Result<Tables, LoadError> {
    let mut lines = Lines::new(source);
    let mut builder = Builder::new();
    match parse(&mut lines, &mut builder, progress) {
        Ok(()) => Ok(builder.finish()),
        // A cut in the middle of a line makes that line look malformed.
        Err(Cause::Unexpected { .. } | Cause::Duplicate(_)) if lines.is_cut_off() => {
            Err(LoadError { line: lines.number(), cause: Cause::Truncated })
        }
        Err(cause) => Err(LoadError { line: builder.faulty_line.unwrap_or(lines.number()), cause }),
    }
}

fn parse(
    lines: &mut Lines<'_>,
    builder: &mut Builder,
    progress: &mut dyn FnMut(Progress),
) -> Result<(), Cause> {
    skip_preamble(lines)?;
    let (counts, mut heading) = read_counts(lines)?;
    let total = counts.iter().sum();
    for (order, &declared) in (1..).zip(&counts) {
        builder.open_order(declared as usize);
        // Some tools leave out the heading of an empty section.
        let expected = format!(r"\{order}-grams:");
        if heading.eq_ignore_ascii_case(expected.as_bytes()) {
            let mut report = |done| progress(Progress { done, total });
            heading = read_section(lines, builder, order, declared, &mut report)?;
        } else if declared > 0 {
            return Err(Cause::unexpected(expected, &heading));
        }
        builder.close_order(order == counts.len())?;
    }
    if !heading.eq_ignore_ascii_case(br"\end\") {
        return Err(Cause::unexpected(r"\end\ after the last declared section", &heading));
    }
    // The checksum of a gzipped file comes last.
    while lines.next()?.is_some() {}
    progress(Progress { done: total, total });
    Ok(())
}

/// IRSTLM's own formats look like ARPA but for a first line that names them.
fn skip_preamble(lines: &mut Lines<'_>) -> Result<(), Cause> {
    loop {
        let (_, line) = lines.next()?.ok_or(Cause::NoHeader)?;
        if line.eq_ignore_ascii_case(br"\data\") {
            return Ok(());
        }
        match line.split(u8::is_ascii_whitespace).next() {
            Some(b"iARPA") if line.len() == 5 => return Err(Cause::Irstlm("intermediate")),
            Some(b"qARPA") => return Err(Cause::Irstlm("quantised")),
            Some(b"blmt" | b"blmtI" | b"Qblmt" | b"QblmtI") => return Err(Cause::Irstlm("binary")),
            _ => {}
        }
    }
}

/// The header's count for each order, and the heading that follows them.
fn read_counts(lines: &mut Lines<'_>) -> Result<(Vec<u64>, Vec<u8>), Cause> {
    let mut counts = Vec::new();
    loop {
        let (_, line) = lines.next()?.ok_or(Cause::Truncated)?;
        if line.starts_with(br"\") && !counts.is_empty() {
            return Ok((counts, line.to_vec()));
        }
        let order = counts.len() + 1;
        let count = parse_count(line, order)
            .ok_or_else(|| Cause::unexpected(format!("`ngram {order}=COUNT`"), line))?;
        if order > Model::MAX_ORDER {
            return Err(Cause::Limit { what: "orders", limit: Model::MAX_ORDER as u64 });
        }
        let limit = Index::MAX_ITEMS as u64;
        if count > limit {
            return Err(Cause::Limit { what: "n-grams of one order", limit });
        }
        counts.push(count);
    }
}

fn parse_count(line: &[u8], order: usize) -> Option<u64> {
    let line = str::from_utf8(line).ok()?.to_ascii_lowercase();
    let (stated_order, count) = line.strip_prefix("ngram")?.split_once('=')?;
    count.trim().parse().ok().filter(|_| stated_order.trim().parse() == Ok(order))
}

/// Reads the n-grams of one order, and returns the heading that follows them.
fn read_section(
    lines: &mut Lines<'_>,
    builder: &mut Builder,
    order: usize,
    declared: u64,
    report: &mut dyn FnMut(u64),
) -> Result<Vec<u8>, Cause> {
    let mut found = 0;
    loop {
        let Some((number, line)) = lines.next()? else { return Err(Cause::Truncated) };
        if line.starts_with(br"\") {
            if found != declared {
                return Err(Cause::WrongCount { order, declared, found });
            }
            return Ok(line.to_vec());
        }
        found += 1;
        if found <= declared {
            read_ngram(number, line, order, builder)?;
            if builder.ngrams().is_multiple_of(PROGRESS_STEP) {
                report(builder.ngrams());
            }
        }
    }
}

#[inline]
fn read_ngram(number: u64, line: &[u8], order: usize, builder: &mut Builder) -> Result<(), Cause> {
    let misshapen = || {
        let expected = format!("a log probability, {order} word(s) and an optional back-off");
        Cause::unexpected(expected, line)
    };
    let mut fields = line.split(|byte| matches!(byte, b' ' | b'\t')).filter(|f| !f.is_empty());
    let first = fields.next().ok_or_else(misshapen)?;
    let log10 = parse_weight(first, ROUNDING_EXCESS, "a log probability of at most 0")?;
    for _ in 0..order {
        builder.push_word(fields.next().ok_or_else(misshapen)?)?;
    }
    let backoff = match (fields.next(), fields.next()) {
        (None, _) => 0.0,
        (Some(field), None) => parse_weight(field, WEIGHT_LIMIT, "a back-off of at most 10000")?,
        _ => return Err(misshapen()),
    };
    builder.push_row(Row { line: number, log10: log10.min(0.0), backoff })
}

#[inline]
fn parse_weight(field: &[u8], most: f32, expected: &str) -> Result<f32, Cause> {
    match fast_float2::parse::<f32, _>(field) {
        Ok(weight) if weight <= most => Ok(weight.max(-WEIGHT_LIMIT)),
        _ => Err(Cause::unexpected(expected, field)),
    }
}
