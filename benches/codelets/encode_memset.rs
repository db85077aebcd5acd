//! Planned one-hot and iota against `memset` of the same buffer, and their growth with each axis.

use std::hint::black_box;
use std::time::Duration;

use bytemuck::Pod;
use tilekit::encode::{IotaParams, IotaPlan, OneHotParams, OneHotPlan, Scalar, Sequence};
use tilekit::{Context, Options, Rayon, ViewMut, f16};
use tilekit_benches::fastest;

/// Prints the best times of `memset` and of `run` on one and two threads, taken in turns.
fn compare<T: Scalar + Pod>(
    name: &str,
    len: usize,
    run: impl Fn(&Options, &mut [T], &mut Context),
) {
    let (mut output, mut best) = (vec![T::default(); len], [f64::INFINITY; 4]);
    let context = &mut Context::new(&mut []).executor(&Rayon);
    for _ in 0..4 {
        for (threads, best) in best.iter_mut().enumerate() {
            let options = Options::new().threads(threads);
            *best = best.min(fastest(Duration::from_millis(50), || match threads {
                0 => bytemuck::fill_zeroes(black_box(&mut output)),
                3 => bytemuck::cast_slice_mut(black_box(&mut output)).fill(0x5A_u8),
                _ => run(&options, black_box(&mut output), context),
            }));
        }
    }
    let [memset, one, two, pattern] = best.map(|seconds| seconds * 1e3);
    println!(
        "| {name}, {} | {memset:.3} | {one:.3} | {:.2} | {:.2} | {:.2} |",
        T::TYPE,
        one / memset,
        two / memset,
        one / pattern
    );
}

fn one_hot<T: Scalar + Pod>(rows: usize, classes: usize, off: i32) {
    let mut rng = fastrand::Rng::with_seed(0);
    let indices: Vec<_> = (0..rows).map(|_| rng.u32(..classes as u32)).collect();
    let params = OneHotParams::new(rows, classes, T::TYPE);
    compare::<T>(
        &format!("one-hot {rows}×{classes}, off {off}"),
        rows * classes,
        |options, output, context| {
            let output = ViewMut::new(output, [rows, classes]).unwrap();
            OneHotPlan::new(&params, options)
                .unwrap()
                .run(&indices[..], 1, off, output, context)
                .unwrap();
        },
    );
}

fn iota<T: Scalar + Pod>(len: usize, step: f32) {
    compare::<T>(&format!("iota of {len}, step {step}"), len, |options, output, context| {
        let plan = IotaPlan::new(&IotaParams::new(len, T::TYPE), options).unwrap();
        plan.run(Sequence::new(0, step), output, context).unwrap();
    });
}

fn main() {
    println!(
        "| Job | memset, ms | ours, ms | ours ÷ memset | on two threads | ÷ memset of 0x5A |\n|---|---|---|---|---|---|"
    );
    for (rows, classes) in [(4096, 1000), (512, 50_000), (65_536, 10)] {
        one_hot::<f32>(rows, classes, 0);
        one_hot::<f16>(rows, classes, 0);
        one_hot::<f32>(rows, classes, -1);
    }
    iota::<u32>(10_000_000, 1.0);
    iota::<i64>(10_000_000, 1.0);
    iota::<f32>(10_000_000, 1.0);
    iota::<f32>(10_000_000, 0.1);
    iota::<f16>(10_000_000, 1.0);
    iota::<f16>(10_000_000, 0.001);
    one_hot::<f32>(40_960, 1000, 0);
    one_hot::<f32>(4096, 10_000, 0);
    iota::<f32>(100_000_000, 1.0);
}
