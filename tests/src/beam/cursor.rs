//! Checks a cursor against asking the scorer about every token.

use std::sync::Arc;

use arbitrary::{Result, Unstructured};
use tilekit::beam::{Cursor, Extension, Scorer};

use super::hotwords::{self, total};
use super::lexicon::Case;
use super::scorer::Noise;
use crate::cases;

/// Along any path, the choices are the best of all tokens, and the scores are the scorer's.
pub fn check(u: &mut Unstructured) -> Result<()> {
    let (Case { vocabulary, lexicon, .. }, seed) = (Case::new(u)?, u.arbitrary::<u32>()? | 1);
    let (hotwords, noise) = (hotwords::any(u, &vocabulary)?, Noise(seed));
    let all = Arc::new(lexicon.with_model(Arc::new(Noise(seed))).unwrap());
    let [with_noise, with_all] =
        [hotwords.clone().with_model(&noise), hotwords.clone().with_shared_model(all)];
    let scorers: [&dyn Scorer; 4] = [&noise, &hotwords, &with_noise.unwrap(), &with_all.unwrap()];
    let (scorer, mut rng) = (*u.choose(&scorers)?, cases::rng(u)?);

    let (mut cursor, mut state) = (Cursor::new(scorer), scorer.start().0);
    let (mut ids, mut choices) = (Vec::new(), Vec::new());
    for _ in 0..8 {
        let log_probs = Vec::from_iter((0..vocabulary.len()).map(|_| -f32::from(rng.u8(..12))));
        let mut all =
            Vec::from_iter((1..vocabulary.len() as u32).map(|id| Extension::new(state, id)));
        scorer.extend(&mut all);
        all.retain(|one| one.score.is_finite());
        all.iter_mut().for_each(|one| one.score += log_probs[one.token as usize]);
        all.sort_by(|a, b| b.score.partial_cmp(&a.score).unwrap());
        let count = rng.usize(..6);
        all.truncate(count);

        cursor.choose(scorer, &log_probs, 0, count, &mut choices).unwrap();
        let found = Vec::from_iter(choices.iter().map(|one| (one.token, one.score)));
        assert_eq!(found, Vec::from_iter(all.iter().map(|one| (one.token, one.score))));
        if let Some((choice, next)) = choices.last().zip(all.last()) {
            assert_eq!(cursor.advance(scorer, choice.token), Some(choice.cursor));
            (cursor, state) = (choice.cursor, next.state);
            ids.push(choice.token);
        }
        let (found, expected) = (cursor.final_score(scorer), f64::from(total(scorer, &ids)));
        assert!(found == expected || (found - expected).abs() < 1e-3);
    }
    Ok(())
}
