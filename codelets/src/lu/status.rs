//! What became of one matrix.

use core::fmt;

use super::{Pivoting, Real};

/// What became of one matrix. Trouble in its values never touches another matrix of the batch.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Status {
    /// The step plus one, or zero.
    zero_pivot: u32,
    /// The growth if it has one, and otherwise the largest magnitude of a finite input.
    magnitude: f64,
    has_growth: bool,
    stopped: bool,
    non_finite_input: bool,
    non_finite: bool,
}

impl Status {
    /// Whether the factors are complete and finite, and no pivot is zero.
    pub fn is_ok(&self) -> bool {
        self.zero_pivot == 0 && !self.non_finite
    }

    /// The first step, counted from zero, whose pivot was exactly zero.
    pub fn zero_pivot(&self) -> Option<usize> {
        (self.zero_pivot as usize).checked_sub(1)
    }

    /// Whether the factorization stopped at the zero pivot, as it does without pivoting. The rows
    /// and columns from that step on then hold what was left to factor, the Schur complement.
    pub fn stopped(&self) -> bool {
        self.stopped
    }

    /// Whether the input held NaN or an infinity.
    pub fn not_finite(&self) -> bool {
        self.non_finite_input
    }

    /// Whether finite input gave factors that are not finite.
    pub fn overflowed(&self) -> bool {
        self.non_finite && !self.non_finite_input
    }

    /// The pivot growth, if it was asked for: the largest `|L[i,k]| · |U[k,j]|` over the largest
    /// `|A[i,j]|`. With pivoting that is `max |U| / max |A|`. The backward error grows with it.
    ///
    /// It is 1 if no step changed anything, and infinite if the factors are not finite.
    pub fn growth(&self) -> Option<f32> {
        self.has_growth.then_some(self.magnitude as f32)
    }
}

/// Constructors for the crates of this workspace. They are not part of the stable interface.
#[doc(hidden)]
impl Status {
    /// `input` and `factors` are the largest magnitudes, or NaN.
    #[inline(always)]
    pub fn new<T: Real>(
        zero_pivot: Option<usize>,
        pivoting: Pivoting,
        input: T,
        factors: T,
    ) -> Self {
        Self {
            zero_pivot: zero_pivot.map_or(0, |step| step.wrapping_add(1) as u32),
            magnitude: if input.is_bounded() { input.into() } else { 0.0 },
            has_growth: false,
            stopped: zero_pivot.is_some() && pivoting == Pivoting::None,
            non_finite_input: !input.is_bounded(),
            non_finite: !factors.is_bounded(),
        }
    }

    /// For complete and finite factors of an input whose largest magnitude is finite.
    #[inline(always)]
    pub(super) fn fine(largest: f64) -> Self {
        Self { magnitude: largest, ..Self::default() }
    }

    /// `product` is what [`Growth`](super::GrowthOf) returned. A growth that is known stays.
    pub fn set_growth(&mut self, product: f64) {
        self.magnitude = match product {
            _ if self.has_growth => return,
            _ if self.non_finite => f64::INFINITY,
            0.0 => 1.0,
            _ => product / self.magnitude,
        };
        self.has_growth = true;
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let values = match (self.not_finite(), self.overflowed()) {
            (true, _) => Some("the input is not finite"),
            (_, true) => Some("the factors overflowed"),
            _ => None,
        };
        let Some(step) = self.zero_pivot() else { return f.write_str(values.unwrap_or("ok")) };
        write!(f, "pivot {step} is zero")?;
        if self.stopped {
            f.write_str(", and the factorization stopped there")?;
        }
        values.map_or(Ok(()), |values| write!(f, "; {values}"))
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Status({self}")?;
        self.growth().map_or(Ok(()), |growth| write!(f, ", growth {growth}"))?;
        f.write_str(")")
    }
}
