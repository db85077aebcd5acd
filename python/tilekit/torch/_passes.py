"""The passes of a convolution. Each one's derivatives are the other two, so there are derivatives of any order.

`steps` has five numbers for each spatial axis, which `tilekit._native.convolve` describes. They describe the
forward convolution, of which a transposed one is the input gradient.
"""

from typing import Any, List  # noqa: UP035

import torch
from torch import Tensor

from tilekit import _native
from tilekit._inputs import as_array
from tilekit.torch import _threads
from tilekit.torch._operator import define


def _empty(like: Tensor, shape: list[int], channels_last: bool, dtype: torch.dtype | None = None) -> Tensor:
    if not channels_last:
        return like.new_empty(shape, dtype=dtype)
    strides, stride = [1] * len(shape), max(1, shape[1])
    for axis in (*range(len(shape) - 1, 1, -1), 0):
        strides[axis], stride = stride, stride * max(1, shape[axis])
    return like.new_empty_strided(shape, strides, dtype=dtype)


def _run(
    writes: str,
    first: Tensor,
    second: Tensor,
    bias: Tensor | None,
    # PyTorch 2.4 infers no schema from `list`.
    shape: List[int],  # noqa: UP006
    steps: List[int],  # noqa: UP006
    groups: int,
    channels_last: bool,
) -> Tensor:
    """`first` and `second` are those of the input, the weight and the output that the pass reads."""
    is_wide = first.dtype == torch.float64
    result = _empty(first, shape, channels_last, torch.float32 if is_wide else None)
    operands = [as_array(first, "input"), as_array(second, "weight")]
    operands.insert(("input", "weight", "output").index(writes), as_array(result, "output"))
    biases = None if bias is None else as_array(bias, "bias")
    _native.convolve(writes, operands, biases, steps, groups, channels_last, _threads.count())
    return result.double() if is_wide else result


def _fake(writes: str, first: Tensor, second: Tensor, bias: Tensor | None, shape: list[int], *rest: Any) -> Tensor:
    return _empty(first, shape, channels_last=rest[-1])


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.writes, first, second, _, _, *ctx.options = inputs
    ctx.save_for_backward(first, second)


def _backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
    names, operands = ["input", "weight", "output"], list(ctx.saved_tensors)
    written = names.index(ctx.writes)
    operands.insert(written, upstream)
    gradients: list[Tensor | None] = []
    for place, is_needed in zip(
        (place for place in range(3) if place != written), ctx.needs_input_grad[1:3], strict=True
    ):
        others, shape = operands[:place] + operands[place + 1 :], list(operands[place].shape)
        gradients.append(convolve(names[place], *others, None, shape, *ctx.options) if is_needed else None)
    of_bias = upstream.sum([0, *range(2, upstream.ndim)]) if ctx.needs_input_grad[3] else None
    return None, *gradients, of_bias, None, None, None, None


convolve = define("convolve", _run, _fake, _remember, _backward)
