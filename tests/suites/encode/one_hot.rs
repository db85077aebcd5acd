use tilekit::codelets::Worker;
use tilekit::codelets::encode::{BYPASS_BYTES, EncodeOneHot, EncodeOneHotCustomValues};
use tilekit::encode::{
    MASKED_LABEL, OneHotParams, OneHotPlan, OutOfRange, ScalarType, Value, one_hot, one_hot_with,
};
use tilekit::{Context, Level, Options, ViewMut};
use tilekit_tests::cases::for_each_case;
use tilekit_tests::encode::{Buffer, check_one_hot_plan, check_one_hot_vertex};
use tilekit_tests::guard::{ENDS, Guarded};

#[test]
fn vertices_match_the_definition() {
    for_each_case(1000, check_one_hot_vertex);
}

#[test]
fn plans_match_the_definition() {
    for_each_case(500, check_one_hot_plan);
}

#[test]
fn padding_is_an_error_or_an_all_off_row() {
    let (indices, options) = (&[2, -100, 0, 3], &Options::new());
    let message = one_hot::<u32>(indices, 3, options).unwrap_err().to_string();
    assert!(message.starts_with("indices, position 1: found -100"), "{message}");
    let rows = one_hot_with(indices, 3, OutOfRange::AllOff, 1, 0, options).unwrap();
    assert_eq!(rows, [0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0]);
}

#[test]
fn the_masked_label_is_off_unless_it_wraps() {
    let options = &Options::new();
    let row = |index: i64, rule| one_hot_with(&[index], 2, rule, 5.0f32, -1.0, options).unwrap();
    assert_eq!(row(-1, OutOfRange::Error), [-1.0, -1.0]);
    assert_eq!(row(-1, OutOfRange::Wrap), [-1.0, 5.0]);
    assert_eq!(row(MASKED_LABEL.into(), OutOfRange::Wrap), [-1.0, -1.0]);
}

#[test]
fn an_off_value_of_negative_zero_keeps_its_sign() {
    let row = one_hot_with(&[0], 2, OutOfRange::Error, 1f32, -0.0, &Options::new()).unwrap();
    assert!(row[1].is_sign_negative());
}

#[test]
fn an_output_that_bypasses_the_cache_is_whole_to_both_ends() {
    let classes = BYPASS_BYTES / 4 + 5;
    for (level, end) in Level::available().zip(ENDS.into_iter().cycle()) {
        let mut memory = Guarded::filled(classes + 2, 9i32, end);
        let output = ViewMut::new(&mut memory[1..=classes], [1, classes]).unwrap();
        let params = OneHotParams::new(1, classes, ScalarType::I32);
        let plan = OneHotPlan::new(&params, &Options::new().level(level)).unwrap();
        plan.run(&[70], 1, -1, output, &mut Context::new(&mut [])).unwrap();
        let others = memory.iter().copied().enumerate().filter(|&(_, value)| value != -1);
        assert_eq!(others.take(4).collect::<Vec<_>>(), [(0, 9), (71, 1), (classes + 1, 9)]);
    }
}

#[test]
fn every_tail_stays_within_its_buffers() {
    for (level, end) in Level::available().flat_map(|level| ENDS.map(|end| (level, end))) {
        for classes in 1..70 {
            let scalar_type = ScalarType::ALL[classes % 3];
            let indices = Guarded::new(&[0, classes - 1], end);
            let mut output = Buffer::dense(scalar_type, [2, classes, 1], end);
            let (on, off, rule) = (Value::Float(2.0), Value::Float(3.0), OutOfRange::Error);
            EncodeOneHotCustomValues::new(
                indices[..].into(),
                classes,
                rule,
                on,
                off,
                0,
                output.view(),
            )
            .unwrap()
            .run(level, Worker::WHOLE);
            output
                .assert_holds(|[row, class, _]| Some(if indices[row] == class { on } else { off }));
        }
    }
}

#[test]
fn a_worker_writes_its_rows_or_its_classes_alone() {
    let level = Level::portable();
    for (rows, second_share) in [(4, [2..4, 0..16]), (1, [0..1, 8..16])] {
        let mut output = Buffer::dense(ScalarType::U32, [rows, 16, 1], ENDS[0]);
        let indices = vec![9; rows];
        EncodeOneHot::new(indices[..].into(), 16, OutOfRange::Error, 0, output.view())
            .unwrap()
            .run(level, Worker::new(1, 2).unwrap());
        output.assert_holds(|[row, class, _]| {
            let owned = second_share[0].contains(&row) && second_share[1].contains(&class);
            owned.then_some(Value::Int((class == 9).into()))
        });
    }
}

#[test]
fn bad_arguments_are_named() {
    let plan = OneHotPlan::new(&OneHotParams::new(2, 3, ScalarType::U32), &Options::new()).unwrap();
    let (mut output, context) = ([7u32; 6], &mut Context::new(&mut []));
    let mut message = |indices: &[u8], on: Value, shape: [usize; 2]| {
        let output = ViewMut::new(&mut output, shape).unwrap();
        plan.run(indices, on, 0, output, context).unwrap_err().to_string()
    };
    assert_eq!(message(&[0], 1.into(), [2, 3]), "indices: axis 0 has extent 1, expected 2");
    assert_eq!(message(&[0, 0], 1.into(), [3, 2]), "output: axis 0 has extent 3, expected 2");
    assert!(message(&[0, 0], (-1).into(), [2, 3]).starts_with("on: found -1"));
    assert!(message(&[0, 0], 0.5.into(), [2, 3]).starts_with("on: found 0.5"));
    assert_eq!(output, [7; 6]);
    let error = plan.run(&[0, 0], 1, 0, &mut [0i32; 6][..], context).unwrap_err();
    assert_eq!(error.to_string(), "output: found i32, expected u32");

    for first_class in [2, usize::MAX] {
        let output = ViewMut::new(&mut output, [2, 3]).unwrap().into();
        assert!(
            EncodeOneHot::new((&[0, 0]).into(), 4, OutOfRange::Error, first_class, output).is_err()
        );
    }
    for axis in [3, -4, isize::MIN] {
        assert!(OneHotParams::along_axis(&[2, 2], axis, 3, ScalarType::U32).is_err());
    }
}

#[test]
fn an_empty_output_with_huge_extents_takes_no_time() {
    let params = OneHotParams::along_axis(&[usize::MAX, 0], 1, 9, ScalarType::U32).unwrap();
    let output = ViewMut::<u32, 3>::new(&mut [], params.output_shape()).unwrap();
    let plan = OneHotPlan::new(&params, &Options::new()).unwrap();
    assert_eq!(plan.run(&[0u8; 0], 1, 0, output, &mut Context::new(&mut [])), Ok(()));
}

#[test]
fn a_negative_index_is_no_class_however_many_there_are() {
    let (classes, same_bits) = (u32::MAX as usize, -5i32 as u32 as usize);
    let mut window = [7u32];
    EncodeOneHot::new(
        (&[-5i32]).into(),
        classes,
        OutOfRange::AllOff,
        same_bits,
        window[..].as_mut().into(),
    )
    .unwrap()
    .run(Level::detect(), Worker::WHOLE);
    assert_eq!(window, [0]);
}
