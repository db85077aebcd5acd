//! The planner on parameters of any size, valid or not.

use arbitrary::{Result, Unstructured};
use tilekit::conv::{Params, Plan};
use tilekit::{Error, Options};

use crate::cases;

const FIELDS: [&str; 14] = [
    "method",
    "parallel.batch",
    "parallel.field",
    "parallel.groups",
    "parallel.out_channels",
    "parallel.in_channels",
    "parallel.kernel",
    "serial.out_channels",
    "serial.in_channels",
    "block.batch",
    "block.depth",
    "block.height",
    "block.width",
    "threads",
];

fn size(u: &mut Unstructured) -> Result<usize> {
    let bits = u.int_in_range(0..=usize::BITS)?;
    let power = 1usize.checked_shl(bits / u.int_in_range(1..=3)?).unwrap_or(0);
    Ok(power.wrapping_add(u.int_in_range(0..=2)?).wrapping_sub(1))
}

/// Planning never panics; a plan keeps its limit and its pins, and the least limit that an error
/// names is enough.
pub fn check_planner(u: &mut Unstructured) -> Result<()> {
    let mut params: Params = u.arbitrary()?;
    for _ in 0..u.int_in_range(0..=4)? {
        let (index, value) = (u.choose_index(params.axes.len())?, size(u)?);
        let axis = &mut params.axes[index];
        match u.int_in_range(0..=11)? {
            0 => params.batch = value,
            1 => params.in_channels = value.saturating_mul(params.groups),
            2 => params.out_channels = value.saturating_mul(params.groups),
            3 => (params.groups, params.in_channels, params.out_channels) = (value, value, value),
            4 => axis.input = value,
            5 => (axis.input, axis.kernel) = (value.saturating_mul(2), value),
            6 => axis.input_transform.dilation = value,
            7 => {
                (axis.kernel_transform.dilation, axis.input_transform.padding) = (value, [value; 2])
            }
            8 => axis.output_transform.stride = value,
            9 => axis.output_transform.padding[1] = value,
            10 => axis.kernel_transform.truncate[0] = value,
            _ => axis.input_transform.padding[0] = value,
        }
    }
    let mut options = Options::new().level(cases::level(u)?).threads(u.int_in_range(1..=9)?);
    let pin = if u.arbitrary()? { Some((*u.choose(&FIELDS)?, size(u)? % 4099)) } else { None };
    if let Some((field, value)) = pin {
        options = options.constrain(field, value);
    }
    if u.ratio(1, 3)? {
        options = options.memory_limit(size(u)?);
    }
    let mut planned = Plan::new(&params, &options);
    if let Err(Error::MemoryLimit { limit, least, .. }) = planned {
        assert!(least > limit);
        if least > isize::MAX as usize {
            return Ok(());
        }
        options = options.memory_limit(least);
        planned = Ok(Plan::new(&params, &options).unwrap());
    }
    match planned {
        Ok(plan) => {
            assert!(plan.scratch_bytes() <= options.memory_limit.unwrap_or(usize::MAX));
            let parts = plan.estimate().memory.into_iter().map(|(_, bytes)| bytes);
            assert_eq!(parts.sum::<usize>(), plan.scratch_bytes());
            let text = format!("{plan}\n{}", plan.program());
            assert!(
                pin.is_none_or(|(field, value)| text.contains(&format!(" {field} = {value}\n")))
            );
        }
        Err(error @ (Error::Conv(_) | Error::Argument(_))) => {
            assert_eq!(params.output_shape(), Err(error))
        }
        Err(error) => {
            assert!(pin.is_some() && matches!(error, Error::Constraint { .. }), "{error}")
        }
    }
    Ok(())
}
