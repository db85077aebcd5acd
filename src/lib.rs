//! Planned SIMD kernels for CPUs.
//!
//! | Module | For | Feature |
//! |---|---|---|
//! | `ctc` | The CTC loss with its gradient, and the forced alignment of labels | `ctc` |
//! | `align` | The alignment of imperfect transcripts, and subtitles | `align`, off by default |
//! | `beam`, `hotword`, `lexicon` | CTC beam search, and two scorers that steer it | `beam` |
//! | `ngram` | N-gram language models for that search | `ngram`, off by default |
//! | `intake` | Reading models' vocabulary files and people's texts | `intake`, off by default |
//! | `text` | Joining tokens into words, and counting word errors | always on |
//! | `lu` | LU factorization, solves and inverses | `lu`; `f64` adds that type |
//! | `conv` | Convolution and its gradients | `conv` |
//! | `encode` | One-hot and iota | `encode` |
//!
//! Every operation has a one-call form that plans and allocates, and a planned form that borrows
//! its output and scratch: build its `Params`, make a `Plan` under some [`Options`], then run the
//! plan in a [`Context`] as often as you like. Tensors are borrowed [`View`]s of `f32`,
//! [`f16`](struct@f16) or [`bf16`]. The instruction set is chosen at run time.
//!
//! These crates appear in the interface, so a new major version of one is a breaking change here:
//! `tilekit-codelets`, `half` and `bytemuck`, and with their features `rayon-core`, `ndarray` and
//! `arbitrary`.
//!
//! Add this to your `Cargo.toml`, or debug builds run the kernels unoptimised:
//!
//! ```toml
//! [profile.dev.package.tilekit-codelets]
//! opt-level = 3
//! ```
#![deny(unsafe_code)]
#![cfg_attr(
    not(all(
        feature = "ctc",
        feature = "beam",
        feature = "lu",
        feature = "conv",
        feature = "encode"
    )),
    allow(dead_code, unused_imports, reason = "each operation uses only a part of the scheduler")
)]

mod arrays;
mod error;
mod plan;
mod schedule;

#[cfg(feature = "align")]
pub mod align;
#[cfg(feature = "beam")]
pub mod beam;
#[cfg(feature = "conv")]
pub mod conv;
#[cfg(feature = "ctc")]
pub mod ctc;
#[cfg(feature = "encode")]
pub mod encode;
#[cfg(feature = "beam")]
pub mod hotword;
#[cfg(feature = "intake")]
pub mod intake;
#[cfg(feature = "beam")]
pub mod lexicon;
#[cfg(feature = "lu")]
pub mod lu;
#[cfg(feature = "ngram")]
pub mod ngram;
pub mod text;

pub use error::{Error, Result};
pub use plan::{Estimate, Options, PhaseCost, Planned, Scratch};
#[cfg(feature = "rayon")]
pub use schedule::Rayon;
pub use schedule::{Context, Executor, Profile, Progress, Serial, StepTime};
/// The vertices that the operations are made of.
pub use tilekit_codelets as codelets;
pub use tilekit_codelets::{
    AnyFloat, ArgumentError, Element, ElementType, Fault, Floats, FloatsMut, Item, Level, View,
    ViewMut, bf16, f16,
};

/// The manual's examples are tests. Only doctests read these pages, so a package needs none of them.
#[cfg(doctest)]
mod manual {
    #[cfg(feature = "ctc")]
    #[doc = include_str!("../README.md")]
    struct Readme;

    #[cfg(all(feature = "ctc", feature = "rayon"))]
    #[doc = include_str!("../docs/plans.md")]
    struct Plans;

    #[cfg(feature = "ctc")]
    #[doc = include_str!("../docs/ctc.md")]
    struct Ctc;

    #[cfg(feature = "align")]
    #[doc = include_str!("../docs/align.md")]
    struct Align;

    #[cfg(feature = "beam")]
    #[doc = include_str!("../docs/beam.md")]
    struct Beam;

    #[cfg(feature = "ngram")]
    #[doc = include_str!("../docs/ngram.md")]
    struct Ngram;

    #[cfg(all(feature = "intake", feature = "beam", feature = "ctc"))]
    #[doc = include_str!("../docs/models.md")]
    struct Models;

    #[cfg(feature = "lu")]
    #[doc = include_str!("../docs/lu.md")]
    struct Lu;

    #[cfg(feature = "conv")]
    #[doc = include_str!("../docs/conv.md")]
    struct Conv;

    #[cfg(feature = "encode")]
    #[doc = include_str!("../docs/encode.md")]
    struct Encode;

    #[cfg(feature = "ctc")]
    #[doc = include_str!("../docs/tour.md")]
    struct Tour;

    /// These pages may use any of the default features.
    #[cfg(all(
        feature = "ctc",
        feature = "beam",
        feature = "lu",
        feature = "conv",
        feature = "encode",
        feature = "rayon"
    ))]
    mod general {
        #[doc = include_str!("../docs/architecture.md")]
        struct Architecture;

        #[doc = include_str!("../docs/embedding.md")]
        struct Embedding;
    }
}
