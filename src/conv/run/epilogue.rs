//! What a layer does to its sums before they are stored: add something, then activate.

use std::ops::Range;

use tilekit_codelets::conv::{Activation, Addend};

use super::tile::stepped;
use crate::conv::plan::axes::{COLUMN, MIDDLE};
use crate::conv::plan::geometry::Progression;
use crate::{Floats, FloatsMut};

/// The same for a caller's tensors, of `N` axes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Epilogue<'a, const N: usize> {
    pub added: Added<'a, N>,
    pub activation: Activation,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Added<'a, const N: usize> {
    #[default]
    Nothing,
    /// What the output holds before the run.
    Output,
    Residual(Floats<'a, N>),
}

/// An epilogue that a vertex can do as it stores its sums.
#[derive(Clone, Copy)]
pub(super) struct Fusion<'a> {
    pub addend: Addend<'a>,
    pub activation: Activation,
}

impl<'a> Epilogue<'a, 6> {
    pub fn region(self, ranges: [Range<usize>; 6]) -> Self {
        match self.added {
            Added::Residual(all) => Self { added: Added::Residual(all.region(ranges)), ..self },
            _ => self,
        }
    }

    /// For a vertex that stores into `target`, unless the residual has another type or layout.
    pub(super) fn fusion(self, target: &FloatsMut<'_, 6>) -> Option<Fusion<'a>> {
        let addend = match self.added {
            Added::Nothing => Addend::Zero,
            Added::Output => Addend::Sums,
            Added::Residual(residual) => {
                let (shape, own, wanted) = (target.shape(), residual.strides(), target.strides());
                let agrees = (0..6).all(|axis| shape[axis] < 2 || own[axis] == wanted[axis]);
                Addend::Residual(residual.downcast().filter(|_| agrees)?)
            }
        };
        Some(Fusion { addend, activation: self.activation })
    }
}

impl Fusion<'_> {
    pub const NONE: Self = Self { addend: Addend::Zero, activation: Activation::Identity };

    /// For the sums that `stepped!` picks.
    pub fn stepped(mut self, steps: [Progression; 4], origins: [usize; 4]) -> Self {
        if let Addend::Residual(residual) = &mut self.addend {
            *residual = stepped!(*residual, MIDDLE, steps, origins);
        }
        self
    }

    pub fn columns(mut self, columns: Range<usize>) -> Self {
        if let Addend::Residual(residual) = &mut self.addend {
            *residual = residual.slice(COLUMN, columns);
        }
        self
    }
}
