//! Times tilekit's LU beside its peers, all called from Rust, and prints one JSON line per case.
//!
//! Usage: `lu-peers OPENBLAS_LIBRARY TORCH_LIBRARY CASE...`, where a case is
//! `single|batch|unpivoted:ORDER:THREADS`. `lu.py` runs it and reports the ratios.

mod ours;

use std::error::Error;
use std::time::{Duration, Instant};

use others::{Contender, Lapack};
use ours::Tilekit;

const BATCH: usize = 10_000;

/// Seeded uniform matrices; `dominant` makes them safe to factor without pivoting.
fn matrices(count: usize, n: usize, dominant: bool) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(n as u64);
    let boost =
        |at: usize| if dominant && (at % (n * n)).is_multiple_of(n + 1) { n as f32 } else { 0.0 };
    (0..count * n * n).map(|at| random.f32() - 0.5 + boost(at)).collect()
}

/// Checks `L·U·x = P·A·x` for one vector, which takes quadratic time.
fn check(name: &str, n: usize, matrix: &[f32], contender: &dyn Contender) {
    let (factors, order) = contender.last();
    let at = |data: &[f32], row: usize, column: usize| f64::from(data[column * n + row]);
    let x: Vec<f64> = (0..n).map(|index| (index as f64 + 1.0).sin()).collect();
    let ux: Vec<f64> = (0..n).map(|i| (i..n).map(|j| at(&factors, i, j) * x[j]).sum()).collect();
    for i in 0..n {
        let found = ux[i] + (0..i).map(|j| at(&factors, i, j) * ux[j]).sum::<f64>();
        let expected: f64 = (0..n).map(|j| at(matrix, order[i], j) * x[j]).sum();
        assert!(
            (found - expected).abs() < 1e-5 * n as f64,
            "{name}, order {n}: {found} for {expected}"
        );
    }
}

/// Seconds per matrix for each contender: the fastest of interleaved runs.
fn race(
    n: usize,
    input: &[f32],
    contenders: &mut [(&str, Box<dyn Contender>)],
    threads: usize,
) -> Vec<f64> {
    let mut best = vec![f64::INFINITY; contenders.len()];
    for _ in 0..3 {
        for ((name, contender), best) in contenders.iter_mut().zip(&mut best) {
            let turn = Instant::now();
            while turn.elapsed() < Duration::from_millis(60) {
                contender.load(input);
                let start = Instant::now();
                contender.factor();
                *best = best.min(start.elapsed().as_secs_f64() / (input.len() / (n * n)) as f64);
            }
            check(name, n, &input[input.len() - n * n..], contender.as_ref());
            if threads > 1 {
                // A library's idle threads spin for a while, and would slow the next one.
                std::thread::sleep(Duration::from_millis(250));
            }
        }
    }
    best
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [openblas, torch, cases @ ..] = &arguments[..] else {
        return Err("two libraries are needed".into());
    };
    let openblas =
        Lapack::open(openblas.as_ref(), "scipy_sgetrf_", "scipy_openblas_set_num_threads")?;
    let torch = Lapack::open(torch.as_ref(), "SGETRF", "MKL_Set_Num_Threads_Local")?;
    for case in cases {
        let [kind, n, threads] = case.split(':').collect::<Vec<_>>()[..] else {
            return Err(format!("{case} is not KIND:ORDER:THREADS").into());
        };
        let (n, threads): (usize, usize) = (n.parse()?, threads.parse()?);
        // Single small matrices are timed over many, so that no branch predictor learns the pivots.
        let (count, batch) =
            if kind == "single" { ((65_536 / (n * n)).max(1), 1) } else { (BATCH, BATCH) };
        let input = matrices(count, n, kind == "unpivoted");
        let ours =
            |row_major| Box::new(Tilekit::new(batch, n, threads, kind != "unpivoted", row_major));
        let mut contenders: Vec<(&str, Box<dyn Contender>)> = vec![
            ("tilekit", ours(false)),
            ("tilekit row-major", ours(true)),
            ("faer", others::faer(n, threads)),
            ("OpenBLAS", openblas.sized(n, threads)),
            ("PyTorch's MKL", torch.sized(n, threads)),
        ];
        // nalgebra is unblocked and has one thread; past this it takes seconds.
        if n <= 1024 && threads == 1 {
            contenders.push(("nalgebra", others::nalgebra(n)));
        }
        // Threaded OpenBLAS recurses with frames of half a MiB.
        let pool =
            rayon::ThreadPoolBuilder::new().stack_size(64 << 20).num_threads(threads).build()?;
        let seconds = pool.install(|| race(n, &input, &mut contenders, threads));
        let times = contenders
            .iter()
            .zip(seconds)
            .map(|((name, _), seconds)| format!("\"{name}\": {seconds:e}"));
        println!(
            "{{\"case\": \"{case}\", \"seconds\": {{{}}}}}",
            times.collect::<Vec<_>>().join(", ")
        );
    }
    Ok(())
}
