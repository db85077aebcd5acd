//! The checks of the readers of vocabularies, texts and lists.

use std::path::Path;

use arbitrary::{Result, Unstructured};
use serde_json::{Value, json};
use tilekit::View;
use tilekit::ctc::Transcript;
use tilekit::hotword::Hotwords;
use tilekit::intake::{
    Blank, Choices, Evidence, MarkingName, Normaliser, Setup, Tokens, Transcripts, parse_hotwords,
    parse_lexicon,
};
use tilekit::text::{TextError, Vocabulary};

/// The evidence of frames that these classes win in turn.
pub fn evidence(classes: usize, winners: &[usize]) -> Evidence {
    let mut scores = vec![-3.0f32; winners.len() * classes];
    winners.iter().enumerate().for_each(|(frame, winner)| scores[frame * classes + winner] = 6.0);
    Evidence::of(View::new(&scores, [winners.len(), classes]).unwrap().into())
}

/// A short text, rich in the characters that the readers care about.
fn text(u: &mut Unstructured) -> Result<String> {
    const PARTS: [&str; 32] = [
        "a", "b", "A", "ß", "İ", " ", "\t", "\n", "\r", "|", "▁", "##", "\"", ",", "'", "<unk>",
        "@@", "Ġ", "<0xC3>", "<0xA9>", "é", "\u{301}", "天", "바", "ㅂ", "’", "<pad>", "1", "0",
        ":", "{", "[",
    ];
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

/// Each form of file gives its tokens back.
pub fn check_vocabulary(u: &mut Unstructured) -> Result<()> {
    let mut tokens = tokens(u)?;
    tokens.iter_mut().enumerate().for_each(|(id, token)| {
        *token = format!("{}x{id}x", token.replace([' ', '\t', '\n', '\r', '\u{feff}'], ""))
    });
    tokens.insert(0, "<blank>".into());
    let map: Value = tokens.iter().zip(0..).map(|(token, id)| (token.clone(), id)).collect();
    let (end, gap) = (*u.choose(&["\n", "\r\n", "\r"])?, *u.choose(&[" ", "\t", "  "])?);
    let lines = |line: &dyn Fn(&str, usize) -> String| {
        tokens.iter().enumerate().map(|(id, token)| line(token, id) + end).collect()
    };
    for file in [
        json!(tokens).to_string(),
        format!("\u{feff}{map:#}"),
        json!({"eng": map}).to_string(),
        json!({"model": {"vocab": map}}).to_string(),
        lines(&|token, _| token.into()),
        lines(&|token, id| format!("{token}{gap}{id}")),
        lines(&|token, id| format!("{token}{gap}{}", 900 - id)),
        lines(&|token, id| format!("{token}{gap}-{id}.5")),
    ] {
        let setup = Setup::settle(
            Some(&Tokens::parse(&file, None).unwrap()),
            &evidence(tokens.len(), &[0]),
            &Choices::new(),
        );
        let vocabulary = setup.unwrap().vocabulary.unwrap();
        assert!(
            (0..).zip(&tokens).all(|(id, token)| vocabulary.token(id) == Some(token)),
            "{file}"
        );
    }
    Ok(())
}

/// Any text, with any scores and choices, is refused or gives a blank and an id for each class.
pub fn check_settling(u: &mut Unstructured) -> Result<()> {
    let file = match u.int_in_range(0..=3)? {
        0 => u.arbitrary()?,
        1 => json!(tokens(u)?).to_string(),
        2 => tokens(u)?.join("\n"),
        _ => tokens(u)?
            .iter()
            .map(|token| Ok(format!("{token} {}\n", u.int_in_range(0..=14)?)))
            .collect::<Result<_>>()?,
    };
    let Ok(tokens) = Tokens::parse(&file, u.ratio(1, 20)?.then_some("a")) else { return Ok(()) };
    let (classes, mut choices) = (u.int_in_range(1..=16)?, Choices::new());
    let usual = u.choose_index(classes)?;
    let winners = (0..u.int_in_range(0..=16)?)
        .map(|_| if u.arbitrary()? { Ok(usual) } else { u.choose_index(classes) });
    let evidence = evidence(classes, &winners.collect::<Result<Vec<_>>>()?);
    choices.blank = u
        .choose(&[
            None,
            None,
            Some(Blank::Last),
            Some(Blank::Class(0)),
            Some(Blank::Token("a".into())),
        ])?
        .clone();
    choices.marking = u.ratio(1, 4)?.then_some(u.choose(MarkingName::NAMES)?.1);
    choices.allows_gaps = u.arbitrary()?;
    if let Ok(setup) = Setup::settle(Some(&tokens), &evidence, &choices) {
        assert!(setup.blank < classes && setup.vocabulary.unwrap().len() == classes);
    }
    Ok(())
}

/// A transcript is found by its name among any others, and a list of words is refused or usable.
pub fn check_lists(u: &mut Unstructured) -> Result<()> {
    let (others, line) =
        (tokens(u)?.concat(), tokens(u)?.concat().replace(['\n', '\r', '\t'], " "));
    let transcripts = Transcripts::parse(&format!("first\n{others}\nin/the-clip.wav\t{line}"));
    assert_eq!(transcripts.find(Path::new("out/the-clip.npy")).unwrap(), line.trim());
    _ = Transcripts::parse(&others).find(Path::new(&text(u)?));

    let vocabulary = Vocabulary::new(tokens(u)?.iter().zip(0..)).unwrap();
    if let Ok(hotwords) = parse_hotwords(&others, 1.0, &Normaliser::new(&vocabulary, 0)) {
        assert!(
            hotwords.iter().all(|(text, weight)| !text.trim().is_empty() && weight.is_finite())
        );
        _ = Hotwords::new(&vocabulary, hotwords);
    }
    if let Ok((lexicon, _)) = parse_lexicon(&others, &vocabulary, 0) {
        assert_eq!(crate::beam::hotwords::total(&lexicon, &[]), 0.0);
    }
    Ok(())
}

/// A text has no errors against itself, and a refusal names a character that it has.
pub fn check_normaliser(u: &mut Unstructured) -> Result<()> {
    let (vocabulary, [text, other]) = (
        Vocabulary::new(tokens(u)?.iter().zip(0..)).unwrap(),
        [tokens(u)?.concat(), tokens(u)?.concat()],
    );
    let normaliser = Normaliser::new(&vocabulary, 0);
    match normaliser.hotword(&text) {
        Ok(spellings) => assert!(!spellings.is_empty()),
        Err(error) => assert!(
            matches!(error, TextError::Unspellable { character, .. } if text.contains(character))
        ),
    }
    let [same, there, back] =
        [[&text, &text], [&text, &other], [&other, &text]].map(|[a, b]| normaliser.errors(a, b));
    assert_eq!((same.words.errors, same.characters.errors), (0, 0));
    assert_eq!(
        (there.words.errors, there.characters.errors),
        (back.words.errors, back.characters.errors)
    );
    Ok(())
}

/// A text is spelled in tokens that exist and are not the blank, or refused at a character that it has.
pub fn check_spelling(u: &mut Unstructured) -> Result<()> {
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
