//! Gives each token of a file its class.

use std::collections::BTreeMap;

use super::blank::Claim;
use super::tokens::Form;
use super::{Blank, Choices, Evidence, IntakeError, Remark, Setup, Tokens};
use crate::text::Vocabulary;
use crate::text::marking::is_name;
use crate::text::vocabulary::SEPARATORS;

/// The most special classes that a vocabulary may leave out.
const FEW: usize = 8;
const FAIRSEQ_SPECIALS: [&str; 4] = ["<s>", "<pad>", "</s>", "<unk>"];

/// Tokens with their classes. One class may have several names.
pub(super) struct Classes<'a> {
    entries: Vec<(&'a str, u32)>,
}

/// A name, or one of the symbols that Kaldi's tools add to a table of tokens.
fn is_special(token: &str) -> bool {
    is_name(token) || token.strip_prefix('#').is_some_and(|number| number.parse::<u32>().is_ok())
}

impl<'a> Classes<'a> {
    pub(super) fn fit(
        tokens: &'a Tokens,
        evidence: &Evidence,
        choices: &Choices,
        setup: &mut Setup,
    ) -> Result<Self, IntakeError> {
        let mut own = Self {
            entries: tokens.entries.iter().map(|(token, id)| (token.as_str(), *id)).collect(),
        };
        let (classes, listed) = (evidence.classes, own.len());
        let has_blank = own.entries.iter().any(|&(token, _)| Claim::of(token) >= Claim::Padding);
        if let Some(line) = tokens.empty_line.filter(|_| classes != listed) {
            return Err(IntakeError::in_line(
                line,
                "an empty line may or may not stand for a class; remove it, or put its token there",
            ));
        }
        if tokens.form == Form::Counted && !has_blank && classes >= listed + FAIRSEQ_SPECIALS.len()
        {
            own.prepend(&FAIRSEQ_SPECIALS);
            setup.findings.push("fairseq's four special classes come before the tokens".into());
        } else if tokens.form != Form::Numbered
            && !has_blank
            && (listed + 1..=listed + 2).contains(&classes)
        {
            own.add_blank(tokens.form, evidence, choices, setup)?;
        }

        let (listed, last_ordinary) = (
            own.len(),
            own.entries.iter().filter(|entry| !is_special(entry.0)).map(|entry| entry.1).max(),
        );
        let has_too_many = last_ordinary.is_some_and(|id| id as usize >= classes);
        let spare = if matches!(tokens.form, Form::Listed | Form::Array)
            && !has_blank
            && !own.has_leading_symbol()
        {
            2
        } else {
            FEW
        };
        let has_rows_of_tokens = evidence.frames == listed
            && classes != listed
            && listed > FEW
            && evidence.clear_leader().is_none();
        if has_too_many || classes > listed + spare || has_rows_of_tokens {
            let message =
                format!("there are {classes} classes, but the vocabulary has {listed} tokens");
            let has_usual_blank =
                evidence.clear_leader().is_some_and(|leader| leader == 0 || leader + 1 == classes);
            if (listed.saturating_sub(2)..=listed + FAIRSEQ_SPECIALS.len())
                .contains(&evidence.frames)
                && !has_usual_blank
            {
                let advice = "the scores look transposed, expected [frames, classes]";
                return Err(IntakeError::Mismatch(format!(
                    "{message}; with {} rows, {advice}",
                    evidence.frames
                )));
            }
            if has_too_many || tokens.form != Form::Numbered || !choices.allows_gaps {
                return Err(IntakeError::Mismatch(message));
            }
            setup.warnings.push(Remark::new(message, None));
        } else if classes < listed {
            setup.findings.push(format!(
                "the last {} tokens are special, and have no class",
                listed - classes
            ));
        } else if classes > listed + usize::from(!has_blank) {
            let message =
                format!("the last {} classes are taken to have no token", classes - listed);
            match tokens.form {
                Form::Listed | Form::Array if !has_blank => {
                    setup.warnings.push(Remark::new(
                        format!("{message}; if one of them comes first, add it to the list"),
                        None,
                    ));
                }
                _ => setup.findings.push(message),
            }
        }
        Ok(own)
    }

