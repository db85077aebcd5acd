//! Lists of hotwords.

use super::text_file::lines;
use super::{IntakeError, Normaliser};

/// The spellings and weights of a list with a hotword on each line. Its own weight may follow a
/// tab, or a comma, or a colon as in `word :5.0`; otherwise it has `usual_weight`.
///
/// # Errors
/// With the line, if a hotword cannot be spelled or a weight is no number.
pub fn parse_hotwords(
    text: &str,
    usual_weight: f32,
    normaliser: &Normaliser,
) -> Result<Vec<(String, f32)>, IntakeError> {
    let mut hotwords = Vec::new();
    for (index, line) in lines(text).map(str::trim).enumerate().filter(|(_, line)| !line.is_empty())
    {
        let (hotword, weight) =
            with_weight(line).map_err(|trouble| IntakeError::in_line(index, trouble))?;
        let spellings =
            normaliser.hotword(hotword).map_err(|error| IntakeError::in_line(index, error))?;
        hotwords.extend(
            spellings.into_iter().map(|spelling| (spelling, weight.unwrap_or(usual_weight))),
        );
    }
    Ok(hotwords)
}

fn with_weight(line: &str) -> Result<(&str, Option<f32>), String> {
    let number = |text: &str| {
        text.trim()
            .trim_start_matches(':')
            .trim()
            .parse()
            .ok()
            .filter(|weight: &f32| weight.is_finite())
    };
    // In a number such as 12:30 or 1,000, the mark belongs to the hotword.
    let after_colon = line.rsplit_once([':', '：', ',', ';']).filter(|(text, weight)| {
        let is_number = text
            .rsplit(' ')
            .next()
            .is_some_and(|word| word.chars().all(|c| c.is_numeric() || ":,.".contains(c)));
        match text.ends_with(' ') {
            true => !weight.starts_with(' ') || number(weight).is_some(),
            false => !is_number && number(weight).is_some(),
        }
    });
    // A decimal comma is no mark of a weight.
    let after_colon =
        line.rsplit_once(" :").filter(|(_, weight)| !weight.starts_with(' ')).or(after_colon);
    let Some((text, weight)) = line.rsplit_once('\t').or(after_colon) else {
        return Ok((line, None));
    };
    let parsed = number(weight).ok_or_else(|| {
        format!("the weight of {:?} is {weight:?}, expected a number", text.trim())
    })?;
    Ok((text.trim(), Some(parsed)))
}
