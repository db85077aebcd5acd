//! A scorer that a stream or another scorer holds.

use std::sync::Arc;

use super::Scorer;
use crate::ArgumentError;

#[derive(Clone)]
pub(crate) enum Held<'s> {
    None,
    Borrowed(&'s dyn Scorer),
    Shared(Arc<dyn Scorer + Send>),
}

impl Held<'_> {
    #[inline]
    pub fn get(&self) -> Option<&dyn Scorer> {
        match self {
            Self::None => None,
            Self::Borrowed(scorer) => Some(*scorer),
            Self::Shared(scorer) => Some(&**scorer),
        }
    }
}

/// Checks that a model suits a wrapper whose vocabulary has so many tokens.
pub(crate) fn check_tokens(model: &dyn Scorer, tokens: usize) -> Result<(), ArgumentError> {
    let classes = model.classes().unwrap_or(tokens);
    ArgumentError::check(classes == tokens, "model", classes, "as many classes as the vocabulary")
}
