//! Valid parameters and plans for fuzzers. They are small, so that a run takes milliseconds.

use arbitrary::{Arbitrary, Result, Unstructured};

use super::plan::lowering::Lowering;
use super::plan::partition::{Field, Method, Partition};
use super::{Axis, Layout, PaddingMode, Params, Pass, Plan, Transform};
use crate::Options;

/// Usually `usual`, and otherwise anything up to `most`.
fn seldom(u: &mut Unstructured<'_>, usual: usize, most: usize) -> Result<usize> {
    if u.int_in_range(0..=3)? == 3 { u.int_in_range(usual..=most) } else { Ok(usual) }
}

fn truncation(u: &mut Unstructured<'_>, len: usize) -> Result<[usize; 2]> {
    let lower = seldom(u, 0, len.min(2))?;
    Ok([lower, seldom(u, 0, (len - lower).min(2))?])
}

fn transform(u: &mut Unstructured<'_>, len: usize) -> Result<Transform> {
    Ok(Transform {
        truncate: truncation(u, len)?,
        dilation: seldom(u, 1, 4)?,
        padding: [seldom(u, 0, 3)?, seldom(u, 0, 3)?],
        flip: seldom(u, 0, 1)? == 1,
    })
}

/// One to `most`, and now and then none.
fn count(u: &mut Unstructured<'_>, most: usize) -> Result<usize> {
    if u.int_in_range(0..=47)? == 47 { Ok(0) } else { u.int_in_range(1..=most) }
}

fn axis(u: &mut Unstructured<'_>, most: usize, general: bool) -> Result<Axis> {
    let mut axis = Axis::new(count(u, most)?, count(u, most.div_ceil(4).min(9) + 1)?);
    if general {
        axis.input_transform = transform(u, axis.input)?;
        axis.kernel_transform = transform(u, axis.kernel)?;
        axis.output_transform.padding = [seldom(u, 0, 2)?, seldom(u, 0, 2)?];
    } else {
        axis = axis.dilation(seldom(u, 1, 5)?).padding(u.int_in_range(0..=2)?, seldom(u, 0, 4)?);
    }
    axis.output_transform.stride = *u.choose(&[1, 1, 1, 2, 2, 3, 4, 6])?;
    if axis.kernel_transform.apply(axis.kernel) == 0 {
        axis.kernel_transform.padding[0] = 1;
    }
    let (input, kernel) =
        (axis.input_transform.apply(axis.input), axis.kernel_transform.apply(axis.kernel));
    axis.input_transform.padding[1] += kernel.saturating_sub(input);
    if !general && seldom(u, 0, 1)? == 1 {
        let mode =
            *u.choose(&[PaddingMode::Reflect, PaddingMode::Replicate, PaddingMode::Circular])?;
        if axis.input_transform.padding.iter().all(|&padding| padding <= mode.most(axis.input)) {
            axis.padding_mode = mode;
        }
    }
    if general {
        axis.output_transform.truncate = truncation(u, input.saturating_sub(kernel) + 1)?;
    }
    Ok(axis)
}

impl<'a> Arbitrary<'a> for Params {
    fn arbitrary(u: &mut Unstructured<'a>) -> Result<Self> {
        let (rank, style) = (u.int_in_range(1..=3)?, u.int_in_range(0..=7)?);
        let most = [70, 12, 6][rank - 1];
        let axes = (0..rank).map(|_| match style {
            7 => Ok(Axis::new(u.int_in_range(1..=most)?, 1)),
            _ => axis(u, most, style > 3),
        });
        let axes = axes.collect::<Result<Vec<_>>>()?;
        let [groups, ins, outs] =
            *u.choose(&[[1, 5, 5], [1, 40, 36], [1, 4, 80], [4, 6, 20], [40, 1, 1], [20, 3, 3]])?;
        let groups = u.int_in_range(1..=groups)?;
        let layout = *u.choose(&[Layout::ChannelsFirst, Layout::ChannelsLast])?;
        let pass = *u.choose(&[Pass::Forward, Pass::InputGrad, Pass::WeightGrad])?;
        let params = Self::new(
            layout,
            count(u, 3)?,
            groups * count(u, ins)?,
            groups * count(u, outs)?,
            &axes,
        );
        let reuse = pass != Pass::WeightGrad && seldom(u, 0, 1)? == 1;
        Ok(params.groups(groups).pass(pass).bias(u.arbitrary()?).reuse_weight(reuse))
    }
}

impl Plan {
    /// Any plan for `params`: on any of this CPU's levels, with any method, splits and blocks.
    ///
    /// # Errors
    /// If the parameters are invalid.
    #[doc(hidden)]
    pub fn arbitrary_for(params: &Params, u: &mut Unstructured<'_>) -> Result<Self> {
        let (shapes, problem) = params.check().map_err(|_| arbitrary::Error::IncorrectFormat)?;
        let options: Options = u.arbitrary()?;
        if seldom(u, 0, 1)? == 1 {
            return Self::new(params, &options).map_err(|_| arbitrary::Error::IncorrectFormat);
        }
        let methods: Vec<_> =
            Method::ALL.into_iter().filter(|method| method.obstacle(&problem).is_none()).collect();
        // The methods that suit the fewest problems come last.
        let last = methods.len().saturating_sub(2);
        let method = *u.choose(&methods[if params.winograd { last } else { 0 }..])?;
        let (mut partition, problem) = (Partition::unsplit(method), method.posed(&problem));
        for (field, _) in Field::ALL {
            let extent = field.extent(&problem, options.threads);
            let value = seldom(u, 1, extent.min(5))?;
            partition[field] = match field {
                Field::Threads => extent,
                Field::Kernel if method.is_winograd() => 1,
                Field::SerialIns if partition[Field::SerialOuts] > 1 => 1,
                _ if Field::BLOCK.contains(&field) => extent.div_ceil(value),
                _ => value,
            };
        }
        Ok(Self::lowered(params, shapes, Lowering::new(&problem, partition, options.level)))
    }
}

impl<'a> Arbitrary<'a> for Plan {
    fn arbitrary(u: &mut Unstructured<'a>) -> Result<Self> {
        Self::arbitrary_for(&u.arbitrary()?, u)
    }
}
