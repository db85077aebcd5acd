//! Vocabularies in JSON.

use std::fmt;

use serde_core::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::tokens::Form;
use super::{IntakeError, Remark, Tokens};
use crate::text::{Marking, Vocabulary};

type Entries = Vec<(String, u32)>;

/// An object's members in order. A name may come twice.
struct Members(Vec<(String, Value)>);

impl<'de> Deserialize<'de> for Members {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object from tokens to ids, or an array of tokens")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

fn read<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, IntakeError> {
    serde_json::from_str(text)
        .map_err(|error| IntakeError::Malformed(format!("not valid JSON: {error}")))
}

/// Whether it begins as JSON does, and not as a list whose first tokens are a bracket and a quote.
pub(super) fn begins(text: &str) -> bool {
    let rest = text.trim_start().strip_prefix(['{', '[']).map(str::trim_start);
    let is_string = |rest: &str| {
        rest.strip_prefix('"')
            .is_some_and(|rest| rest.lines().next().is_some_and(|line| line.contains('"')))
    };
    rest.is_some_and(|rest| is_string(rest) || matches!(rest.trim_end(), "}" | "]"))
}

pub(super) fn no_languages(language: &str) -> IntakeError {
    IntakeError::Mismatch(format!(
        "the language {language:?} was asked for, but the file has no languages"
    ))
}

pub(super) fn parse(text: &str, language: Option<&str>) -> Result<Tokens, IntakeError> {
    if text.trim_start().starts_with('[') {
        return language.map_or_else(
            || listed(&read::<Vec<Value>>(text)?),
            |language| Err(no_languages(language)),
        );
    }
    let Members(members) = read(text)?;
    let member = |name: &str| {
        members.iter().find(|member| member.0 == name).map_or(&Value::Null, |member| &member.1)
    };
    let is_tokenizer = member("model").get("vocab").is_some_and(|vocab| !vocab.is_number());
    if !is_tokenizer && !members.is_empty() && members.iter().all(|member| member.1.is_object()) {
        return of_language(&members, language);
    }
    match language {
        Some(language) => Err(no_languages(language)),
        None if is_tokenizer => {
            tokenizer(member("model"), member("added_tokens"), member("decoder"))
        }
        None => match member("labels") {
            Value::Array(labels) => listed(labels),
            _ => Ok(Tokens::new(
                numbered(members.iter().map(|(token, id)| (token, id)))?,
                Form::Numbered,
            )),
        },
    }
}

/// The tokens of an `added_tokens.json`. Those that it has for each language are in the vocabulary too.
pub(super) fn added(text: &str) -> Result<Entries, IntakeError> {
    let Members(members) = read(text)?;
    numbered(members.iter().filter(|member| !member.1.is_object()).map(|(token, id)| (token, id)))
}

fn of_language(languages: &[(String, Value)], wanted: Option<&str>) -> Result<Tokens, IntakeError> {
    const SHOWN: usize = 8;
    let found = match wanted {
        Some(wanted) => languages.iter().find(|language| language.0.eq_ignore_ascii_case(wanted)),
        None => languages.first().filter(|_| languages.len() == 1),
    };
    let Some(ids) = found.and_then(|language| language.1.as_object()) else {
        let names = Vec::from_iter(languages.iter().take(SHOWN).map(|language| &language.0));
        let missing = wanted.map_or(String::new(), |wanted| format!(", but not {wanted:?}"));
        let message =
            format!("the file has {} languages, such as {names:?}{missing}", languages.len());
        return Err(IntakeError::Ambiguous(Remark::new(message, "language")));
    };
    Ok(Tokens::new(numbered(ids.iter())?, Form::Numbered))
}

fn tokenizer(model: &Value, added: &Value, decoder: &Value) -> Result<Tokens, IntakeError> {
    let mut entries = match &model["vocab"] {
        Value::Object(ids) => numbered(ids.iter())?,
        // A unigram model lists each token with its score.
        pairs => {
            listed(&Vec::from_iter(
                pairs.as_array().into_iter().flatten().map(|pair| pair[0].clone()),
            ))?
            .entries
        }
    };
    for token in added.as_array().into_iter().flatten() {
        let content = text_of(&token["content"], "an added token")?;
        entries.push((content.into(), id_of(content, &token["id"])?));
    }
    let marking = (decoder["type"] == "ByteLevel").then_some(Marking::ByteLevel);
    Ok(Tokens { marking, ..Tokens::new(entries, Form::Numbered) })
}

fn listed(tokens: &[Value]) -> Result<Tokens, IntakeError> {
    let entry = |(token, id)| Ok((text_of(token, format_args!("token {id}"))?.into(), id));
    Ok(Tokens::new(
        tokens.iter().zip(0..).map(entry).collect::<Result<_, IntakeError>>()?,
        Form::Array,
    ))
}

fn numbered<'a>(
    members: impl Iterator<Item = (&'a String, &'a Value)>,
) -> Result<Entries, IntakeError> {
    let entry = |(key, value): (&String, &Value)| match (key.parse(), value) {
        (Ok(id), Value::String(token)) => Ok((token.clone(), id)),
        _ => Ok((key.clone(), id_of(key, value)?)),
    };
    members.map(entry).collect()
}

fn id_of(token: &str, id: &Value) -> Result<u32, IntakeError> {
    id.as_u64().and_then(|id| id.try_into().ok()).ok_or_else(|| {
        let (found, limit) = (id.to_string(), Vocabulary::MAX_ID);
        IntakeError::Malformed(format!(
            "the id of token {token:?} is {found:.40}, expected a whole number from 0 to {limit}"
        ))
    })
}

fn text_of(token: &Value, what: impl fmt::Display) -> Result<&str, IntakeError> {
    token.as_str().ok_or_else(|| {
        IntakeError::Malformed(format!("{what} is {:.40}, expected a string", token.to_string()))
    })
}
