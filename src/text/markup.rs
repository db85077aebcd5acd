//! Tells text from tags in a subtitle's lines, and keeps text from being read as tags.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SubtitleFormat {
    Srt,
    Vtt,
}

/// SRT has no escapes. This character is invisible, and players do not look past it for a tag.
const WORD_JOINER: char = '\u{2060}';
/// The tags that both formats have.
const STYLES: [&str; 3] = ["i", "b", "u"];
const LONGEST_TAG: usize = 200;
const ENTITIES: [(&str, char); 18] = [
    ("amp", '&'),
    ("lt", '<'),
    ("gt", '>'),
    ("quot", '"'),
    ("apos", '\''),
    ("nbsp", '\u{a0}'),
    ("lrm", '\u{200e}'),
    ("rlm", '\u{200f}'),
    ("lsquo", '‘'),
    ("rsquo", '’'),
    ("ldquo", '“'),
    ("rdquo", '”'),
    ("laquo", '«'),
    ("raquo", '»'),
    ("ndash", '–'),
    ("mdash", '—'),
    ("hellip", '…'),
    ("szlig", 'ß'),
];
/// These follow a letter in an entity's name, as in `eacute`.
const ACCENTS: [(&str, char); 7] = [
    ("grave", '\u{300}'),
    ("acute", '\u{301}'),
    ("circ", '\u{302}'),
    ("tilde", '\u{303}'),
    ("uml", '\u{308}'),
    ("ring", '\u{30a}'),
    ("cedil", '\u{327}'),
];

fn named(name: &str) -> Option<char> {
    let find = |list: &[(&str, char)], name| Some(list.iter().find(|entry| entry.0 == name)?.1);
    find(&ENTITIES, name).or_else(|| {
        unicode_normalization::char::compose(name.chars().next()?, find(&ACCENTS, name.get(1..)?)?)
    })
}

enum Meaning {
    Character(char),
    /// With its name in small letters.
    Tag {
        name: String,
        closes: bool,
    },
}

/// What `text` begins with, and how many bytes that has.
fn first_piece(text: &str, format: SubtitleFormat) -> Option<(Meaning, usize)> {
    let (first, is_vtt) = (text.chars().next()?, format == SubtitleFormat::Vtt);
    let inside = |closing: u8| {
        let end = text.bytes().take(LONGEST_TAG).position(|byte| byte == closing)?;
        Some(&text[1..end]).filter(|inside| !inside.contains('\n'))
    };
    let special = match first {
        '<' => inside(b'>').and_then(|inside| {
            let name =
                inside.trim_start_matches('/').split([' ', '\t', '.']).next()?.to_lowercase();
            let is_tag = match format {
                SubtitleFormat::Vtt => name.starts_with(char::is_alphanumeric),
                SubtitleFormat::Srt => STYLES.contains(&&*name) || name == "s" || name == "font",
            };
            is_tag.then_some((Meaning::Tag { name, closes: inside.starts_with('/') }, inside))
        }),
        '{' if !is_vtt && text.starts_with("{\\") => {
            inside(b'}').map(|inside| (Meaning::Tag { name: String::new(), closes: false }, inside))
        }
        // SRT that was converted from the web's formats has entities too.
        '&' => inside(b';').and_then(|inside| {
            let character = match inside.strip_prefix('#') {
                Some(number) => char::from_u32(match number.strip_prefix(['x', 'X']) {
                    Some(digits) => u32::from_str_radix(digits, 16).ok()?,
                    None => number.parse().ok()?,
                })?,
                None => named(inside)?,
            };
            Some((Meaning::Character(if character.is_control() { ' ' } else { character }), inside))
        }),
        _ => None,
    };
    Some(special.map_or((Meaning::Character(first), first.len_utf8()), |(meaning, inside)| {
        (meaning, inside.len() + 2)
    }))
}

/// Each character and tag, with its source.
fn pieces(mut text: &str, format: SubtitleFormat) -> impl Iterator<Item = (Meaning, &str)> {
    std::iter::from_fn(move || {
        let (meaning, bytes) = first_piece(text, format)?;
        let (source, rest) = text.split_at(bytes);
        text = rest;
        Some((meaning, source))
    })
}

/// The text without its tags, and without the readings that WebVTT sets above it.
pub(super) fn plain(payload: &str, format: SubtitleFormat) -> String {
    let (mut text, mut is_reading) = (String::new(), false);
    for (meaning, _) in pieces(payload, format) {
        match meaning {
            Meaning::Character(character) => {
                text.extend((!is_reading && character != WORD_JOINER).then_some(character));
            }
            Meaning::Tag { name, closes } if name == "rt" || name == "ruby" => {
                is_reading = name == "rt" && !closes;
            }
            Meaning::Tag { .. } => {}
        }
    }
    text
}

/// Plain text as a cue's lines.
pub(super) fn escape(text: &str, format: SubtitleFormat) -> String {
    if format == SubtitleFormat::Vtt {
        return text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    }
    let mut escaped = String::new();
    let is_entity = |text| first_piece(text, format).is_some_and(|(_, bytes)| bytes > 1);
    for (at, character) in text.char_indices() {
        let would_mean_more = match character {
            _ if escaped.ends_with('&') => is_entity(&text[at - 1..]),
            '>' => escaped.ends_with("--"),
            '\\' => escaped.ends_with('{'),
            _ => escaped.ends_with('<') && (character == '/' || character.is_ascii_alphabetic()),
        };
        escaped.extend(would_mean_more.then_some(WORD_JOINER).into_iter().chain([character]));
    }
    escaped
}

/// A cue's lines for a file with new times, which WebVTT's times within a cue would contradict.
pub(super) fn convert(payload: &str, from: SubtitleFormat, to: SubtitleFormat) -> String {
    let (mut converted, mut text) = (String::new(), String::new());
    for (meaning, source) in pieces(payload, from) {
        match meaning {
            Meaning::Tag { name, .. } if name.starts_with(char::is_numeric) => {}
            _ if from == to => converted.push_str(source),
            Meaning::Character(character) => text.push(character),
            Meaning::Tag { name, closes } if STYLES.contains(&&*name) => {
                converted += &escape(&std::mem::take(&mut text), to);
                converted += &format!("<{}{name}>", if closes { "/" } else { "" });
            }
            Meaning::Tag { .. } => {}
        }
    }
    converted + &escape(&text, to)
}
