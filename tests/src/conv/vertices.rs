//! Each vertex alone, with arbitrary shapes, strides and workers.

use std::array;

use arbitrary::{Result, Unstructured};
use tilekit::codelets::Worker;
use tilekit::codelets::conv::{Depthwise, Direct, PANEL_GRAIN, Rearrange, Reduce, Spatial, Start};
use tilekit::{ElementType, Floats, View};

use super::operation::{rounded, signs};
use crate::cases::{self, Rng};
use crate::tensor::{Tensor, arbitrary_strides};

/// Extents of mostly one, of which one or two may be as long as `most`.
fn extents<const N: usize>(u: &mut Unstructured, most: [usize; 2]) -> Result<[usize; N]> {
    let mut shape = [1; N];
    for most in [3, most[1], most[0]] {
        shape[u.choose_index(N)?] = if u.ratio(1, 60)? { 0 } else { u.int_in_range(1..=most)? };
    }
    Ok(shape)
}

fn indices<const N: usize>(shape: [usize; N]) -> impl Iterator<Item = [usize; N]> + Clone {
    (0..shape.iter().product()).map(move |mut rest: usize| {
        let mut index = [0; N];
        for axis in (0..N).rev() {
            (index[axis], rest) = (rest % shape[axis], rest / shape[axis]);
        }
        index
    })
}

/// Small whole numbers behind strides that overlap, in a buffer without slack.
struct Overlapping<const N: usize>(Vec<f32>, [usize; N], [usize; N]);

impl<const N: usize> Overlapping<N> {
    fn new(u: &mut Unstructured, rng: &mut Rng, shape: [usize; N], dense: usize) -> Result<Self> {
        let mut strides = [1; N];
        for stride in &mut strides {
            *stride = *u.choose(&[1, 0, 2, 3, 16, 17])?;
        }
        strides[dense] = 1;
        let len =
            1 + (0..N).map(|axis| shape[axis].saturating_sub(1) * strides[axis]).sum::<usize>();
        Ok(Self((0..len).map(|_| rng.i8(-3..=3).into()).collect(), shape, strides))
    }

    fn view(&self) -> View<'_, f32, N> {
        View::strided(&self.0, self.1, self.2).unwrap()
    }
}

fn workers(u: &mut Unstructured) -> Result<impl Iterator<Item = Worker> + use<>> {
    Ok(Worker::all(u.int_in_range(1..=5)?))
}

#[derive(Clone, Copy, PartialEq)]
enum Product {
    Direct,
    Depthwise,
    Spatial,
}

/// The product vertices give the exact sums of whole numbers, and write nothing else.
pub fn check_product(u: &mut Unstructured) -> Result<()> {
    let (level, mut rng) = (cases::level(u)?, cases::rng(u)?);
    let vertex = *u.choose(&[Product::Direct, Product::Depthwise, Product::Spatial])?;
    let (lanewise, spatial) = (vertex == Product::Depthwise, vertex == Product::Spatial);
    let [rows, depth, columns] = *u.choose(if spatial {
        &[[3, 5, 20], [5, 9, 5], [40, 2, 3], [1, 320, 3]]
    } else {
        &[[9, 5, 80], [15, 9, 20], [150, 2, 18], [3, 320, 18]]
    })?;
    let ([r0, r1, r2, r3], [d0, d1, d2, d3]) = (extents(u, [rows, 2])?, extents(u, [depth, 1])?);
    let r3 = if spatial { r3 * PANEL_GRAIN } else { r3 };
    let (repeats, columns) = (u.int_in_range(1..=3)?, u.int_in_range(0..=columns)?);
    let width = PANEL_GRAIN * u.int_in_range(1..=4)?;
    let lanes = columns.max(1).next_multiple_of(PANEL_GRAIN);
    let source_shape = [repeats, r0, r1, r2, r3, d0, d1, d2, d3, if lanewise { lanes } else { 1 }];
    let source = Overlapping::new(u, &mut rng, source_shape, if spatial { 4 } else { 9 })?;
    let panels = Overlapping::new(
        u,
        &mut rng,
        [repeats, columns.div_ceil(width), d0, d1, d2, d3, width],
        6,
    )?;
    let bias = Overlapping::new(u, &mut rng, [repeats, columns], 1)?;
    let (source, panels, bias) = (source.view(), panels.view(), bias.view());
    let start = *u.choose(&[Start::Zero, Start::Bias(bias), Start::Sums])?;

    let shape = [repeats, r0, r1, r2, r3, columns];
    let order = if spatial { [0, 1, 2, 3, 5, 4] } else { [0, 1, 2, 3, 4, 5] };
    let strides = arbitrary_strides(u, order.map(|axis| shape[axis]), true)?;
    let blank = Tensor::poisoned(ElementType::F32, shape, order.map(|axis| strides[axis]));
    let old = signs(&mut rng, shape.iter().product());
    let mut sums =
        if matches!(start, Start::Sums) { blank.clone().holding(&old) } else { blank.clone() };
    for worker in workers(u)? {
        let sums = sums.view_mut().downcast().unwrap();
        let plain = source.index_axis(9, 0);
        match vertex {
            Product::Direct => Direct::new(plain, panels, start, sums).unwrap().run(level, worker),
            Product::Depthwise => {
                Depthwise::new(source, panels, start, sums).unwrap().run(level, worker)
            }
            Product::Spatial => {
                Spatial::new(plain, panels, start, sums).unwrap().run(level, worker)
            }
        }
    }
    let terms: Vec<_> = indices([d0, d1, d2, d3]).collect();
    let expected = indices(shape).zip(old).map(|([g, r0, r1, r2, r3, c], old)| {
        let first = match start {
            Start::Bias(bias) => bias[[g, c]],
            Start::Sums => old,
            _ => 0.0,
        };
        terms.iter().fold(first, |sum, &[d0, d1, d2, d3]| {
            let factor = source[[g, r0, r1, r2, r3, d0, d1, d2, d3, if lanewise { c } else { 0 }]];
            sum + factor * panels[[g, c / width, d0, d1, d2, d3, c % width]]
        })
    });
    assert!(
        sums.bytes() == blank.holding(&expected.collect::<Vec<_>>()).bytes(),
        "{source:?} {panels:?} on {level}"
    );
    Ok(())
}

