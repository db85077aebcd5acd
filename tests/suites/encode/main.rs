//! One-hot and iota.

mod iota;
mod one_hot;
mod onnx;

use tilekit::encode::{IotaParams, IotaPlan, OneHotParams, OneHotPlan, ScalarType, Sequence};
use tilekit::{Context, Error, Options, ViewMut};
use tilekit_tests::allocator::{Counting, measure, with_cap};
use tilekit_tests::cases::for_each_case;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn planners_take_any_size() {
    for_each_case(1000, tilekit_tests::encode::check_planners);
}

#[test]
fn planned_runs_allocate_nothing() {
    let options = Options::new();
    let one_hot = OneHotPlan::new(&OneHotParams::new(2, 50, ScalarType::F32), &options).unwrap();
    let iota = IotaPlan::new(&IotaParams::new(100, ScalarType::F32), &options).unwrap();
    let (mut output, context) = ([0f32; 100], &mut Context::new(&mut []));
    let ((), usage) = measure(|| {
        one_hot.run(&[3, 4], 1, 0, ViewMut::new(&mut output, [2, 50]).unwrap(), context).unwrap();
        iota.run(Sequence::default(), &mut output[..], context).unwrap();
    });
    assert_eq!((usage.calls, output[99]), (0, 99.0));
}

#[test]
fn a_refused_allocation_is_an_error() {
    let options = Options::new();
    with_cap(1 << 20, || {
        let one_hot = tilekit::encode::one_hot::<f32>(&[0], 1 << 20, &options);
        let iota = tilekit::encode::iota::<f32>(Sequence::default(), 1 << 20, &options);
        assert!(
            [one_hot, iota].iter().all(|result| matches!(result, Err(Error::Allocation { .. })))
        );
    });
}

#[test]
fn only_large_outputs_are_split() {
    let options = Options::new().threads(2);
    let one_hot = |rows, classes| {
        OneHotPlan::new(&OneHotParams::new(rows, classes, ScalarType::F32), &options).unwrap()
    };
    assert_eq!(one_hot(100, 100).threads(), 1);
    assert!(
        one_hot(512, 50_000).to_string().contains("parallel.rows = 2\n  parallel.classes = 1\n")
    );
    assert!(
        one_hot(4096, 1024).to_string().contains("parallel.rows = 8\n  parallel.classes = 1\n")
    );
    assert!(
        one_hot(2, 1 << 21).to_string().contains("parallel.rows = 2\n  parallel.classes = 4\n")
    );
    let iota = |len| IotaPlan::new(&IotaParams::new(len, ScalarType::U32), &options).unwrap();
    assert!(iota(1000).to_string().contains("parallel.elements = 1\n  bypass_cache = false\n"));
    assert!(iota(1 << 24).to_string().contains("parallel.elements = 8\n  bypass_cache = true\n"));
    let params = IotaParams::new(9, ScalarType::U32);
    for (field, value) in [("parallel.elements", 10), ("parallel.rows", 1), ("bypass_cache", 2)] {
        let plan = IotaPlan::new(&params, &Options::new().constrain(field, value));
        assert!(matches!(plan, Err(Error::Constraint { .. })));
    }
}
