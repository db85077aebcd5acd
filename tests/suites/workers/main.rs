//! Each share of each data-parallel vertex, run alone: the shares are disjoint, balanced, and
//! together the whole. A part does what its worker does, and all parts can run at once.

mod beam;
mod conv;
mod ctc;
mod encode;
mod lu;

use std::sync::Barrier;

use tilekit::Level;
use tilekit::codelets::{Part, Split, Worker};
use tilekit_tests::cases::{Rng, normal};

/// What to do with a vertex.
#[derive(Clone, Copy, Debug)]
enum Action {
    Nothing,
    Run(Worker),
    /// Runs one part, taken from the front of the parts or from their back.
    RunPart {
        worker: Worker,
        from_back: bool,
    },
    RunAtOnce {
        threads: usize,
    },
}

#[derive(Clone, Copy, Debug)]
struct Trial {
    level: Level,
    action: Action,
}

fn run_part<V: Split>(part: Part<V>) -> V::Output {
    let mut scratch = vec![f32::NAN; part.scratch_len()];
    part.run(&mut scratch).unwrap()
}

impl Trial {
    /// `run` is the vertex's own method. Gives what each share that ran returned.
    fn apply<V: Split<Output: Send>>(
        self,
        mut vertex: V,
        run: fn(&mut V, Level, Worker) -> V::Output,
    ) -> Vec<V::Output> {
        match self.action {
            Action::Nothing => Vec::new(),
            Action::Run(worker) => vec![run(&mut vertex, self.level, worker)],
            Action::RunPart { worker, from_back } => {
                let (mut parts, index) =
                    (vertex.split(self.level, worker.count()).unwrap(), worker.index());
                assert_eq!(parts.len(), worker.count());
                let part = if from_back {
                    parts.nth_back(worker.count() - 1 - index)
                } else {
                    parts.nth(index)
                };
                vec![run_part(part.unwrap())]
            }
            Action::RunAtOnce { threads } => {
                let start = &Barrier::new(threads);
                std::thread::scope(|scope| {
                    let spawn = |part| {
                        scope.spawn(move || {
                            start.wait();
                            run_part(part)
                        })
                    };
                    let threads: Vec<_> =
                        vertex.split(self.level, threads).unwrap().map(spawn).collect();
                    threads.into_iter().map(|thread| thread.join().unwrap()).collect()
                })
            }
        }
    }
}

/// The counts of workers whose shares must be balanced, and one that leaves some without work.
const COUNTS: [usize; 4] = [1, 2, 3, 5];
const TOO_MANY: usize = 29;

/// `case` makes a vertex over fresh outputs, applies the trial, and gives the bits of every output.
#[track_caller]
fn check_shares(case: &dyn Fn(Trial) -> Vec<u32>) {
    for level in Level::available() {
        let after = |action| case(Trial { level, action });
        let (before, whole) = (after(Action::Nothing), after(Action::Run(Worker::WHOLE)));
        let written = before.iter().zip(&whole).filter(|(old, new)| old != new).count();
        assert!(written > 0, "the case writes nothing");
        for count in COUNTS.into_iter().chain([TOO_MANY]) {
            let mut owners = vec![0; whole.len()];
            for worker in Worker::all(count) {
                let (alone, context) =
                    (after(Action::Run(worker)), format!("{worker:?} on {level}"));
                for from_back in [false, true] {
                    assert!(
                        after(Action::RunPart { worker, from_back }) == alone,
                        "the part differs from {context}"
                    );
                }
                let own: Vec<_> = (0..whole.len()).filter(|&at| alone[at] != before[at]).collect();
                assert!(
                    own.iter().all(|&at| alone[at] == whole[at]),
                    "{context} writes other values"
                );
                own.iter().for_each(|&at| owners[at] += 1);
                let share = (own.len() * count) as f64 / written as f64;
                assert!(
                    count == TOO_MANY || (0.6..=1.4).contains(&share),
                    "{context} does {share} of an even share"
                );
            }
            let is_whole =
                (0..whole.len()).all(|at| owners[at] == usize::from(before[at] != whole[at]));
            assert!(is_whole, "{count} shares on {level} overlap, or leave a gap");
            assert!(
                after(Action::RunAtOnce { threads: count }) == whole,
                "{count} threads on {level}"
            );
        }
    }
}

fn random(seed: u64, count: usize) -> Vec<f32> {
    normal(&mut Rng::with_seed(seed), count)
}

fn poison(count: usize) -> Vec<f32> {
    vec![f32::NAN; count]
}

fn bits(outputs: &[&[f32]]) -> Vec<u32> {
    outputs.iter().flat_map(|output| output.iter().map(|value| value.to_bits())).collect()
}
