//! `tilekit demo`, `ctc-loss` and `align`.
#![cfg(feature = "ctc")]

mod common;

use bytemuck::cast_slice;
use common::Folder;
use safetensors::Dtype;
use serde_json::json;
use tilekit::f16;

const ALIGN: &str = "align clip.npy --vocab vocab.json --text-file text.txt";

/// Two items of three frames of equal logits, the second too short for its target.
fn write_batch(folder: &Folder, dtype: Dtype, targets: [i64; 4], blank: &str) {
    let logits = vec![0; 12 * dtype.bitsize() / 8];
    let tensors: [(_, _, &[usize], &[u8]); 4] = [
        ("logits", dtype, &[3, 2, 2], &logits),
        ("targets", Dtype::I64, &[2, 2], cast_slice(&targets)),
        ("input_lengths", Dtype::I32, &[2], cast_slice(&[3, 2])),
        ("target_lengths", Dtype::I64, &[2], cast_slice(&[1i64, 2])),
    ];
    folder.write_tensors("in.safetensors", &tensors, &[("blank", blank)]);
}

#[test]
fn the_demo_shows_the_loss_and_the_words() {
    let folder = Folder::new();
    let (tour, report) =
        (folder.text("demo"), folder.json("align clip.npy --vocab vocab.json --text a"));
    assert!(
        tour.contains(report["isa"].as_str().unwrap())
            && tour.contains("gradient norm")
            && tour.contains("loss 0.03")
            && tour.contains("2.64 s  MAN"),
        "{tour}"
    );
    assert_eq!(tour.contains("HE WAS NOT AN ILL DISPOSED YOUNG MAN"), cfg!(feature = "beam"));
}

#[test]
fn ctc_loss_writes_losses_and_a_gradient_of_the_input_type() {
    let (folder, command) = (Folder::new(), "ctc-loss in.safetensors --out out.safetensors");
    write_batch(&folder, Dtype::F64, [0, -1, 0, 0], "1");
    let output = folder.run(command);
    assert!(
        output.status.success()
            && String::from_utf8_lossy(&output.stderr)
                .contains("in.safetensors: item 1: no alignment")
    );
    let (dtype, shape, loss) = folder.read_tensor::<f32>("out.safetensors", "loss");
    assert!(
        (dtype, shape) == (Dtype::F32, vec![2])
            && (loss[0] - 0.287682).abs() < 1e-6
            && loss[1] == f32::INFINITY
    );
    assert!((folder.read_tensor::<f32>("out.safetensors", "grad").2[4] + 1.0 / 6.0).abs() < 1e-6);

    write_batch(&folder, Dtype::F16, [1, -1, 1, 1], "0");
    let report = folder.json(&format!("{command} --threads 2 --repeat 3 --isa portable --log-probs --explain --constrain parallel.time=2"));
    assert_eq!(
        (&report["isa"], &report["threads"], &report["loss"][1]),
        (&json!("portable"), &json!(2), &json!("inf"))
    );
    assert!(
        report["explain"].as_str().unwrap().contains("parallel.time = 2")
            && report["scratch_bytes"].as_u64().unwrap() > 0
    );
    let (dtype, _, gradient) = folder.read_tensor::<f16>("out.safetensors", "grad");
    assert_eq!((dtype, gradient[5]), (Dtype::F16, f16::from_f32(-2.0 / 3.0)));

    let report = folder.json(&format!("{command} --loss-only --zero-infinity --reduction mean"));
    assert!((report["reduced_loss"].as_f64().unwrap() - 0.143841).abs() < 1e-6);
}

