//! Runs the checks under proptest. A case is the bytes that a check draws from, as in a fuzzer.

use std::cell::Cell;
use std::env;

use arbitrary::{Result, Unstructured};
use proptest::prelude::Rng as _;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::{Config, TestCaseError, TestError, TestRng, TestRunner};

/// More than any check draws.
const CASE_BYTES: usize = 4096;

/// After so long, a failure is reported as small as it has become.
const SHRINK_MILLISECONDS: u32 = 60_000;

/// Runs `check` on `count` cases, the same ones every time. It shrinks a case that fails, and says
/// how to replay it.
///
/// `TILEKIT_CASES_PERCENT` scales the count: down for an emulator, up for a longer search.
/// `TILEKIT_CASE` holds the bytes of one case, in hexadecimal, to run alone.
pub fn for_each_case(count: u64, check: impl Fn(&mut Unstructured) -> Result<()>) {
    let run = |case: &[u8]| check(&mut Unstructured::new(case)).expect("the bytes describe a case");
    if let Ok(digits) = env::var("TILEKIT_CASE") {
        return run(&from_hex(&digits).expect("TILEKIT_CASE is pairs of hexadecimal digits"));
    }
    let percent = env::var("TILEKIT_CASES_PERCENT")
        .map_or(100, |percent| percent.parse().expect("TILEKIT_CASES_PERCENT is a whole number"));
    if let Some(case) = smallest_failure((count * percent).div_ceil(100), &check) {
        let digits: String = case.iter().map(|byte| format!("{byte:02x}")).collect();
        eprintln!("to replay the smallest failing case, run this test with TILEKIT_CASE={digits}");
        // Proptest silenced the check's own panic, which says where and why.
        run(&case);
        panic!("the case failed once, but passed when it was run again");
    }
}

/// The first of `count` cases that fails `check`, shrunk.
pub fn smallest_failure(
    count: u64,
    check: &dyn Fn(&mut Unstructured) -> Result<()>,
) -> Option<Vec<u8>> {
    let config = Config {
        cases: count.try_into().expect("the count of cases fits 32 bits"),
        // Proptest takes `u32::MAX` to mean four steps for each case.
        max_shrink_iters: u32::MAX - 1,
        max_shrink_time: SHRINK_MILLISECONDS,
        failure_persistence: None,
        ..Config::default()
    };
    let rng = TestRng::deterministic_rng(config.rng_algorithm);
    let has_panicked = Cell::new(false);
    let result = TestRunner::new_with_rng(config, rng).run(&Bytes, |case| {
        let is_shrinking = has_panicked.replace(true);
        let outcome = check(&mut Unstructured::new(&case));
        has_panicked.set(is_shrinking);
        match outcome {
            // Bytes that ran out are no smaller example of a panic.
            Err(error) if !is_shrinking => Err(TestCaseError::fail(error.to_string())),
            _ => Ok(()),
        }
    });
    match result {
        Ok(()) => None,
        Err(TestError::Fail(_, case)) => Some(case),
        Err(TestError::Abort(reason)) => panic!("{reason}"),
    }
}

fn from_hex(digits: &str) -> Option<Vec<u8>> {
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// Random bytes. Proptest's own vectors are slow to draw, and shrink one element at a time.
#[derive(Debug)]
struct Bytes;

impl Strategy for Bytes {
    type Tree = Shrinker;
    type Value = Vec<u8>;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        let mut failing = vec![0; CASE_BYTES];
        fastrand::Rng::with_seed(runner.rng().next_u64()).fill(&mut failing);
        Ok(Shrinker { failing, trial: None, edits: Vec::new(), has_shrunk: true })
    }
}

/// Makes the bytes fewer and lower, for which `Unstructured` draws the start of a range or a list.
struct Shrinker {
    /// The smallest case that is known to fail.
    failing: Vec<u8>,
    /// The smaller case that is being tried.
    trial: Option<Vec<u8>>,
    /// What is left of this round, last first.
    edits: Vec<Edit>,
    /// Whether this round has made progress, so that another might.
    has_shrunk: bool,
}

#[derive(Clone, Copy)]
enum Edit {
    Truncate { len: usize },
    Zero { at: usize, len: usize },
    Remove { at: usize, len: usize },
    Lower { at: usize, to: u8 },
}

impl Edit {
    /// The edits of one round, with those that gain most first.
    fn round(bytes: usize) -> Vec<Self> {
        let blocks = |len| (0..bytes).step_by(len).map(move |at| (at, len));
        let mut edits: Vec<_> = (0..bytes).map(|len| Self::Truncate { len }).collect();
        let sizes = [64, 16, 4, 2, 1];
        edits.extend(sizes.into_iter().flat_map(blocks).map(|(at, len)| Self::Zero { at, len }));
        edits.extend((0..bytes).map(|at| Self::Lower { at, to: 1 }));
        edits.extend(sizes.into_iter().flat_map(blocks).map(|(at, len)| Self::Remove { at, len }));
        edits
    }

    /// The edited bytes, if they are smaller.
    fn apply(self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut edited = bytes.to_vec();
        let block = |at: usize, len: usize| at.min(bytes.len())..(at + len).min(bytes.len());
        match self {
            Self::Truncate { len } => edited.truncate(len),
            Self::Zero { at, len } => edited[block(at, len)].fill(0),
            Self::Remove { at, len } => drop(edited.drain(block(at, len))),
            Self::Lower { at, to } => *edited.get_mut(at).filter(|byte| **byte > to)? = to,
        }
        (edited != bytes).then_some(edited)
    }
}

impl Shrinker {
    fn next_trial(&mut self) -> Option<Vec<u8>> {
        loop {
            if self.edits.is_empty() && std::mem::take(&mut self.has_shrunk) {
                self.edits.extend(Edit::round(self.failing.len()).into_iter().rev());
            }
            let edit = self.edits.pop()?;
            let Some(trial) = edit.apply(&self.failing) else { continue };
            // A draw is its bytes modulo a range, so bisection would miss the least value that fails.
            if let Edit::Lower { at, to } = edit {
                self.edits.push(Edit::Lower { at, to: to + 1 });
            }
            return Some(trial);
        }
    }
}

impl ValueTree for Shrinker {
    type Value = Vec<u8>;

    fn current(&self) -> Vec<u8> {
        self.trial.as_ref().unwrap_or(&self.failing).clone()
    }

    /// The current case has failed.
    fn simplify(&mut self) -> bool {
        if let Some(trial) = self.trial.take() {
            (self.failing, self.has_shrunk) = (trial, true);
        }
        self.complicate()
    }

    /// The current case has passed.
    fn complicate(&mut self) -> bool {
        self.trial = self.next_trial();
        self.trial.is_some()
    }
}
