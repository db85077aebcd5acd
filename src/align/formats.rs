//! Writes an alignment in seconds.

use std::fmt::Write;
use std::ops::{Range, RangeInclusive};

use super::Alignment;
use crate::Result;
use crate::text::TextError;
use crate::text::markup::SubtitleFormat;
use crate::text::subtitles::Subtitles;

/// The lengths of a frame, in seconds, that the writers take.
pub const FRAME_SECONDS: RangeInclusive<f64> = 1e-4..=1e4;

/// Refuses a length outside [`FRAME_SECONDS`].
#[doc(hidden)]
pub fn check_frame_seconds(frame_seconds: f64) -> Result<()> {
    if FRAME_SECONDS.contains(&frame_seconds) {
        Ok(())
    } else {
        Err(TextError::FrameSeconds { value: frame_seconds }.into())
    }
}

/// Some typed text and its time.
#[derive(Clone)]
struct Interval<'a> {
    seconds: Range<f64>,
    text: &'a str,
    confidence: f32,
}

/// Rounds off what multiplying by a frame's length adds.
#[doc(hidden)]
pub fn seconds(frames: f64, frame_seconds: f64) -> f64 {
    (frames * frame_seconds * 1e7).round() / 1e7
}

impl Alignment {
    /// SRT subtitles, for frames of this length in seconds.
    ///
    /// Each sentence that was found starts a cue, and a long one is cut into cues of at most two
    /// lines of 42 characters and 7 seconds. If the text was subtitles, all its own cues come back
    /// with new times.
    ///
    /// # Errors
    /// If `frame_seconds` is not between 0.0001 and 10,000.
    pub fn to_srt(&self, frame_seconds: f64) -> Result<String> {
        self.subtitles(SubtitleFormat::Srt, frame_seconds)
    }

    /// The cues of [`to_srt`](Self::to_srt), as WebVTT.
    ///
    /// # Errors
    /// As that does.
    pub fn to_vtt(&self, frame_seconds: f64) -> Result<String> {
        self.subtitles(SubtitleFormat::Vtt, frame_seconds)
    }

    fn subtitles(&self, format: SubtitleFormat, frame_seconds: f64) -> Result<String> {
        check_frame_seconds(frame_seconds)?;
        let Some(mut subtitles) = self.script.subtitles.clone() else {
            return Ok(Subtitles::new(format, &self.cues(frame_seconds)).write(format));
        };
        self.retime(&mut subtitles, frame_seconds);
        Ok(subtitles.write(format))
    }

    /// A CTM line for each spoken word: `recording`, channel 1, start, duration, word and confidence.
    /// Spaces and semicolons in the recording's name become `_`.
    ///
    /// # Errors
    /// As [`to_srt`](Self::to_srt) does.
    pub fn to_ctm(&self, frame_seconds: f64, recording: &str) -> Result<String> {
        check_frame_seconds(frame_seconds)?;
        let breaks_field = |character: char| character.is_whitespace() || character.is_control();
        let name = recording.replace(|character| breaks_field(character) || character == ';', "_");
        let (name, mut file) = (if name.is_empty() { "_" } else { &name }, String::new());
        for Interval { seconds: Range { start, end }, text, confidence } in
            self.spoken_words(frame_seconds)
        {
            let (duration, word) = (end - start, text.replace(breaks_field, "_"));
            let digits = if frame_seconds < 0.005 { 5 } else { 3 };
            _ = writeln!(
                file,
                "{name} 1 {start:.digits$} {duration:.digits$} {word} {confidence:.3}"
            );
        }
        Ok(file)
    }

    /// Praat's TextGrid, with the tiers `sentences` and `words`.
    ///
    /// # Errors
    /// As [`to_srt`](Self::to_srt) does.
    pub fn to_textgrid(&self, frame_seconds: f64) -> Result<String> {
        check_frame_seconds(frame_seconds)?;
        let time = |frame: usize| seconds(frame as f64, frame_seconds);
        let sentences = Vec::from_iter(self.sentences.iter().filter_map(|sentence| {
            let frames = sentence.frames.as_ref()?;
            let seconds = time(frames.start)..time(frames.end);
            Some(Interval { seconds, text: &sentence.text, confidence: sentence.score })
        }));
        let end = time(self.path.len().max(1));
        let mut file = format!(
            "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\nxmin = 0\nxmax = {end}\ntiers? <exists>\nsize = 2\nitem []:\n"
        );
        write_tier(&mut file, 1, "sentences", &sentences, end);
        write_tier(&mut file, 2, "words", &self.spoken_words(frame_seconds), end);
        Ok(file)
    }

    /// Words that share a token get equal parts of its time, since these formats allow no overlap.
    fn spoken_words(&self, frame_seconds: f64) -> Vec<Interval<'_>> {
        let spoken = Vec::from_iter(
            self.words.iter().filter_map(|word| Some((word.frames.as_ref()?, word))),
        );
        let mut intervals = Vec::new();
        for sharing in spoken.chunk_by(|(earlier, _), (later, _)| earlier.end > later.start) {
            let (start, end) = (sharing[0].0.start as f64, sharing[sharing.len() - 1].0.end as f64);
            let time = |part: usize| {
                seconds(start + (end - start) * part as f64 / sharing.len() as f64, frame_seconds)
            };
            for (part, (_, word)) in sharing.iter().enumerate() {
                let seconds = time(part)..time(part + 1);
                intervals.push(Interval { seconds, text: &word.text, confidence: word.confidence });
            }
        }
        intervals
    }
}

/// A tier's intervals cover all its time, so empty ones fill the pauses.
fn write_tier(file: &mut String, number: usize, name: &str, spoken: &[Interval], end: f64) {
    let (mut all, mut covered) = (Vec::new(), 0.0);
    let pause = |seconds: Range<f64>| {
        (!seconds.is_empty()).then_some(Interval { seconds, text: "", confidence: 0.0 })
    };
    for interval in spoken {
        all.extend(pause(covered..interval.seconds.start).into_iter().chain([interval.clone()]));
        covered = interval.seconds.end;
    }
    all.extend(pause(covered..end));
    _ = write!(
        file,
        "    item [{number}]:\n        class = \"IntervalTier\"\n        name = \"{name}\"\n        xmin = 0\n        xmax = {end}\n        intervals: size = {}\n",
        all.len()
    );
    for (index, Interval { seconds: Range { start, end }, text, .. }) in all.iter().enumerate() {
        let text = text.replace('"', "\"\"").replace(char::is_control, " ");
        _ = write!(
            file,
            "        intervals [{}]:\n            xmin = {start}\n            xmax = {end}\n            text = \"{text}\"\n",
            index + 1
        );
    }
}
