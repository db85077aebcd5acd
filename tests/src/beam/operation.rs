//! Checks of planned runs and of the planner.

use arbitrary::{Result, Unstructured};
use tilekit::beam::{
    self, Batch, Config, Decoded, Input, Outputs, Params, Plan, Scorer, Status, Summary, Token,
};
use tilekit::{Context, Options, View};

use super::case::{self, assert_matches, assert_score};
use super::reference;
use super::scorer::Noise;
use crate::tensor::{Tensor, arbitrary_strides};
use crate::{cases, runs};

/// A failure at a frame that no test reaches, to fill outputs with.
pub fn stale_status() -> Status {
    let scores = View::new(&[f32::NAN], [1, 1]).unwrap();
    let mut status = beam::decode(scores, &Config::new(1), None, &Options::new()).unwrap().status;
    if let Status::NotFinite { frame, .. } = &mut status {
        *frame = usize::MAX;
    }
    status
}

/// Runs a plan into outputs that are full of nonsense, and checks that it overwrites them all.
pub fn run(
    plan: &Plan,
    batch: Batch,
    scorer: Option<&dyn Scorer>,
    context: &mut Context,
) -> Vec<Decoded> {
    let top = plan.params().config.top;
    let (mut token, mut summary) = (Token::default(), Summary::default());
    (token.id, summary.length) = (u32::MAX, usize::MAX);
    let mut tokens = vec![token; batch.tokens_len(top)];
    let mut summaries = vec![summary; batch.items() * top];
    let mut statuses = vec![stale_status(); batch.items()];
    let mut outputs = Outputs::new(&mut tokens, &mut summaries, &mut statuses);
    plan.run(&batch, scorer, &mut outputs, context).unwrap();
    let decoded = outputs.to_decoded(&batch).unwrap();
    assert!(!tokens.contains(&token) && !summaries.contains(&summary));
    decoded
}

/// Any plan, on any executor, against the default plan and the reference.
pub fn check(u: &mut Unstructured) -> Result<()> {
    compare(u).map(drop)
}

/// As [`check`], and says for each utterance whether all of it could be compared.
pub fn compare(u: &mut Unstructured) -> Result<Vec<bool>> {
    let plan: Plan = u.arbitrary()?;
    let &Params { batch: most, frames: max_frames, classes, config, scorer: has_scorer, .. } =
        plan.params();
    let noise = Noise(u.arbitrary()?);
    let scorer = has_scorer.then_some(&noise as &dyn Scorer);
    let items = most - usize::from(most > 0 && u.ratio(1, 5)?);
    let shape = [items, max_frames, classes];
    let mut values = case::scores(u, items * max_frames, classes, &config)?;
    let mut lengths = Vec::new();
    for item in 0..items {
        lengths.push(max_frames - u.int_in_range(0..=max_frames)? * u.int_in_range(0..=1)?);
        values[item * max_frames * classes..][lengths[item] * classes..max_frames * classes]
            .fill(f32::NAN);
    }
    let dense_rows = u.ratio(3, 4)?;
    let strides = arbitrary_strides(u, shape, dense_rows)?;
    let tensor = Tensor::poisoned(cases::element_type(u)?, shape, strides).holding(&values);
    let batch = Batch::Padded(tensor.view().permute([1, 0, 2]), &lengths);

    let decoded =
        runs::serially(plan.scratch_bytes(), |context| run(&plan, batch, scorer, context));
    let shuffled = runs::shuffled(plan.scratch_bytes(), 2, u.arbitrary()?, |context| {
        run(&plan, batch, scorer, context)
    });
    assert_eq!(decoded, shuffled);
    let options = Options::new().level(plan.level());
    assert_eq!(decoded, beam::decode_batch(&batch, &config, scorer, &options).unwrap());

    let rows = case::rows(&tensor.values(), classes);
    let frames = |item: usize| &rows[item * max_frames..][..lengths[item]];
    Ok((0..items)
        .map(|item| assert_matches(&decoded[item], frames(item), &config, scorer))
        .collect())
}

/// A beam wide enough for every prefix, against the sum over all paths.
pub fn check_enumeration(u: &mut Unstructured) -> Result<()> {
    let (frames, classes) = (u.int_in_range(0..=5)?, u.int_in_range(1..=4)?);
    let config = Config::new(400).top(400).blank(u.choose_index(classes)?);
    let mut values = case::scores(u, frames, classes, &config)?;
    values
        .iter_mut()
        .filter(|value| {
            value.is_nan() || value.abs() > 1e4 || config.input == Input::Probs && **value < 0.0
        })
        .for_each(|value| *value = if config.input == Input::Probs { 0.1 } else { -9.0 });
    let rows = case::rows(&values, classes);
    let expected = reference::enumerate(&rows, &config);

    let scores = [View::new(&values, [frames, classes]).unwrap().into()];
    let options = Options::new().level(cases::level(u)?);
    let decoded = beam::decode_batch(&Batch::List(&scores), &config, None, &options).unwrap();
    assert_eq!(decoded[0].hypotheses.len(), expected.len());
    for hypothesis in &decoded[0].hypotheses {
        assert_score(hypothesis.score, expected[&hypothesis.ids().collect::<Vec<_>>()]);
    }
    Ok(())
}

/// Any parameters and options give an error, or a plan that keeps its promises.
pub fn check_planner(u: &mut Unstructured) -> Result<()> {
    let size = |u: &mut Unstructured| match u.int_in_range(0..=5)? {
        0 => Ok(usize::MAX >> u.int_in_range(0..=usize::BITS - 1)?),
        1 => u.int_in_range(0..=2),
        _ => u.int_in_range(1..=3000),
    };
    let mut config = Config::new(size(u)?);
    if u.ratio(1, 4)? {
        config = config.top(size(u)?).blank(size(u)?);
        config.pruning = config
            .pruning
            .min_probability(u.arbitrary()?)
            .top_classes(size(u)?)
            .margin(u.arbitrary()?);
    }
    let params = Params::new([size(u)?, size(u)?, size(u)?], config).scorer(u.arbitrary()?);
    let mut options = Options::new().threads(size(u)?);
    options.memory_limit = u.ratio(1, 3)?.then_some(size(u)?.saturating_mul(10_000));
    for field in ["parallel.batch", "threads", "serial.classes", "serial.beams", "rank.surplus"] {
        if u.ratio(1, 8)? {
            options = options.constrain(field, size(u)?);
        }
    }
    if let Ok(plan) = Plan::new(&params, &options) {
        assert!(plan.scratch_bytes() <= options.memory_limit.unwrap_or(isize::MAX as usize));
        assert_eq!(
            plan.estimate().memory.iter().map(|part| part.1).sum::<usize>(),
            plan.scratch_bytes()
        );
        assert_eq!(Plan::new(&params, &options).as_ref(), Ok(&plan));
        assert!(format!("{plan}{}{}", plan.estimate(), plan.program()).contains("threads = "));
    }
    Ok(())
}
