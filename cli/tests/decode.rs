//! The `decode` command, as users run it.
#![cfg(feature = "beam")]

mod common;

use common::Folder;
use npyz::Order;
use serde_json::{Value, json};

const CLIP: &str = "decode clip.npy --vocab vocab.json";
const TEXT: &str = "HE WAS NOT AN ILL DISPOSED YOUNG MAN";
const MODEL: &str =
    "\\data\\\nngram 1=5\n\n\\1-grams:\n-5 <unk>\n-99 <s>\n-1 </s>\n-0.3 cab\n-4 cat\n\n\\end\\\n";

fn best(output: &Value) -> &Value {
    &output["results"][0]["hypotheses"][0]
}

/// `cat.npy` says `c`, `a`, then `t` at 0.6 or `b` at 0.4.
fn with_cat() -> Folder {
    let folder = Folder::new();
    let rows = [[0., 0., 1., 0., 0., 0.], [0., 0., 0., 1., 0., 0.], [0., 0., 0., 0., 0.6, 0.4f32]];
    folder.write_npy("cat.npy", &[3, 6], Order::C, rows.map(|row| row.map(f32::ln)).as_flattened());
    folder.write("cat.json", r#"["_", " ", "c", "a", "t", "b"]"#);
    folder.write("lm.arpa", MODEL);
    folder
}

#[test]
fn the_clip_is_transcribed() {
    let folder = Folder::new();
    let output = folder.json(&format!("{CLIP} --beam 16 --top 3"));
    let best = best(&output);
    assert_eq!(output["results"][0]["hypotheses"].as_array().unwrap().len(), 3);
    assert_eq!(
        (&best["text"], &best["tokens"][0], &best["words"][7]["word"]),
        (&json!(TEXT), &json!(11), &json!("MAN"))
    );
    assert_eq!(best["frames"][0], best["words"][0]["start"]);
    assert!(output["seconds"].as_f64().unwrap() > 0.0);
    for flags in [
        "",
        "--greedy",
        "--min-prob 0.005",
        "--top-classes 3",
        "--margin 5",
        "--max-delay 9",
        "--isa portable",
    ] {
        assert!(folder.text(&format!("{CLIP} {flags}")).contains(TEXT), "{flags}");
    }
    assert!(folder.text("decode clip.npy").contains("  11 5 4 "));
    assert!(
        folder
            .text(&format!("{CLIP} --explain --constrain serial.classes=4"))
            .contains("serial.classes = 4")
    );
}

#[test]
fn chunks_and_threads_change_nothing() {
    let folder = Folder::new();
    folder.write_npy::<f32>("empty.npy", &[0, 32], Order::C, &[]);
    let line = "decode clip.npy empty.npy clip.npy --top 4";
    let expected = folder.json(line)["results"].take();
    assert_eq!(expected[1]["hypotheses"][0]["score"], 0.0);
    for flags in ["--chunk 1", "--chunk 50 --threads 2", "--threads 2 --repeat 2"] {
        assert_eq!(folder.json(&format!("{line} {flags}"))["results"], expected, "{flags}");
    }
}

#[test]
fn a_bad_frame_is_a_warning() {
    let folder = Folder::new();
    folder.write_npy("nan.npy", &[2, 2], Order::C, &[0.0, 0.0, f32::NAN, 0.0]);
    folder.write_npy("logits.npy", &[1, 2], Order::C, &[3.0, 0.0]);
    let output = folder.run("decode nan.npy logits.npy --log-probs --json");
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.success() && warnings.contains("nan.npy: frame 1 holds NaN"),
        "{warnings}"
    );
    assert!(warnings.contains("logits.npy: a probability is above 1"));
    let output: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output["results"][0]["hypotheses"], json!([]));
}

