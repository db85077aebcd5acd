//! Views against a list of the offsets that they should reach.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arbitrary::{Result, Unstructured};
use tilekit::{Floats, FloatsMut, View, ViewMut};

use crate::guard::{ENDS, Guarded};

/// Mostly small, and sometimes near a size at which arithmetic overflows.
fn size(u: &mut Unstructured, most: usize) -> Result<usize> {
    let small = u.int_in_range(0..=most)?;
    Ok(match u.int_in_range(0..=15)? {
        14 => usize::MAX - small,
        15 => (1usize << u.int_in_range(8..=usize::BITS - 1)?) - 1 + small,
        _ => small,
    })
}

/// Every index of a small shape, in row-major order.
fn indices(shape: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    let count = if shape.contains(&0) { 0 } else { shape.iter().product() };
    (0..count).map(move |at| [at / shape[2] / shape[1], at / shape[2] % shape[1], at % shape[2]])
}

/// What a view should be. Arithmetic wraps, since an empty view may have any strides.
#[derive(Clone, Copy)]
struct Expected {
    start: usize,
    shape: [usize; 3],
    strides: [usize; 3],
}

impl Expected {
    fn offset(&self, index: [usize; 3]) -> usize {
        (0..3).fold(self.start, |sum, axis| {
            sum.wrapping_add(index[axis].wrapping_mul(self.strides[axis]))
        })
    }

    fn narrow(&mut self, axis: usize, start: usize, len: usize) {
        self.start = self.start.wrapping_add(start.wrapping_mul(self.strides[axis]));
        self.shape[axis] = len;
    }
}

/// Applies a few arbitrary valid methods to a view and to what is expected of it.
macro_rules! transform {
    ($u:ident, $view:ident, $expected:ident) => {
        for _ in 0..$u.int_in_range(0..=4)? {
            let axis = $u.choose_index(3)?;
            let extent = $expected.shape[axis];
            let at = $u.int_in_range(0..=extent)?;
            match $u.int_in_range(0..=5)? {
                0 => {
                    let end = $u.int_in_range(at..=extent)?;
                    $view = $view.slice(axis, at..end);
                    $expected.narrow(axis, at, end - at);
                }
                1 => {
                    let before;
                    (before, $view) = $view.split_at(axis, at);
                    assert_eq!(before.shape()[axis], at);
                    $expected.narrow(axis, at, extent - at);
                }
                2 => {
                    let step = size($u, 3)?.max(1);
                    $view = $view.step_by(axis, step);
                    $expected.shape[axis] = extent.div_ceil(step);
                    $expected.strides[axis] = $expected.strides[axis].wrapping_mul(step);
                }
                3 if at < extent => {
                    $view = $view.index_axis::<2>(axis, at).insert_axes(axis);
                    $expected.narrow(axis, at, 1);
                }
                4 if at > 0 && extent.is_multiple_of(at) => {
                    let split = $view.split_axis::<4>(axis, [extent / at, at]);
                    $view = split.index_axis(axis, extent / at - 1);
                    $expected.narrow(axis, extent - at, at);
                }
                _ => {
                    let order = *$u.choose(&[[1, 0, 2], [2, 0, 1], [0, 2, 1]])?;
                    $view = $view.permute(order);
                    $expected.shape = order.map(|axis| $expected.shape[axis]);
                    $expected.strides = order.map(|axis| $expected.strides[axis]);
                }
            }
        }
        assert_eq!($view.shape(), $expected.shape);
    };
}

