//! The CTC vertices called directly, each on buffers of exactly the size that it asks for.

use std::ops::ControlFlow;

use arbitrary::{Result, Unstructured};
use tilekit::codelets::Worker;
use tilekit::codelets::ctc::*;
use tilekit::ctc::{Job, Params};
use tilekit::{ElementType, Level};

use super::{Case, reference};
use crate::cases;
use crate::guard::{ENDS, End, Guarded};
use crate::tensor::{Tensor, rounding_error};

fn dirty(words: usize, end: End) -> Guarded<f32> {
    Guarded::filled(words, f32::NAN, end)
}

/// Chains the vertices by hand over two blocks of pairs, with any number of workers, and compares
/// the log-softmax, the loss, the gradient and the exact lattice with the reference.
pub fn check_vertices(u: &mut Unstructured) -> Result<()> {
    let shape = [u.int_in_range(0..=40)?, 1, u.int_in_range(1..=70)?];
    let params = Params::new(Job::Loss, shape, u.int_in_range(0..=35)?);
    let mut case = Case::arbitrary(u, &params)?;
    if case.input_lengths.is_empty() {
        return Ok(());
    }
    let (level, end, workers) =
        (cases::level(u)?, *u.choose(&ENDS)?, Worker::all(u.int_in_range(1..=5)?));
    let (exact, labels, blank) = (case.frames(0), Guarded::new(case.target(0), end), case.blank);
    let scores = case.scores.view().index_axis::<2>(1, 0).slice(0, 0..exact.len());
    let [frames, classes] = scores.shape();

    let (mut peaks, mut sums, mut temp) =
        (dirty(frames, end), dirty(frames, end), dirty(softmax_len(classes), end));
    let mut log_probs = Tensor::dense(cases::element_type(u)?, [frames, classes]);
    let mut softmax = LogSoftmax::new(scores, &mut peaks, Some(&mut sums), &mut temp)
        .unwrap()
        .with_log_probabilities(log_probs.view_mut())
        .unwrap();
    workers.clone().for_each(|worker| softmax.run(level, worker));
    let is_bad = exact.iter().flatten().any(|score| score.is_nan() || *score == f64::INFINITY);
    assert_eq!(peaks.iter().any(|peak| peak.is_nan()), is_bad);
    // Without an output, few classes go through the lanes the other way.
    let (mut bare_peaks, mut bare_sums) = (dirty(frames, end), dirty(frames, end));
    let mut bare =
        LogSoftmax::new(scores, &mut bare_peaks, Some(&mut bare_sums), &mut temp).unwrap();
    workers.clone().for_each(|worker| bare.run(level, worker));
    for (frame, scores) in exact.iter().enumerate() {
        let (peak, sum) = (bare_peaks[frame], f64::from(bare_sums[frame]));
        assert!(peak == peaks[frame] || peak.is_nan() && peaks[frame].is_nan());
        let terms = scores.iter().map(|score| (score - f64::from(peak)).exp());
        let expected = if peak.is_finite() { terms.sum() } else { 0.0 };
        assert!((sum - expected).abs() <= 5e-7 * expected, "{sum} for {expected}");
    }
    if is_bad || peaks.contains(&f32::NEG_INFINITY) {
        return Ok(());
    }
    for (found, expected) in
        log_probs.values().into_iter().zip(reference::log_softmax(&exact).concat())
    {
        let bound = 1e-6
            + 3e-7 * expected.abs()
            + rounding_error(log_probs.view().element_type(), expected);
        assert!(
            (found - expected).abs() <= bound || found == f64::NEG_INFINITY && expected < -65504.0,
            "{found} for {expected}"
        );
    }

    let mut emissions = dirty(emissions_len(frames, classes), end);
    let mut vertex = Emissions::new(scores, None, &peaks, &mut emissions).unwrap();
    workers.clone().for_each(|worker| vertex.run(level, worker));
    let cut = u.int_in_range(0..=labels.len())?;
    let spans: Vec<_> =
        [0..cut, cut..labels.len() + 1].into_iter().filter(|pairs| !pairs.is_empty()).collect();
    let blocks: Vec<_> = spans
        .iter()
        .map(|pairs| {
            (Block::new(frames, &labels, pairs.clone(), classes, blank).unwrap(), pairs.len())
        })
        .collect();
    let first_rows = |direction| {
        let mut rows: Vec<_> =
            blocks.iter().map(|&(_, pairs)| dirty(row_len(pairs), end)).collect();
        blocks
            .iter()
            .zip(&mut rows)
            .for_each(|((block, _), row)| block.start_row(level, direction, row).unwrap());
        rows
    };
    let sweep_all = |direction, rows: &mut [Guarded<f32>], run: &mut dyn FnMut(usize, Sweep)| {
        let mut column = dirty(column_len(frames), end);
        clear_column(&mut column);
        for rank in 0..blocks.len() {
            let index =
                if direction == Direction::Forward { rank } else { blocks.len() - 1 - rank };
            let mut temp = dirty(sweep_len(blocks[index].1), end);
            run(
                index,
                Sweep::new(
                    blocks[index].0,
                    &emissions,
                    &mut rows[index],
                    Some(&mut column),
                    &mut temp,
                )
                .unwrap(),
            );
        }
    };

    let forward = u.arbitrary()?;
    let (first, second) = if forward {
        (Direction::Forward, Direction::Backward)
    } else {
        (Direction::Backward, Direction::Forward)
    };
    let (mut done, mut rest) = (first_rows(first), first_rows(second));
    let mut tables: Vec<_> =
        blocks.iter().map(|&(_, pairs)| dirty(table_len(frames, pairs), end)).collect();
    sweep_all(first, &mut done, &mut |index, sweep| {
        if forward {
            let mut vertex = Alpha::new(sweep, Some(&mut tables[index])).unwrap();
            workers.clone().for_each(|worker| vertex.run(level, worker));
        } else {
            let mut vertex = Beta::new(sweep, Some(&mut tables[index])).unwrap();
            workers.clone().for_each(|worker| vertex.run(level, worker));
        }
    });
    let (mut meeting, (alpha, beta)) =
        (Meeting::new(), if forward { (&done, &rest) } else { (&rest, &done) });
    (0..blocks.len()).for_each(|index| {
        meeting.add(level, blocks[index].0, &alpha[index], &beta[index]).unwrap()
    });

    let mut results = case.outputs();
    let mut output = results.gradient.view_mut().index_axis::<2>(1, 0);
    output.fill(0.0);
    let output = output.slice(0, 0..frames);
    let loss = match meeting.total().filter(|_| u.ratio(4, 5).unwrap_or(true)) {
        Some(total) => {
            let mut by_state = Guarded::filled(posteriors_len(frames, labels.len() + 1), 0.0, end);
            sweep_all(second, &mut rest, &mut |index, sweep| {
                let posteriors = Posteriors::by_state(total, &mut by_state);
                if forward {
                    GradGivenAlpha::new(sweep, &tables[index], posteriors)
                        .unwrap()
                        .run(level, Worker::WHOLE);
                } else {
                    GradGivenBeta::new(sweep, &tables[index], posteriors)
                        .unwrap()
                        .run(level, Worker::WHOLE);
                }
            });
            let mut by_class = Guarded::filled(posteriors_len(frames, classes), 0.0, end);
            let mut reduce =
                ReduceStates::new(frames, &labels, blank, &by_state, classes, &mut by_class)
                    .unwrap();
            workers.clone().for_each(|worker| reduce.run(level, worker));
            let mut gradient =
                Gradient::new(output, None, blank, &emissions, &mut by_class, Some(&sums), 1.0)
                    .unwrap();
            workers.for_each(|worker| gradient.run(level, worker));
            sum_of_logs(&sums) - total.ln()
        }
        None => {
            let mut temp = dirty(exact_len(frames, labels.len(), classes), end);
            let mut exact =
                Exact::new(scores, &labels, blank, &mut temp, &|| ControlFlow::Continue(()))
                    .unwrap();
            exact
                .loss(tilekit::ctc::Input::Logits, Some(output), 1.0)
                .unwrap()
                .continue_value()
                .unwrap()
        }
    };
    results.values[0] = loss.max(0.0) as f32;
    results.status[0] = match results.values[0] {
        _ if loss == f64::INFINITY => tilekit::ctc::Status::NoAlignment,
        f32::INFINITY => tilekit::ctc::Status::Overflow,
        _ => tilekit::ctc::Status::Ok,
    };
    (case.log_probs, case.zero_infinity, case.reduction) =
        (false, false, tilekit::ctc::Reduction::None);
    case.verify(Job::Gradient, &results);
    Ok(())
}

