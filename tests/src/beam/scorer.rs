//! A scorer without structure, to test the search's use of scorers.

use fastrand::Rng;
use tilekit::beam::{Extension, Outlook, Scorer, State};

/// Draws each prefix's bounds and scores from a hash of its tokens. Many scores reach their bound,
/// a few forbid their extension, and with every fourth seed a few are huge penalties.
#[derive(Debug)]
pub struct Noise(pub u32);

fn draws(state: &State) -> Rng {
    Rng::with_seed(u64::from(state.data[0]) << 32 | u64::from(state.data[6]))
}

fn outlook(state: &State) -> Outlook {
    let mut rng = draws(state);
    Outlook::at_most(2.0 * rng.f32() - 1.5).favouring(
        rng.u32(..) & rng.u32(..),
        4.0 * rng.f32() - 1.0,
        [0.0, 0.0, 1.3, f32::INFINITY][rng.usize(..4)],
    )
}

impl Scorer for Noise {
    fn start(&self) -> (State, Outlook) {
        let state = State { data: [self.0; 7], wrapper: 0 };
        (state, outlook(&state))
    }

    fn extend(&self, batch: &mut [Extension]) {
        for Extension { state, token, score, outlook: next, .. } in batch {
            let before = outlook(state);
            let mut rng = Rng::with_seed(draws(state).u64(..) ^ u64::from(*token));
            let is_favoured = before.favoured & Outlook::bit(*token) != 0;
            let bound = if is_favoured { before.favoured_bonus } else { before.bonus };
            *score = match rng.u8(..32) {
                0 => f32::NEG_INFINITY,
                1 => f32::NAN,
                2 if self.0.is_multiple_of(4) => -1e9,
                2..12 => bound,
                _ => bound - 3.0 * rng.f32(),
            };
            (state.data[0], state.data[6]) = (rng.u32(..), rng.u32(..));
            *next = outlook(state);
        }
    }

    fn finish(&self, state: &State) -> f32 {
        -3.0 * draws(state).fork().f32()
    }
}
