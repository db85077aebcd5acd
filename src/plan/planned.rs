//! What every plan tells about itself.

use std::fmt::Display;

use crate::{Estimate, Level, Result, Scratch};

/// What the plan of any operation tells about itself. It is sealed.
///
/// Each plan has these methods of its own too, so only code for several kinds of plan needs the trait.
///
/// ```
/// use tilekit::{Planned, Result, Scratch};
///
/// fn scratch_for_all(plans: &[&dyn Planned]) -> Result<Scratch> {
///     Scratch::new(plans.iter().map(|plan| plan.scratch_bytes()).max().unwrap_or(0))
/// }
/// ```
pub trait Planned: Display + Send + Sync + Sealed {
    /// The instruction set that the plan runs on.
    fn level(&self) -> Level;

    /// The most threads that a run uses.
    fn threads(&self) -> usize;

    /// The exact scratch that a run needs.
    fn scratch_bytes(&self) -> usize;

    /// The expected time of each phase, and the parts of the scratch.
    fn estimate(&self) -> Estimate;

    /// The compute sets that a run goes through, for printing.
    fn program(&self) -> &(dyn Display + Sync);

    /// Allocates the scratch that a run needs.
    ///
    /// # Errors
    /// If memory is refused.
    fn scratch(&self) -> Result<Scratch> {
        Scratch::new(self.scratch_bytes())
    }
}

pub trait Sealed {}

/// Gives a plan the methods of [`Planned`] as its own, so that callers need not import the trait.
#[allow(unused_macros, reason = "no operation may be enabled")]
macro_rules! inherent_methods {
    ($plan:ty $(where $T:ident: $bound:path)?) => {
        impl$(<$T: $bound>)? $crate::plan::Sealed for $plan {}

        impl$(<$T: $bound>)? $plan {
            /// The instruction set that the plan runs on.
            #[inline]
            pub fn level(&self) -> $crate::Level {
                $crate::Planned::level(self)
            }

            /// The most threads that a run uses.
            #[inline]
            pub fn threads(&self) -> usize {
                $crate::Planned::threads(self)
            }

            /// The exact scratch that a run needs.
            #[inline]
            pub fn scratch_bytes(&self) -> usize {
                $crate::Planned::scratch_bytes(self)
            }

            /// The expected time of each phase, and the parts of the scratch.
            pub fn estimate(&self) -> $crate::Estimate {
                $crate::Planned::estimate(self)
            }

            /// The compute sets that a run goes through, for printing.
            pub fn program(&self) -> impl std::fmt::Display + '_ {
                $crate::Planned::program(self)
            }

            /// Allocates the scratch that a run needs.
            ///
            /// # Errors
            /// If memory is refused.
            pub fn scratch(&self) -> $crate::Result<$crate::Scratch> {
                $crate::Planned::scratch(self)
            }
        }
    };
}

pub(crate) use inherent_methods;
