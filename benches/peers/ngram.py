"""Loading a generated ARPA model of ten million n-grams, against KenLM's probing tables."""

import argparse
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import report
from arpa_generator import write_model

EXAMPLE = report.ROOT / "target" / "release" / "examples" / "ngram"

KENLM = """
import sys, time, kenlm
start = time.perf_counter()
model = kenlm.Model(sys.argv[1])
print(f"loaded in {time.perf_counter() - start} s")
for sentence in sys.argv[2:]:
    print(model.score(sentence))
"""

# A child's peak memory starts from its parent's, so a small process stands between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    scores: list[float]


def load(command: list[str], model: Path, sentences: list[str]) -> Run:
    """Loads `model` in a process of its own."""
    arguments = [sys.executable, "-c", PEAK_MEMORY, *command, str(model), *sentences]
    first, *scores, peak = subprocess.run(arguments, check=True, capture_output=True, text=True).stdout.splitlines()
    return Run(float(first.split()[-2]), int(peak), [float(line.split()[0]) for line in scores])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=3_820_000, help="the length of the text that is counted")
    parser.add_argument("--runs", type=int, default=2)
    arguments = parser.parse_args()
    build = ["cargo", "build", "--release", "--no-default-features", "--features=ngram", "--example=ngram"]
    subprocess.run(build, cwd=report.ROOT, check=True)

    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.arpa"
        for order, tokens in [
            ("sorted", arguments.tokens // 10),
            ("sorted", arguments.tokens),
            ("shuffled", arguments.tokens),
        ]:
            count, sentences = write_model(path, tokens, shuffled=order == "shuffled")
            commands = [[str(EXAMPLE)], [sys.executable, "-c", KENLM]]
            turns = [[load(command, path, sentences) for command in commands] for _ in range(arguments.runs)]
            ours, kenlm = (min(runs) for runs in zip(*turns, strict=True))
            assert len(ours.scores) == len(sentences)
            for found, expected in zip(ours.scores, kenlm.scores, strict=True):
                assert math.isclose(found, expected, abs_tol=1e-4), (found, expected)
            times = [ours.seconds, kenlm.seconds, kenlm.seconds / ours.seconds]
            rows.append([count, order, *times, ours.peak_bytes / count, kenlm.peak_bytes / count])
    header = ["N-grams", "Lines", "tilekit, s", "KenLM, s", "Speed-up", "Peak bytes an n-gram", "KenLM's"]
    report.table("Loading a 4-gram ARPA file", header, rows)


if __name__ == "__main__":
    main()
