//! The `lu` command.

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: &Arguments) -> anyhow::Result<String> {
    anyhow::bail!("this command is not built yet")
}
