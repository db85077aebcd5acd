"""Compares beam search with its peers, on one thread, from log-probabilities.

Arguments choose among the parts: exact16 exact100 pruned synthetic model hotwords subwords lexicon
spellings length growth. The parts on speech need TILEKIT_DATA.
"""

import gzip
import json
import math
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import methodcaller
from pathlib import Path
from typing import Any

import beam_peers as peers
import numpy as np
import report
from beam_peers import Peer, Scores

WORK = tempfile.TemporaryDirectory()
HEADER = ["Work", "Beam", "Ours, µs", "Peer", "Peer, µs", "Ratio", "Texts that differ"]
ERRORS_AND_TIMES = ["dev clean", "dev noisy", "test clean", "test noisy", "Mean", "Clean, µs", "Noisy, µs"]
# Our default weights, in its units.
FLASHLIGHT_WEIGHTS = (0.2 * math.log(10), -1.5)
Row = list[object]


@dataclass
class Corpus:
    """Utterances, saved as log-probabilities, and a label for each class."""

    name: str
    labels: list[str]
    logits: Sequence[Any]
    transcripts: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        folder = Path(tempfile.mkdtemp(dir=WORK.name))
        self.scores = [log_softmax(logits) for logits in self.logits]
        self.files = [folder / f"{item}.npy" for item in range(len(self.scores))]
        for file, scores in zip(self.files, self.scores, strict=True):
            np.save(file, scores)
        self.vocabulary = folder / "vocabulary.json"
        self.vocabulary.write_text(json.dumps(self.labels))
        self.frames = sum(len(scores) for scores in self.scores)

    def ours(self, width: int, *flags: object, repeat: int = 40) -> tuple[float, list[str]]:
        """The microseconds a frame, and the texts."""
        common = ["--vocab", self.vocabulary, "--log-probs", "--beam", width, "--repeat", repeat]
        output = report.tilekit("decode", *self.files, *common, *flags)
        texts = ["".join(best["text"] for best in result["hypotheses"]) for result in output["results"]]
        return output["seconds"] * 1e6 / self.frames, texts

    def theirs(self, peer: Peer) -> tuple[float, list[str]]:
        calls, texts = [peer(scores) for scores in self.scores], list[str]()

        def decode() -> None:
            texts[:] = [call() for call in calls]

        seconds = report.fastest(decode, least_runs=1)
        return seconds * 1e6 / self.frames, [" ".join(text.split()) for text in texts]

    def error_rate(self, texts: list[str]) -> float:
        pairs = zip(self.transcripts, texts, strict=True)
        errors = sum(distance(said.split(), text.split()) for said, text in pairs)
        return 100 * errors / sum(len(said.split()) for said in self.transcripts)


def log_softmax(logits: Any) -> Scores:
    shifted = logits - logits.max(axis=1, keepdims=True)
    scores: Scores = (shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))).astype("f4")
    return scores


def distance(first: Sequence[str], second: Sequence[str]) -> int:
    row = np.arange(len(second) + 1)
    steps, others = row.copy(), np.array(list(second), dtype=str)
    for item in first:
        row[1:], row[0] = np.minimum(row[:-1] + (others != item), row[1:] + 1), row[0] + 1
        row = np.minimum.accumulate(row - steps) + steps
    return int(row[-1])


def speech_folder() -> Path:
    data = report.data_folder()
    assert data, "this part needs TILEKIT_DATA"
    return data / "speech"


def speech(kind: str, sets: Sequence[str] = ("dev", "test")) -> Corpus:
    folder, logits, transcripts = speech_folder(), [], []
    ids = json.loads((folder / "vocab.json").read_text())
    # The peers want one character for each class.
    names = {"<pad>": "_", "<s>": "^", "</s>": "$", "<unk>": "?", "|": " "}
    labels = [names.get(token, token) for token in sorted(ids, key=ids.get)]
    for name in sets:
        for line in (folder / name / "transcripts.tsv").read_text().splitlines():
            clip, transcript = line.split("\t")
            logits.append(np.load(folder / name / kind / f"{clip}.npy"))
            transcripts.append(transcript)
    return Corpus(f"{kind.capitalize()} speech", labels, logits, transcripts)


def synthetic(name: str, frames: int, classes: int, peak: float, masked: float = 0.0) -> Corpus:
    """N(0,1) logits. One class of each frame, the blank in 60% of them, is raised by `peak`."""
    rng = np.random.default_rng(0)
    logits = rng.standard_normal((frames, classes))
    chosen = np.where(rng.random(frames) < 0.6, 0, rng.integers(1, classes, frames))
    logits[rng.random(logits.shape) < masked] = -np.inf
    logits[np.arange(frames), chosen] = peak + rng.standard_normal(frames)
    return Corpus(name, [chr(0x4E00 + index) for index in range(classes)], [logits])


