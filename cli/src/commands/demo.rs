//! The `demo` command.

pub fn run() -> anyhow::Result<String> {
    anyhow::bail!("this command is not built yet")
}
