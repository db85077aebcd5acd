"""Beam search, for whole utterances and for streams."""

import contextlib
import functools
import numbers
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilekit import _inputs, _native, _stored
from tilekit._language_model import LanguageModel

_Path = str | os.PathLike[str]
_Hotwords = Iterable[str] | Mapping[str, float]
# Fewer frames may not show the blank.
_TELLING_FRAMES = 8


class Hypothesis(NamedTuple):
    """A text and its scores, in natural logarithms: `score` is `acoustic + language`.

    Each of `words` has its text, its first frame, and one past its last. `tokens` are the classes without
    blanks, and `frames` and `confidences` say where each is most probable, and how probable.
    """

    text: str
    score: float
    acoustic: float
    language: float
    words: list[tuple[str, int, int]]
    tokens: list[int]
    frames: list[int]
    confidences: list[float]


Hypothesis.__module__ = "tilekit"


def _weighted(hotwords: _Hotwords, weight: float) -> list[tuple[str, float]]:
    if isinstance(hotwords, str) or not isinstance(hotwords, Iterable):
        raise TypeError(f"hotwords must be a list of texts or a dict of their weights, not {type(hotwords).__name__}")
    pairs = list(hotwords.items()) if isinstance(hotwords, Mapping) else [(text, weight) for text in hotwords]
    for text, own in pairs:
        if not (isinstance(text, str) and isinstance(own, numbers.Real)):
            raise TypeError(f"hotwords has {text!r} with the weight {own!r}, expected a text and a number")
    return [(text, float(own)) for text, own in pairs]


def _lexicon_text(lexicon: _Path | Iterable[str]) -> str:
    if isinstance(lexicon, str | os.PathLike):
        return _native.read_text(lexicon)
    # A dict would lose its spellings.
    if not isinstance(lexicon, Mapping):
        with contextlib.suppress(TypeError):
            return "\n".join(lexicon)
    raise TypeError("lexicon must be a path, or a list of the lines of such a file")


def _utterances(batch: Iterable[ArrayLike], lengths: ArrayLike | None) -> Sequence[ArrayLike]:
    if getattr(batch, "ndim", 3) != 3 or not isinstance(batch, Iterable):
        raise ValueError("batch must be a list of [frames, classes] scores, or one [batch, frames, classes] array")
    if lengths is None:
        return list(batch)
    arrays, counts = [_inputs.as_array(scores, "batch") for scores in batch], _inputs.integers(lengths, "lengths")
    if counts.shape != (len(arrays),):
        raise ValueError(f"lengths has shape {counts.shape}, expected ({len(arrays)},)")
    for item, (scores, count) in enumerate(zip(arrays, counts, strict=True)):
        if scores.ndim != 2 or not 0 <= count <= len(scores):
            raise ValueError(f"lengths[{item}] is {count}, for scores of shape {scores.shape}")
    return [scores[:count] for scores, count in zip(arrays, counts, strict=True)]


