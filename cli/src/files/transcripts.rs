//! Files of reference transcripts: on each line a name, then its text.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The most words of one transcript: a day of speech. Scoring takes quadratic time.
const MAX_WORDS: usize = 200_000;

/// The transcript of each input, which the file names by its path, its file name or its stem.
pub fn read(path: &Path, inputs: &[PathBuf]) -> Result<Vec<String>> {
    let text = super::read_text(path)?;
    super::about(path, || parse(&text, inputs))
}

pub fn parse(text: &str, inputs: &[PathBuf]) -> Result<Vec<String>> {
    let mut lines: HashMap<&str, Vec<(usize, &str)>> = HashMap::new();
    for (line, number) in text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).zip(1..) {
        let (name, transcript) = split(line);
        lines.entry(name).or_default().push((number, transcript));
    }
    inputs.iter().map(|input| find(&lines, input)).collect()
}

/// The name ends at the first tab, or without one at the first space, comma, semicolon or bar.
fn split(line: &str) -> (&str, &str) {
    let line = line.trim_start();
    let is_separator = |c: char| c.is_whitespace() || ",;|".contains(c);
    let parts = line.split_once('\t').or_else(|| line.split_once(is_separator));
    let (name, transcript) = parts.unwrap_or((line, ""));
    (name.trim().trim_matches('"'), transcript)
}

fn find(lines: &HashMap<&str, Vec<(usize, &str)>>, input: &Path) -> Result<String> {
    let names = [Some(input.as_os_str()), input.file_name(), input.file_stem()];
    let mut names = names.into_iter().flatten().map(|name| name.to_string_lossy());
    let found = names.find_map(|name| lines.get(&*name)).with_context(|| {
        let stem = input.file_stem().unwrap_or_default().display();
        format!(
            "no line starts with the name of {}, as in \"{stem}<TAB>its text\"",
            input.display()
        )
    })?;
    let (first, transcript) = (found[0].0, normalised(found[0].1));
    for &(other, text) in found {
        ensure!(
            normalised(text) == transcript,
            "entries {first} and {other} differ on {}",
            input.display()
        );
    }
    ensure!(
        transcript.split_whitespace().count() <= MAX_WORDS,
        "entry {first} has more than {MAX_WORDS} words"
    );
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
