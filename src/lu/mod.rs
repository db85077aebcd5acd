//! LU factorization, solves, inverses, condition estimates and determinants, for one matrix or a batch.
//!
//! Types whose names end in `Of` take a [`Real`] type, and the names without that ending stand for
//! `f32`. The feature `f64` adds `f64`, and solves in mixed precision.
//!
//! ```
//! use tilekit::lu::{self, Pivoting};
//! use tilekit::{Options, View};
//!
//! let a = [2.0f32, 1.0, 6.0, 8.0];
//! let lu = lu::factor(View::new(&a, [2, 2])?, Pivoting::Partial, &Options::new())?;
//! let mut x = [4.0, 22.0];
//! lu.solve_vector(&mut x)?;
//! assert!((x[0] - 1.0).abs() < 1e-6 && (x[1] - 2.0).abs() < 1e-6);
//! assert!((lu.determinant()?.value - 10.0).abs() < 1e-5);
//! # Ok::<(), tilekit::Error>(())
//! ```
//!
//! The planned forms, [`Plan`] and [`SolvePlan`], allocate nothing and work in any layout:
//!
//! ```
//! use tilekit::lu::{Outputs, Params, Plan, Status};
//! use tilekit::{Context, Options, ViewMut};
//!
//! let plan = Plan::new(&Params::new(1, 2, 2), &Options::new())?;
//! let mut scratch = vec![0; plan.scratch_bytes()];
//! let (mut a, mut pivots, mut statuses) = ([1.0, 2.0, 2.0, 4.0], [0; 2], [Status::default()]);
//! let outputs = Outputs::new(ViewMut::new(&mut a, [1, 2, 2])?, &mut pivots, &mut statuses);
//! plan.run_in_place(outputs, &mut Context::new(&mut scratch))?;
//! assert_eq!((a, pivots), ([2.0, 4.0, 0.5, 0.0], [1, 1]));
//! assert_eq!(statuses[0].zero_pivot(), Some(1));
//! # Ok::<(), tilekit::Error>(())
//! ```

#[cfg(feature = "arbitrary")]
mod arbitrary;
mod blocked;
mod condition;
mod cost;
mod determinant;
mod error;
mod factorization;
mod factors;
mod fused;
#[cfg(feature = "f64")]
mod mixed;
mod one_call;
mod outputs;
mod paced;
mod params;
mod plan;
mod planner;
mod program;
mod run;
mod solve_plan;
mod solve_planner;
mod solve_run;
mod stages;
mod system;
mod tall;
mod typed;

pub use determinant::{Determinant, determinant};
pub use error::LuError;
pub use factorization::{Lu, LuOf};
pub use fused::FusedPlan;
#[cfg(feature = "f64")]
pub use mixed::{Fallback, MixedPlan, Refinement};
#[cfg(feature = "f64")]
pub use one_call::solve_mixed;
pub use one_call::{
    Factored, FactoredOf, factor, factor_batch, invert_batch, rcond_batch, solve_batch,
    solve_systems,
};
pub use outputs::{Outputs, OutputsOf};
pub use params::{Params, SolveParams};
pub use plan::{Plan, PlanOf};
pub use solve_plan::{SolvePlan, SolvePlanOf};
pub use tilekit_codelets::lu::{MAX_EXTENT, Pivoting, Real, SolveStatus, Status};
