//! What the fuzz targets share.

use arbitrary::{Result, Unstructured};

/// Draws a case from the bytes, and panics if tilekit gets it wrong.
pub type Check = fn(&mut Unstructured) -> Result<()>;

/// Lets the first byte choose one of `checks`, and the others describe its case.
pub fn run(data: &[u8], checks: &[Check]) {
    if let Some((&choice, case)) = data.split_first() {
        // An error says only that the bytes describe no case.
        let _ = checks[usize::from(choice) % checks.len()](&mut Unstructured::new(case));
    }
}
