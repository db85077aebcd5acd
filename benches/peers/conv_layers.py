"""37 layers of real networks against PyTorch, onnxruntime and ncnn, on one thread."""

import argparse
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
import report
import torch
from conv_peers import PASSES, Layer, check, keep_freed_memory, ours, pytorch, runtime, with_height

# The seconds for which each library repeats each case, in each round.
BUDGET = 0.03
POOL = ncnn.UnlockedPoolAllocator()

LAYERS = [
    Layer("resnet50", 1, 128, 128, (28, 28), 3, padding=1),
    Layer("resnet50", 1, 512, 512, (7, 7), 3, padding=1),
    Layer("resnet50", 1, 256, 256, (28, 28), 3, stride=2, padding=1),
    Layer("resnet50", 1, 64, 256, (56, 56), 1),
    Layer("resnet50", 1, 1024, 256, (14, 14), 1),
    Layer("resnet50", 1, 512, 2048, (7, 7), 1),
    Layer("resnet50", 1, 256, 512, (56, 56), 1, stride=2),
    Layer("resnet50", 1, 1024, 2048, (14, 14), 1, stride=2),
    Layer("mobilenet2", 1, 3, 32, (224, 224), 3, stride=2, padding=1),
    Layer("mobilenet2", 1, 96, 96, (112, 112), 3, stride=2, padding=1, groups=96),
    Layer("mobilenet2", 1, 144, 24, (56, 56), 1),
    Layer("mobilenet2", 1, 960, 960, (7, 7), 3, padding=1, groups=960),
    Layer("mobilenet3", 1, 72, 72, (56, 56), 5, stride=2, padding=2, groups=72),
    Layer("mobilenet3", 1, 120, 120, (28, 28), 5, padding=2, groups=120),
    Layer("convnext", 1, 96, 96, (56, 56), 7, padding=3, groups=96),
    Layer("convnext", 8, 384, 384, (14, 14), 7, padding=3, groups=384),
    Layer("resnext", 1, 128, 128, (56, 56), 3, padding=1, groups=32),
    Layer("resnext", 1, 256, 256, (28, 28), 3, padding=1, groups=32),
    Layer("resnext", 4, 512, 512, (14, 14), 3, padding=1, groups=32),
    Layer("unet", 1, 16, 16, (384, 384), 3, padding=1),
    Layer("unet", 1, 64, 32, (192, 192), 3, padding=1),
    Layer("unet, transposed", 1, 64, 128, (128, 128), 2, stride=2),
    Layer("unet3d", 2, 32, 32, (8, 40, 40), 3, padding=1),
    Layer("vit", 1, 3, 768, (224, 224), 16, stride=16),
    Layer("wav2vec2", 1, 1, 512, (32000,), 10, stride=5),
    Layer("wav2vec2", 1, 768, 768, (149,), 128, padding=64, groups=16),
    Layer("whisper", 1, 80, 512, (3000,), 3, padding=1),
    Layer("conformer", 1, 1, 256, (400, 80), 3, stride=2),
    Layer("conformer", 1, 256, 256, (199, 39), 3, stride=2),
    Layer("hifigan", 1, 128, 128, (4096,), 11, padding=25, dilation=5),
    Layer("hifigan", 1, 32, 32, (32768,), 3, padding=3, dilation=3),
    Layer("hifigan, transposed", 1, 128, 256, (4096,), 16, stride=8, padding=4),
    Layer("hifigan, transposed", 1, 32, 64, (32768,), 4, stride=2, padding=1),
    Layer("hifigan", 1, 32, 1, (32768,), 7, padding=3),
    Layer("depth", 1, 32, 1, (192, 192), 3, padding=1),
    Layer("stream", 1, 256, 256, (46,), 31, groups=256),
    Layer("stream", 1, 256, 256, (10,), 3),
]


def mobile(layer: Layer, tensors: dict[str, np.ndarray], folder: Path) -> Callable[[], Any]:
    """ncnn packs its weights ahead and has Winograd methods. It gets and gives its own blocked layout."""
    stride, padding, dilation = layer.settings()
    weight = with_height(tensors["weight"])
    fields = {0: layer.outs, 5: 1, 6: weight.size} | ({7: layer.groups} if layer.groups > 1 else {})
    for key, values in [(1, weight.shape[2:]), (2, dilation), (3, stride), (4, padding)]:
        fields |= {key + 10 * axis: value for axis, value in enumerate(reversed(values))}
    kind = "Convolution" + "DepthWise" * (layer.groups > 1) + "3D" * (len(layer.field) == 3)
    settings = " ".join(f"{key}={value}" for key, value in fields.items())
    (folder / "param").write_text(f"7767517\n3 3\nInput i 0 1 i\nDropout x 1 1 i x\n{kind} y 1 1 x y {settings}\n")
    (folder / "bin").write_bytes(bytes(4) + weight.tobytes() + tensors["bias"].tobytes())
    net = ncnn.Net()
    # A result from the net's own pool would be copied out of it.
    net.opt.num_threads, net.opt.blob_allocator = 1, POOL
    net.opt.use_bf16_storage = net.opt.use_fp16_storage = net.opt.use_fp16_packed = False
    net.load_param(str(folder / "param"))
    net.load_model(str(folder / "bin"))

    def extract(given: str, value: Any, wanted: str, blocked: bool) -> Any:
        with net.create_extractor() as extractor:
            extractor.input(given, value)
            # The form that returns the result would copy it.
            result = ncnn.Mat()
            extractor.extract(wanted, result, int(blocked))
            return result

    items = [extract("i", ncnn.Mat(item).clone(), "x", True) for item in with_height(tensors["input"])]
    check(folder, "forward", [np.array(extract("x", item, "y", False)) for item in items], 1e-3)
    return lambda: [extract("x", item, "y", True) for item in items]


