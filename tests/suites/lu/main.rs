//! LU factorization, solves and determinants.

mod accuracy;
mod edge_cases;
mod guards;
mod matrices;
mod memory;
mod mixed;
mod ndarray_views;
mod properties;
mod solving;

#[global_allocator]
static ALLOCATOR: tilekit_tests::allocator::Counting = tilekit_tests::allocator::Counting;

use tilekit::{Level, Options};

/// Each level, with each of these methods.
fn with_methods(methods: &'static [&str]) -> impl Iterator<Item = Options> {
    let pinned = |level| {
        methods.iter().map(move |method| Options::new().level(level).constrain("method", method))
    };
    Level::available().flat_map(pinned)
}

/// Each level, with each method that factors any small matrix.
fn every_method() -> impl Iterator<Item = Options> {
    with_methods(&["lanes", "blocked", "small"])
}

/// Each level, with each method of a solve.
fn every_solve() -> impl Iterator<Item = Options> {
    with_methods(&["lanes", "vectors", "blocked"])
}
