"""The peer decoders behind one interface: log-probabilities in, the best text out."""

import importlib.util
import logging
import math
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import ctc_beam_decoder
import fast_ctc_decode
import numpy as np
from flashlight.lib.text import decoder as flashlight
from flashlight.lib.text.decoder.kenlm import KenLM
from flashlight.lib.text.dictionary import Dictionary
from numpy.typing import NDArray

Scores: TypeAlias = NDArray[np.float32]
# Prepares an utterance off the clock, and gives the call to time.
Peer = Callable[[Scores], Callable[[], str]]


def fast_ctc(labels: Sequence[str], width: int, cut: float) -> Peer:
    def prepare(scores: Scores) -> Callable[[], str]:
        probabilities = np.exp(scores)
        return lambda: fast_ctc_decode.beam_search(probabilities, labels, width, cut)[0]

    return prepare


def flashlight_text(labels: Sequence[str], width: int, tokens: int) -> Peer:
    options = flashlight.LexiconFreeDecoderOptions(width, tokens, 1e9, 0.0, 0.0, True, flashlight.CriterionType.CTC)
    decoder = flashlight.LexiconFreeDecoder(options, flashlight.ZeroLM(), 0, 0, [])

    def decode(scores: Scores) -> str:
        decoder.decode_begin()
        decoder.decode_step(scores.ctypes.data, *scores.shape)
        decoder.decode_end()
        path = decoder.get_best_hypothesis().tokens
        return "".join(labels[b] for a, b in zip(path, path[1:], strict=False) if a != b and b > 0)

    return lambda scores: lambda: decode(scores)


def flashlight_lexicon(
    labels: Sequence[str],
    spellings: dict[str, list[int]],
    width: int,
    tokens: int,
    model: Path | None,
    weight: float = 0.0,
    bonus: float = 0.0,
) -> Peer:
    """Its lexicon decoder, with a threshold of 25 like ours. `weight` is for log10 probabilities."""
    words, space = list(spellings), labels.index(" ") if " " in labels else 0
    lm = KenLM(str(model), Dictionary([*words, "<unk>"])) if model else flashlight.ZeroLM()
    trie, start = flashlight.Trie(len(labels), space), lm.start(False)
    for index, spelling in enumerate(spellings.values()):
        trie.insert(spelling, index, lm.score(start, index)[1])
    trie.smear(flashlight.SmearingMode.MAX)
    ctc = flashlight.CriterionType.CTC
    options = flashlight.LexiconDecoderOptions(width, tokens, 25, weight, bonus, -math.inf, 0, True, ctc)
    decoder = flashlight.LexiconDecoder(options, trie, lm, space, 0, len(words), [], False)

    def decode(scores: Scores) -> str:
        decoder.decode_begin()
        decoder.decode_step(scores.ctypes.data, *scores.shape)
        decoder.decode_end()
        return " ".join(words[index] for index in decoder.get_best_hypothesis().words if index >= 0)

    return lambda scores: lambda: decode(scores)


def like_pyctcdecode(
    name: str, labels: Sequence[str], width: int, model: Path | None = None, **weights: float
) -> Callable[..., Peer]:
    """pyctcdecode or ctc-beam-decoder. The result takes their pruning arguments."""
    module: Any = ctc_beam_decoder if name == "ctc-beam-decoder" else import_pyctcdecode()
    lm = {"kenlm_model_path": str(model), "unigrams": words_of(model)} if model else {}
    decoder = module.build_ctcdecoder(["", *labels[1:]], **lm, **weights)
    return lambda **pruning: lambda scores: lambda: decoder.decode(scores, width, **pruning)


def words_of(model: Path) -> list[str]:
    lines = model.read_text().split("\\1-grams:")[1].split("\\2-grams:")[0].strip().splitlines()
    return [line.split()[1] for line in lines if "<" not in line]


def import_pyctcdecode() -> Any:
    # It asks for NumPy 1, which would break the other comparisons' peers, and runs on NumPy 2.
    if importlib.util.find_spec("pyctcdecode") is None:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "pyctcdecode"]
        subprocess.run(install, check=True)
        importlib.invalidate_caches()
    logging.getLogger("pyctcdecode").setLevel(logging.ERROR)
    return importlib.import_module("pyctcdecode")
