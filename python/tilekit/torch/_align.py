"""Forced alignment, as in `torchaudio.functional`."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from tilekit import _native
from tilekit._inputs import as_array
from tilekit.torch import _arguments, _threads
from tilekit.torch._arguments import Lengths
from tilekit.torch._operator import define


def _kernel(
    log_probs: Tensor, targets: Tensor, input_lengths: Tensor | None, target_lengths: Tensor | None, blank: int
) -> Tensor:
    frames = None if input_lengths is None else as_array(input_lengths, "input_lengths")
    labels = None if target_lengths is None else as_array(target_lengths, "target_lengths")
    arguments = as_array(targets, "targets"), frames, labels, blank
    paths = _native.best_paths(as_array(log_probs, "log_probs"), arguments, _threads.count())
    return torch.from_numpy(paths.reshape(log_probs.shape[:2])).long().contiguous()


def _fake(log_probs: Tensor, *rest: Any) -> Tensor:
    return log_probs.new_empty(log_probs.shape[:2], dtype=torch.int64)


_best_paths = define("best_paths", _kernel, _fake)


@_threads.fork_safe
def forced_align(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Lengths | None = None,
    target_lengths: Lengths | None = None,
    blank: int = 0,
) -> tuple[Tensor, Tensor]:
    """`torchaudio.functional.forced_align`, of `[batch, frames, classes]` log-probabilities and `[batch, labels]`.

    Returns the best path's class at each frame, and that class's log-probability. The batch may have any size;
    frames past an item's length get the blank and zero. An item that no path spells is a `ValueError`.
    """
    _arguments.check_floats(log_probs, "log_probs")
    _arguments.check_tensor(targets, "targets")
    if log_probs.ndim != 3:
        raise ValueError(f"log_probs has shape {list(log_probs.shape)}, expected [batch, frames, classes]")
    if targets.ndim != 2:
        raise ValueError(f"targets has shape {list(targets.shape)}, expected [batch, labels]")
    frames = None if input_lengths is None else _arguments.lengths(input_lengths, "input_lengths")
    labels = None if target_lengths is None else _arguments.lengths(target_lengths, "target_lengths")
    paths = _best_paths(log_probs.detach(), targets, frames, labels, _arguments.whole(blank, "blank", 0))
    scores = log_probs.gather(2, paths.unsqueeze(2)).squeeze(2)
    if frames is not None:
        scores = scores.masked_fill(torch.arange(paths.shape[1], device="cpu") >= frames.long().unsqueeze(1), 0)
    return paths.int() if targets.dtype == torch.int32 else paths, scores


@dataclass
class TokenSpan:
    """A token, its first frame, one past its last, and its mean score over those frames."""

    token: int
    start: int
    end: int
    score: float

    def __len__(self) -> int:
        """The number of frames."""
        return self.end - self.start


# Pickles name the public module, which stays.
TokenSpan.__module__ = "tilekit.torch"


@_threads.fork_safe
def merge_tokens(tokens: Tensor, scores: Tensor, blank: int = 0) -> list[TokenSpan]:
    """`torchaudio.functional.merge_tokens`: a span for each run of one token in a path, except for blanks.

    `tokens` and `scores` are one item's results from `forced_align`. A `blank` that is no class, such as -1, keeps
    every run.
    """
    _arguments.check_tensor(tokens, "tokens")
    _arguments.check_floats(scores, "scores")
    if tokens.ndim != 1 or scores.shape != tokens.shape:
        shapes = f"{list(tokens.shape)} and {list(scores.shape)}"
        raise ValueError(f"tokens and scores have shapes {shapes}, expected one item's [frames] for both")
    blank, scores, spans, end = _arguments.whole(blank, "blank", -(2**31)), scores.detach(), [], 0
    for token, run in groupby(tokens.tolist()):
        start, end = end, end + len(list(run))
        if token != blank:
            spans.append(TokenSpan(token, start, end, scores[start:end].mean().item()))
    return spans
