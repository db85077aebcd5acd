//! The ranges that the sizes and the margin of a search must lie in.

use crate::ArgumentError;

/// The widest beam.
pub const MAX_WIDTH: usize = 1 << 20;

/// The most classes.
pub const MAX_CLASSES: usize = 1 << 22;

pub(crate) fn check_width(width: usize) -> Result<(), ArgumentError> {
    ArgumentError::check(width > 0, "width", width, "at least 1")?;
    ArgumentError::check_limit("width", width, MAX_WIDTH)
}

pub(crate) fn check_classes(classes: usize, blank: usize) -> Result<(), ArgumentError> {
    ArgumentError::check(classes > 0, "classes", classes, "at least 1")?;
    ArgumentError::check_limit("classes", classes, MAX_CLASSES)?;
    ArgumentError::check_blank(blank, classes)
}

pub(crate) fn check_margin(margin: f32) -> Result<(), ArgumentError> {
    if margin >= 0.0 { Ok(()) } else { Err(ArgumentError::number("margin", margin, "0 or more")) }
}
