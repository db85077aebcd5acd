//! Programs: sequences and repeats of compute sets.

use std::fmt;

/// A program whose compute sets are named by values of `S`. It is stored flat, a line per step.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Program<S> {
    pub(super) lines: Vec<Line>,
    pub(super) steps: Vec<S>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Line {
    /// Independent tiles, then a barrier. `step` indexes the program's steps.
    Set { step: usize, tiles: usize },
    /// Runs the next `body` lines `count` times.
    Repeat { count: usize, body: usize },
}

impl<S> Program<S> {
    pub(crate) fn new() -> Self {
        Self { lines: Vec::new(), steps: Vec::new() }
    }

    /// Appends a compute set, unless it has no tiles. Tiles are claimed in order: put the longest first.
    pub(crate) fn set(&mut self, step: S, tiles: usize) -> &mut Self {
        if tiles > 0 {
            self.lines.push(Line::Set { step: self.steps.len(), tiles });
            self.steps.push(step);
        }
        self
    }

    /// Appends a loop. A loop of one is just its body, and an empty one vanishes.
    pub(crate) fn repeat(&mut self, count: usize, build: &dyn Fn(&mut Self)) -> &mut Self {
        let start = self.lines.len();
        if count > 0 {
            build(self);
        }
        let body = self.lines.len() - start;
        if count > 1 && body > 0 {
            self.lines.insert(start, Line::Repeat { count, body });
        }
        self
    }
}

/// The tiles that running `lines` hands out.
pub(super) fn count_tiles(mut lines: &[Line]) -> u64 {
    let mut total = 0u64;
    while let Some((line, rest)) = lines.split_first() {
        let (tiles, skipped) = match *line {
            Line::Set { tiles, .. } => (tiles as u64, 0),
            Line::Repeat { count, body } => {
                (count_tiles(&rest[..body]).saturating_mul(count as u64), body)
            }
        };
        (total, lines) = (total.saturating_add(tiles), &rest[skipped..]);
    }
    total
}

impl<S: fmt::Display> Program<S> {
    /// The depth and the text of each line.
    pub(crate) fn outline(&self) -> Vec<(usize, String)> {
        outline(&self.lines, &|step| &self.steps[step])
    }
}

/// What a step prints as.
pub(super) type Names<'a> = &'a dyn Fn(usize) -> &'a dyn fmt::Display;

pub(super) fn outline(lines: &[Line], name: Names) -> Vec<(usize, String)> {
    let (mut outline, mut last_lines) = (Vec::new(), Vec::new());
    for (index, line) in lines.iter().enumerate() {
        while last_lines.last().is_some_and(|&last| last < index) {
            last_lines.pop();
        }
        let depth = last_lines.len();
        let text = match *line {
            Line::Set { step, tiles: 1 } => format!("{}: 1 tile", name(step)),
            Line::Set { step, tiles } => format!("{}: {tiles} tiles", name(step)),
            Line::Repeat { count, body } => {
                last_lines.push(index + body);
                format!("repeat {count} times")
            }
        };
        outline.push((depth, text));
    }
    outline
}

/// Writes a line of an outline, after the heading or the line before it.
pub(crate) fn write_line(f: &mut fmt::Formatter<'_>, depth: usize, text: &str) -> fmt::Result {
    write!(f, "\n{:indent$}{text}", "", indent = 2 * depth + 2)
}

impl<S: fmt::Display> fmt::Display for Program<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("program")?;
        for (depth, text) in &self.outline() {
            write_line(f, *depth, text)?;
        }
        Ok(())
    }
}
