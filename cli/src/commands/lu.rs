//! The `lu` command.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use tilekit::lu::{self, Outputs, Params, Pivoting, Plan, SolveParams, Status};
use tilekit::{ElementType, FloatsMut, Options, View};

use crate::files::tensor::Tensor;
use crate::files::tensors::{self, Entry};
use crate::files::{about, check_output, matrix_market, npy};
use crate::flags::{PlanFlags, RunFlags};
use crate::report::{Report, number, warn};
use crate::timing;

/// The matrices that get a line of their own, in the report and in the warnings.
const LISTED: usize = 10;
/// A file of empty matrices is tiny, and each of them still gets a status.
const MAX_EMPTY_BATCH: usize = 1 << 20;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Pivot {
    /// Swaps rows, as LAPACK does.
    Partial,
    /// Keeps the rows in place, and stops at a zero pivot.
    None,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A .npy file of [rows, columns] or [batch, rows, columns], or a Matrix Market .mtx file.
    input: PathBuf,
    /// The .safetensors file that receives `lu`, `pivots` and `zero_pivot`.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How pivots are chosen.
    #[arg(long, value_enum, ignore_case = true, default_value = "partial")]
    pivot: Pivot,
    /// Reports the pivot growth, which is large when the factors are inaccurate.
    #[arg(long)]
    growth: bool,
    /// Solves for the right-hand sides in this file, and writes them as `solution`.
    #[arg(long, value_name = "FILE", requires = "out")]
    solve: Option<PathBuf>,
    /// Solves with the transposed matrix.
    #[arg(long, requires = "solve")]
    transposed: bool,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    plan: PlanFlags,
}

fn read(path: &Path) -> Result<Tensor> {
    let is =
        |wanted| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
    if is("mtx") || is("mm") { matrix_market::read(path) } else { npy::read(path) }
}

