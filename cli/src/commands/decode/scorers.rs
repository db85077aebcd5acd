//! Loads the language model and the hotwords.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};
use tilekit::hotword::Hotwords;
use tilekit::ngram::{Model, NgramScorer};
use tilekit::text::Vocabulary;

use super::Arguments;
use crate::{files, progress};

pub fn language_model(
    arguments: &Arguments,
    vocabulary: &Vocabulary,
) -> Result<Option<NgramScorer>> {
    let load = |path: &Path| {
        let bar = progress::Bar::new("loading the model");
        let model =
            Model::read_with_progress(File::open(path)?, |read| bar.show(read.done, read.total))?;
        Ok(NgramScorer::new(model, vocabulary, &arguments.weights())?)
    };
    arguments.lm.as_deref().map(|path| files::about(path, || load(path))).transpose()
}

pub fn hotwords(
    arguments: &Arguments,
    vocabulary: &Vocabulary,
) -> Result<Option<Hotwords<'static>>> {
    let weight = arguments.hotword_weight;
    let text = arguments.hotwords.as_deref().map(files::read_text).transpose()?.unwrap_or_default();
    let mut hotwords: Vec<_> =
        arguments.hotword.iter().map(|text| (text.as_str(), weight)).collect();
    let mut source = "--hotword".to_owned();
    if let Some(path) = &arguments.hotwords {
        let name = path.display();
        source =
            if hotwords.is_empty() { name.to_string() } else { format!("{source} and {name}") };
        for line in text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()) {
            hotwords.push(files::about(path, || parse_line(line, weight))?);
        }
    }
    if hotwords.is_empty() {
        return Ok(None);
    }
    Ok(Some(Hotwords::new(vocabulary, hotwords).context(source)?))
}

fn parse_line(line: &str, usual_weight: f32) -> Result<(&str, f32)> {
    let Some((text, weight)) = line.rsplit_once('\t') else { return Ok((line, usual_weight)) };
    let parsed = weight.trim().parse().ok();
    Ok((
        text,
        parsed
            .with_context(|| format!("the weight of {text:?} is {weight:?}, expected a number"))?,
    ))
}
