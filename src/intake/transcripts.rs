//! Lists of reference transcripts: on each line a name, then its text.

use std::collections::HashMap;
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
    /// The text's place among the columns after the name, if a header gives it.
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

    fn text(&self, text_column: Option<usize>) -> Result<&str, IntakeError> {
        let columns = self.columns();
        let is_text = |column: &&str| {
            !column.is_empty()
                && column.parse::<f64>().is_err()
                && parts(column).0 == column.rsplit(['/', '\\']).next().unwrap_or_default()
        };
        let filled = Vec::from_iter(columns.iter().copied().filter(|column| !column.is_empty()));
        let texts = Vec::from_iter(filled.iter().copied().filter(is_text));
        let phrases = Vec::from_iter(texts.iter().copied().filter(|text| text.contains(' ')));
        let text = match (
            text_column.and_then(|column| columns.get(column)),
            &filled[..],
            &texts[..],
            &phrases[..],
        ) {
            (Some(text), ..) => text,
            (_, [], ..) => "",
            (_, [text], ..) => text,
            // An unquoted comma could as well be part of the text.
            _ if matches!(self.separator, ',' | ';') => return Err(self.refuse_columns()),
            (_, _, [text], _) | (_, _, _, [text]) => text,
            // LJ Speech has the text as printed, and then as spoken.
            (_, _, [_, spoken], _) if self.separator == '|' => spoken,
            (_, _, _, [_, spoken]) => spoken,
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

impl Transcripts {
    /// Each line has a name and a text, apart by a tab, a space, a comma, a semicolon or a bar.
    /// Among further columns, the text is the one that a header names, or else the only one that
    /// reads as a text. Of two such, it is the second.
    pub fn parse(text: &str) -> Self {
        let mut transcripts = Self { by_stem: HashMap::new(), text_column: None };
        let mut name_column = 0;
        for (index, line) in
            lines(text).map(str::trim).enumerate().filter(|(_, line)| !line.is_empty())
        {
            let (mut stem, mut entry) = Entry::of(index, line);
            if transcripts.by_stem.is_empty() && entry.columns().len() > 1 {
                let place = |name: &str| {
                    entry
                        .columns()
                        .iter()
                        .position(|column| column.trim_matches('"').eq_ignore_ascii_case(name))
                };
                transcripts.text_column = TEXT_COLUMNS.into_iter().find_map(place);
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
        let text = first.text(self.text_column)?;
        let letters = |text: &str| {
            Vec::from_iter(
                text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase),
            )
        };
        for other in found {
            if letters(other.text(self.text_column)?) != letters(text) {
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