fn singles<const N: usize>(view: FloatsMut<'_, N>) -> tilekit::ViewMut<'_, f32, N> {
    view.downcast().expect("the tensor was made of f32")
}

pub fn run(arguments: &Arguments) -> Result<String> {
    if let Some(out) = &arguments.out {
        check_output(out, "safetensors", [&arguments.input].into_iter().chain(&arguments.solve))?;
    }
    let (input, options) = (read(&arguments.input)?, arguments.run.options()?);
    let sides =
        arguments.solve.as_deref().map(|path| read(path).map(|sides| (path, sides))).transpose()?;
    let plan = about(&arguments.input, || {
        let params = match input.shape[..] {
            [rows, columns] => Params::new(1, rows, columns),
            [batch, rows, columns] => Params::new(batch, rows, columns),
            _ => bail!(
                "the shape is {:?}, expected [rows, columns] or [batch, rows, columns]",
                input.shape
            ),
        };
        ensure!(
            params.steps() > 0 || params.batch <= MAX_EMPTY_BATCH,
            "{} empty matrices are past the limit of {MAX_EMPTY_BATCH}",
            params.batch
        );
        let pivoting =
            if let Pivot::None = arguments.pivot { Pivoting::None } else { Pivoting::Partial };
        Ok(Plan::new(
            &params.pivoting(pivoting).growth(arguments.growth),
            &arguments.plan.apply(options.clone()),
        )?)
    })?;
    let (params, mut factors) = (plan.params(), Tensor::zeros(ElementType::F32, &input.shape)?);
    let (mut pivots, mut statuses) =
        (vec![0; params.batch * params.steps()], vec![Status::default(); params.batch]);
    let timing =
        timing::time(&arguments.run, plan.scratch_bytes(), arguments.plan.explain, |context| {
            let outputs = Outputs::new(
                singles(factors.view_mut(params.shape())?),
                &mut pivots,
                &mut statuses,
            );
            plan.run(input.view(params.shape())?, outputs, context)
        })?;
    let packed = factors.view(params.shape())?.downcast().expect("the factors are f32");
    let solution = match sides {
        Some((path, sides)) => {
            Some(solve(arguments, &input.shape, packed, &pivots, (path, &sides), &options)?)
        }
        None => None,
    };

    let zero_pivots: Vec<i64> =
        statuses.iter().map(|status| status.zero_pivot().map_or(-1, |step| step as i64)).collect();
    if let Some(out) = &arguments.out {
        let pivots: Vec<i64> = pivots.iter().map(|&row| row.into()).collect();
        let pivot_shape = [&input.shape[..input.shape.len() - 2], &[params.steps()]].concat();
        let mut entries = vec![
            ("lu", Entry::Floats(&factors)),
            ("pivots", Entry::Integers { shape: &pivot_shape, values: &pivots }),
            (
                "zero_pivot",
                Entry::Integers {
                    shape: std::slice::from_ref(&params.batch),
                    values: &zero_pivots,
                },
            ),
        ];
        entries.extend(solution.as_ref().map(|solution| ("solution", Entry::Floats(solution))));
        tensors::write(out, &entries)?;
    }
    warn_of_statuses(&arguments.input, &statuses);
    let mut report = Report::new(&arguments.run, plan.level(), timing.seconds);
    report.field("shape", input.shape.clone()).field("zero_pivot", zero_pivots);
    describe(&mut report, params, packed, &pivots, &statuses);
    report.plan(plan.scratch_bytes(), &timing, &plan, plan.estimate(), plan.program());
    Ok(report.finish())
}

fn solve(
    arguments: &Arguments,
    matrices: &[usize],
    factors: View<f32, 3>,
    pivots: &[u32],
    (path, sides): (&Path, &Tensor),
    options: &Options,
) -> Result<Tensor> {
    let ([batch, rows, columns], leading) = (factors.shape(), &matrices[..matrices.len() - 1]);
    about(&arguments.input, || {
        ensure!(rows == columns, "--solve needs a square matrix, not {rows} × {columns}");
        Ok(())
    })?;
    let count = about(path, || match sides.shape.strip_prefix(leading) {
        Some([]) => Ok(1),
        Some(&[count]) => Ok(count),
        _ => {
            bail!("the shape is {:?}, expected {leading:?} with at most one more axis", sides.shape)
        }
    })?;
    let (len, mut solution) =
        (batch * rows * count, Tensor::zeros(ElementType::F32, &sides.shape)?);
    let (from, mut to) = (sides.view([len])?, solution.view_mut([len])?);
    (0..len).for_each(|at| to.set([at], from.get([at])));
    let params = SolveParams::new(batch, rows, count).transposed(arguments.transposed);
    let view = singles(solution.view_mut([batch, rows, count])?);
    about(&arguments.input, || Ok(lu::solve_batch(&params, factors, pivots, view, options)?))?;
    let values = solution.view([len])?;
    if let Some(at) = (0..len).find(|&at| !values.get([at]).is_finite()) {
        let item = at / (rows * count);
        warn(path, format_args!("matrix {item}: the solution holds {}", values.get([at])));
    }
    Ok(solution)
}

fn warn_of_statuses(path: &Path, statuses: &[Status]) {
    let mut troubled = statuses.iter().enumerate().filter(|(_, status)| !status.is_ok());
    for (item, status) in troubled.by_ref().take(LISTED) {
        warn(path, format_args!("matrix {item}: {status}"));
    }
    if let more @ 1.. = troubled.count() {
        warn(path, format_args!("and so for {more} more matrices"));
    }
}

fn describe(
    report: &mut Report,
    params: &Params,
    factors: View<f32, 3>,
    pivots: &[u32],
    statuses: &[Status],
) {
    let determinant = |item| {
        lu::determinant(
            factors.index_axis(0, item),
            &pivots[item * params.steps()..][..params.steps()],
        )
        .ok()
    };
    let determinants: Vec<_> = (0..params.batch).map(determinant).collect();
    report.field("status", Value::from_iter(statuses.iter().map(Status::to_string)));
    if params.rows == params.columns {
        report.field(
            "sign",
            Value::from_iter(determinants.iter().map(|known| known.map(|known| known.sign))),
        );
        report.field(
            "log_abs_determinant",
            Value::from_iter(
                determinants.iter().map(|known| known.map(|known| number(known.log_abs))),
            ),
        );
    }
    if params.growth {
        report.field(
            "growth",
            Value::from_iter(statuses.iter().map(|status| status.growth().map(number))),
        );
    }
    for (item, (status, determinant)) in statuses.iter().zip(determinants).take(LISTED).enumerate()
    {
        let growth = status.growth().map(|growth| format!("; growth {growth:.3e}"));
        let determinant =
            determinant.map(|known| match known.value.is_normal() || known.sign == 0.0 {
                true => format!("; determinant {:.6e}", known.value),
                false => format!("; determinant {} × exp({:.6})", known.sign, known.log_abs),
            });
        let (rows, columns) = (params.rows, params.columns);
        report.line(format!(
            "matrix {item}, {rows} × {columns}: {status}{}{}",
            determinant.unwrap_or_default(),
            growth.unwrap_or_default()
        ));
    }
    if params.batch > LISTED {
        report.line(format!("and {} more matrices", params.batch - LISTED));
    }
}
