//! Reads SRT and WebVTT files, and writes cues in either format.

use std::fmt::Write;
use std::ops::Range;

use super::TextError;
use super::markup::{self, SubtitleFormat};
use crate::intake::text_file::lines;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Subtitles {
    pub format: SubtitleFormat,
    pub cues: Vec<Cue>,
    /// WebVTT's blocks after the last cue.
    trailer: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cue {
    /// WebVTT's header, notes and styles since the last cue.
    preamble: String,
    identifier: String,
    pub millis: Range<u64>,
    /// What follows the times in their line.
    settings: String,
    /// Its lines, with their markup.
    payload: String,
    /// Its place in the spoken text.
    pub spoken: Range<usize>,
}

fn parse_time(time: &str) -> Option<u64> {
    let (clock, fraction) = time.split_once([',', '.']).unwrap_or((time, "0"));
    let number = |digits: &str| digits.parse::<u32>().ok().map(u64::from);
    let mut millis = number(format!("{fraction:0<3}").get(..3)?)?;
    let mut units = [1000, 60_000, 3_600_000].into_iter();
    for digits in clock.rsplit(':') {
        millis += number(digits)? * units.next()?;
    }
    clock.contains(':').then_some(millis)
}

/// The times of a cue's line, and what follows them.
fn parse_timing(line: &str) -> Option<(Range<u64>, &str)> {
    let (start, rest) = line.split_once("-->")?;
    let (end, settings) = rest.trim().split_once([' ', '\t']).unwrap_or((rest.trim(), ""));
    Some((parse_time(start.trim())?..parse_time(end)?, settings.trim()))
}

/// Whether the line begins like a cue's times, so that it is no speech.
fn resembles_timing(line: &str) -> bool {
    let is_clock = |character: char| character.is_ascii_digit() || " :,.;-–—".contains(character);
    line.split_once('>').is_some_and(|(start, _)| {
        start.contains(':') && start.contains(char::is_numeric) && start.chars().all(is_clock)
    })
}

fn is_number(line: &str) -> bool {
    !line.is_empty() && line.bytes().all(|byte| byte.is_ascii_digit())
}

impl Subtitles {
    /// The cues and their spoken text, if `text` is an SRT or a WebVTT file.
    pub(crate) fn parse(text: &str) -> Result<Option<(Self, String)>, TextError> {
        let is_vtt = lines(text).find(|line| !line.trim().is_empty()).is_some_and(|line| {
            line.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case("WEBVTT"))
        });
        if !is_vtt && lines(text).all(|line| parse_timing(line).is_none()) {
            return Ok(None);
        }
        let format = if is_vtt { SubtitleFormat::Vtt } else { SubtitleFormat::Srt };
        let mut subtitles = Self { format, cues: Vec::new(), trailer: String::new() };
        subtitles
            .read(&Vec::from_iter(lines(text).map(|line| line.trim_start_matches('\u{feff}'))))?;
        let mut spoken = String::new();
        for cue in &mut subtitles.cues {
            let start = spoken.len();
            for (index, line) in markup::plain(&cue.payload, format).lines().enumerate() {
                // A cue's lines are one wrapped line, unless the speaker changes.
                let first = line.split_whitespace().next().unwrap_or_default();
                let is_new = first.starts_with(['-', '–', '—', '>']) || first.ends_with(':');
                spoken.extend((index > 0).then_some(if is_new { '\n' } else { ' ' }));
                spoken.push_str(line.trim());
            }
            cue.spoken = start..spoken.len();
            spoken.push('\n');
        }
        Ok(Some((subtitles, spoken)))
    }

    fn read(&mut self, lines: &[&str]) -> Result<(), TextError> {
        let is_vtt = self.format == SubtitleFormat::Vtt;
        let (mut identifier, mut follows_blank, mut is_in_cue) = ("", true, false);
        // Whether there has been no blank line since the last times.
        let mut is_unbroken = false;
        for (index, &line) in lines.iter().enumerate() {
            let (trimmed, starts_block) = (line.trim(), follows_blank);
            follows_blank = trimmed.is_empty();
            let refusal =
                || TextError::Subtitles { line: index + 1, text: line.chars().take(80).collect() };
            let timing_at =
                |offset: usize| lines.get(index + offset).and_then(|line| parse_timing(line));
            // Some SRT files have no blank lines, and some have one after every line.
            let is_identifier = timing_at(1).is_some() && (starts_block || is_number(trimmed))
                || !is_vtt
                    && starts_block
                    && is_number(trimmed)
                    && lines.get(index + 1).is_some_and(|next| next.trim().is_empty())
                    && timing_at(2).is_some();
            let keyword = trimmed.split_whitespace().next().unwrap_or_default();
            let is_header = self.cues.is_empty() && self.trailer.is_empty();
            if let Some((millis, settings)) = timing_at(0) {
                self.cues.push(Cue {
                    preamble: std::mem::take(&mut self.trailer),
                    identifier: std::mem::take(&mut identifier).into(),
                    millis,
                    settings: settings.into(),
                    ..Cue::default()
                });
                (is_in_cue, is_unbroken) = (true, true);
            } else if trimmed.is_empty() {
                is_unbroken = false;
            } else if is_vtt && is_header {
                self.trailer = format!("WEBVTT{}\n", &trimmed[keyword.len()..]);
            } else if is_identifier {
                identifier = trimmed;
            } else if resembles_timing(line) && (!is_unbroken || is_number(lines[index - 1].trim()))
            {
                return Err(refusal());
            } else if is_vtt
                && (starts_block && ["NOTE", "STYLE", "REGION"].contains(&keyword)
                    || !is_in_cue && !starts_block)
            {
                _ = writeln!(self.trailer, "{}{line}", if starts_block { "\n" } else { "" });
                is_in_cue = false;
            } else {
                let payload =
                    &mut self.cues.last_mut().filter(|_| is_in_cue).ok_or_else(refusal)?.payload;
                payload.extend((!payload.is_empty()).then_some('\n'));
                payload.push_str(line);
            }
        }
        Ok(())
    }

    /// For cues of plain text, each with its times.
    pub(crate) fn new(format: SubtitleFormat, cues: &[(Range<u64>, String)]) -> Self {
        let cue = |(millis, text): &(Range<u64>, String)| Cue {
            millis: millis.clone(),
            payload: markup::escape(text, format),
            ..Cue::default()
        };
        Self { format, cues: Vec::from_iter(cues.iter().map(cue)), trailer: String::new() }
    }

    /// The file. What only the cues' own format has is left out of the other.
    pub(crate) fn write(&self, format: SubtitleFormat) -> String {
        let (is_own, is_vtt) = (format == self.format, format == SubtitleFormat::Vtt);
        let own = |text| if is_own { text } else { "" };
        let head = own(self.cues.first().map_or(&self.trailer, |cue| &cue.preamble));
        let mut file = String::from(if is_vtt && head.is_empty() { "WEBVTT\n" } else { "" });
        for (index, cue) in self.cues.iter().enumerate() {
            file.push_str(own(&cue.preamble));
            file.extend((!file.is_empty()).then_some('\n'));
            match own(&cue.identifier) {
                "" if is_vtt => {}
                "" => _ = writeln!(file, "{}", index + 1),
                identifier => _ = writeln!(file, "{identifier}"),
            }
            let [start, end] = [cue.millis.start, cue.millis.end].map(|millis| {
                let (seconds, point) = (millis / 1000, if is_vtt { '.' } else { ',' });
                let (hours, minutes) = (seconds / 3600, seconds / 60 % 60);
                format!("{hours:02}:{minutes:02}:{:02}{point}{:03}", seconds % 60, millis % 1000)
            });
            _ = writeln!(
                file,
                "{}",
                format!("{start} --> {end} {}", own(&cue.settings)).trim_end()
            );
            let payload = markup::convert(&cue.payload, self.format, format);
            for line in payload.lines().filter(|line| !line.trim().is_empty()) {
                _ = writeln!(file, "{line}");
            }
        }
        file.push_str(own(&self.trailer));
        file.extend((!file.is_empty()).then_some('\n'));
        file
    }
}
