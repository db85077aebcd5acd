//! Gives a plan its number type. Planning needs only the type's size, and so compiles once.

/// Implements what every plan has, for a generic plan whose field `tiling` holds all that was chosen.
macro_rules! typed_plan {
    ($plan:ident) => {
        $crate::plan::inherent_methods!($plan<T> where T: Real);

        impl<T: Real> $crate::Planned for $plan<T> {
            fn level(&self) -> $crate::Level {
                self.tiling.level
            }

            fn threads(&self) -> usize {
                self.tiling.slots
            }

            #[inline]
            fn scratch_bytes(&self) -> usize {
                self.tiling.scratch_bytes
            }

            fn estimate(&self) -> $crate::Estimate {
                let copies = self.tiling.scratch_size();
                let alignment = copies.total() - copies.bytes();
                let memory = vec![("working copies", copies.bytes()), ("alignment", alignment)];
                $crate::Estimate::new(&self.tiling.phases(), memory)
            }

            fn program(&self) -> &(dyn std::fmt::Display + Sync) {
                &self.tiling.program
            }
        }

        impl<T: Real> std::fmt::Display for $plan<T> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.tiling.describe(f, self)
            }
        }

        // Derived, these would demand the same of `T`, which floats lack.
        impl<T: Real> Eq for $plan<T> {}

        impl<T: Real> PartialOrd for $plan<T> {
            fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
                Some(self.cmp(other))
            }
        }

        impl<T: Real> Ord for $plan<T> {
            fn cmp(&self, other: &Self) -> std::cmp::Ordering {
                self.tiling.cmp(&other.tiling)
            }
        }

        impl<T: Real> std::hash::Hash for $plan<T> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.tiling.hash(state);
            }
        }
    };
}

pub(super) use typed_plan;

/// The bytes of the number type that a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Width(usize);

impl Width {
    pub(super) fn of<T>() -> Self {
        Self(size_of::<T>())
    }

    pub(super) fn bytes(self) -> usize {
        self.0
    }

    /// The words of `f32` in one element.
    #[inline]
    pub(super) fn words(self) -> usize {
        self.0 / size_of::<f32>()
    }

    pub(super) fn lanes(self, level: crate::Level) -> usize {
        level.lanes() / self.words()
    }

    /// What a plan's heading says of it.
    pub(super) fn remark(self) -> &'static str {
        if self.words() > 1 { ", f64" } else { "" }
    }
}
