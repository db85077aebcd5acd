//! Prints hypotheses and word errors.

use serde_json::{Value, json};
use tilekit::beam::{Decoded, Hypothesis};
use tilekit::text::{Vocabulary, WordErrors};

use super::Arguments;
use crate::files::transcripts::normalised;
use crate::report::{Report, number, printable, warn, warn_above_one};

pub fn add(
    report: &mut Report,
    arguments: &Arguments,
    decoded: &[Decoded],
    vocabulary: Option<&Vocabulary>,
    transcripts: Option<&[String]>,
) {
    let (mut results, mut errors) = (Vec::new(), Vec::new());
    for (item, (path, decoded)) in arguments.inputs.iter().zip(decoded).enumerate() {
        if !decoded.status.is_ok() {
            warn(path, decoded.status);
        }
        warn_above_one(path, decoded.hypotheses.iter().map(|hypothesis| hypothesis.acoustic));
        let hypotheses: Value =
            decoded.hypotheses.iter().map(|one| describe(one, vocabulary)).collect();
        let status = decoded.status.to_string();
        let mut result =
            json!({ "file": path.to_string_lossy(), "status": status, "hypotheses": hypotheses });
        let mut heading = printable(&path.to_string_lossy());
        if let (Some(transcripts), Some(vocabulary)) = (transcripts, vocabulary) {
            let text =
                decoded.hypotheses.first().map(|best| best.text(vocabulary)).unwrap_or_default();
            let count = WordErrors::count(&transcripts[item], &normalised(&text));
            (result["word_errors"], result["transcript_words"]) =
                (count.errors.into(), count.words.into());
            heading += &format!(" (word errors: {} in {})", count.errors, count.words);
            errors.push(count);
        }
        report.line(heading);
        for hypothesis in &decoded.hypotheses {
            report.line(format!("{:>12.4}  {}", hypothesis.score, spell(hypothesis, vocabulary)));
        }
        results.push(result);
    }
    report.field("results", results);
    if transcripts.is_some() {
        let total: WordErrors = errors.into_iter().sum();
        let rate = total.rate().map_or("undefined".into(), |rate| format!("{:.1}%", 100.0 * rate));
        report
            .field("word_errors", total.errors)
            .field("transcript_words", total.words)
            .field("word_error_rate", number(total.rate().unwrap_or(f64::NAN)))
            .line(format!("word error rate: {rate} ({} in {} words)", total.errors, total.words));
    }
}

fn spell(hypothesis: &Hypothesis, vocabulary: Option<&Vocabulary>) -> String {
    match vocabulary {
        Some(vocabulary) => printable(&hypothesis.text(vocabulary)),
        None => hypothesis.ids().map(|id| id.to_string()).collect::<Vec<_>>().join(" "),
    }
}

fn describe(hypothesis: &Hypothesis, vocabulary: Option<&Vocabulary>) -> Value {
    let tokens = || hypothesis.tokens.iter();
    let mut object = json!({
        "tokens": hypothesis.ids().collect::<Value>(),
        "frames": tokens().map(|token| token.frame).collect::<Value>(),
        "confidences": tokens().map(|token| number(token.confidence)).collect::<Value>(),
        "score": number(hypothesis.score),
        "acoustic_score": number(hypothesis.acoustic),
        "language_score": number(hypothesis.language),
    });
    if let Some(vocabulary) = vocabulary {
        object["text"] = hypothesis.text(vocabulary).into();
        let words = hypothesis.words(vocabulary).into_iter();
        object["words"] = words
            .map(|word| json!({ "word": word.text, "start": word.start, "end": word.end }))
            .collect();
    }
    object
}
