//! The choice of a back end at run time.

use core::fmt;

use super::isa::Isa;
use super::portable::Portable;
#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512::Avx512};

/// An instruction set that this CPU is known to have.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Level(BackEnd);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum BackEnd {
    #[cfg(feature = "portable16")]
    Portable16(Portable<4>),
    Portable(Portable<1>),
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon(super::neon::Neon),
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
}

impl Level {
    /// The fastest level of this CPU.
    pub fn detect() -> Self {
        Self::available().next().unwrap_or(Self::portable())
    }

    /// The level that every CPU has: four lanes, in whatever the compile target offers.
    pub const fn portable() -> Self {
        Self(BackEnd::Portable(Portable))
    }

    /// Every level of this CPU, fastest first.
    pub fn available() -> impl Iterator<Item = Self> + Clone {
        let back_ends = [
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(BackEnd::Avx512),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(BackEnd::Avx2),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Some(BackEnd::Neon(super::neon::Neon)),
            Some(BackEnd::Portable(Portable)),
            #[cfg(feature = "portable16")]
            Some(BackEnd::Portable16(Portable)),
        ];
        back_ends.into_iter().flatten().map(Self)
    }

    /// The level with this [`name`](Self::name), in any letter case, if this CPU has it.
    pub fn named(name: &str) -> Option<Self> {
        Self::available().find(|level| level.name().eq_ignore_ascii_case(name))
    }

    /// `avx512`, `avx2`, `neon`, `portable` or `portable16`.
    pub fn name(self) -> &'static str {
        self.facts().0
    }

    /// The `f32` lanes of a vector.
    #[inline]
    pub fn lanes(self) -> usize {
        self.facts().1
    }

    /// The vector registers.
    #[doc(hidden)]
    #[inline]
    pub fn registers(self) -> usize {
        self.facts().2
    }

    /// A level with half the lanes that gives the same bits, if this one implies any.
    #[inline(always)]
    pub(crate) fn halved(self) -> Self {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            BackEnd::Avx512(isa) => Self(BackEnd::Avx2(Avx2::implied_by(isa))),
            _ => self,
        }
    }

    /// Whether a multiply-add rounds only once.
    #[inline]
    pub(crate) fn is_fused(self) -> bool {
        match self.0 {
            #[cfg(feature = "portable16")]
            BackEnd::Portable16(_) => false,
            back_end => back_end != BackEnd::Portable(Portable),
        }
    }

    #[inline]
    fn facts(self) -> (&'static str, usize, usize) {
        fn of<I: Isa>(name: &'static str, _: I) -> (&'static str, usize, usize) {
            (name, I::LANES, I::REGISTERS)
        }
        match self.0 {
            #[cfg(feature = "portable16")]
            BackEnd::Portable16(isa) => of("portable16", isa),
            BackEnd::Portable(isa) => of("portable", isa),
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            BackEnd::Neon(isa) => of("neon", isa),
            #[cfg(target_arch = "x86_64")]
            BackEnd::Avx2(isa) => of("avx2", isa),
            #[cfg(target_arch = "x86_64")]
            BackEnd::Avx512(isa) => of("avx512", isa),
        }
    }

    #[inline(always)]
    pub(crate) fn back_end(self) -> BackEnd {
        self.0
    }
}

impl Default for Level {
    fn default() -> Self {
        Self::detect()
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
