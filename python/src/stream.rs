//! A search that takes its frames as they arrive, for `tilekit.Stream`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pyo3::prelude::*;
use tilekit::Options;
use tilekit::beam::{self, Status};

use crate::arrays::Array;
use crate::errors::{Result, Whole, natural, value_error};
use crate::runtime;
use crate::search::{Found, Prepared, Search};

/// About what one prefix takes in one frame.
const PREFIX_TIME: Duration = Duration::from_nanos(50);
/// The most prefixes × frames between two looks at the signals.
const PIECE_PREFIXES: usize = 1 << 15;

enum State {
    /// The first frames will show the classes.
    Waiting,
    Running {
        stream: Box<beam::Stream<'static>>,
        prepared: Arc<Prepared>,
    },
    Finished,
}

#[pyclass(frozen, module = "tilekit._native")]
pub struct Stream {
    search: Py<Search>,
    top: usize,
    max_delay: Option<usize>,
    /// Nobody waits for it: a second caller gets an error.
    state: Mutex<State>,
}

impl Stream {
    fn with_state<T>(&self, work: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        let mut state = self
            .state
            .try_lock()
            .map_err(|_| value_error("the stream is in use by another thread"))?;
        match *state {
            State::Finished => Err(value_error("the stream is finished")),
            _ => work(&mut state),
        }
    }
}

#[pymethods]
impl Stream {
    #[new]
    fn new(search: Py<Search>, top: Whole, max_delay: Option<Whole>) -> Result<Self> {
        let (top, max_delay) = (
            natural("top", top)?,
            max_delay.map(|frames| natural("max_delay", frames)).transpose()?,
        );
        if top == 0 {
            return Err(value_error("top is 0, expected 1 or more"));
        }
        Ok(Self { search, top, max_delay, state: Mutex::new(State::Waiting) })
    }

    fn feed(&self, scores: &Bound<PyAny>) -> Result<()> {
        let (py, array) = (scores.py(), Array::of_floats(scores, "scores")?);
        let scores = array.frames()?;
        let [frames, classes] = scores.shape();
        self.with_state(|state| {
            if frames > 0 && matches!(state, State::Waiting) {
                let (prepared, config) = self.search.get().prepare(py, scores)?;
                let (config, scorer) =
                    (config.top(self.top.min(config.width)), prepared.scorers.shared_scorer());
                let mut stream =
                    beam::Stream::with_shared_scorer(classes, &config, scorer, &Options::new())?;
                if let Some(frames) = self.max_delay {
                    stream = stream.max_delay(frames);
                }
                *state = State::Running { stream: Box::new(stream), prepared };
            }
            let State::Running { stream, prepared } = state else { return Ok(()) };
            // The work of a frame, counted in prefixes.
            let prefixes = prepared.config.width + classes / 50;
            let time = PREFIX_TIME * frames.saturating_mul(prefixes).try_into().unwrap_or(u32::MAX);
            let status = runtime::detached(py, time, |listener| {
                let (mut status, piece) = (Status::Ok, PIECE_PREFIXES.div_ceil(prefixes));
                for start in (0..frames).step_by(piece) {
                    if listener.is_some_and(|listener| listener.flow().is_break()) {
                        break;
                    }
                    status = stream.feed(scores.slice(0, start..frames.min(start + piece)))?;
                }
                Ok::<_, tilekit::Error>(status)
            })??;
            prepared.check(py, &|| "scores".into(), status)
        })
    }

    /// The best text so far, or the part of it that can no longer change.
    fn text(&self, only_stable: bool) -> Result<String> {
        self.with_state(|state| {
            let State::Running { stream, prepared } = state else { return Ok(String::new()) };
            let Some(mut best) = stream.best()? else { return Ok(String::new()) };
            if only_stable {
                best.tokens = stream.stable()?.to_vec();
            }
            Ok(prepared.text(&best))
        })
    }

    fn finish(&self, py: Python) -> Result<Vec<Found>> {
        self.with_state(|state| match std::mem::replace(state, State::Finished) {
            State::Running { stream, prepared } => {
                let decoded = stream.finish()?;
                prepared.check(py, &|| "scores".into(), decoded.status)?;
                Ok(decoded.hypotheses.iter().map(|hypothesis| prepared.found(hypothesis)).collect())
            }
            _ => Ok(vec![Found::default()]),
        })
    }
}
