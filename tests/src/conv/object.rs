//! The layer object, with every epilogue.

use arbitrary::{Result, Unstructured};
use tilekit::conv::{self, Axis, LayerParams, Params, Pass};
use tilekit::{Error, Options};

use super::Layer;
use super::layer::Added;
use super::operation::{rounded, signs};
use super::reference::activate;
use super::vertices::activation;
use super::winograd::bound;
use crate::cases;
use crate::tensor::rounding_error;

/// The settings of a layer that does `params`, whose axes have only what PyTorch offers.
fn settings(params: &Params) -> LayerParams {
    let list = |of: fn(&Axis) -> usize| params.axes.iter().map(of).collect::<Vec<_>>();
    let settings = LayerParams::new(params.layout)
        .groups(params.groups)
        .stride(&list(|axis| axis.output_transform.stride))
        .dilation(&list(|axis| axis.kernel_transform.dilation))
        .padding(
            &list(|axis| axis.input_transform.padding[0]),
            &list(|axis| axis.input_transform.padding[1]),
        )
        .padding_mode(params.axes[0].padding_mode)
        .winograd(params.winograd);
    match params.pass {
        Pass::InputGrad => settings.transposed(&list(|axis| axis.output_transform.truncate[1])),
        _ => settings,
    }
}

fn params(u: &mut Unstructured) -> Result<Params> {
    use conv::PaddingMode::{Circular, Reflect, Replicate, Zeros};
    let mut params = u.arbitrary::<Params>()?.winograd(u.ratio(1, 3)?);
    params.pass = *u.choose(&[Pass::Forward, Pass::Forward, Pass::InputGrad])?;
    let mode = if params.pass == Pass::Forward {
        *u.choose(&[Zeros, Zeros, Reflect, Replicate, Circular])?
    } else {
        Zeros
    };
    for axis in &mut params.axes {
        let (mut kernel, mut stride) = (axis.kernel.max(1), axis.output_transform.stride);
        if params.winograd {
            (kernel, stride) = (3, 1);
        }
        let (dilation, lower, upper) =
            (axis.kernel_transform.dilation.min(2), u.int_in_range(0..=2)?, u.int_in_range(0..=2)?);
        let span = (kernel - 1) * dilation + 1;
        let mut input = axis.input.max(span).max(3);
        // The input of a transposed layer is this convolution's output.
        let extra = if params.pass == Pass::InputGrad {
            u.int_in_range(0..=stride.max(dilation) - 1)?
        } else {
            0
        };
        if params.pass == Pass::InputGrad {
            input = (input + lower + upper - span).next_multiple_of(stride) + span + extra
                - lower
                - upper;
        }
        *axis = Axis::new(input, kernel)
            .stride(stride)
            .dilation(dilation)
            .padding(lower, upper)
            .padding_mode(mode);
        axis.output_transform.truncate[1] = extra;
    }
    Ok(params)
}

/// A layer matches the reference under any pins, exactly unless it may use a Winograd method.
pub fn check_layer(u: &mut Unstructured) -> Result<()> {
    let (params, mut rng, mut options) = (params(u)?, cases::rng(u)?, u.arbitrary::<Options>()?);
    let fields = [
        "parallel.in_channels",
        "parallel.out_channels",
        "serial.in_channels",
        "serial.out_channels",
        "parallel.field",
        "block.width",
    ];
    let methods = if params.winograd {
        &["winograd4", "winograd2"][..]
    } else {
        &["direct", "depthwise", "spatial"]
    };
    let mut pinned = options.clone().constrain("method", u.choose(methods)?);
    for _ in 0..u.int_in_range(0..=2)? {
        pinned = pinned.constrain(u.choose(&fields)?, u.int_in_range(2..=3)?);
    }
    if u.ratio(3, 4)? && !matches!(conv::Plan::new(&params, &pinned), Err(Error::Constraint { .. }))
    {
        options = pinned;
    }
    let (settings, layer) =
        (settings(&params).activation(activation(u)?), Layer::arbitrary(&params, u)?);
    let [first, second, bias] = layer.lens().map(|len| signs(&mut rng, len));
    let layer = layer.holding(&first, &second, &bias);
    let (sums, added) = (
        layer.expected(),
        *u.choose(&[Added::Nothing, Added::Output, Added::Residual, Added::OtherResidual])?,
    );
    let addend = signs(&mut rng, sums.len());
    let results = layer.after_object(&settings, &options, added, &addend).results();
    assert_eq!(results.len(), sums.len());
    for (at, &(found, element_type)) in results.iter().enumerate() {
        let addend = if added == Added::Nothing { 0.0 } else { f64::from(addend[at]) };
        let expected = activate(settings.activation, sums[at] + addend);
        let is_right = match params.winograd {
            true => {
                (found - expected).abs()
                    <= 4.0 * bound(&[1.0], &[1.0], second.len())
                        + rounding_error(element_type, found)
            }
            false => found == rounded(expected, element_type),
        };
        assert!(
            is_right,
            "element {at} is {found}, not {expected}: {params:?} {settings:?} {options:?} {added:?}"
        );
    }
    Ok(())
}
