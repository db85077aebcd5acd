//! The arithmetic sequence that iota writes.

use num_traits::Bounded;

use super::{ScalarType, Value};
use crate::ArgumentError;

/// The numbers `start + position · step`, for positions from 0.
///
/// Each is computed exactly and then rounded once, so errors do not build up. One beyond the range
/// of a floating-point type rounds to infinity; beyond that of an integer type, it is an error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sequence {
    start: Value,
    step: Value,
}

/// A sequence that suits a type and a range of positions.
#[derive(Clone, Copy, Debug)]
pub(super) enum Checked {
    Int { start: i64, step: i64 },
    Float { start: f32, step: f32 },
}

impl Default for Sequence {
    /// 0, 1, 2, …
    fn default() -> Self {
        Self::new(0, 1)
    }
}

impl Sequence {
    /// The step may be negative or zero, whatever the output's type.
    pub fn new(start: impl Into<Value>, step: impl Into<Value>) -> Self {
        Self { start: start.into(), step: step.into() }
    }

    /// Checks that the first `len` numbers can be written as `scalar_type`.
    ///
    /// # Errors
    /// If the type does not take the start or the step (see [`Value`]), one of them is not finite,
    /// or an integer overflows. A floating-point sequence may have 2²⁹ numbers, or more for a step
    /// with few significant bits: 2⁵² for a power of two.
    pub fn check(&self, scalar_type: ScalarType, len: usize) -> Result<(), ArgumentError> {
        self.checked(scalar_type, len).map(drop)
    }

    pub(super) fn checked(&self, to: ScalarType, len: usize) -> Result<Checked, ArgumentError> {
        let (least, most) = match to {
            ScalarType::U8 => bounds::<u8>(),
            ScalarType::U32 => bounds::<u32>(),
            ScalarType::I32 => bounds::<i32>(),
            ScalarType::I64 => bounds::<i64>(),
            ScalarType::F32 | ScalarType::F16 | ScalarType::Bf16 => return self.checked_float(len),
        };
        let (start, step) = (self.start.to_int("start")?, self.step.to_int("step")?);
        let (first, stride) = (i128::from(start), i128::from(step));
        let overflow = if !(least..=most).contains(&first) {
            Some(0)
        } else {
            (if step < 0 { least } else { most } - first).checked_div(stride).map(|last| last + 1)
        };
        match overflow.filter(|&position| position < len as i128) {
            Some(position) => {
                let expected = "a number in the range of the output's type";
                let error = ArgumentError::value("sequence", first + position * stride, expected);
                Err(error.at_position(position as usize))
            }
            None => Ok(Checked::Int { start, step }),
        }
    }

    fn checked_float(&self, len: usize) -> Result<Checked, ArgumentError> {
        let finite = |value: Value, argument| match value.to_float(argument)? {
            value if value.is_finite() => Ok(value),
            value => Err(ArgumentError::number(argument, value, "a finite number")),
        };
        let (start, step) = (finite(self.start, "start")?, finite(self.step, "step")?);
        // Up to here, a position times the step is exact in an f64.
        let limit = 1u64 << (29 + step.to_bits().trailing_zeros().min(23));
        ArgumentError::check_limit("len", len, limit.try_into().unwrap_or(usize::MAX))?;
        Ok(Checked::Float { start, step })
    }
}

fn bounds<T: Bounded + Into<i128>>() -> (i128, i128) {
    (T::min_value().into(), T::max_value().into())
}
