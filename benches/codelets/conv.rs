//! The `conv` codelets, each on a block of the size that plans give it.
//!
//! The products read only `f32`. With `f16` tensors, `Rearrange` does the conversion.

use std::hint::black_box;

use tilekit::codelets::Worker;
use tilekit::codelets::conv::{
    Activate, Activation, Depthwise, Direct, Rearrange, Reduce, Slide, Sliding, Spatial, Start,
    WinogradInput, WinogradOutput, WinogradTile, WinogradWeights,
};
use tilekit::{Element, Level, View, ViewMut, f16};
use tilekit_benches::{Suite, Work, normal};

const HEIGHT: usize = 4;
const WIDTH: usize = 64;
const POSITIONS: usize = HEIGHT * WIDTH;
/// The width of the window that a 3×3 kernel reads.
const PADDED: usize = WIDTH + 2;
const WINDOW: usize = (HEIGHT + 2) * PADDED;

/// Random values that begin on a cache line, as a plan's scratch does.
fn aligned(count: usize) -> &'static mut [f32] {
    let values = normal::<f32>(1, count + 16).leak();
    let start = values.as_ptr().align_offset(64);
    &mut values[start..start + count]
}

/// A 3×3 convolution as a plain loop, with the strides of `[position, input channel, column]` in
/// the window.
fn scalar(
    window: &[f32],
    strides: [usize; 3],
    weights: &[f32],
    [ins, columns]: [usize; 2],
    sums: &mut [f32],
) {
    for (at, sum) in sums.iter_mut().enumerate() {
        let (position, column) = (at / columns, at % columns);
        let corner = position / WIDTH * PADDED + position % WIDTH;
        let mut total = 0.0;
        for (tap, weights) in weights[column * 9 * ins..][..9 * ins].chunks_exact(ins).enumerate() {
            let start = (corner + tap / 3 * PADDED + tap % 3) * strides[0] + column * strides[2];
            for (channel, weight) in weights.iter().enumerate() {
                total += window[start + channel * strides[1]] * weight;
            }
        }
        *sum = total;
    }
}

#[derive(Clone, Copy)]
enum Product {
    Direct,
    Depthwise,
    Sliding,
    Spatial,
}

fn product(suite: &mut Suite, name: &str, vertex: Product, [ins, columns]: [usize; 2]) {
    let level = Level::detect();
    let (strides @ [pixel, channel, _], lanes) = match vertex {
        Product::Direct => ([ins + 16, 1, 0], 1),
        Product::Depthwise | Product::Sliding => ([columns, 0, 1], columns),
        Product::Spatial => ([1, WINDOW, 0], 1),
    };
    let width = (level.lanes() * level.registers() / 8).max(16);
    let panel_shape = [1, columns.div_ceil(width), 1, 3, 3, ins, width];
    let window = &*aligned(WINDOW * (ins + columns + 16));
    let weights = &*aligned(panel_shape.iter().product());
    let row = PADDED * pixel;
    let shape = [1, 1, 1, HEIGHT, WIDTH, 1, 3, 3, ins, lanes];
    let source =
        View::strided(window, shape, [0, 0, 0, row, pixel, 0, row, pixel, channel, 1]).unwrap();
    let (plain, panels) = (source.index_axis(9, 0), View::new(weights, panel_shape).unwrap());
    let (sums, plain_sums) = (aligned(POSITIONS * columns), aligned(POSITIONS * columns));
    let codelet = || {
        let shape = [1, 1, 1, HEIGHT, WIDTH, columns];
        let sums = match vertex {
            Product::Spatial => ViewMut::strided(sums, shape, [0, 0, 0, WIDTH, 1, POSITIONS]),
            _ => ViewMut::new(sums, shape),
        };
        let (sums, start, worker) = (sums.unwrap(), Start::Zero, Worker::WHOLE);
        match vertex {
            Product::Direct => Direct::new(plain, panels, start, sums).unwrap().run(level, worker),
            Product::Depthwise => {
                Depthwise::new(source, panels, start, sums).unwrap().run(level, worker)
            }
            Product::Sliding => {
                let source =
                    View::new(&window[..WINDOW * columns], [1, 1, HEIGHT + 2, PADDED, 1, columns]);
                let (slides, panels) =
                    ([Slide::new(0, 1, 1).unwrap(); 3], panels.permute([0, 1, 5, 2, 3, 4, 6]));
                Sliding::new(source.unwrap(), slides, panels, start, sums)
                    .unwrap()
                    .run(level, worker)
            }
            Product::Spatial => {
                Spatial::new(plain, panels, start, sums).unwrap().run(level, worker)
            }
        }
    };
    let work = Work::Flops(2 * POSITIONS * 9 * ins * columns);
    suite.bench(name, work, codelet, || {
        scalar(window, strides, weights, black_box([ins, columns]), black_box(plain_sums))
    });
}

