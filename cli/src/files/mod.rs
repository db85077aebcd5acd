//! The file formats. Every error names its file.

#[cfg(feature = "ctc")]
pub mod chart;
#[cfg(feature = "lu")]
pub mod matrices;
#[cfg(feature = "lu")]
mod matrix_market;
pub mod npy;
pub mod tensor;
pub mod tensors;
#[cfg(feature = "beam")]
pub mod transcripts;
pub mod vocabulary;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::report::warn;

/// The largest text file: several times a dense 4096 × 4096 matrix in Matrix Market form.
const MAX_TEXT_BYTES: u64 = 2 << 30;

/// Puts the file's name before any error of `action`.
pub fn about<T>(path: &Path, action: impl FnOnce() -> Result<T>) -> Result<T> {
    action().with_context(|| path.display().to_string())
}

/// Reads UTF-8 or, after a byte-order mark, UTF-16.
pub fn read_text(path: &Path) -> Result<String> {
    about(path, || {
        let file = File::open(path)?;
        let too_long = format!("a text file may have at most {MAX_TEXT_BYTES} bytes");
        ensure!(file.metadata()?.len() <= MAX_TEXT_BYTES, too_long);
        let mut text = String::new();
        decoded(file).take(MAX_TEXT_BYTES + 1).read_to_string(&mut text)?;
        ensure!(text.len() as u64 <= MAX_TEXT_BYTES, too_long);
        Ok(text)
    })
}

/// The bytes as UTF-8, without a byte-order mark.
fn decoded(bytes: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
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

/// Writes the whole file or nothing.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    about(path, || {
        // A device or a pipe cannot be replaced by renaming.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            return Ok(std::fs::write(path, bytes)?);
        }
        let folder = path.parent().unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    })
}
