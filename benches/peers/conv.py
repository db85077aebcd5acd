"""Convolution against PyTorch (oneDNN) and onnxruntime, on the same tensors and threads."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import report
import torch
from conv_peers import BOUND, PASSES, Layer, check, keep_freed_memory, ours, pytorch, runtime

LIMIT = 4 << 20

LAYERS = [
    Layer("3×3, 64→64, 56×56", 8, 64, 64, (56, 56), 3, padding=1),
    Layer("3×3, 256→256, 14×14", 8, 256, 256, (14, 14), 3, padding=1),
    Layer("1×1, 256→64, 56×56", 8, 256, 64, (56, 56), 1),
    Layer("7×7 stride 2, 3→64, 224×224", 8, 3, 64, (224, 224), 7, stride=2, padding=3),
    Layer("depthwise 3×3, 144, 56×56", 8, 144, 144, (56, 56), 3, padding=1, groups=144),
    Layer("1-D k3 stride 2, 512→512, 3199", 1, 512, 512, (3199,), 3, stride=2),
    Layer("1-D depthwise k31, 256, 400", 8, 256, 256, (400,), 31, padding=15, groups=256),
]


def compare(folder: Path, layers: list[Layer], threads: int, rounds: int) -> None:
    torch.set_num_threads(threads)
    single, half = folder / "f32", folder / "f16"
    rows, ratios = [], []
    for layer in layers:
        tensors = layer.save(single)
        layer.save(half, np.float16)
        for last, name in [(last, name) for last in (False, True) for name in PASSES]:
            peers = [pytorch(layer, tensors, name, last)]
            peers += [runtime(layer, tensors, threads)] if name == "forward" else []
            expected = [peer() for peer in peers]
            variants = [(single, BOUND, []), (single, BOUND, ["--memory-limit", LIMIT])]
            variants += [(half, BOUND + 2**-11, [])]
            repeat = 5 if layer.gigaflops > 1 else 20
            times = []
            for _ in range(rounds):
                own = []
                for file, bound, more in variants:
                    own.append(ours(file, name, last, threads, repeat, *more))
                    for result in expected:
                        check(folder, name, result, bound)
                times.append(own + [report.fastest(peer, 0, repeat) for peer in peers])
            f32, limited, f16, *others = (layer.gigaflops / min(t) for t in zip(*times, strict=True))
            ratios.append(f32 / max(others))
            rates = [f32, *[*others, ""][:2], ratios[-1], f16 / f32, limited / f32]
            rows.append([layer.name, "last" if last else "first", name, *rates])
    header = ["Layer", "Channels", "Pass", "tilekit", "PyTorch", "onnxruntime"]
    title = f"Convolution in GFLOP/s, threads: {threads}"
    report.table(title, [*header, "× best peer", "f16 / f32", "4 MiB / free"], rows)
    print(f"\nGeometric mean {report.geometric_mean(ratios):.2f}×, least {min(ratios):.2f}×")
    if threads == 1 and layers == LAYERS:
        report.headline("Convolution", "PyTorch or onnxruntime", ratios)


def growth(folder: Path) -> None:
    """Ten times each axis should cost ten times the time, and hardly more scratch."""
    base = Layer("base", 2, 48, 48, (28, 28), 3, padding=1)
    line = Layer("1-D base", 2, 48, 48, (2000,), 5, padding=2)
    cases = [
        (base, replace(base, name="batch", batch=20)),
        (base, replace(base, name="input channels", ins=480)),
        (base, replace(base, name="output channels", outs=480)),
        (base, replace(base, name="groups", ins=480, outs=480, groups=10)),
        (base, replace(base, name="height", field=(280, 28))),
        (base, replace(base, name="width", field=(28, 280))),
        (line, replace(line, name="kernel", kernel=50, padding=25)),
    ]

    def measure(layer: Layer) -> list[tuple[float, int]]:
        layer.save(folder / "f32")
        flags = ["conv", folder / "f32", "--out", folder / "out", "--repeat", 15, "--pass"]
        results = [report.tilekit(*flags, name) for name in PASSES]
        return [(result["seconds"], result["scratch_bytes"]) for result in results]

    rows = []
    for small, large in cases:
        pairs = zip(measure(small), measure(large), strict=True)
        rows.append([large.name, *(f"{b[0] / a[0]:.1f}× ({b[1] >> 10} KiB)" for a, b in pairs)])
    report.table("Time (and scratch) at ten times the size", ["Axis", *PASSES], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="*", default=[1, 2])
    parser.add_argument("--layers", type=int, nargs="+", help="rows of the table, from 0")
    parser.add_argument("--rounds", type=int, default=3, help="alternations with the peers")
    parser.add_argument("--growth", action="store_true", help="measure growth too")
    arguments = parser.parse_args()
    keep_freed_memory()
    layers = [LAYERS[index] for index in arguments.layers or range(len(LAYERS))]
    with tempfile.TemporaryDirectory() as folder:
        for threads in arguments.threads:
            compare(Path(folder), layers, threads, arguments.rounds)
        if arguments.growth:
            growth(Path(folder))


if __name__ == "__main__":
    main()
