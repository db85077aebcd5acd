//! Finds the blank, from the tokens' names and from the class that wins most frames.

use super::{Evidence, IntakeError, Remark};
use crate::text::Vocabulary;
use crate::text::marking::is_name;
use crate::text::vocabulary::SEPARATORS;

/// How much a token's name says that it is the blank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    None,
    /// A character that some models use for the blank, and others for itself.
    Symbol,
    /// fairseq's blank, which other models never emit.
    Start,
    /// A class without a token.
    Unlisted,
    Padding,
    Named,
}

impl Claim {
    pub(super) fn of(token: &str) -> Self {
        let bare = if is_name(token) { &token[1..token.len() - 1] } else { "" };
        match (token, bare.to_ascii_lowercase().as_str()) {
            (
                _,
                "blank" | "blk" | "ctc_blank" | "ctc-blank" | "ctcblank" | "ctc" | "b" | "eps"
                | "epsilon",
            ) => Self::Named,
            (_, "pad") | ("", _) => Self::Padding,
            ("<s>", _) => Self::Start,
            ("_" | "-" | "#" | "^" | "%" | "ε" | "blank", _) => Self::Symbol,
            _ => Self::None,
        }
    }
}

pub(super) fn describe(class: usize, vocabulary: Option<&Vocabulary>) -> String {
    match vocabulary.and_then(|vocabulary| vocabulary.token(class as u32)) {
        Some(token) => format!("class {class} ({token:?})"),
        None => format!("class {class}"),
    }
}

/// What speaks against `blank`: another class wins most frames, and it next to none.
pub(super) fn against(
    blank: usize,
    vocabulary: Option<&Vocabulary>,
    evidence: &Evidence,
) -> Option<Remark> {
    let leader = evidence
        .clear_leader()
        .filter(|&leader| 10 * evidence.wins(blank) < evidence.wins(leader))?;
    let [blank, leader] = [blank, leader].map(|class| describe(class, vocabulary));
    Some(Remark::new(format!("the blank would be {blank}, but {leader} wins most frames"), "blank"))
}

pub(super) fn find(
    vocabulary: Option<&Vocabulary>,
    evidence: &Evidence,
    warnings: &mut Vec<Remark>,
) -> Result<usize, IntakeError> {
    let Some(vocabulary) = vocabulary else {
        let doubt = against(0, None, evidence);
        let last = evidence
            .clear_leader()
            .filter(|&leader| doubt.is_some() && leader + 1 == evidence.classes);
        warnings.extend(doubt.filter(|_| last.is_none()));
        return Ok(last.unwrap_or(0));
    };
    let claim = |class: usize| vocabulary.token(class as u32).map_or(Claim::Unlisted, Claim::of);
    let claimants = || (0..evidence.classes).filter(|&class| claim(class) >= Claim::Start);
    // Among equals the first counts, so that class 0 stays the blank if nothing speaks against it.
    let best = |key: &dyn Fn(usize) -> (usize, bool, Claim)| {
        claimants().rev().max_by_key(|&class| key(class))
    };
    let named = claimants().find(|&class| claim(class) == Claim::Named && evidence.wins(class) > 0);
    let claimant =
        named.or_else(|| best(&|class| (evidence.wins(class), class == 0, claim(class))));
    // A symbol at class 0 is the usual blank, unless one with a better name wins frames.
    let claimant = claimant.filter(|&class| {
        evidence.wins(class) > 0 || claim(class) >= Claim::Padding && evidence.wins(0) == 0
    });
    let claimant = claimant.filter(|&class| {
        claim(class) != Claim::Unlisted || evidence.wins(class) > evidence.wins(0)
    });
    let blank = claimant.unwrap_or(0);
    let leader_token = evidence.clear_leader().and_then(|leader| vocabulary.token(leader as u32));
    let leader_separates = leader_token.is_some_and(|token| SEPARATORS.contains(&token));
    match (against(blank, Some(vocabulary), evidence), evidence.clear_leader()) {
        (_, Some(leader))
            if claim(leader) == Claim::Symbol
                && claim(blank) == Claim::None
                && 2 * evidence.wins(blank) < evidence.wins(leader) =>
        {
            Ok(leader)
        }
        (Some(doubt), _) if blank == 0 && (claim(0) != Claim::None || leader_separates) => {
            warnings.push(doubt);
            Ok(0)
        }
        (Some(doubt), _) => Err(IntakeError::Ambiguous(doubt)),
        (None, _) => {
            let is_letter = vocabulary
                .token(blank as u32)
                .is_some_and(|token| token.chars().all(char::is_alphanumeric));
            let rival = claimants()
                .find(|&class| {
                    claim(class) >= Claim::Padding || is_letter && claim(class) == Claim::Unlisted
                })
                .filter(|_| claim(blank) == Claim::None);
            warnings.extend(rival.map(|rival| {
                let [blank, rival] = [blank, rival].map(|class| describe(class, Some(vocabulary)));
                Remark::new(
                    format!("the blank is taken to be {blank}, since {rival} wins no frame"),
                    "blank",
                )
            }));
            Ok(blank)
        }
    }
}
