//! Bad arguments get an error that names them.

use tilekit::beam::{self, Batch, Config, Outputs, Params, Plan, Pruning, Stream, Summary, Token};
use tilekit::codelets::beam::{
    Candidates, Cut, Frame, GenerateCopy, GenerateExtend, GenerateOutput, Masses, Merge, NO_PARENT,
    Prefixes, Rank, Reduce, Search, SelectCopy, SelectExtend, Settings, Update,
};
use tilekit::hotword::Hotwords;
use tilekit::{Context, Level, Options, View, ViewMut};
use tilekit_tests::beam::operation::stale_status;
use tilekit_tests::beam::scorer::Noise;

use crate::{matrix, numbered};

#[track_caller]
pub fn assert_refused<T>(result: Result<T, impl ToString>, cause: &str) {
    let message = result.err().expect("the call is refused").to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn settings_are_checked() {
    let (scores, config, exact) = (matrix(&[0.0; 6], 3), Config::new(4), Pruning::EXACT);
    for (config, cause) in [
        (Config::new(0), "width: found 0"),
        (Config::new(usize::MAX), "past the limit of 1048576"),
        (config.top(0), "top: found 0"),
        (config.top(5), "top: found 5"),
        (config.blank(3), "blank: found 3"),
        (config.pruning(exact.min_probability(1.5)), "min_probability: found 1.5"),
        (config.pruning(exact.min_probability(f32::NAN)), "min_probability: found NaN"),
        (config.pruning(exact.top_classes(0)), "top_classes"),
        (config.pruning(exact.margin(-1.0)), "margin: found -1"),
        (config.pruning(exact.margin(f32::NAN)), "margin: found NaN"),
    ] {
        assert_refused(beam::decode(scores, &config, None, &Options::new()), cause);
        assert_refused(Stream::new(3, &config, None, &Options::new()), cause);
    }
    let plan =
        |frames, classes, options| Plan::new(&Params::new([frames, 1, classes], config), &options);
    assert_refused(plan(2, 0, Options::new()), "classes: found 0");
    assert_refused(plan(usize::MAX, 3, Options::new()), "frames");
    assert_refused(plan(2, 3, Options::new().memory_limit(100)), "memory limit");
    assert_refused(plan(2, 3, Options::new().constrain("serial.classes", 4)), "from 1 to 3");
    assert_refused(
        Stream::new(4, &config, None, &Options::new()).unwrap().feed(scores),
        "axis 1 has extent 3",
    );
}

#[test]
fn a_refused_run_writes_nothing() {
    let plan = Plan::new(&Params::new([2, 2, 3], Config::new(4)), &Options::new()).unwrap();
    let (good, long, wide) = (matrix(&[0.0; 6], 3), matrix(&[0.0; 9], 3), matrix(&[0.0; 8], 4));
    let padded = View::new(&[0.0f32; 6], [1, 2, 3]).unwrap().into();
    let hotwords = Hotwords::new(&numbered("_ a b"), [("a", 1.0)]).unwrap();
    let mut scratch = vec![0; plan.scratch_bytes()];
    let mut run = |batch, scorer, tokens: usize, missing: usize| {
        let mut statuses = [stale_status(); 2];
        let (tokens, summaries) =
            (&mut vec![Token::default(); tokens], &mut [Summary::default(); 2]);
        let mut outputs = Outputs::new(tokens, summaries, &mut statuses);
        let result =
            plan.run(&batch, scorer, &mut outputs, &mut Context::new(&mut scratch[missing..]));
        assert_eq!(statuses, [stale_status(); 2]);
        result
    };
    let (three, too_long, too_wide) = ([good; 3], [good, long], [good, wide]);
    assert_refused(run(Batch::List(&three), None, 6, 0), "batch: 3 is past the limit of 2");
    assert_refused(run(Batch::List(&too_long), None, 5, 0), "lengths, item 1: 3 is past");
    assert_refused(run(Batch::List(&too_wide), None, 4, 0), "scores, item 1: axis 1 has extent 4");
    assert_refused(run(Batch::Padded(padded, &[1, 2]), None, 3, 0), "lengths, item 1: 2 is past");
    assert_refused(run(Batch::Padded(padded, &[1]), None, 1, 0), "axis 1 has extent 2");
    assert_refused(run(Batch::List(&three[..1]), None, 2, 0), "statuses");
    assert_refused(run(Batch::List(&three[..2]), None, 3, 0), "tokens");
    assert_refused(run(Batch::List(&three[..2]), None, 4, 1), "scratch");
    assert_refused(run(Batch::List(&three[..2]), Some(&hotwords), 4, 0), "`scorer` is false");
    assert_refused(
        beam::decode(wide, &Config::new(4), Some(&hotwords), &Options::new()),
        "scorer: found 3",
    );
    assert!(beam::decode(wide, &Config::new(4).blank(3), Some(&hotwords), &Options::new()).is_ok());
}

#[test]
fn hotwords_take_only_one_model() {
    let hotwords = Hotwords::new(&numbered("_ a b"), [("a", 1.0)]).unwrap();
    assert_refused(hotwords.with_model(&Noise(1)).unwrap().with_model(&Noise(2)), "a second one");
}

#[test]
fn hotwords_are_checked() {
    let vocabulary = numbered("<s> | a b");
    let new = |text: &str, weight| Hotwords::new(&vocabulary, [("a", 1.0), (text, weight)]);
    assert_refused(new(" ", 1.0), "item 1: found an empty text");
    assert_refused(new("ABS", 1.0), "cannot spell \"ABS\": no token has 's'");
    assert_refused(new("b", f32::NAN), "item 1: found NaN");
    assert_refused(new(&"b".repeat(Hotwords::MAX_BYTES), 1.0), "past the limit");
    assert_refused(new("b", 1.0).unwrap().with_model(&new("b", 1.0).unwrap()), "wrapper");
}

#[test]
fn vertices_check_their_arrays() {
    let (mut row, scores) = ([0.0; 16], View::new(&[0.0f32; 3], [3]).unwrap().into());
    let read = |blank, row| {
        Frame::read(Level::detect(), scores, blank, Default::default(), &Pruning::EXACT, row)
    };
    let mut short = [0.0; 15];
    assert_refused(read(0, &mut short), "buffer");
    let frame = read(0, &mut row).unwrap().unwrap();
    let (zeros, lasts, orphans) = ([0.0; 16], [0; 16], [NO_PARENT; 16]);
    let beams = Masses { totals: &zeros[..], blanks: &zeros, symbols: &zeros, peaks: &zeros };
    let [mut a, mut b, mut c, mut d] = [zeros; 4];
    let [mut sources, mut classes] = [lasts; 2];

    assert_refused(
        GenerateCopy::new(&frame, &zeros[..8], &lasts[..8], &mut a[..8], &mut b[..8]),
        "multiple of 16",
    );
    assert_refused(
        GenerateCopy::new(&frame, &zeros, &[3; 16], &mut a, &mut b),
        "lasts, position 0",
    );
    assert_refused(Merge::new(beams, &lasts, &[16; 16], &mut a), "parents, position 0");
    assert_refused(Merge::new(beams, &lasts, &orphans, &mut []), "inflows");
    assert_refused(GenerateExtend::new(&frame, 0, beams, &lasts, &mut a), "class: found 0");
    assert_refused(GenerateExtend::new(&frame, 3, beams, &lasts, &mut a), "class: found 3");
    assert_refused(Rank::new(&zeros, 1, 1.0, &mut [Cut::default(); 2]), "keys");
    assert_refused(Rank::new(&zeros, 0, 1.0, &mut [Cut::default()]), "keep");
    let mut pool = Candidates { keys: &mut b, beams: &mut sources, classes: &mut classes };
    assert_refused(
        SelectExtend::new(1, 0.0, &mut a, &lasts, &orphans, pool.reborrow(), 1),
        "candidates",
    );
    assert_refused(Reduce::new(pool, &[]), "keys");

    let mut next = Masses { totals: &mut a[..], blanks: &mut b, symbols: &mut c, peaks: &mut d };
    assert_refused(
        SelectCopy::new(&frame, beams, &zeros, &zeros, next.reborrow(), &mut []),
        "timings",
    );
    assert_refused(Prefixes::new(&mut [0; 10], 4, 0), "memory");
    let mut memory = vec![0; Prefixes::memory_len(4, 1).unwrap()];
    let mut prefixes = Prefixes::new(&mut memory, 4, 0).unwrap();
    for (sources, classes) in
        [([0, 1], [0, 1]), ([0, 0], [1, 0]), ([0, 0], [0, 0]), ([0, 0], [0, 3])]
    {
        let winners = (&zeros[..2], &sources[..], &classes[..]);
        let update = Update::new(&frame, winners, beams, &lasts, &mut prefixes, next.reborrow());
        assert_refused(update, "winners, position 1");
    }
    assert_refused(
        GenerateOutput::new(&prefixes, &[1], ViewMut::new(&mut [], [1, 0]).unwrap(), &mut [0]),
        "live beam",
    );

    let settings = Settings::new(3, 4);
    assert_refused(Search::new(&settings, None, [0; 10]), "memory");
    let mut search =
        Search::new(&settings, None, vec![0; settings.memory_len(2, false).unwrap()]).unwrap();
    assert_eq!(search.feed(Level::detect(), matrix(&[0.0; 6], 3)), Ok(2));
    assert_refused(search.commit(None, &mut []), "tokens");
    assert_refused(
        search.output(true, &mut [Summary::default()], ViewMut::new(&mut [], [1, 0]).unwrap()),
        "tokens",
    );
    assert_refused(search.move_to(Vec::new()), "memory");
}

#[test]
fn an_empty_list_still_checks_the_settings_and_the_options() {
    let decode = |config, options| beam::decode_batch(&Batch::List(&[]), &config, None, &options);
    let config = Config::new(4);
    assert_eq!(decode(config.blank(7), Options::new().memory_limit(0)), Ok(Vec::new()));
    assert_refused(decode(config.top(5), Options::new()), "top: found 5");
    assert_refused(decode(config, Options::new().threads(0)), "threads: found 0");
    assert_refused(decode(config, Options::new().constrain("rank.surplus", "x")), "whole number");
    assert_refused(decode(config, Options::new().constrain("x", 1)), "one of the fields");
}

#[test]
fn a_stream_obeys_its_options() {
    let stream = |options| Stream::new(3, &Config::new(4), None, &options);
    assert_refused(stream(Options::new().constrain("parallel.batch", 1)), "one of the fields");
    assert_refused(stream(Options::new().memory_limit(100)), "memory limit of 100");
    let mut limited = stream(Options::new().memory_limit(20_000)).unwrap();
    let alternating = [0.0, 9.0, 0.0, 0.0, 0.0, 9.0].repeat(5000);
    assert_refused(limited.feed(matrix(&alternating, 3)), "memory limit of 20000");
    // It uses all of a limit, and not only the doublings that fit.
    let frames_within = |bytes| {
        let mut stream = stream(Options::new().memory_limit(bytes)).unwrap();
        alternating.chunks(3).take_while(|frame| stream.feed(matrix(frame, 3)).is_ok()).count()
    };
    assert!([20_000, 24_000, 28_000].map(frames_within).is_sorted_by(|less, more| less < more));
}
