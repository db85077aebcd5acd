use tilekit::ViewMut;
use tilekit::codelets::encode::*;

use crate::{bits, check_shares, poison};

#[test]
fn one_hot_by_rows_and_by_classes() {
    for shape @ [rows, window, inner] in [[100, 7, 1], [1, 700, 1], [1, 500, 3], [40, 9, 2]] {
        let indices = Vec::from_iter((0..rows * inner).map(|at| (at * 331 + 400) % (window + 5)));
        let (indices, classes, rule) = (Indices::from(&indices[..]), window + 5, OutOfRange::Error);
        for is_custom in [false, true] {
            check_shares(&|trial| {
                let mut output = poison(rows * window * inner);
                let view = ViewMut::new(&mut output, shape).unwrap().into();
                if is_custom {
                    let vertex = EncodeOneHotCustomValues::new(
                        indices,
                        classes,
                        rule,
                        0.9.into(),
                        0.1.into(),
                        3,
                        view,
                    );
                    trial.apply(vertex.unwrap(), EncodeOneHotCustomValues::run);
                } else {
                    trial.apply(
                        EncodeOneHot::new(indices, classes, rule, 3, view).unwrap(),
                        EncodeOneHot::run,
                    );
                }
                bits(&[&output])
            });
        }
    }
}

#[test]
fn iota_across_regions() {
    let regions = [(3, 0, 0), (5, 320, 9), (325, 0, 1), (330, 7, 500), (400, 450, 2), (900, 0, 0)];
    let regions = regions.map(|(offset, len, position)| Region { offset, len, position });
    check_shares(&|trial| {
        let mut output = poison(900);
        let vertex = Iota::new(Sequence::new(0.5, 0.25), &regions, output.as_mut_slice().into());
        trial.apply(vertex.unwrap(), Iota::run);
        bits(&[&output])
    });
}