/// Gives the vertices noise for contents, and sometimes a buffer that is a word short or a label out
/// of range. Exactly those are refused, and the rest run without touching a guard page.
pub fn check_garbage(u: &mut Unstructured) -> Result<()> {
    let [frames, classes, length] =
        [u.int_in_range(1..=40)?, u.int_in_range(1..=40)?, u.int_in_range(1..=40)?];
    let (level, end, mut rng, fault): (Level, _, _, usize) =
        (cases::level(u)?, *u.choose(&ENDS)?, cases::rng(u)?, u.int_in_range(0..=15)?);
    let mut labels: Vec<u32> = (0..length).map(|_| rng.u32(..classes as u32)).collect();
    let start = u.int_in_range(0..=length - 1)?;
    let pairs = start..u.int_in_range(start + 1..=length + 1)?;
    if fault == 0 {
        labels[start] = classes as u32;
    }
    let mut noise = |words: usize, number: usize| {
        Guarded::new(
            &(0..words - usize::from(fault == number))
                .map(|_| f32::from_bits(rng.u32(..)))
                .collect::<Vec<_>>(),
            end,
        )
    };
    let (width, vertex) = (pairs.len(), u.int_in_range(0..=5)?);
    let (emissions, mut row, mut column) = (
        noise(emissions_len(frames, classes), 1),
        noise(row_len(width), 2),
        noise(column_len(frames), 3),
    );
    let (mut temp, mut table) = (
        noise(sweep_len(width), 4),
        noise(if vertex < 4 { table_len } else { choices_len }(frames, width), 5),
    );
    let (mut sums, total) =
        (noise(posteriors_len(frames, classes), 6), bytemuck::cast(u.arbitrary::<[u64; 2]>()?));
    let mut cursor: Cursor =
        bytemuck::cast([u.int_in_range(0..=frames as u64)?, start as u64, u.int_in_range(0..=3)?]);
    let mut output = Tensor::dense(ElementType::F16, [frames, classes]);
    let mut path = Guarded::filled(frames, 0, end);

    let mut run = || {
        let block = Block::new(frames, &labels, pairs.clone(), classes, classes / 2)?;
        let sweep = Sweep::new(block, &emissions, &mut row, Some(&mut column), &mut temp)?;
        let posteriors = Posteriors::by_class(total, &mut sums);
        match vertex {
            0 => Alpha::new(sweep, Some(&mut table))?.run(level, Worker::WHOLE),
            1 => Beta::new(sweep, Some(&mut table))?.run(level, Worker::WHOLE),
            2 => GradGivenAlpha::new(sweep, &table, posteriors)?.run(level, Worker::WHOLE),
            3 => GradGivenBeta::new(sweep, &table, posteriors)?.run(level, Worker::WHOLE),
            4 => BestAlpha::new(sweep, Some(&mut table))?.run(level, Worker::WHOLE),
            _ => BestBeta::new(sweep, Some(&mut table))?.run(level, Worker::WHOLE),
        }
        let direction = [Direction::Forward, Direction::Backward][vertex % 2];
        Trace::new(block, direction, &table, 0, &mut cursor, &mut path)?.run(level, Worker::WHOLE);
        Gradient::new(output.view_mut(), None, 0, &emissions, &mut sums, None, 1.0)
            .map(|mut gradient| gradient.run(level, Worker::WHOLE))
    };
    assert_eq!(run().is_err(), fault <= 6, "fault {fault} in vertex {vertex}");
    Ok(())
}