class Decoder:
    """Turns a CTC model's scores into text, by beam search. Threads can share a decoder, and it pickles.

    Args:
        vocabulary: A `Vocabulary`, or whatever makes one.
        lm: A `LanguageModel`, or the path of one.
        lexicon: The only words that may come out: a file with one on each line, alone or with its tokens as
            for flashlight, or a list of such lines.
        hotwords: Words or phrases to favour: a list, a dict with a weight for each, or a file's path.
        hotword_weight: What each occurrence of a hotword without a weight of its own adds to the score.
        beam_width: The prefixes that are kept after each frame.
        greedy: Takes each frame's best class instead of searching. It goes with no scorer and no pruning.
        input: "logits", "log_probs" or "probs". By default, the scores show which.
        lm_unit: Whether the model's entries are of the kind "word" or "token". By default, they show which.
        alpha, beta, unknown, unknown_per_char, partial: The model's weights. The defaults suit its entries.
        min_probability, top_classes, margin: The pruning. By default there is none, unless there is a model
            or a lexicon.

    The model, the lexicon and the hotwords are fitted to the classes of the first scores, so that call takes
    longer, and raises `ValueError` if they do not fit.
    """

    __module__ = "tilekit"

    def __init__(
        self,
        vocabulary: "_native.Vocabulary | _native._Tokens",
        *,
        lm: LanguageModel | _Path | None = None,
        lexicon: _Path | Iterable[str] | None = None,
        hotwords: _Path | _Hotwords | None = None,
        hotword_weight: float = 10.0,
        beam_width: int = 100,
        greedy: bool = False,
        input: Literal["logits", "log_probs", "probs"] | None = None,
        lm_unit: Literal["word", "token"] | None = None,
        alpha: float | None = None,
        beta: float | None = None,
        unknown: float | None = None,
        unknown_per_char: float | None = None,
        partial: float | None = None,
        min_probability: float | None = None,
        top_classes: int | None = None,
        margin: float | None = None,
    ) -> None:
        weights = {"lm_unit": lm_unit, "alpha": alpha, "beta": beta, "unknown": unknown}
        weights |= {"unknown_per_char": unknown_per_char, "partial": partial}
        pruning = {"min_probability": min_probability, "top_classes": top_classes, "margin": margin}
        of_search = {**pruning, "lm": lm, "lexicon": lexicon, "hotwords": hotwords}
        of_search["beam_width"] = None if beam_width == 100 else beam_width
        for name, value in weights.items():
            if value is not None and lm is None:
                raise ValueError(f"{name} needs a language model")
        for name, given in of_search.items():
            if given is not None and greedy:
                raise ValueError(f"{name} does not go with greedy=True")
        if not isinstance(beam_width, numbers.Integral):
            raise TypeError(f"beam_width must be an integer, not {type(beam_width).__name__}")
        if not isinstance(hotword_weight, numbers.Real):
            raise TypeError(f"hotword_weight must be a number, not {type(hotword_weight).__name__}")
        self._open(
            {
                "version": _stored.VERSION,
                "vocabulary": vocabulary
                if isinstance(vocabulary, _native.Vocabulary)
                else _native.Vocabulary(vocabulary),
                "lm": lm if lm is None or isinstance(lm, LanguageModel) else LanguageModel(lm),
                "weights": weights,
                "lexicon": None if lexicon is None else _lexicon_text(lexicon),
                "hotwords_text": _native.read_text(hotwords) if isinstance(hotwords, str | os.PathLike) else None,
                "hotwords": []
                if isinstance(hotwords, str | os.PathLike | None)
                else _weighted(hotwords, hotword_weight),
                "hotword_weight": hotword_weight,
                "settings": {**pruning, "beam_width": None if greedy else beam_width, "input": input},
            }
        )

    def _open(self, state: dict[str, Any]) -> None:
        model, text = state["lm"] and state["lm"]._model, state["hotwords_text"]
        weights = {**state["weights"], "sentence_boundaries": None}
        listed = None if text is None else (text, state["hotword_weight"])
        self._state = state
        self._scoring = _native.Scoring(state["vocabulary"], model, weights, state["lexicon"], listed)
        self._usual = _native.Search(self._scoring, state["hotwords"], state["settings"])
        self._latest: tuple[list[tuple[str, float]], _native.Search] = ([], self._usual)

    def __getstate__(self) -> dict[str, Any]:
        return self._state

    def __setstate__(self, state: dict[str, Any]) -> None:
        _stored.check_version(state["version"], "the decoder")
        self._open(state)

    def _search(self, hotwords: _Hotwords | None) -> _native.Search:
        if hotwords is None:
            return self._usual
        wanted, (known, search) = _weighted(hotwords, self._state["hotword_weight"]), self._latest
        if wanted != known:
            if self._state["settings"]["beam_width"] is None:
                raise ValueError("hotwords does not go with greedy=True")
            search = _native.Search(self._scoring, self._state["hotwords"] + wanted, self._state["settings"])
            self._latest = wanted, search
        return search

    def decode(self, scores: ArrayLike, *, hotwords: _Hotwords | None = None) -> str:
        """The best text for `[frames, classes]` scores. `hotwords` are favoured beside the decoder's own.

        NaN in the scores raises `ValueError`. If no hypothesis survives, the text is empty, with a warning.
        """
        return self._search(hotwords).texts((scores,), 1)[0]

    def decode_beams(self, scores: ArrayLike, *, top: int = 10, hotwords: _Hotwords | None = None) -> list[Hypothesis]:
        """Up to `top` hypotheses, best first. Two may differ only in their tokens, and have one text."""
        return self.decode_beams_batch([scores], top=top, hotwords=hotwords)[0]

    def decode_batch(
        self,
        batch: Iterable[ArrayLike],
        lengths: ArrayLike | None = None,
        *,
        hotwords: _Hotwords | None = None,
        threads: int = 1,
    ) -> list[str]:
        """`decode` for a list of utterances, or a `[batch, frames, classes]` array with each item's length."""
        return self._search(hotwords).texts(_utterances(batch, lengths), threads)

    def decode_beams_batch(
        self,
        batch: Iterable[ArrayLike],
        lengths: ArrayLike | None = None,
        *,
        top: int = 10,
        hotwords: _Hotwords | None = None,
        threads: int = 1,
    ) -> list[list[Hypothesis]]:
        """`decode_beams` for a batch, as `decode_batch` takes it."""
        results = self._search(hotwords).hypotheses(_utterances(batch, lengths), top, threads)
        return [[Hypothesis(*found) for found in result] for result in results]

    def stream(self, *, top: int = 1, max_delay: int | None = None, hotwords: _Hotwords | None = None) -> "Stream":
        """Starts an utterance that arrives in chunks. `max_delay` settles each token at most so many frames late."""
        return Stream(functools.partial(_native.Stream, self._search(hotwords), top, max_delay))


