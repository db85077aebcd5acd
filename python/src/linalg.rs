//! Batches of LU jobs, for `tilekit.linalg`. Matrices are `[batch, rows, columns]`, or one matrix.

use numpy::{Element, PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use tilekit::codelets::lu::SolveLanes;
use tilekit::lu::{
    Determinant, FusedPlan, MixedPlan, OutputsOf, Params, PlanOf, Real, Refinement, SolveParams,
    SolvePlanOf, SolveStatus, Status,
};
use tilekit::{Context, Options, View, ViewMut};

use crate::arrays::{Array, Kind, Plain, filled, reserved};
use crate::errors::{Result, Whole, value_error};
use crate::plans::{self, Kept};
use crate::runtime::{self, Needs};

/// The largest order that a fused plan takes.
const FUSED_ORDER: usize = SolveLanes::<f32>::MAX_ORDER;

trait Width: Real + Plain + Element + 'static {
    fn matrices<'a>(array: &'a Array) -> Result<View<'a, Self::Input, 3>>;
}

impl Width for f32 {
    fn matrices<'a>(array: &'a Array) -> Result<View<'a, Self::Input, 3>> {
        array.floats()
    }
}

impl Width for f64 {
    fn matrices<'a>(array: &'a Array) -> Result<View<'a, f64, 3>> {
        array.view()
    }
}

/// Calls a generic function at the width of an array.
macro_rules! at_width {
    ($array:expr, $function:ident($($argument:expr),*)) => {
        if $array.kind == Kind::F64 { $function::<f64>($($argument),*) } else { $function::<f32>($($argument),*) }
    };
}

/// The first item that is singular, and the first whose result overflowed, if there is either.
type Trouble = Option<(Option<usize>, Option<usize>)>;

fn trouble(statuses: impl Iterator<Item = SolveStatus> + Clone) -> Trouble {
    let first = |wanted| statuses.clone().position(|status| status == wanted);
    Some((first(SolveStatus::ZeroPivot), first(SolveStatus::Overflowed)))
        .filter(|found| *found != (None, None))
}

/// A plan of a factorization, and room for its results.
struct Factoring<'a, T: Real> {
    kept: std::sync::Arc<Kept<Params, PlanOf<T>>>,
    factors: ViewMut<'a, T, 3>,
    pivots: &'a mut [u32],
    statuses: &'a mut [Status],
}

struct Factored<'py> {
    factors: Array<'py>,
    pivots: Vec<u32>,
    statuses: Vec<Status>,
}

impl<'py> Factored<'py> {
    fn blank<T: Width>(
        py: Python<'py>,
        shape @ [batch, rows, columns]: [usize; 3],
    ) -> Result<Self> {
        Ok(Self {
            factors: Array::empty::<T>(py, &shape, "factors")?,
            pivots: filled(batch * rows.min(columns), 0)?,
            statuses: filled(batch, Status::default())?,
        })
    }

    fn planned<T: Width>(&mut self, py: Python, options: &Options) -> Result<Factoring<'_, T>> {
        let factors = self.factors.view_mut::<T, 3>()?;
        let [batch, rows, columns] = factors.shape();
        let kept = plans::kept(py, Params::new(batch, rows, columns), options, PlanOf::new)?;
        Ok(Factoring { kept, factors, pivots: &mut self.pivots, statuses: &mut self.statuses })
    }
}

impl<T: Real> Factoring<'_, T> {
    fn run(&mut self, matrices: View<T::Input, 3>, context: &mut Context) -> tilekit::Result<()> {
        self.kept.plan.run(
            matrices,
            OutputsOf::new(self.factors.reborrow(), self.pivots, self.statuses),
            context,
        )
    }
}

/// Replaces `x` with the solutions of `a · X = x`, or with the inverses.
#[pyfunction]
pub fn solve(a: &Bound<PyAny>, x: &Bound<PyAny>, inverts: bool, threads: Whole) -> Result<Trouble> {
    let (py, a) = (a.py(), Array::of_reals(a, "a")?);
    at_width!(
        a,
        solve_as(py, &a, &mut Array::of_reals(x, "b")?, inverts, &plans::options(threads)?)
    )
}

