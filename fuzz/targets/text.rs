//! Everything that parses text: ARPA models, vocabularies and transcripts.
#![no_main]

use std::path::{Path, PathBuf};

use arbitrary::{Result, Unstructured};
use serde_json::{Value, json};
use tilekit::ctc::Transcript;
use tilekit::text::{TextError, Vocabulary, WordErrors};
use tilekit_tests::ngram::{check_damaged_file, check_model, check_scorer};

// The command is a binary, so its parsers are compiled in from their files.
#[path = "../../cli/src/files/transcripts.rs"]
mod transcripts;
#[path = "../../cli/src/files/vocabulary.rs"]
mod vocabulary;

/// Stands in for the file system: a path is its own contents.
fn read_text(path: &Path) -> anyhow::Result<String> {
    Ok(path.to_string_lossy().into())
}

fn about<T>(_: &Path, action: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    action()
}

/// A short text, rich in the characters that the parsers care about.
fn text(u: &mut Unstructured) -> Result<String> {
    const PARTS: [&str; 16] =
        ["a", "b", "A", "ß", "İ", " ", "\t", "\n", "\r", "|", "▁", "##", "\"", ",", "'", "<unk>"];
    let mut text = String::new();
    for _ in 0..u.int_in_range(0..=4)? {
        match u.ratio(1, 9)? {
            true => text.push(u.arbitrary()?),
            false => text.push_str(u.choose(&PARTS)?),
        }
    }
    Ok(text)
}

fn tokens(u: &mut Unstructured) -> Result<Vec<String>> {
    (0..u.int_in_range(1..=12)?).map(|_| text(u)).collect()
}

/// Either JSON form gives its tokens back, and any other text is at worst an error.
fn check_vocabulary(u: &mut Unstructured) -> Result<()> {
    let tokens = tokens(u)?;
    let listed = vocabulary::read(Path::new(&json!(tokens).to_string())).unwrap();
    assert!((0..).zip(&tokens).all(|(id, token)| listed.token(id) == Some(token)));
    let object: Value = tokens.iter().zip(0..).map(|(token, id)| (token.clone(), 3 * id)).collect();
    let mapped = vocabulary::parse(&object.to_string()).unwrap();
    assert!(tokens.iter().all(|token| object[token] == mapped.id(token).unwrap()));
    if let Ok(any) = vocabulary::parse(u.arbitrary()?) {
        assert!(any.len() <= Vocabulary::MAX_ID as usize + 1);
    }
    Ok(())
}

/// A line is found by its name among any others, and has no word errors against itself.
fn check_transcripts(u: &mut Unstructured) -> Result<()> {
    // A second tab on a line is an error.
    let others = tokens(u)?.concat().replace('\t', " ");
    let line = tokens(u)?.concat().replace(['\n', '\r', '\t'], " ");
    let (file, inputs) =
        (format!("{others}\nthe-clip\t{line}"), [PathBuf::from("in/the-clip.npy")]);
    let found = &transcripts::read(Path::new(&file), &inputs).unwrap()[0];
    assert_eq!(*found, transcripts::normalised(&line));
    assert_eq!(WordErrors::count(found, found).errors, 0);
    let (there, back) = (WordErrors::count(found, &others), WordErrors::count(&others, found));
    assert!(there.errors == back.errors && there.errors <= there.words.max(back.words));
    let _ = transcripts::parse(u.arbitrary()?, &[text(u)?.into()]);
    Ok(())
}

/// A text is spelled in tokens that exist and are not the blank, or refused at a character that it has.
fn check_spelling(u: &mut Unstructured) -> Result<()> {
    let vocabulary = Vocabulary::new(tokens(u)?.iter().zip(0..)).unwrap();
    let (text, blank) = (tokens(u)?.concat(), u.choose_index(vocabulary.len() + 1)?);
    match Transcript::new(&text, &vocabulary, blank) {
        Ok(transcript) => {
            let is_label = |&id: &u32| id as usize != blank && vocabulary.token(id).is_some();
            assert!(transcript.labels().iter().all(is_label), "{text:?} {vocabulary:?} {blank}");
        }
        Err(TextError::MissingLetter { character, line, column, .. }) => {
            let line = text.lines().nth(line - 1).unwrap();
            assert_eq!(line.chars().nth(column - 1), Some(character));
        }
        Err(other) => panic!("{other}"),
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| tilekit_fuzz::run(
    data,
    &[
        check_model,
        check_damaged_file,
        check_scorer,
        check_vocabulary,
        check_transcripts,
        check_spelling
    ]
));