/// The three transforms of F(4, 3), as matrices with a row for each value that they give.
const OF_INPUT: [[f32; 6]; 6] = [
    [0.87890625, 0.0, -2.640625, 0.0, 1.0, 0.0],
    [0.0, -1.40625, -2.25, 0.625, 1.0, 0.0],
    [0.0, 1.40625, -2.25, -0.625, 1.0, 0.0],
    [0.0, -0.5859375, -0.390625, 1.5, 1.0, 0.0],
    [0.0, 0.5859375, -0.390625, -1.5, 1.0, 0.0],
    [0.0, 0.87890625, 0.0, -2.640625, 0.0, 1.0],
];
const OF_TAPS: [[f32; 3]; 6] = [
    [1.137778, 0.0, 0.0],
    [-0.688403, -0.430252, -0.268908],
    [-0.688403, 0.430252, -0.268908],
    [0.119514, 0.179272, 0.268908],
    [0.119514, -0.179272, 0.268908],
    [0.0, 0.0, 1.0],
];
const TO_RESULTS: [[f32; 6]; 4] = [
    [1.0, 1.0, 1.0, 1.0, 1.0, 0.0],
    [0.0, 0.625, -0.625, 1.5, -1.5, 0.0],
    [0.0, 0.390625, 0.390625, 2.25, 2.25, 0.0],
    [0.0, 0.24414062, -0.24414062, 3.375, -3.375, 1.0],
];

/// `matrix · square · matrixᵀ` as plain loops, for `count` squares that lie side by side.
fn scalar_transform<const TO: usize, const FROM: usize>(
    matrix: &[[f32; FROM]; TO],
    count: usize,
    (from, to): (&[f32], &mut [f32]),
) {
    let times =
        |row: usize, line: [f32; FROM]| (0..FROM).map(|k| matrix[row][k] * line[k]).sum::<f32>();
    for at in 0..black_box(count) {
        for i in 0..TO {
            let column = |j: usize| std::array::from_fn(|k| from[(k * FROM + j) * count + at]);
            let row = std::array::from_fn(|j| times(i, column(j)));
            for j in 0..TO {
                to[(i * TO + j) * count + at] = times(j, row);
            }
        }
    }
}

/// The transforms of `winograd4` for 64 channels, and for 16×64 filters.
fn winograd(suite: &mut Suite) {
    const CHANNELS: usize = 64;
    const SQUARES: usize = WIDTH / 4 * CHANNELS;
    // The 36 points of a tile lie together, as in a plan.
    const SHAPE: [usize; 7] = [1, 36, 1, 1, 1, WIDTH / 4, CHANNELS];
    const STRIDES: [usize; 7] = [0, CHANNELS, 0, 0, 0, 37 * CHANNELS, 1];
    let (level, tiles, worker) = (Level::detect(), [WinogradTile::Four; 2], Worker::WHOLE);
    let (given, plain) = (&*aligned(37 * SQUARES), aligned(36 * SQUARES));
    let written = aligned(37 * SQUARES);
    let source =
        View::new(&given[..WINDOW * CHANNELS], [1, 1, HEIGHT + 2, PADDED, 1, CHANNELS]).unwrap();
    let slides = [1, 4, 4].map(|stride| Slide::new(0, stride, 1).unwrap());
    suite.bench(
        "WinogradInput, 4×4, 64",
        Work::Bytes(4 * (source.len() + 36 * SQUARES)),
        || {
            let points = ViewMut::strided(written, SHAPE, STRIDES).unwrap();
            WinogradInput::new(source, slides, tiles, points).unwrap().run(level, worker)
        },
        || scalar_transform(&OF_INPUT, SQUARES, black_box((given, plain))),
    );
    suite.bench(
        "WinogradOutput, 4×4, 64",
        Work::Bytes(4 * (36 + 16) * SQUARES),
        || {
            let products = View::strided(given, SHAPE, STRIDES).unwrap();
            let sums =
                ViewMut::new(&mut written[..16 * SQUARES], [1, 1, 1, HEIGHT, WIDTH, CHANNELS])
                    .unwrap();
            WinogradOutput::new(products, tiles, Start::Zero, sums).unwrap().run(level, worker)
        },
        || scalar_transform(&TO_RESULTS, SQUARES, black_box((given, plain))),
    );
    // It works in place, and only zeros neither overflow nor become subnormal over many runs.
    written.fill(0.0);
    suite.bench(
        "WinogradWeights, 4×4, 16→64",
        Work::Bytes(4 * (9 + 36) * SQUARES),
        || {
            let weights =
                ViewMut::strided(written, [1, 36, SQUARES], [0, SQUARES + 16, 1]).unwrap();
            WinogradWeights::new(weights, tiles).unwrap().run(level, worker)
        },
        || scalar_transform(&OF_TAPS, SQUARES, black_box((given, plain))),
    );
}

