use tilekit::codelets::Worker;
use tilekit::codelets::encode::{Iota, Region};
use tilekit::encode::{Scalar, ScalarType, Sequence, Value, iota};
use tilekit::{Level, Options, bf16, f16};
use tilekit_tests::cases::for_each_case;
use tilekit_tests::encode::{Buffer, check_iota_plan, check_iota_vertex, exact_number};
use tilekit_tests::guard::ENDS;

/// The numbers as f32, which must be the same on every level.
fn floats<T: Scalar + Into<f32>>(start: f32, step: f32, len: usize) -> Vec<f32> {
    let on =
        |level| iota::<T>(Sequence::new(start, step), len, &Options::new().level(level)).unwrap();
    let portable = on(Level::portable());
    assert!(Level::available().all(|level| on(level) == portable));
    portable.into_iter().map(Into::into).collect()
}

#[test]
fn the_vertex_matches_exact_arithmetic() {
    for_each_case(3000, check_iota_vertex);
}

#[test]
fn plans_match_exact_arithmetic() {
    for_each_case(1000, check_iota_plan);
}

#[test]
fn rounding_does_not_build_up() {
    assert_eq!(floats::<f16>(2046.0, 1.0, 6), [2046.0, 2047.0, 2048.0, 2048.0, 2050.0, 2052.0]);
}

#[test]
fn a_number_just_past_a_tie_is_not_rounded_twice() {
    for tiny in [1e-6, 1e-30] {
        assert_eq!(floats::<f16>(2049.0, tiny, 2), [2048.0, 2050.0]);
        assert_eq!(floats::<f16>(2051.0, -tiny, 2), [2052.0, 2050.0]);
        assert_eq!(floats::<bf16>(257.0, tiny, 2), [256.0, 258.0]);
        // Three steps are 2²⁴ + 5, a tie that would go down.
        assert_eq!(floats::<f32>(tiny, 5_592_407.0, 4)[3], 16_777_222.0);
    }
    assert_eq!(floats::<f32>(f32::MIN, f32::MAX, 4), [f32::MIN, 0.0, f32::MAX, f32::INFINITY]);
}

#[test]
fn positions_past_those_that_an_f32_holds_stay_exact() {
    let (start, step, position) = (0.3f32, 0.1f32, (1 << 24) - 600);
    for level in Level::available() {
        let mut output = Buffer::dense(ScalarType::F32, [1200, 1, 1], ENDS[0]);
        let regions = [Region { offset: 0, len: 1200, position }];
        Iota::new(Sequence::new(start, step), &regions, output.view())
            .unwrap()
            .run(level, Worker::WHOLE);
        output.assert_holds(|[at, ..]| {
            exact_number(ScalarType::F32, start.into(), step.into(), position + at)
        });
    }
}

#[test]
fn overflow_and_unfit_terms_are_errors() {
    fn message<T: Scalar>(start: impl Into<Value>, step: impl Into<Value>, len: usize) -> String {
        iota::<T>(Sequence::new(start, step), len, &Options::new()).unwrap_err().to_string()
    }
    assert!(message::<u32>(5, -2, 9).starts_with("sequence, position 3: found -1"));
    assert!(message::<i32>(i32::MAX, 1, 2).starts_with("sequence, position 1: found 2147483648"));
    assert!(message::<i32>(0, 0.5, 2).starts_with("step: found 0.5"));
    assert!(message::<i64>(9.223372036854776e18, 0, 2).starts_with("start"));
    assert!(message::<f32>(16_777_217, 1, 2).starts_with("start: found 16777217"));
    assert!(message::<f32>(0, f32::NAN, 2).starts_with("step: found NaN"));
    assert!(message::<f16>(0, 0.1, (1 << 29) + 1).contains("past the limit of 536870912"));
    assert_eq!(iota::<u32>(Sequence::new(5, -2), 3, &Options::new()), Ok(vec![5, 3, 1]));
    assert_eq!(iota::<u32>(Sequence::new(-1, 1), 0, &Options::new()), Ok(vec![]));
}

#[test]
fn bad_regions_are_refused() {
    let region = |offset, len, position| Region { offset, len, position };
    let first = region(0, 4, 0);
    for second in [region(3, 1, 0), region(4, 5, 0), region(9, 0, 0), region(4, 2, usize::MAX)] {
        let (regions, output) = ([first, second], &mut [0i64; 8][..]);
        assert_eq!(
            Iota::new(Sequence::default(), &regions, output.into()).unwrap_err().item,
            Some(1)
        );
    }
}

#[test]
fn every_tail_stays_within_its_buffer() {
    for (level, end) in Level::available().flat_map(|level| ENDS.map(|end| (level, end))) {
        for (kind, &scalar_type) in ScalarType::ALL.iter().enumerate() {
            for len in 0..=128 / scalar_type.size() + 1 {
                let mut output = Buffer::dense(scalar_type, [len, 1, 1], end);
                Iota::new(
                    Sequence::default(),
                    &[Region { len, ..Region::default() }],
                    output.view(),
                )
                .unwrap()
                .bypass_cache(len % 2 == 0)
                .run(level, Worker::WHOLE);
                let number =
                    |at| if kind < 3 { Value::Float(at as f64) } else { Value::Int(at as i64) };
                output.assert_holds(|[at, ..]| Some(number(at)));
            }
        }
    }
}

#[test]
fn a_worker_writes_its_share_of_the_regions_alone() {
    let regions =
        [Region { offset: 0, len: 20, position: 0 }, Region { offset: 25, len: 12, position: 25 }];
    let mut output = Buffer::dense(ScalarType::I32, [40, 1, 1], ENDS[0]);
    Iota::new(Sequence::default(), &regions, output.view())
        .unwrap()
        .run(Level::portable(), Worker::new(1, 2).unwrap());
    output.assert_holds(|[at, ..]| matches!(at, 16..20 | 25..37).then_some(Value::Int(at as i64)));
}
