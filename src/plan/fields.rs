//! The one format that every plan prints in.

use std::fmt::{self, Display};

use super::Planned;

/// Follows a plan's heading with its fields, each under the name that pins it, and what it runs on.
pub(crate) fn write_fields(
    f: &mut fmt::Formatter<'_>,
    fields: &[(&str, &dyn Display)],
    plan: &dyn Planned,
) -> fmt::Result {
    for (name, value) in fields {
        write!(f, "\n  {name} = {value}")?;
    }
    let (level, threads, scratch_bytes) = (plan.level(), plan.threads(), plan.scratch_bytes());
    write!(f, "\n  level: {level}, threads: {threads}, scratch: {scratch_bytes} bytes")
}
