from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Protocol, Self, TypeAlias, final, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilekit._spans import Segment, Token, Word

__all__ = [
    "Alignment",
    "Model",
    "Scoring",
    "Search",
    "Stream",
    "Vocabulary",
    "__version__",
    "align",
    "batch_loss",
    "best_paths",
    "convolve",
    "ctc_loss",
    "determinants",
    "factor",
    "find_openmp",
    "rconds",
    "read_text",
    "solve",
    "solve_factored",
    "solve_mixed",
]

__version__: str

class _Tokenizer(Protocol):
    def get_vocab(self) -> Mapping[str, int]: ...

_Tokens: TypeAlias = str | PathLike[str] | Sequence[str] | Mapping[str, int] | _Tokenizer
_Input: TypeAlias = Literal["logits", "log_probs", "probs"]
_Reduction: TypeAlias = Literal["none", "sum", "mean"]
# The first item that is singular, and the first whose result overflowed.
_Trouble: TypeAlias = tuple[int | None, int | None] | None

@final
class Vocabulary:
    def __new__(
        cls, tokens: _Tokens, *, blank: int | str | None = None, marking: str | None = None, language: str | None = None
    ) -> Self: ...

@final
class Alignment:
    @property
    def text(self) -> str: ...
    @property
    def segments(self) -> list[Segment]: ...
    @property
    def words(self) -> list[Word]: ...
    @property
    def tokens(self) -> list[Token]: ...
    @property
    def path(self) -> NDArray[np.int64]: ...
    @property
    def frame_scores(self) -> NDArray[np.float32]: ...
    @property
    def score(self) -> float: ...
    @property
    def warnings(self) -> list[str]: ...
    def to_srt(self) -> str: ...
    def to_vtt(self) -> str: ...
    def to_ctm(self, recording: str = "recording") -> str: ...
    def to_textgrid(self) -> str: ...

# A text, its score, acoustic and language scores, words with their frames, and tokens with frames and confidences.
_Found: TypeAlias = tuple[str, float, float, float, list[tuple[str, int, int]], list[int], list[int], list[float]]

@final
class Model:
    def __new__(cls, source: bytes | str, name: str, mmap: bool) -> Self: ...
    @property
    def order(self) -> int: ...
    def score(self, sentence: str, bos: bool, eos: bool) -> float: ...
    def has(self, word: str) -> bool: ...

@final
class Scoring:
    def __new__(
        cls,
        vocabulary: Vocabulary,
        model: Model | None,
        weights: Mapping[str, Any],
        lexicon: str | None,
        hotwords_text: tuple[str, float] | None,
    ) -> Self: ...
    @staticmethod
    def like_pyctcdecode(
        labels: list[str], is_bpe: bool, model: Model | None, weights: Mapping[str, Any], unigrams: list[str]
    ) -> Scoring: ...

@final
class Search:
    def __new__(cls, scoring: Scoring, hotwords: list[tuple[str, float]], settings: Mapping[str, Any]) -> Self: ...
    def texts(self, utterances: Sequence[ArrayLike], threads: int) -> list[str]: ...
    def hypotheses(self, utterances: Sequence[ArrayLike], top: int, threads: int) -> list[list[_Found]]: ...

@final
class Stream:
    def __new__(cls, search: Search, top: int, max_delay: int | None) -> Self: ...
    def feed(self, scores: ArrayLike) -> None: ...
    def text(self, only_stable: bool) -> str: ...
    def finish(self) -> list[_Found]: ...

def align(
    scores: ArrayLike,
    text: str,
    vocabulary: Vocabulary | _Tokens,
    *,
    gaps: bool = False,
    frame_seconds: float | None = None,
    input: _Input | None = None,
    unchecked: bool = False,
    memory_limit: int | None = None,
    threads: int = 1,
) -> Alignment: ...
@overload
def ctc_loss(
    scores: ArrayLike,
    targets: ArrayLike,
    input_lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    *,
    blank: int = 0,
    reduction: _Reduction = "none",
    zero_infinity: bool = False,
    input: _Input = "logits",
    gradient: Literal[False] = False,
    threads: int = 1,
) -> NDArray[np.float32]: ...
@overload
def ctc_loss(
    scores: ArrayLike,
    targets: ArrayLike,
    input_lengths: ArrayLike | None = None,
    target_lengths: ArrayLike | None = None,
    *,
    blank: int = 0,
    reduction: _Reduction = "none",
    zero_infinity: bool = False,
    input: _Input = "logits",
    gradient: Literal[True],
    threads: int = 1,
) -> tuple[NDArray[np.float32], NDArray[Any]]: ...
def read_text(path: str | PathLike[str]) -> str: ...
def solve(a: NDArray[Any], x: NDArray[Any], inverts: bool, threads: int) -> _Trouble: ...
def solve_mixed(a: NDArray[Any], narrow: NDArray[Any], x: NDArray[Any], threads: int) -> _Trouble: ...
def solve_factored(
    lu: NDArray[Any], piv: NDArray[Any], x: NDArray[Any], transposed: bool, threads: int
) -> _Trouble: ...
def factor(a: NDArray[Any], threads: int) -> tuple[NDArray[Any], NDArray[np.int32], _Trouble]: ...
def determinants(a: NDArray[Any], threads: int) -> tuple[NDArray[np.float64], _Trouble]: ...
def rconds(a: NDArray[Any], threads: int) -> NDArray[np.float64]: ...

# The targets, the input lengths, the target lengths and the blank.
_Targets: TypeAlias = tuple[NDArray[Any], NDArray[Any] | None, NDArray[Any] | None, int]

def batch_loss(
    scores: NDArray[Any],
    arguments: _Targets,
    reduction: str,
    zero_infinity: bool,
    from_logits: bool,
    gradient: NDArray[Any] | None,
    threads: int,
) -> tuple[NDArray[np.float32], list[int], bool]: ...
def best_paths(log_probs: NDArray[Any], arguments: _Targets, threads: int) -> NDArray[np.uint32]: ...
def find_openmp() -> None: ...
def convolve(
    writes: str,
    operands: Sequence[NDArray[Any]],
    bias: NDArray[Any] | None,
    steps: Sequence[int],
    groups: int,
    channels_last: bool,
    threads: int,
) -> None: ...
