//! Vocabularies with a token on each line, alone or beside a number.

use super::text_file::lines;
use super::tokens::Form;
use super::{IntakeError, Tokens};

/// Other white space, such as U+3000, may be a token.
const GAPS: [char; 2] = [' ', '\t'];

struct Line<'a> {
    index: usize,
    text: &'a str,
}

impl<'a> Line<'a> {
    /// The token and the number after it. A number alone follows the space, which editors trim.
    fn columns(&self) -> Option<(&'a str, f64)> {
        let text = self.text.trim_end_matches(GAPS).trim_end_matches(" #fairseq:overwrite");
        let (token, number) = text.rsplit_once(GAPS).unwrap_or(("", text));
        let number = number.parse().ok().filter(|number: &f64| number.is_finite())?;
        Some((space_if_empty(token), number))
    }

    fn has_gap(&self) -> bool {
        self.text.trim_matches(GAPS).contains(GAPS)
    }

    /// The token after a leading id.
    fn after_id(&self) -> Option<(String, u32)> {
        let (id, token) = self.text.split_once(GAPS)?;
        Some((space_if_empty(token).into(), id.parse().ok()?))
    }

    fn refuse(&self, expected: &str) -> IntakeError {
        IntakeError::in_line(
            self.index,
            format_args!("found {:?}, expected {expected}", format!("{:.60}", self.text)),
        )
    }
}

fn space_if_empty(token: &str) -> &str {
    Some(token.trim_matches(GAPS)).filter(|token| !token.is_empty()).unwrap_or(" ")
}

pub(super) fn parse(text: &str) -> Result<Tokens, IntakeError> {
    let mut all = Vec::from_iter(lines(text).enumerate().map(|(index, text)| Line { index, text }));
    all.retain(|line| !line.text.is_empty());
    if 2 * all.iter().filter(|line| line.has_gap()).count() <= all.len() {
        return listed(&all);
    }
    all.retain(|line| !line.text.trim_matches(GAPS).is_empty());
    let columns: Result<Vec<_>, _> = all.iter().map(|line| line.columns().ok_or(line)).collect();
    match columns {
        Ok(columns) => Ok(with_numbers(&columns)),
        Err(line) => match all.iter().map(Line::after_id).collect() {
            Some(entries) => Ok(Tokens::new(entries, Form::Numbered)),
            None => Err(line.refuse("a token and then its id or count, as on the other lines")),
        },
    }
}

fn listed(all: &[Line]) -> Result<Tokens, IntakeError> {
    if let Some(line) = all.iter().find(|line| line.has_gap()) {
        return Err(line.refuse("one token, as on the other lines"));
    }
    let entries = all.iter().map(|line| space_if_empty(line.text).into()).zip(0..).collect();
    let is_double_spaced =
        all.len() > 2 && all.windows(2).all(|pair| pair[1].index > pair[0].index + 1);
    let empty_line = all
        .iter()
        .enumerate()
        .position(|(place, line)| line.index > place)
        .filter(|_| !is_double_spaced);
    Ok(Tokens { empty_line, ..Tokens::new(entries, Form::Listed) })
}

/// Ids start near zero or rise. Counts do neither, and SentencePiece's scores are negative.
fn with_numbers(columns: &[(&str, f64)]) -> Tokens {
    let numbers = Vec::from_iter(columns.iter().map(|column| column.1));
    let is_whole = numbers.iter().all(|number| number.fract() == 0.0 && *number >= 0.0);
    let (least, most) = numbers
        .iter()
        .fold((f64::MAX, 0.0), |(least, most), &number| (number.min(least), number.max(most)));
    let mut distinct = numbers.clone();
    distinct.sort_by(f64::total_cmp);
    distinct.dedup();
    let is_dense = most < 2.0 * numbers.len() as f64 && 2 * distinct.len() > numbers.len();
    let (rises, falls) = (numbers.is_sorted(), numbers.iter().rev().is_sorted());
    let are_ids = is_whole
        && (rises && (!falls || numbers.len() == 1) || is_dense && (least == 0.0 || !falls));
    let form = if are_ids {
        Form::Numbered
    } else if is_whole {
        Form::Counted
    } else {
        Form::Listed
    };
    let entry = |(&(token, number), place): (&(&str, f64), u32)| {
        (token.into(), if are_ids { number as u32 } else { place })
    };
    Tokens::new(columns.iter().zip(0..).map(entry).collect(), form)
}
