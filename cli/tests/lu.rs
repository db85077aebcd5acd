//! `tilekit lu`.
#![cfg(feature = "lu")]

mod common;

use std::io::Write;

use common::Folder;
use flate2::Compression;
use flate2::write::GzEncoder;
use npyz::Order;
use serde_json::json;

const HEADER: &str = "%%MatrixMarket matrix coordinate real general";

fn factors(folder: &Folder, line: &str) -> Vec<f32> {
    folder.text(&format!("lu {line} --out out"));
    folder.read_tensor("out", "lu").2
}

#[test]
fn one_matrix_is_factored_with_and_without_pivoting() {
    let folder = Folder::new();
    folder.write_npy("a.npy", &[2, 2], Order::Fortran, &[2.0f64, 8.0, 1.0, 8.0]);
    assert_eq!(factors(&folder, "a.npy --pivot none"), [2.0, 1.0, 4.0, 4.0]);
    assert_eq!(
        factors(&folder, "a.npy --threads 2 --isa portable --repeat 2"),
        [8.0, 8.0, 0.25, -1.0]
    );
    let (_, shape, pivots) = folder.read_tensor::<i64>("out", "pivots");
    assert_eq!(
        (shape, pivots, folder.read_tensor::<i64>("out", "zero_pivot").2),
        (vec![2], vec![1, 1], vec![-1])
    );
    let report = folder.json("lu a.npy --growth --pivot none");
    assert_eq!(
        (&report["growth"], &report["sign"], &report["log_abs_determinant"]),
        (&json!([1.0]), &json!([1.0]), &json!([8f64.ln()]))
    );
    assert!(folder.text("lu a.npy --explain --constrain block=32").contains("block = 32"));
}

#[test]
fn a_zero_pivot_is_a_result_with_a_warning() {
    let folder = Folder::new();
    folder.write_npy("a.npy", &[2, 2, 2], Order::C, &[1.0f32, 0.0, 0.0, 1.0, 1.0, 2.0, 2.0, 4.0]);
    let output = folder.run("lu a.npy --out out");
    assert!(
        output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("matrix 1: pivot 1 is zero")
    );
    assert_eq!(folder.read_tensor::<i64>("out", "zero_pivot").2, [-1, 1]);
    assert_eq!(folder.read_tensor::<i64>("out", "pivots").1, [2, 2]);
    assert_eq!(folder.json("lu a.npy")["log_abs_determinant"], json!([0.0, "-inf"]));
}

#[test]
fn right_hand_sides_are_solved_for() {
    let folder = Folder::new();
    folder.write_npy("a.npy", &[2, 2], Order::C, &[1, 2, 4, 4]);
    folder.write_npy("b.npy", &[2], Order::C, &[13, 14]);
    folder.text("lu a.npy --solve b.npy --transposed --out out");
    assert_eq!(folder.read_tensor::<f32>("out", "solution").2, [1.0, 3.0]);
    folder.write_npy("singular.npy", &[2, 2], Order::C, &[1, 2, 2, 4]);
    folder.fails(
        "lu singular.npy --solve b.npy --out none",
        1,
        &["singular.npy", "pivot 1 is zero"],
    );
    folder.fails("lu a.npy --solve clip.npy --out none", 1, &["clip.npy", "expected [2]"]);
    assert!(!folder.path("none").exists());
}

