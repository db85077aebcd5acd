"""ResNet-18 and MobileNetV2 at a batch of one, whole, against PyTorch and onnxruntime."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import report
import torch
from conv_peers import keep_freed_memory, session
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file
from torch.nn import functional

# The seconds for which each library repeats a network, in each round.
BUDGET = 0.5


@dataclass(frozen=True)
class Step:
    """It reads one of three buffers, or the image, and writes or adds to another."""

    kind: str
    source: int | None
    target: int
    name: str = ""
    stride: int = 1
    groups: int = 1
    activation: str = ""
    accumulates: bool = False


@dataclass
class Network:
    steps: list[Step] = field(default_factory=list)
    tensors: dict[str, np.ndarray] = field(default_factory=dict)

    def convolve(self, source: int | None, target: int, filters: tuple[np.ndarray, np.ndarray], **more: Any) -> None:
        name = f"layer{len(self.steps)}"
        self.steps.append(Step("convolution", source, target, name, **more))
        for key, values in zip(["weight", "bias"], filters, strict=True):
            self.tensors[f"{name}.{key}"] = np.ascontiguousarray(values, np.float32)


def resnet18() -> Network:
    """The trained weights, with each batch normalisation folded into its convolution."""
    trained = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))

    def folded(convolution: str, norm: str) -> tuple[np.ndarray, np.ndarray]:
        scale = trained[f"{norm}.weight"] / np.sqrt(trained[f"{norm}.running_var"] + 1e-5)
        bias = trained[f"{norm}.bias"] - scale * trained[f"{norm}.running_mean"]
        return trained[f"{convolution}.weight"] * scale[:, None, None, None], bias

    network, at = Network(), 0
    network.convolve(None, 2, folded("conv1", "bn1"), stride=2, activation="relu")
    network.steps.append(Step("max-pool", 2, at))
    for block in [f"layer{stage}.{index}." for stage in range(1, 5) for index in range(2)]:
        stride = 2 if f"{block}downsample.0.weight" in trained else 1
        network.convolve(at, 2, folded(block + "conv1", block + "bn1"), stride=stride, activation="relu")
        if stride > 1:
            network.convolve(at, 1 - at, folded(block + "downsample.0", block + "downsample.1"), stride=stride)
            at = 1 - at
        network.convolve(2, at, folded(block + "conv2", block + "bn2"), activation="relu", accumulates=True)
    network.steps.append(Step("mean", at, 2))
    network.convolve(2, 0, (trained["fc.weight"][:, :, None, None], trained["fc.bias"]))
    return network


def mobilenet2() -> Network:
    """Random weights, of a size that keeps the activations in range."""
    rng = np.random.default_rng(0)

    def random(outs: int, ins: int, kernel: int = 1) -> tuple[np.ndarray, np.ndarray]:
        return rng.normal(0, (1.4 / ins) ** 0.5 / kernel, (outs, ins, kernel, kernel)), rng.normal(0, 0.1, outs)

    network, channels = Network(), 32
    network.convolve(None, 0, random(channels, 3, 3), stride=2, activation="relu6")
    stages = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]
    for expansion, outs, blocks, first_stride in stages:
        for stride in [first_stride] + [1] * (blocks - 1):
            wide = expansion * channels
            if expansion > 1:
                network.convolve(0, 1, random(wide, channels), activation="relu6")
            network.convolve(int(expansion > 1), 2, random(wide, 1, 3), stride=stride, groups=wide, activation="relu6")
            network.convolve(2, 0, random(outs, wide), accumulates=stride == 1 and outs == channels)
            channels = outs
    network.convolve(0, 1, random(1280, channels), activation="relu6")
    network.steps.append(Step("mean", 1, 2))
    network.convolve(2, 0, random(1000, 1280))
    return network


def pytorch(network: Network, image: np.ndarray) -> Callable[[], Any]:
    def last(values: np.ndarray) -> torch.Tensor:
        tensor = torch.from_numpy(values)
        return tensor.contiguous(memory_format=torch.channels_last) if values.ndim == 4 else tensor

    tensors = {name: last(values) for name, values in network.tensors.items()}

    def run() -> Any:
        buffers: dict[int | None, torch.Tensor] = {None: last(image)}
        for step in network.steps:
            x = buffers[step.source]
            if step.kind == "convolution":
                weight, bias = tensors[f"{step.name}.weight"], tensors[f"{step.name}.bias"]
                x = torch.conv2d(x, weight, bias, step.stride, weight.shape[2] // 2, 1, step.groups)
                x = x.add_(buffers[step.target]) if step.accumulates else x
                x = x.clamp_(0, 6 if step.activation == "relu6" else None) if step.activation else x
            else:
                x = functional.max_pool2d(x, 3, 2, 1) if step.kind == "max-pool" else x.mean((2, 3), keepdim=True)
            buffers[step.target] = x
        return x.numpy()

    return run


def runtime(network: Network, image: np.ndarray, threads: int) -> Callable[[], Any]:
    nodes: list[Any] = []

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(onnx.helper.make_node(kind, inputs, [f"value{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    buffers: dict[int | None, str] = {None: "x"}
    for step in network.steps:
        x = buffers[step.source]
        if step.kind == "max-pool":
            x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        elif step.kind == "mean":
            x = node("GlobalAveragePool", x)
        else:
            weight, bias = f"{step.name}.weight", f"{step.name}.bias"
            pads = [network.tensors[weight].shape[2] // 2] * 4
            x = node("Conv", x, weight, bias, strides=[step.stride] * 2, pads=pads, group=step.groups)
            x = node("Add", x, buffers[step.target]) if step.accumulates else x
            if step.activation:
                x = node("Relu", x) if step.activation == "relu" else node("Clip", x, "zero", "six")
        buffers[step.target] = x
    nodes[-1].output[0] = "y"
    clips = any(step.activation == "relu6" for step in network.steps)
    bounds = {"zero": np.array(0, np.float32), "six": np.array(6, np.float32)} if clips else {}
    return session(nodes, network.tensors | bounds, image, threads)


def executable(bench: str) -> str:
    """Builds one of the benchmarks in Rust."""
    command = ["cargo", "bench", "-p", "tilekit-benches", "--no-default-features", "--features", "conv"]
    command += ["--bench", bench, "--no-run", "--message-format", "json"]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, cwd=report.ROOT).stdout.splitlines()
    return str([path for line in lines if (path := json.loads(line).get("executable"))][-1])


def laps(call: Callable[[], Any]) -> list[float]:
    times = [time.perf_counter()]
    while times[-1] < times[0] + BUDGET:
        call()
        times.append(time.perf_counter())
    return list(np.diff(times))


def compare(file: Path, network: Network, ours: Callable[[Path, int], Any], threads: int, rounds: int) -> list[object]:
    torch.set_num_threads(threads)
    image = np.random.default_rng(1).standard_normal((1, 3, 224, 224), np.float32)
    peers = [runtime(network, image, threads), pytorch(network, image)]
    logits = np.ascontiguousarray(peers[1]())
    if not np.abs(peers[0]() - logits).max() <= 1e-4 * np.abs(logits).max():
        raise SystemExit("onnxruntime's logits differ from PyTorch's")
    steps = json.dumps([asdict(step) for step in network.steps])
    save_file(network.tensors | {"image": image, "logits": logits}, file, {"steps": steps})
    times: list[list[float]] = [[], [], []]
    for _ in range(rounds):
        # PyTorch's threads go on spinning for a while.
        time.sleep(0.1)
        result = ours(file, threads)
        for listed, seconds in zip(times, [result["seconds"], *map(laps, peers)], strict=True):
            listed += seconds
    least, medians = [min(listed) for listed in times], [statistics.median(listed) for listed in times]
    ratios = [least[1] / least[0], medians[1] / medians[0]]
    return [threads, *(1e3 * seconds for seconds in least), *ratios, f"{result['error']:.1e}"]


def tilekit(program: str, file: Path, threads: int) -> Any:
    return json.loads(subprocess.run([program, file, str(threads)], check=True, stdout=subprocess.PIPE).stdout)


def overheads(rounds: int) -> None:
    """What a small layer pays besides its arithmetic."""
    torch.set_num_threads(1)
    program = executable("conv_overheads")
    operands = [torch.randn(shape) for shape in [(1, 1, 28, 28), (8, 1, 3, 3), 8]]
    times = []
    for _ in range(rounds):
        own = json.loads(subprocess.run([program], check=True, stdout=subprocess.PIPE).stdout)
        times.append(own | {"PyTorch": report.fastest(lambda: torch.conv2d(*operands, 1, 1), 0.05)})
    names = {
        "run": "A run of a 1×1 layer on one number",
        "padded run": "The same for a padded 3×3 layer",
        "planning": "Planning a 3×3×3 layer, at worst",
        "one call": "The one-call form on 1→8, 3×3, 28×28",
        "PyTorch": "PyTorch on the same",
    }
    rows = [[name, 1e6 * min(seconds[key] for seconds in times)] for key, name in names.items()]
    report.table("Overheads", ["Work", "µs"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="alternations with the peers")
    arguments = parser.parse_args()
    keep_freed_memory()
    ours = partial(tilekit, executable("networks"))
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            [name, *compare(Path(folder) / "network", network, ours, threads, arguments.rounds)]
            for name, network in [("ResNet-18", resnet18()), ("MobileNetV2", mobilenet2())]
            for threads in arguments.threads
        ]
    header = ["Network", "Threads", "tilekit, ms", "onnxruntime, ms", "PyTorch, ms"]
    report.table("Whole networks", [*header, "× onnxruntime", "× onnxruntime, medians", "Error of the logits"], rows)
    overheads(arguments.rounds)


if __name__ == "__main__":
    main()
