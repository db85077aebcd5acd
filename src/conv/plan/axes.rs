//! The six axes of a product's weights or sums, by name.

use std::ops::Range;

use crate::arrays::{array_of, lens, ranges_of};

/// One value for each axis of an operand, in the order that the product vertices take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Axes<T> {
    /// The group or, for the depthwise method, the output channel within it.
    pub repeat: T,
    /// For a result, the batch and the field. For weights, the input channels and the kernel.
    pub middle: [T; 4],
    /// The other of group and output channel, which lies in the lanes.
    pub column: T,
}

/// The places of those axes in a view.
pub(crate) const REPEAT: usize = 0;
pub(crate) const MIDDLE: usize = 1;
pub(crate) const COLUMN: usize = 5;

pub(crate) type Ranges = Axes<Range<usize>>;

impl<T> Axes<T> {
    pub fn into_array(self) -> [T; 6] {
        let Self { repeat, middle: [first, second, third, fourth], column } = self;
        [repeat, first, second, third, fourth, column]
    }

    /// With one more axis in front.
    pub fn stacked(self, outer: T) -> [T; 7] {
        let Self { repeat, middle: [first, second, third, fourth], column } = self;
        [outer, repeat, first, second, third, fourth, column]
    }

    /// With the columns cut into panels: `[repeat, panel, middle…, lane]`.
    pub fn panelled(self, panel: T) -> [T; 7] {
        let mut axes = self.stacked(panel);
        axes.swap(0, 1);
        axes
    }
}

impl<T> From<[T; 6]> for Axes<T> {
    fn from([repeat, middle @ .., column]: [T; 6]) -> Self {
        Self { repeat, middle, column }
    }
}

impl Ranges {
    pub fn lens(&self) -> Axes<usize> {
        Axes { repeat: self.repeat.len(), middle: lens(&self.middle), column: self.column.len() }
    }

    pub fn starts(&self) -> Axes<usize> {
        let middle = array_of(|axis| self.middle[axis].start);
        Axes { repeat: self.repeat.start, middle, column: self.column.start }
    }

    /// The same ranges in an array that begins at `origin`.
    pub fn relative_to(&self, origin: Axes<usize>) -> Self {
        let shifted = |range: &Range<usize>, by: usize| range.start - by..range.end - by;
        Self {
            repeat: shifted(&self.repeat, origin.repeat),
            middle: ranges_of(|axis| shifted(&self.middle[axis], origin.middle[axis])),
            column: shifted(&self.column, origin.column),
        }
    }

    /// The shape of panels of `width` columns that hold these ranges.
    pub fn panel_shape(&self, width: usize) -> [usize; 7] {
        Axes { column: width, ..self.lens() }.panelled(self.column.len().div_ceil(width))
    }
}
