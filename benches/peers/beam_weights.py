"""Chooses the default weights and pruning for a language model, on the dev set alone.

The set is small, so each point of the grid is judged by the mean over itself and its neighbours.
It needs TILEKIT_DATA and a release build.
"""

import itertools

import numpy as np
import report

GRID: dict[str, list[float]] = {
    "--alpha": [0.1, 0.2, 0.3, 0.4, 0.5],
    "--beta": [-2, -1.5, -1, -0.5, 0],
    "--unknown": [0, -2, -5],
    "--unknown-per-char": [-0.5, -1, -1.5, -2, -3],
}
LOOSE = ["--min-prob", 1e-4, "--margin", 16]


def errors(*flags: object) -> tuple[int, float]:
    """The word errors on clean and noisy speech together, and the milliseconds."""
    data = report.data_folder()
    assert data, "this needs TILEKIT_DATA"
    speech = data / "speech"
    output = report.tilekit(
        "decode",
        *sorted(speech.glob("dev/*/*.npy")),
        *["--vocab", speech / "vocab.json", "--lm", speech / "lm.arpa.gz"],
        *["--transcripts", speech / "dev" / "transcripts.tsv", *flags],
    )
    return output["word_errors"], 1e3 * output["seconds"]


def main() -> None:
    points = list(itertools.product(*GRID.values()))
    flags = [list(itertools.chain(*zip(GRID, point, strict=True))) for point in points]
    counts = np.reshape([errors(*one, *LOOSE)[0] for one in flags], [*map(len, GRID.values())])
    smooth = counts.astype(float)
    for axis, size in enumerate(counts.shape):
        near = [np.clip(np.arange(size) + step, 0, size - 1) for step in (-1, 0, 0, 1)]
        smooth = np.mean([smooth.take(indices, axis) for indices in near], axis=0)
    order = np.argsort(smooth, axis=None)[:8]
    rows = [[*points[at], counts.flat[at], smooth.flat[at]] for at in order]
    report.table("The best weights", [*GRID, "Errors", "With neighbours"], rows)

    rows = [
        [least, margin, *errors(*flags[order[0]], "--min-prob", least, "--margin", margin)]
        for least in (0, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2)
        for margin in ("inf", 12, 10, 8, 6, 4)
    ]
    report.table("Pruning at those weights", ["--min-prob", "--margin", "Errors", "ms"], rows)


if __name__ == "__main__":
    main()
