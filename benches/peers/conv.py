"""Convolution against PyTorch (oneDNN) and onnxruntime, on the same tensors and threads."""

import argparse
import ctypes
import math
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import report
import torch
from safetensors.numpy import load_file, save_file

PASSES = ["forward", "input-grad", "weight-grad"]
RESULTS = {"forward": "output", "input-grad": "grad_input", "weight-grad": "grad_weight"}
BOUND = 2e-5
LIMIT = 4 << 20


@dataclass(frozen=True)
class Layer:
    name: str
    batch: int
    ins: int
    outs: int
    field: tuple[int, ...]
    kernel: int
    stride: int = 1
    padded: bool = True
    groups: int = 1

    @property
    def padding(self) -> int:
        return self.kernel // 2 if self.padded else 0

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        reach = 2 * self.padding - self.kernel
        field = [(extent + reach) // self.stride + 1 for extent in self.field]
        return {
            "input": (self.batch, self.ins, *self.field),
            "weight": (self.outs, self.ins // self.groups, *[self.kernel] * len(field)),
            "bias": (self.outs,),
            "grad_output": (self.batch, self.outs, *field),
        }

    @property
    def gigaflops(self) -> float:
        return 2e-9 * math.prod(self.shapes["grad_output"]) * math.prod(self.shapes["weight"][1:])

    def save(self, path: Path, dtype: type = np.float32) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(0)
        tensors: dict[str, np.ndarray] = {
            name: rng.standard_normal(shape, np.float32).astype(np.float16).astype(dtype)
            for name, shape in self.shapes.items()
        }
        settings = {"stride": self.stride, "padding": self.padding, "groups": self.groups}
        save_file(tensors, path, {key: str(value) for key, value in settings.items()})
        return tensors


LAYERS = [
    Layer("3×3, 64→64, 56×56", 8, 64, 64, (56, 56), 3),
    Layer("3×3, 256→256, 14×14", 8, 256, 256, (14, 14), 3),
    Layer("1×1, 256→64, 56×56", 8, 256, 64, (56, 56), 1),
    Layer("7×7 stride 2, 3→64, 224×224", 8, 3, 64, (224, 224), 7, stride=2),
    Layer("depthwise 3×3, 144, 56×56", 8, 144, 144, (56, 56), 3, groups=144),
    Layer("1-D k3 stride 2, 512→512, 3199", 1, 512, 512, (3199,), 3, stride=2, padded=False),
    Layer("1-D depthwise k31, 256, 400", 8, 256, 256, (400,), 31, groups=256),
]


def keep_freed_memory() -> None:
    """The peers allocate their results and we do not: spare them the page faults of doing so."""
    if sys.platform == "linux":
        mmap_max, trim_threshold = -4, -1
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)


def pytorch(layer: Layer, tensors: dict[str, np.ndarray], name: str, last: bool) -> Callable[[], Any]:
    """PyTorch has channels-last only in two dimensions, so 1-D layers get a height of one."""
    flat = len(layer.field) == 1
    layout = torch.channels_last if last else torch.contiguous_format

    def tensor(key: str) -> torch.Tensor:
        values = torch.from_numpy(tensors[key])
        return (values.unsqueeze(2) if flat else values).contiguous(memory_format=layout)

    x, w, dy = map(tensor, ["input", "weight", "grad_output"])
    stride = [1 if flat else layer.stride, layer.stride]
    padding = [0 if flat else layer.padding, layer.padding]
    if name == "forward":
        bias = torch.from_numpy(tensors["bias"])
        return lambda: torch.conv2d(x, w, bias, stride, padding, 1, layer.groups)
    wanted = [name == "input-grad", name == "weight-grad", name == "weight-grad"]
    settings = ([layer.outs], stride, padding, [1, 1], False, [0, 0], layer.groups, wanted)
    return lambda: torch.ops.aten.convolution_backward(dy, x, w, *settings)[wanted.index(True)]


def runtime(layer: Layer, tensors: dict[str, np.ndarray], threads: int) -> Callable[[], Any]:
    """onnxruntime is channels-first, and packs its weights ahead. Its fast kernels are 2-D."""
    flat = len(layer.field) == 1
    x, w = (tensors[key][:, :, None] if flat else tensors[key] for key in ["input", "weight"])
    padding = [0 if flat else layer.padding, layer.padding]
    strides = [1 if flat else layer.stride, layer.stride]
    node = onnx.helper.make_node("Conv", ["x", "w", "b"], ["y"], strides=strides, pads=padding * 2, group=layer.groups)
    graph = onnx.helper.make_graph(
        [node],
        "conv",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(w, "w"), onnx.numpy_helper.from_array(tensors["bias"], "b")],
    )
    opset = [onnx.helper.make_opsetid("", 17)]
    model = onnx.helper.make_model(graph, opset_imports=opset, ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its threads spin within a run, but must not take a core from whatever is timed next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, {"x": x})[0]


def ours(file: Path, name: str, last: bool, threads: int, repeat: int, *more: object) -> float:
    flags = ["--pass", name, "--threads", threads, "--repeat", repeat, *["--channels-last"] * last]
    result = report.tilekit("conv", file, "--out", file.with_name("out"), *flags, *more)
    return float(result["seconds"])


def check(folder: Path, name: str, expected: Any, bound: float = BOUND) -> None:
    found = load_file(folder / "out")[RESULTS[name]]
    expected = np.asarray(expected).reshape(found.shape)
    error = np.abs(found - expected).max() / np.abs(expected).max()
    if not error <= bound:
        raise SystemExit(f"{name} differs from the peer by {error:.1e} of the largest value")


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
    base = Layer("base", 2, 48, 48, (28, 28), 3)
    line = Layer("1-D base", 2, 48, 48, (2000,), 5)
    cases = [
        (base, replace(base, name="batch", batch=20)),
        (base, replace(base, name="input channels", ins=480)),
        (base, replace(base, name="output channels", outs=480)),
        (base, replace(base, name="groups", ins=480, outs=480, groups=10)),
        (base, replace(base, name="height", field=(280, 28))),
        (base, replace(base, name="width", field=(28, 280))),
        (line, replace(line, name="kernel", kernel=50)),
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
