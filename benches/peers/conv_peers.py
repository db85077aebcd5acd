"""What the comparisons of convolution share: a layer, and the ways to run it."""

import ctypes
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Layer:
    name: str
    batch: int
    ins: int
    outs: int
    field: tuple[int, ...]
    kernel: int
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    groups: int = 1

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        reach = 2 * self.padding - self.dilation * (self.kernel - 1) - 1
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

    def settings(self) -> tuple[list[int], list[int], list[int]]:
        """The stride, padding and dilation for a peer. Their fast kernels are 2-D, so a line gets a height of one."""
        height, rank = len(self.field) == 1, len(self.field)
        return (
            [1] * height + [self.stride] * rank,
            [0] * height + [self.padding] * rank,
            [1] * height + [self.dilation] * rank,
        )

    def save(self, path: Path, dtype: type = np.float32) -> dict[str, np.ndarray]:
        rng = np.random.default_rng(0)
        tensors: dict[str, np.ndarray] = {
            name: rng.standard_normal(shape, np.float32).astype(np.float16).astype(dtype)
            for name, shape in self.shapes.items()
        }
        save_file(tensors, path, {key: str(getattr(self, key)) for key in ["stride", "padding", "dilation", "groups"]})
        return tensors


def keep_freed_memory() -> None:
    """The peers allocate their results and we do not: spare them the page faults of doing so."""
    if sys.platform == "linux":
        mmap_max, trim_threshold = -4, -1
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)


def with_height(values: np.ndarray) -> np.ndarray:
    return values[:, :, None] if values.ndim == 3 else values


def pytorch(layer: Layer, tensors: dict[str, np.ndarray], name: str, last: bool) -> Callable[[], Any]:
    channels_last = torch.channels_last_3d if len(layer.field) == 3 else torch.channels_last
    layout = channels_last if last else torch.contiguous_format
    x, w, dy = (
        torch.from_numpy(with_height(tensors[key])).contiguous(memory_format=layout)
        for key in ["input", "weight", "grad_output"]
    )
    settings = (*layer.settings(), False, [0] * (x.ndim - 2), layer.groups)
    if name == "forward":
        bias = torch.from_numpy(tensors["bias"])
        return lambda: torch.convolution(x, w, bias, *settings)
    wanted = [name == "input-grad", name == "weight-grad", name == "weight-grad"]
    return lambda: torch.ops.aten.convolution_backward(dy, x, w, [layer.outs], *settings, wanted)[wanted.index(True)]


def session(nodes: list[Any], constants: dict[str, np.ndarray], x: np.ndarray, threads: int) -> Callable[[], Any]:
    """Has onnxruntime compute `y` from `x`. It is channels-first, and packs its weights ahead."""
    graph = onnx.helper.make_graph(
        nodes,
        "graph",
        [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
        [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [onnx.numpy_helper.from_array(values, name) for name, values in constants.items()],
    )
    opset = [onnx.helper.make_opsetid("", 17)]
    model = onnx.helper.make_model(graph, opset_imports=opset, ir_version=9)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its threads spin within a run, but must not take a core from whatever is timed next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    loaded = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: loaded.run(None, {"x": x})[0]


def runtime(layer: Layer, tensors: dict[str, np.ndarray], threads: int) -> Callable[[], Any]:
    strides, padding, dilations = layer.settings()
    node = onnx.helper.make_node(
        "Conv", ["x", "w", "b"], ["y"], strides=strides, pads=padding * 2, dilations=dilations, group=layer.groups
    )
    constants = {"w": with_height(tensors["weight"]), "b": tensors["bias"]}
    return session([node], constants, with_height(tensors["input"]), threads)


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
