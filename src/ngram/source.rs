//! Tells a model file's format from its first bytes, and unpacks it.

use std::io::{Cursor, Read};

use flate2::read::MultiGzDecoder;

use super::error::{Cause, LoadError};
use super::kenlm;

pub(super) enum Source<'a> {
    Text(Box<dyn Read + 'a>),
    Kenlm(Vec<u8>),
}

pub(super) fn recognise(source: &mut dyn Read) -> Result<Source<'_>, LoadError> {
    let (magic, mut source) = unpack(source).map_err(|cause| LoadError { line: 1, cause })?;
    if !magic.starts_with(kenlm::SIGNATURE) {
        return Ok(Source::Text(source));
    }
    let mut bytes = Vec::new();
    let cause = match source.read_to_end(&mut bytes).map_err(Cause::from) {
        Ok(_) => {
            bytes.shrink_to_fit();
            return Ok(Source::Kenlm(bytes));
        }
        Err(Cause::Truncated) => Cause::Damaged("its gzip stream stops early".into()),
        Err(cause) => cause,
    };
    Err(LoadError { line: 0, cause })
}

/// Like [`peek`], after any gzip.
fn unpack(source: &mut dyn Read) -> Result<(Vec<u8>, Box<dyn Read + '_>), Cause> {
    let (mut magic, mut source) = peek(Box::new(source))?;
    if magic.starts_with(b"\x1f\x8b") {
        (magic, source) = peek(Box::new(MultiGzDecoder::new(source)))?;
    }
    match magic[..] {
        [b'B', b'Z', b'h', _, b'1', b'A', ..] => Err(Cause::Compression("bzip2")),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Err(Cause::Compression("xz")),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Err(Cause::Compression("zstd")),
        [b'P', b'K', 3, 4, ..] => Err(Cause::Compression("zip")),
        _ => Ok((magic, source)),
    }
}

/// The first bytes of `source`, and a reader that still starts with them.
fn peek<'a>(mut source: Box<dyn Read + 'a>) -> Result<(Vec<u8>, Box<dyn Read + 'a>), Cause> {
    let mut magic = Vec::new();
    source.by_ref().take(8).read_to_end(&mut magic)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(source))))
}
