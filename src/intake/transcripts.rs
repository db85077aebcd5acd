//! Lists of reference transcripts: on each line a name, then its text.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::IntakeError;
use super::text_file::lines;

/// The most words of one transcript: a day of speech.
const MAX_WORDS: usize = 200_000;
const MEDIA: [&str; 14] = [
    "npy", "wav", "flac", "mp3", "ogg", "opus", "m4a", "sph", "png", "jpg", "jpeg", "bmp", "tif",
    "tiff",
];
/// What a header may call the column of the text, in order of preference.
const TEXT_COLUMNS: [&str; 7] =
    ["normalized_text", "sentence", "transcript", "transcription", "text", "wrd", "label"];

/// The lines of a list of transcripts, by the stems of their names.
#[derive(Clone, Debug)]
pub struct Transcripts {
    by_stem: HashMap<String, Vec<Entry>>,
    /// The count of columns after the name, if a header gives it.
    headed_columns: Option<usize>,
    /// The text's place among them, if that is clear.
    text_column: Option<usize>,
}

#[derive(Clone, Debug)]
struct Entry {
    index: usize,
    /// The folders of its name, innermost first.
    folders: Vec<String>,
    separator: char,
    rest: String,
}

/// The stem of a name, and its folders from the innermost on.
fn parts(name: &str) -> (String, Vec<String>) {
    let mut parts = name.rsplit(['/', '\\']).filter(|part| !matches!(*part, "" | "."));
    let file = parts.next().unwrap_or_default();
    let is_media = |&(_, extension): &(&str, &str)| {
        MEDIA.iter().any(|known| known.eq_ignore_ascii_case(extension))
    };
    (
        file.rsplit_once('.').filter(is_media).map_or(file, |parts| parts.0).into(),
        parts.map(String::from).collect(),
    )
}

impl Entry {
    /// The name ends at the first tab, or without one at the first space, comma, semicolon or bar.
    fn of(index: usize, line: &str) -> (String, Self) {
        let quoted =
            line.strip_prefix('"').and_then(|rest| rest.find('"')).map_or(0, |end| end + 2);
        let first = line[quoted..].chars().find(|c| " ,;|".contains(*c));
        let separator = first.filter(|_| !line.contains('\t')).unwrap_or('\t');
        let end = line[quoted..].find(separator).map_or(line.len(), |end| quoted + end);
        let (stem, folders) = parts(line[..end].trim().trim_matches('"'));
        (
            stem,
            Self {
                index,
                folders,
                separator,
                rest: line.get(end + 1..).unwrap_or_default().into(),
            },
        )
    }

    /// The columns after the name. A comma or a semicolon within quotes is text.
    fn columns(&self) -> Vec<&str> {
        let mut is_quoted = false;
        let columns = self.rest.split(|character| {
            is_quoted ^= character == '"' && matches!(self.separator, ',' | ';');
            character == self.separator && self.separator != ' ' && !is_quoted
        });
        columns.map(str::trim).collect()
    }

    fn text(&self, list: &Transcripts) -> Result<&str, IntakeError> {
        let columns = self.columns();
        let filled = Vec::from_iter(columns.iter().copied().filter(|column| !column.is_empty()));
        let chosen = list.text_column.and_then(|column| columns.get(column).copied());
        // Without quotes or a header, a comma could as well be part of the text.
        let is_parted = |text: &str| !matches!(self.separator, ',' | ';') || text.starts_with('"');
        let text = match (list.headed_columns, chosen, &filled[..]) {
            (Some(count), Some(_), _)
                if list.text_column == Some(count - 1) && columns.len() > count =>
            {
                self.rest.splitn(count, self.separator).last().unwrap_or_default().trim()
            }
            (Some(count), Some(text), _) if columns.len() == count => text,
            (None, _, []) | (Some(1), None, _) => "",
            (None, _, [text])
                if list.text_column.is_none_or(|_| chosen == Some(text) || columns.len() == 1) =>
            {
                text
            }
            (None, Some(text), _) if is_parted(text) => text,
            _ => return Err(self.refuse_columns()),
        };
        if text.split_whitespace().nth(MAX_WORDS).is_some() {
            return Err(IntakeError::in_line(
                self.index,
                format_args!("there are more than {MAX_WORDS} words"),
            ));
        }
        Ok(text)
    }

    fn refuse_columns(&self) -> IntakeError {
        let trouble = format!(
            "a second {:?} leaves it open which column is the text; quote the text, or head its column \"text\"",
            self.separator
        );
        IntakeError::in_line(self.index, trouble)
    }
}

