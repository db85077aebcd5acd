//! The views that every operation takes.

use tilekit_tests::cases::for_each_case;
use tilekit_tests::views::{check_refusals, check_views};

#[test]
fn views_reach_exactly_their_elements() {
    for_each_case(5000, check_views);
}

#[test]
fn arguments_outside_a_view_panic() {
    for_each_case(300, check_refusals);
}
