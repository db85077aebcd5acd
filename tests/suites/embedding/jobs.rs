//! Every operation behind one interface, on random input.

use bytemuck::cast_slice;
use tilekit::conv::{self, Axis, Layout, PaddingMode, Pass};
use tilekit::encode::{IotaParams, IotaPlan, OneHotParams, OneHotPlan, ScalarType, Sequence};
use tilekit::hotword::Hotwords;
use tilekit::text::Vocabulary;
use tilekit::{Context, Options, Planned, Result, View, ViewMut, beam, ctc, lu};
use tilekit_tests::cases::{Rng, normal};

/// Gives the bits of the results.
type Run = dyn Fn(&mut Context) -> Result<Vec<u32>>;

pub struct Job {
    pub plan: Box<dyn Planned>,
    pub run: Box<Run>,
}

fn job<P: Planned + Clone + 'static>(
    plan: Result<P>,
    run: impl Fn(&P, &mut Context) -> Result<Vec<f32>> + 'static,
) -> Job {
    let plan = plan.unwrap();
    Job {
        plan: Box::new(plan.clone()),
        run: Box::new(move |context| Ok(cast_slice(&run(&plan, context)?).to_vec())),
    }
}

fn random(count: usize) -> Vec<f32> {
    let period = normal(&mut Rng::with_seed(1), count.min(100_003));
    period.iter().cycle().take(count).copied().collect()
}

fn ctc_job(
    kind: ctc::Job,
    shape: [usize; 3],
    labels: usize,
    mask: Option<f32>,
    options: &Options,
) -> Job {
    let ([frames, items, classes], mut scores) = (shape, random(shape.iter().product()));
    if let Some(mask) = mask {
        scores.iter_mut().skip(1).step_by(classes).for_each(|score| *score = mask);
    }
    let targets = Vec::from_iter((0..items * labels).map(|at| (1 + at % (classes - 1)) as u32));
    job(ctc::Plan::new(&ctc::Params::new(kind, shape, labels), options), move |plan, context| {
        let (input_lengths, target_lengths) = (vec![frames; items], vec![labels; items]);
        let batch = ctc::Batch::new(
            View::new(&scores, shape)?,
            &input_lengths,
            ctc::Targets::Concatenated(&targets),
            &target_lengths,
        );
        let (mut losses, mut statuses) = (vec![0.0; items], vec![ctc::Status::Ok; items]);
        let (mut values, plain) = (vec![0.0; scores.len()], ctc::LossOptions::new());
        if kind == ctc::Job::Alignment {
            let mut paths = vec![0; items * frames];
            let outputs = ctc::AlignmentOutputs::new(
                &mut paths,
                &mut values[..items * frames],
                &mut losses,
                &mut statuses,
            );
            plan.align(&batch, outputs, context)?;
        } else {
            plan.loss_and_gradient(
                &batch,
                &plain,
                &mut losses,
                &mut statuses,
                ViewMut::new(&mut values, shape)?,
                context,
            )?;
        }
        Ok([losses, values].concat())
    })
}

fn beam(shape: [usize; 3], width: usize, has_scorer: bool, options: &Options) -> Job {
    let ([frames, items, classes], scores) = (shape, random(shape.iter().product()));
    let letters = Vec::from_iter(('a'..).take(classes).map(String::from));
    let vocabulary = Vocabulary::new(letters.iter().zip(0..)).unwrap();
    let params = beam::Params::new(shape, beam::Config::new(width)).scorer(has_scorer);
    job(beam::Plan::new(&params, options), move |plan, context| {
        let (lengths, hotwords) = (vec![frames; items], Hotwords::new(&vocabulary, [("bc", 2.0)])?);
        let batch = beam::Batch::Padded(View::new(&scores, shape)?.into(), &lengths);
        let mut tokens = vec![beam::Token::default(); batch.tokens_len(1)];
        let (mut summaries, mut statuses) =
            (vec![beam::Summary::default(); items], vec![beam::Status::Ok; items]);
        let mut outputs = beam::Outputs::new(&mut tokens, &mut summaries, &mut statuses);
        plan.run(&batch, has_scorer.then_some(&hotwords), &mut outputs, context)?;
        Ok(summaries
            .iter()
            .map(|best| best.score as f32)
            .chain(tokens.iter().map(|token| token.id as f32))
            .collect())
    })
}

