//! The tools that the other suites rely on to find faults.

mod shrinking;

use tilekit_tests::guard::{End, Guarded};

#[test]
fn the_byte_beyond_a_guarded_end_is_inaccessible() {
    let is_readable = |byte: *const u8| region::query(byte).is_ok_and(|page| page.is_readable());
    for len in [0, 1, 4096, 70_001] {
        let [front, back] = [End::Front, End::Back].map(|end| Guarded::filled(len, 7u8, end));
        assert!(*front == vec![7; len] && *back == *front);
        assert!(len == 0 || is_readable(front.as_ptr()));
        assert!(!is_readable(front.as_ptr().wrapping_sub(1)), "{len}");
        assert!(!is_readable(back.as_ptr_range().end), "{len}");
    }
}
