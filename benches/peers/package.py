"""The Python package on NumPy arrays: tiny calls, batched solves, what it adds to the Rust calls, and pyctcdecode.

Every allocation is on the clock, and everything runs on one thread.
"""

import gzip
import json
import os
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import report
import tilekit
import tilekit.pyctcdecode
from beam_peers import import_pyctcdecode

from beam import distance

SYSTEMS = 10_000


def tiny() -> None:
    rng = np.random.default_rng(0)
    scores, targets = rng.standard_normal((4, 1, 4), np.float32), np.array([[1, 2]])
    frames, labels, a, b = np.array([4]), np.array([2]), rng.standard_normal((3, 3)), rng.standard_normal(3)
    vocabulary = tilekit.Vocabulary(["<pad>", "|", "a", "b"], blank=0)
    heard = np.log(np.eye(4, dtype=np.float32)[[0, 2, 3, 0]] + 1e-3)
    decoder = tilekit.Decoder(vocabulary, beam_width=16)
    calls = {
        "ctc_loss": lambda: tilekit.ctc_loss(scores, targets, frames, labels),
        "ctc_loss, with the gradient": lambda: tilekit.ctc_loss(scores, targets, frames, labels, gradient=True),
        "align": lambda: tilekit.align(heard, "ab", vocabulary),
        "Decoder.decode, width 16": lambda: decoder.decode(heard),
        "linalg.solve": lambda: tilekit.linalg.solve(a, b),
        "linalg.inv": lambda: tilekit.linalg.inv(a),
        "linalg.det": lambda: tilekit.linalg.det(a),
    }
    rows = [[name, *report.spread([1e6 * each for each in report.times(call)])] for name, call in calls.items()]
    report.table("A call on a tiny input", ["Call", "Least, µs", "Median", "Mean"], rows)


def solves() -> None:
    rng, rows = np.random.default_rng(0), []
    for order in range(3, 13):
        a, b = rng.standard_normal((SYSTEMS, order, order)), rng.standard_normal((SYSTEMS, order, 1))
        np.testing.assert_allclose(tilekit.linalg.solve(a, b), np.linalg.solve(a, b), rtol=1e-6, atol=1e-7)
        ours, peer = (report.fastest(partial(module.linalg.solve, a, b)) for module in (tilekit, np))
        rows.append([order, 1e3 * ours, 1e3 * peer, peer / ours])
    report.table(f"{SYSTEMS} systems in f64", ["n", "ours, ms", "NumPy, ms", "× NumPy"], rows)
    report.table("Over those orders", ["Least", "Median", "Mean"], [report.spread([row[-1] for row in rows])])


def clips(speech: Path) -> list[tuple[Path, str]]:
    rows = [(part, row.split("\t")) for part in ("dev", "test") for row in lines(speech / part / "transcripts.tsv")]
    return [(speech / part / kind / f"{name}.npy", text) for kind in ("clean", "noisy") for part, (name, text) in rows]


def lines(path: Path) -> list[str]:
    return path.read_text().splitlines()


def overhead(speech: Path) -> None:
    """The command times only a plan's run. Python's time also has the planning, the text and the results."""
    vocab, model = speech / "vocab.json", speech / "lm.arpa.gz"
    vocabulary, rows = tilekit.Vocabulary(vocab), []
    jobs: dict[str, tuple[list[object], tilekit.Decoder | None]] = {
        "decode, width 16": (["--beam", 16], tilekit.Decoder(vocabulary, beam_width=16)),
        "decode, width 100": ([], tilekit.Decoder(vocabulary)),
        "decode with a model": (["--lm", model], tilekit.Decoder(vocabulary, lm=model)),
        "align": ([], None),
        "align with gaps": (["--gaps"], None),
    }
    for name, (flags, decoder) in jobs.items():
        python, rust = [], []
        for path, text in clips(speech):
            scores, common = np.load(path), [path, "--vocab", vocab, "--repeat", 10, *flags]
            if decoder:
                call, command = partial(decoder.decode, scores), ["decode", *common]
            else:
                call = partial(tilekit.align, scores, text, vocabulary, gaps=bool(flags))
                command = ["align", *common, "--text", text]
            rust.append(report.tilekit(*command)["seconds"])
            python.append(report.fastest(call, 0, 10))
        rows.append(
            [
                name,
                1e3 * sum(python),
                1e3 * sum(rust),
                *report.spread([a / b for a, b in zip(python, rust, strict=True)]),
            ]
        )
    header = ["Job", "Python, ms", "Rust, ms", "Ratio: least", "Median", "Mean"]
    report.table("The 62 speech clips, one after another", header, rows)


def against_pyctcdecode(speech: Path) -> None:
    pyctcdecode = import_pyctcdecode()
    ids, rows = json.loads((speech / "vocab.json").read_text()), []
    with tempfile.TemporaryDirectory() as folder:
        arpa = Path(folder) / "lm.arpa"
        arpa.write_bytes(gzip.decompress((speech / "lm.arpa.gz").read_bytes()))
        for model in (None, str(arpa)):
            for kind in ("clean", "noisy"):
                scores, said = zip(
                    *((np.load(path), text) for path, text in clips(speech) if path.parent.name == kind), strict=True
                )
                rates, seconds = [], []
                for package in (tilekit.pyctcdecode, pyctcdecode):
                    decoder = package.build_ctcdecoder(sorted(ids, key=ids.get), model)
                    start = time.perf_counter()
                    texts = [decoder.decode(logits) for logits in scores]
                    seconds.append(time.perf_counter() - start)
                    errors = sum(distance(a.split(), b.split()) for a, b in zip(said, texts, strict=True))
                    rates.append(100 * errors / len(" ".join(said).split()))
                rows.append(
                    [
                        kind,
                        "3-gram" if model else "none",
                        *rates,
                        *(1e3 * each for each in seconds),
                        seconds[1] / seconds[0],
                    ]
                )
    header = ["Speech", "Model", "Word errors: ours, %", "pyctcdecode, %", "ours, ms", "pyctcdecode, ms", "Speed-up"]
    report.table("With pyctcdecode's defaults", header, rows)


def main() -> None:
    tiny()
    solves()
    if data := report.data_folder():
        overhead(data / "speech")
        against_pyctcdecode(data / "speech")


if __name__ == "__main__":
    main()
