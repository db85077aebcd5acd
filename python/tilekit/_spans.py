"""The parts of an alignment."""

from typing import NamedTuple


class Segment(NamedTuple):
    """A sentence as it was typed, with its first character and one past its last in `offsets`.

    `start` is its first frame and `end` is one past its last. They are None unless it was `found`, and
    the seconds also need `frame_seconds`. `score` runs from 0 to 1, and is low for a misplaced sentence.
    """

    text: str
    offsets: tuple[int, int]
    start: int | None
    end: int | None
    start_seconds: float | None
    end_seconds: float | None
    score: float
    found: bool


class Word(NamedTuple):
    """A spoken word, with fields like a `Segment`'s. `score` is its tokens' mean probability.

    A word that the vocabulary cannot spell is not `matched`: it takes the speech between its neighbours.
    """

    text: str
    offsets: tuple[int, int]
    start: int
    end: int
    start_seconds: float | None
    end_seconds: float | None
    score: float
    matched: bool


class Token(NamedTuple):
    """A class, its frames, and its mean probability over them."""

    token: int
    start: int
    end: int
    score: float


for _class in (Segment, Word, Token):
    # Pickles name the public module, which stays.
    _class.__module__ = "tilekit"
