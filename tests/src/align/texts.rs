//! Any text, with any vocabulary, gives results that point into it and files that hold together.

use arbitrary::{Result, Unstructured};
use tilekit::align::{self, Alignment, Config};
use tilekit::intake::Normaliser;
use tilekit::text::{TextError, Vocabulary};
use tilekit::{Error, Options, View};

use crate::cases;

const VOCABULARIES: [&str; 5] = [
    "_ | a b ' é",
    "_ ▁ ▁a a b ▁天 天 天地 地 <0xC3> <0xA9>",
    "_ a ##a ##b b 天",
    "_ A B 天 地 . * <",
    "_ a@@ a b b@@ ab",
];
const PARTS: [&str; 48] = [
    "a",
    "b",
    "ab",
    "A",
    "é",
    "\u{301}",
    "天",
    "地",
    "。",
    " ",
    " ",
    " ",
    "\n",
    "\n",
    "\r\n",
    "\u{2028}",
    "\u{feff}",
    "\u{2060}",
    "\0",
    ". ",
    ",",
    "-",
    "'",
    "\"",
    ": ",
    "*",
    "[",
    "]",
    "(",
    ")",
    "<",
    ">",
    "<i>",
    "</i>",
    "{\\",
    "}",
    "&",
    "&amp;",
    "&#10;",
    "7",
    "\n1\n",
    "-->",
    "WEBVTT\n",
    "\nNOTE ",
    "\n\n",
    "Dr. ",
    "00:01.000",
    "\n00:00:01,000 --> 00:00:02,000\n",
];

/// Sentences and words follow each other in the text and in time, and are what stands at their offsets.
pub(super) fn check_order(alignment: &Alignment) {
    let (text, characters) = (alignment.text(), Vec::from_iter(alignment.text().chars()));
    let (mut byte, mut frame, mut words) = (0, 0, 0);
    for sentence in &alignment.sentences {
        assert!(sentence.bytes.start >= byte && sentence.words.start == words, "{text:?}");
        assert_eq!(text[sentence.bytes.clone()], sentence.text);
        assert_eq!(String::from_iter(&characters[sentence.characters.clone()]), sentence.text);
        assert!((0.0..=1.001).contains(&sentence.score));
        assert!(sentence.frames.as_ref().is_none_or(|frames| frames.start >= frame), "{text:?}");
        byte = sentence.bytes.start;
        for word in &alignment.words[sentence.words.clone()] {
            assert!(word.bytes.start >= byte && word.bytes.end <= sentence.bytes.end, "{text:?}");
            assert_eq!(text[word.bytes.clone()], word.text);
            assert_eq!(String::from_iter(&characters[word.characters.clone()]), word.text);
            byte = word.bytes.end;
            let Some(frames) = &word.frames else { continue };
            // One token may cover several Chinese words.
            let may_share = word.spelling.is_some() && text.contains(['天', '地']);
            assert!(frames.start >= frame || may_share && frames.end >= frame, "{text:?}");
            assert!(
                frames.start < frames.end && frames.end <= sentence.frames.as_ref().unwrap().end
            );
            frame = frames.end;
        }
        (byte, words) = (sentence.bytes.end, sentence.words.end);
    }
    assert!(words == alignment.words.len() && frame <= alignment.path.len());
}

/// A text is aligned or refused as malformed subtitles, and the subtitles that it gives read back
/// with the same cues.
pub fn check_any_text(u: &mut Unstructured) -> Result<()> {
    let tokens = Vec::from_iter(u.choose(&VOCABULARIES)?.split(' '));
    let normaliser = Normaliser::new(&Vocabulary::new(tokens.iter().zip(0..)).unwrap(), 0);
    let mut text = String::from(*u.choose(&[
        "",
        "",
        "WEBVTT\n\n00:01.000 --> 00:02.000\n",
        "1\n0:0:1,0 --> 0:0:2,0\n",
    ])?);
    for _ in 0..u.int_in_range(0..=40)? {
        match u.ratio(1, 20)? {
            true => text.push(u.arbitrary()?),
            false => text.push_str(u.choose(&PARTS)?),
        }
    }
    let (frames, config) = (u.int_in_range(0..=300)?, Config::new().gaps(u.arbitrary()?));
    let mut logits = cases::normal(&mut cases::rng(u)?, frames * tokens.len());
    if u.ratio(1, 8)? {
        cases::plant_special_values(u, &mut logits, 2)?;
    }
    let scores = View::new(&logits, [frames, tokens.len()]).unwrap();
    let run = |text: &str| align::align(scores, text, &normaliser, &config, &Options::new());
    let alignment = match run(&text) {
        Ok(alignment) => alignment,
        Err(Error::Text(TextError::Subtitles { .. })) => return Ok(()),
        Err(error) => panic!("{text:?}: {error}"),
    };
    check_order(&alignment);

    let seconds = *u.choose(&[0.001, 0.02, 1.5])?;
    let spoken = alignment.words.iter().filter(|word| word.frames.is_some()).count();
    let ctm = alignment.to_ctm(seconds, "a b").unwrap();
    assert!(
        ctm.lines().count() == spoken
            && ctm.lines().all(|line| line.split_whitespace().count() == 6),
        "{ctm:?}"
    );
    assert!(
        alignment
            .to_textgrid(seconds)
            .unwrap()
            .lines()
            .all(|line| line.matches('"').count() % 2 == 0)
    );
    let cues = |file: &str| {
        file.lines().filter(|line| line.starts_with("00:") && line.contains(" --> ")).count()
    };
    let (srt, vtt) = (alignment.to_srt(seconds).unwrap(), alignment.to_vtt(seconds).unwrap());
    for file in [srt, vtt] {
        let again = run(&file).unwrap_or_else(|error| panic!("{text:?} gave {file:?}: {error}"));
        assert_eq!(cues(&again.to_srt(seconds).unwrap()), cues(&file), "{text:?} gave {file:?}");
    }
    Ok(())
}
