//! Times tilekit's LU beside its peers, all called from Rust, and prints one JSON line per case.
//!
//! Usage: `lu-peers OPENBLAS_LIBRARY TORCH_LIBRARY CASE...`, where a case is
//! `JOB:TYPE:BATCH:ROWS:COLUMNS:SIDES:THREADS`. A job is `factor`, `unpivoted`, `solve` (from
//! factors), `system` (factor and solve) or `mixed`. With `-` for both libraries, only tilekit runs,
//! which suits a profiler. `lu.py` runs it and reports the ratios.

mod checks;
mod ours;

use std::error::Error;
use std::time::{Duration, Instant};

use others::{Contender, Lapack, Number, Shape, Work};
use ours::{Mixed, Tilekit};
use tilekit::lu::{Pivoting, Real};

type Contenders<T> = Vec<(&'static str, Box<dyn Contender<T>>)>;

struct Case<'a> {
    job: &'a str,
    batch: usize,
    shape: Shape,
    libraries: [&'a str; 2],
}

impl Case<'_> {
    fn ours<T: Real + Number>(&self) -> Contenders<T> {
        let pivoting = if self.job == "unpivoted" { Pivoting::None } else { Pivoting::Partial };
        let ours = |row_major| Box::new(Tilekit::new(self.batch, self.shape, pivoting, row_major));
        vec![("tilekit", ours(false)), ("tilekit row-major", ours(true))]
    }

    /// Seconds per matrix for each contender, as JSON.
    fn run<T: Number>(&self, mut contenders: Contenders<T>) -> Result<String, Box<dyn Error>> {
        let (shape, [openblas, torch]) = (self.shape, self.libraries);
        if openblas != "-" {
            let openblas = Lapack::open(
                openblas.as_ref(),
                |name| format!("scipy_{name}_"),
                "scipy_openblas_set_num_threads",
                shape,
            )?;
            let torch = Lapack::open(
                torch.as_ref(),
                str::to_uppercase,
                "MKL_Set_Num_Threads_Local",
                shape,
            )?;
            contenders.extend([
                ("faer", T::faer(shape)),
                ("OpenBLAS", Box::new(openblas)),
                ("PyTorch's MKL", Box::new(torch)),
            ]);
            // nalgebra is unblocked and has one thread; past this it takes seconds.
            if shape.columns <= 1024 && shape.threads == 1 {
                contenders.push(("nalgebra", T::nalgebra(shape)));
            }
        }
        // Threaded OpenBLAS recurses with frames of half a MiB.
        let pool = rayon::ThreadPoolBuilder::new()
            .stack_size(64 << 20)
            .num_threads(shape.threads)
            .build()?;
        let seconds = pool.install(|| self.race(&mut contenders));
        let times = contenders
            .iter()
            .zip(seconds)
            .map(|((name, _), seconds)| format!("\"{name}\": {seconds:e}"));
        Ok(times.collect::<Vec<_>>().join(", "))
    }

    /// The fastest of interleaved runs on seeded uniform numbers.
    fn race<T: Number>(&self, contenders: &mut Contenders<T>) -> Vec<f64> {
        let Shape { rows, columns, sides, threads } = self.shape;
        // Single small matrices are timed over many, so that no branch predictor learns the pivots.
        let count = if self.batch == 1 { (65_536 / (rows * columns)).max(1) } else { self.batch };
        let mut random = fastrand::Rng::with_seed(rows as u64);
        // A dominant diagonal makes a matrix safe to factor without pivoting.
        let boost = |at: usize| {
            f64::from(self.job == "unpivoted" && (at % (rows * columns)).is_multiple_of(rows + 1))
                * rows as f64
        };
        let matrices = Vec::from_iter(
            (0..count * rows * columns).map(|at| T::round(random.f64() - 0.5 + boost(at))),
        );
        let given = Vec::from_iter((0..count * rows * sides).map(|_| T::round(random.f64() - 0.5)));
        let work = match self.job {
            "factor" | "unpivoted" => Work::Factor,
            "solve" => Work::Solve,
            _ => Work::Both,
        };
        let (mut best, mut solutions) = (vec![f64::INFINITY; contenders.len()], given.clone());
        for _ in 0..3 {
            for ((name, contender), best) in contenders.iter_mut().zip(&mut best) {
                if work == Work::Solve {
                    contender.load(&matrices);
                    contender.run(Work::Factor, &mut []);
                }
                let turn = Instant::now();
                while turn.elapsed() < Duration::from_millis(60) {
                    if work != Work::Solve {
                        contender.load(&matrices);
                    }
                    solutions.copy_from_slice(&given);
                    let start = Instant::now();
                    contender.run(work, &mut solutions);
                    *best = best.min(start.elapsed().as_secs_f64() / count as f64);
                }
                let (matrix, last) =
                    (&matrices[(count - 1) * rows * columns..], (count - 1) * rows * sides);
                match work {
                    Work::Factor => checks::factors(name, self.shape, matrix, contender.last()),
                    _ => checks::solutions(name, rows, matrix, &given[last..], &solutions[last..]),
                }
                if threads > 1 {
                    // A library's idle threads spin for a while, and would slow the next one.
                    std::thread::sleep(Duration::from_millis(250));
                }
            }
        }
        best
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [openblas, torch, cases @ ..] = &arguments[..] else {
        return Err("two libraries are needed".into());
    };
    for text in cases {
        let [job, number, batch, rows, columns, sides, threads] =
            text.split(':').collect::<Vec<_>>()[..]
        else {
            return Err(format!("{text} is not JOB:TYPE:BATCH:ROWS:COLUMNS:SIDES:THREADS").into());
        };
        let shape = Shape {
            rows: rows.parse()?,
            columns: columns.parse()?,
            sides: sides.parse()?,
            threads: threads.parse()?,
        };
        let case = Case { job, batch: batch.parse()?, shape, libraries: [openblas, torch] };
        let mixed = |row_major| Box::new(Mixed::new(shape, row_major));
        let times = match (job, number) {
            ("mixed", "f64") => {
                case.run(vec![("tilekit", mixed(false)), ("tilekit row-major", mixed(true))])?
            }
            ("factor" | "unpivoted" | "solve" | "system", "f32") => case.run(case.ours::<f32>())?,
            ("factor" | "unpivoted" | "solve" | "system", "f64") => case.run(case.ours::<f64>())?,
            _ => return Err(format!("{text} names no job in that type").into()),
        };
        println!("{{\"case\": \"{text}\", \"seconds\": {{{times}}}}}");
    }
    Ok(())
}
