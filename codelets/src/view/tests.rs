use super::*;
use crate::{ElementType, f16};

#[test]
fn views_name_the_right_elements() {
    let data: [usize; 24] = core::array::from_fn(|i| i);
    let cube = View::new(&data, [2, 3, 4]).unwrap();
    assert_eq!(cube.permute([2, 0, 1])[[3, 1, 2]], 23);
    assert_eq!(cube.region([1..2, 1..3, 2..4])[[0, 1, 0]], 22);
    assert_eq!(cube.index_axis::<2>(1, 2).row(1), [20, 21, 22, 23]);
    assert_eq!(cube.step_by(2, 3).shape(), [2, 3, 2]);
    assert_eq!(cube.insert_axes::<5>(1)[[1, 0, 0, 2, 1]], 21);
    assert_eq!(cube.split_axis::<4>(2, [2, 2])[[1, 0, 1, 1]], 15);
    assert_eq!(cube.slice(1, 2..3).broadcast([2, 9, 4])[[1, 8, 1]], 21);
    assert_eq!(cube.split_at(0, 1).1.as_slice(), Some(&data[12..]));
    assert_eq!(cube.slice(2, 0..3).as_slice(), None);
}

#[test]
fn bad_layouts_are_refused() {
    let mut data = [0.0f32; 12];
    assert!(View::new(&data, [5, 2]).is_err());
    assert!(View::strided(&data, [3, 4], [5, 1]).is_err());
    assert!(View::strided(&data, [3, 2], [usize::MAX / 2 + 1, 1]).is_err());
    assert!(View::strided(&data, [usize::MAX, 2], [0, 0]).is_err());
    assert!(View::strided(&data, [0, usize::MAX], [usize::MAX, 7]).is_ok());
    for strides in [[0, 1], [3, 1], [1, 1], [1, 2]] {
        assert!(View::strided(&data, [3, 4], strides).is_ok());
        assert!(ViewMut::strided(&mut data, [3, 4], strides).is_err());
    }
    assert!(ViewMut::strided(&mut data, [3, 4], [1, 3]).is_ok());
}

#[test]
#[should_panic = "outside the view"]
fn an_index_past_the_extent_panics() {
    let _ = View::strided(&[0; 12], [3, 2], [4, 1]).unwrap()[[0, 2]];
}

#[test]
fn erased_views_keep_their_type() {
    let mut data = [f16::ZERO; 6];
    let mut floats = FloatsMut::from(ViewMut::new(&mut data, [2, 3]).unwrap());
    floats.reborrow().slice(1, 1..3).set([1, 1], 2.5);
    assert_eq!((floats.element_type(), floats.as_view().get([1, 2])), (ElementType::F16, 2.5));
    assert!(floats.downcast::<f32>().is_none());
    assert_eq!(data[5].to_f32(), 2.5);
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_views_convert_both_ways() {
    use ::ndarray::{Array2, ArrayView2, ArrayViewMut2, s};

    let mut array = Array2::from_shape_fn((3, 4), |(row, column)| 10 * row + column);
    let transposed = View::<_, 2>::try_from(array.t()).unwrap();
    assert_eq!(transposed[[3, 1]], 13);
    assert_eq!(ArrayView2::try_from(transposed).unwrap(), array.t());
    assert!(View::<_, 2>::try_from(array.slice(s![..;-1, ..])).is_err());
    assert!(View::<_, 3>::try_from(array.view()).is_err());
    let part = ViewMut::<_, 2>::try_from(array.view_mut()).unwrap().slice(1, 2..3);
    ArrayViewMut2::try_from(part).unwrap().fill(7);
    assert_eq!(array.column(2).sum() + array[[0, 3]], 24);
}
