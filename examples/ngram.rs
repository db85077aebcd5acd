//! Opens an ARPA file or a KenLM binary, shows its progress, and scores the sentences that follow its path.
//!
//! `cargo run --release --features ngram --example ngram -- lm.arpa.gz "HE WAS NOT"`
//!
//! Without arguments it uses a tiny model of its own.

use std::error::Error;
use std::time::Instant;

use tilekit::Progress;
use tilekit::ngram::Model;

const TINY: &str = r"\data\
ngram 1=4
ngram 2=2
\1-grams:
-99 <s> -0.5
-1 </s>
-0.7 good -0.3
-0.9 morning
\2-grams:
-0.2 <s> good
-0.1 good morning
\end\";

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let start = Instant::now();
    let (model, sentences): (_, Vec<String>) = match arguments.next() {
        Some(path) => {
            let show = |read: Progress| eprint!("\r{} of {} n-grams", read.done, read.total);
            // SAFETY: nothing writes to the model's file while this program runs.
            let model = unsafe { Model::map_with_progress(path, show) };
            eprintln!();
            (model.map_err(|error| error.to_string())?, arguments.collect())
        }
        None => (Model::read(TINY.as_bytes())?, vec!["good morning".into(), "morning good".into()]),
    };
    let seconds = start.elapsed().as_secs_f64();
    println!("{} n-grams in {} bytes, loaded in {seconds:.6} s", model.ngrams(), model.bytes());
    for sentence in &sentences {
        println!("{:.5} {sentence}", model.score_sentence(sentence));
    }
    // By now, the pages of a mapped file are in memory.
    let start = Instant::now();
    let total: f64 = sentences.iter().map(|sentence| model.score_sentence(sentence)).sum();
    println!("{total:.5} in all, scored again in {:.6} s", start.elapsed().as_secs_f64());
    Ok(())
}
