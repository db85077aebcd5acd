//! One-hot and iota, against the speed of memory.

use std::hint::black_box;

use tilekit::codelets::Worker;
use tilekit::codelets::encode::{EncodeOneHot, EncodeOneHotCustomValues, Iota, Region};
use tilekit::encode::{OutOfRange, Scalar, Sequence};
use tilekit::{Element, Level, ViewMut, f16};
use tilekit_benches::{Suite, Work};

const ROWS: usize = 256;
const CLASSES: usize = 256;

fn one_hot<T: Scalar + Element>(suite: &mut Suite, level: Level, custom: bool) {
    let indices: Vec<u32> = (0..ROWS).map(|row| (row * 37 % CLASSES) as u32).collect();
    let [on, off] = if custom { [0.9, 0.1] } else { [1.0, 0.0] }.map(T::narrow);
    let [mut output, mut plain] = [(); 2].map(|()| vec![off; ROWS * CLASSES]);
    let name = if custom { "EncodeOneHotCustomValues" } else { "EncodeOneHot" };
    suite.bench(
        &format!("{name} {}", <T as Scalar>::TYPE),
        Work::Bytes(size_of_val(&output[..])),
        || {
            let (indices, rule) = (indices[..].into(), OutOfRange::Error);
            let output = ViewMut::new(&mut output, [ROWS, CLASSES]).unwrap().into();
            if custom {
                EncodeOneHotCustomValues::new(
                    indices,
                    CLASSES,
                    rule,
                    on.into(),
                    off.into(),
                    0,
                    output,
                )
                .unwrap()
                .run(level, Worker::WHOLE);
            } else {
                EncodeOneHot::new(indices, CLASSES, rule, 0, output)
                    .unwrap()
                    .run(level, Worker::WHOLE);
            }
        },
        || {
            for (row, &index) in black_box(&mut plain).chunks_mut(CLASSES).zip(&indices) {
                for (class, element) in (0..).zip(row) {
                    *element = if class == index { on } else { off };
                }
            }
        },
    );
}

fn iota<T: Scalar + Element>(suite: &mut Suite, level: Level, step: f32) {
    let regions = [Region { len: ROWS * CLASSES, ..Region::default() }];
    let [mut output, mut plain] = [(); 2].map(|()| vec![T::default(); ROWS * CLASSES]);
    suite.bench(
        &format!("Iota {}, step {step}", <T as Scalar>::TYPE),
        Work::Bytes(size_of_val(&output[..])),
        || {
            let output = output.as_mut_slice().into();
            Iota::new(Sequence::new(0, step), &regions, output).unwrap().run(level, Worker::WHOLE);
        },
        || {
            for (position, element) in black_box(&mut plain).iter_mut().enumerate() {
                *element = T::narrow((position as f64 * f64::from(step)) as f32);
            }
        },
    );
}

fn main() {
    let (mut suite, level) = (Suite::new("encode"), Level::detect());
    for custom in [false, true] {
        one_hot::<f32>(&mut suite, level, custom);
        one_hot::<f16>(&mut suite, level, custom);
    }
    for step in [0.5, 0.1] {
        iota::<f32>(&mut suite, level, step);
        iota::<f16>(&mut suite, level, step);
    }
}
