//! The `tilekit` command: files in, files out, no maths.
#![forbid(unsafe_code)]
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
mod progress;
mod report;
mod timing;

use std::io::{ErrorKind, Write};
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
    let result = Arguments::parse().command.run().and_then(|text| {
        match writeln!(std::io::stdout(), "{}", text.trim_end()) {
            // A reader such as `head` may leave early.
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            if error.is::<flags::UsageError>() { ExitCode::from(2) } else { ExitCode::FAILURE }
        }
    }
}
