//! Where a product stores its sums, and what it does to them on the way.

use core::marker::PhantomData;

use super::activate::Activation;
use super::contraction::{Start, check_dense_rows};
use crate::simd::prelude::*;
use crate::{ArgumentError, View, ViewMut};

/// What a vertex adds to its sums as it stores them, before the [`Activation`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Addend<'a> {
    /// Nothing.
    Zero,
    /// The old sums. Unlike [`Start::Sums`], this goes with a bias.
    Sums,
    /// An array with the shape and the strides of the sums.
    Residual(View<'a, f32, 6>),
}

/// The sums of a vertex, as `[repeat, four axes, column]`, with their bias.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sink<'a> {
    pub store: Store,
    pub shape: [usize; 6],
    pub strides: [usize; 6],
    bias: Option<View<'a, f32, 2>>,
    borrow: PhantomData<&'a mut f32>,
}

// SAFETY: the pointers stand for a shared view of `f32`, and for exclusive access to the sums. The
// vertices that copy a sink give each copy other sums to write.
unsafe impl Send for Sink<'_> {}
// SAFETY: nothing is reachable through a shared reference without `unsafe`.
unsafe impl Sync for Sink<'_> {}

/// A place in the sums. Invariant: an offset that names a sum names an element of the addend too.
#[derive(Clone, Copy, Debug)]
pub(super) struct Store {
    pub sums: *mut f32,
    pub addend: Option<*const f32>,
    pub activation: Activation,
}

impl<'a> Sink<'a> {
    pub fn new(start: Start<'a>, mut sums: ViewMut<'a, f32, 6>) -> Result<Self, ArgumentError> {
        let (shape, strides, sums) = (sums.shape(), sums.strides(), sums.as_mut_ptr());
        let bias = if let Start::Bias(bias) = start { Some(bias) } else { None };
        if let Some(bias) = bias {
            ArgumentError::check_shape("start", bias.shape(), [shape[0], shape[5]])?;
            check_dense_rows("start", bias.has_dense_rows())?;
        }
        let addend = matches!(start, Start::Sums).then_some(sums.cast_const());
        let store = Store { sums, addend, activation: Activation::Identity };
        Ok(Self { store, shape, strides, bias, borrow: PhantomData })
    }

    pub fn fuse(
        &mut self,
        addend: Addend<'a>,
        activation: Activation,
    ) -> Result<(), ArgumentError> {
        self.store.activation = activation.checked()?;
        let addend = match addend {
            Addend::Zero => return Ok(()),
            Addend::Sums => self.store.sums.cast_const(),
            Addend::Residual(residual) => {
                ArgumentError::check_shape("addend", residual.shape(), self.shape)?;
                for (axis, &stride) in residual.strides().iter().enumerate() {
                    let agrees = self.shape[axis] < 2 || stride == self.strides[axis];
                    ArgumentError::check(agrees, "addend", stride, "the stride of the sums")
                        .map_err(|error| error.at_position(axis))?;
                }
                residual.as_ptr()
            }
        };
        match self.store.addend.replace(addend) {
            Some(_) => Err(ArgumentError::mismatch("addend", "a second one", "one at most")),
            None => Ok(()),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    /// Empty if there is none.
    #[inline(always)]
    pub fn bias(&self, repeat: usize) -> &'a [f32] {
        match self.bias {
            Some(bias) => bias.row(repeat),
            None => &[],
        }
    }
}

/// The vector of a bias, which may be empty, from `column` on.
#[inline(always)]
pub(super) fn bias_vector<I: Isa>(isa: I, bias: &[f32], column: usize) -> I::Float {
    match bias.get(column..) {
        Some(rest) if rest.len() >= I::LANES => isa.load(rest),
        Some(rest) if !rest.is_empty() => isa.load_partial(rest),
        _ => isa.zero(),
    }
}

impl Store {
    #[inline(always)]
    pub fn advanced(self, offset: usize) -> Self {
        let addend = self.addend.map(|addend| addend.wrapping_add(offset));
        Self { sums: self.sums.wrapping_add(offset), addend, ..self }
    }

