//! Bad arguments are named, and nothing is written.

use tilekit::ctc::{self, Batch, Job, LossOptions, Params, Plan, Targets};
use tilekit::{Context, ElementType, Error, Options, View};
use tilekit_tests::allocator;
use tilekit_tests::ctc::Case;
use tilekit_tests::tensor::Tensor;

use crate::random_case;

#[test]
fn a_bad_batch_is_refused_before_any_output() {
    let good = Case::new([4, 2, 3], &[0.0; 24], &[4, 4], &[&[1], &[2, 1]]);
    let plan = Plan::new(&Params::new(Job::Gradient, [4, 2, 3], 2), &Options::new()).unwrap();
    let cases = [
        (Case { targets: vec![1, 2, 3], ..good.clone() }, "targets, item 1, position 1: found 3"),
        (Case { targets: vec![1, 0, 1], ..good.clone() }, "targets, item 1, position 0: found 0"),
        (Case { targets: vec![1, 2], ..good.clone() }, "targets: axis 0 has extent 2, expected 3"),
        (
            Case { targets: vec![1, 2], padded_to: Some(1), ..good.clone() },
            "target_lengths, item 1: 2 is past the limit of 1",
        ),
        (
            Case { targets: vec![1; 4], target_lengths: vec![1, 3], ..good.clone() },
            "labels: 3 is past the limit of 2",
        ),
        (
            Case { input_lengths: vec![4, 5], ..good.clone() },
            "input_lengths, item 1: 5 is past the limit of 4",
        ),
        (
            Case { input_lengths: vec![4], ..good.clone() },
            "input_lengths: axis 0 has extent 1, expected 2",
        ),
        (Case { blank: 3, ..good.clone() }, "blank: found 3"),
        (Case { weights: Some(vec![1.0, f32::NAN]), ..good.clone() }, "weights, item 1: found NaN"),
        (
            Case { weights: Some(vec![1.0]), ..good.clone() },
            "weights: axis 0 has extent 1, expected 2",
        ),
        (
            Case { gradient: Tensor::dense(ElementType::F32, [4, 2, 4]), ..good.clone() },
            "gradient: axis 2 has extent 4, expected 3",
        ),
        (
            Case::new([5, 2, 3], &[0.0; 30], &[4, 4], &[&[1], &[2]]),
            "frames: 5 is past the limit of 4",
        ),
    ];
    let mut scratch = vec![0; plan.scratch_bytes()];
    for (case, message) in cases {
        let mut results = case.outputs();
        let error =
            case.run_into(&plan, &mut results, &mut Context::new(&mut scratch)).unwrap_err();
        assert!(
            matches!(error, Error::Argument(_)) && error.to_string().starts_with(message),
            "{error}"
        );
        assert!(results.bits() == case.outputs().bits());
    }
    let error = good
        .run_into(&plan, &mut good.outputs(), &mut Context::new(&mut scratch[1..]))
        .unwrap_err();
    assert!(error.to_string().starts_with("scratch: the length is"));
    let mut results = good.outputs();
    let error = plan.loss(
        &good.batch(),
        &LossOptions::new(),
        &mut results.values,
        &mut results.status,
        &mut Context::new(&mut scratch),
    );
    assert_eq!(
        error.unwrap_err().to_string(),
        "the plan's job: found loss and gradient, expected loss"
    );
    assert!(
        ctc::loss(&good.batch(), &LossOptions::new().weights(&[1.0; 2]), &Options::new()).is_err()
    );
}

#[test]
fn bad_options_are_refused() {
    let message = |job, options: Options| {
        Plan::new(&Params::new(job, [9, 2, 5], 3), &options).unwrap_err().to_string()
    };
    assert!(message(Job::Loss, Options::new().threads(0)).starts_with("threads: found 0"));
    assert!(
        message(Job::Loss, Options::new().memory_limit(0)).contains("the least that would do is")
    );
    assert!(
        message(Job::Loss, Options::new().constrain("parallel.tim", 2))
            .contains("one of the fields serial.batch, ")
    );
    assert!(
        message(Job::Loss, Options::new().constrain("serial.time", 0))
            .contains("serial.time=0: expected a whole number from 1")
    );
    assert!(
        message(Job::Loss, Options::new().constrain("parallel.reduced_classes", "yes"))
            .contains("expected one of true, false")
    );
    assert!(
        message(Job::Alignment, Options::new().constrain("parallel.slice_into_output", true))
            .contains("one of the fields")
    );
}

#[test]
fn sizes_past_the_limits_are_refused_at_once() {
    let zero = View::new(&[0.0f32], [1, 1, 1]).unwrap();
    for shape in
        [[ctc::MAX_FRAMES + 1, 1, 2], [1, ctc::MAX_BATCH + 1, 2], [1, 1, ctc::MAX_CLASSES + 1]]
    {
        let batch = Batch::new(zero.broadcast(shape), &[1], Targets::Concatenated(&[1]), &[1]);
        let error = allocator::with_cap(10_000, || {
            ctc::loss_and_gradient(&batch, &LossOptions::new(), &Options::new())
        })
        .unwrap_err();
        assert!(error.to_string().contains("is past the limit of"), "{error}");
    }
}

#[test]
fn the_one_call_forms_report_refused_memory() {
    let case = random_case([4000, 2, 8], 300);
    for cap in [20_000, 300_000] {
        let results = allocator::with_cap(cap, || {
            [
                ctc::loss_and_gradient(&case.batch(), &LossOptions::new(), &Options::new()).err(),
                ctc::align(&case.batch(), &Options::new()).err(),
            ]
        });
        assert!(
            results.iter().all(|error| matches!(error, Some(Error::Allocation { .. }))),
            "{results:?}"
        );
    }
}

#[test]
fn only_an_alignment_of_log_probabilities_may_be_unchecked() {
    let checked = Case { log_probs: true, ..random_case([4, 1, 3], 1) };
    let unchecked = Case { unchecked: true, ..checked.clone() };
    let logits = Case { log_probs: false, ..unchecked.clone() };
    let params = unchecked.batch().params(Job::Alignment).unwrap();
    let (plan, pinned) = (
        Plan::new(&params, &Options::new()).unwrap(),
        Options::new().constrain("parallel.reduced_classes", false),
    );
    let mut scratch = vec![0; plan.scratch_bytes()];
    let errors = [
        unchecked.batch().params(Job::Loss).unwrap_err(),
        logits.batch().params(Job::Alignment).unwrap_err(),
        checked
            .run_into(&plan, &mut checked.outputs(), &mut Context::new(&mut scratch))
            .unwrap_err(),
        Plan::new(&params, &pinned).unwrap_err(),
    ];
    for (error, cause) in errors.iter().zip([
        "expected alignment",
        "found logits",
        "found unchecked",
        "reduced_classes",
    ]) {
        assert!(error.to_string().contains(cause), "{error}");
    }
}