def compare(corpus: Corpus, work: str, width: int, flags: list[object], name: str, peer: Peer) -> Row:
    before, ours = corpus.ours(width, *flags)
    time, theirs = corpus.theirs(peer)
    best = min(before, corpus.ours(width, *flags)[0])
    # The peers break ties, round, and keep prefixes in ways of their own, so a few letters differ.
    pairs = list(zip(ours, theirs, strict=True))
    letters = sum(distance(a, b) for a, b in pairs if a != b) / sum(map(len, ours))
    assert letters < 0.02, f"{name} disagrees on {letters:.1%} of the letters of {corpus.name}"
    differing = f"{sum(a != b for a, b in pairs)} of {len(pairs)}"
    return [f"{corpus.name}, {work}", width, best, name, time, time / best, differing]


def exact(width: int) -> None:
    rows = []
    for corpus in map(speech, ("clean", "noisy")):
        for name, peer in [
            ("fast-ctc-decode", peers.fast_ctc(corpus.labels, width, 0.0)),
            ("flashlight-text", peers.flashlight_text(corpus.labels, width, len(corpus.labels))),
        ]:
            rows.append(compare(corpus, "exact", width, [], name, peer))
    report.table("Exact search, a frame", HEADER, rows)
    ratios = [float(str(row[5])) for row in rows]
    best = map(min, ratios[::2], ratios[1::2])
    report.headline(f"Exact beam search, width {width}", "fast-ctc-decode or flashlight", best)


def pruned() -> None:
    rows, flags = [], list[object](["--min-prob", 0.005])
    for corpus in map(speech, ("clean", "noisy")):
        for width in (16, 100):
            contenders = [("fast-ctc-decode", peers.fast_ctc(corpus.labels, width, 0.005))]
            for name in ("ctc-beam-decoder", "pyctcdecode"):
                decoder = peers.like_pyctcdecode(name, corpus.labels, width)
                contenders.append((name, decoder(token_min_logp=math.log(0.005), beam_prune_logp=-1e9)))
            rows += [compare(corpus, "least 0.005", width, flags, *one) for one in contenders]
    report.table("Pruned search, a frame", HEADER, rows)


def synthetic_inputs() -> None:
    rows, peaky = [], synthetic("Peaky, 1,024 classes", 400, 1024, 10.0)
    for width in (16, 100):
        flashlight = peers.flashlight_text(peaky.labels, width, 8)
        cpp = peers.like_pyctcdecode("ctc-beam-decoder", peaky.labels, width)()
        usual: list[object] = ["--min-prob", math.exp(-5), "--margin", 10]
        rows.append(compare(peaky, "8 classes", width, ["--top-classes", 8], "flashlight-text", flashlight))
        rows.append(compare(peaky, "least e⁻⁵, margin 10", width, usual, "ctc-beam-decoder", cpp))
        rows.append(compare(peaky, "only ours exact", width, [], "flashlight-text", flashlight))
        rows.append(compare(peaky, "only ours exact", width, [], "ctc-beam-decoder", cpp))
    flat = synthetic("Flat, 5 classes", 4000, 5, 0.0)
    for width in (5, 32):
        rows.append(compare(flat, "exact", width, [], "fast-ctc-decode", peers.fast_ctc(flat.labels, width, 0.0)))
    report.table("Synthetic input, a frame", HEADER, rows)


def unpacked_model() -> Path:
    model = Path(WORK.name) / "lm.arpa"
    model.write_bytes(gzip.decompress((speech_folder() / "lm.arpa.gz").read_bytes()))
    return model


def dev_and_test() -> list[Corpus]:
    return [speech(kind, [name]) for name in ("dev", "test") for kind in ("clean", "noisy")]


def errors_and_times(corpora: list[Corpus], decode: Callable[[Corpus], tuple[float, list[str]]]) -> list[float]:
    times, texts = zip(*map(decode, corpora), strict=True)
    rates = list(map(Corpus.error_rate, corpora, texts))
    frames = [corpus.frames for corpus in corpora]
    means = [float(np.average(times[kind::2], weights=frames[kind::2])) for kind in (0, 1)]
    return [*rates, sum(rates) / 4, *means]


