use tilekit::codelets::conv::*;
use tilekit::codelets::{Split, Worker};
use tilekit::{Level, View, ViewMut};

use crate::{bits, check_shares, poison, random};

#[test]
fn products_by_rows_and_by_repeats() {
    let (values, columns) = (random(1, 20_000), 19);
    for [repeats, rows] in [[2, 31], [40, 1]] {
        let source = [repeats, 1, 1, rows, 16, 1, 1, 2, 3, 32];
        let source = View::strided(&values, source, [70, 0, 0, 40, 1, 0, 0, 9, 2, 1]).unwrap();
        let panels = View::new(&values[..repeats * 192], [repeats, 2, 1, 1, 2, 3, 16]).unwrap();
        let start =
            Start::Bias(View::new(&values[..repeats * columns], [repeats, columns]).unwrap());
        for vertex in ["direct", "depthwise", "spatial"] {
            check_shares(&|trial| {
                let (mut sums, plain) =
                    (poison(repeats * rows * 16 * columns), source.index_axis(9, 0));
                if vertex == "spatial" {
                    let view = ViewMut::new(&mut sums, [repeats, 1, 1, rows, columns, 16]).unwrap();
                    trial.apply(
                        Spatial::new(plain, panels, start, view.permute([0, 1, 2, 3, 5, 4]))
                            .unwrap(),
                        Spatial::run,
                    );
                    return bits(&[&sums]);
                }
                let view = ViewMut::new(&mut sums, [repeats, 1, 1, rows, 16, columns]).unwrap();
                if vertex == "direct" {
                    trial.apply(Direct::new(plain, panels, start, view).unwrap(), Direct::run);
                } else {
                    trial.apply(
                        Depthwise::new(source, panels, start, view).unwrap(),
                        Depthwise::run,
                    );
                }
                bits(&[&sums])
            });
        }
    }
}

#[test]
fn a_part_that_counts_vectors_refuses_another_width() {
    let values = [1.0; 256];
    for (cut, run) in
        Level::available().flat_map(|cut| Level::available().map(move |run| (cut, run)))
    {
        let outcome = std::panic::catch_unwind(|| {
            let mut sums = [0.0; 256];
            let source = View::new(&values, [1, 1, 1, 1, 256, 1, 1, 1, 1]).unwrap();
            let panels = View::new(&values[..16], [1, 1, 1, 1, 1, 1, 16]).unwrap();
            let view = ViewMut::new(&mut sums, [1, 1, 1, 1, 256, 1]).unwrap();
            let vertex = Spatial::new(source, panels, Start::Sums, view).unwrap();
            for part in vertex.split(cut, 2).unwrap() {
                part.into_vertex().run(run, Worker::WHOLE);
            }
            sums
        });
        assert_eq!(outcome.ok(), (cut.lanes() == run.lanes()).then_some(values));
    }
}

#[test]
fn rearrange_along_any_axis() {
    for shape in [[330, 3, 4], [2, 61, 5], [2, 3, 410]] {
        let values = random(2, shape.iter().product());
        let from = View::new(&values, [shape[2], shape[1], shape[0]]).unwrap().permute([2, 1, 0]);
        for (from, flip) in [
            (View::new(&values, shape).unwrap(), false),
            (View::new(&values, shape).unwrap(), true),
            (from, true),
        ] {
            check_shares(&|trial| {
                let mut to = poison(values.len());
                let vertex = Rearrange::new(
                    from.into(),
                    ViewMut::new(&mut to, shape).unwrap().into(),
                    [flip; 3],
                );
                trial.apply(vertex.unwrap(), Rearrange::run);
                bits(&[&to])
            });
        }
    }
}

#[test]
fn sliding() {
    let (values, slide) = (random(5, 20 * 60 * 19), Slide::new(-1, 1, 1).unwrap());
    let (source, panels) = (
        View::new(&values, [1, 1, 20, 60, 1, 19]).unwrap(),
        View::new(&values[..288], [1, 2, 1, 1, 3, 3, 16]).unwrap(),
    );
    check_shares(&|trial| {
        let (mut sums, slides) =
            (poison(values.len()), [Slide::new(0, 1, 1).unwrap(), slide, slide]);
        let view = ViewMut::new(&mut sums, [1, 1, 1, 20, 60, 19]).unwrap();
        trial.apply(Sliding::new(source, slides, panels, Start::Zero, view).unwrap(), Sliding::run);
        bits(&[&sums])
    });
}

#[test]
fn the_winograd_transforms() {
    let (tiles, shape) = ([WinogradTile::Two, WinogradTile::Four], [1, 24, 1, 1, 5, 6, 16]);
    let values = random(6, shape.iter().product());
    check_shares(&|trial| {
        let (mut points, slides) =
            (poison(values.len()), [1, 2, 4].map(|step| Slide::new(0, step, 1).unwrap()));
        let source = View::new(&values[..11 * 25 * 16], [1, 1, 11, 25, 1, 16]).unwrap();
        let vertex =
            WinogradInput::new(source, slides, tiles, ViewMut::new(&mut points, shape).unwrap());
        trial.apply(vertex.unwrap(), WinogradInput::run);
        bits(&[&points])
    });
    check_shares(&|trial| {
        let mut sums = poison(10 * 23 * 13);
        let view = ViewMut::new(&mut sums, [1, 1, 1, 10, 23, 13]).unwrap();
        let vertex =
            WinogradOutput::new(View::new(&values, shape).unwrap(), tiles, Start::Zero, view);
        trial.apply(vertex.unwrap(), WinogradOutput::run);
        bits(&[&sums])
    });
    check_shares(&|trial| {
        let mut weights = values.clone();
        let view = ViewMut::new(&mut weights, [1, 24, 480]).unwrap();
        trial.apply(WinogradWeights::new(view, tiles).unwrap(), WinogradWeights::run);
        bits(&[&weights])
    });
}

#[test]
fn activate() {
    check_shares(&|trial| {
        let mut values = [-1.0; 411];
        trial.apply(Activate::new(&mut values, Activation::RELU).unwrap(), Activate::run);
        bits(&[&values])
    });
}

#[test]
fn reduce() {
    let partials = random(3, 3 * 411);
    check_shares(&|trial| {
        let mut total = random(4, 411);
        trial.apply(
            Reduce::new(View::new(&partials, [3, 411]).unwrap(), &mut total).unwrap(),
            Reduce::run,
        );
        bits(&[&total])
    });
}