#[test]
fn ctc_loss_names_the_cause_and_leaves_no_output() {
    let (folder, command) = (Folder::new(), "ctc-loss in.safetensors --out out.safetensors");
    folder.fails(command, 1, &["in.safetensors"]);
    for (targets, cause) in [
        ([1, -1, 1, -1], "item 1, position 1: found -1"),
        ([2, -1, 1, 1], "item 0, position 0: found 2"),
    ] {
        write_batch(&folder, Dtype::F32, targets, "0");
        folder.fails(command, 1, &["in.safetensors", cause]);
    }
    write_batch(&folder, Dtype::F32, [1; 4], "first");
    folder.fails(command, 1, &["`blank` is \"first\""]);
    folder.fails(
        &format!("{command} --blank 0 --memory-limit 1KiB"),
        1,
        &["limit of 1024 bytes", "the least that would do"],
    );
    folder.fails(&format!("{command} --blank 0 --constrain time=2"), 1, &["parallel.time"]);
    folder.fails(&format!("{command} --threads 0"), 2, &["--threads"]);
    assert!(!folder.path("out.safetensors").exists());
}

#[test]
fn align_takes_a_transcript_as_people_type_it() {
    let folder = Folder::new();
    folder.write("text.txt", "HE WAS NOT AN ILL DISPOSED YOUNG MAN");
    let clean = folder.json(ALIGN);
    assert_eq!(
        (clean["words"].as_array().unwrap().len(), &clean["words"][5]["word"]),
        (8, &json!("DISPOSED"))
    );
    let typed = "\u{feff}“He was not an ill-disposed\r\n\r\nyoung man.”\r\n";
    for bytes in
        [typed.as_bytes().to_vec(), typed.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        folder.write("text.txt", bytes);
        let report = folder.json(ALIGN);
        assert_eq!((&report["tokens"], &report["score"]), (&clean["tokens"], &clean["score"]));
        assert_eq!(
            (&report["words"][4]["text"], &report["words"][4]["offsets"]),
            (&json!("ill"), &json!([15, 18]))
        );
        assert_eq!(report["segments"][1]["text"], "young man.”");
    }
    folder.write("text.txt", "ab ".repeat(100));
    assert_eq!(
        (&folder.json(ALIGN)["score"], &folder.json(ALIGN)["words"]),
        (&json!("-inf"), &json!([]))
    );
}

#[test]
fn align_passes_over_what_is_missing_and_writes_times_in_seconds() {
    let folder = Folder::new();
    folder.write("text.txt", "Dogs bark at night.\nAn ill-disposed 9 man.");
    let command = format!("{ALIGN} --gaps --frame-seconds 0.02");
    let report = folder.json(&format!("{command} --out clip.SRT"));
    let (unspoken, number) = (&report["segments"][0], &report["words"][3]);
    assert_eq!((&unspoken["found"], &unspoken["start"]), (&json!(false), &json!(null)));
    assert_eq!(
        (&number["matched"], &number["start"], &number["end_seconds"]),
        (&json!(false), &json!(107), &json!(2.32))
    );
    let read = |name| std::fs::read_to_string(folder.path(name)).unwrap();
    assert_eq!(read("clip.SRT"), "1\n00:00:01,240 --> 00:00:02,640\nAn ill-disposed 9 man.\n\n");
    for (name, start) in
        [("a.vtt", "WEBVTT\n"), ("a.ctm", "clip 1 1.240 0.040 An "), ("a.TextGrid", "File type")]
    {
        assert!(folder.text(&format!("{command} --out {name}")).contains("not found  Dogs bark"));
        assert!(read(name).starts_with(start), "{name}");
    }
    assert!(String::from_utf8_lossy(&folder.run(ALIGN).stderr).contains("--gaps"));
    folder.fails(&format!("{command} --out a.txt"), 2, &[".srt, .vtt"]);
    folder.fails(&format!("{ALIGN} --out a.srt"), 2, &["--frame-seconds"]);
    folder.fails(&format!("{ALIGN} --frame-seconds nan"), 2, &["--frame-seconds"]);
}

#[test]
fn align_takes_the_fields_of_the_lattice() {
    let folder = Folder::new();
    folder.write("text.txt", "He was not an ill-disposed young man");
    let (free, pinned) = (
        folder.json(ALIGN),
        folder.json(&format!("{ALIGN} --explain --constrain parallel.time=2")),
    );
    assert!(
        pinned["explain"].as_str().unwrap().contains("parallel.time = 2")
            && pinned["words"] == free["words"]
    );
    assert!((pinned["score"].as_f64().unwrap() - free["score"].as_f64().unwrap()).abs() < 1e-4);
    folder.fails(&format!("{ALIGN} --constrain time=2"), 1, &["parallel.time"]);
}

