//! An output of any type, between guard pages.

use arbitrary::{Result, Unstructured};
use bytemuck::Pod;
use tilekit::encode::{Scalar, ScalarType, ScalarsMut, Value};
use tilekit::{ViewMut, bf16, f16};

use crate::guard::{ENDS, End, Guarded};
use crate::tensor::{arbitrary_strides, strides};

const POISON: u8 = 0xA5;

/// A strided output whose every byte starts as poison.
pub struct Buffer {
    bytes: Guarded<u8>,
    scalar_type: ScalarType,
    shape: [usize; 3],
    strides: [usize; 3],
}

macro_rules! with_type {
    ($tag:expr, $function:ident($($argument:expr),*)) => {
        match $tag {
            ScalarType::F32 => $function::<f32>($($argument),*),
            ScalarType::F16 => $function::<f16>($($argument),*),
            ScalarType::Bf16 => $function::<bf16>($($argument),*),
            ScalarType::U8 => $function::<u8>($($argument),*),
            ScalarType::U32 => $function::<u32>($($argument),*),
            ScalarType::I32 => $function::<i32>($($argument),*),
            ScalarType::I64 => $function::<i64>($($argument),*),
            other => panic!("no test covers {other}"),
        }
    };
}

impl Buffer {
    /// A row-major buffer.
    pub fn dense(scalar_type: ScalarType, shape: [usize; 3], end: End) -> Self {
        Self::new(scalar_type, shape, strides(shape, [0, 1, 2], [0; 3]), end)
    }

    /// A buffer that is row-major half of the time.
    pub fn arbitrary(
        u: &mut Unstructured,
        scalar_type: ScalarType,
        shape: [usize; 3],
    ) -> Result<Self> {
        let end = *u.choose(&ENDS)?;
        Ok(match u.arbitrary()? {
            true => Self::new(scalar_type, shape, arbitrary_strides(u, shape, false)?, end),
            false => Self::dense(scalar_type, shape, end),
        })
    }

    fn new(scalar_type: ScalarType, shape: [usize; 3], strides: [usize; 3], end: End) -> Self {
        let reach = (0..3).map(|axis| Some(shape[axis].checked_sub(1)? * strides[axis]));
        let len = reach.sum::<Option<usize>>().map_or(0, |last| last + 1);
        Self {
            bytes: Guarded::filled(len * scalar_type.size(), POISON, end),
            scalar_type,
            shape,
            strides,
        }
    }

    /// The buffer as an output.
    pub fn view(&mut self) -> ScalarsMut<'_> {
        fn view<T: Scalar + Pod>(buffer: &mut Buffer) -> ScalarsMut<'_> {
            let values: &mut [T] = bytemuck::cast_slice_mut(&mut buffer.bytes);
            ViewMut::strided(values, buffer.shape, buffer.strides).unwrap().into()
        }
        with_type!(self.scalar_type, view(self))
    }

    /// Checks each element against `expected`. Where that is `None`, and in gaps, nothing was written.
    #[track_caller]
    pub fn assert_holds(&self, expected: impl Fn([usize; 3]) -> Option<Value>) {
        fn read<T: Scalar + Pod>(bytes: &[u8]) -> Value {
            bytemuck::pod_read_unaligned::<T>(bytes).into()
        }
        let ([rows, columns, inner], size) = (self.shape, self.scalar_type.size());
        let mut rest = self.bytes.to_vec();
        for flat in 0..rows * columns * inner {
            let index = [flat / inner / columns, flat / inner % columns, flat % inner];
            let Some(expected) = expected(index) else { continue };
            let offset: usize = (0..3).map(|axis| index[axis] * self.strides[axis]).sum();
            let element = &mut rest[offset * size..][..size];
            match (with_type!(self.scalar_type, read(element)), expected) {
                (Value::Float(found), Value::Float(expected))
                    if found.is_nan() && expected.is_nan() => {}
                (found, expected) => assert_eq!(found, expected, "{index:?} of {:?}", self.shape),
            }
            element.fill(POISON);
        }
        assert!(rest.iter().all(|&byte| byte == POISON), "a write outside the output");
    }
}