def race(file: Path, runs: list[tuple[Any, ...]], peers: list[Callable[[], Any]], rounds: int) -> list[float]:
    """The least seconds of each of our `runs`, which are `(pass, last, flags…)`, and then of each peer."""
    times, repeat = [], 3
    for _ in range(rounds):
        theirs = [report.fastest(peer, BUDGET) for peer in peers]
        repeat = max(3, int(BUDGET / min(theirs)))
        times.append([ours(file, name, last, 1, repeat, *flags) for name, last, *flags in runs] + theirs)
    return [min(column) for column in zip(*times, strict=True)]


def summary(name: str, ratios: list[float], floor: float) -> list[object]:
    under = f"{sum(ratio < floor for ratio in ratios)} under {floor}"
    return [name, len(ratios), report.geometric_mean(ratios), statistics.median(ratios), min(ratios), under]


def describe(layer: Layer) -> str:
    shape = "×".join(map(str, layer.shapes["input"]))
    unusual = [(key, getattr(layer, key)) for key in ["stride", "dilation", "groups"] if getattr(layer, key) > 1]
    return f"{layer.name}: {shape} → {layer.outs}, kernel {layer.kernel}" + "".join(f", {k} {v}" for k, v in unusual)


def inference(folder: Path, layers: list[Layer], rounds: int) -> None:
    """The forward pass with packed weights and Winograd allowed, in the faster of our layouts."""
    rows, file = [], folder / "layer"
    ratios: dict[str, list[float]] = {"PyTorch and onnxruntime": [], "those and ncnn": []}
    for layer in layers:
        tensors = layer.save(file)
        runs = [("forward", last, "--winograd", "--reuse-weight") for last in (False, True)]
        peers = [pytorch(layer, tensors, "forward", last) for last in (False, True)] + [runtime(layer, tensors, 1)]
        for name, last, *flags in runs:
            ours(file, str(name), bool(last), 1, 1, *flags)
            check(folder, "forward", peers[0]())
        times = race(file, runs, [*peers, mobile(layer, tensors, folder)], rounds)
        own, others = min(times[:2]), [min(times[2:4]), *times[4:]]
        for listed, best in zip(ratios.values(), [min(others[:2]), min(others)], strict=True):
            listed.append(best / own)
        rows.append([describe(layer), own * 1e6, *(time / own for time in others)])
    report.table("Inference", ["Layer", "tilekit, µs", "× PyTorch", "× onnxruntime", "× ncnn"], rows)
    suits = [(layer.kernel, layer.stride, len(layer.field)) == (3, 1, 2) and min(layer.field) >= 14 for layer in layers]
    rows = []
    for peers_name, listed in ratios.items():
        rows.append(summary(f"All, against {peers_name}", listed, 0.9))
        if chosen := [ratio for ratio, suited in zip(listed, suits, strict=True) if suited]:
            rows.append(summary(f"3×3 at stride 1 from 14×14 up, against {peers_name}", chosen, 0.9))
    report.table("Inference, as a ratio to the best peer", SUMMARY, rows)


def training(folder: Path, layers: list[Layer], rounds: int) -> None:
    """Every pass and layout as direct sums. We pack the weights in every call."""
    rows, file = [], folder / "layer"
    ratios: dict[str, list[float]] = {name: [] for name in PASSES}
    for layer in layers:
        tensors, row = layer.save(file), [describe(layer)]
        forward = runtime(layer, tensors, 1)
        for last in (False, True):
            for name in PASSES:
                peers = [pytorch(layer, tensors, name, last)] + [forward] * (name == "forward")
                own, *others = race(file, [(name, last)], peers, rounds)
                # A peer's long sums in f32 have errors of their own.
                check(folder, name, peers[0](), 1e-4)
                ratios[name].append(min(others) / own)
            row.append(" / ".join(f"{ratios[name][-1]:.2f}" for name in PASSES))
        rows.append(row)
    report.table("Direct sums: forward / input gradient / weight gradient", ["Layer", "First", "Last"], rows)
    every = [ratio for listed in ratios.values() for ratio in listed]
    sums = [summary(name, listed, 0.85) for name, listed in [*ratios.items(), ("all", every)]]
    report.table("Direct sums, as a ratio to the faster of PyTorch and onnxruntime", SUMMARY, sums)


SUMMARY = ["Cases", "Count", "Geometric mean", "Median", "Least", "Slow cases"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["inference", "training"])
    parser.add_argument("--layers", type=int, nargs="+", help="rows of the table, from 0")
    parser.add_argument("--rounds", type=int, default=2, help="alternations with the peers")
    arguments = parser.parse_args()
    keep_freed_memory()
    torch.set_num_threads(1)
    layers = [LAYERS[index] for index in arguments.layers or range(len(LAYERS))]
    with tempfile.TemporaryDirectory() as folder:
        for compare in (inference, training):
            if arguments.only in (None, compare.__name__):
                compare(Path(folder), layers, arguments.rounds)


if __name__ == "__main__":
    main()
