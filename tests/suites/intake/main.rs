//! Models' files and people's texts, as they come.

mod lists;
mod settling;
mod texts;

use tilekit_tests::cases::for_each_case;
use tilekit_tests::intake;

#[test]
fn the_readers_take_any_text() {
    for check in [
        intake::check_vocabulary,
        intake::check_settling,
        intake::check_lists,
        intake::check_normaliser,
        intake::check_spelling,
    ] {
        for_each_case(400, check);
    }
}
