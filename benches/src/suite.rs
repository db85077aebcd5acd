//! Criterion benchmarks that also say how far each codelet is from the machine's limit.

use std::time::Duration;

use criterion::{Criterion, Throughput};

use crate::{fastest, limits};

const BUDGET: Duration = Duration::from_millis(100);

/// What one call of a codelet does, which sets the limit that it is held against.
#[derive(Clone, Copy, Debug)]
pub enum Work {
    /// Floating-point operations, with a multiply-add as two, against the peak of multiply-adds.
    Flops(usize),
    /// Lane operations of any kind that the algorithm needs, against the peak rate of multiply-add lanes.
    LaneOps(usize),
    /// Bytes read and written, against `memset` or `memcpy` over as many bytes.
    Bytes(usize),
}

/// The benchmarks of one operation. Dropping it prints the table of limits.
///
/// `cargo bench -p tilekit-benches --bench OPERATION -- --test` prints only that table.
pub struct Suite {
    criterion: Criterion,
    operation: &'static str,
    peak_flops: f64,
    rows: Vec<String>,
}

impl Suite {
    /// Reads criterion's arguments.
    pub fn new(operation: &'static str) -> Self {
        let criterion = Criterion::default()
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_secs(1))
            .sample_size(20);
        Self {
            criterion: criterion.configure_from_args(),
            operation,
            peak_flops: limits::peak_flops(),
            rows: Vec::new(),
        }
    }

    /// Benchmarks `codelet`, and compares it with the limit and with `scalar`, a plain loop that does the same job.
    pub fn bench(
        &mut self,
        name: &str,
        work: Work,
        mut codelet: impl FnMut(),
        scalar: impl FnMut(),
    ) {
        let mut selected = false;
        let mut group = self.criterion.benchmark_group(self.operation);
        group.throughput(match work {
            Work::Flops(count) | Work::LaneOps(count) => Throughput::Elements(count as u64),
            Work::Bytes(count) => Throughput::Bytes(count as u64),
        });
        group.bench_function(name, |bencher| {
            selected = true;
            bencher.iter(&mut codelet);
        });
        group.finish();
        if selected {
            let (limit, least) = match work {
                Work::Flops(count) => ("FMA peak", count as f64 / self.peak_flops),
                Work::LaneOps(count) => ("FMA lane rate", 2.0 * count as f64 / self.peak_flops),
                Work::Bytes(count) => ("memory", limits::memory_seconds(count)),
            };
            let seconds = fastest(BUDGET, codelet);
            let (share, gain) = (100.0 * least / seconds, fastest(BUDGET, scalar) / seconds);
            self.rows.push(format!(
                "| {name} | {:.2} | {share:.0}% of {limit} | {gain:.1}× |",
                seconds * 1e6
            ));
        }
    }
}

impl Drop for Suite {
    fn drop(&mut self) {
        if !self.rows.is_empty() {
            println!(
                "\n{} on {}, FMA peak {:.0} GFLOP/s\n",
                self.operation,
                tilekit::Level::detect(),
                self.peak_flops / 1e9
            );
            println!(
                "| Codelet | µs | Share of the limit | Gain over a scalar loop |\n|---|---|---|---|\n{}",
                self.rows.join("\n")
            );
        }
    }
}