/// The column that is far longer than any other, over all lines. LJ Speech has the text twice, as
/// printed and as spoken, so of two that share most of their words it is the second.
fn longest_column<'a>(entries: impl Iterator<Item = &'a Entry> + Clone) -> Option<usize> {
    let mut lengths = Vec::new();
    for (place, column) in entries.clone().flat_map(|entry| entry.columns().into_iter().enumerate())
    {
        let is_file = !column.contains(' ') && parts(column).0 != column;
        lengths.resize(lengths.len().max(place + 1), 0);
        lengths[place] += if is_file { 0 } else { column.len() };
    }
    let most = lengths.iter().copied().max()?;
    match Vec::from_iter((0..lengths.len()).filter(|&place| 3 * lengths[place] > most))[..] {
        [only] => Some(only),
        [printed, spoken] => {
            let (mut shared, mut all) = (0, 0);
            for columns in entries.map(Entry::columns) {
                let words = |place: usize| {
                    let text = columns.get(place).copied().unwrap_or_default().to_lowercase();
                    HashSet::<String>::from_iter(
                        text.split(|c: char| !c.is_alphanumeric())
                            .filter(|word| !word.is_empty())
                            .map(String::from),
                    )
                };
                let [printed, spoken] = [printed, spoken].map(words);
                (shared, all) =
                    (shared + printed.intersection(&spoken).count(), all + printed.len());
            }
            (2 * shared >= all).then_some(spoken)
        }
        _ => None,
    }
}

impl Transcripts {
    /// Each line has a name and a text, apart by a tab, a space, a comma, a semicolon or a bar.
    /// Among further columns, the text is the one that a header names, or else the one that is far
    /// longer than the others. Of two that share most of their words, it is the second.
    pub fn parse(text: &str) -> Self {
        let mut transcripts =
            Self { by_stem: HashMap::new(), headed_columns: None, text_column: None };
        let mut name_column = 0;
        for (index, line) in
            lines(text).map(str::trim).enumerate().filter(|(_, line)| !line.is_empty())
        {
            let (mut stem, mut entry) = Entry::of(index, line);
            if transcripts.by_stem.is_empty() {
                let place = |name: &str| {
                    entry
                        .columns()
                        .iter()
                        .position(|column| column.trim_matches('"').eq_ignore_ascii_case(name))
                };
                transcripts.text_column = TEXT_COLUMNS.into_iter().find_map(place);
                transcripts.headed_columns = transcripts.text_column.map(|_| entry.columns().len());
                // Common Voice has the speaker first.
                name_column =
                    transcripts.text_column.and(place("path")).map_or(0, |column| column + 1);
            }
            if let Some(name) = name_column.checked_sub(1).and_then(|column| {
                entry.columns().get(column).map(|name| parts(name.trim_matches('"')))
            }) {
                (stem, entry.folders) = name;
            }
            transcripts.by_stem.entry(stem).or_default().push(entry);
        }
        transcripts.text_column = transcripts
            .text_column
            .or_else(|| longest_column(transcripts.by_stem.values().flatten()));
        transcripts
    }

    /// The transcript of a file of scores. Its line has the file's stem, perhaps with the extension
    /// of a recording or an image. Among several, those with the most folders in common count.
    ///
    /// # Errors
    /// If there is no such line, its columns are ambiguous, or two lines differ.
    pub fn find(&self, scores: &Path) -> Result<&str, IntakeError> {
        let (stem, folders) = parts(&scores.to_string_lossy());
        let plain_stem = scores.file_stem().unwrap_or_default().to_string_lossy();
        let entries = self
            .by_stem
            .get(&stem)
            .or_else(|| self.by_stem.get(&*plain_stem))
            .map_or(&[][..], Vec::as_slice);
        let likeness = |entry: &Entry| {
            let shared =
                entry.folders.iter().zip(&folders).take_while(|(own, other)| own == other).count();
            (shared, shared == entry.folders.len())
        };
        let most = entries.iter().map(likeness).max();
        let mut found = entries.iter().filter(|entry| Some(likeness(entry)) == most);
        let Some(first) = found.next() else {
            let message = format!(
                "no line starts with the name of {}, as in \"{stem}<TAB>its text\"",
                scores.display()
            );
            return Err(IntakeError::Mismatch(message));
        };
        let text = first.text(self)?;
        let letters = |text: &str| {
            Vec::from_iter(
                text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase),
            )
        };
        for other in found {
            if letters(other.text(self)?) != letters(text) {
                let trouble = format!(
                    "this line and line {} are both for {stem:?}, and differ",
                    first.index + 1
                );
                return Err(IntakeError::in_line(other.index, trouble));
            }
        }
        Ok(text)
    }
}
