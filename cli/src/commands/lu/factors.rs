//! Factors the input, and estimates its condition.

use anyhow::{Result, bail, ensure};
use tilekit::codelets::Worker;
use tilekit::codelets::lu::GrowthOf;
use tilekit::lu::{
    Determinant, OutputsOf, Params, Pivoting, PlanOf, SolveParams, SolvePlanOf, Status,
};
use tilekit::{Planned, View, ViewMut};

use super::Arguments;
use crate::files::about;
use crate::files::matrices::{Matrices, Number};
use crate::timing::{self, Timing};

/// A file of empty matrices is tiny, and each of them still gets a status.
const MAX_EMPTY_BATCH: usize = 1 << 20;

pub struct Factors<T> {
    pub params: Params,
    pub packed: Matrices<T>,
    pub pivots: Vec<u32>,
    pub statuses: Vec<Status>,
}

/// What limits the accuracy of a solve with one matrix's factors.
#[derive(Clone, Copy)]
pub struct Condition {
    pub rcond: f64,
    /// The largest product in the factors, over the matrix's norm.
    pub growth: f64,
    pub norm: f64,
}

/// Why no digit of a result can be trusted.
#[derive(Clone, Copy)]
pub enum Doubt {
    IllConditioned,
    Unstable,
    /// The norm overflows, so there is no estimate.
    Unmeasured,
}

impl Condition {
    pub fn doubt<T: Number>(self) -> Option<Doubt> {
        if self.norm.is_infinite() {
            Some(Doubt::Unmeasured)
        } else if self.rcond < T::EPSILON {
            Some(Doubt::IllConditioned)
        } else {
            (self.rcond < T::EPSILON * self.growth).then_some(Doubt::Unstable)
        }
    }
}

/// How the factors were found.
pub struct Effort {
    pub plan: Box<dyn Planned>,
    pub timing: Timing,
}

/// The batch, the rows and the columns of the input.
pub fn sizes(shape: &[usize]) -> Result<[usize; 3]> {
    let [batch, rows, columns] = match *shape {
        [rows, columns] => [1, rows, columns],
        [batch, rows, columns] => [batch, rows, columns],
        _ => bail!("the shape is {shape:?}, expected [rows, columns] or [batch, rows, columns]"),
    };
    ensure!(
        rows.min(columns) > 0 || batch <= MAX_EMPTY_BATCH,
        "{batch} empty matrices are past the limit of {MAX_EMPTY_BATCH}"
    );
    Ok([batch, rows, columns])
}

impl<T: Number> Factors<T> {
    pub fn new(
        arguments: &Arguments,
        input: &Matrices<T>,
        pivoting: Pivoting,
    ) -> Result<(Self, Effort)> {
        let options = arguments.plan.apply(arguments.run.options()?);
        let plan = about(&arguments.input, || {
            let [batch, rows, columns] = sizes(&input.shape)?;
            let params =
                Params::new(batch, rows, columns).pivoting(pivoting).growth(arguments.growth);
            Ok(PlanOf::<T>::new(&params, &options)?)
        })?;
        let (params, mut packed) = (*plan.params(), Matrices::zeros(&input.shape)?);
        let (mut pivots, mut statuses) =
            (vec![0; params.batch * params.steps()], vec![Status::default(); params.batch]);
        let matrices = T::input(View::new(&input.values, params.shape())?);
        let timing = timing::time(
            &arguments.run,
            plan.scratch_bytes(),
            arguments.plan.explain,
            |context| {
                let factors = ViewMut::new(&mut packed.values, params.shape())?;
                plan.run(matrices, OutputsOf::new(factors, &mut pivots, &mut statuses), context)
            },
        )?;
        Ok((Self { params, packed, pivots, statuses }, Effort { plan: Box::new(plan), timing }))
    }

    pub fn view(&self) -> View<'_, T, 3> {
        View::new(&self.packed.values, self.params.shape())
            .expect("the factors have the input's shape")
    }

    pub fn determinant(&self, item: usize) -> Option<Determinant> {
        let steps = self.params.steps();
        Determinant::new(self.view().index_axis(0, item), &self.pivots[item * steps..][..steps])
            .ok()
    }

    /// A plan for no right-hand sides, which is enough to check the factors and to estimate their condition.
    fn bare_plan(&self, arguments: &Arguments) -> Result<SolvePlanOf<T>> {
        Ok(SolvePlanOf::new(
            &SolveParams::new(self.params.batch, self.params.rows, 0)
                .transposed(arguments.transposed),
            &arguments.run.options()?,
        )?)
    }

    /// Fails if some matrix cannot be solved with, unless the command is to keep going.
    pub fn refuse_unusable(&self, arguments: &Arguments) -> Result<()> {
        if arguments.keep_going {
            return Ok(());
        }
        let (plan, batch) = (self.bare_plan(arguments)?, self.params.batch);
        let none = ViewMut::new(&mut [], [batch, self.params.rows, 0])?;
        about(&arguments.input, || {
            match plan.run(self.view(), &self.pivots, none, &mut plan.scratch()?.context()) {
                Err(error) if batch > 1 => bail!("{error}; --keep-going would solve the others"),
                result => Ok(result?),
            }
        })
    }

    pub fn conditions(&self, arguments: &Arguments, input: &Matrices<T>) -> Result<Vec<Condition>> {
        let (plan, batch) = (self.bare_plan(arguments)?, self.params.batch);
        let (mut norms, mut rconds) = (vec![0.0; batch], vec![0.0; batch]);
        plan.norms(T::input(View::new(&input.values, self.params.shape())?), &mut norms)?;
        timing::time(&arguments.run.once(), plan.scratch_bytes(), false, |context| {
            plan.rcond(self.view(), &norms, &mut rconds, context)
        })?;
        let condition = |(item, rcond): (usize, f64)| {
            let mut vertex = GrowthOf::new(self.view().index_axis(0, item), self.params.rows)?;
            let norm = norms[item];
            Ok(Condition { rcond, growth: vertex.run(plan.level(), Worker::WHOLE) / norm, norm })
        };
        rconds.into_iter().enumerate().map(condition).collect()
    }
}
