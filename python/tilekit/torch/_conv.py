"""The convolutions of `torch.nn.functional`: their arguments, and the shapes and formats of their results."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor

from tilekit.torch._arguments import check_floats, whole
from tilekit.torch._passes import convolve
from tilekit.torch._threads import fork_safe

Sizes: TypeAlias = int | Sequence[int]


def _per_axis(value: Sizes, name: str, axes: int, least: int) -> list[int]:
    values = [whole(each, name, least) for each in (value if isinstance(value, (tuple, list)) else [value])]
    if len(values) not in (1, axes):
        raise ValueError(f"{name} is {value}, expected one number, or one for each of {axes} spatial axes")
    return values * (axes // len(values))


def _is_channels_last(tensor: Tensor) -> bool:
    """Whether the strides grow in that order. Like PyTorch, this takes a tensor that fits both orders for neither."""
    sizes, strides = tensor.shape, tensor.stride()
    least = strides[1]
    for axis in (1, *range(tensor.ndim - 1, 1, -1), 0):
        if least == 0 or sizes[axis] == 0 or strides[axis] < least or (axis == 0 and least == strides[1]):
            return False
        least = strides[axis] * sizes[axis]
    return True


def _autocast(tensor: Tensor, name: str) -> Tensor:
    check_floats(tensor, name)
    if torch.is_autocast_enabled("cpu") and tensor.dtype != torch.float64:
        return tensor.to(torch.get_autocast_dtype("cpu"))
    return tensor


def _operands(input: Tensor, weight: Tensor, bias: Tensor | None, axes: int) -> tuple[Tensor, Tensor, Tensor | None]:
    """The tensors in one type, and the input as a batch."""
    input, weight = _autocast(input, "input"), _autocast(weight, "weight")
    bias = None if bias is None else _autocast(bias, "bias")
    for name, tensor in (("weight", weight), ("bias", bias)):
        if tensor is not None and tensor.dtype != input.dtype:
            raise TypeError(f"{name} has type {tensor.dtype}, expected the input's {input.dtype}")
    if input.ndim not in (axes + 1, axes + 2):
        raise ValueError(f"input has shape {list(input.shape)}, expected {axes + 2} dimensions, or one less unbatched")
    if weight.ndim != axes + 2 or any(extent == 0 for extent in weight.shape[2:]):
        raise ValueError(f"weight has shape {list(weight.shape)}, expected {axes + 2} dimensions and a kernel")
    return input if input.ndim == axes + 2 else input.unsqueeze(0), weight, bias


def _out_channels(input: Tensor, weight: Tensor, bias: Tensor | None, groups: int, is_transposed: bool) -> int:
    if weight.shape[0] % groups:
        raise ValueError(f"weight has shape {list(weight.shape)}, whose first extent is no multiple of groups={groups}")
    outer, inner = weight.shape[0], weight.shape[1] * groups
    ins, outs = (outer, inner) if is_transposed else (inner, outer)
    if input.shape[1] != ins:
        shape = list(weight.shape)
        raise ValueError(f"input has {input.shape[1]} channels, but weight {shape} with groups={groups} takes {ins}")
    if bias is not None and (bias.ndim != 1 or bias.shape[0] != outs):
        raise ValueError(f"bias has shape {list(bias.shape)}, expected [{outs}]")
    return outs


def _paddings(padding: Sizes | str, spans: list[int], strides: list[int]) -> list[tuple[int, int]]:
    """The padding at both ends of each axis. `spans` are the extents of the dilated kernel."""
    if not isinstance(padding, str):
        return [(each, each) for each in _per_axis(padding, "padding", len(spans), 0)]
    if padding == "valid":
        return [(0, 0) for _ in spans]
    if padding != "same":
        raise ValueError(f"padding is {padding!r}, expected numbers, 'same' or 'valid'")
    if any(stride != 1 for stride in strides):
        raise ValueError(f"padding='same' needs a stride of 1, but stride is {strides}")
    return [((span - 1) // 2, span // 2) for span in spans]


@fork_safe
def _convolution(
    axes: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
    output_padding: Sizes = 0,
    is_transposed: bool = False,
) -> Tensor:
    batch, weight, bias = _operands(input, weight, bias, axes)
    groups = whole(groups, "groups", 1)
    strides, dilations = _per_axis(stride, "stride", axes, 1), _per_axis(dilation, "dilation", axes, 1)
    extras = _per_axis(output_padding, "output_padding", axes, 0)
    if is_transposed and isinstance(padding, str):
        raise TypeError(f"padding is {padding!r}, but a transposed convolution takes only numbers")
    spans = [(weight.shape[2 + axis] - 1) * dilations[axis] + 1 for axis in range(axes)]
    shape, steps = [batch.shape[0], _out_channels(batch, weight, bias, groups, is_transposed)], []
    for axis, (lower, upper) in enumerate(_paddings(padding, spans, strides)):
        extent, span, step, extra = batch.shape[2 + axis], spans[axis], strides[axis], extras[axis]
        if is_transposed:
            if extra >= max(step, dilations[axis]):
                raise ValueError(f"output_padding is {extras}, expected less than either stride or dilation")
            shape.append((extent - 1) * step + span + extra - lower - upper)
            if extent == 0 or shape[-1] < 0:
                raise ValueError(f"input has shape {list(input.shape)}, which leaves no output with padding={padding}")
        else:
            if extent + lower + upper < span:
                padded = extent + lower + upper
                raise ValueError(f"weight spans {span} along spatial axis {axis}, but the padded input only {padded}")
            shape.append((extent + lower + upper - span) // step + 1)
        steps += [step, dilations[axis], lower, upper, extra]
    # In one dimension, PyTorch goes by the weight alone.
    channels_last = batch.shape[0] != 0 and (_is_channels_last(weight) or (axes > 1 and _is_channels_last(batch)))
    operands = ("input", weight, batch) if is_transposed else ("output", batch, weight)
    output: Tensor = convolve(*operands, bias, shape, steps, groups, bool(channels_last))
    return output if input.ndim == batch.ndim else output.squeeze(0)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """`torch.nn.functional.conv1d`, of `[batch, channels, width]` or of one item."""
    return _convolution(1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """`torch.nn.functional.conv2d`, of `[batch, channels, height, width]` or of one item."""
    return _convolution(2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """`torch.nn.functional.conv3d`, of `[batch, channels, depth, height, width]` or of one item."""
    return _convolution(3, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """`torch.nn.functional.conv_transpose1d`, of `[batch, channels, width]` or of one item."""
    return _convolution(1, input, weight, bias, stride, padding, dilation, groups, output_padding, is_transposed=True)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """`torch.nn.functional.conv_transpose2d`, of `[batch, channels, height, width]` or of one item."""
    return _convolution(2, input, weight, bias, stride, padding, dilation, groups, output_padding, is_transposed=True)


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """`torch.nn.functional.conv_transpose3d`, of `[batch, channels, depth, height, width]` or of one item."""
    return _convolution(3, input, weight, bias, stride, padding, dilation, groups, output_padding, is_transposed=True)