#[test]
fn scorers_steer_the_result() {
    let folder = with_cat();
    folder.write("hot.txt", "\u{feff}\r\n TAB \r\ncab\t0.5\r\n");
    let decode = |flags: &str| {
        best(&folder.json(&format!("decode cat.npy --vocab cat.json --log-probs {flags}"))).clone()
    };
    for (flags, text) in [
        ("", "cat"),
        ("--hotword CAB", "cab"),
        ("--hotword cab --hotword-weight 0.3", "cat"),
        ("--hotwords hot.txt", "cab"),
        ("--lm lm.arpa --beta -1.5 --chunk 1", "cab"),
        ("--lm lm.arpa --hotword cat", "cat"),
    ] {
        assert_eq!(decode(flags)["text"], text, "{flags}");
    }
    assert_eq!(decode("--lm lm.arpa --alpha 0 --beta 0"), decode(""));
    let scored = decode("--lm lm.arpa --alpha 1 --beta 2");
    for (field, expected) in
        [("acoustic_score", 0.4f64.ln()), ("language_score", 2.0 - 1.3 * 10f64.ln())]
    {
        assert!((scored[field].as_f64().unwrap() - expected).abs() < 1e-4, "{scored}");
    }
}

#[test]
fn a_model_may_be_binary_in_another_case_or_of_letters() {
    let folder = with_cat();
    folder.write("upper.arpa", MODEL.replace("cab", "CAB").replace("cat", "CAT"));
    folder.write("letters.arpa", MODEL.replace("cab", "b").replace("cat", "t"));
    folder.write("foreign.arpa", MODEL.replace("cab", "да").replace("cat", "нет"));
    folder.write("lm.bin", include_bytes!("../../tests/fixtures/kenlm/words.trie"));
    let decode = "decode cat.npy --vocab cat.json --log-probs --lm";
    for (flags, text) in [
        ("upper.arpa", "cab"),
        ("letters.arpa", "cat"),
        ("letters.arpa --lm-unit word", "cat"),
        ("letters.arpa --lm-unit token", "cab"),
    ] {
        assert_eq!(best(&folder.json(&format!("{decode} {flags}")))["text"], text, "{flags}");
    }
    folder.write("words.arpa", include_bytes!("../../tests/fixtures/kenlm/words.arpa"));
    let [binary, text] =
        ["lm.bin", "words.arpa"].map(|file| folder.json(&format!("{decode} {file}")));
    assert_eq!(best(&binary), best(&text));
    folder.fails(&format!("{decode} foreign.arpa"), 1, &["foreign.arpa", "only 0%", "да"]);
    folder.fails(&format!("{decode} lm.arpa --lm-unit token"), 1, &["would fit as words"]);
    folder.fails(&format!("{decode} lm.arpa --lm-unit piece"), 2, &["piece", "`word` or `token`"]);
}

#[test]
fn transcripts_are_read_as_people_write_them() {
    let folder = Folder::new();
    for text in [
        "clip\tHE WAS NOT AN ILL DISPOSED OLD MAN\n",
        "\u{feff}other x\r\n\r\nclip.npy He was not an ill-disposed old man.\r\n",
        "file,text\n\"clip\",\"he was not, an ill disposed old man\"",
    ] {
        folder.write("said.txt", text);
        let output = folder.json(&format!("{CLIP} --transcripts said.txt"));
        assert_eq!(
            (&output["word_errors"], &output["word_error_rate"]),
            (&json!(1), &json!(0.125)),
            "{text}"
        );
    }
    for (text, cause) in [
        ("other\tx", "no line starts with the name of clip.npy"),
        ("clip a\nclip b", "differ"),
        ("clip,a 1,a one", "a second ','"),
    ] {
        folder.write("said.txt", text);
        folder.fails(&format!("{CLIP} --transcripts said.txt"), 1, &["said.txt", cause]);
    }
}

