"""What the comparisons share: running tilekit, timing a peer, and printing and saving tables."""

import json
import math
import os
import platform
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
RESULTS = Path(__file__).resolve().parent / "results"
BINARY = ROOT / "target" / "release" / "tilekit"


def data_folder() -> Path | None:
    """The outside test sets, if TILEKIT_DATA names them."""
    folder = os.environ.get("TILEKIT_DATA")
    return Path(folder) if folder else None


def tilekit(*arguments: object, binary: Path = BINARY) -> dict[str, Any]:
    """Runs the release binary with --json and returns its object."""
    command = [str(binary), *map(str, arguments), "--json"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    result: dict[str, Any] = json.loads(output)
    return result


def times(call: Callable[[], object], budget: float = 0.5, least_runs: int = 2) -> list[float]:
    """The seconds of each run of `call`, over about `budget` seconds."""
    seconds: list[float] = []
    end = time.perf_counter() + budget
    while len(seconds) < least_runs or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return seconds


def fastest(call: Callable[[], object], budget: float = 0.5, least_runs: int = 2) -> float:
    """The least of those."""
    return min(times(call, budget, least_runs))


def spread(values: Sequence[float]) -> list[float]:
    """The least, the median and the mean."""
    return [min(values), statistics.median(values), statistics.mean(values)]


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    found = [re.search(rf"^{key}\s*: (.*)$", text, re.M) for key in ("model name", "cpu family")]
    return ", family ".join(match[1] for match in found if match) or platform.processor()


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints a Markdown table, with floats to three digits."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return str(value).replace("|", "\\|")

    print(f"\n{title} ({cpu_name()})\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)


def headline(job: str, peer: str, ratios: Iterable[float]) -> None:
    """Saves a job's speed-ups over its fastest peer, one for each case, for the README's chart."""
    RESULTS.mkdir(exist_ok=True)
    record = {"job": job, "peer": peer, "ratios": list(ratios), "cpu": cpu_name()}
    name = re.sub(r"\W+", "-", job.lower())
    (RESULTS / f"{name}.json").write_text(json.dumps(record))