#[test]
fn matrix_market_files_are_read_as_people_save_them() {
    let folder = Folder::new();
    let files = [
        format!("{HEADER}\n2 2 4\n1 1 2\n2 1 6\n1 2 6\n2 2 20\n"),
        format!(
            "\u{feff}{}\r\n% note\r\n\r\n 2\t2 5\r\n1 1 2\r\n% more\r\n2 1 6\r\n\r\n1 2 6E0\r\n2 2 15\r\n2 2 +5.",
            HEADER.to_uppercase()
        ),
        "%%MatrixMarket matrix coordinate integer symmetric\n2 2 3\n1 1 2\n2 1 6\n2 2 20\n".into(),
        "%MatrixMarket matrix coordinate unsigned-integer symmetric\n2 2 3\n1 1 2\n1 2 6 % upper\n2 2 20\n".into(),
        "%%MatrixMarket matrix array double symmetric\n2 2\n2\n0.6D+01\n20\n".into(),
        "%%MatrixMarket  matrix array real general\r2 2\r2\r6\r6\r20\r".into(),
    ];
    for file in files {
        folder.write("a.MTX", &file);
        assert_eq!(factors(&folder, "a.MTX --pivot none"), [2.0, 6.0, 3.0, 2.0], "{file}");
    }
    folder.write("a.mtx", "%%MatrixMarket matrix coordinate pattern general\n1 3 2\n1 1\n1 3\n");
    assert_eq!(factors(&folder, "a.mtx"), [1.0, 0.0, 1.0]);
    folder.write("a.mtx", "%%MatrixMarket matrix array real general\n2 3\n1\n0\n2\n4\n3\n5\n");
    assert_eq!(factors(&folder, "a.mtx"), [1.0, 2.0, 3.0, 0.0, 4.0, 5.0]);
}

#[test]
fn matrix_market_files_may_be_gzipped_skew_or_not_finite() {
    let (folder, mut packed) = (Folder::new(), GzEncoder::new(Vec::new(), Compression::fast()));
    packed
        .write_all(b"%%MatrixMarket matrix array real skew-symmetric\n% caf\xe9\n3 3\n1\n2\n3\n")
        .unwrap();
    folder.write("a.mtx.gz", packed.finish().unwrap());
    assert_eq!(
        factors(&folder, "a.mtx.gz --pivot none"),
        [0.0, -1.0, -2.0, 1.0, 0.0, -3.0, 2.0, 3.0, 0.0]
    );
    folder.write("a.mtx", "%%MatrixMarket matrix array real general\n1 3\n1\nnan\n-Infinity\n");
    assert_eq!(folder.json("lu a.mtx")["status"], json!(["the input is not finite"]));
    folder.write("a.mtx", format!("{HEADER}\n% {}\n1 1 1\n1 1 1e999\n", "long ".repeat(1 << 19)));
    assert_eq!(folder.json("lu a.mtx")["status"], json!(["the input is not finite"]));
    folder.fails("lu a.npy.gz", 1, &["unpack"]);
}

fn warnings(folder: &Folder, line: &str) -> String {
    let output = folder.run(line);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stderr).into()
}

#[test]
fn a_solution_without_a_right_digit_gets_a_warning_and_more_precision_mends_it() {
    let (folder, hilbert) =
        (Folder::new(), Vec::from_iter((0..64).map(|at| 1.0 / f64::from(at / 8 + at % 8 + 1))));
    folder.write_npy("a.npy", &[8, 8], Order::C, &hilbert);
    folder.write_npy(
        "b.npy",
        &[8],
        Order::C,
        &Vec::from_iter(hilbert.chunks(8).map(|row| row.iter().sum::<f64>())),
    );
    let line = "lu a.npy --solve b.npy --out out";
    let warning = warnings(&folder, line);
    assert!(warning.contains("ill-conditioned") && warning.contains("--precision"), "{warning}");
    for precision in ["f64", "mixed"] {
        let line = format!("{line} --precision {precision}");
        assert_eq!(warnings(&folder, &line), "");
        assert!(
            folder
                .read_tensor::<f64>("out", "solution")
                .2
                .iter()
                .all(|value| (value - 1.0).abs() < 1e-5)
        );
        let report = folder.json(&line);
        assert!(
            (2e-11..4e-11).contains(&report["rcond"][0].as_f64().unwrap())
                && report["solve_seconds"].is_f64()
        );
        assert_eq!(
            report["fell_back"],
            if precision == "mixed" { json!([true]) } else { json!(null) }
        );
    }
}

