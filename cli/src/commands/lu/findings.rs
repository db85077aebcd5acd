//! What the command says of each matrix.

use std::path::Path;
use std::time::Duration;

use serde_json::Value;
use tilekit::lu::{Params, Pivoting, SolveStatus, Status};

use super::answers::Answers;
use super::factors::{Condition, Doubt, Factors};
use crate::files::matrices::Number;
use crate::report::{Report, number, warn};

/// The matrices that get a line of their own, in the report and in each kind of warning.
const LISTED: usize = 10;

fn warn_of_each(path: &Path, mut troubles: impl Iterator<Item = (usize, String)>) {
    for (item, trouble) in troubles.by_ref().take(LISTED) {
        warn(path, format_args!("matrix {item}: {trouble}"));
    }
    if let more @ 1.. = troubles.count() {
        warn(path, format_args!("and so for {more} more matrices"));
    }
}

/// The worst that became of a matrix's solution and inverse.
fn solve_status<T>(answers: &Answers<T>, item: usize) -> SolveStatus {
    answers.tensors.iter().map(|answer| answer.statuses[item]).max().unwrap_or_default()
}

pub fn warn_of_trouble<T: Number>(
    path: &Path,
    factors: &Factors<impl Number>,
    answers: Option<&Answers<T>>,
) {
    let statuses = &factors.statuses;
    let items =
        |is_ok: bool| (0..statuses.len()).filter(move |&item| statuses[item].is_ok() == is_ok);
    warn_of_each(path, items(false).map(|item| (item, statuses[item].to_string())));
    let Some(answers) = answers else { return };
    for answer in &answers.tensors {
        let trouble = |item: usize| match answer.statuses[item] {
            SolveStatus::Ok => None,
            SolveStatus::Overflowed => {
                Some((item, format!("the {} overflowed {}", answer.name, T::NAME)))
            }
            status => Some((
                item,
                format!("the {} holds NaN or an infinity, since {status}", answer.name),
            )),
        };
        warn_of_each(path, (0..statuses.len()).filter_map(trouble));
    }
    let describe = |item: usize| {
        let (condition, name) = (answers.conditions[item], T::NAME);
        let Condition { rcond, growth, .. } = condition;
        let (cause, advice) = match condition.doubt::<T>()? {
            Doubt::IllConditioned => (
                format!("it is ill-conditioned or singular, with rcond {rcond:.1e}"),
                if answers.was_narrowed {
                    "; the file was rounded to f32, so try --precision f64"
                } else {
                    ""
                },
            ),
            Doubt::Unstable => (
                format!("its factors grew to {growth:.1e} times its norm"),
                match factors.params.pivoting {
                    Pivoting::None => "; try --pivot partial",
                    _ if name == f32::NAME => "; try --precision f64",
                    _ => "",
                },
            ),
            Doubt::Unmeasured => {
                ("its norm overflows, which leaves its condition unknown".into(), "; scale it down")
            }
        };
        Some((item, format!("{cause}, so no digit of the result can be trusted in {name}{advice}")))
    };
    warn_of_each(path, items(true).filter_map(describe));
}

pub fn describe<T: Number, U: Number>(
    report: &mut Report,
    factors: &Factors<T>,
    answers: Option<&Answers<U>>,
) {
    let (Params { batch, rows, columns, growth, .. }, statuses) =
        (factors.params, &factors.statuses);
    let determinants: Vec<_> = (0..batch).map(|item| factors.determinant(item)).collect();
    report.field("status", Value::from_iter(statuses.iter().map(Status::to_string)));
    if rows == columns {
        let known = determinants.iter();
        report.field(
            "sign",
            Value::from_iter(known.clone().map(|known| known.map(|known| known.sign))),
        );
        report.field(
            "log_abs_determinant",
            Value::from_iter(known.map(|known| known.map(|known| number(known.log_abs)))),
        );
    }
    if growth {
        report.field(
            "growth",
            Value::from_iter(statuses.iter().map(|status| status.growth().map(number))),
        );
    }
    for (item, (status, determinant)) in statuses.iter().zip(determinants).take(LISTED).enumerate()
    {
        let doubt = answers.and_then(|answers| answers.conditions[item].doubt::<U>());
        let mut parts = vec![match (answers.map(|answers| solve_status(answers, item)), doubt) {
            _ if !status.is_ok() => status.to_string(),
            (Some(solved), _) if !solved.is_ok() => solved.to_string(),
            (_, Some(Doubt::IllConditioned)) => "ill-conditioned".into(),
            (_, Some(Doubt::Unstable)) => "unstable".into(),
            (_, Some(Doubt::Unmeasured)) => "condition unknown".into(),
            (_, None) => status.to_string(),
        }];
        parts.extend(determinant.map(|known| match known.value.is_normal() || known.sign == 0.0 {
            true => format!("determinant {:.6e}", known.value),
            false => format!("determinant {} × exp({:.6})", known.sign, known.log_abs),
        }));
        parts.extend(status.growth().map(|growth| format!("growth {growth:.3e}")));
        parts
            .extend(answers.map(|answers| format!("rcond {:.1e}", answers.conditions[item].rcond)));
        parts.extend(
            answers.and_then(|answers| answers.refinements.get(item)).map(ToString::to_string),
        );
        report.line(format!("matrix {item}, {rows} × {columns}: {}", parts.join("; ")));
    }
    if batch > LISTED {
        report.line(format!("and {} more matrices", batch - LISTED));
    }
    let Some(answers) = answers else { return };
    report
        .field(
            "rcond",
            Value::from_iter(answers.conditions.iter().map(|condition| condition.rcond)),
        )
        .field("solve_seconds", answers.seconds);
    report.field(
        "solve_status",
        Value::from_iter((0..batch).map(|item| solve_status(answers, item).to_string())),
    );
    if !answers.refinements.is_empty() {
        let refinements = answers.refinements.iter();
        report.field(
            "refinement_steps",
            Value::from_iter(refinements.clone().map(|refinement| refinement.steps)),
        );
        report.field("refinement", Value::from_iter(refinements.clone().map(ToString::to_string)));
        report.field(
            "fell_back",
            Value::from_iter(refinements.map(|refinement| refinement.fallback.is_some())),
        );
    }
    report.line(format!(
        "{:.2?} to solve with the factors",
        Duration::from_secs_f64(answers.seconds)
    ));
}
