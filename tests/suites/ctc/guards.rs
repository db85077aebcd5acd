//! Guard pages around a run's buffers, and no allocation within it.

use tilekit::ctc::{AlignmentOutputs, Batch, Job, LossOptions, Plan, Status, Targets};
use tilekit::{Context, Element, Level, Options, View, ViewMut, bf16, f16};
use tilekit_codelets::Worker;
use tilekit_codelets::ctc::{LogSoftmax, softmax_len};
use tilekit_tests::allocator;
use tilekit_tests::cases::for_each_case;
use tilekit_tests::ctc::Case;
use tilekit_tests::guard::{ENDS, End, Guarded};

use crate::levels;

fn run_guarded<T: Element>(size: usize, end: End, in_lanes: bool, options: &Options) {
    let shape @ [frames, _, classes] = [size, 1, size + 1];
    let (scores, labels) = (
        Guarded::filled(frames * classes, T::narrow(0.5), end),
        Guarded::new(&(1..=size as u32).collect::<Vec<_>>(), end),
    );
    let lengths = Guarded::new(&[size], end);
    let batch = Batch::new(
        View::new(&scores, shape).unwrap(),
        &lengths,
        Targets::Concatenated(&labels),
        &lengths,
    );
    let (mut value, mut status) = (Guarded::new(&[0.0], end), Guarded::new(&[Status::Ok], end));
    // The one path has probability 1/C at each frame.
    let expected = size as f32 * (classes as f32).ln();

    let lanes = options.clone().constrain("parallel.items_in_lanes", in_lanes);
    let plan = Plan::new(&batch.params(Job::Gradient).unwrap(), &lanes).unwrap();
    let (mut scratch, mut gradient) = (
        Guarded::filled(plan.scratch_bytes(), 0xFF, end),
        Guarded::filled(scores.len(), T::narrow(9.0), end),
    );
    let output = ViewMut::new(&mut gradient, shape).unwrap();
    plan.loss_and_gradient(
        &batch,
        &LossOptions::new(),
        &mut value,
        &mut status,
        output,
        &mut Context::new(&mut scratch),
    )
    .unwrap();
    assert!(
        (value[0] - expected).abs() < 1e-4
            && (gradient[scores.len() - 1].widen() + 1.0 - 1.0 / classes as f32).abs() < 1e-2
    );

    let plan = Plan::new(&batch.params(Job::Alignment).unwrap(), options).unwrap();
    let (mut scratch, mut path, mut frame_scores) = (
        Guarded::filled(plan.scratch_bytes(), 0xFF, end),
        Guarded::filled(size, 0, end),
        Guarded::filled(size, 0.0, end),
    );
    plan.align(
        &batch,
        AlignmentOutputs::new(&mut path, &mut frame_scores, &mut value, &mut status),
        &mut Context::new(&mut scratch),
    )
    .unwrap();
    assert!(*path == *labels && (value[0] + expected).abs() < 1e-4);
}

#[test]
fn every_tail_length_stays_within_its_buffers() {
    for (options, size) in
        levels().flat_map(|options| (1..=33).map(move |size| (options.clone(), size)))
    {
        for (end, reduced) in ENDS.into_iter().flat_map(|end| [(end, false), (end, true)]) {
            let options = options.clone().constrain("parallel.reduced_classes", reduced);
            let options = options.constrain("serial.corridor", reduced);
            run_guarded::<f32>(size, end, !reduced && size % 3 > 0, &options);
            run_guarded::<f16>(size, end, !reduced && size % 3 > 0, &options);
            run_guarded::<bf16>(size, end, !reduced && size % 3 > 0, &options);
        }
    }
}

#[test]
fn a_planned_serial_run_allocates_nothing() {
    for_each_case(100, |u| {
        let plan: Plan = u.arbitrary()?;
        let case = Case::arbitrary(u, plan.params())?;
        let (mut results, mut scratch) = (case.outputs(), vec![0; plan.scratch_bytes()]);
        let (result, usage) = allocator::measure(|| {
            case.run_into(&plan, &mut results, &mut Context::new(&mut scratch))
        });
        assert_eq!((result, usage.calls), (Ok(()), 0));
        Ok(())
    });
}

/// A large gradient is streamed, from wherever each row begins.
#[test]
fn streamed_rows_stay_within_their_buffers() {
    for (level, classes) in
        Level::available().flat_map(|level| (256..=273).map(move |classes| (level, classes)))
    {
        let end = ENDS[classes % 2];
        let (scores, mut gradient) =
            (Guarded::filled(3 * classes, 0.5f32, end), Guarded::filled(3 * classes, 9.0f32, end));
        let (mut peaks, mut sums, mut temp) =
            ([0.0; 3], [0.0; 3], Guarded::filled(softmax_len(classes), 0.0, end));
        let scores = View::new(&scores, [3, classes]).unwrap().into();
        let vertex = LogSoftmax::new(scores, &mut peaks, Some(&mut sums), &mut temp).unwrap();
        let output = ViewMut::new(&mut gradient, [3, classes]).unwrap().into();
        vertex
            .with_gradient(output, classes as f32)
            .unwrap()
            .streaming(true)
            .run(level, Worker::WHOLE);
        assert!(gradient.iter().all(|slope| (slope - 1.0).abs() < 1e-6));
    }
}
