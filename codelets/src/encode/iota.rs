//! The vertex that writes an arithmetic sequence.

use num_traits::{AsPrimitive, WrappingAdd};

use super::ramp::{BLOCK, Ramp};
use super::sequence::Checked;
use super::stream::{LINE, stream};
use super::{Scalar, ScalarsMut, Sequence};
use crate::{ArgumentError, Level, ViewMut, Worker};

/// A run of elements, and the part of a sequence that it gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    /// The first element's index in the output.
    pub offset: usize,
    /// The number of elements.
    pub len: usize,
    /// The first element's position in the sequence.
    pub position: usize,
}

/// Writes parts of a [`Sequence`] into regions of a one-axis output, and leaves the rest of it alone.
///
/// Workers share the elements of all regions, in grains of two vectors.
///
/// ```
/// use tilekit_codelets::encode::{Iota, Region, Sequence};
/// use tilekit_codelets::{Level, Worker};
///
/// let mut output = [0u32; 5];
/// let regions = [Region { offset: 0, len: 2, position: 0 }, Region { offset: 3, len: 2, position: 7 }];
/// Iota::new(Sequence::new(100, -10), &regions, output[..].as_mut().into())?
///     .run(Level::detect(), Worker::WHOLE);
/// assert_eq!(output, [100, 90, 0, 30, 20]);
/// # Ok::<(), tilekit_codelets::ArgumentError>(())
/// ```
#[derive(Debug)]
pub struct Iota<'a> {
    sequence: Checked,
    /// One past the last position.
    end: usize,
    regions: &'a [Region],
    output: ScalarsMut<'a>,
    bypass_cache: bool,
}

impl<'a> Iota<'a> {
    /// Checks the arguments. The regions must be in the order of their offsets.
    ///
    /// # Errors
    /// If the output has a second axis, a region overlaps the one before it or leaves the output, or
    /// [`Sequence::check`] fails up to the last position.
    pub fn new(
        sequence: Sequence,
        regions: &'a [Region],
        output: ScalarsMut<'a>,
    ) -> Result<Self, ArgumentError> {
        let len = output.shape()[0];
        ArgumentError::check_shape("output", output.shape(), [len, 1, 1])?;
        let (mut free, mut end) = (0, 0);
        for (item, region) in regions.iter().enumerate() {
            let Region { offset, position, .. } = *region;
            let expected = "an offset within the output and after the region before";
            ArgumentError::check((free..=len).contains(&offset), "regions", offset, expected)
                .and_then(|()| ArgumentError::check_limit("regions", region.len, len - offset))
                .and(ArgumentError::check_limit("regions", position, usize::MAX - region.len))
                .map_err(|error| error.in_item(item))?;
            free = offset + region.len;
            end = if region.len > 0 { end.max(position + region.len) } else { end };
        }
        let sequence = sequence.checked(output.scalar_type(), end)?;
        Ok(Self { sequence, end, regions, output, bypass_cache: false })
    }

    /// Whether to write past the cache. That is faster for an output too large to stay in it.
    #[must_use]
    pub fn bypass_cache(self, bypass_cache: bool) -> Self {
        Self { bypass_cache, ..self }
    }

    /// Writes one worker's share of the regions.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let total = self.regions.iter().map(|region| region.len).sum();
        let share = worker.share(total, 2 * level.lanes());
        let mut before = 0;
        for region in self.regions {
            let [from, to] =
                [share.start, share.end].map(|at| at.saturating_sub(before).min(region.len));
            before += region.len;
            if from < to {
                let (offset, position) = (region.offset + from, region.position + from);
                self.write(level, Region { offset, len: to - from, position });
            }
        }
    }

    fn write(&mut self, level: Level, region: Region) {
        let writer = Writer { level, region, bypass_cache: self.bypass_cache };
        match (self.sequence, &mut self.output) {
            (Checked::Float { start, step }, output) => {
                let ramp = &Ramp::new(start, step, self.end);
                match output {
                    ScalarsMut::F32(view) => {
                        writer.write(view, &|at, to| ramp.write(level, at, to))
                    }
                    ScalarsMut::F16(view) => {
                        writer.write(view, &|at, to| ramp.write(level, at, to))
                    }
                    ScalarsMut::Bf16(view) => {
                        writer.write(view, &|at, to| ramp.write(level, at, to))
                    }
                    _ => unreachable!("the sequence was checked for the output's type"),
                }
            }
            (Checked::Int { start, step }, output) => match output {
                ScalarsMut::U8(view) => writer.write_integers(view, start, step),
                ScalarsMut::U32(view) => writer.write_integers(view, start, step),
                ScalarsMut::I32(view) => writer.write_integers(view, start, step),
                ScalarsMut::I64(view) => writer.write_integers(view, start, step),
                _ => unreachable!("the sequence was checked for the output's type"),
            },
        }
    }
}

#[inline(always)]
fn count<T: Copy + WrappingAdd>(mut value: T, step: T, block: &mut [T]) {
    for element in block {
        (*element, value) = (value, value.wrapping_add(&step));
    }
}

#[derive(Clone, Copy)]
struct Writer {
    level: Level,
    region: Region,
    bypass_cache: bool,
}

impl Writer {
    /// Arithmetic that wraps is exact here, since every result is in range.
    fn write_integers<T: Scalar + WrappingAdd>(
        self,
        output: &mut ViewMut<T, 3>,
        start: i64,
        step: i64,
    ) where
        i64: AsPrimitive<T>,
    {
        self.write(output, &|position, block| {
            let first: T = start.wrapping_add(step.wrapping_mul(position as i64)).as_();
            dispatch!(self.level, |isa| count(first, step.as_(), block));
        });
    }

    /// `produce` fills up to [`BLOCK`] elements with the numbers from a position on.
    fn write<T: Scalar>(self, output: &mut ViewMut<T, 3>, produce: &dyn Fn(usize, &mut [T])) {
        let Region { offset, len, position } = self.region;
        let mut output = output.reborrow().slice(0, offset..offset + len);
        let Some(dense) = output.reborrow().into_slice() else {
            for start in (0..len).step_by(BLOCK) {
                let block = &mut [T::zeroed(); BLOCK][..BLOCK.min(len - start)];
                produce(position + start, block);
                (start..).zip(block).for_each(|(at, value)| output[[at, 0, 0]] = *value);
            }
            return;
        };
        let size = size_of::<T>();
        let (head, rest) = dense.split_at_mut(dense.as_ptr().align_offset(LINE).min(len));
        let streamed = if self.bypass_cache { rest.len() - rest.len() % (LINE / size) } else { 0 };
        let (lines, tail) = rest.split_at_mut(streamed);
        let lines_position = position + head.len();
        for (first, part) in [(position, head), (lines_position + streamed, tail)] {
            for (number, block) in part.chunks_mut(BLOCK).enumerate() {
                produce(first + number * BLOCK, block);
            }
        }
        if streamed > 0 {
            stream(self.level, bytemuck::cast_slice_mut(lines), BLOCK * size, &|offset, bytes| {
                produce(lines_position + offset / size, bytemuck::cast_slice_mut(bytes));
            });
        }
    }
}
