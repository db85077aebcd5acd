//! The solutions and the inverses that were asked for.

use anyhow::{Result, bail, ensure};
use tilekit::lu::{MixedPlan, Refinement, SolveParams, SolvePlanOf, SolveStatus};
use tilekit::{View, ViewMut};

use super::Arguments;
use super::factors::{Condition, Factors, sizes};
use crate::files::about;
use crate::files::matrices::{Matrices, Number};
use crate::timing;

/// One output tensor.
pub struct Answer<T> {
    pub name: &'static str,
    pub values: Matrices<T>,
    pub statuses: Vec<SolveStatus>,
    params: SolveParams,
    /// The right-hand sides. An inverse has none.
    sides: Option<Vec<T>>,
}

pub struct Answers<T> {
    pub tensors: Vec<Answer<T>>,
    pub conditions: Vec<Condition>,
    /// In mixed precision, the worst that each matrix needed.
    pub refinements: Vec<Refinement>,
    pub seconds: f64,
    pub was_narrowed: bool,
}

impl<T: Number> Answer<T> {
    fn new(
        name: &'static str,
        shape: &[usize],
        params: SolveParams,
        sides: Option<Vec<T>>,
    ) -> Result<Self> {
        Ok(Self {
            name,
            values: Matrices::zeros(shape)?,
            statuses: vec![SolveStatus::Ok; params.batch],
            params,
            sides,
        })
    }

    fn shape(&self) -> [usize; 3] {
        [self.params.batch, self.params.order, self.params.columns]
    }

    /// Puts the right-hand sides where the solutions will be.
    fn restore(&mut self) {
        if let Some(sides) = &self.sides {
            self.values.values.copy_from_slice(sides);
        }
    }
}

impl<T: Number> Answers<T> {
    /// Reads the right-hand sides and checks all shapes, before any work is done.
    pub fn prepare(arguments: &Arguments, input: &Matrices<T>) -> Result<Option<Self>> {
        if !arguments.wants_answers() {
            return Ok(None);
        }
        let (batch, order) = about(&arguments.input, || {
            let ([batch, rows, columns], flag) =
                (sizes(&input.shape)?, if arguments.inverse { "--inverse" } else { "--solve" });
            ensure!(rows == columns, "{flag} needs a square matrix, not {rows} × {columns}");
            Ok((batch, rows))
        })?;
        let (mut tensors, leading) = (Vec::new(), &input.shape[..input.shape.len() - 1]);
        if let Some(path) = &arguments.solve {
            let Matrices { shape, values, .. } = Matrices::<T>::read(path)?;
            let count = about(path, || match shape.strip_prefix(leading) {
                Some([]) => Ok(1),
                Some(&[count]) => Ok(count),
                _ => {
                    bail!("the shape is {shape:?}, expected {leading:?} with at most one more axis")
                }
            })?;
            let params = SolveParams::new(batch, order, count).transposed(arguments.transposed);
            tensors.push(Answer::new("solution", &shape, params, Some(values))?);
        }
        if arguments.inverse {
            tensors.push(Answer::new(
                "inverse",
                &input.shape,
                SolveParams::new(batch, order, order),
                None,
            )?);
        }
        Ok(Some(Self {
            tensors,
            conditions: Vec::new(),
            refinements: Vec::new(),
            seconds: 0.0,
            was_narrowed: input.was_narrowed,
        }))
    }

    pub fn solve(&mut self, arguments: &Arguments, factors: &Factors<T>) -> Result<()> {
        for answer in &mut self.tensors {
            let plan = about(&arguments.input, || {
                Ok(SolvePlanOf::<T>::new(&answer.params, &arguments.run.options()?)?)
            })?;
            let (shape, run) = (
                answer.shape(),
                if answer.sides.is_some() { SolvePlanOf::run_each } else { SolvePlanOf::invert },
            );
            let timing = timing::time_in_place(
                &arguments.run,
                plan.scratch_bytes(),
                false,
                answer,
                Answer::restore,
                |answer, context| {
                    let sides = ViewMut::new(&mut answer.values.values, shape)?;
                    run(
                        &plan,
                        factors.view(),
                        &factors.pivots,
                        sides,
                        &mut answer.statuses,
                        context,
                    )
                },
            )?;
            self.seconds += timing.seconds;
            // A solve sees only the factors, and cannot tell whether the matrix was finite.
            for (status, factored) in answer.statuses.iter_mut().zip(&factors.statuses) {
                if factored.overflowed() {
                    *status = SolveStatus::Overflowed;
                }
            }
        }
        Ok(())
    }
}

impl Answers<f64> {
    /// Solves in mixed precision.
    pub fn refine(
        &mut self,
        arguments: &Arguments,
        input: &Matrices<f64>,
        factors: &Factors<f32>,
    ) -> Result<()> {
        let matrices = View::new(&input.values, factors.params.shape())?;
        self.refinements = vec![Refinement::default(); factors.params.batch];
        for answer in &mut self.tensors {
            let plan = about(&arguments.input, || {
                Ok(MixedPlan::new(&answer.params, &arguments.run.options()?)?)
            })?;
            let (shape @ [_, order, _], mut outcomes) = (answer.shape(), self.refinements.clone());
            let identity = |at: usize| f64::from(at / order % order == at % order);
            answer.sides.get_or_insert_with(|| (0..input.values.len()).map(identity).collect());
            let timing = timing::time_in_place(
                &arguments.run,
                plan.scratch_bytes(),
                false,
                answer,
                Answer::restore,
                |answer, context| {
                    let sides = ViewMut::new(&mut answer.values.values, shape)?;
                    plan.run(
                        matrices,
                        factors.view(),
                        &factors.pivots,
                        sides,
                        &mut outcomes,
                        context,
                    )
                },
            )?;
            self.seconds += timing.seconds;
            for ((status, worst), outcome) in
                answer.statuses.iter_mut().zip(&mut self.refinements).zip(outcomes)
            {
                *status = outcome.status;
                (worst.steps, worst.fallback) =
                    (worst.steps.max(outcome.steps), worst.fallback.or(outcome.fallback));
            }
        }
        Ok(())
    }
}