    fn len(&self) -> usize {
        self.entries.iter().map(|entry| entry.1 as usize + 1).max().unwrap_or(0)
    }

    fn has_leading_symbol(&self) -> bool {
        Claim::of(self.entries[0].0) >= Claim::Symbol
    }

    fn prepend(&mut self, tokens: &[&'a str]) {
        self.entries.iter_mut().for_each(|entry| entry.1 += tokens.len() as u32);
        self.entries.splice(..0, tokens.iter().copied().zip(0..));
    }

    /// A list without a blank has it either after the tokens, or before them and perhaps a space after.
    fn add_blank(
        &mut self,
        form: Form,
        evidence: &Evidence,
        choices: &Choices,
        setup: &mut Setup,
    ) -> Result<(), IntakeError> {
        let (classes, listed) = (evidence.classes, self.len());
        let blank = match &choices.blank {
            Some(Blank::Class(class)) => *class,
            Some(_) => return Ok(()),
            None => {
                let last_wins =
                    (listed..classes).map(|class| evidence.wins(class)).max().unwrap_or(0);
                let leader = evidence.clear_leader().filter(|&leader| {
                    Claim::of(self.entries[leader.min(listed - 1)].0) >= Claim::Symbol
                });
                match [evidence.wins(0), last_wins] {
                    [first, last]
                        if first > last
                            && 2 * first
                                >= evidence.leader().map_or(0, |leader| evidence.wins(leader)) =>
                    {
                        0
                    }
                    _ if leader.is_some()
                        || evidence.leader().is_some_and(|leader| leader >= listed) =>
                    {
                        return Ok(());
                    }
                    _ => {
                        let message = format!(
                            "there are {classes} classes for {listed} tokens, so the blank may come before them or after"
                        );
                        return Err(IntakeError::Ambiguous(Remark::new(message, "blank")));
                    }
                }
            }
        };
        if blank != 0 {
            return Ok(());
        }
        // A list that begins with a symbol may have its blank after all, but PaddleOCR's dictionaries never do.
        let (first, uses_last) =
            (self.entries[0].0, (listed..classes).any(|class| evidence.wins(class) > 0));
        let is_symbol =
            !first.contains(|letter: char| letter.is_alphanumeric() || letter.is_whitespace());
        let has_blank = match form {
            Form::Array => {
                self.has_leading_symbol() || is_symbol && (!uses_last || choices.blank.is_some())
            }
            _ => self.has_leading_symbol() && !uses_last && classes == listed + 1,
        };
        if has_blank {
            let message = format!(
                "there are {classes} classes for {listed} tokens, of which {:?} is taken to be the blank",
                self.entries[0].0
            );
            setup.warnings.push(Remark::new(message, None));
            return Ok(());
        }
        self.prepend(&["<blank>"]);
        let has_space = classes > listed + 1;
        self.entries.extend(has_space.then_some((" ", listed as u32 + 1)));
        setup.findings.push(format!(
            "the blank comes before the tokens{}",
            if has_space { ", and a space after them" } else { "" }
        ));
        Ok(())
    }

    /// The first class that has this among its names.
    pub(super) fn class_of(&self, name: &str) -> Option<usize> {
        self.entries.iter().filter(|entry| entry.0 == name).map(|entry| entry.1 as usize).min()
    }

    /// Of a class's names, the one that says most about its part counts.
    pub(super) fn vocabulary(&self, classes: usize) -> Result<Vocabulary, IntakeError> {
        let (mut names, rank) =
            (BTreeMap::new(), |token: &str| (Claim::of(token), SEPARATORS.contains(&token)));
        for &(token, id) in self.entries.iter().filter(|entry| (entry.1 as usize) < classes) {
            let name = names.entry(id).or_insert(token);
            if rank(token) > rank(name) {
                *name = token;
            }
        }
        let mut vocabulary = Vocabulary::new(names.into_iter().map(|(id, token)| (token, id)))?;
        vocabulary.pad_to(classes);
        Ok(vocabulary)
    }
}
