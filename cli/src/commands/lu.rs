//! The `lu` command.

mod answers;
mod factors;
mod findings;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tilekit::lu::Pivoting;

use self::answers::Answers;
use self::factors::{Condition, Effort, Factors};
use crate::files::check_output;
use crate::files::matrices::{Matrices, Number};
use crate::files::tensors::{self, Entry};
use crate::flags::{PlanFlags, RunFlags};
use crate::report::Report;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Pivot {
    /// Swaps rows, as LAPACK does.
    Partial,
    /// Keeps the rows in place, and stops at a zero pivot.
    None,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Precision {
    /// About 7 digits. An f64 file is rounded.
    F32,
    /// About 16 digits.
    F64,
    /// Solutions in f64 from factors in f32, which is faster for large matrices.
    Mixed,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("answers").multiple(true))]
pub struct Arguments {
    /// A .npy file of [rows, columns] or [batch, rows, columns], or a Matrix Market .mtx or .mtx.gz file.
    input: PathBuf,
    /// The .safetensors file that receives `lu`, `pivots` and `zero_pivot`.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// How pivots are chosen.
    #[arg(long, value_enum, ignore_case = true, default_value = "partial")]
    pivot: Pivot,
    /// The type of the factors and the results.
    #[arg(long, value_enum, ignore_case = true, default_value = "f32")]
    precision: Precision,
    /// Reports the pivot growth, which is large when the factors are inaccurate.
    #[arg(long)]
    growth: bool,
    /// Solves for the right-hand sides in this file, and writes them as `solution`.
    #[arg(long, value_name = "FILE", requires = "out", group = "answers")]
    solve: Option<PathBuf>,
    /// Solves with the transposed matrix.
    #[arg(long, requires = "solve")]
    transposed: bool,
    /// Writes the inverse as `inverse`.
    #[arg(long, requires = "out", group = "answers")]
    inverse: bool,
    /// Gives NaN and a status to a matrix that cannot be solved, and solves the others.
    #[arg(long, requires = "answers")]
    keep_going: bool,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    plan: PlanFlags,
}

impl Arguments {
    fn pivoting(&self) -> Pivoting {
        if let Pivot::None = self.pivot { Pivoting::None } else { Pivoting::Partial }
    }

    fn wants_answers(&self) -> bool {
        self.solve.is_some() || self.inverse
    }
}

pub fn run(arguments: &Arguments) -> Result<String> {
    if let Some(out) = &arguments.out {
        check_output(out, "safetensors", [&arguments.input].into_iter().chain(&arguments.solve))?;
    }
    match arguments.precision {
        Precision::F32 => run_in::<f32>(arguments),
        Precision::F64 => run_in::<f64>(arguments),
        Precision::Mixed => run_mixed(arguments),
    }
}

fn run_in<T: Number>(arguments: &Arguments) -> Result<String> {
    let input = Matrices::<T>::read(&arguments.input)?;
    let mut answers = Answers::<T>::prepare(arguments, &input)?;
    let (factors, effort) = Factors::new(arguments, &input, arguments.pivoting())?;
    if let Some(answers) = &mut answers {
        factors.refuse_unusable(arguments)?;
        answers.solve(arguments, &factors)?;
        answers.conditions = factors.conditions(arguments, &input)?;
    }
    finish(arguments, &factors, &effort, answers.as_ref())
}

fn run_mixed(arguments: &Arguments) -> Result<String> {
    ensure!(
        arguments.wants_answers(),
        "--precision mixed needs --solve or --inverse; for factors alone, choose f32 or f64"
    );
    let input = Matrices::<f64>::read(&arguments.input)?;
    let mut answers = Answers::prepare(arguments, &input)?.expect("answers are wanted");
    let mut rounded = Matrices::<f32>::zeros(&input.shape)?;
    rounded.values.iter_mut().zip(&input.values).for_each(|(narrow, &wide)| *narrow = wide as f32);
    let (factors, effort) = Factors::new(arguments, &rounded, arguments.pivoting())?;
    answers.refine(arguments, &input, &factors)?;
    // Near its own precision, f32 cannot tell a matrix that f64 can solve from one that it cannot.
    answers.conditions = factors.conditions(arguments, &rounded)?;
    let has_fallen_back =
        answers.refinements.iter().any(|refinement| refinement.fallback.is_some());
    let is_sound = |condition: &Condition| condition.doubt::<f32>().is_none();
    if !has_fallen_back && answers.conditions.iter().all(is_sound) {
        return finish(arguments, &factors, &effort, Some(&answers));
    }
    let (wide, _) = Factors::new(arguments, &input, Pivoting::Partial)?;
    wide.refuse_unusable(arguments)?;
    answers.conditions = wide.conditions(arguments, &input)?;
    finish(arguments, &wide, &effort, Some(&answers))
}

/// Writes the file and the warnings, and gives the report.
fn finish<T: Number, U: Number>(
    arguments: &Arguments,
    factors: &Factors<T>,
    effort: &Effort,
    answers: Option<&Answers<U>>,
) -> Result<String> {
    let (params, shape) = (factors.params, &factors.packed.shape);
    let zero_pivots: Vec<i64> = factors
        .statuses
        .iter()
        .map(|status| status.zero_pivot().map_or(-1, |step| step as i64))
        .collect();
    if let Some(out) = &arguments.out {
        let pivots: Vec<i64> = factors.pivots.iter().map(|&row| row.into()).collect();
        let pivot_shape = [&shape[..shape.len() - 2], &[params.steps()]].concat();
        let mut entries = vec![
            ("lu", factors.packed.entry()),
            ("pivots", Entry::Integers { shape: &pivot_shape, values: &pivots }),
            (
                "zero_pivot",
                Entry::Integers {
                    shape: std::slice::from_ref(&params.batch),
                    values: &zero_pivots,
                },
            ),
        ];
        entries.extend(
            answers
                .iter()
                .flat_map(|answers| &answers.tensors)
                .map(|answer| (answer.name, answer.values.entry())),
        );
        tensors::write(out, &entries)?;
    }
    findings::warn_of_trouble(&arguments.input, factors, answers);
    let Effort { plan, timing } = effort;
    let mut report = Report::new(&arguments.run, plan.level(), timing.seconds);
    report.field("shape", shape.clone()).field("zero_pivot", zero_pivots);
    findings::describe(&mut report, factors, answers);
    report.plan(plan.scratch_bytes(), timing, plan, plan.estimate(), plan.program());
    Ok(report.finish())
}
