"""N-gram models: loading and scoring against KenLM, and decoding with each kind of model.

Part `binaries` needs KenLM's build_binary on PATH, and part `decoding` needs TILEKIT_DATA.
"""

import argparse
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import report
from arpa_generator import write_model

EXAMPLE = report.ROOT / "target" / "release" / "examples" / "ngram"
VARIANTS = ["probing", "trie", "-a 22 trie", "-q 8 -b 8 trie", "-q 8 -b 8 -a 22 trie"]

KENLM = """
import sys, time, kenlm
start = time.perf_counter()
model = kenlm.Model(sys.argv[1])
print(f"loaded in {time.perf_counter() - start} s")
for sentence in sys.argv[2:]:
    print(model.score(sentence))
start = time.perf_counter()
total = sum(map(model.score, sys.argv[2:]))
print(f"scored again in {time.perf_counter() - start} s")
"""

# A child's peak memory starts from its parent's, so a small process stands between.
PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


class Run(NamedTuple):
    loading: float
    scoring: float
    peak_bytes: int
    scores: list[float]


def load(command: list[str], model: Path, sentences: list[str]) -> Run:
    """Loads `model` in a process of its own."""
    arguments = [sys.executable, "-c", PEAK_MEMORY, *command, str(model), *sentences]
    output = subprocess.run(arguments, check=True, capture_output=True, text=True).stdout
    first, *scores, last, peak = output.splitlines()
    loading, scoring = (float(line.split()[-2]) for line in (first, last))
    return Run(loading, scoring, int(peak), [float(line.split()[0]) for line in scores])


def compare(model: Path, sentences: list[str], runs: int) -> tuple[Run, Run]:
    """Our best times and KenLM's, once the scores agree."""
    commands = [[str(EXAMPLE)], [sys.executable, "-c", KENLM]]
    turns = [[load(command, model, sentences) for command in commands] for _ in range(runs)]
    ours, kenlm = (min(own)._replace(scoring=min(run.scoring for run in own)) for own in zip(*turns, strict=True))
    assert len(ours.scores) == len(sentences)
    for found, expected in zip(ours.scores, kenlm.scores, strict=True):
        assert math.isclose(found, expected, abs_tol=1e-4), (found, expected)
    return ours, kenlm


def arpa(folder: Path, tokens: int, runs: int) -> None:
    rows, path = [], folder / "model.arpa"
    for order, length in [("sorted", tokens // 10), ("sorted", tokens), ("shuffled", tokens)]:
        count, sentences = write_model(path, length, shuffled=order == "shuffled")
        ours, kenlm = compare(path, sentences[:100], runs)
        times = [ours.loading, kenlm.loading, kenlm.loading / ours.loading]
        rows.append([count, order, *times, ours.peak_bytes / count, kenlm.peak_bytes / count])
    header = ["N-grams", "Lines", "tilekit, s", "KenLM, s", "Speed-up", "Peak bytes an n-gram", "KenLM's"]
    report.table("Loading a 4-gram ARPA file", header, rows)


def binaries(folder: Path, tokens: int, runs: int) -> None:
    if not shutil.which("build_binary"):
        print("skipped the binaries: build_binary is not on PATH")
        return
    rows, text, binary = [], folder / "model.arpa", folder / "model.bin"
    count, sentences = write_model(text, tokens, shuffled=False)
    words = sum(len(sentence.split()) + 1 for sentence in sentences)
    for variant in VARIANTS:
        subprocess.run(["build_binary", *variant.split(), text, binary], check=True, capture_output=True)
        ours, kenlm = compare(binary, sentences, 5 * runs)
        opening = [1e3 * run.loading for run in (ours, kenlm)]
        scoring = [1e9 * run.scoring / words for run in (ours, kenlm)]
        rows.append([f"`{variant}`", binary.stat().st_size / 1e6, *opening, *scoring, kenlm.scoring / ours.scoring])
    header = ["Variant", "MB", "Opening, ms", "KenLM's", "A word, ns", "KenLM's", "Speed-up"]
    report.table(f"KenLM binaries of {count} n-grams", header, rows)


def decoding(runs: int) -> None:
    data = report.data_folder()
    if not data:
        print("skipped decoding: TILEKIT_DATA is not set")
        return
    speech, subword = data / "speech", data / "subword"
    letters = [*sorted(speech.glob("test/noisy/*.npy")), "--vocab", speech / "vocab.json"]
    letters += ["--transcripts", speech / "test" / "transcripts.tsv"]
    subwords = [*sorted(subword.glob("*.npy")), "--vocab", subword / "tokens.txt"]
    subwords += ["--transcripts", subword / "transcripts.tsv"]
    rows = []
    for name, inputs, models in [
        ("Speech", letters, [speech / "lm.arpa.gz", *sorted(data.glob("lm/*.bin"))]),
        ("Subwords", subwords, sorted(subword.glob("*.arpa.gz"))),
    ]:
        for model in [None, *models]:
            outputs = [report.tilekit("decode", *inputs, *(["--lm", model] if model else [])) for _ in range(5 * runs)]
            times = [1e3 * output["seconds"] for output in outputs]
            errors = outputs[0]["word_errors"]
            rows.append([name, model.name if model else "none", errors, min(times), statistics.median(times)])
    report.table("Decoding with default flags", ["Scores", "Model", "Word errors", "Least ms", "Median ms"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["arpa", "binaries", "decoding"], help="only this one")
    parser.add_argument("--tokens", type=int, default=3_820_000, help="the length of the text that is counted")
    parser.add_argument("--runs", type=int, default=2)
    arguments = parser.parse_args()
    build = ["cargo", "build", "--release", "--no-default-features", "--features=ngram", "--example=ngram"]
    subprocess.run(build, cwd=report.ROOT, check=True)

    with tempfile.TemporaryDirectory() as folder:
        for part in (arpa, binaries):
            if arguments.part in (None, part.__name__):
                part(Path(folder), arguments.tokens, arguments.runs)
    if arguments.part in (None, "decoding"):
        decoding(arguments.runs)


if __name__ == "__main__":
    main()
