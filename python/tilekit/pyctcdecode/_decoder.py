"""pyctcdecode's methods, defaults and result tuples."""

import math
import numbers
import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from tilekit import _inputs, _native, _stored
from tilekit._language_model import LanguageModel
from tilekit.pyctcdecode import _folder
from tilekit.pyctcdecode._folder import Language
from tilekit.pyctcdecode._labels import UNKNOWN_PIECE, Alphabet, alphabet_of

_Path = str | os.PathLike[str]
_WordFrames = list[tuple[str, tuple[int, int]]]
_Beam = tuple[str, _WordFrames, float, float]


class _NoState:
    """Stands where pyctcdecode gives a model's state, so that passing it back is refused and not ignored."""


def _number(name: str, value: object, least: float, most: float) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    if not least <= float(value) <= most:
        raise ValueError(f"{name} is {value}, expected {least} to {most}")
    return float(value)


def _attributes(alpha: object, beta: object, unk_score_offset: object, score_boundary: object) -> dict[str, Any]:
    if score_boundary not in (True, False):
        raise TypeError(f"lm_score_boundary must be a bool, not {score_boundary!r}")
    return {
        "alpha": _number("alpha", alpha, 0, 10_000),
        "beta": _number("beta", beta, -10_000, 10_000),
        "unk_score_offset": _number("unk_score_offset", unk_score_offset, -10_000, 0),
        "score_boundary": bool(score_boundary),
    }


def _word_frames(text: str, words: list[tuple[str, int, int]]) -> _WordFrames:
    """The frames of what stands between spaces, though the search times each Chinese character."""
    # A label may itself hold white space.
    parts, timed = ((part, start, end) for word, start, end in words for part in word.split()), []
    for wanted in text.split():
        so_far, start, end = next(parts)
        while len(so_far) < len(wanted):
            more, _, end = next(parts)
            so_far += more
        timed.append((wanted, (start, end)))
    return timed


class BeamSearchDecoderCTC:
    """A decoder that `build_ctcdecoder` or `load_from_dir` makes. Threads can share it, and it pickles.

    `lm_start_state` and `prune_history=True` are refused. A `pool` only gives the number of threads.
    """

    __module__ = "tilekit.pyctcdecode"

    def __init__(self, alphabet: Alphabet, language_model: Language | None = None) -> None:
        if not isinstance(alphabet, Alphabet) or not isinstance(language_model, Language | None):
            raise TypeError("alphabet and language_model cannot be pyctcdecode's; call build_ctcdecoder instead")
        self._alphabet = alphabet
        self._use(language_model)

    def _use(self, language: Language | None) -> None:
        weights: dict[str, Any] = dict.fromkeys(["alpha", "beta", "unknown", "partial", "sentence_boundaries"])
        weights |= {"lm_unit": "word", "unknown_per_char": 0.0}
        if language:
            own = _attributes(**language.attributes)
            language = language._replace(attributes=own)
            weights |= {"alpha": own["alpha"], "beta": own["beta"], "unknown": own["unk_score_offset"]}
            weights["sentence_boundaries"] = own["score_boundary"]
        labels = [label[:-1] if label == UNKNOWN_PIECE else label for label in self._alphabet.labels]
        model, unigrams = (language.model._model, language.unigrams) if language else (None, [])
        scoring = _native.Scoring.like_pyctcdecode(labels, self._alphabet.is_bpe, model, weights, unigrams)
        self._language, self._scoring = language, scoring
        self._latest: tuple[object, _native.Search] | None = None

    def __getstate__(self) -> dict[str, Any]:
        language = self._language and self._language._asdict()
        return {"version": _stored.VERSION, "alphabet": self._alphabet._asdict(), "language": language}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _stored.check_version(state["version"], "the decoder")
        self._alphabet = Alphabet(**state["alphabet"])
        self._use(state["language"] and Language(**state["language"]))

    def reset_params(
        self,
        alpha: float | None = None,
        beta: float | None = None,
        unk_score_offset: float | None = None,
        lm_score_boundary: bool | None = None,
    ) -> None:
        """Changes the language model's weights that are given. The model is not read again."""
        given = {
            "alpha": alpha,
            "beta": beta,
            "unk_score_offset": unk_score_offset,
            "score_boundary": lm_score_boundary,
        }
        changes = {name: value for name, value in given.items() if value is not None}
        if changes and not self._language:
            _inputs.warn(f"the decoder has no language model, so {next(iter(changes))} changes nothing")
        elif self._language and self._language.attributes | changes != self._language.attributes:
            self._use(self._language._replace(attributes=self._language.attributes | changes))

    def cleanup(self) -> None:
        """Does nothing, since a decoder frees its model by itself."""

    def _search(
        self,
        beam_width: int,
        beam_prune_logp: float,
        token_min_logp: float,
        hotwords: Iterable[str] | None,
        weight: float,
    ) -> _native.Search:
        phrases = () if hotwords is None else _inputs.listed(hotwords, "hotwords")
        key, latest = (self._scoring, beam_width, beam_prune_logp, token_min_logp, phrases, weight), self._latest
        if latest and latest[0] == key:
            return latest[1]
        if not all(isinstance(phrase, str) for phrase in phrases):
            raise TypeError("hotwords must be a list of strings")
        if not isinstance(beam_width, numbers.Integral):
            raise TypeError(f"beam_width must be an integer, not {type(beam_width).__name__}")
        # Each word of a phrase counts by itself there.
        words, weight = (
            {word for phrase in phrases for word in phrase.split()},
            _number("hotword_weight", weight, -1e4, 1e4),
        )
        settings = {
            "beam_width": beam_width,
            "min_probability": math.exp(min(_number("token_min_logp", token_min_logp, -math.inf, math.inf), 0)),
            "margin": -_number("beam_prune_logp", beam_prune_logp, -math.inf, 0),
            "top_classes": None,
            "input": None,
        }
        search = _native.Search(key[0], [(word, weight) for word in sorted(words)], settings)
        self._latest = key, search
        return search

    def _checked(self, logits_list: Iterable[ArrayLike]) -> Sequence[ArrayLike]:
        arrays = [_inputs.floats(logits, "logits") for logits in _inputs.listed(logits_list, "logits_list")]
        classes = len(self._alphabet.labels)
        for shape in (array.shape for array in arrays):
            if shape[1:] != (classes,):
                raise ValueError(f"logits has shape {shape}, expected (time, {classes}) for the labels and the blank")
        return arrays

    def decode(
        self,
        logits: ArrayLike,
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
        lm_start_state: None = None,
    ) -> str:
        """The best text for `(time, classes)` logits, log-probabilities or probabilities."""
        _refuse(lm_start_state=lm_start_state is not None)
        return self.decode_batch(None, [logits], beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)[
            0
        ]

    def decode_beams(
        self,
        logits: ArrayLike,
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
        lm_start_state: None = None,
    ) -> list[tuple[str, object, _WordFrames, float, float]]:
        """For each text, best first: it, a stand-in for the model's state, its words' frames, and two scores.

        The first score is the acoustic one, and the second adds the language model's and the hotwords'.
        """
        _refuse(lm_start_state=lm_start_state is not None)
        (beams,) = self.decode_beams_batch(
            None, [logits], beam_width, beam_prune_logp, token_min_logp, prune_history, hotwords, hotword_weight
        )
        state = _NoState() if self._language else None
        return [(text, state, frames, acoustic, score) for text, frames, acoustic, score in beams]

    def decode_batch(
        self,
        pool: object,
        logits_list: Iterable[ArrayLike],
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
    ) -> list[str]:
        """`decode` for each utterance, on as many threads as `pool` has processes. `pool` may be None."""
        search = self._search(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)
        return search.texts(self._checked(logits_list), _threads(pool))

    def decode_beams_batch(
        self,
        pool: object,
        logits_list: Iterable[ArrayLike],
        beam_width: int = 100,
        beam_prune_logp: float = -10.0,
        token_min_logp: float = -5.0,
        prune_history: bool = False,
        hotwords: Iterable[str] | None = None,
        hotword_weight: float = 10.0,
    ) -> list[list[_Beam]]:
        """`decode_beams` for each utterance, without the states."""
        _refuse(prune_history=prune_history)
        search = self._search(beam_width, beam_prune_logp, token_min_logp, hotwords, hotword_weight)
        results = search.hypotheses(self._checked(logits_list), beam_width, _threads(pool))
        return [
            [
                (text, _word_frames(text, words), acoustic, score)
                for text, score, acoustic, _, words, *_ in found
                if score >= found[0][1] + beam_prune_logp
            ]
            for found in results
        ]

    def save_to_dir(self, filepath: _Path) -> None:
        """Writes the labels and a copy of the language model into a folder, as pyctcdecode does."""
        _folder.save(Path(filepath), self._alphabet, self._language)

    @classmethod
    def load_from_dir(
        cls, filepath: _Path, unigram_encoding: str | None = None, *, mmap: bool = False
    ) -> "BeamSearchDecoderCTC":
        """Reads a folder that either package saved. `mmap` is that of `tilekit.LanguageModel`."""
        return cls(*_folder.load(Path(filepath), unigram_encoding, mmap))


