//! The files that an alignment writes, and subtitles as transcripts.

use crate::{aligned, try_aligning};

#[test]
fn typed_text_stays_text_in_each_format() {
    let alignment = aligned("_go|on|", "<b>Go --> \"on\" {\\an8} *\nNever said.", true);
    let joined = "<\u{2060}b>Go --\u{2060}> \"on\" {\u{2060}\\an8}";
    assert!(alignment.to_srt(0.5).unwrap().ends_with(&format!(" --> 00:00:03,000\n{joined}\n\n")));
    assert!(
        alignment
            .to_vtt(0.5)
            .unwrap()
            .ends_with(" --> 00:00:03.000\n&lt;b&gt;Go --&gt; \"on\" {\\an8}\n\n")
    );
    assert!(
        alignment.to_textgrid(0.5).unwrap().contains("text = \"<b>Go --> \"\"on\"\" {\\an8} *\"\n")
    );
    assert!(
        alignment
            .to_ctm(0.5, ";; my talk")
            .unwrap()
            .ends_with("___my_talk 1 2.000 1.000 on 1.000\n")
    );
    assert!([0.0, -1.0, f64::NAN].iter().all(|&seconds| alignment.to_srt(seconds).is_err()));
}

#[test]
fn cues_keep_a_words_own_stars_and_opening_marks() {
    let cues = |heard: &str, text: &str, seconds| {
        let srt = aligned(heard, text, false).to_srt(seconds).unwrap();
        Vec::from_iter(
            srt.split_terminator("\n\n").map(|cue| cue.splitn(3, '\n').last().unwrap().to_owned()),
        )
    };
    assert_eq!(
        cues("it|is|darn|hot|so|now", "It *is* d**n hot * now", 0.1),
        ["It *is* d**n hot", "now"]
    );
    assert_eq!(cues("a|______b", "天，“地”", 0.5), ["天，", "“地”"]);
    let half = "天".repeat(13);
    assert_eq!(
        cues(&"a|".repeat(26), &format!("{half}“{half}"), 0.1),
        [format!("{half}\n“{half}")]
    );
}

#[test]
fn a_long_sentence_is_cut_where_it_pauses() {
    let text = "When the first of the printers came to the town, they brought with them a press and a chest of metal type.";
    let heard = text
        .to_lowercase()
        .replace(", ", "|____")
        .replace(' ', "|")
        .replace("ss", "s_s")
        .replace('.', "");
    assert_eq!(
        aligned(&heard, text, false).to_srt(0.05).unwrap(),
        "1\n00:00:00,000 --> 00:00:02,350\nWhen the first of the\nprinters came to the town,\n\n\
         2\n00:00:02,600 --> 00:00:05,450\nthey brought with them a press\nand a chest of metal type.\n\n"
    );
}

#[test]
fn subtitles_come_back_with_new_times() {
    let heard = "__we|begin|now|______the|end|";
    let srt = "7\n00:10:00,000 --> 00:10:01,000\n<i>We begin</i>\nnow.\n\n8\n00:10:02,000 --> 00:10:02,300\n♪\n\n\
               9\n00:10:03,000 --> 00:10:04,000\n{\\an8}The end\n\n";
    let retimed = "7\n00:00:00,200 --> 00:00:01,400\n<i>We begin</i>\nnow.\n\n8\n00:00:01,400 --> 00:00:01,700\n♪\n\n\
                   9\n00:00:02,100 --> 00:00:02,800\n{\\an8}The end\n\n";
    for file in [
        srt.into(),
        format!("\u{feff}\n{}", srt.replace('\n', "\r\n")),
        srt.replace("\n\n", "\n"),
        srt.replace('\n', "\n\n"),
    ] {
        assert_eq!(aligned(heard, &file, false).to_srt(0.1).unwrap(), retimed, "{file:?}");
    }
    let vtt = "WEBVTT Talk\nKind: captions\n\nNOTE by\nAnn\n\nintro\n00:01.000 --> 00:02.000 line:0\n\
               <v Ann><b>We</b> <00:01.500>begin &amp; the end\n\nNOTE done\n";
    let alignment = aligned(heard, vtt, false);
    assert_eq!(alignment.text(), "We begin & the end\n");
    let expected = vtt
        .replace("00:01.000 --> 00:02.000", "00:00:00.200 --> 00:00:02.800")
        .replace("<00:01.500>", "");
    assert_eq!(alignment.to_vtt(0.1).unwrap(), expected + "\n");
    assert_eq!(
        alignment.to_srt(0.1).unwrap(),
        "1\n00:00:00,200 --> 00:00:02,800\n<b>We</b> begin & the end\n\n"
    );
}

#[test]
fn entities_and_odd_numbers_are_no_speech() {
    let cues = "1\n00:00:01.000 --> 00:00:02.000\n&gt;&gt; It&#39;s a caf&eacute;&hellip;\n\n\
                1a\n00:00:03.000 --> 00:00:04.000\nR&D; &amp;lt;\n";
    for file in [cues.into(), format!("WEBVTT\n\n{cues}")] {
        let alignment = aligned("", &file, true);
        assert_eq!(alignment.text(), ">> It's a café…\nR&D; &lt;\n");
        assert_eq!(aligned("", &alignment.to_srt(0.1).unwrap(), true).text(), alignment.text());
    }
}

#[test]
fn a_damaged_time_is_not_read_as_speech() {
    let srt =
        "1\n00:00:01,000 --> 00:00:02,000\nWe begin\n\n2\n00:00:03,000 -> 00:00:04,000\nThe end\n";
    assert!(try_aligning("we", srt, true).unwrap_err().to_string().starts_with("line 6: "));
}