fn solve_as<T: Width>(
    py: Python,
    a: &Array,
    x: &mut Array,
    inverts: bool,
    options: &Options,
) -> Result<Trouble> {
    let (matrices, sides) = (T::matrices(a)?, x.view_mut::<T, 3>()?);
    let [batch, order, columns] = sides.shape();
    let (params, mut statuses) =
        (SolveParams::new(batch, order, columns), filled(batch, SolveStatus::Ok)?);
    let solver = plans::kept(py, params, options, SolvePlanOf::<T>::new)?;
    if order <= FUSED_ORDER {
        let fused = plans::kept(py, params, options, FusedPlan::<T>::new)?;
        let factoring =
            plans::kept(py, Params::new(batch, order, order), options, PlanOf::<T>::new)?;
        if fused.needs.time <= solver.needs.and(factoring.needs).time {
            runtime::run(py, fused.needs, |context| match inverts {
                true => fused.plan.invert(matrices, sides, &mut statuses, context),
                false => fused.plan.run(matrices, sides, &mut statuses, context),
            })?;
            return Ok(trouble(statuses.into_iter()));
        }
    }
    let mut factored = Factored::blank::<T>(py, matrices.shape())?;
    let mut job = factored.planned::<T>(py, options)?;
    runtime::run(py, job.kept.needs.and(solver.needs), |context| {
        job.run(matrices, context)?;
        let finish = if inverts { SolvePlanOf::invert } else { SolvePlanOf::run_each };
        finish(&solver.plan, job.factors.as_view(), job.pivots, sides, &mut statuses, context)
    })?;
    Ok(trouble(
        statuses.iter().zip(&factored.statuses).map(|(status, &factors)| status.given(factors)),
    ))
}

/// Like `solve` in f64, from the factors of `narrow`, which is `a` in f32.
#[pyfunction]
pub fn solve_mixed(
    a: &Bound<PyAny>,
    narrow: &Bound<PyAny>,
    x: &Bound<PyAny>,
    threads: Whole,
) -> Result<Trouble> {
    let (py, options) = (a.py(), &plans::options(threads)?);
    let (a, narrow, mut x) =
        (Array::of_reals(a, "a")?, Array::of_floats(narrow, "a")?, Array::of_reals(x, "b")?);
    let (matrices, narrow, sides) = (a.view()?, narrow.floats()?, x.view_mut()?);
    let [batch, order, columns] = sides.shape();
    let mixed = plans::kept(py, SolveParams::new(batch, order, columns), options, MixedPlan::new)?;
    let (mut factored, mut outcomes) =
        (Factored::blank::<f32>(py, narrow.shape())?, filled(batch, Refinement::default())?);
    let mut job = factored.planned::<f32>(py, options)?;
    runtime::run(py, job.kept.needs.and(mixed.needs), |context| {
        job.run(narrow, context)?;
        mixed.plan.run(matrices, job.factors.as_view(), job.pivots, sides, &mut outcomes, context)
    })?;
    Ok(trouble(outcomes.iter().map(|outcome| outcome.status)))
}

/// Like `solve`, from packed factors and `[batch, order]` pivots.
#[pyfunction]
pub fn solve_factored(
    lu: &Bound<PyAny>,
    piv: &Bound<PyAny>,
    x: &Bound<PyAny>,
    transposed: bool,
    threads: Whole,
) -> Result<Trouble> {
    let (py, lu, piv) = (lu.py(), Array::of_reals(lu, "lu")?, Array::of_integers(piv, "piv")?);
    let (rows, options) = (piv.integers()?, &plans::options(threads)?);
    let [batch, order] = rows.shape();
    let mut pivots = reserved(batch * order)?;
    for index in (0..batch).flat_map(|item| (0..order).map(move |step| [item, step])) {
        let row = u32::try_from(rows.get(index));
        pivots.push(row.map_err(|_| {
            value_error(format!("piv{index:?} is {}, expected a row", rows.get(index)))
        })?);
    }
    at_width!(
        lu,
        solve_factored_as(py, &lu, &pivots, &mut Array::of_reals(x, "b")?, transposed, options)
    )
}

fn solve_factored_as<T: Width>(
    py: Python,
    lu: &Array,
    pivots: &[u32],
    x: &mut Array,
    transposed: bool,
    options: &Options,
) -> Result<Trouble> {
    let (factors, sides) = (lu.view::<T, 3>()?, x.view_mut::<T, 3>()?);
    let [batch, order, columns] = sides.shape();
    let params = SolveParams::new(batch, order, columns).transposed(transposed);
    let (solver, mut statuses) =
        (plans::kept(py, params, options, SolvePlanOf::<T>::new)?, filled(batch, SolveStatus::Ok)?);
    runtime::run(py, solver.needs, |context| {
        solver.plan.run_each(factors, pivots, sides, &mut statuses, context)
    })?;
    Ok(trouble(statuses.into_iter()))
}