def _refuse(**given: bool) -> None:
    for name, is_given in given.items():
        if is_given:
            raise ValueError(f"{name} is not supported; leave it out, or see tilekit.Decoder.stream for long audio")


def _threads(pool: object) -> int:
    count = 1 if pool is None else getattr(pool, "_processes", None)
    if not isinstance(count, int):
        raise TypeError(f"pool must be a multiprocessing pool or None, not {type(pool).__name__}")
    return count


def build_ctcdecoder(
    labels: Iterable[str],
    kenlm_model_path: _Path | LanguageModel | None = None,
    unigrams: Collection[str] | None = None,
    alpha: float = 0.5,
    beta: float = 1.5,
    unk_score_offset: float = -10.0,
    lm_score_boundary: bool = True,
) -> BeamSearchDecoderCTC:
    """A decoder for a model with these labels, and perhaps a word model in an ARPA file or a KenLM binary.

    Each word adds `alpha` times its natural log-probability, and `beta`. A word that the model or `unigrams`
    lacks has `unk_score_offset` added to its log10 probability. `lm_score_boundary` scores `<s>` and `</s>`.
    A `tilekit.LanguageModel` may stand for the path.
    """
    alphabet, attributes = alphabet_of(labels), _attributes(alpha, beta, unk_score_offset, lm_score_boundary)
    if kenlm_model_path is None:
        if unigrams is not None or attributes != _attributes(0.5, 1.5, -10.0, True):
            _inputs.warn("without kenlm_model_path, unigrams and the weights change nothing")
        return BeamSearchDecoderCTC(alphabet)
    model = kenlm_model_path if isinstance(kenlm_model_path, LanguageModel) else LanguageModel(kenlm_model_path)
    if unigrams is None:
        unigrams = _folder.arpa_unigrams(model) if model._path.suffix == ".arpa" else []
    words = _inputs.listed(unigrams, "unigrams")
    if not all(isinstance(word, str) for word in words):
        raise TypeError("unigrams must be a list of strings")
    return BeamSearchDecoderCTC(alphabet, Language(model, words, attributes))
