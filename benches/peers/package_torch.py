"""`tilekit.torch` against PyTorch and torchaudio, called as users call them.

Every allocation is on the clock, and everything runs on one thread. The arguments choose among `loss`, `align`
and `conv`; the default is all.
"""

import multiprocessing
import sys
from collections.abc import Callable
from functools import partial

import report
import tilekit.torch
import torch
import torch.nn.functional as F
from torch import Tensor

from ctc import ALIGNMENTS, SHAPES, random_batch

Shape = tuple[int, int, int, int]

ROUNDS = 3
# The function, the shapes of the input and the weight, and the options.
LAYERS: dict[str, tuple[str, tuple[int, ...], tuple[int, ...], dict[str, int]]] = {
    "3×3, 64 channels, 56×56": ("conv2d", (8, 64, 56, 56), (64, 64, 3, 3), {"padding": 1}),
    "1×1, 256 to 64 channels, 28×28": ("conv2d", (8, 256, 28, 28), (64, 256, 1, 1), {}),
    "7×7 stride 2, 3 to 64 channels, 224×224": ("conv2d", (8, 3, 224, 224), (64, 3, 7, 7), {"stride": 2, "padding": 3}),
    "Depthwise 3×3, 144 channels, 56×56": ("conv2d", (8, 144, 56, 56), (144, 1, 3, 3), {"padding": 1, "groups": 144}),
    "Transposed 4×4 stride 2, 128 to 64 channels, 16×16": (
        "conv_transpose2d",
        (8, 128, 16, 16),
        (128, 64, 4, 4),
        {"stride": 2, "padding": 1},
    ),
    "3×3×3, 16 channels, 32×32×32": ("conv3d", (2, 16, 32, 32, 32), (16, 16, 3, 3, 3), {"padding": 1}),
    "Depthwise 31, 256 channels, 500 frames": ("conv1d", (8, 256, 500), (256, 1, 31), {"padding": 15, "groups": 256}),
    "3, 4 channels, 16 frames": ("conv1d", (1, 4, 16), (4, 4, 3), {}),
}


def race(*calls: Callable[[], object], budget: float = 0.3) -> list[float]:
    """The least seconds of each call. They take turns, so that they share the machine's slow moments."""
    rounds = [[report.fastest(call, budget, least_runs=1) for call in calls] for _ in range(ROUNDS)]
    return [min(times) for times in zip(*rounds, strict=True)]


def summary(name: str, ratios: list[float]) -> list[object]:
    return [name, *report.spread(ratios), report.geometric_mean(ratios)]


def loss_steps(shape: Shape, dtype: torch.dtype = torch.float32) -> list[Callable[[], object]]:
    """Ours from logits, ours as a drop-in, PyTorch's, and the `log_softmax` alone."""
    batch = random_batch(*shape)
    logits = torch.from_numpy(batch.logits).to(dtype)
    rest = [torch.from_numpy(array) for array in (batch.targets, batch.input_lengths, batch.target_lengths)]

    def step(loss_of: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor | None]:
        scores = logits.detach().requires_grad_()
        loss = loss_of(scores)
        loss.backward()
        return loss.detach(), scores.grad

    return [
        lambda: step(lambda scores: tilekit.torch.ctc_loss(scores, *rest, from_logits=True)),
        lambda: step(lambda scores: tilekit.torch.ctc_loss(scores.log_softmax(2), *rest)),
        lambda: step(lambda scores: F.ctc_loss(scores.log_softmax(2), *rest)),
        lambda: logits.detach().requires_grad_().log_softmax(2).backward(logits),
    ]


def time_loss(shape: Shape) -> list[float]:
    torch.set_num_threads(1)
    return race(*loss_steps(shape))


