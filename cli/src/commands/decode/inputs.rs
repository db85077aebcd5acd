//! The files of scores, read as they are needed.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow};
use tilekit::Floats;
use tilekit::codelets::Input;
use tilekit::intake::{Evidence, IntakeError, Setup, Tokens};

use super::Arguments;
use crate::files::tensor::Tensor;
use crate::files::{self, npy};
use crate::model;
use crate::report::warn;

/// The blank is settled from the first files, until they have so many frames or bytes.
const EVIDENT_FRAMES: usize = 400;
const EVIDENT_BYTES: usize = 32 << 20;

/// The scores of one file.
pub struct Scores {
    tensor: Tensor,
    /// `[batch, frames, classes]`.
    shape: [usize; 3],
    pub evidence: Evidence,
}

impl Scores {
    fn read(path: &Path) -> Result<Self> {
        let tensor = npy::read(path)?;
        files::about(path, || {
            let shape = match tensor.shape[..] {
                [items, frames, classes] if items > 1 && frames != 1 => [items, frames, classes],
                _ => {
                    let [frames, classes] = tensor
                        .frames_and_classes()
                        .map_err(|error| anyhow!("{error} or [batch, frames, classes]"))?;
                    [1, frames, classes]
                }
            };
            let [items, frames, classes] = shape;
            anyhow::ensure!(
                items == 1 || frames * classes > 0,
                "the batch of shape {shape:?} has no scores"
            );
            if items > frames && frames > 1 {
                warn(
                    path,
                    format_args!(
                        "read as {items} items of {frames} frames; if the frames come first, swap the first two axes"
                    ),
                );
            }
            let evidence = Evidence::of(tensor.view([items * frames, classes])?);
            Ok(Self { tensor, shape, evidence })
        })
    }

    pub fn classes(&self) -> usize {
        self.shape[2]
    }

    pub fn is_batch(&self) -> bool {
        self.shape[0] > 1
    }

    pub fn items(&self) -> usize {
        self.shape[0]
    }

    pub fn frames(&self) -> usize {
        self.shape[0] * self.shape[1]
    }

    pub fn bytes(&self) -> usize {
        self.tensor.bytes().len()
    }

    /// An item of a batch ends where its padding begins: frames that are all one value, or all NaN.
    pub fn utterances(&self) -> Result<Vec<Floats<'_, 2>>> {
        let all = self.tensor.view(self.shape)?;
        let may_be_padded = self.is_batch() || self.evidence.input() == Some(Input::Probs);
        let trimmed = |item: usize| {
            let scores = all.index_axis::<2>(0, item);
            let is_live = |frame| {
                (1..self.classes()).any(|class| {
                    scores.get([frame, class]).to_bits() != scores.get([frame, 0]).to_bits()
                })
            };
            let frames = (0..self.shape[1]).rposition(|frame| !may_be_padded || is_live(frame));
            scores.slice(0, 0..frames.map_or(0, |last| last + 1))
        };
        Ok((0..self.items()).map(trimmed).collect())
    }
}

/// One of the command's inputs, or why it cannot be decoded.
pub struct File<'a> {
    pub path: &'a Path,
    pub scores: Result<Scores>,
}

pub struct Inputs<'a> {
    read: VecDeque<File<'a>>,
    unread: std::slice::Iter<'a, PathBuf>,
    /// The file that settled the classes, and their count.
    first: Option<(&'a Path, usize)>,
}

impl<'a> Inputs<'a> {
    pub fn new(arguments: &'a Arguments) -> Self {
        Self { read: VecDeque::new(), unread: arguments.inputs.iter(), first: None }
    }

    fn read_next(&mut self) -> Option<File<'a>> {
        self.unread.next().map(|path| File { path, scores: Scores::read(path) })
    }

    /// Reads ahead until some files fit the tokens. Gives nothing if none does.
    pub fn settle(
        &mut self,
        arguments: &Arguments,
        tokens: Option<&Tokens>,
    ) -> Result<Option<Setup>> {
        for place in 0..arguments.inputs.len() {
            if place == self.read.len() {
                let file = self.read_next();
                self.read.extend(file);
            }
            if let Some(setup) = self.settle_from(place, arguments, tokens)? {
                model::report(self.read[place].path, &setup);
                return Ok(Some(setup));
            }
        }
        Ok(None)
    }

    /// Takes the evidence of one file that was read, and of those after it that are like it.
    fn settle_from(
        &mut self,
        place: usize,
        arguments: &Arguments,
        tokens: Option<&Tokens>,
    ) -> Result<Option<Setup>> {
        let File { path, scores: Ok(scores), .. } = &self.read[place] else { return Ok(None) };
        let (path, classes, mut bytes, mut evidence) =
            (*path, scores.classes(), scores.bytes(), scores.evidence.clone());
        let (mut frames, mut next) = (scores.frames(), place + 1);
        while frames < EVIDENT_FRAMES && bytes < EVIDENT_BYTES {
            if next == self.read.len() {
                let Some(file) = self.read_next() else { break };
                self.read.push_back(file);
            }
            if let Ok(scores) = &self.read[next].scores {
                evidence.add_wins(&scores.evidence);
                (frames, bytes) = (frames + scores.frames(), bytes + scores.bytes());
            }
            next += 1;
        }
        let subject = model::subject(path, arguments.vocab.as_deref());
        match Setup::settle(tokens, &evidence, &arguments.model.choices()) {
            Ok(setup) => {
                self.first = Some((path, classes));
                Ok(Some(setup))
            }
            Err(error @ IntakeError::Mismatch(_)) => {
                self.read[place].scores = Err(Error::new(error).context(subject));
                Ok(None)
            }
            Err(error) => Err(model::refusal(error).context(subject)),
        }
    }
}

impl<'a> Iterator for Inputs<'a> {
    type Item = File<'a>;

    fn next(&mut self) -> Option<File<'a>> {
        let mut file = self.read.pop_front().or_else(|| self.read_next())?;
        if let (Ok(scores), Some((first, expected))) = (&file.scores, self.first)
            && scores.classes() != expected
        {
            let (path, classes) = (file.path.display(), scores.classes());
            file.scores = Err(anyhow!(
                "{path}: there are {classes} classes, but {} has {expected}",
                first.display()
            ));
        }
        Some(file)
    }
}