fn factor(params: lu::Params, options: &Options) -> Job {
    let values = random(params.shape().iter().product());
    job(lu::Plan::new(&params, options), move |plan, context| {
        let (mut factors, mut pivots) = (values.clone(), vec![0; params.batch * params.steps()]);
        let mut statuses = vec![lu::Status::default(); params.batch];
        plan.run_in_place(
            lu::Outputs::new(
                ViewMut::new(&mut factors, params.shape())?,
                &mut pivots,
                &mut statuses,
            ),
            context,
        )?;
        Ok(factors)
    })
}

fn solve(order: usize, columns: usize, options: &Options) -> Job {
    let mut factors = random(order * order);
    factors.iter_mut().for_each(|value| *value /= order as f32);
    factors.iter_mut().step_by(order + 1).for_each(|pivot| *pivot = 1.0);
    job(
        lu::SolvePlan::new(&lu::SolveParams::new(1, order, columns), options),
        move |plan, context| {
            let (mut sides, pivots) = (random(order * columns), Vec::from_iter(0..order as u32));
            plan.run(
                View::new(&factors, [1, order, order])?,
                &pivots,
                ViewMut::new(&mut sides, [1, order, columns])?,
                context,
            )?;
            Ok(sides)
        },
    )
}

fn doubles(count: usize) -> Vec<f64> {
    random(count).into_iter().map(f64::from).collect()
}

fn fused(batch: usize, order: usize, options: &Options) -> Job {
    let (matrices, shape) = (doubles(batch * order * order), [batch, order, order]);
    job(
        lu::FusedPlan::<f64>::new(&lu::SolveParams::new(batch, order, order), options),
        move |plan, context| {
            let (mut inverses, mut statuses) = (matrices.clone(), vec![lu::SolveStatus::Ok; batch]);
            plan.invert(
                View::new(&matrices, shape)?,
                ViewMut::new(&mut inverses, shape)?,
                &mut statuses,
                context,
            )?;
            Ok(cast_slice(&inverses).to_vec())
        },
    )
}

/// The factors are of no use, so it goes through a refinement and through all of a fallback.
fn mixed(order: usize, columns: usize, options: &Options) -> Job {
    let (matrix, mut factors, square) =
        (doubles(order * order), vec![0.0; order * order], [1, order, order]);
    factors.iter_mut().step_by(order + 1).for_each(|pivot| *pivot = 1.0);
    job(
        lu::MixedPlan::new(&lu::SolveParams::new(1, order, columns), options),
        move |plan, context| {
            let (mut sides, pivots) = (doubles(order * columns), Vec::from_iter(0..order as u32));
            let (matrix, factors, view) = (
                View::new(&matrix, square)?,
                View::new(&factors, square)?,
                ViewMut::new(&mut sides, [1, order, columns])?,
            );
            plan.run(matrix, factors, &pivots, view, &mut [lu::Refinement::default()], context)?;
            Ok(cast_slice(&sides).to_vec())
        },
    )
}

fn conv(params: conv::Params, options: &Options) -> Job {
    job(conv::Plan::new(&params.bias(true), options), |plan, context| {
        let params = plan.params();
        let shapes: [[usize; 4]; 3] =
            [params.input_dims()?, params.weight_dims()?, params.output_dims()?];
        let [mut input, mut weight, mut output] =
            shapes.map(|shape| random(shape.iter().product()));
        let mut bias = random(if params.pass == Pass::InputGrad {
            params.in_channels
        } else {
            params.out_channels
        });
        let [x, w, y] =
            [(&mut input, shapes[0]), (&mut weight, shapes[1]), (&mut output, shapes[2])]
                .map(|(values, shape)| ViewMut::new(values, shape).unwrap());
        match params.pass {
            Pass::Forward => {
                plan.forward(x.into_view(), w.into_view(), conv::bias(&bias), y, context)
            }
            Pass::InputGrad => {
                plan.input_grad(y.into_view(), w.into_view(), conv::bias(&bias), x, context)
            }
            _ => plan.weight_grad(
                x.into_view(),
                y.into_view(),
                w,
                conv::bias_mut(&mut bias),
                context,
            ),
        }?;
        Ok([input, weight, output, bias].concat())
    })
}

fn one_hot(rows: usize, classes: usize, options: &Options) -> Job {
    job(
        OneHotPlan::new(&OneHotParams::new(rows, classes, ScalarType::F32), options),
        move |plan, context| {
            let (indices, mut output) =
                (Vec::from_iter((0..rows).map(|row| row % classes)), vec![0f32; rows * classes]);
            plan.run(&indices[..], 1.0, 0.5, ViewMut::new(&mut output, [rows, classes])?, context)?;
            Ok(output)
        },
    )
}

