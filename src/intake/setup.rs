//! The one way from a model's files to the parameters of a kernel.

use tilekit_codelets::Input;

use super::classes::Classes;
use super::{Blank, Choices, Evidence, IntakeError, Remark, Tokens, blank, marking};
use crate::text::Vocabulary;

/// How to read a model's scores.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setup {
    /// An id for each class, if there were tokens.
    pub vocabulary: Option<Vocabulary>,
    /// The blank's class.
    pub blank: usize,
    /// What the scores are. Log-probabilities pass as logits, which gives the same results.
    pub input: Input,
    /// What was concluded that the user did not say and might not expect, for one line of a report.
    pub findings: Vec<String>,
    /// What speaks against a choice or a conclusion.
    pub warnings: Vec<Remark>,
}

impl Setup {
    /// Takes the choices, and what the evidence clearly shows about the rest.
    ///
    /// # Errors
    /// If the tokens or the choices do not fit the scores, or the evidence allows several readings.
    pub fn settle(
        tokens: Option<&Tokens>,
        evidence: &Evidence,
        choices: &Choices,
    ) -> Result<Self, IntakeError> {
        let classes = evidence.classes;
        if !(1..=Vocabulary::MAX_ID as usize + 1).contains(&classes) {
            return Err(IntakeError::Mismatch(format!(
                "there are {classes} classes, expected 1 to {}",
                Vocabulary::MAX_ID + 1
            )));
        }
        let mut setup = Self {
            vocabulary: None,
            blank: 0,
            input: Input::Logits,
            findings: Vec::new(),
            warnings: Vec::new(),
        };
        if choices.input.is_none() && evidence.input() == Some(Input::Probs) {
            setup.findings.push("the scores are probabilities".into());
        }
        setup.input = choices.input_for(evidence);
        setup.warnings.extend(evidence.against(setup.input));

        let fitted =
            tokens.map(|tokens| Classes::fit(tokens, evidence, choices, &mut setup)).transpose()?;
        let vocabulary = fitted.as_ref().map(|fitted| fitted.vocabulary(classes)).transpose()?;
        setup.blank = match &choices.blank {
            None => blank::find(vocabulary.as_ref(), evidence, &mut setup.warnings)?,
            Some(Blank::Class(class)) => *class,
            Some(Blank::Last) => classes - 1,
            Some(Blank::Token(name)) => {
                fitted.and_then(|fitted| fitted.class_of(name)).ok_or_else(|| {
                    IntakeError::Ambiguous(Remark::new(
                        format!("the blank {name:?} is neither a number, \"last\" nor a token"),
                        "blank",
                    ))
                })?
            }
        };
        if setup.blank >= classes {
            let message = format!("the blank {} is not one of the {classes} classes", setup.blank);
            return Err(IntakeError::Ambiguous(Remark::new(message, "blank")));
        }
        if choices.blank.is_some() {
            setup.warnings.extend(blank::against(setup.blank, vocabulary.as_ref(), evidence));
        } else if setup.blank != 0 {
            setup.findings.push(format!(
                "the blank is {}",
                blank::describe(setup.blank, vocabulary.as_ref())
            ));
        }
        if let (Some(tokens), Some(vocabulary)) = (tokens, vocabulary) {
            let marking = marking::settle(
                &vocabulary,
                tokens.marking,
                choices.marking,
                evidence,
                &mut setup,
            )?;
            let is_nameless = |&(class, _): &(usize, usize)| {
                class != setup.blank && vocabulary.token(class as u32).is_none()
            };
            if let Some((class, _)) =
                evidence.winners().find(is_nameless).filter(|_| !choices.allows_gaps)
            {
                setup.warnings.push(Remark::new(
                    format!("class {class} wins a frame, but the vocabulary has no token for it"),
                    None,
                ));
            }
            setup.vocabulary = Some(vocabulary.with_marking(marking));
        }
        Ok(setup)
    }
}
