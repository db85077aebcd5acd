"""LU beside faer, nalgebra, OpenBLAS and the MKL inside PyTorch, all called from Rust.

    benches/peers/run lu [single] [threads] [batch] [small] [solve] [tall] [f64]

The Rust program checks each library's results against the input. The first build takes minutes.
"""

import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import report

CRATE = Path(__file__).resolve().parent / "lu"
SMALL = (16, 32, 64, 128)
LARGE = (256, 512, 1024, 2048, 4096)
BATCH = 10_000
OURS = ("tilekit", "tilekit row-major")
PEERS = ("faer", "nalgebra", "OpenBLAS", "PyTorch's MKL")
ALL_PEERS = "faer, nalgebra, OpenBLAS or MKL"


@dataclass(frozen=True)
class Case:
    order: int
    job: str = "factor"
    number: str = "f32"
    batch: int = 1
    rows: int | None = None
    sides: int = 1
    threads: int = 1

    def argument(self) -> str:
        sizes = (self.batch, self.rows or self.order, self.order, self.sides, self.threads)
        return ":".join(map(str, (self.job, self.number, *sizes)))

    def label(self) -> str:
        size = f"{self.rows} × {self.order}" if self.rows else str(self.order)
        return f"{size}, {self.sides} sides" if self.sides > 1 else size


@dataclass(frozen=True)
class Unit:
    name: str
    convert: Callable[[Case, float], float]


RATE = Unit("GFLOP/s", lambda case, seconds: 2 * case.order**3 / 3 / seconds / 1e9)
NANOS = Unit("ns each", lambda _, seconds: seconds * 1e9)
MILLIS = Unit("ms", lambda _, seconds: seconds * 1e3)


def library(package: str, pattern: str) -> Path:
    """A shared library that a Python package ships."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        sys.exit(f"{package} is not installed")
    return next(Path(spec.origin).parents[1].glob(pattern))


def race(cases: Sequence[Case]) -> list[dict[str, float]]:
    """The seconds per matrix of each library, for each case."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", CRATE / "target"))
    command = [
        target / "release" / "lu-peers",
        library("scipy", "scipy.libs/libscipy_openblas*.so"),
        library("torch", "torch/lib/libtorch_cpu.so"),
        *(case.argument() for case in cases),
    ]
    # These would hold OpenBLAS to the kernels of an older CPU.
    environment = {key: value for key, value in os.environ.items() if "OPENBLAS" not in key}
    output = subprocess.check_output(list(map(str, command)), env=environment, text=True)
    return [json.loads(line)["seconds"] for line in output.splitlines()]


def compare(title: str, unit: Unit, cases: Iterable[Case]) -> list[float]:
    """Prints one table, and returns the speed-ups over the fastest peer on the same layout."""
    rows: list[list[object]] = []
    ratios, listed = [], list(cases)
    for case, times in zip(listed, race(listed), strict=True):
        shown = (unit.convert(case, times[name]) if name in times else "" for name in OURS + PEERS)
        ratios.append(min(times[peer] for peer in PEERS if peer in times) / times[OURS[0]])
        rows.append([case.label(), *shown, f"{ratios[-1]:.2f}×"])
    report.table(f"{title}, {unit.name}", ["n", *OURS, *PEERS, "Speed-up"], rows)
    print(f"\nGeometric mean: {report.geometric_mean(ratios):.2f}×", flush=True)
    return ratios


def single() -> None:
    report.headline("LU, n = 16 to 128", ALL_PEERS, compare("f32", RATE, map(Case, SMALL)))
    report.headline("LU, n = 256 to 4096", ALL_PEERS, compare("f32", RATE, map(Case, LARGE)))


def threads() -> None:
    compare("Two threads", RATE, (Case(order, threads=2) for order in LARGE))


def batch() -> None:
    orders = (4, 8, 16, 32)
    pivoted = compare("Batches", NANOS, (Case(order, batch=BATCH) for order in orders))
    report.headline("Batched LU, n = 4 to 32", ALL_PEERS, pivoted)
    unpivoted = (Case(order, "unpivoted", batch=BATCH) for order in orders)
    compare("Batches, ours unpivoted", NANOS, unpivoted)


def small() -> None:
    compare("One small matrix", NANOS, map(Case, (3, 4, 6, 8, 12)))
    for job, number in [("system", "f32"), ("system", "f64"), ("factor", "f32"), ("solve", "f32")]:
        cases = (Case(order, job, number, BATCH) for order in (3, 4, 6, 12))
        compare(f"Batches: {job}, {number}", NANOS, cases)


def solve() -> None:
    one = [Case(order, "solve") for order in (12, 32, 100, 300, 1000)]
    several = [Case(1000, "solve", sides=sides) for sides in (4, 16)]
    compare("Solves from factors", NANOS, one + several)


def tall() -> None:
    for count in (1, 2):
        cases = [Case(64, rows=10_000, threads=count), Case(16, rows=100_000, threads=count)]
        compare(f"Tall matrices, threads: {count}", MILLIS, cases)


def double() -> None:
    for orders in (SMALL, LARGE):
        compare("f64", RATE, (Case(order, number="f64") for order in orders))
    mixed = (Case(order, "mixed", "f64") for order in (2048, 4096))
    compare("Factor and solve, ours in mixed precision", MILLIS, mixed)


PARTS = {
    "single": single,
    "threads": threads,
    "batch": batch,
    "small": small,
    "solve": solve,
    "tall": tall,
    "f64": double,
}


def main() -> None:
    names = sys.argv[1:] or list(PARTS)
    if unknown := set(names) - set(PARTS):
        sys.exit(f"unknown parts {sorted(unknown)}: expected {', '.join(PARTS)}")
    subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=CRATE, check=True)
    for name in names:
        PARTS[name]()


if __name__ == "__main__":
    main()