fn iota(len: usize, options: &Options) -> Job {
    job(IotaPlan::new(&IotaParams::new(len, ScalarType::F32), options), move |plan, context| {
        let mut output = vec![0f32; len];
        plan.run(Sequence::new(0.0, 0.25), &mut output[..], context)?;
        Ok(output)
    })
}

const PASSES: [Pass; 3] = [Pass::Forward, Pass::InputGrad, Pass::WeightGrad];

/// Each way through each operation, with work enough for two threads where the options allow them.
pub fn small_jobs(options: &Options) -> Vec<Job> {
    let pin = |field, value: &str| options.clone().constrain(field, value);
    let mut jobs = vec![
        beam([100, 4, 20], 32, false, options),
        beam([100, 4, 20], 32, true, options),
        factor(lu::Params::new(900, 9, 9).growth(true), options),
        factor(lu::Params::new(1, 301, 301).growth(true), options),
        factor(lu::Params::new(2, 99, 99), &pin("padded", "false").constrain("block", 32)),
        factor(lu::Params::new(1, 99, 45).pivoting(lu::Pivoting::None), &pin("padded", "false")),
        factor(lu::Params::new(1, 900, 20), &pin("parallel.rows", "2")),
        factor(lu::Params::new(1, 11, 11), options),
        fused(900, 9, options),
        mixed(301, 70, &pin("parallel.rows", "2")),
        solve(200, 70, options),
        solve(200, 1, options),
        one_hot(300, 9, &pin("parallel.rows", "2")),
        iota(9000, &pin("parallel.elements", "2").constrain("bypass_cache", true)),
    ];
    for kind in [ctc::Job::Gradient, ctc::Job::Alignment] {
        jobs.push(ctc_job(kind, [150, 16, 30], 40, None, options));
        jobs.push(ctc_job(kind, [40, 1, 5], 9, Some(-1e30), options));
        jobs.push(ctc_job(
            kind,
            [150, 2, 70],
            40,
            None,
            &pin("parallel.time", "2")
                .constrain("parallel.alphabet", 2)
                .constrain("serial.label", 2),
        ));
    }
    for (layout, pass) in [Layout::ChannelsFirst, Layout::ChannelsLast]
        .into_iter()
        .flat_map(|layout| PASSES.map(|pass| (layout, pass)))
    {
        let layer =
            conv::Params::new(layout, 2, 72, 72, &[Axis::new(9, 3).stride(2); 2]).pass(pass);
        jobs.push(conv(layer.clone(), &pin("serial.in_channels", "2")));
        jobs.push(conv(layer.clone().groups(72), options));
        jobs.push(conv(layer.groups(24), options));
        // The input gradient of copies has the deepest calls.
        let axis = Axis::new(9, 3).padding(1, 1).padding_mode(PaddingMode::Reflect);
        let padded = conv::Params::new(layout, 2, 24, 72, &[axis; 2]).pass(pass).winograd(true);
        let methods: &[_] = if pass == Pass::WeightGrad {
            &["direct", "broadcast"]
        } else {
            &["direct", "spatial", "winograd4"]
        };
        jobs.extend(methods.iter().map(|method| conv(padded.clone(), &pin("method", method))));
    }
    jobs
}

/// Jobs with a tile that is long enough for a monitor to be called within it.
pub fn long_jobs() -> Vec<Job> {
    let options = &Options::new();
    let mut jobs = vec![
        ctc_job(ctc::Job::Gradient, [6000, 1, 30], 3000, None, options),
        ctc_job(ctc::Job::Alignment, [9000, 1, 30], 4000, None, options),
        ctc_job(ctc::Job::Gradient, [500, 1, 20_000], 9, None, options),
        beam([2000, 1, 40], 200, false, options),
        beam([30, 1, 5], 2, true, options),
        factor(lu::Params::new(3000, 40, 40), options),
        factor(lu::Params::new(1, 20_000, 40), options),
        factor(
            lu::Params::new(1, 20_000, 40).pivoting(lu::Pivoting::None),
            &options.clone().constrain("block", 16),
        ),
        factor(lu::Params::new(1, 20_000, 40), &options.clone().constrain("method", "blocked")),
        fused(2000, 30, options),
        mixed(900, 1, options),
        solve(600, 1, options),
        solve(900, 300, options),
        one_hot(3000, 4000, options),
        iota(12_000_000, options),
    ];
    for pass in PASSES {
        let layer = conv::Params::new(Layout::ChannelsLast, 1, 256, 256, &[Axis::new(28, 3); 2]);
        jobs.push(conv(layer.pass(pass), options));
    }
    jobs
}
