//! Beam search: the f64 reference and the differential checks.

pub mod case;
pub mod cursor;
pub mod hotwords;
pub mod lexicon;
pub mod operation;
pub mod reference;
pub mod scorer;
pub mod stream;
pub mod vertices;
