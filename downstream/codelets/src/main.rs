//! Gives the library two threads, and checks its results.

use tilekit_bare::{Result, TwoCores, ctc_loss, factor_4x4, one_hot};
use tilekit_codelets::lu::Status;
use tilekit_codelets::{Level, View, ViewMut};

struct Threads;

impl TwoCores for Threads {
    fn join(
        &self,
        first: impl FnOnce() -> Result + Send,
        second: impl FnOnce() -> Result + Send,
    ) -> Result {
        std::thread::scope(|scope| {
            let second = scope.spawn(second);
            first().and(second.join().expect("the job does not panic"))
        })
    }
}

fn main() -> Result {
    // With equal logits, the loss follows from the count of paths: C(frames + labels, 2 · labels).
    let logits = View::new(&[0.0; 100 * 5], [100, 5])?;
    let loss = ctc_loss(&Threads, logits, &[1, 4, 2], &mut [0.0; 1 << 15])?;
    let paths: f64 = (1..=6).map(|k| f64::from(104 - k) / f64::from(k)).product();
    assert!((loss - (100.0 * 5f64.ln() - paths.ln())).abs() < 1e-4, "{loss}");

    // Matrix k is k times the identity, upside down.
    let entry = |at: usize| if at / 4 % 4 + at % 4 == 3 { (at / 16) as f32 } else { 0.0 };
    let mut matrices: [f32; 21 * 16] = std::array::from_fn(entry);
    let (mut pivots, mut statuses) = ([[0; 4]; 21], [Status::default(); 21]);
    factor_4x4(&Threads, ViewMut::new(&mut matrices, [21, 4, 4])?, &mut pivots, &mut statuses)?;
    assert_eq!(statuses[0].zero_pivot(), Some(0));
    for k in 1..21 {
        assert_eq!((pivots[k], matrices[16 * k + 5]), ([3, 2, 2, 3], k as f32));
    }

    let mut rows = [f32::NAN; 8];
    one_hot(&Threads, &[3, 0], ViewMut::new(&mut rows, [2, 4])?)?;
    assert_eq!(rows, [0.0, 0.0, 0.0, 1.0, 1.0, 0.0, 0.0, 0.0]);
    println!(
        "CTC loss {loss:.4}, 21 factorizations and a one-hot are right on {}",
        Level::detect()
    );
    Ok(())
}
