//! The file formats. Every error names its file.

#[cfg(feature = "ctc")]
pub mod chart;
#[cfg(feature = "lu")]
pub mod matrices;
#[cfg(feature = "lu")]
mod matrix_market;
pub mod npy;
mod output;
pub mod tensor;
pub mod tensors;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
pub use output::write;

use crate::report::warn;

/// Puts the file's name before any error of `action`.
pub fn about<T>(path: &Path, action: impl FnOnce() -> Result<T>) -> Result<T> {
    action().with_context(|| path.display().to_string())
}

/// Refuses to write over an input, and warns if the name promises a format other than `format`.
pub fn check_output<'a>(
    path: &Path,
    format: &str,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    const FORMATS: [&str; 9] =
        ["safetensors", "svg", "npy", "npz", "pt", "mtx", "json", "png", "pdf"];
    if path.is_file()
        && let Ok(file) = path.canonicalize()
    {
        let is_input =
            inputs.into_iter().any(|input| input.canonicalize().is_ok_and(|input| input == file));
        ensure!(!is_input, "{}: this is an input, and would be overwritten", path.display());
    }
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension != format && FORMATS.iter().any(|&known| extension == known) {
        warn(path, format_args!("the output is in the .{format} format, whatever its name"));
    }
    Ok(())
}