#[test]
fn a_solution_from_factors_that_grew_gets_a_warning() {
    let folder = Folder::new();
    folder.write_npy("tiny.npy", &[2, 2], Order::C, &[1e-9f32, 1.0, 1.0, 1.0]);
    // Wilkinson's matrix is well-conditioned, and each step doubles its last column.
    let wilkinson = |at: usize| match (at / 40, at % 40) {
        (row, column) if column == row || column == 39 => 1.0,
        (row, column) => -f32::from(column < row),
    };
    folder.write_npy(
        "wilkinson.npy",
        &[40, 40],
        Order::C,
        &Vec::from_iter((0..1600).map(wilkinson)),
    );
    for (bad, advice, good) in [
        ("tiny.npy --pivot none", "try --pivot partial", "tiny.npy"),
        ("wilkinson.npy", "try --precision f64", "wilkinson.npy --precision f64"),
    ] {
        let warning = warnings(&folder, &format!("lu {bad} --inverse --out out"));
        assert!(warning.contains("factors grew") && warning.contains(advice), "{warning}");
        assert_eq!(warnings(&folder, &format!("lu {good} --inverse --out out")), "");
    }
}

#[test]
fn trouble_at_the_ends_of_the_range_is_named() {
    let folder = Folder::new();
    for (matrix, flags, cause) in [
        ([2.1e-44, 1.3e-44, 1.7e-44, 3.9e-44], "", "keeps few of its digits in f32"),
        ([3e38, 3e38, -3e38, 3e38], "--keep-going", "the inverse overflowed f32"),
        ([1e308, 0.0, 1e308, 1e308], "--precision f64", "its norm overflows"),
    ] {
        folder.write_npy("a.npy", &[2, 2], Order::C, &matrix);
        let warning = warnings(&folder, &format!("lu a.npy --inverse --out out {flags}"));
        assert!(warning.contains(cause), "{warning}");
    }
}

#[test]
fn the_report_is_of_the_system_that_was_solved() {
    let folder = Folder::new();
    folder.write_npy("b.npy", &[3], Order::C, &[1, 1, 1]);
    folder.write_npy("a.npy", &[3, 3], Order::C, &[1, 9, 9, 0, 1, 0, 0, 0, 1]);
    for (flag, norm) in [("", 10.0), ("--transposed", 19.0)] {
        let report = folder.json(&format!("lu a.npy --solve b.npy --out out {flag}"));
        assert!((report["rcond"][0].as_f64().unwrap() * norm * norm - 1.0).abs() < 1e-5);
    }
    // Refinement succeeds here, but f32 gets the determinant wrong by a fifth.
    folder.write_npy("a.npy", &[2, 2], Order::C, &[1.0, 1.0, 1.0, 1.0 + 3e-7]);
    let report = folder.json("lu a.npy --inverse --out out --precision mixed");
    assert!((report["log_abs_determinant"][0].as_f64().unwrap() - 3e-7f64.ln()).abs() < 1e-8);
    assert!(report["refinement"][0].is_string());
}

#[test]
fn inverses_come_in_each_precision() {
    let folder = Folder::new();
    folder.write_npy("a.npy", &[2, 2], Order::C, &[2, 1, 4, 4]);
    folder.text("lu a.npy --inverse --out out");
    assert_eq!(folder.read_tensor::<f32>("out", "inverse").2, [1.0, -0.25, -1.0, 0.5]);
    assert!(
        folder
            .text("lu a.npy --inverse --out out --precision mixed")
            .contains("refined from f32 factors")
    );
    assert_eq!(folder.read_tensor::<f64>("out", "inverse").2, [1.0, -0.25, -1.0, 0.5]);
    assert_eq!(folder.read_tensor::<f32>("out", "lu").2, [4.0, 4.0, 0.5, -1.0]);
    folder.write_npy("a.npy", &[1, 1], Order::C, &[2f64.powi(200)]);
    folder.fails("lu a.npy --inverse --out out", 1, &["too large for f32", "--precision f64"]);
    assert!(
        folder
            .text("lu a.npy --inverse --out out --precision mixed")
            .contains("out of f32's range")
    );
    assert_eq!(folder.read_tensor::<f64>("out", "inverse").2, [2f64.powi(-200)]);
    folder.fails("lu a.npy --precision mixed", 1, &["--solve or --inverse"]);
    folder.fails("lu clip.npy --inverse --out out", 1, &["square"]);
}

