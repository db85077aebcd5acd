//! Each vertex alone, with arbitrary shapes, strides and workers.

use std::array;

use arbitrary::{Result, Unstructured};
use tilekit::codelets::Worker;
use tilekit::codelets::conv::{
    Activate, Activation, Addend, Depthwise, Direct, PANEL_GRAIN, Rearrange, Reduce, Slide,
    Sliding, Spatial, Start,
};
use tilekit::{ElementType, Floats, View};

use super::operation::{rounded, signs};
use super::reference::activate;
use crate::cases::{self, Rng};
use crate::guard::{ENDS, Guarded};
use crate::tensor::{Tensor, arbitrary_strides};

/// Extents of mostly one, of which one or two may be as long as `most`.
fn extents<const N: usize>(u: &mut Unstructured, most: [usize; 2]) -> Result<[usize; N]> {
    let mut shape = [1; N];
    for most in [3, most[1], most[0]] {
        shape[u.choose_index(N)?] = if u.ratio(1, 60)? { 0 } else { u.int_in_range(1..=most)? };
    }
    Ok(shape)
}

pub(super) fn indices<const N: usize>(
    shape: [usize; N],
) -> impl Iterator<Item = [usize; N]> + Clone {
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

pub(super) fn workers(u: &mut Unstructured) -> Result<impl Iterator<Item = Worker> + use<>> {
    Ok(Worker::all(u.int_in_range(1..=5)?))
}

/// One whose results on whole numbers are exact.
pub(super) fn activation(u: &mut Unstructured) -> Result<Activation> {
    let (clamp, leaky) =
        (Activation::Clamp { low: -2.0, high: 3.0 }, Activation::LeakyRelu { slope: 0.25 });
    u.choose(&[Activation::Identity, Activation::RELU, clamp, leaky]).copied()
}

/// What a vertex adds to its products, and its activation.
pub(super) struct Ending {
    /// Whether the bias counts, whether the old sums do, and whether a residual does.
    adds: [bool; 3],
    bias: Overlapping<2>,
    /// The old sums or the residual, which has their strides.
    addend: Vec<f32>,
    residual: Tensor<6>,
    pub activation: Activation,
}

impl Ending {
    pub fn arbitrary(u: &mut Unstructured, rng: &mut Rng, blank: &Tensor<6>) -> Result<Self> {
        let ([repeats, .., columns], kind) = (blank.view().shape(), u.int_in_range(0..=2)?);
        let addend = signs(rng, blank.view().len());
        Ok(Self {
            adds: [u.arbitrary()?, kind == 1, kind == 2],
            bias: Overlapping::new(u, rng, [repeats, columns], 1)?,
            residual: blank.clone().holding(&addend),
            addend,
            activation: activation(u)?,
        })
    }

    /// Only what a vertex without an epilogue can do.
    fn unfused(self) -> Self {
        let [bias, old, _] = self.adds;
        Self { adds: [bias && !old, old, false], activation: Activation::Identity, ..self }
    }

    pub fn start(&self) -> Start<'_> {
        match self.adds {
            [true, ..] => Start::Bias(self.bias.view()),
            [false, true, _] => Start::Sums,
            _ => Start::Zero,
        }
    }

    pub fn addend(&self) -> Addend<'_> {
        match self.adds {
            [true, true, _] => Addend::Sums,
            [.., true] => Addend::Residual(self.residual.view().downcast().unwrap()),
            _ => Addend::Zero,
        }
    }

    pub fn before(&self, blank: &Tensor<6>) -> Tensor<6> {
        if self.adds[1] { self.residual.clone() } else { blank.clone() }
    }

    /// Element `at`, whose products add up to `sum`.
    pub fn after(&self, at: usize, [repeat, .., column]: [usize; 6], sum: f64) -> f64 {
        let bias = if self.adds[0] { self.bias.view()[[repeat, column]] } else { 0.0 };
        let addend = if self.adds[1] || self.adds[2] { self.addend[at] } else { 0.0 };
        activate(self.activation, sum + f64::from(bias + addend))
    }

    /// Checks the exact `sums`, whose products are `of` their indices, and the gaps between them.
    #[track_caller]
    fn check(&self, sums: Tensor<6>, blank: Tensor<6>, of: &dyn Fn([usize; 6]) -> f32, case: &str) {
        let after = |(at, index)| self.after(at, index, of(index).into());
        let expected: Vec<_> = indices(blank.view().shape()).enumerate().map(after).collect();
        assert!(sums.values() == expected, "{case}");
        let zeros = vec![0.0; expected.len()];
        assert!(
            sums.holding(&zeros).bytes() == blank.holding(&zeros).bytes(),
            "a gap was written: {case}"
        );
    }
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
    let (source, panels) = (source.view(), panels.view());

    let shape = [repeats, r0, r1, r2, r3, columns];
    let order = if spatial { [0, 1, 2, 3, 5, 4] } else { [0, 1, 2, 3, 4, 5] };
    let strides = arbitrary_strides(u, order.map(|axis| shape[axis]), true)?;
    let blank = Tensor::poisoned(ElementType::F32, shape, order.map(|axis| strides[axis]));
    let ending = Ending::arbitrary(u, &mut rng, &blank)?;
    let ending = if spatial { ending.unfused() } else { ending };
    let (mut sums, start, addend) = (ending.before(&blank), ending.start(), ending.addend());
    for worker in workers(u)? {
        let sums = sums.view_mut().downcast().unwrap();
        let plain = source.index_axis(9, 0);
        match vertex {
            Product::Direct => {
                let vertex = Direct::new(plain, panels, start, sums).unwrap();
                vertex.fused(addend, ending.activation).unwrap().run(level, worker)
            }
            Product::Depthwise => {
                let vertex = Depthwise::new(source, panels, start, sums).unwrap();
                vertex.fused(addend, ending.activation).unwrap().run(level, worker)
            }
            Product::Spatial => {
                Spatial::new(plain, panels, start, sums).unwrap().run(level, worker)
            }
        }
    }
    let terms: Vec<_> = indices([d0, d1, d2, d3]).collect();
    let products = |[g, r0, r1, r2, r3, c]: [usize; 6]| {
        terms.iter().fold(0.0, |sum, &[d0, d1, d2, d3]| {
            let factor = source[[g, r0, r1, r2, r3, d0, d1, d2, d3, if lanewise { c } else { 0 }]];
            sum + factor * panels[[g, c / width, d0, d1, d2, d3, c % width]]
        })
    };
    ending.check(sums, blank, &products, &format!("{source:?} {panels:?} on {level}"));
    Ok(())
}