#[test]
fn errors_name_the_file_and_the_cause() {
    let folder = with_cat();
    folder.write_npy("flat.npy", &[2], Order::C, &[0.0f32; 2]);
    folder.write("ids.json", r#"{"a": -1}"#);
    folder.write("short.arpa", &MODEL[..50]);
    folder.write("hot.txt", "cab\tmuch");
    let cat = "cat.npy --vocab cat.json";
    for (line, causes) in [
        ("missing.npy".into(), ["missing.npy", ""]),
        ("flat.npy".into(), ["flat.npy", "[frames, classes]"]),
        (
            "clip.npy --vocab cat.json".into(),
            ["clip.npy", "cat.json: there are 32 classes, but the vocabulary has 6 tokens"],
        ),
        ("clip.npy --vocab ids.json".into(), ["ids.json", "the id of token \"a\" is -1"]),
        (
            "clip.npy --blank 32".into(),
            ["clip.npy", "the blank 32 is not one of the 32 classes; --blank"],
        ),
        (format!("{cat} --lm short.arpa"), ["short.arpa", "line"]),
        (format!("{cat} --hotword dog"), ["--hotword", "cannot spell \"dog\""]),
        (format!("{cat} --hotwords hot.txt"), ["hot.txt", "\"much\""]),
    ] {
        folder.fails(&format!("decode {line}"), 1, &causes);
    }
    for flags in [
        "--beam 0",
        "--chunk 0",
        "--lm lm.arpa",
        "--alpha 1",
        "--hotword-weight 1",
        "--greedy --beam 2",
    ] {
        folder.fails(&format!("decode clip.npy {flags}"), 2, &["error"]);
    }
}

#[test]
fn one_bad_file_does_not_stop_the_others() {
    let folder = with_cat();
    let output = folder
        .run("decode missing.npy cat.npy clip.npy cat.npy clip.npy --vocab vocab.json --json");
    let (told, report) = (
        String::from_utf8(output.stderr).unwrap(),
        serde_json::from_slice::<Value>(&output.stdout).unwrap(),
    );
    assert!(
        output.status.code() == Some(1)
            && told.contains("missing.npy")
            && told.contains("6 classes, but clip.npy has 32")
    );
    let texts = report["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["hypotheses"][0]["text"].as_str());
    assert!(texts.eq([None, None, Some(TEXT), None, Some(TEXT)]));
}

#[test]
fn each_item_of_a_batch_and_each_kind_of_scores_is_decoded() {
    let folder = with_cat();
    let [c, a, padding] = [[0., 0., 1., 0., 0., 0.], [0., 0., 0., 1., 0., 0.], [0.0f32; 6]];
    folder.write_npy("two.npy", &[2, 2, 6], Order::C, [c, a, a, padding].as_flattened());
    folder.write("said.txt", "two[0] ca\ntwo[1] c\ncat cat");
    let report = folder.json("decode two.npy cat.npy --vocab cat.json --transcripts said.txt");
    let entries = report["results"].as_array().unwrap().iter();
    let found = entries
        .map(|entry| (entry["item"].as_u64(), entry["hypotheses"][0]["text"].as_str().unwrap()));
    assert!(found.eq([(Some(0), "ca"), (Some(1), "a"), (None, "cat")]));
    assert_eq!(
        (&report["character_errors"], &report["transcript_characters"]),
        (&json!(1), &json!(6))
    );
}

#[test]
fn only_the_words_of_a_lexicon_come_out() {
    let folder = with_cat();
    let run = "decode cat.npy --vocab cat.json --lexicon words.txt";
    for (words, flags, text) in [
        ("CAB\nbat", "", "cab"),
        ("cab\nbat", "--hotword cat --chunk 1", "cab"),
        ("cab\ncat", "--lm lm.arpa", "cab"),
        ("cab\ncat", "--lm lm.arpa --hotword cat", "cat"),
        ("taxi\tc a b |", "", "taxi"),
    ] {
        folder.write("words.txt", words);
        let output = folder.json(&format!("{run} {flags}"));
        assert_eq!(best(&output)["text"], text, "{words} {flags}");
        assert_eq!(best(&output)["words"], json!([{"word": text, "start": 0, "end": 3}]));
    }
    folder.fails(&format!("{run} --lm lm.arpa"), 1, &["lexicon", "spellings"]);
    folder.fails(&format!("{run} --greedy"), 2, &["--lexicon"]);

    let output = folder.run(&format!("{run} --top-classes 1"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("none that keeps to the lexicon"));
    folder.write("words.txt", "dog");
    folder.fails(run, 1, &["words.txt", "line 1", "\"dog\""]);
}
