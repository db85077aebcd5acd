"""LU beside faer, nalgebra, OpenBLAS and the MKL inside PyTorch, all called from Rust.

    benches/peers/run lu [single] [threads] [batch]

The Rust program checks each library's factors against the input. The first build takes minutes.
"""

import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

import report

CRATE = Path(__file__).resolve().parent / "lu"
SMALL = (16, 32, 64, 128)
LARGE = (256, 512, 1024, 2048, 4096)
OURS = ("tilekit", "tilekit row-major")
PEERS = ("faer", "nalgebra", "OpenBLAS", "PyTorch's MKL")

Times = dict[str, float]


def library(package: str, pattern: str) -> Path:
    """A shared library that a Python package ships."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        sys.exit(f"{package} is not installed")
    return next(Path(spec.origin).parents[1].glob(pattern))


def race(kind: str, orders: Iterable[int], threads: int) -> dict[int, Times]:
    """The seconds per matrix of each library, at each order."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", CRATE / "target"))
    command = [
        target / "release" / "lu-peers",
        library("scipy", "scipy.libs/libscipy_openblas*.so"),
        library("torch", "torch/lib/libtorch_cpu.so"),
        *(f"{kind}:{order}:{threads}" for order in orders),
    ]
    # These would hold OpenBLAS to the kernels of an older CPU.
    environment = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
    output = subprocess.check_output(list(map(str, command)), env=environment, text=True)
    results = map(json.loads, output.splitlines())
    return {int(result["case"].split(":")[1]): result["seconds"] for result in results}


def compare(title: str, kind: str, orders: Iterable[int], threads: int = 1) -> list[float]:
    """Prints one table, and returns the speed-ups over the fastest peer on the same layout."""
    rows: list[list[object]] = []
    ratios = []
    for order, times in race(kind, orders, threads).items():
        shown = {
            name: 2 * order**3 / 3 / seconds / 1e9 if kind == "single" else seconds * 1e9
            for name, seconds in times.items()
        }
        ratios.append(min(times[peer] for peer in PEERS if peer in times) / times[OURS[0]])
        rows.append([order, *(shown.get(name, "") for name in OURS + PEERS), f"{ratios[-1]:.2f}×"])
    report.table(title, ["n", *OURS, *PEERS, "Speed-up"], rows)
    print(f"\nGeometric mean: {report.geometric_mean(ratios):.2f}×", flush=True)
    return ratios


def main() -> None:
    parts = sys.argv[1:] or ["single", "threads", "batch"]
    if unknown := set(parts) - {"single", "threads", "batch"}:
        sys.exit(f"unknown parts {sorted(unknown)}: expected single, threads or batch")
    subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=CRATE, check=True)
    peer = "faer, nalgebra, OpenBLAS or MKL"
    if "single" in parts:
        small = compare("Pivoted, one thread, GFLOP/s", "single", SMALL)
        report.headline("LU, n = 16 to 128", peer, small)
        large = compare("Pivoted, one thread, GFLOP/s", "single", LARGE)
        report.headline("LU, n = 256 to 4096", peer, large)
    if "threads" in parts:
        compare("Pivoted, two threads, GFLOP/s", "single", LARGE, threads=2)
    if "batch" in parts:
        pivoted = compare("10,000 matrices, pivoted, ns each", "batch", (4, 8, 16, 32))
        report.headline("Batched LU, n = 4 to 32", peer, pivoted)
        compare("10,000 matrices, ours unpivoted, ns each", "unpivoted", (4, 8, 16, 32))


if __name__ == "__main__":
    main()