/// A constructor accepts exactly the layouts that stay within the data, a mutable view never
/// reaches an element twice, and each method picks the elements that it documents.
pub fn check_views(u: &mut Unstructured) -> Result<()> {
    let numbers: Vec<f32> = (0..u.int_in_range(0..=300u16)?).map(f32::from).collect();
    let mut data = Guarded::new(&numbers, *u.choose(&ENDS)?);
    let shape = [size(u, 4)?, size(u, 4)?, size(u, 6)?];
    let strides = [size(u, 60)?, size(u, 12)?, size(u, 2)?];
    let count = shape.iter().fold(1u128, |count, &extent| count.saturating_mul(extent as u128));
    let reach = |axis: usize| (shape[axis].saturating_sub(1) as u128) * strides[axis] as u128;
    let last = (0..3).map(reach).fold(0, u128::saturating_add);
    let fits = count == 0 || (count <= isize::MAX as u128 && last < data.len() as u128);
    let whole = Expected { start: 0, shape, strides };
    assert_eq!(View::new(&data, shape).is_ok(), count == data.len() as u128);
    assert_eq!(ViewMut::new(&mut data, shape).is_ok(), count == numbers.len() as u128);

    let view = View::strided(&data, shape, strides);
    assert_eq!(view.is_ok(), fits, "{shape:?} {strides:?}");
    if let Ok(mut view) = view {
        let mut expected = whole;
        transform!(u, view, expected);
        // Zero strides allow huge extents, so only the far corner is read.
        let corner = expected.shape.map(|extent| extent.saturating_sub(6)..extent);
        for axis in 0..3 {
            expected.narrow(axis, corner[axis].start, corner[axis].len());
        }
        let view = view.region(corner);
        let offsets: Vec<_> =
            indices(expected.shape).map(|at| expected.offset(at) as f32).collect();
        assert!(indices(expected.shape).map(|at| view[at]).eq(offsets.iter().copied()));
        assert!(
            indices(expected.shape)
                .map(|at| Floats::from(view).get(at))
                .eq(offsets.iter().copied())
        );
        let is_dense = offsets.windows(2).all(|pair| pair[1] == pair[0] + 1.0);
        assert_eq!(view.as_slice(), is_dense.then_some(&offsets[..]));
    }

    if let Ok(mut view) = ViewMut::strided(&mut data, shape, strides) {
        assert!(fits && count <= numbers.len() as u128);
        let distinct: HashSet<_> = indices(shape).map(|at| whole.offset(at)).collect();
        assert_eq!(distinct.len() as u128, count, "{shape:?} {strides:?} overlap");
        let (mut expected, mut numbers) = (whole, numbers);
        transform!(u, view, expected);
        for at in indices(expected.shape) {
            view[at] += 0.5;
            let doubled = 2.0 * view[at];
            FloatsMut::from(view.reborrow()).set(at, doubled);
            numbers[expected.offset(at)] += numbers[expected.offset(at)] + 1.0;
        }
        if let Some(dense) = view.into_slice() {
            assert!(indices(expected.shape).map(|at| &numbers[expected.offset(at)]).eq(&*dense));
        }
        assert_eq!(data[..], numbers);
    }
    Ok(())
}

/// A method panics exactly when its arguments lie outside the view. The fuzzer aborts on any
/// panic, so only the seeded tests run this.
pub fn check_refusals(u: &mut Unstructured) -> Result<()> {
    let view = View::new(&[0u8; 24], [2, 3, 4]).unwrap();
    let (axis, start, end) = (u.choose_index(4)?, size(u, 5)?, size(u, 5)?);
    let extent = view.shape().get(axis).copied();
    let works = |call: &dyn Fn() -> usize| catch_unwind(AssertUnwindSafe(call)).is_ok();
    assert_eq!(works(&|| view.slice(axis, start..end).len()), start <= end && Some(end) <= extent);
    assert_eq!(works(&|| view.split_at(axis, end).0.len()), Some(end) <= extent);
    assert_eq!(works(&|| view.index_axis::<2>(axis, end).len()), Some(end) < extent);
    assert_eq!(works(&|| view[[0, start, end]].into()), start < 3 && end < 4);
    let splits = extent.is_some() && start.checked_mul(end) == extent;
    assert_eq!(works(&|| view.split_axis::<4>(axis, [start, end]).len()), splits);
    Ok(())
}
