//! What a command prints: lines for people, or one JSON object.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::Duration;

use serde_json::{Map, Value};
use tilekit::Level;

use crate::flags::RunFlags;
use crate::timing::Timing;

/// Collects both forms of a result, and prints the one that the flags ask for.
pub struct Report {
    json: bool,
    fields: Map<String, Value>,
    lines: Vec<String>,
    summary: String,
}

impl Report {
    pub fn new(flags: &RunFlags, level: Level, seconds: f64) -> Self {
        let threads = if flags.threads == 1 { "thread" } else { "threads" };
        let summary = format!(
            "{:.2?} on {level}, {} {threads}",
            Duration::from_secs_f64(seconds),
            flags.threads
        );
        let mut report = Self { json: flags.json, fields: Map::new(), lines: Vec::new(), summary };
        report.field("isa", level.name()).field("threads", flags.threads).field("seconds", seconds);
        report
    }

    /// Adds a field to the JSON object.
    pub fn field(&mut self, name: &str, value: impl Into<Value>) -> &mut Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    /// Adds a line for people.
    pub fn line(&mut self, line: impl Display) -> &mut Self {
        self.lines.push(line.to_string());
        self
    }

    /// Adds the scratch size and, if the run was profiled for `--explain`, the plan and its steps.
    pub fn plan(
        &mut self,
        scratch_bytes: usize,
        timing: &Timing,
        plan: impl Display,
        estimate: impl Display,
        program: impl Display,
    ) -> &mut Self {
        self.summary += &format!(", {scratch_bytes} bytes of scratch");
        if let Some(profile) = &timing.profile {
            let explanation = format!("{plan}\n\n{estimate}\n\n{program}\n\n{profile}\n");
            self.line(&explanation).field("explain", explanation);
        }
        self.field("scratch_bytes", scratch_bytes)
    }

    pub fn finish(mut self) -> String {
        if self.json {
            return Value::Object(self.fields).to_string();
        }
        self.lines.push(self.summary);
        self.lines.join("\n")
    }
}

/// Writes a line to stderr. If that is closed or full, there is nowhere to say so.
pub fn tell(line: impl Display) {
    _ = writeln!(std::io::stderr(), "{line}");
}

/// Tells of trouble with a file that does not stop the command.
pub fn warn(path: &Path, trouble: impl Display) {
    tell(format_args!("warning: {}: {trouble}", printable(&path.to_string_lossy())));
}

/// Says what was concluded from the file, if anything.
pub fn note(path: &Path, findings: &[String]) {
    if !findings.is_empty() {
        tell(printable(&format!("note: {}: {}", path.display(), findings.join("; "))));
    }
}

/// Warns if one of these log-probabilities is positive by more than rounding.
pub fn warn_above_one(path: &Path, log_probabilities: impl IntoIterator<Item = f64>) {
    const ROUNDING: f64 = 0.05;
    if log_probabilities.into_iter().any(|value| value > ROUNDING) {
        warn(path, "a probability is above 1; for logits, use --logits");
    }
}

/// Writes to stdout, and gives whether anyone still reads it. A reader such as `head` may leave early.
pub fn print(text: impl Display) -> std::io::Result<bool> {
    match write!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        result => result.map(|()| true),
    }
}

/// A JSON number, or one of the strings `"inf"`, `"-inf"` and `"nan"`.
pub fn number(value: impl Into<f64>) -> Value {
    match value.into() {
        value if value.is_finite() => value.into(),
        value => value.to_string().to_lowercase().into(),
    }
}

/// A user's text for a terminal or a picture: control characters, and the two that XML forbids
/// besides, are shown as escapes.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}
