//! The `decode` command. It reads, decodes and prints a group of files at a time.

mod arguments;
mod inputs;
mod results;
mod scorers;
mod search;

use anyhow::{Result, bail};
pub use arguments::Arguments;
use inputs::{File, Inputs};
use results::Results;
use search::Search;
use tilekit::beam::{Scorers, Token};
use tilekit::intake::{self, Normaliser, Transcripts};

use crate::model;
use crate::report::print;

/// A group ends once it has a file for each thread, and its scores and tokens take this much.
const GROUP_BYTES: usize = 16 << 20;

pub fn run(arguments: &Arguments) -> Result<String> {
    arguments.check()?;
    let tokens = arguments.vocab.as_deref().map(|path| arguments.model.tokens(path)).transpose()?;
    let read_transcripts = |path| {
        Ok::<_, anyhow::Error>(Transcripts::parse(&model::about(path, || intake::read_text(path))?))
    };
    let transcripts = arguments.transcripts.as_deref().map(read_transcripts).transpose()?;
    let mut inputs = Inputs::new(arguments);
    let Some(setup) = inputs.settle(arguments, tokens.as_ref())? else {
        return Err(results::last_failure(inputs));
    };

    let vocabulary = setup.vocabulary.as_ref();
    let normaliser = vocabulary.map(|vocabulary| Normaliser::new(vocabulary, setup.blank));
    let scorers = match vocabulary.zip(normaliser.as_ref()) {
        Some((vocabulary, normaliser)) => {
            scorers::load(arguments, vocabulary, setup.blank, normaliser)?
        }
        None => Scorers::new(None, None, None)?,
    };

    let choices = arguments.model.choices();
    let mut results =
        Results::new(arguments, &setup, &scorers, transcripts.as_ref().zip(normaliser.as_ref()));
    let (mut group, mut bytes, mut input) = (Vec::new(), 0usize, setup.input);
    let mut decode = |group: &mut Vec<File>, input| {
        let search = Search {
            arguments,
            config: arguments
                .config(scorers.pruning_with(&arguments.settings()))
                .blank(setup.blank)
                .input(input),
            scorer: scorers.scorer(),
        };
        results.add_group(&search, std::mem::take(group))
    };
    for file in inputs {
        // A folder may hold the scores of several exports.
        let own = file.scores.as_ref().map_or(input, |scores| choices.input_for(&scores.evidence));
        if own != input && !decode(&mut group, std::mem::replace(&mut input, own))? {
            return Ok(String::new());
        }
        if let Ok(scores) = &file.scores {
            let tokens = scores
                .frames()
                .saturating_mul(arguments.top.get())
                .saturating_mul(size_of::<Token>());
            bytes = bytes.saturating_add(scores.bytes()).saturating_add(tokens);
        }
        group.push(file);
        if bytes >= GROUP_BYTES && group.len() >= arguments.run.threads.into() {
            bytes = 0;
            if !decode(&mut group, input)? {
                return Ok(String::new());
            }
        }
    }
    decode(&mut group, input)?;
    match results.finish()? {
        (summary, 0) => Ok(summary),
        (summary, failures) => {
            print(format_args!("{summary}\n"))?;
            bail!("{failures} of the {} files could not be decoded", arguments.inputs.len())
        }
    }
}
