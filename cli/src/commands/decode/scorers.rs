//! Loads the language model and the hotwords.

use std::path::Path;

use anyhow::{Context, Result};
use tilekit::hotword::Hotwords;
use tilekit::intake::{Normaliser, parse_hotwords, read_text};
use tilekit::ngram::{Model, NgramScorer};
use tilekit::text::Vocabulary;

use super::Arguments;
use crate::{files, model, progress, report};

#[allow(unsafe_code)]
pub fn language_model(
    arguments: &Arguments,
    vocabulary: &Vocabulary,
) -> Result<Option<NgramScorer>> {
    let load = |path: &Path| {
        let bar = progress::Bar::new("loading the model");
        // SAFETY: the command never writes the model, and its help tells the user not to meanwhile.
        let model =
            unsafe { Model::map_with_progress(path, |read| bar.show(read.done, read.total)) }?;
        drop(bar);
        let scorer = NgramScorer::with_settings(model, vocabulary, &arguments.settings())?;
        report::note(path, scorer.findings());
        scorer.warnings().iter().for_each(|warning| report::warn(path, warning));
        Ok(scorer)
    };
    arguments.lm.as_deref().map(|path| files::about(path, || load(path))).transpose()
}

pub fn hotwords(
    arguments: &Arguments,
    vocabulary: &Vocabulary,
    normaliser: &Normaliser,
) -> Result<Option<Hotwords<'static>>> {
    let (weight, mut hotwords, mut sources) = (arguments.hotword_weight, Vec::new(), Vec::new());
    for text in &arguments.hotword {
        hotwords.extend(
            normaliser.hotword(text).context("--hotword")?.into_iter().map(|text| (text, weight)),
        );
        sources = vec!["--hotword".to_owned()];
    }
    if let Some(path) = &arguments.hotwords {
        hotwords
            .extend(model::about(path, || parse_hotwords(&read_text(path)?, weight, normaliser))?);
        sources.push(path.display().to_string());
    }
    if hotwords.is_empty() {
        return Ok(None);
    }
    Ok(Some(Hotwords::new(vocabulary, hotwords).context(sources.join(" and "))?))
}
