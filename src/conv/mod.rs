//! The `conv` operation.

/// A failure particular to this module.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ConvError {}

impl std::fmt::Display for ConvError {
    fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {}
    }
}
