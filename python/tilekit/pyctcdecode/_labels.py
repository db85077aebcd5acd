"""The form in which pyctcdecode keeps and saves its labels.

The blank is empty. A space separates words or, among subwords, a leading ▁ starts one.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

UNKNOWN, UNKNOWN_PIECE = "⁇", "▁⁇▁"


class Alphabet(NamedTuple):
    labels: list[str]
    is_bpe: bool


def _name(label: str) -> str | None:
    """What stands between the brackets of a special token."""
    return label[1:-1].lower() if len(label) > 2 and label[0] in "<[" and label[-1] in ">]" else None


def _with_start_mark(piece: str) -> str:
    if piece.startswith("##"):
        return piece.removeprefix("##")
    return piece if _name(piece) or piece in ("", "▁", UNKNOWN_PIECE) else f"▁{piece}"


def alphabet_of(given: Iterable[str]) -> Alphabet:
    is_ordered = isinstance(given, Iterable) and not isinstance(given, Mapping | set | frozenset)
    labels = list(given) if is_ordered else []
    if not labels or not all(isinstance(label, str) for label in labels):
        raise TypeError("labels must be a list of strings, in the order of the classes")
    label, count = Counter(labels).most_common(1)[0]
    if count > 1:
        raise ValueError(f"labels has {label!r} {count} times")
    is_bpe = any(label.startswith(("##", "▁")) for label in labels)
    if is_bpe and any(" " in label for label in labels):
        raise ValueError("labels has a space, though it also has subwords that mark their own words")
    if any(label.startswith("##") for label in labels):
        labels = [_with_start_mark(label) for label in labels]
    special = {"pad": "", "unk": UNKNOWN_PIECE if is_bpe else UNKNOWN}
    labels = [special.get(_name(label) or "", label) for label in labels]
    if not is_bpe:
        stand_ins = {stand_in: label for stand_in, label in (("|", " "), ("_", "")) if label not in labels}
        labels = [stand_ins.get(label, label) for label in labels]
    return Alphabet(labels if "" in labels else [*labels, ""], is_bpe)