#[test]
fn keeping_going_solves_the_other_matrices() {
    let folder = Folder::new();
    folder.write_npy(
        "a.npy",
        &[3, 2, 2],
        Order::C,
        &[1.0f32, 2.0, 2.0, 4.0, 2.0, 1.0, 4.0, 4.0, 1e-30, 0.0, 0.0, 1e-30],
    );
    folder.write_npy("b.npy", &[3, 2], Order::C, &[1.0f32, 1.0, 4.0, 12.0, 1e30, 1.0]);
    for precision in ["mixed", "f64", "f32"] {
        let line = format!("lu a.npy --solve b.npy --out out --precision {precision}");
        folder.fails(&line, 1, &["item 0", "singular", "--keep-going"]);
        assert_eq!(
            folder.json(&format!("{line} --keep-going"))["solve_status"][0],
            "a pivot is zero"
        );
    }
    assert!(
        warnings(&folder, "lu a.npy --solve b.npy --out out --keep-going")
            .contains("matrix 2: the solution overflowed")
    );
    let solution = folder.read_tensor::<f32>("out", "solution").2;
    assert!(solution[..2].iter().all(|value| value.is_nan()) && solution[2..4] == [1.0, 2.0]);
    folder.fails("lu a.npy --keep-going", 2, &["--solve"]);
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    let folder = Folder::new();
    let bodies = [
        ("2 2 2\n1 1 1\n", "2 entries required"),
        ("2 2 1\n3 1 1\n", "out of bounds"),
        ("2 2 1\n1 12.5\n", "line 3"),
        ("2 2 1\n99999999999999999999999 1 1\n", "line 3"),
        ("2 2 99999999999999999999999\n", "line 2"),
        ("1000000 1000000 0\n", "past the limit"),
        ("2 2 1\n1 1 1\n2 2 1\n", "line 4: there are more entries"),
        ("2 2 1\n0 0 1\n", "count from 1"),
        ("2 2 1\n1 1 1 2\n", "`2` follows the entry"),
        ("1 1 1\n1 1 1e300\n", "too large for f32"),
        ("1 1 1\n1 1 1,5\n", "line 3: `1,5` is not a number"),
    ];
    for (body, cause) in bodies {
        folder.write("a.mtx", format!("{HEADER}\n{body}"));
        folder.fails("lu a.mtx --out out", 1, &["a.mtx", cause]);
    }
    for (kind, body, cause) in [
        (
            "coordinate real symmetric",
            "2 2 2\n2 1 6\n1 2 6\n",
            "line 4: a symmetric file lists one triangle",
        ),
        ("coordinate real symmetric", "2 3 0\n", "2 × 3"),
        ("coordinate real skew-symmetric", "2 2 1\n1 1 6\n", "diagonal"),
        ("coordinate integer general", "1 1 1\n1 1 1.5\n", "not whole"),
        ("coordinate complex general", "1 1 1\n1 1 1 1\n", "complex"),
        ("array real general", "2 2\n1 2\n3 4\n", "a line of its own"),
    ] {
        folder.write("a.mtx", format!("%%MatrixMarket matrix {kind}\n{body}"));
        folder.fails("lu a.mtx --out out", 1, &["a.mtx", cause]);
    }
    folder.write("a.mtx", "2 2 0\n");
    folder.fails("lu a.mtx --out out", 1, &["a.mtx", "header"]);
    folder.write_npy("a.npy", &[2], Order::C, &[1, 2]);
    folder.fails("lu a.npy --out out", 1, &["a.npy", "[rows, columns]"]);
    folder.fails("lu clip.npy --memory-limit 10 --out out", 1, &["memory limit"]);
    folder.fails("lu clip.npy --pivot full", 2, &["partial"]);
    assert!(!folder.path("out").exists());
}
