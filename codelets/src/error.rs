//! The error of a refused argument.

use core::fmt;

/// An argument that was refused, before any output was written.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ArgumentError {
    /// The argument's name.
    pub argument: &'static str,
    /// The batch item, if the fault lies in one.
    pub item: Option<usize>,
    /// The position within the argument or the item, if the fault lies at one.
    pub position: Option<usize>,
    /// What is wrong.
    pub fault: Fault,
}

/// What is wrong with an argument.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Fault {
    /// An axis has the wrong extent.
    #[non_exhaustive]
    Shape {
        /// The axis.
        axis: usize,
        /// Its extent.
        found: usize,
        /// The extent that the other arguments call for.
        expected: usize,
    },
    /// A buffer is too short.
    #[non_exhaustive]
    TooShort {
        /// Its length.
        found: usize,
        /// The least length that would do.
        needed: usize,
    },
    /// A size is past a limit, of the library or of the plan.
    #[non_exhaustive]
    Limit {
        /// The size.
        found: usize,
        /// The largest size allowed.
        limit: usize,
    },
    /// An integer is not allowed.
    #[non_exhaustive]
    Value {
        /// The integer.
        found: i128,
        /// What is allowed.
        expected: &'static str,
    },
    /// A real number is not allowed.
    #[non_exhaustive]
    Number {
        /// The number.
        found: f64,
        /// What is allowed.
        expected: &'static str,
    },
    /// A type, layout or choice is not allowed.
    #[non_exhaustive]
    Mismatch {
        /// What was given.
        found: &'static str,
        /// What is allowed.
        expected: &'static str,
    },
}

/// Constructors for the crates of this workspace. They are not part of the stable interface.
#[doc(hidden)]
impl ArgumentError {
    fn new(argument: &'static str, fault: Fault) -> Self {
        Self { argument, item: None, position: None, fault }
    }

    pub fn value(
        argument: &'static str,
        found: impl TryInto<i128>,
        expected: &'static str,
    ) -> Self {
        Self::new(argument, Fault::Value { found: found.try_into().unwrap_or(i128::MAX), expected })
    }

    pub fn number(argument: &'static str, found: impl Into<f64>, expected: &'static str) -> Self {
        Self::new(argument, Fault::Number { found: found.into(), expected })
    }

    pub fn mismatch(argument: &'static str, found: &'static str, expected: &'static str) -> Self {
        Self::new(argument, Fault::Mismatch { found, expected })
    }

    pub fn in_item(self, item: usize) -> Self {
        Self { item: Some(item), ..self }
    }

    pub fn at_position(self, position: usize) -> Self {
        Self { position: Some(position), ..self }
    }

    /// Gives the error the name that the caller knows the argument by.
    pub fn named(self, argument: &'static str) -> Self {
        Self { argument, ..self }
    }

    #[inline]
    pub fn check_shape<const N: usize>(
        argument: &'static str,
        found: [usize; N],
        expected: [usize; N],
    ) -> Result<(), Self> {
        for axis in 0..N {
            let (found, expected) = (found[axis], expected[axis]);
            if found != expected {
                return Err(Self::new(argument, Fault::Shape { axis, found, expected }));
            }
        }
        Ok(())
    }

    #[inline]
    pub fn check_length(argument: &'static str, found: usize, needed: usize) -> Result<(), Self> {
        if found < needed {
            Err(Self::new(argument, Fault::TooShort { found, needed }))
        } else {
            Ok(())
        }
    }

    #[inline]
    pub fn check_limit(argument: &'static str, found: usize, limit: usize) -> Result<(), Self> {
        if found > limit { Err(Self::new(argument, Fault::Limit { found, limit })) } else { Ok(()) }
    }

    #[inline]
    pub fn check_blank(blank: usize, classes: usize) -> Result<(), Self> {
        Self::check(blank < classes, "blank", blank, "a number below the count of classes")
    }

    #[inline]
    pub fn check(
        holds: bool,
        argument: &'static str,
        found: impl TryInto<i128>,
        expected: &'static str,
    ) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::value(argument, found, expected)) }
    }
}

impl fmt::Display for ArgumentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.argument)?;
        if let Some(item) = self.item {
            write!(f, ", item {item}")?;
        }
        if let Some(position) = self.position {
            write!(f, ", position {position}")?;
        }
        match self.fault {
            Fault::Shape { axis, found, expected } => {
                write!(f, ": axis {axis} has extent {found}, expected {expected}")
            }
            Fault::TooShort { found, needed } => {
                write!(f, ": the length is {found}, but {needed} is needed")
            }
            Fault::Limit { found, limit } => write!(f, ": {found} is past the limit of {limit}"),
            Fault::Value { found, expected } => write!(f, ": found {found}, expected {expected}"),
            Fault::Number { found, expected } => write!(f, ": found {found}, expected {expected}"),
            Fault::Mismatch { found, expected } => {
                write!(f, ": found {found}, expected {expected}")
            }
        }
    }
}

impl core::error::Error for ArgumentError {}
