//! Loads the language model, the lexicon and the hotwords.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use tilekit::beam::Scorers;
use tilekit::hotword::Hotwords;
use tilekit::intake::{Normaliser, parse_hotwords, parse_lexicon, read_text};
use tilekit::lexicon::Lexicon;
use tilekit::ngram::{Model, NgramScorer};
use tilekit::text::Vocabulary;

use super::Arguments;
use crate::{files, model, progress, report};

/// The model comes last, since it takes longest to load.
pub fn load(
    arguments: &Arguments,
    vocabulary: &Vocabulary,
    blank: usize,
    normaliser: &Normaliser,
) -> Result<Scorers> {
    let hotwords = hotwords(arguments, vocabulary, normaliser)?;
    let path = arguments.lexicon.as_deref();
    let lexicon = path.map(|path| lexicon(path, vocabulary, blank)).transpose()?;
    let model = language_model(arguments, vocabulary)?.map(|model| Arc::new(model) as _);
    let scorers = Scorers::new(model, lexicon, hotwords)?;
    for warning in scorers.warnings() {
        report::warn(path.unwrap_or(Path::new("")), warning);
    }
    Ok(scorers)
}

fn lexicon(path: &Path, vocabulary: &Vocabulary, blank: usize) -> Result<Lexicon> {
    let (lexicon, warnings) =
        model::about(path, || parse_lexicon(&read_text(path)?, vocabulary, blank))?;
    warnings.iter().for_each(|warning| model::warn_of(path, warning));
    Ok(lexicon)
}

#[allow(unsafe_code)]
fn language_model(arguments: &Arguments, vocabulary: &Vocabulary) -> Result<Option<NgramScorer>> {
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

fn hotwords(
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
