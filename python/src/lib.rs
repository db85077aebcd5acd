//! The native half of the Python package: arrays in, arrays out.

mod align;
mod arrays;
mod conv;
mod ctc;
mod errors;
mod linalg;
mod model;
mod openmp;
mod plans;
mod runtime;
mod scoring;
mod search;
mod stream;
mod torch_ctc;
mod vocabulary;

#[pyo3::pymodule(name = "_native", gil_used = true)]
mod native {
    #[pymodule_export]
    use crate::align::{Alignment, align};
    #[pymodule_export]
    use crate::conv::convolve;
    #[pymodule_export]
    use crate::ctc::ctc_loss;
    #[pymodule_export]
    use crate::linalg::{determinants, factor, rconds, solve, solve_factored, solve_mixed};
    #[pymodule_export]
    use crate::model::Model;
    #[pymodule_export]
    use crate::openmp::find_openmp;
    #[pymodule_export]
    use crate::scoring::Scoring;
    #[pymodule_export]
    use crate::search::Search;
    #[pymodule_export]
    use crate::stream::Stream;
    #[pymodule_export]
    use crate::torch_ctc::{batch_loss, best_paths};
    #[pymodule_export]
    use crate::vocabulary::{Vocabulary, read_text};

    #[pymodule_export]
    #[expect(non_upper_case_globals, reason = "Python's name")]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
