//! An n-gram model, for `tilekit.LanguageModel`.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tilekit::ngram::{self, History};

use crate::errors::{Result, Typed, value_error};
use crate::runtime::{self, Listener};

/// The most that is read between two looks at the signals.
const PIECE_BYTES: usize = 1 << 20;

#[pyclass(frozen, module = "tilekit._native")]
pub struct Model {
    pub model: Arc<ngram::Model>,
}

/// A reader that fails after Ctrl-C.
struct Interruptible<'a> {
    source: &'a mut dyn Read,
    listener: Option<&'a Listener>,
}

impl Read for Interruptible<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.listener.is_some_and(|listener| listener.flow().is_break()) {
            return Err(io::Error::other("interrupted"));
        }
        let piece = buffer.len().min(PIECE_BYTES);
        self.source.read(&mut buffer[..piece])
    }
}

#[pymethods]
impl Model {
    /// `source` is a file's content, or its path.
    #[new]
    fn new(source: &Bound<PyAny>, name: &str, mmap: Typed<bool>) -> Result<Self> {
        let mmap = mmap.named(source.py(), "mmap")?;
        let read = |reader: &mut (dyn Read + Send)| {
            runtime::detached(source.py(), Duration::MAX, |listener| {
                ngram::Model::read(Interruptible { source: reader, listener })
            })
        };
        let model = match source.cast::<PyBytes>() {
            Ok(bytes) => read(&mut bytes.as_bytes())?,
            Err(_) if mmap => {
                let path = source.extract::<PathBuf>()?;
                // SAFETY: whoever passes `mmap=True` promises that the file stays as it is.
                runtime::detached(source.py(), Duration::MAX, |_| unsafe {
                    ngram::Model::map(path)
                })?
            }
            Err(_) => read(&mut File::open(source.extract::<PathBuf>()?).map_err(PyErr::from)?)?,
        };
        Ok(Self {
            model: Arc::new(model.map_err(|error| value_error(format!("{name}: {error}")))?),
        })
    }

    #[getter]
    fn order(&self) -> usize {
        self.model.order()
    }

    fn score(
        &self,
        py: Python,
        sentence: Typed<&str>,
        bos: Typed<bool>,
        eos: Typed<bool>,
    ) -> Result<f64> {
        let (bos, eos) = (bos.named(py, "bos")?, eos.named(py, "eos")?);
        let (mut history, mut total) =
            (if bos { self.model.sentence_start() } else { History::default() }, 0.0);
        for word in sentence.named(py, "sentence")?.split_ascii_whitespace() {
            let score = self.model.score_word(history, word);
            (history, total) = (score.history, total + f64::from(score.log10));
        }
        Ok(total + if eos { self.model.sentence_end(history).into() } else { 0.0 })
    }

    fn has(&self, py: Python, word: Typed<&str>) -> Result<bool> {
        Ok(!self.model.score_word(History::default(), word.named(py, "word")?).unknown)
    }
}
