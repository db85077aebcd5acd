"""The CTC loss. One run of the kernel gives the loss and its gradient, which `backward` only scales."""

import math
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tilekit import _native
from tilekit._inputs import as_array
from tilekit.torch import _arguments, _threads
from tilekit.torch._arguments import Lengths
from tilekit.torch._operator import define

# Probabilities are made in pieces that stay in the cache.
_PIECE = 1 << 16


def _loss_type(scores: Tensor) -> torch.dtype:
    return torch.float64 if scores.dtype == torch.float64 else torch.float32


def _empty_gradient(scores: Tensor, is_wanted: bool) -> Tensor:
    """It is float32 until it is scaled, since float16 would lose what a gradient scaler is there to keep."""
    return torch.empty_like(scores, dtype=torch.float32) if is_wanted else scores.new_empty(0, dtype=torch.float32)


def _add_probabilities(gradient: Tensor, log_probs: Tensor, weights: NDArray[Any], lengths: NDArray[Any]) -> None:
    """Turns the true gradient into PyTorch's, which has each frame's probabilities added to it."""
    frames, items, classes = log_probs.shape
    sums, logs = gradient.numpy(), log_probs.float().numpy(force=True)
    step, shortest = max(1, _PIECE // (items * classes)), lengths.min()
    with np.errstate(all="ignore"):
        for start in range(0, lengths.max(), step):
            end = min(frames, start + step)
            terms = np.exp(logs[start:end])
            if end > shortest:
                # The padding may hold anything.
                terms[np.arange(start, end)[:, None] >= lengths] = 0
            terms *= weights[:, None]
            sums[start:end] += terms


def _kernel(
    scores: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    reduction: str,
    zero_infinity: bool,
    from_logits: bool,
    with_gradient: bool,
) -> tuple[Tensor, Tensor]:
    gradient = _empty_gradient(scores, with_gradient)
    lengths = as_array(input_lengths, "input_lengths"), as_array(target_lengths, "target_lengths")
    losses, infinite, is_of_logits = _native.batch_loss(
        as_array(scores, "log_probs"),
        (as_array(targets, "targets"), *lengths, blank),
        reduction,
        zero_infinity,
        from_logits,
        gradient.numpy() if with_gradient else None,
        _threads.count(),
    )
    if gradient.numel():
        if not is_of_logits:
            counts = np.maximum(lengths[1], 1).astype(np.float32)
            weights = 1 / (counts * len(counts)) if reduction == "mean" else np.ones_like(counts)
            _add_probabilities(gradient, scores.detach(), weights, lengths[0])
        for item in infinite:
            gradient[: int(lengths[0][item]), item] = 0 if zero_infinity else math.nan
    return torch.tensor(losses if reduction == "none" else losses[0], dtype=_loss_type(scores), device="cpu"), gradient


def _fake(scores: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    *_, reduction, _, _, with_gradient = rest
    loss = scores.new_empty(scores.shape[1:2] if reduction == "none" else (), dtype=_loss_type(scores))
    return loss, _empty_gradient(scores, with_gradient)


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.options, ctx.dtype, ctx.spare = inputs[4:8], inputs[0].dtype, []
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    kept = [output[1]] if inputs[8] else []
    if ctx.is_eager:
        # The first backward pass takes this and gives it away, which saves a copy. A later one runs the kernel again.
        ctx.spare = kept
        # As in PyTorch, the caller may change the lengths before that.
        ctx.lengths = inputs[2].tolist(), inputs[3].tolist()
        ctx.save_for_backward(*inputs[:2])
    else:
        ctx.save_for_backward(*inputs[:4], *kept)


class _LastDerivative(torch.autograd.Function):
    """Ties a gradient to the scores, so that differentiating it fails instead of taking it for a constant."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, scores: Tensor) -> Tensor:
        return gradient

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> NoReturn:
        raise NotImplementedError("tilekit.torch.ctc_loss has no second derivative")


def _scaled(gradient: Tensor, factors: Tensor) -> Tensor:
    """Padding and the items of `zero_infinity` keep their zeros, even if a factor is infinite or NaN."""
    return (gradient * factors).masked_fill_(gradient == 0, 0)


def _backward(ctx: Any, upstream: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if upstream is None:
        return (None,) * 9
    scores, targets, *rest = ctx.saved_tensors
    if ctx.spare:
        gradient = ctx.spare.pop()
    elif len(rest) == 3:
        gradient = rest[2]
    else:
        lengths = rest or [torch.tensor(each, dtype=torch.int64, device="cpu") for each in ctx.lengths]
        gradient = _loss_and_gradient(scores.detach(), targets, *lengths, *ctx.options, True)[1]
    factors = upstream.float().reshape(-1, 1)
    if torch.is_grad_enabled():
        gradient = _scaled(_LastDerivative.apply(gradient, scores), factors)
    elif not ctx.is_eager:
        gradient = _scaled(gradient, factors)
    elif not bool((factors == 1).all()):
        gradient = gradient.mul_(factors) if math.isfinite(factors.sum()) else _scaled(gradient, factors)
    return gradient.to(ctx.dtype), *(None,) * 8


_loss_and_gradient = define("ctc_loss", _kernel, _fake, _remember, _backward)


@_threads.fork_safe
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    from_logits: bool = False,
) -> Tensor:
    """`torch.nn.functional.ctc_loss`, of `[frames, batch, classes]` or `[frames, classes]` log-probabilities.

    With `from_logits=True`, `log_probs` holds logits and the softmax is part of the loss, which is much faster
    than a `log_softmax` of its own. The loss of 16-bit scores is float32.

    The gradient is PyTorch's: the probabilities minus their posteriors. For log-probabilities that is the true
    gradient only once it has passed back through a `log_softmax`. A label that is the blank is an error.
    """
    _arguments.check_floats(log_probs, "log_probs")
    _arguments.check_tensor(targets, "targets")
    _arguments.check_flag(zero_infinity, "zero_infinity")
    _arguments.check_flag(from_logits, "from_logits")
    if log_probs.ndim not in (2, 3):
        expected = "[frames, batch, classes] or [frames, classes]"
        raise ValueError(f"log_probs has shape {list(log_probs.shape)}, expected {expected}")
    if reduction not in ("none", "mean", "sum", "elementwise_mean"):
        raise ValueError(f"reduction is {reduction!r}, expected 'none', 'mean' or 'sum'")
    is_batched = log_probs.ndim == 3
    loss: Tensor = _loss_and_gradient(
        log_probs if is_batched else log_probs.unsqueeze(1),
        # PyTorch takes floats too, and `torch.Tensor(labels)` makes them.
        targets.long() if targets.is_floating_point() or targets.dtype == torch.bool else targets,
        _arguments.lengths(input_lengths, "input_lengths"),
        _arguments.lengths(target_lengths, "target_lengths"),
        _arguments.whole(blank, "blank", 0),
        "mean" if reduction == "elementwise_mean" else reduction,
        zero_infinity,
        from_logits,
        log_probs.requires_grad and torch.is_grad_enabled(),
    )[0]
    return loss if is_batched else loss.squeeze(0)


class CTCLoss(torch.nn.CTCLoss):
    """`torch.nn.CTCLoss`, with the keyword `from_logits` of `ctc_loss`."""

    def __init__(
        self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False, *, from_logits: bool = False
    ) -> None:
        super().__init__(blank, reduction, zero_infinity)
        self.from_logits = from_logits

    def forward(self, log_probs: Tensor, targets: Tensor, input_lengths: Lengths, target_lengths: Lengths) -> Tensor:
        """Calls `ctc_loss` with this module's options."""
        options = self.blank, self.reduction, self.zero_infinity
        return ctc_loss(log_probs, targets, input_lengths, target_lengths, *options, from_logits=self.from_logits)
