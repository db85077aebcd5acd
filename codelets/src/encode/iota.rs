//! The vertex that writes an arithmetic sequence.

use core::ops::Range;

use bytemuck::{Pod, cast_slice_mut};
use half::slice::HalfBitsSliceExt;

use super::ramp::{BLOCK, Ramp};
use super::sequence::Checked;
use super::stream::{LINE, stream};
use super::{ScalarType, ScalarsMut, Sequence};
use crate::split::{Border, Division, Split, share};
use crate::{ArgumentError, Level, ViewMut, Worker, bf16, f16};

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
    /// The elements to write, counted through the regions: all of them, unless it is a part.
    elements: Range<usize>,
    /// The offset at which `output` begins.
    origin: usize,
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
        let elements = 0..regions.iter().map(|region| region.len).sum();
        Ok(Self { sequence, end, regions, elements, origin: 0, output, bypass_cache: false })
    }

    /// Whether to write past the cache. That is faster for an output too large to stay in it.
    #[must_use]
    pub fn bypass_cache(self, bypass_cache: bool) -> Self {
        Self { bypass_cache, ..self }
    }

    /// Writes one worker's share of the regions.
    pub fn run(&mut self, level: Level, worker: Worker) {
        let share = share(self, level, worker);
        let share = self.elements.start + share.start..self.elements.start + share.end;
        let mut before = 0;
        for region in self.regions {
            if before >= share.end {
                break;
            }
            let [from, to] =
                [share.start, share.end].map(|at| at.saturating_sub(before).min(region.len));
            before += region.len;
            if from < to {
                let (offset, position) =
                    (region.offset + from - self.origin, region.position + from);
                self.write(level, Region { offset, len: to - from, position });
            }
        }
    }

    fn write(&mut self, level: Level, Region { offset, len, position }: Region) {
        let (scalar_type, bypass_cache) = (self.output.scalar_type(), self.bypass_cache);
        let output = self.output.reborrow().slice(0, offset..offset + len);
        let produce: Produce = match self.sequence {
            Checked::Float { start, step } => {
                let ramp = Ramp::new(start, step, self.end);
                &move |at, bytes| write_floats(level, &ramp, scalar_type, position + at, bytes)
            }
            Checked::Int { start, step } => &move |at, bytes| {
                // Arithmetic that wraps is exact here, since every result is in range.
                let first = start.wrapping_add(step.wrapping_mul((position + at) as i64));
                write_integers(level, scalar_type, first as u64, step as u64, bytes);
            },
        };
        with_bits!(scalar_type, |B| write_view(level, output.bits::<B>(), bypass_cache, produce));
    }
}

impl Split for Iota<'_> {
    runs_without_scratch!(());

    #[inline]
    fn division(&self, level: Level, _: usize) -> Division {
        Division::new(self.elements.len(), 2 * level.lanes())
    }

    fn cut(self, Border { at, .. }: Border) -> (Self, Self) {
        let Range { start, end } = self.elements;
        // The later part drops the regions that it has no share in.
        let (mut regions, mut skipped) = (self.regions, 0);
        while let [first, rest @ ..] = regions
            && skipped + first.len <= start + at
        {
            (regions, skipped) = (rest, skipped + first.len);
        }
        let elements = start + at - skipped..end - skipped;
        let origin = regions.first().map_or(self.origin, |first| first.offset + elements.start);
        let (output, later_output) = self.output.split_at(0, origin - self.origin);
        (
            Self { elements: start..start + at, output, ..self },
            Self { regions, elements, origin, output: later_output, ..self },
        )
    }
}

/// Fills the bytes of up to [`BLOCK`] elements, from an element of the region on.
type Produce<'a> = &'a dyn Fn(usize, &mut [u8]);

fn write_floats(level: Level, ramp: &Ramp, of: ScalarType, position: usize, bytes: &mut [u8]) {
    if of == ScalarType::F32 {
        return ramp.write::<f32>(level, position, cast_slice_mut(bytes));
    }
    let bits: &mut [u16] = cast_slice_mut(bytes);
    match of {
        ScalarType::F16 => ramp.write::<f16>(level, position, bits.reinterpret_cast_mut()),
        _ => ramp.write::<bf16>(level, position, bits.reinterpret_cast_mut()),
    }
}

fn write_integers(level: Level, of: ScalarType, first: u64, step: u64, bytes: &mut [u8]) {
    macro_rules! count {
        ($type:ty) => {
            dispatch!(level, |isa| {
                let (mut value, step) = (first as $type, step as $type);
                for element in cast_slice_mut::<u8, $type>(bytes) {
                    (*element, value) = (value, value.wrapping_add(step));
                }
            })
        };
    }
    match of.size() {
        1 => count!(u8),
        4 => count!(u32),
        _ => count!(u64),
    }
}

fn write_view<B: Pod>(
    level: Level,
    mut output: ViewMut<B, 3>,
    bypass_cache: bool,
    produce: Produce,
) {
    if let Some(dense) = output.reborrow().into_slice() {
        return write_dense(level, cast_slice_mut(dense), size_of::<B>(), bypass_cache, produce);
    }
    let len = output.shape()[0];
    for start in (0..len).step_by(BLOCK) {
        let block = &mut [B::zeroed(); BLOCK][..BLOCK.min(len - start)];
        produce(start, cast_slice_mut(block));
        (start..).zip(block).for_each(|(at, value)| output[[at, 0, 0]] = *value);
    }
}

/// `size` is the bytes of an element.
#[inline(never)]
fn write_dense(level: Level, output: &mut [u8], size: usize, bypass_cache: bool, produce: Produce) {
    // Where an i64 needs only four-byte alignment, no element may ever start a line.
    let to_line = Some(output.as_ptr().align_offset(LINE)).filter(|bytes| bytes % size == 0);
    let (head, rest) = output.split_at_mut(to_line.unwrap_or(usize::MAX).min(output.len()));
    let (lines, tail) = rest.split_at_mut(if bypass_cache { rest.len() / LINE * LINE } else { 0 });
    let (after_head, after_lines) = (head.len() / size, (head.len() + lines.len()) / size);
    for (first, part) in [(0, head), (after_lines, tail)] {
        for (number, block) in part.chunks_mut(BLOCK * size).enumerate() {
            produce(first + number * BLOCK, block);
        }
    }
    if !lines.is_empty() {
        let shift = size.ilog2();
        stream(level, lines, BLOCK * size, &|offset, bytes| {
            produce(after_head + (offset >> shift), bytes)
        });
    }
}