#[test]
fn align_reads_column_major_files_and_draws_text_as_text() {
    let folder = Folder::new();
    folder.write_npy(
        "clip.npy",
        &[3, 3],
        npyz::Order::Fortran,
        &[9.0f64, 0.0, 0.0, 0.0, 0.0, 9.0, 0.0, 9.0, 0.0],
    );
    folder.write("vocab.json", r#"["_", "&", "<"]"#);
    folder.write("text.txt", "<&");
    let word = &folder.json(&format!("{ALIGN} --svg words.svg"))["words"][0];
    assert_eq!((&word["word"], &word["start"], &word["end"]), (&json!("<&"), &json!(1), &json!(3)));
    assert!(std::fs::read_to_string(folder.path("words.svg")).unwrap().contains("&lt;&amp;"));
}

/// The library has its own table of marks, and this crate has Unicode's.
#[test]
fn no_combining_mark_ends_a_word() {
    let vocabulary = tilekit::text::Vocabulary::new([("_", 0), ("|", 1), ("7", 2)]).unwrap();
    let words = |character| {
        let transcript = tilekit::ctc::Transcript::new(&format!("7{character}7"), &vocabulary, 0);
        transcript.map(|transcript| transcript.labels().len() - 1)
    };
    for character in ('\u{80}'..'\u{1f000}').filter(|character| !character.is_alphanumeric()) {
        if unicode_normalization::char::is_combining_mark(character) {
            assert_ne!(words(character), Ok(2), "{character:?}");
        } else {
            assert!(words(character).is_ok(), "{character:?}");
        }
    }
}

#[test]
fn unchecked_alignment_needs_log_probabilities_and_finds_the_same_words() {
    let folder = Folder::new();
    let command = "align clip.npy --vocab vocab.json --text man";
    let [checked, unchecked] =
        ["", " --unchecked"].map(|flag| folder.json(&format!("{command} --log-probs{flag}")));
    assert!(checked["words"] == unchecked["words"] && checked["score"] == unchecked["score"]);
    let refused = folder.run(&format!("{command} --unchecked"));
    assert!(
        !refused.status.success()
            && String::from_utf8_lossy(&refused.stderr).contains("--log-probs")
    );
}

#[test]
fn a_word_that_xml_forbids_is_drawn_as_an_escape() {
    let folder = Folder::new();
    folder.write_npy("clip.npy", &[1, 2], npyz::Order::C, &[0u32, 9]);
    folder.write("vocab.json", "[\"_\", \"\u{ffff}\"]");
    folder.write("text.txt", "\u{ffff}");
    folder.text(&format!("{ALIGN} --svg words.svg"));
    assert!(std::fs::read_to_string(folder.path("words.svg")).unwrap().contains("\\u{ffff}"));
}

#[test]
fn the_gradient_of_probabilities_is_their_own() {
    let (folder, command) = (Folder::new(), "ctc-loss in.safetensors --out out.safetensors");
    let tensors = [
        ("logits", Dtype::F32, &[1, 1, 3][..], cast_slice(&[0.75f32, 0.25, 0.0])),
        ("targets", Dtype::I32, &[1], cast_slice(&[1])),
        ("input_lengths", Dtype::I32, &[1], cast_slice(&[1])),
        ("target_lengths", Dtype::I32, &[1], cast_slice(&[1])),
    ];
    folder.write_tensors("in.safetensors", &tensors, &[]);
    assert!(String::from_utf8_lossy(&folder.run(command).stderr).contains("--probs"));
    assert_eq!(folder.run(&format!("{command} --probs")).stderr, b"");
    assert_eq!(folder.read_tensor::<f32>("out.safetensors", "grad").2, [0.0, -4.0, 0.0]);
}
