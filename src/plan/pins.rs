//! Reads the fields that a caller pinned with [`Options::constrain`].

use std::ops::RangeInclusive;

use crate::{Error, Options, Result};

/// The constraints of some options. A planner asks it for each of its fields, by name.
pub(crate) struct Pins<'a> {
    options: &'a Options,
    asked: Vec<&'static str>,
}

impl<'a> Pins<'a> {
    /// Calls `read`, and then refuses a constraint on any field that it did not ask for.
    pub(crate) fn read<T>(
        options: &'a Options,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut pins = Self { options, asked: Vec::new() };
        let pinned = read(&mut pins)?;
        pins.refuse_others().map(|()| pinned)
    }

    fn refuse_others(&self) -> Result<()> {
        match self.options.constraints.iter().find(|pin| !self.asked.contains(&pin.field.as_str()))
        {
            Some(pin) => Err(self.refuse(&pin.field, &listed("one of the fields", &self.asked))),
            None => Ok(()),
        }
    }

    fn value(&self, field: &str) -> Option<&'a str> {
        self.options.constraints.iter().find(|pin| pin.field == field).map(|pin| pin.value.as_str())
    }

    fn ask(&mut self, field: &'static str) -> Option<&'a str> {
        // Most plans have no constraints, and then no list is needed.
        if !self.options.constraints.is_empty() {
            self.asked.push(field);
        }
        self.value(field)
    }

    /// The error for the constraint on `field`.
    pub(crate) fn refuse(&self, field: &str, expected: &str) -> Error {
        Error::Constraint {
            field: field.into(),
            value: self.value(field).unwrap_or_default().into(),
            expected: expected.into(),
        }
    }

    pub(crate) fn count(
        &mut self,
        field: &'static str,
        allowed: RangeInclusive<usize>,
    ) -> Result<Option<usize>> {
        let Some(value) = self.ask(field) else { return Ok(None) };
        match value.parse() {
            Ok(count) if allowed.contains(&count) => Ok(Some(count)),
            _ => Err(self.refuse(
                field,
                &format!("a whole number from {} to {}", allowed.start(), allowed.end()),
            )),
        }
    }

    pub(crate) fn flag(&mut self, field: &'static str) -> Result<Option<bool>> {
        self.choice(field, &[("true", true), ("false", false), ("1", true), ("0", false)])
    }

    pub(crate) fn choice<T: Copy>(
        &mut self,
        field: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>> {
        let Some(value) = self.ask(field) else { return Ok(None) };
        let mut names = Vec::new();
        for &(name, choice) in choices {
            if name.eq_ignore_ascii_case(value) {
                return Ok(Some(choice));
            }
            names.push(name);
        }
        Err(self.refuse(field, &listed("one of", &names)))
    }
}

fn listed(start: &str, names: &[&str]) -> String {
    let (mut text, mut separator) = (start.to_owned(), " ");
    for name in names {
        text.push_str(separator);
        text.push_str(name);
        separator = ", ";
    }
    text
}