def language_model() -> None:
    model = unpacked_model()
    corpora = dev_and_test()

    def row(name: str, decode: Callable[[Corpus], tuple[float, list[str]]]) -> list[Any]:
        return [name, *errors_and_times(corpora, decode)]

    def peer_row(name: str, **weights: float) -> list[Any]:
        peer = peers.like_pyctcdecode(name, corpora[0].labels, 100, model, **weights)()
        return row(f"{name} {weights or 'defaults'}", lambda corpus: corpus.theirs(peer))

    rows = [
        row("ours, greedy", lambda corpus: corpus.ours(1, "--top-classes", 1)),
        row("ours, no model", lambda corpus: corpus.ours(100)),
        row("ours, defaults", lambda corpus: corpus.ours(100, "--lm", model)),
    ]
    for name in ("ctc-beam-decoder", "pyctcdecode"):
        rows += [peer_row(name), peer_row(name, alpha=0.2, beta=-1.5)]
    header = ["Decoder", *ERRORS_AND_TIMES]
    report.table("Word errors in percent and time a frame, beam 100", header, rows)
    ratios = [min(peer[column] for peer in rows[3:]) / rows[2][column] for column in (-2, -1)]
    print(f"\nRatio to the fastest peer: {ratios[0]:.1f} clean, {ratios[1]:.1f} noisy")
    report.headline("Beam search with a language model", "ctc-beam-decoder", ratios)


def save_lexicon(labels: Sequence[str], spellings: dict[str, list[int]]) -> Path:
    file, names = Path(WORK.name) / "lexicon.txt", [label.replace(" ", "|") for label in labels]
    file.write_text("".join(f"{word}\t{' '.join(names[at] for at in ids)}\n" for word, ids in spellings.items()))
    return file


def lexicon() -> None:
    model, corpora, rows = unpacked_model(), dev_and_test(), list[Row]()
    labels = corpora[0].labels
    spellings = {word: [*map(labels.index, f"{word} ")] for word in peers.words_of(model)}
    file = save_lexicon(labels, spellings)
    for width in (16, 100):
        for work, path, weights in [("alone", None, ()), ("with the model", model, FLASHLIGHT_WEIGHTS)]:
            flags = ["--lexicon", file, *(["--lm", path] if path else [])]
            ours = errors_and_times(corpora, methodcaller("ours", width, *flags, repeat=10))
            peer = peers.flashlight_lexicon(labels, spellings, width, len(labels), path, *weights)
            theirs = errors_and_times(corpora, methodcaller("theirs", peer))
            ratios = [theirs[column] / ours[column] for column in (-2, -1)]
            rows += [[work, width, "ours", *ours, *ratios], ["", "", "flashlight-text", *theirs, "", ""]]
    header = ["Lexicon", "Beam", "Decoder", *ERRORS_AND_TIMES, "Ratio, clean", "Ratio, noisy"]
    report.table("A lexicon: word errors in percent and time a frame", header, rows)


def lexicon_of_subwords() -> None:
    model, rows = unpacked_model(), []
    words = peers.words_of(model)
    corpus = subwords(words, 1024, 10)
    ids = {label: index for index, label in enumerate(corpus.labels)}
    spellings = {word: longest_first(f"▁{word}", ids) for word in words}
    file = save_lexicon(corpus.labels, spellings)
    for tokens in (1024, 100):
        for work, path, weights in [("alone", None, ()), ("with the model", model, FLASHLIGHT_WEIGHTS)]:
            flags = ["--lexicon", file, "--top-classes", tokens, *(["--lm", path] if path else [])]
            ours, our_texts = corpus.ours(100, *flags, repeat=5)
            theirs, texts = corpus.theirs(
                peers.flashlight_lexicon(corpus.labels, spellings, 100, tokens, path, *weights)
            )
            rows.append([work, tokens, *map(corpus.error_rate, (our_texts, texts)), ours, theirs, theirs / ours])
    header = ["Lexicon", "Best classes", "Our errors", "Its errors", "Ours, µs", "flashlight-text, µs", "Ratio"]
    report.table("A lexicon of 1,024 subwords at beam 100", header, rows)


def hotwords() -> None:
    model, file = unpacked_model(), Path(WORK.name) / "hotwords.txt"
    file.write_text("\n".join(random.Random(0).sample(peers.words_of(model), 1000)))
    settings: dict[str, list[object]] = {"exact": [], "least 0.005": ["--min-prob", 0.005], "model": ["--lm", model]}
    rows = []
    for corpus in map(speech, ("clean", "noisy")):
        for work, flags in settings.items():
            for width in (16, 100):
                times = [corpus.ours(width, *flags, *more, repeat=5)[0] for more in 6 * [[], ["--hotwords", file]]]
                none, many = min(times[::2]), min(times[1::2])
                rows.append([f"{corpus.name}, {work}", width, none, many, many / none])
    report.table("A thousand hotwords, a frame", ["Work", "Beam", "None, µs", "1,000, µs", "Cost"], rows)


