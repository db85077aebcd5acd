//! The flags of the `decode` command.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use tilekit::beam::{Batch, Config, Pruning, decode_batch};
use tilekit::hotword::Hotwords;
use tilekit::ngram::{Settings, Unit};
use tilekit::{Error, Options};

use crate::flags::{PlanFlags, RunFlags, UsageError};
use crate::model::ModelFlags;

const DEFAULT_WIDTH: usize = 100;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
#[command(group = clap::ArgGroup::new("any_hotword").args(["hotword", "hotwords"]).multiple(true))]
pub struct Arguments {
    /// The scores of each utterance, [frames, classes], or of several, [batch, frames, classes].
    #[arg(value_name = "IN.npy", required = true)]
    pub inputs: Vec<PathBuf>,
    /// The model's vocabulary: a JSON file, or a text file with a token on each line.
    #[arg(long, value_name = "FILE")]
    pub vocab: Option<PathBuf>,
    #[command(flatten)]
    pub model: ModelFlags,
    /// The prefixes to keep after each frame [default: 100, or --top if that is more].
    #[arg(long, value_name = "W")]
    pub beam: Option<NonZeroUsize>,
    /// The most hypotheses to give for each file.
    #[arg(long, value_name = "K", default_value = "1")]
    pub top: NonZeroUsize,
    /// Takes each frame's best class, without a search.
    #[arg(long, conflicts_with_all = ["beam", "top", "min_prob", "top_classes", "margin", "lm", "lexicon", "any_hotword"])]
    pub greedy: bool,
    /// Scores the best texts against this file, whose lines are a file's name and its transcript.
    #[arg(long, value_name = "FILE", requires = "vocab")]
    pub transcripts: Option<PathBuf>,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub plan: PlanFlags,

    /// Skips classes less probable than this [default: 0, or 0.005 with --lm and no --lexicon].
    #[arg(long, value_name = "P", help_heading = "Pruning")]
    pub min_prob: Option<f32>,
    /// Skips all but so many best classes of each frame.
    #[arg(long, value_name = "N", help_heading = "Pruning")]
    pub top_classes: Option<NonZeroUsize>,
    /// Drops prefixes that score more than this below the best [default: inf, or 8 with --lm, or 25 with --lexicon].
    #[arg(long, value_name = "NATS", help_heading = "Pruning")]
    pub margin: Option<f32>,

    /// Feeds each file as a stream, so many frames at a time. The result is the same.
    #[arg(long, value_name = "FRAMES", help_heading = "Streaming", conflicts_with_all = PLAN_FLAGS)]
    pub chunk: Option<NonZeroUsize>,
    /// Streams, and settles each token at most so many frames late.
    #[arg(long, value_name = "FRAMES", help_heading = "Streaming", conflicts_with_all = PLAN_FLAGS)]
    pub max_delay: Option<usize>,

    /// An n-gram model: an ARPA file, plain or gzipped, or a KenLM binary, which must not change during the run.
    #[arg(long, value_name = "FILE", help_heading = "Language model", requires = "vocab")]
    pub lm: Option<PathBuf>,
    /// What the model's entries are [default: words, unless tokens or letters fit better].
    #[arg(long, value_name = "word|token", help_heading = "Language model", requires = "lm")]
    pub lm_unit: Option<Unit>,
    /// The weight of the model [default: 0.2 for words, 0.4 for tokens, 0.3 for letters].
    #[arg(long, value_name = "A", help_heading = "Language model", requires = "lm")]
    pub alpha: Option<f32>,
    /// The bonus for each word, token or letter [default: -1.5 for words, 1 for tokens, 0.25 for letters].
    #[arg(long, value_name = "B", help_heading = "Language model", requires = "lm")]
    pub beta: Option<f32>,
    /// What an unknown word adds to the log10 probability of <unk> [default: 0].
    #[arg(long, value_name = "LOG10", help_heading = "Language model", requires = "lm")]
    pub unknown: Option<f32>,
    /// What each letter of an unknown word adds to its log10 probability [default: -1.5 for words, or 0].
    #[arg(long, value_name = "LOG10", help_heading = "Language model", requires = "lm")]
    pub unknown_per_char: Option<f32>,
    /// The share of its best completion's score that an unfinished word is charged [default: 1].
    #[arg(long, value_name = "SHARE", help_heading = "Language model", requires = "lm")]
    pub partial: Option<f32>,

    /// The only words that may come out: one on each line, or each with its tokens, as for flashlight.
    #[arg(long, value_name = "FILE", help_heading = "Lexicon", requires = "vocab")]
    pub lexicon: Option<PathBuf>,

    /// A word or phrase to favour. May be repeated.
    #[arg(long, value_name = "TEXT", help_heading = "Hotwords", requires = "vocab")]
    pub hotword: Vec<String>,
    /// A file with a hotword on each line, and optionally its own weight after a tab, a comma or a colon.
    #[arg(long, value_name = "FILE", help_heading = "Hotwords", requires = "vocab")]
    pub hotwords: Option<PathBuf>,
    /// What each occurrence of a hotword adds to the score.
    #[arg(long, value_name = "X", help_heading = "Hotwords", requires = "any_hotword", default_value_t = Hotwords::DEFAULT_WEIGHT)]
    pub hotword_weight: f32,
}

/// A stream has no plan.
const PLAN_FLAGS: [&str; 3] = ["explain", "memory_limit", "constrain"];

impl Arguments {
    /// Has the library check the flags before any file is read, and names the one that it refuses.
    pub fn check(&self) -> anyhow::Result<()> {
        let search =
            decode_batch(&Batch::List(&[]), &self.config(Pruning::EXACT), None, &Options::new());
        match search.and_then(|_| Ok(self.settings().check()?)) {
            Err(Error::Argument(error)) => {
                let flag = match error.argument {
                    "min_probability" => "min-prob".into(),
                    "width" => "beam".into(),
                    name => name.replace('_', "-"),
                };
                Err(UsageError(error.to_string().replacen(error.argument, &format!("--{flag}"), 1))
                    .into())
            }
            other => Ok(other?),
        }
    }

    /// All but the blank and the kind of scores. `usual` is the pruning that suits the scorers.
    pub fn config(&self, usual: Pruning) -> Config {
        let width = self.beam.map_or(DEFAULT_WIDTH.max(self.top.get()), NonZeroUsize::get);
        let config = if self.greedy {
            Config::greedy()
        } else {
            Config::new(width).pruning(self.pruning(usual))
        };
        config.top(self.top.get())
    }

    fn pruning(&self, usual: Pruning) -> Pruning {
        usual
            .min_probability(self.min_prob.unwrap_or(usual.min_probability))
            .top_classes(self.top_classes.map_or(usual.top_classes, NonZeroUsize::get))
            .margin(self.margin.unwrap_or(usual.margin))
    }

    pub fn settings(&self) -> Settings {
        let mut settings = Settings::new();
        settings.unit = self.lm_unit;
        settings.alpha = self.alpha;
        settings.beta = self.beta;
        settings.unknown = self.unknown;
        settings.unknown_per_char = self.unknown_per_char;
        settings.partial = self.partial;
        settings
    }
}
