use tilekit::lu::{
    self, FusedPlan, MAX_EXTENT, MixedPlan, Outputs, OutputsOf, Params, Pivoting, Plan, PlanOf,
    Refinement, SolveParams, SolvePlan, SolveStatus, Status,
};
use tilekit::{Context, Error, Options, View, ViewMut};
use tilekit_tests::allocator::{measure, with_cap};
use tilekit_tests::cases::{Rng, normal};

#[test]
fn planned_runs_allocate_nothing() {
    for (batch, order, tiles) in [(1, 16, 1), (20, 5, 1), (20, 5, 2), (1, 300, 1), (2, 300, 2)] {
        let (params, options) = (
            Params::new(batch, order, order).growth(true),
            Options::new().constrain("parallel.batch", tiles),
        );
        let (plan, solve) = (
            Plan::new(&params, &options).unwrap(),
            SolvePlan::new(&SolveParams::new(batch, order, order), &options).unwrap(),
        );
        let (shape, input) =
            (params.shape(), normal(&mut Rng::with_seed(0), batch * order * order));
        let (mut factors, mut other) = (input.clone(), input.clone());
        let (mut pivots, mut statuses) = (vec![0; batch * order], vec![Status::default(); batch]);
        let mut scratch = vec![0; plan.scratch_bytes().max(solve.scratch_bytes())];
        let (result, usage) = measure(|| {
            let context = &mut Context::new(&mut scratch);
            plan.run_in_place(
                Outputs::new(ViewMut::new(&mut factors, shape)?, &mut pivots, &mut statuses),
                context,
            )?;
            solve.run(
                View::new(&factors, shape)?,
                &pivots,
                ViewMut::new(&mut other, shape)?,
                context,
            )?;
            let outputs =
                Outputs::new(ViewMut::new(&mut factors, shape)?, &mut pivots, &mut statuses);
            plan.run(
                View::new(&input, shape)?,
                outputs.lower(ViewMut::new(&mut other, shape)?),
                context,
            )
        });
        assert_eq!((result, usage.calls), (Ok(()), 0));
    }
}

#[test]
fn fused_mixed_and_tall_runs_allocate_nothing() {
    let (params, options) = (SolveParams::new(20, 9, 9), Options::new());
    let (fused, mixed) = (
        FusedPlan::<f64>::new(&params, &options).unwrap(),
        MixedPlan::new(&params, &options).unwrap(),
    );
    let tall = PlanOf::<f64>::new(&Params::new(1, 180, 9), &options.constrain("parallel.rows", 2))
        .unwrap();
    let matrices =
        Vec::from_iter(normal(&mut Rng::with_seed(0), 20 * 81).into_iter().map(f64::from));
    // These factors are of no use, so the mixed run falls back.
    let (factors, mut pivots, mut sides) = (vec![1.0; 20 * 81], vec![8; 180], matrices.clone());
    let mut scratch = vec![0; fused.scratch_bytes() + mixed.scratch_bytes() + tall.scratch_bytes()];
    let (result, usage) = measure(|| {
        let (context, shape) = (&mut Context::new(&mut scratch), [20, 9, 9]);
        let (matrices, factors) = (View::new(&matrices, shape)?, View::new(&factors, shape)?);
        fused.invert(
            matrices,
            ViewMut::new(&mut sides, shape)?,
            &mut [SolveStatus::Ok; 20],
            context,
        )?;
        mixed.run(
            matrices,
            factors,
            &pivots,
            ViewMut::new(&mut sides, shape)?,
            &mut [Refinement::default(); 20],
            context,
        )?;
        let mut status = [Status::default()];
        tall.run_in_place(
            OutputsOf::new(ViewMut::new(&mut sides, [1, 180, 9])?, &mut pivots[..9], &mut status),
            context,
        )
    });
    assert_eq!((result, usage.calls), (Ok(()), 0));
}

#[test]
fn refused_memory_is_an_error() {
    let one = [1.0f32];
    for (order, cap) in [(1000, 1 << 20), (1000, 6 << 20), (20_000, 1 << 20)] {
        let matrix = View::strided(&one, [order; 2], [0, 0]).unwrap();
        let result = with_cap(cap, || lu::factor(matrix, Pivoting::Partial, &Options::new()));
        assert!(matches!(result, Err(Error::Allocation { .. })));
    }
}

#[test]
fn sizes_past_the_limits_are_refused_at_once() {
    for [batch, rows, columns] in [
        [1, MAX_EXTENT + 1, 1],
        [1, 1, usize::MAX],
        [usize::MAX, 2, 2],
        [1 << 20, MAX_EXTENT, MAX_EXTENT],
    ] {
        with_cap(1 << 16, || {
            assert!(matches!(
                Plan::new(&Params::new(batch, rows, columns), &Options::new()),
                Err(Error::Argument(_))
            ));
            assert!(matches!(
                SolvePlan::new(&SolveParams::new(batch, rows, columns), &Options::new()),
                Err(Error::Argument(_))
            ));
        });
    }
}

#[test]
fn small_jobs_stay_on_one_thread_and_small_matrices_go_one_per_lane() {
    let text = |batch, order| {
        Plan::new(&Params::new(batch, order, order), &Options::new().threads(2))
            .unwrap()
            .to_string()
    };
    assert!(text(1, 96).contains("threads: 1,") && text(100, 4).contains("threads: 1,"));
    assert!(text(1, 1024).contains("threads: 2,") && text(10_000, 8).contains("threads: 2,"));
    assert!(text(10_000, 8).contains("lanes") && text(1, 32).contains("blocked"));
}

#[test]
#[cfg(target_pointer_width = "64")]
fn plans_keep_to_the_default_memory_target() {
    let (options, matrix) = (Options::new().threads(8), 64 << 20);
    let bytes = |order| Plan::new(&Params::new(8, order, order), &options).unwrap().scratch_bytes();
    assert!((matrix..=256 << 20).contains(&bytes(4096)));
    // Where no plan is within it, one working copy is the least.
    assert!((16 * matrix..17 * matrix).contains(&bytes(16_384)));
    let solve = SolvePlan::new(&SolveParams::new(1, 20_000, 8192), &options).unwrap();
    assert!(solve.scratch_bytes() <= 256 << 20, "{solve}");
}
