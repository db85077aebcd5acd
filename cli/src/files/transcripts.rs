//! Files of reference transcripts: on each line a name, then its text.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The most words of one transcript: a day of speech. Scoring takes quadratic time.
const MAX_WORDS: usize = 200_000;

const AUDIO: [&str; 6] = ["wav", "flac", "mp3", "ogg", "opus", "m4a"];

/// The transcript of each input, which the file names by its path, its file name or its stem, or
/// by the name of its recording.
pub fn read(path: &Path, inputs: &[PathBuf]) -> Result<Vec<String>> {
    let text = super::read_text(path)?;
    super::about(path, || parse(&text, inputs))
}

pub fn parse(text: &str, inputs: &[PathBuf]) -> Result<Vec<String>> {
    let mut entries: HashMap<&str, Vec<Entry>> = HashMap::new();
    for line in text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()) {
        let entry = Entry::of(line);
        entries.entry(entry.name).or_default().push(entry);
    }
    inputs.iter().map(|input| find(&entries, input)).collect()
}

struct Entry<'a> {
    name: &'a str,
    separator: char,
    rest: &'a str,
}

impl<'a> Entry<'a> {
    /// The name ends at the first tab, or without one at the first space, comma, semicolon or bar.
    fn of(line: &'a str) -> Self {
        let first = line.chars().find(|c| " ,;|".contains(*c));
        let separator = first.filter(|_| !line.contains('\t')).unwrap_or('\t');
        let (name, rest) = line.split_once(separator).unwrap_or((line, ""));
        Self { name: name.trim().trim_matches('"'), separator, rest: rest.trim_matches(separator) }
    }

    fn transcript(&self) -> Result<String> {
        let Self { name, separator, rest } = *self;
        let has_more_columns =
            rest.split('"').step_by(2).any(|unquoted| unquoted.contains(separator));
        ensure!(
            separator == ' ' || !has_more_columns,
            "the line of {name:?} has a second {separator:?}, expected only a name and a text"
        );
        let transcript = normalised(rest);
        let is_short = transcript.split(' ').count() <= MAX_WORDS;
        ensure!(is_short, "the line of {name:?} has more than {MAX_WORDS} words");
        Ok(transcript)
    }
}

fn find(entries: &HashMap<&str, Vec<Entry>>, input: &Path) -> Result<String> {
    let names = [Some(input.as_os_str()), input.file_name(), input.file_stem()];
    let recordings = AUDIO.map(|audio| input.with_extension(audio));
    let recordings = recordings.iter().flat_map(|path| [Some(path.as_os_str()), path.file_name()]);
    let mut names =
        names.into_iter().chain(recordings).flatten().map(|name| name.to_string_lossy());
    let found = names.find_map(|name| entries.get(&*name)).with_context(|| {
        let stem = input.file_stem().unwrap_or_default().display();
        format!(
            "no line starts with the name of {}, as in \"{stem}<TAB>its text\"",
            input.display()
        )
    })?;
    let transcript = found[0].transcript()?;
    for other in &found[1..] {
        ensure!(other.transcript()? == transcript, "two lines for {:?} differ", other.name);
    }
    Ok(transcript)
}

/// A text as it is scored: in lower case, and with spaces for punctuation other than apostrophes.
pub fn normalised(text: &str) -> String {
    let plain = |c: char| match c {
        '\'' | '’' => '\'',
        '“' | '”' | '‘' | '„' | '«' | '»' | '–' | '—' | '…' | '¿' | '¡' | '。' | '，' => {
            ' '
        }
        c if c.is_ascii_punctuation() => ' ',
        c => c,
    };
    let text: String = text.chars().map(plain).collect();
    text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}
