//! The `tilekit` command: files in, files out, no maths.
#![deny(unsafe_code)]
#![cfg_attr(
    not(all(feature = "ctc", feature = "beam", feature = "lu", feature = "conv")),
    allow(
        dead_code,
        unused_imports,
        reason = "each command uses only some of the formats and flags"
    )
)]

mod commands;
mod files;
mod flags;
#[cfg(any(feature = "ctc", feature = "beam"))]
mod model;
mod progress;
mod report;
mod timing;

use std::process::ExitCode;

use clap::Parser;

/// Runs tilekit's kernels on tensor files.
#[derive(Parser)]
#[command(name = "tilekit", version)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let result = Arguments::parse().command.run();
    let result = result.and_then(|text| Ok(report::print(format_args!("{}\n", text.trim_end()))?));
    match result {
        Ok(_) => ExitCode::SUCCESS,
        Err(error) => {
            report::tell(format_args!("error: {error:#}"));
            if error.is::<flags::UsageError>() { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}
