"""The Python package on NumPy arrays: tiny calls, batched solves, and what it adds to an alignment.

Every allocation is on the clock, and everything runs on one thread.
"""

import os
import statistics
from functools import partial

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import report
import tilekit

SYSTEMS = 10_000


def spread(values: list[float]) -> list[float]:
    return [min(values), statistics.median(values), statistics.mean(values)]


def tiny() -> None:
    rng = np.random.default_rng(0)
    scores, targets = rng.standard_normal((4, 1, 4), np.float32), np.array([[1, 2]])
    frames, labels, a, b = np.array([4]), np.array([2]), rng.standard_normal((3, 3)), rng.standard_normal(3)
    vocabulary = tilekit.Vocabulary(["<pad>", "|", "a", "b"], blank=0)
    heard = np.log(np.eye(4, dtype=np.float32)[[0, 2, 3, 0]] + 1e-3)
    calls = {
        "ctc_loss": lambda: tilekit.ctc_loss(scores, targets, frames, labels),
        "ctc_loss, with the gradient": lambda: tilekit.ctc_loss(scores, targets, frames, labels, gradient=True),
        "align": lambda: tilekit.align(heard, "ab", vocabulary),
        "linalg.solve": lambda: tilekit.linalg.solve(a, b),
        "linalg.inv": lambda: tilekit.linalg.inv(a),
        "linalg.det": lambda: tilekit.linalg.det(a),
    }
    rows = [[name, *spread([1e6 * time for time in report.times(call)])] for name, call in calls.items()]
    report.table("A call on a tiny input", ["Call", "Least, µs", "Median", "Mean"], rows)


def solves() -> None:
    rng, rows = np.random.default_rng(0), []
    for order in range(3, 13):
        a, b = rng.standard_normal((SYSTEMS, order, order)), rng.standard_normal((SYSTEMS, order, 1))
        np.testing.assert_allclose(tilekit.linalg.solve(a, b), np.linalg.solve(a, b), rtol=1e-6, atol=1e-7)
        ours, peer = (report.fastest(partial(module.linalg.solve, a, b)) for module in (tilekit, np))
        rows.append([order, 1e3 * ours, 1e3 * peer, peer / ours])
    report.table(f"{SYSTEMS} systems in f64", ["n", "ours, ms", "NumPy, ms", "× NumPy"], rows)
    report.table("Over those orders", ["Least", "Median", "Mean"], [spread([row[-1] for row in rows])])


def main() -> None:
    tiny()
    solves()


if __name__ == "__main__":
    main()
