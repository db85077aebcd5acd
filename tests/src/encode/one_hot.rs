//! One-hot against its definition.

use arbitrary::{Result, Unstructured};
use tilekit::codelets::Worker;
use tilekit::codelets::encode::{EncodeOneHot, EncodeOneHotCustomValues};
use tilekit::encode::{Indices, OneHotParams, OneHotPlan, OutOfRange, ScalarType, Value};
use tilekit::{ArgumentError, Error, View};

use super::Buffer;
use crate::guard::{ENDS, Guarded};
use crate::{cases, runs};

/// Draws indices of one type, and hands them to `run` with their values.
fn with_indices(
    u: &mut Unstructured,
    params: &OneHotParams,
    run: &mut dyn FnMut(Indices, &[i128]),
) -> Result<()> {
    let (mut rng, classes) = (cases::rng(u)?, params.classes as i128);
    let len = params.rows * params.inner;
    let mut values: Vec<_> = (0..len).map(|_| rng.i128(0..classes.max(1))).collect();
    let odd = [-1, u32::MAX.into(), classes, -classes, -classes - 1, -2, 1 << 32, i64::MIN.into()];
    for _ in 0..u.int_in_range(0..=3)?.min(len) {
        values[u.choose_index(len)?] = *u.choose(&odd)?;
    }
    let (stride, end) = (*u.choose(&[1, 1, 3])?, *u.choose(&ENDS)?);
    macro_rules! run_as {
        ($($type:ty),*) => {{
            let mut choice = u.int_in_range(0..=9)?;
            $(
                if choice == 0 {
                    let stored = (0..(len * stride).saturating_sub(stride - 1)).map(|at| values[at / stride] as $type);
                    let stored = Guarded::new(&stored.collect::<Vec<_>>(), end);
                    let values: Vec<_> = values.iter().map(|&value| value as $type as i128).collect();
                    run(View::strided(&stored, [len], [stride]).unwrap().into(), &values);
                }
                choice -= 1;
            )*
            assert!(choice < 0);
        }};
    }
    run_as!(u32, i32, i64, u64, usize, isize, u16, i16, u8, i8);
    Ok(())
}

/// On and off values that the type holds exactly, or one and zero.
fn values(u: &mut Unstructured, scalar_type: ScalarType, custom: bool) -> Result<[Value; 2]> {
    let choices = match scalar_type {
        ScalarType::F32 | ScalarType::F16 | ScalarType::Bf16 => {
            [1.0, 0.0, -0.75, f64::NAN, f64::NEG_INFINITY].map(Value::Float)
        }
        ScalarType::U8 => [1, 0, 7, 128, 255].map(Value::Int),
        ScalarType::U32 => [1, 0, 7, 1 << 24, u32::MAX.into()].map(Value::Int),
        ScalarType::I32 => [1, 0, -1, 256, i32::MIN.into()].map(Value::Int),
        _ => [1, 0, -1, 1 << 40, i64::MAX].map(Value::Int),
    };
    Ok(if custom { [*u.choose(&choices)?, *u.choose(&choices)?] } else { [choices[0], choices[1]] })
}

fn assert_outcome(
    params: &OneHotParams,
    indices: &[i128],
    [on, off]: [Value; 2],
    first_class: usize,
    error: Option<ArgumentError>,
    output: &Buffer,
) {
    let classes = params.classes as i128;
    let masked = [-1, 0xFFFF_FFFF, 0xFFFF_FFFF_FFFF_FFFF];
    let refused =
        indices.iter().position(|index| !(0..classes).contains(index) && !masked.contains(index));
    let refused = refused.filter(|_| params.out_of_range == OutOfRange::Error);
    assert_eq!(error.map(|error| error.position.unwrap()), refused);
    output.assert_holds(|[row, column, position]| {
        let (index, class) =
            (indices[row * params.inner + position], (first_class + column) as i128);
        let hit =
            index == class || (params.out_of_range == OutOfRange::Wrap && index == class - classes);
        refused.is_none().then_some(if hit { on } else { off })
    });
}

/// Either vertex, with any window, strides and workers.
pub fn check_one_hot_vertex(u: &mut Unstructured) -> Result<()> {
    let params: OneHotParams = u.arbitrary()?;
    let OneHotParams { rows, classes, inner, output_type, out_of_range: rule, .. } = params;
    let (level, workers, custom) = (cases::level(u)?, u.int_in_range(1..=7)?, u.arbitrary()?);
    let first = u.int_in_range(0..=classes)?;
    let shape = [rows, u.int_in_range(0..=classes - first)?, inner];
    let (mut output, [on, off]) =
        (Buffer::arbitrary(u, output_type, shape)?, values(u, output_type, custom)?);
    with_indices(u, &params, &mut |indices, numbers| {
        let result = if custom {
            EncodeOneHotCustomValues::new(indices, classes, rule, on, off, first, output.view())
                .map(|mut vertex| Worker::all(workers).for_each(|worker| vertex.run(level, worker)))
        } else {
            EncodeOneHot::new(indices, classes, rule, first, output.view())
                .map(|mut vertex| Worker::all(workers).for_each(|worker| vertex.run(level, worker)))
        };
        assert_outcome(&params, numbers, [on, off], first, result.err(), &output);
    })
}

/// Any plan, on any threads.
pub fn check_one_hot_plan(u: &mut Unstructured) -> Result<()> {
    let plan: OneHotPlan = u.arbitrary()?;
    let (params, threads, seed) = (plan.params(), u.int_in_range(1..=3)?, u.arbitrary()?);
    let mut output = Buffer::arbitrary(u, params.output_type, params.output_shape())?;
    let [on, off] = values(u, params.output_type, true)?;
    with_indices(u, params, &mut |indices, numbers| {
        let result = runs::shuffled(0, threads, seed, |context| {
            plan.run(indices, on, off, output.view(), context)
        });
        let error = result.err().map(|error| match error {
            Error::Argument(error) => error,
            other => panic!("{other}"),
        });
        assert_outcome(params, numbers, [on, off], 0, error, &output);
    })
}
