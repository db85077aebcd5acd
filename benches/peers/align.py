"""Alignment of imperfect transcripts, against torchaudio with star tokens and ctc-segmentation.

The speech clips are joined into one recording. The truth for a sentence is its clip aligned alone.
The arguments choose among `errors`, `long` and `subwords`; the default is all.
`--ours` leaves out the peers.
"""

import json
import math
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import report

FRAME_SECONDS = 0.02
TOLERANCE_SECONDS = 0.5
ROUNDS = 3
# What torchaudio's star scores below a frame's best class. With its tutorial's 0, it eats words.
STAR_COST = 2.0
CHANGED = (2, 9, 15, 21, 28)
UNSPOKEN = (
    "The harbour master locked the gate before the storm came in.",
    "Nobody in the village remembered who had planted the orchard.",
    "She counted the coins twice and put them back in the drawer.",
    "A narrow path leads from the chapel down to the river.",
    "We were told to wait outside until the bell rang.",
)
DIGITS = {"fourteen fifty five": "1455", "forty two": "42", "fifteenth": "15th", "ten": "10", "eight": "8"}
DIGITS |= {"seven": "7", "four": "4"}

Span = tuple[int, int] | None


@dataclass(frozen=True)
class Line:
    text: str
    truth: Span


def align(scores: Path, vocabulary: Path, text: str, *flags: object) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        file.write(text)
        file.flush()
        return report.tilekit("align", scores, "--vocab", vocabulary, "--text-file", file.name, *flags)


def join_clips(speech: Path, kind: str) -> tuple[np.ndarray, list[Line]]:
    clips: list[np.ndarray] = []
    lines = []
    for part in ("dev", "test"):
        for row in (speech / part / "transcripts.tsv").read_text().splitlines():
            name, text = row.split("\t")
            path, offset = speech / part / kind / f"{name}.npy", sum(map(len, clips))
            (alone,) = align(path, speech / "vocab.json", text)["segments"]
            lines.append(Line(text.capitalize() + ".", (offset + alone["start"], offset + alone["end"])))
            clips.append(np.load(path).astype(np.float32))
    return np.concatenate(clips), lines


def with_digits(text: str) -> str:
    return re.sub(rf"\b({'|'.join(DIGITS)})\b", lambda match: DIGITS[match[0].lower()], text, flags=re.I)


def transcripts(lines: list[Line]) -> dict[str, list[Line]]:
    unspoken = {index: Line(text, None) for index, text in zip(CHANGED, UNSPOKEN, strict=True)}
    added = [line for index, spoken in enumerate(lines) for line in (unspoken.get(index), spoken) if line]
    names = ("ANNA", "Dr. Okafor", "Speaker 2")
    return {
        "exact": lines,
        "five missing": [line for index, line in enumerate(lines) if index not in CHANGED],
        "an excerpt of three": lines[18:21],
        "five unspoken added": added,
        "five replaced": [unspoken.get(index, line) for index, line in enumerate(lines)],
        "numbers as digits": [replace(line, text=with_digits(line.text)) for line in lines],
        "speaker labels": [replace(line, text=f"{names[i % 3]}: {line.text}") for i, line in enumerate(lines)],
        "a preamble": lines[6:],
    }


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def with_torchaudio(scores: np.ndarray, ids: dict[str, int], texts: list[str]) -> list[Span]:
    """A star stands before, between and after the sentences, and for each number."""
    import torch
    import torchaudio.functional

    torch.set_num_threads(1)
    star, labels, firsts, lasts = scores.shape[1], [scores.shape[1]], [], []
    for text in texts:
        letters = "|".join(re.sub(r"\w*\d\w*", "*", text.upper()).split())
        firsts.append(len(labels))
        labels += [star if letter == "*" else ids[letter] for letter in letters if letter == "*" or letter in ids]
        lasts.append(len(labels) - 1)
        labels.append(star)
    emissions = torch.from_numpy(np.hstack([scores, scores.max(1, keepdims=True) - STAR_COST]))
    path, path_scores = torchaudio.functional.forced_align(emissions[None], torch.tensor([labels], dtype=torch.int32))
    spans = torchaudio.functional.merge_tokens(path[0], path_scores[0])
    return [(spans[first].start, spans[last].end) for first, last in zip(firsts, lasts, strict=True)]


def with_ctc_segmentation(scores: np.ndarray, ids: dict[str, int], texts: list[str]) -> list[Span]:
    """A sentence runs from its first letter to its last. The package's own segments add margins."""
    import ctc_segmentation as peer

    config = peer.CtcSegmentationParameters(
        char_list=sorted(ids, key=ids.__getitem__), index_duration=1.0, blank_transition_cost_zero=True
    )
    tokens = [np.array([ids[letter] for letter in "|".join(text.upper().split()) if letter in ids]) for text in texts]
    truth, starts = peer.prepare_token_list(config, tokens)
    frames, _, _ = peer.ctc_segmentation(config, scores, truth)
    return [
        (round(frames[start + 1]), round(frames[end - 1]) + 1) for start, end in zip(starts, starts[1:], strict=False)
    ]


PEERS = {"torchaudio": with_torchaudio, "ctc-segmentation": with_ctc_segmentation}