    /// For further terms of sums that have been stored.
    #[inline(always)]
    pub fn resumed(self) -> Self {
        Self { addend: Some(self.sums.cast_const()), ..self }
    }

    /// With `activation` if the terms to come are the last, and otherwise with none.
    #[inline(always)]
    pub fn ending_with(self, activation: Activation, is_last: bool) -> Self {
        Self { activation: if is_last { activation } else { Activation::Identity }, ..self }
    }

    /// Stores the first `count` rows of a register tile at `offsets`, `columns` elements of each.
    ///
    /// # Safety
    /// Those elements must be sums that the caller may write. `count` is at most `ROWS`, and the
    /// last vector of a row has at least one of the columns.
    #[inline(always)]
    pub unsafe fn put<I: Isa, const ROWS: usize, const VECTORS: usize>(
        &self,
        isa: I,
        mut tile: [[I::Float; VECTORS]; ROWS],
        offsets: [isize; ROWS],
        count: usize,
        columns: usize,
    ) {
        // SAFETY: the caller vouches for the sums, and so for the addend.
        unsafe {
            if columns < VECTORS * I::LANES {
                // Copies, so that the tile itself can stay in registers.
                let (tile, offsets) = (tile, offsets);
                return self.put_ragged(isa, tile.as_flattened(), &offsets[..count], columns);
            }
            if let Some(addend) = self.addend {
                for r in 0..ROWS {
                    for v in 0..if r < count { VECTORS } else { 0 } {
                        tile[r][v] =
                            tile[r][v] + isa.read(addend.offset(offsets[r]).add(v * I::LANES));
                    }
                }
            }
            self.activation.apply(isa, &mut tile);
            let sums = self.sums;
            for r in 0..ROWS {
                for v in 0..if r < count { VECTORS } else { 0 } {
                    isa.write(sums.offset(offsets[r]).add(v * I::LANES), tile[r][v]);
                }
            }
        }
    }

    /// `tile` has the vectors of each row in turn.
    ///
    /// # Safety
    /// `columns` elements at each of `offsets` must be sums that the caller may write.
    unsafe fn put_ragged<I: Isa>(
        self,
        isa: I,
        tile: &[I::Float],
        offsets: &[isize],
        columns: usize,
    ) {
        outline!(isa, {
            let vectors = columns.div_ceil(I::LANES);
            for v in 0..vectors {
                let (lanes, own) =
                    ((columns - v * I::LANES).min(I::LANES), self.advanced(v * I::LANES));
                for r in 0..offsets.len() {
                    let mut sum = [[tile[r * vectors + v]]];
                    // SAFETY: the caller vouches for these lanes.
                    unsafe {
                        if let Some(addend) = own.addend {
                            sum[0][0] =
                                sum[0][0] + isa.read_partial(addend.offset(offsets[r]), lanes);
                        }
                        own.activation.apply(isa, &mut sum);
                        if lanes == I::LANES {
                            isa.write(own.sums.offset(offsets[r]), sum[0][0]);
                        } else {
                            isa.write_partial(own.sums.offset(offsets[r]), sum[0][0], lanes);
                        }
                    }
                }
            }
        })
    }
}

/// Defines `fused` for a vertex whose [`Sink`] these fields lead to.
macro_rules! fuses_into {
    ($($sink:tt),+) => {
        /// Has the vertex add `addend` to each sum, and then apply `activation`, as it stores the sum.
        ///
        /// # Errors
        /// If a residual's shape or strides differ from those of the sums, the sums have an addend
        /// already, as with [`Start::Sums`], or the activation is invalid.
        pub fn fused(
            mut self,
            addend: $crate::conv::Addend<'a>,
            activation: $crate::conv::Activation,
        ) -> Result<Self, ArgumentError> {
            self.$($sink).+.fuse(addend, activation)?;
            Ok(self)
        }
    };
}

pub(super) use fuses_into;
