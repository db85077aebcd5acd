//! What becomes of a property test that fails.

use std::cell::RefCell;
use std::env;
use std::process::Command;

use arbitrary::{Error, Result, Unstructured};
use tilekit_tests::cases::for_each_case;
use tilekit_tests::properties::smallest_failure;

/// Stands for a kernel that is wrong from 17 rows and 3 columns on, in its second mode.
fn faulty(u: &mut Unstructured) -> Result<()> {
    let (rows, seed) = (u.int_in_range(1..=40u8)?, u.arbitrary::<u32>()?);
    let (columns, mode) = (u.int_in_range(0..=9u8)?, *u.choose(&['a', 'b', 'c'])?);
    assert!(rows < 17 || columns < 3 || mode != 'b', "wrong at {rows} × {columns}, seed {seed}");
    Ok(())
}

#[test]
fn a_failure_shrinks_to_the_least_draws() {
    assert_eq!(smallest_failure(100, &faulty).unwrap(), [16, 0, 0, 0, 0, 3, 1]);
}

#[test]
fn bytes_that_run_out_do_not_replace_a_failure() {
    let check = |u: &mut Unstructured| {
        assert!(u.bytes(3)?[1] < 200);
        Ok(())
    };
    assert_eq!(smallest_failure(100, &check).unwrap(), [0, 200, 0]);
}

#[test]
fn a_check_that_draws_no_case_fails() {
    assert_eq!(smallest_failure(1, &|_| Err(Error::IncorrectFormat)), Some(vec![]));
}

#[test]
fn every_run_has_the_same_distinct_cases() {
    let [mut first, second] = [(); 2].map(|()| {
        let drawn = RefCell::new(Vec::new());
        let failure = smallest_failure(50, &|u| {
            drawn.borrow_mut().push(u.arbitrary::<u64>()?);
            Ok(())
        });
        assert_eq!(failure, None);
        drawn.take()
    });
    assert_eq!(first, second);
    first.sort_unstable();
    first.dedup();
    assert_eq!(first.len(), 50);
}

#[test]
fn the_printed_case_replays_the_failure() {
    const NAME: &str = "the_printed_case_replays_the_failure";
    if env::var_os("TILEKIT_IS_CHILD").is_some() {
        return for_each_case(100, faulty);
    }
    let report = |name, value| {
        let mut test = Command::new(env::current_exe().unwrap());
        test.args([NAME, "--nocapture"]).env("TILEKIT_IS_CHILD", "").env(name, value);
        let output = test.output().unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    let search = report("TILEKIT_CASES_PERCENT", "100");
    assert!(search.contains("TILEKIT_CASE=10000000000301\n"), "{search}");
    assert_eq!(search.matches("wrong at").count(), 1, "{search}");
    assert!(report("TILEKIT_CASE", "10000000000301").contains("wrong at 17 × 3, seed 0"));
    assert!(report("TILEKIT_CASE", "14070000000401").contains("wrong at 21 × 4, seed 7"));
}
