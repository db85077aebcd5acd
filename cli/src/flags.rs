//! The flags that several commands share.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use tilekit::codelets::Input;
use tilekit::{Level, Options};

/// A flag's value is wrong, whatever the files hold.
#[derive(Debug)]
pub struct UsageError(pub String);

impl std::fmt::Display for UsageError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

#[derive(clap::Args)]
pub struct RunFlags {
    /// The most threads to use.
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: u16,
    /// The instruction set.
    #[arg(long, default_value = "auto", ignore_case = true, value_parser = ["auto", "portable", "avx2", "avx512", "neon"])]
    pub isa: String,
    /// Prints one JSON object.
    #[arg(long)]
    pub json: bool,
    /// Runs this many times and reports the fastest.
    #[arg(long, value_name = "N", default_value = "1")]
    pub repeat: NonZeroUsize,
}

impl RunFlags {
    /// The same flags, for work that is not timed.
    #[cfg(feature = "lu")]
    pub fn once(&self) -> Self {
        Self { isa: self.isa.clone(), repeat: NonZeroUsize::MIN, ..*self }
    }

    pub fn options(&self) -> Result<Options> {
        let options = Options::new().threads(self.threads.into());
        if self.isa.eq_ignore_ascii_case("auto") {
            return Ok(options);
        }
        let level = Level::named(&self.isa).with_context(|| {
            let names: Vec<_> = Level::available().map(Level::name).collect();
            format!("--isa {}: this CPU has only {}", self.isa, names.join(", "))
        })?;
        Ok(options.level(level))
    }
}

#[derive(clap::Args)]
pub struct PlanFlags {
    /// Shows the plan, its estimates, its program and the time of each step.
    #[arg(long)]
    pub explain: bool,
    /// The most scratch memory, as in 4000000, 64MiB or 1.5GB.
    #[arg(long, value_name = "BYTES", value_parser = |text: &str| parse_size::parse_size(text))]
    pub memory_limit: Option<u64>,
    /// Pins a field of the plan; --explain lists the fields. May be repeated.
    #[arg(long, value_name = "FIELD=VALUE", value_parser = parse_constraint)]
    pub constrain: Vec<(String, String)>,
}

impl PlanFlags {
    pub fn apply(&self, mut options: Options) -> Options {
        options.memory_limit =
            self.memory_limit.map(|bytes| bytes.try_into().unwrap_or(usize::MAX));
        self.constrain
            .iter()
            .fold(options, |options, (field, value)| options.constrain(field, value))
    }
}

fn parse_constraint(text: &str) -> Result<(String, String), &'static str> {
    let (field, value) =
        text.split_once('=').ok_or("expected FIELD=VALUE, as in parallel.batch=2")?;
    Ok((field.into(), value.into()))
}

/// What `--log-probs` says that the scores are.
pub fn input_kind(log_probs: bool) -> Input {
    if log_probs { Input::LogProbs } else { Input::Logits }
}