def run_peer(name: str, scores: str, vocabulary: str, text: str) -> None:
    """Prints a peer's spans, its time, and how much its process grew."""
    values, ids, texts = np.load(scores), json.loads(Path(vocabulary).read_text()), Path(text).read_text().split("\n")
    PEERS[name](log_softmax(values[:500]), ids, ["a"])
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    spans = PEERS[name](log_softmax(values), ids, texts)
    seconds, grown = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(json.dumps({"spans": spans, "seconds": seconds, "mebibytes": grown / 1024}))


@dataclass
class Outcome:
    spans: list[Span]
    seconds: float
    mebibytes: float


def run(name: str, scores: Path, vocabulary: Path, lines: list[Line], *flags: object) -> Outcome:
    """For tilekit, the memory is the whole process's, with the scores."""
    text = scores.with_suffix(".txt")
    text.write_text("\n".join(line.text for line in lines))
    command = [sys.executable, __file__, "--peer", name, scores, vocabulary, text]
    if name == "tilekit":
        # A child's peak starts at its parent's size, so a small parent measures it.
        command = ["time", "-f", "%M", report.BINARY, "align", scores, "--vocab", vocabulary, "--text-file", text]
        command += ["--json", *flags]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
    result = json.loads(done.stdout)
    if name != "tilekit":
        return Outcome(**result)
    spans = [(each["start"], each["end"]) if each["found"] else None for each in result["segments"]]
    return Outcome(spans, result["seconds"], int(done.stderr.split()[-1]) / 1024)


def verdict(lines: list[Line], outcome: Outcome) -> str:
    """Sentences off by more than the tolerance, the worst error, and unspoken sentences that got times."""
    offsets, false_finds = [], 0
    for line, span in zip(lines, outcome.spans, strict=True):
        if line.truth is None:
            false_finds += span is not None
        else:
            frames = max(abs(a - b) for a, b in zip(line.truth, span, strict=True)) if span else math.inf
            offsets.append(frames * FRAME_SECONDS)
    off = sum(offset > TOLERANCE_SECONDS for offset in offsets)
    has_unspoken = any(line.truth is None for line in lines)
    return f"{off} off, worst {max(offsets):.2f} s" + (f"; {false_finds} false" if has_unspoken else "")


def errors(data: Path, folder: Path, names: list[str]) -> None:
    speech, path, rows = data / "speech", folder / "joined.npy", []
    for kind in ("clean", "noisy"):
        scores, lines = join_clips(speech, kind)
        np.save(path, scores)
        for title, own in transcripts(lines).items():
            outcomes = [run(name, path, speech / "vocab.json", own, "--gaps") for name in names]
            rows.append([f"{title}, {kind}", *(verdict(own, outcome) for outcome in outcomes)])
    report.table(f"Sentences off by more than {TOLERANCE_SECONDS} s", ["transcript", *names], rows)


def long(data: Path, folder: Path, names: list[str]) -> None:
    speech, path, rows = data / "speech", folder / "long.npy", []
    for minutes, kind in ((10, "clean"), (60, "clean"), (60, "noisy")):
        scores, lines = join_clips(speech, kind)
        repeats = math.ceil(minutes * 60 / FRAME_SECONDS / len(scores))
        np.save(path, np.tile(scores, (repeats, 1)))
        jobs = [("exact", "tilekit"), ("exact", "tilekit --gaps"), ("five replaced", "tilekit --gaps")]
        # For an hour, torchaudio's table of choices is larger than most machines' memory.
        jobs += [("exact", name) for name in names[1:] if minutes < 60 or name != "torchaudio"]
        for title, aligner in jobs:
            own = [
                replace(line, truth=line.truth and (line.truth[0] + shift, line.truth[1] + shift))
                for shift in range(0, repeats * len(scores), len(scores))
                for line in transcripts(lines)[title]
            ]
            name, *flags = aligner.split()
            runs = [run(name, path, speech / "vocab.json", own, *flags) for _ in range(ROUNDS)]
            spread = report.spread([outcome.seconds for outcome in runs])
            rows.append(
                [f"{minutes} minutes, {kind}", title, aligner, *spread, runs[0].mebibytes, verdict(own, runs[0])]
            )
    header = ["speech", "transcript", "aligner", "least, s", "median", "mean", "MiB", "sentences"]
    report.table("Long recordings on one thread", header, rows)


def subwords(data: Path, folder: Path, names: list[str]) -> None:
    confidences = []
    for row in (data / "subword" / "transcripts.tsv").read_text().splitlines():
        name, text = row.split("\t")
        words = align(data / "subword" / f"{name}.npy", data / "subword" / "tokens.txt", text)["words"]
        confidences += [word["score"] for word in words]
    report.table("A subword model", ["words", "mean confidence"], [[len(confidences), statistics.mean(confidences)]])


def main() -> None:
    if sys.argv[1:2] == ["--peer"]:
        return run_peer(*sys.argv[2:])
    data = report.data_folder()
    if data is None:
        return print("skipped: TILEKIT_DATA is not set")
    os.environ["OMP_NUM_THREADS"] = "1"
    names = ["tilekit", *(() if "--ours" in sys.argv else PEERS)]
    parts = {"errors": errors, "long": long, "subwords": subwords}
    with tempfile.TemporaryDirectory() as folder:
        for part in [argument for argument in sys.argv[1:] if argument != "--ours"] or parts:
            parts[part](data, Path(folder), names)


if __name__ == "__main__":
    main()
