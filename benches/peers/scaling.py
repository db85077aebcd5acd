"""The gain from more threads, up to the machine's cores, through the Python package."""

import os
from collections.abc import Callable
from functools import partial

import numpy as np
import report
import tilekit

Job = Callable[..., object]


def convolution(shape: tuple[int, ...], filters: int, groups: int) -> Job:
    import tilekit.torch
    import torch

    image = torch.randn(shape).contiguous(memory_format=torch.channels_last)
    weight = torch.randn(filters, shape[1] // groups, 3, 3)

    def run(threads: int) -> object:
        torch.set_num_threads(threads)
        return tilekit.torch.conv2d(image, weight, padding=1, groups=groups)

    return run


def jobs() -> dict[str, Job]:
    rng = np.random.default_rng(0)

    def loss(frames: int, items: int, classes: int, labels: int) -> Job:
        logits = rng.standard_normal((frames, items, classes), np.float32)
        return partial(tilekit.ctc_loss, logits, rng.integers(1, classes, (items, labels)), gradient=True)

    def solve(*shape: int) -> Job:
        return partial(tilekit.linalg.solve, rng.standard_normal(shape), rng.standard_normal(shape[-1]))

    assets = report.ROOT / "cli" / "assets"
    clip = np.tile(np.load(assets / "austen-0880.npy").astype(np.float32), (10, 1))
    return {
        "CTC gradient, 800 × 64 × 32, 200 labels": loss(800, 64, 32, 200),
        "CTC gradient, 400 × 16 × 1024, 80 labels": loss(400, 16, 1024, 80),
        "CTC gradient, 10000 × 1 × 32, 2500 labels": loss(10_000, 1, 32, 2500),
        "Beam search, 64 clips of 30 s": partial(tilekit.Decoder(assets / "vocab.json").decode_batch, [clip] * 64),
        "One f64 system of order 4096": solve(4096, 4096),
        "100,000 f64 systems of order 8": solve(100_000, 8, 8),
        "3×3 convolution, 32 × 128 × 28 × 28": convolution((32, 128, 28, 28), 128, 1),
        "Depthwise, 32 × 144 × 56 × 56": convolution((32, 144, 56, 56), 144, 144),
    }


def main() -> None:
    counts = [count for count in (2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]
    rows = []
    for name, job in jobs().items():
        alone, *shared = (report.fastest(partial(job, threads=count), 1.0, 3) for count in (1, *counts))
        rows.append([name, 1e3 * alone, *(alone / seconds for seconds in shared)])
    report.table("Gain over one thread", ["Job", "One thread, ms", *(f"{count} threads" for count in counts)], rows)


if __name__ == "__main__":
    main()
