//! The types that one-hot and iota write, and the numbers that callers give for them.

use core::fmt;

use num_traits::{NumCast, ToPrimitive};

use crate::{ArgumentError, Element, bf16, f16};

/// A number for a [`Scalar`] output. Every `Scalar` converts into it, and so does `f64`.
///
/// An integer output takes the whole numbers in its range. A floating-point output takes the
/// nearest `f32` of a floating-point number, and the integers that an `f32` holds exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// An integer.
    Int(i64),
    /// A floating-point number.
    Float(f64),
}

impl From<f64> for Value {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl Value {
    pub(super) fn to_int(self, argument: &'static str) -> Result<i64, ArgumentError> {
        match self {
            Self::Int(value) => Ok(value),
            Self::Float(value) => value
                .to_i64()
                .filter(|&whole| whole as f64 == value)
                .ok_or_else(|| ArgumentError::number(argument, value, "a 64-bit integer")),
        }
    }

    pub(super) fn to_float(self, argument: &'static str) -> Result<f32, ArgumentError> {
        match self {
            Self::Float(value) => Ok(value as f32),
            Self::Int(value) if (value as f32).to_i64() == Some(value) => Ok(value as f32),
            Self::Int(value) => {
                Err(ArgumentError::value(argument, value, "a number that an f32 holds exactly"))
            }
        }
    }

    /// The value as a `T`.
    ///
    /// # Errors
    /// If `T` does not take it. The error names `argument`.
    #[doc(hidden)]
    pub fn to<T: Scalar>(self, argument: &'static str) -> Result<T, ArgumentError> {
        T::from_value(self, argument)
    }

    /// The bits of the value in a type that is known at run time.
    ///
    /// # Errors
    /// If that type does not take it. The error names `argument`.
    #[doc(hidden)]
    pub fn to_bits(self, to: ScalarType, argument: &'static str) -> Result<u64, ArgumentError> {
        Ok(match to {
            ScalarType::F32 => self.to::<f32>(argument)?.to_bits().into(),
            ScalarType::F16 => self.to::<f16>(argument)?.to_bits().into(),
            ScalarType::Bf16 => self.to::<bf16>(argument)?.to_bits().into(),
            ScalarType::U8 => self.to::<u8>(argument)?.into(),
            ScalarType::U32 => self.to::<u32>(argument)?.into(),
            ScalarType::I32 => self.to::<i32>(argument)? as u64,
            ScalarType::I64 => self.to::<i64>(argument)? as u64,
        })
    }
}

mod sealed {
    use super::{ArgumentError, Value};

    pub trait Sealed: crate::Number {
        fn from_value(value: Value, argument: &'static str) -> Result<Self, ArgumentError>;
    }
}

/// An output type: `f32`, [`f16`](struct@f16), [`bf16`], `u8`, `u32`, `i32` or `i64`.
pub trait Scalar:
    sealed::Sealed + Default + Into<Value> + fmt::Debug + PartialEq + Send + Sync + 'static
{
    /// This type as a value.
    const TYPE: ScalarType;
}

macro_rules! scalars {
    (floats: $($float_tag:ident $float:ident),*; ints: $($int_tag:ident $int:ident),*) => {
        scalars!(common: $($float_tag $float,)* $($int_tag $int),*);
        $(scalars!(one: $float_tag $float, |value| Value::Float(value.widen().into()), |value, argument| {
            value.to_float(argument).map(Self::narrow)
        });)*
        $(scalars!(one: $int_tag $int, |value| Value::Int(value.into()), |value, argument| {
            let value = value.to_int(argument)?;
            let expected = concat!("a number in the range of ", stringify!($int));
            NumCast::from(value).ok_or_else(|| ArgumentError::value(argument, value, expected))
        });)*
    };
    (one: $tag:ident $type:ident, |$own:ident| $into:expr, |$value:ident, $name:ident| $from:expr) => {
        impl From<$type> for Value {
            fn from($own: $type) -> Self {
                $into
            }
        }

        impl sealed::Sealed for $type {
            fn from_value($value: Value, $name: &'static str) -> Result<Self, ArgumentError> {
                $from
            }
        }

        impl Scalar for $type {
            const TYPE: ScalarType = ScalarType::$tag;
        }
    };
    (common: $($tag:ident $type:ident),*) => {
        /// A [`Scalar`] type, as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum ScalarType {
            $(#[doc = concat!("`", stringify!($type), "`.")] $tag),*
        }

        impl ScalarType {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$tag),*];

            /// The bytes of one element.
            pub const fn size(self) -> usize {
                match self { $(Self::$tag => size_of::<$type>()),* }
            }

            /// The Rust type's name.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$tag => stringify!($type)),* }
            }
        }
    };
}

scalars!(floats: F32 f32, F16 f16, Bf16 bf16; ints: U8 u8, U32 u32, I32 i32, I64 i64);

/// Evaluates `$body` with `$B` bound to the unsigned integer of a [`ScalarType`]'s size.
macro_rules! with_bits {
    ($scalar_type:expr, |$B:ident| $body:expr) => {
        with_bits!($scalar_type, $B, $body, 1 u8, 2 u16, 4 u32, _ u64)
    };
    ($scalar_type:expr, $B:ident, $body:expr, $($size:tt $bits:ident),*) => {
        match $scalar_type.size() {
            $($size => {
                type $B = $bits;
                $body
            })*
        }
    };
}

impl fmt::Display for ScalarType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
