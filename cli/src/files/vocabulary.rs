//! Vocabulary files.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tilekit::text::Vocabulary;

pub fn read(path: &Path) -> Result<Vocabulary> {
    let text = super::read_text(path)?;
    super::about(path, || parse(&text))
}

/// Takes a JSON object from tokens to ids, or an array of the tokens in the order of their ids.
pub fn parse(text: &str) -> Result<Vocabulary> {
    let json: Value = serde_json::from_str(text).context("not valid JSON")?;
    let pairs: Result<Vec<(&str, u32)>> = match &json {
        Value::Object(ids) => {
            ids.iter().map(|(token, id)| Ok((token.as_str(), id_of(token, id)?))).collect()
        }
        Value::Array(tokens) => {
            tokens.iter().zip(0..).map(|(token, id)| Ok((text_of(token, id)?, id))).collect()
        }
        _ => bail!("expected an object from tokens to ids, or an array of tokens"),
    };
    Ok(Vocabulary::new(pairs?)?)
}

fn id_of(token: &str, id: &Value) -> Result<u32> {
    id.as_u64().and_then(|id| id.try_into().ok()).with_context(|| {
        let limit = Vocabulary::MAX_ID;
        format!(
            "the id of token {token:?} is {:.40}, expected a whole number from 0 to {limit}",
            id.to_string()
        )
    })
}

fn text_of(token: &Value, id: u32) -> Result<&str> {
    token
        .as_str()
        .with_context(|| format!("token {id} is {:.40}, expected a string", token.to_string()))
}
