//! The one-hot vertex with ones and zeros.

use super::{EncodeOneHotCustomValues, Indices, OutOfRange, ScalarsMut, Value};
use crate::split::{Border, Division, Split};
use crate::{ArgumentError, Level, Worker};

/// [`EncodeOneHotCustomValues`] with on = 1 and off = 0. It writes the zeros too.
///
/// ```
/// use tilekit_codelets::encode::{EncodeOneHot, OutOfRange};
/// use tilekit_codelets::{Level, ViewMut, Worker};
///
/// // The window holds classes 1 and 2 of 4.
/// let mut window = [f32::NAN; 6];
/// let output = ViewMut::new(&mut window, [3, 2])?.into();
/// let mut vertex = EncodeOneHot::new((&[2, 0, 1]).into(), 4, OutOfRange::Error, 1, output)?;
/// vertex.run(Level::detect(), Worker::WHOLE);
/// assert_eq!(window, [0.0, 1.0, 0.0, 0.0, 1.0, 0.0]);
/// # Ok::<(), tilekit_codelets::ArgumentError>(())
/// ```
#[derive(Debug)]
pub struct EncodeOneHot<'a>(EncodeOneHotCustomValues<'a>);

impl<'a> EncodeOneHot<'a> {
    /// Checks the arguments.
    ///
    /// # Errors
    /// As for [`EncodeOneHotCustomValues::new`].
    pub fn new(
        indices: Indices<'a>,
        classes: usize,
        out_of_range: OutOfRange,
        first_class: usize,
        output: ScalarsMut<'a>,
    ) -> Result<Self, ArgumentError> {
        let (on, off) = (Value::Int(1), Value::Int(0));
        EncodeOneHotCustomValues::new(indices, classes, out_of_range, on, off, first_class, output)
            .map(Self)
    }

    /// Writes one worker's share of the output.
    pub fn run(&mut self, level: Level, worker: Worker) {
        self.0.run(level, worker);
    }
}

impl Split for EncodeOneHot<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, workers: usize) -> Division {
        self.0.division(level, workers)
    }

    fn cut(self, border: Border) -> (Self, Self) {
        let (first, later) = self.0.cut(border);
        (Self(first), Self(later))
    }
}