def compare_loss(shape: Shape) -> list[float]:
    expected, tolerance = loss_steps(shape, torch.float64)[2](), 2e-5 / (shape[1] * shape[3])
    for ours in loss_steps(shape)[:2]:
        torch.testing.assert_close(ours(), expected, rtol=1e-5, atol=tolerance, check_dtype=False)
    # In this process, memory that earlier work has freed would spare the calls their page faults.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(time_loss, (shape,))


def loss() -> None:
    rows, fused, drop_in = [], [], []
    for shape in SHAPES:
        seconds = compare_loss(shape)
        fused.append(seconds[2] / seconds[0])
        drop_in.append(seconds[2] / seconds[1])
        rows.append([", ".join(map(str, shape)), *(1e3 * each for each in seconds), fused[-1], drop_in[-1]])
    times = ["From logits, ms", "Drop-in, ms", "PyTorch, ms", "`log_softmax` alone, ms"]
    report.table("CTC loss and backward()", ["T, B, C, L", *times, "From logits, ×", "Drop-in, ×"], rows)
    header = ["× PyTorch", "Least", "Median", "Mean", "Geometric mean"]
    report.table("Over those shapes", header, [summary("From logits", fused), summary("Drop-in", drop_in)])


def align() -> None:
    from torchaudio.functional import forced_align

    rows = []
    for frames, classes, labels in ALIGNMENTS:
        batch = random_batch(frames, 1, classes, labels)
        log_probs = torch.from_numpy(batch.logits).transpose(0, 1).log_softmax(2)
        targets = torch.from_numpy(batch.targets)
        calls = [partial(function, log_probs, targets) for function in (tilekit.torch.forced_align, forced_align)]
        expected = forced_align(log_probs.double(), targets)[1].sum()
        torch.testing.assert_close(calls[0]()[1].double().sum(), expected, rtol=1e-5, atol=1e-3)
        ours, peer = race(*calls, budget=0.1)
        rows.append([frames, classes, labels, 1e3 * ours, 1e3 * peer, peer / ours])
    report.table("forced_align", ["T", "C", "L", "ours, ms", "torchaudio, ms", "× torchaudio"], rows)


def compare_layer(name: str, operands: list[Tensor], options: dict[str, int]) -> list[float]:
    """PyTorch's milliseconds and our speed-up: for the output alone, and with all gradients."""
    functions = [partial(getattr(module, name), **options) for module in (tilekit.torch, F)]
    upstream = torch.randn_like(functions[1](*operands))

    def step(function: Callable[..., Tensor]) -> list[Tensor]:
        leaves = [operand.detach().requires_grad_() for operand in operands]
        output = function(*leaves)
        return [output.detach(), *torch.autograd.grad(output, leaves, upstream)]

    for ours, peer in zip(*map(step, functions), strict=True):
        torch.testing.assert_close(ours, peer, rtol=0, atol=1e-4 * float(peer.abs().max()))
    forward = race(*(partial(function, *operands) for function in functions), budget=0.1)
    training = race(*(partial(step, function) for function in functions), budget=0.1)
    return [1e3 * forward[1], forward[1] / forward[0], 1e3 * training[1], training[1] / training[0]]


def conv() -> None:
    torch.manual_seed(0)
    rows = []
    for title, (name, input_shape, weight_shape, options) in LAYERS.items():
        input, weight = torch.randn(input_shape), torch.randn(weight_shape)
        bias = torch.randn(weight_shape[1 if "transpose" in name else 0])
        rows.append([title, input_shape[0], "first", *compare_layer(name, [input, weight, bias], options)])
        if input.ndim == 4:
            last = [tensor.to(memory_format=torch.channels_last) for tensor in (input, weight)]
            rows.append(["", "", "last", *compare_layer(name, [*last, bias], options)])
    header = ["Layer", "Batch", "Channels", "Output: PyTorch, ms", "ours, ×", "With gradients: PyTorch, ms", "ours, ×"]
    report.table("Convolutions", header, rows)


def main() -> None:
    torch.set_num_threads(1)
    parts = {"loss": loss, "align": align, "conv": conv}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
