//! The slips that people make with any command.
#![cfg(all(feature = "ctc", feature = "beam", feature = "lu", feature = "conv"))]

mod common;

use bytemuck::cast_slice;
use common::Folder;
use npyz::Order;
use safetensors::Dtype;

/// A folder with one item of two frames, whose logits have the shape given.
fn with_batch(shape: &[usize]) -> Folder {
    let folder = Folder::new();
    let tensors = [
        ("logits", Dtype::F32, shape, cast_slice(&[3.0f32; 4])),
        ("targets", Dtype::I32, &[1], cast_slice(&[1])),
        ("input_lengths", Dtype::I32, &[1], cast_slice(&[2])),
        ("target_lengths", Dtype::I32, &[1], cast_slice(&[1])),
    ];
    folder.write_tensors("batch", &tensors, &[]);
    folder.write_npy("a.npy", &[2, 2], Order::C, &[1e-30f32, 0.0, 0.0, 1.0]);
    folder.write_npy("b.npy", &[2], Order::C, &[1e30f32, 1.0]);
    folder
}

#[test]
fn an_input_is_never_overwritten() {
    let folder = with_batch(&[2, 1, 2]);
    for (line, input) in [
        ("ctc-loss batch --out", "batch"),
        ("conv batch --out", "batch"),
        ("lu a.npy --out", "a.npy"),
        ("lu a.npy --solve b.npy --out", "b.npy"),
        ("align clip.npy --vocab vocab.json --text he --svg", "vocab.json"),
    ] {
        let before = std::fs::read(folder.path(input)).unwrap();
        folder.fails(&format!("{line} ./{input}"), 1, &[input, "is an input"]);
        assert_eq!(std::fs::read(folder.path(input)).unwrap(), before);
    }
}

#[test]
fn a_doubtful_result_gets_a_warning() {
    let folder = with_batch(&[2, 1, 2]);
    folder.write_npy("tiny.npy", &[1, 1], Order::C, &[1e-60f64]);
    folder.write("tiny.mtx", "%%MatrixMarket matrix array real general\n1 1\n1e-60\n");
    for (line, warning) in [
        ("ctc-loss batch --out out --log-probs", "batch: a probability is above 1"),
        (
            "align clip.npy --vocab vocab.json --text he --log-probs",
            "clip.npy: a probability is above 1",
        ),
        ("lu a.npy --solve b.npy --out out", "a.npy: matrix 0: the solution overflowed f32"),
        ("lu a.npy --out out.npy", "out.npy: the output is in the .safetensors format"),
        ("lu tiny.mtx", "tiny.mtx: row 1, column 1 is 1e-60, which becomes zero"),
        ("lu tiny.npy", "tiny.npy: element 0 is 1e-60, which becomes zero"),
    ] {
        let output = folder.run(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && message.contains(warning), "{line}: {message}");
    }
    assert_eq!(folder.run("ctc-loss batch --out out.safetensors").stderr, b"");
}

#[test]
fn a_wrong_layout_or_format_is_named() {
    let folder = with_batch(&[1, 2, 2]);
    folder.fails("ctc-loss batch --out out", 1, &["[1, 2, 2], expected [frames, batch, classes]"]);
    folder.fails("ctc-loss a.npy --out out", 1, &["a.npy: this is a .npy file"]);
}

#[test]
fn brackets_are_limited_in_a_header_and_nowhere_else() {
    let (folder, header) = (Folder::new(), [b'['; 60_000]);
    let len = (header.len() as u32).to_le_bytes();
    for (version, len) in [([1, 0], &len[..2]), ([2, 0], &len)] {
        folder.write("deep.npy", [b"\x93NUMPY", &version[..], len, &header].concat());
        folder.fails("lu deep.npy", 1, &["deep.npy", "records or is damaged"]);
    }
    folder.write_npy("a.npy", &[4, 4], Order::C, &[i32::from_ne_bytes(*b"[[[["); 16]);
    assert!(folder.run("lu a.npy").status.success());
}

#[test]
fn a_flag_out_of_range_is_named_before_any_file_is_read() {
    for (flags, cause) in [
        ("--min-prob -5", "--min-prob: found -5"),
        ("--margin -1", "--margin: found -1"),
        ("--top 5 --beam 2", "--top"),
        ("--lm absent --unknown-per-char 2", "--unknown-per-char: found 2"),
    ] {
        Folder::new().fails(&format!("decode absent.npy --vocab absent {flags}"), 2, &[cause]);
    }
}

#[test]
fn a_batch_of_one_is_an_utterance_and_its_recording_names_it() {
    let folder = Folder::new();
    folder.write("ab.json", r#"["_", "a", "b"]"#);
    folder.write("said.tsv", "one.wav\tab");
    for shape in [[1, 2, 3], [2, 1, 3]] {
        folder.write_npy("one.npy", &shape, Order::C, &[0.0f32, 9.0, 0.0, 0.0, 0.0, 9.0]);
        let decoded = folder.json("decode one.npy --vocab ab.json --transcripts said.tsv");
        assert_eq!((&decoded["word_errors"], &decoded["transcript_words"]), (&0.into(), &1.into()));
        assert_eq!(folder.json("align one.npy --vocab ab.json --text ab")["tokens"][1]["start"], 1);
    }
}

#[cfg(unix)]
#[test]
fn an_output_keeps_its_link_and_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = with_batch(&[2, 1, 2]);
    symlink("real", folder.path("link")).unwrap();
    folder.text("ctc-loss batch --out link");
    std::fs::set_permissions(folder.path("real"), PermissionsExt::from_mode(0o600)).unwrap();
    folder.text("lu a.npy --out link");
    assert!(
        folder.path("link").is_symlink() && folder.read_tensor::<f32>("real", "lu").1 == [2, 2]
    );
    assert_eq!(folder.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_closed_stderr_changes_no_outcome() {
    let folder = with_batch(&[2, 1, 2]);
    for (line, status) in [("ctc-loss batch --out out --log-probs", 0), ("lu absent.npy", 1)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_tilekit"));
        command.current_dir(folder.path("")).args(line.split(' ')).stderr(writer);
        assert_eq!(command.output().unwrap().status.code(), Some(status));
    }
}