class Stream:
    """One utterance, a few frames at a time. `Decoder.stream` makes one, for one thread at a time.

    Without `max_delay`, the result is that of one call on all the frames. If the vocabulary has met no scores
    yet, the stream's first frames show the blank and the marking.
    """

    __module__ = "tilekit"

    def __init__(self, start: Callable[[], _native.Stream]) -> None:
        self._start, self._native = start, start()
        # A copy of the frames so far, while they are few. Each chunk then starts the search anew.
        self._early: NDArray[Any] | None = np.empty((0, 0), np.float32)

    def feed(self, scores: ArrayLike) -> None:
        """Searches the next `[frames, classes]` scores. After Ctrl-C, only some of them have been searched."""
        if self._early is None:
            self._native.feed(scores)
            return
        frames = _inputs.floats(scores, "scores")
        if frames.ndim == 3 and 1 in frames.shape[:2]:
            frames = frames[0] if len(frames) == 1 else frames[:, 0]
        if frames.ndim != 2 or (len(self._early) and frames.shape[1] != self._early.shape[1]):
            raise ValueError(f"scores has shape {frames.shape}, expected [frames, classes], with the same classes")
        if len(self._early):
            frames = np.concatenate([self._early, _inputs.copy_as(frames, self._early.dtype)])
        self._native, is_early = self._start(), len(frames) < _TELLING_FRAMES
        try:
            self._native.feed(frames)
        except ValueError as error:
            # More frames may settle an ambiguity too.
            if not (is_early and str(error).endswith("would settle it")):
                raise
        self._early = _inputs.copy_as(frames, self._early.dtype) if is_early else None

    @property
    def text(self) -> str:
        """The best text so far."""
        return self._native.text(False)

    @property
    def stable_text(self) -> str:
        """The beginning of the text that can no longer change. Its last word may still grow."""
        return self._native.text(True)

    def finish(self) -> list[Hypothesis]:
        """Ends the utterance, and gives its hypotheses, best first."""
        early, self._early = self._early, None
        if early is not None:
            self._native = self._start()
            self._native.feed(early)
        return [Hypothesis(*found) for found in self._native.finish()]
