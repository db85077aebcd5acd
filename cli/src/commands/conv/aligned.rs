//! A tensor that begins on a cache line, as those of an inference engine do.

use tilekit::{Floats, FloatsMut, View, ViewMut};

use crate::files::tensor::{Tensor, with_values};

const LINE_BYTES: usize = 64;

/// Anywhere else, every vector of AVX-512 would straddle two lines.
pub struct Aligned {
    tensor: Tensor,
    /// The elements before the tensor's own.
    start: usize,
}

impl Aligned {
    pub fn new(mut tensor: Tensor) -> Self {
        let start = with_values!(&mut tensor.values, |values| {
            let has_room = values.try_reserve_exact(LINE_BYTES).is_ok();
            let start = if has_room { values.as_ptr().align_offset(LINE_BYTES) } else { 0 };
            values.splice(..0, std::iter::repeat_n(Default::default(), start));
            start
        });
        Self { tensor, start }
    }

    pub fn into_tensor(mut self) -> Tensor {
        with_values!(&mut self.tensor.values, |values| drop(values.drain(..self.start)));
        self.tensor
    }

    fn shape<const N: usize>(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.tensor.shape[axis])
    }

    pub fn view<const N: usize>(&self) -> tilekit::Result<Floats<'_, N>> {
        let (start, shape) = (self.start, self.shape());
        Ok(with_values!(&self.tensor.values, |all| View::new(&all[start..], shape)?.into()))
    }

    pub fn view_mut<const N: usize>(&mut self) -> tilekit::Result<FloatsMut<'_, N>> {
        let (start, shape) = (self.start, self.shape());
        let values = &mut self.tensor.values;
        Ok(with_values!(values, |all| ViewMut::new(&mut all[start..], shape)?.into()))
    }
}
