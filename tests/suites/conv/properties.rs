//! The differential checks, on seeded cases.

use tilekit_tests::cases::for_each_case;
use tilekit_tests::conv;

#[test]
fn any_plan_matches_the_reference() {
    for_each_case(500, conv::check_operation);
}

#[test]
fn the_three_passes_are_adjoint() {
    for_each_case(80, conv::check_adjoint);
}

#[test]
fn the_planner_keeps_limits_and_pins_at_any_size() {
    for_each_case(100, conv::check_planner);
}

#[test]
fn the_product_vertices_give_exact_sums() {
    for_each_case(300, conv::check_product);
}

#[test]
fn rearrange_moves_every_element() {
    for_each_case(1500, conv::check_rearrange);
}

#[test]
fn reduce_adds_in_order() {
    for_each_case(200, conv::check_reduce);
}

#[test]
fn any_winograd_plan_matches_the_reference() {
    for_each_case(200, conv::check_winograd);
}

#[test]
fn a_layer_matches_the_reference_with_any_epilogue() {
    for_each_case(300, conv::check_layer);
}

#[test]
fn the_winograd_vertices_give_the_convolution() {
    for_each_case(150, conv::check_winograd_vertices);
}

#[test]
fn sliding_gives_exact_sums() {
    for_each_case(200, conv::check_sliding);
}

#[test]
fn activate_gives_the_references_values() {
    for_each_case(200, conv::check_activate);
}