fn factor_as<'py, T: Width>(
    py: Python<'py>,
    a: &Array,
    options: &Options,
) -> Result<Factored<'py>> {
    let matrices = T::matrices(a)?;
    let mut factored = Factored::blank::<T>(py, matrices.shape())?;
    let mut job = factored.planned::<T>(py, options)?;
    runtime::run(py, job.kept.needs, |context| job.run(matrices, context))?;
    Ok(factored)
}

type Factors<'py> = (Bound<'py, PyAny>, Bound<'py, PyArray1<i32>>, Trouble);

/// The packed factors, and all pivots in one row.
#[pyfunction]
pub fn factor<'py>(a: &Bound<'py, PyAny>, threads: Whole) -> Result<Factors<'py>> {
    let (py, a) = (a.py(), Array::of_reals(a, "a")?);
    let Factored { factors, pivots, statuses } =
        at_width!(a, factor_as(py, &a, &plans::options(threads)?))?;
    let outcomes = statuses.iter().map(|&status| match status.zero_pivot() {
        Some(_) => SolveStatus::ZeroPivot,
        None => SolveStatus::Ok.given(status),
    });
    Ok((
        factors.into_object(),
        PyArray1::from_iter(py, pivots.into_iter().map(u32::cast_signed)),
        trouble(outcomes),
    ))
}

/// Rows of each matrix's determinant, its sign and its logarithm, which are NaN if a factor is not finite.
#[pyfunction]
pub fn determinants<'py>(
    a: &Bound<'py, PyAny>,
    threads: Whole,
) -> Result<(Bound<'py, PyArray2<f64>>, Trouble)> {
    let (py, a) = (a.py(), Array::of_reals(a, "a")?);
    at_width!(a, determinants_as(py, &a, &plans::options(threads)?))
}

fn determinants_as<'py, T: Width>(
    py: Python<'py>,
    a: &Array,
    options: &Options,
) -> Result<(Bound<'py, PyArray2<f64>>, Trouble)> {
    let Factored { factors, pivots, statuses } = factor_as::<T>(py, a, options)?;
    let factors = factors.view::<T, 3>()?;
    let [batch, order, _] = factors.shape();
    let mut rows = filled(3 * batch, f64::NAN)?;
    for item in (0..batch).filter(|&item| !statuses[item].not_finite()) {
        if let Ok(found) =
            Determinant::new(factors.index_axis(0, item), &pivots[item * order..][..order])
        {
            (rows[item], rows[batch + item], rows[2 * batch + item]) =
                (found.value, found.sign, found.log_abs);
        }
    }
    let outcomes = statuses.iter().map(|&status| SolveStatus::Ok.given(status));
    Ok((PyArray1::from_vec(py, rows).reshape([3, batch])?, trouble(outcomes)))
}

/// Each matrix's reciprocal condition estimate.
#[pyfunction]
pub fn rconds<'py>(a: &Bound<'py, PyAny>, threads: Whole) -> Result<Bound<'py, PyArray1<f64>>> {
    let (py, a) = (a.py(), Array::of_reals(a, "a")?);
    Ok(PyArray1::from_vec(py, at_width!(a, rconds_as(py, &a, &plans::options(threads)?))?))
}

fn rconds_as<T: Width>(py: Python, a: &Array, options: &Options) -> Result<Vec<f64>> {
    let (matrices, factored) = (T::matrices(a)?, factor_as::<T>(py, a, options)?);
    let ([batch, order, _], factors) = (matrices.shape(), factored.factors.view::<T, 3>()?);
    let solver =
        plans::kept(py, SolveParams::new(batch, order, 1), options, SolvePlanOf::<T>::new)?;
    let (mut norms, mut rconds) = (filled(batch, 0.0)?, filled(batch, 0.0)?);
    // An estimate takes about five solves.
    runtime::run(
        py,
        Needs { time: solver.needs.time.saturating_mul(5), ..solver.needs },
        |context| {
            solver.plan.norms(matrices, &mut norms)?;
            solver.plan.rcond(factors, &norms, &mut rconds, context)
        },
    )?;
    Ok(rconds)
}
