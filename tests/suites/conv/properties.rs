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
