//! Lets a caller stop a vertex that works on very many rows.

use core::ops::ControlFlow;

/// Called now and then during long work. If it breaks, the work is left unfinished.
pub(super) type Poll<'a> = &'a dyn Fn() -> ControlFlow<()>;

/// The rows that the widest panel gets through in some ten milliseconds.
pub(super) const ROWS_PER_POLL: usize = 8192;

pub(super) const UNWATCHED: Poll = &|| ControlFlow::Continue(());
