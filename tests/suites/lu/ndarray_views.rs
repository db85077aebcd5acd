use ndarray::{Array2, ArrayView2, Axis, ShapeBuilder, array, s};
use tilekit::lu::{self, Outputs, Params, Pivoting, Plan, Status};
use tilekit::{Options, View};
use tilekit_tests::runs;

#[test]
fn arrays_are_factored_and_solved_without_copies() {
    let a = array![[1.0f32, 2.0], [4.0, 4.0]];
    let lu =
        lu::factor(View::try_from(a.view()).unwrap(), Pivoting::Partial, &Options::new()).unwrap();
    assert_eq!(ArrayView2::try_from(lu.factors()).unwrap(), array![[4.0, 4.0], [0.25, 1.0]]);
    let mut sides = array![[13.0f32, 0.0, 4.0], [14.0, 0.0, 4.0]];
    lu.solve_transposed(sides.slice_mut(s![.., ..;2]).try_into().unwrap()).unwrap();
    assert_eq!(sides, array![[1.0, 0.0, 0.0], [3.0, 0.0, 1.0]]);
}

#[test]
fn a_window_of_a_column_major_array_is_factored_in_place() {
    let mut array = Array2::from_elem((4, 3).f(), 9.0f32);
    array.slice_mut(s![1..3, 1..]).assign(&array![[1.0, 2.0], [4.0, 4.0]]);
    let (plan, mut pivots, mut statuses) =
        (Plan::new(&Params::new(1, 2, 2), &Options::new()).unwrap(), [0; 2], [Status::default()]);
    let window = array.slice_mut(s![1..3, 1..]).insert_axis(Axis(0)).try_into().unwrap();
    runs::serially(plan.scratch_bytes(), |context| {
        plan.run_in_place(Outputs::new(window, &mut pivots, &mut statuses), context)
    })
    .unwrap();
    assert_eq!(array, array![[9.0, 9.0, 9.0], [9.0, 4.0, 4.0], [9.0, 0.25, 1.0], [9.0, 9.0, 9.0]]);
}
