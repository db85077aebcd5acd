"""What a Rust user would pick instead: candle's convolution and burn's CTC loss, on one thread."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import report
from safetensors.numpy import load_file, save_file

import conv

HERE = Path(__file__).resolve().parent

# Frames, batch, classes and labels.
SHAPES = [(150, 32, 28, 40), (32, 256, 97, 10), (400, 16, 32, 80)]


def peer(name: str, *arguments: object) -> list[float]:
    """Runs one of the Rust peers, building it if need be, and gives the numbers that it prints."""
    command = ["cargo", "run", "--quiet", "--release", "--", *map(str, arguments)]
    one_thread = os.environ | {"RAYON_NUM_THREADS": "1"}
    output = subprocess.run(command, cwd=HERE / name, env=one_thread, check=True, stdout=subprocess.PIPE).stdout
    return [float(number) for number in output.split()]


def candle(folder: Path, rounds: int) -> None:
    rows = []
    file, result = folder / "layer", folder / "result"
    for layer in conv.LAYERS:
        layer.save(file)
        times = []
        for _ in range(rounds):
            theirs, embedded = peer("candle", file, result, layer.stride, layer.padding, layer.groups)
            times.append([conv.ours(file, "forward", False, 1, min(200, 1 + int(0.2 / embedded))), embedded, theirs])
        conv.check(folder, "forward", load_file(result)["output"])
        ours, embedded, theirs = (1e3 * min(column) for column in zip(*times, strict=True))
        rows.append([layer.name, ours, theirs, theirs / ours, embedded / ours])
    header = ["Layer", "tilekit, ms", "candle, ms", "Speed-up", "Embedded ÷ own build's time"]
    report.table("Forward convolution, channels first", header, rows)


def burn(folder: Path) -> None:
    rng, rows = np.random.default_rng(0), []
    for frames, batch, classes, labels in SHAPES:
        tensors = {
            "logits": rng.standard_normal((frames, batch, classes), np.float32),
            "targets": rng.integers(1, classes, (batch, labels), np.int32),
            "input_lengths": np.full(batch, frames, np.int32),
            "target_lengths": np.full(batch, labels, np.int32),
        }
        save_file(tensors, folder / "in", {"blank": "0"})
        for name in ("logits", "targets"):
            tensors[name].tofile(folder / name)
        (theirs,) = peer("burn", folder, frames, batch, classes, labels)
        ours = report.tilekit("ctc-loss", folder / "in", "--out", folder / "out", "--threads", 1, "--repeat", 50)
        # The tolerance is burn's, whose recursion is in f32 logarithms.
        for name, found in load_file(folder / "out").items():
            np.testing.assert_allclose(found.ravel(), np.fromfile(folder / name, np.float32), rtol=1e-4, atol=5e-3)
        rows.append(
            [f"{frames}, {batch}, {classes}, {labels}", 1e3 * ours["seconds"], 1e3 * theirs, theirs / ours["seconds"]]
        )
    report.table("CTC loss and gradient from logits", ["T, B, C, L", "tilekit, ms", "burn, ms", "Speed-up"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="+", choices=["candle", "burn"], default=["candle", "burn"])
    parser.add_argument("--rounds", type=int, default=3, help="alternations with candle")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if "candle" in arguments.peers:
            candle(Path(folder), arguments.rounds)
        if "burn" in arguments.peers:
            burn(Path(folder))


if __name__ == "__main__":
    main()