fn activate(suite: &mut Suite) {
    const LEN: usize = POSITIONS * 64;
    let (level, values, plain) = (Level::detect(), aligned(LEN), aligned(LEN));
    suite.bench(
        "Activate, ReLU6",
        Work::Bytes(4 * 2 * LEN),
        || Activate::new(values, Activation::RELU6).unwrap().run(level, Worker::WHOLE),
        || black_box(&mut *plain).iter_mut().for_each(|value| *value = value.clamp(0.0, 6.0)),
    );
}

/// Copies 64 channels of a block between a larger tensor and a slot.
fn rearrange<S: Element, T: Element>(suite: &mut Suite, transposes: bool) {
    const CHANNELS: usize = 64;
    let (level, shape) = (Level::detect(), [POSITIONS, CHANNELS]);
    let strides = if transposes { [1, POSITIONS + 16] } else { [CHANNELS + 16, 1] };
    let from = normal::<S>(1, 2 * POSITIONS * CHANNELS);
    let source = View::strided(&from, shape, strides).unwrap();
    let [mut to, mut plain] = [2, 3].map(|seed| normal::<T>(seed, POSITIONS * CHANNELS));
    suite.bench(
        &format!(
            "Rearrange, {}, {} to {}",
            if transposes { "transposed" } else { "rows" },
            S::TYPE,
            T::TYPE
        ),
        Work::Bytes(POSITIONS * CHANNELS * (size_of::<S>() + size_of::<T>())),
        || {
            let target = ViewMut::new(&mut to, shape).unwrap();
            Rearrange::new(source.into(), target.into(), [false; 2])
                .unwrap()
                .run(level, Worker::WHOLE);
        },
        || {
            let [row_step, step] = black_box(strides);
            for (row, to) in black_box(&mut plain).chunks_exact_mut(CHANNELS).enumerate() {
                for (channel, to) in to.iter_mut().enumerate() {
                    *to = T::narrow(from[row * row_step + channel * step].widen());
                }
            }
        },
    );
}

fn reduce(suite: &mut Suite) {
    const SHAPE: [usize; 2] = [4, 8192];
    let (level, partials) =
        (Level::detect(), View::new(aligned(SHAPE[0] * SHAPE[1]), SHAPE).unwrap());
    let (total, plain) = (aligned(SHAPE[1]), aligned(SHAPE[1]));
    suite.bench(
        "Reduce, 4 rows",
        Work::Bytes(4 * (SHAPE[0] + 2) * SHAPE[1]),
        || Reduce::new(partials, total).unwrap().run(level, Worker::WHOLE),
        || {
            for (at, sum) in black_box(&mut *plain).iter_mut().enumerate() {
                *sum = (0..black_box(SHAPE[0])).fold(*sum, |sum, row| sum + partials[[row, at]]);
            }
        },
    );
}

fn main() {
    let mut suite = Suite::new("conv");
    product(&mut suite, "Direct, 3×3, 64→64", Product::Direct, [64, 64]);
    product(&mut suite, "Depthwise, 3×3, 144", Product::Depthwise, [1, 144]);
    product(&mut suite, "Sliding, 3×3, 144", Product::Sliding, [1, 144]);
    product(&mut suite, "Spatial, 3×3, 64→3", Product::Spatial, [64, 3]);
    winograd(&mut suite);
    activate(&mut suite);
    for transposes in [false, true] {
        rearrange::<f32, f32>(&mut suite, transposes);
        rearrange::<f16, f32>(&mut suite, transposes);
        rearrange::<f32, f16>(&mut suite, transposes);
    }
    reduce(&mut suite);
}
