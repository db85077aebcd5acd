//! LU factorization, solves and determinants.

mod edge_cases;
mod guards;
mod matrices;
mod memory;
mod ndarray_views;
mod properties;

#[global_allocator]
static ALLOCATOR: tilekit_tests::allocator::Counting = tilekit_tests::allocator::Counting;

use tilekit::{Level, Options};

/// Each level, with each method.
fn every_method() -> impl Iterator<Item = Options> {
    Level::available().flat_map(|level| {
        ["lanes", "blocked"].map(|method| Options::new().level(level).constrain("method", method))
    })
}