def longest_first(text: str, ids: dict[str, int]) -> list[int]:
    tokens = []
    while text:
        token = next(text[:end] for end in range(20, 0, -1) if text[:end] in ids)
        tokens.append(ids[token])
        text = text[len(token) :]
    return tokens


def subwords(words: Sequence[str], classes: int, peak: float) -> Corpus:
    """Six transcripts in the commonest parts of `words`. Logits are N(0,1), and `peak` more on the path."""
    counts = Counter(f"▁{word}"[a:b] for word in words for b in range(len(word) + 2) for a in range(b))
    ranked = sorted(counts, key=lambda part: (len(part) > 1, -counts[part], part))
    labels = ["<blank>", *ranked[: classes - 1]]
    ids, rng, logits = {label: index for index, label in enumerate(labels)}, np.random.default_rng(0), []
    transcripts = speech("clean", ["test"]).transcripts[:6]
    for transcript in transcripts:
        path = []
        for token in longest_first("".join(f"▁{word}" for word in transcript.split()), ids):
            path += [token, *[0] * int(rng.integers(1, 3))]
        logits.append(rng.standard_normal((len(path), classes)))
        logits[-1][np.arange(len(path)), path] += peak
    return Corpus(f"{classes:,} classes, peak {peak}", labels, logits, transcripts)


def hotwords_on_subwords() -> None:
    model, counts = unpacked_model(), (10, 1000, 10_000)
    words, lists = peers.words_of(model), [Path(WORK.name) / f"hotwords{count}.txt" for count in counts]
    for count, file in zip(counts, lists, strict=True):
        file.write_text("\n".join(random.Random(0).sample(words, count)))
    settings: dict[str, list[object]] = {
        "least 0.005": ["--min-prob", 0.005],
        "best 8": ["--top-classes", 8],
        "model, pruned": ["--lm", model],
        "exact": [],
        "model, exact": ["--lm", model, "--min-prob", 0, "--margin", "inf"],
    }
    rows = []
    for corpus in (subwords(words, classes, peak) for peak in (17, 10) for classes in (1024, 32_000)):
        for work, flags in settings.items():
            lacking_or_with: list[list[object]] = [[], *(["--hotwords", file] for file in lists)]
            repeat = 1 if work == "model, exact" else 5
            runs = [[corpus.ours(100, *flags, *more, repeat=repeat)[0] for more in lacking_or_with] for _ in range(2)]
            none, *others = map(min, *runs)
            rows.append([corpus.name, work, none, *(time / none for time in others)])
    header = ["Scores", "Search", "None, µs", *(f"Cost of {count:,}" for count in counts)]
    report.table("Hotwords on subwords at beam 100, a frame", header, rows)


def length() -> None:
    """The same million frames, cut into utterances of each length, so that all runs last as long."""
    whole = synthetic("", 1_000_000, 32, 6)
    cut = {
        size: Corpus("", whole.labels, np.split(whole.scores[0], 1_000_000 // size)) for size in (10**3, 10**4, 10**5)
    }
    cases = [(size, corpus, "") for size, corpus in cut.items()]
    cases += [(10**6, whole, flags) for flags in ("", "--chunk 16", "--chunk 16 --max-delay 100")]
    times = [[corpus.ours(16, *flags.split(), repeat=1)[0] for _, corpus, flags in cases] for _ in range(3)]
    rows = [[size, flags, min(run[at] for run in times)] for at, (size, _, flags) in enumerate(cases)]
    report.table("Length, exact search of 32 classes at beam 16", ["Frames", "Flags", "µs a frame"], rows)


def growth() -> None:
    rows = []
    sizes = [(32, 16), (320, 16), (3200, 16), (32, 160), (32, 1600)]
    for classes, width, peak, masked in [*((*size, 6, 0.0) for size in sizes), (32, 16, 1000, 0.0), (32, 16, 6, 0.9)]:
        repeat = max(3, 1600 // max(width, classes // 20))
        time = synthetic("", 10_000, classes, peak, masked).ours(width, repeat=repeat)[0]
        rows.append([classes, width, peak, f"{masked:.0%}", time])
    report.table("Growth of exact search", ["Classes", "Beam", "Peak", "−∞", "µs a frame"], rows)


PARTS: dict[str, Callable[[], None]] = {"synthetic": synthetic_inputs, "length": length, "growth": growth}
SPEECH_PARTS: dict[str, Callable[[], None]] = {
    "exact16": lambda: exact(16),
    "exact100": lambda: exact(100),
    "pruned": pruned,
    "model": language_model,
    "hotwords": hotwords,
    "lexicon": lexicon,
    "spellings": lexicon_of_subwords,
    "subwords": hotwords_on_subwords,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or [*(SPEECH_PARTS if report.data_folder() else []), *PARTS]:
        (PARTS | SPEECH_PARTS)[part]()
