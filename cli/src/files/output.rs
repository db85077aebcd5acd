//! Writes an output file whole or not at all.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use anyhow::{Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

/// The most that is written before an interrupt is noticed.
const PIECE_BYTES: usize = 4 << 20;
const MAX_LINKS: usize = 40;

/// Writes `parts` one after another. An existing file keeps its mode, and a link to it stays.
pub fn write(path: &Path, parts: &[&[u8]]) -> Result<()> {
    super::about(path, || {
        // A device or a pipe cannot be replaced by renaming.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            let mut file = File::create(path)?;
            return Ok(parts.iter().try_for_each(|part| file.write_all(part))?);
        }
        let (signal, is_over) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        for number in [SIGINT, SIGTERM] {
            flag::register_conditional_default(number, is_over.clone())?;
            flag::register_usize(number, signal.clone(), number as usize)?;
        }
        let result = replace(&behind_links(path)?, parts, &signal);
        is_over.store(true, SeqCst);
        if let number @ 1.. = signal.load(SeqCst) {
            low_level::emulate_default_handler(number as i32)?;
        }
        result
    })
}

/// The file that `path` leads to, which need not exist.
fn behind_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path = path.with_file_name(target);
    }
    bail!("its links lead round in a circle")
}

/// Whatever ends this early also removes the temporary file.
fn replace(path: &Path, parts: &[&[u8]], signal: &AtomicUsize) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
    if let Ok(existing) = path.metadata() {
        file.as_file().set_permissions(existing.permissions())?;
    }
    for piece in parts.iter().flat_map(|part| part.chunks(PIECE_BYTES)) {
        file.write_all(piece)?;
        if signal.load(SeqCst) != 0 {
            bail!("interrupted");
        }
    }
    file.persist(path)?;
    Ok(())
}
