//! Text files.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::IntakeError;

const MAX_BYTES: u64 = 2 << 30;

/// Reads UTF-8 or, after a byte-order mark, UTF-16.
///
/// # Errors
/// If the file cannot be read, has more than 2 GiB, or is in another encoding.
pub fn read_text(path: &Path) -> Result<String, IntakeError> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let too_long =
        || IntakeError::Malformed(format!("a text file may have at most {MAX_BYTES} bytes"));
    if file.metadata()?.len() > MAX_BYTES {
        return Err(too_long());
    }
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(file);
    if decoded.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(too_long());
    }
    // UTF-16 without its mark passes for UTF-8 that is full of zeros.
    let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let valid =
        valid.split("\0").next().filter(|_| valid.matches('\0').nth(1).is_some()).unwrap_or(valid);
    if valid.len() < bytes.len() {
        let line = lines(&format!("{valid}.")).count() - 1;
        return Err(IntakeError::in_line(line, "the text is not UTF-8; save the file as UTF-8"));
    }
    Ok(String::from_utf8(bytes).unwrap_or_default())
}

/// The lines of a text, however they end.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'))
}