/// `Sliding` does the same, and reads nothing outside a source that ends at a guard page.
pub fn check_sliding(u: &mut Unstructured) -> Result<()> {
    let (level, mut rng, end) = (cases::level(u)?, cases::rng(u)?, *u.choose(&ENDS)?);
    let mut count = |least, most| u.int_in_range(least..=most);
    let (repeats, batch, ins, columns) = (count(1, 2)?, count(1, 2)?, count(1, 2)?, count(0, 40)?);
    let (field, results) =
        ([count(1, 2)?, count(0, 6)?, count(0, 30)?], [count(1, 2)?, count(1, 6)?, count(1, 18)?]);
    let (taps, lanes, width) = (
        [count(1, 2)?, count(1, 2)?, count(0, 9)?],
        columns + 9 * count(0, 1)?,
        PANEL_GRAIN * count(1, 2)?,
    );
    let mut walks = [(0, 1, 1); 3];
    for (walk, most) in walks.iter_mut().zip([1, 2, 5]) {
        *walk = (1 - count(0, most)? as i64, count(1, most.min(3))?, count(0, 2)?.max(1));
    }
    let shape = [batch, field[0], field[1], field[2], ins, lanes];
    let source = Guarded::new(&signs(&mut rng, shape.iter().product()), end);
    let source = View::new(&source, shape).unwrap();
    let shape = [repeats, columns.div_ceil(width), ins, taps[0], taps[1], taps[2], width];
    let panels = Guarded::new(&signs(&mut rng, shape.iter().product()), end);
    let panels = View::new(&panels, shape).unwrap();
    let shape = [repeats, batch, results[0], results[1], results[2], columns];
    let blank = Tensor::poisoned(ElementType::F32, shape, arbitrary_strides(u, shape, true)?);
    let ending = Ending::arbitrary(u, &mut rng, &blank)?;
    let (mut sums, slides) = (
        ending.before(&blank),
        walks.map(|(origin, stride, dilation)| Slide::new(origin, stride, dilation).unwrap()),
    );
    for worker in workers(u)? {
        let vertex = Sliding::new(
            source,
            slides,
            panels,
            ending.start(),
            sums.view_mut().downcast().unwrap(),
        );
        vertex.unwrap().fused(ending.addend(), ending.activation).unwrap().run(level, worker);
    }
    let terms: Vec<_> = indices([ins, taps[0], taps[1], taps[2]]).collect();
    let products = |[repeat, item, result @ .., c]: [usize; 6]| {
        terms.iter().fold(0.0, |sum, &[channel, tap @ ..]| {
            let [z, y, x] = [0, 1, 2].map(|i| {
                (walks[i].0 + (result[i] * walks[i].1 + tap[i] * walks[i].2) as i64) as usize
            });
            let factor = panels[[repeat, c / width, channel, tap[0], tap[1], tap[2], c % width]];
            let is_inside = z < field[0] && y < field[1] && x < field[2];
            if is_inside { sum + factor * source[[item, z, y, x, channel, c]] } else { sum }
        })
    };
    ending.check(sums, blank, &products, &format!("{source:?} {panels:?} {slides:?} on {level}"));
    Ok(())
}

/// `Activate` gives the reference's values, NaN too, up to a guard page.
pub fn check_activate(u: &mut Unstructured) -> Result<()> {
    let (level, activation) = (cases::level(u)?, activation(u)?);
    let mut values = cases::normal(&mut cases::rng(u)?, u.int_in_range(0..=70)?);
    cases::plant_special_values(u, &mut values, 3)?;
    let mut found = Guarded::new(&values, *u.choose(&ENDS)?);
    workers(u)?
        .for_each(|worker| Activate::new(&mut found, activation).unwrap().run(level, worker));
    for (&found, value) in found.iter().zip(values) {
        let expected = activate(activation, value.into()) as f32;
        assert!(found == expected || (found.is_nan() && expected.is_nan()), "{found} from {value}");
    }
    Ok(())
}

/// `Rearrange` rounds every element into its place, and writes nothing else.
pub fn check_rearrange(u: &mut Unstructured) -> Result<()> {
    let short = *u.choose(&[40, 8])?;
    let (level, mut rng, shape) = (cases::level(u)?, cases::rng(u)?, extents::<4>(u, [50, short])?);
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