/// `Rearrange` rounds every element into its place, and writes nothing else.
pub fn check_rearrange(u: &mut Unstructured) -> Result<()> {
    let (level, mut rng, shape) = (cases::level(u)?, cases::rng(u)?, extents::<4>(u, [50, 40])?);
    let mut types = [ElementType::F32; 2];
    types[u.choose_index(2)?] = cases::element_type(u)?;
    let mut values = cases::normal(&mut rng, shape.iter().product());
    cases::plant_special_values(u, &mut values, 4)?;
    let source =
        Tensor::poisoned(types[0], shape, arbitrary_strides(u, shape, false)?).holding(&values);
    let mut from: Floats<4> = source.view();
    if u.ratio(1, 4)? && !from.is_empty() {
        from = from.slice(u.choose_index(4)?, 0..1).broadcast(shape);
    }
    let flip = u.arbitrary::<[u8; 4]>()?.map(|byte| byte > 200);
    let blank = Tensor::poisoned(types[1], shape, arbitrary_strides(u, shape, false)?);
    let mut to = blank.clone();
    for worker in workers(u)? {
        Rearrange::new(from, to.view_mut(), flip).unwrap().run(level, worker);
    }
    let found = to.values();
    for (index, found) in indices(shape).zip(&found) {
        let mirrored = array::from_fn(|i| if flip[i] { shape[i] - 1 - index[i] } else { index[i] });
        let expected = rounded(from.get(mirrored).into(), types[1]);
        let same = found.to_bits() == expected.to_bits() || (found.is_nan() && expected.is_nan());
        assert!(
            same,
            "{index:?} is {found}, not {expected}: {from:?} to {:?} on {level}",
            to.view()
        );
    }
    let zeros = vec![0.0; found.len()];
    assert!(to.holding(&zeros).bytes() == blank.holding(&zeros).bytes(), "a gap was written");
    Ok(())
}

/// `Reduce` adds in order, so it gives the bits of a plain loop.
pub fn check_reduce(u: &mut Unstructured) -> Result<()> {
    let (level, mut rng) = (cases::level(u)?, cases::rng(u)?);
    let most = *u.choose(&[40, 40, 5000])?;
    let (rows, len, gap) =
        (u.int_in_range(0..=4)?, u.int_in_range(0..=most)?, u.int_in_range(0..=3)?);
    let partials = cases::normal(&mut rng, rows * (len + gap));
    let partials = View::strided(&partials, [rows, len], [len + gap, 1]).unwrap();
    let mut total = cases::normal(&mut rng, len);
    let expected: Vec<_> = (0..len)
        .map(|at| (0..rows).fold(total[at], |sum, row| sum + partials[[row, at]]))
        .collect();
    workers(u)?.for_each(|worker| Reduce::new(partials, &mut total).unwrap().run(level, worker));
    assert_eq!(total, expected);
    Ok(())
}
