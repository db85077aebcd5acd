//! The `text` operation.

/// A failure particular to this module.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum TextError {}

impl std::fmt::Display for TextError {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {}
    }
}
