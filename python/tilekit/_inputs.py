"""Turns what callers pass into what the native module can view, with a copy only where one is needed."""

import json
import operator
import sys
import warnings
from collections.abc import Iterable, Mapping
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

# NumPy has no bfloat16 of its own, so PyTorch's travels under this type.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])

_has_narrowed = False


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warns at the first caller outside this package, and outside PyTorch, which may lie in between."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("tilekit", "torch"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "V" and (dtype == BFLOAT16 or dtype.name == "bfloat16")


def as_array(value: Any, name: str) -> NDArray[Any]:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.device.type != "cpu":
            raise ValueError(f"{name} is on {value.device}, but tilekit runs only on the CPU")
        value = value.detach().resolve_neg()
        if value.dtype == torch.bfloat16:
            return np.asarray(value.view(torch.int16)).view(BFLOAT16)
    try:
        return np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{name} is not an array of numbers: {error}") from None


def viewable(array: NDArray[Any], name: str) -> NDArray[Any]:
    """The same array, or a copy if it has negative strides, is misaligned or has the other byte order."""
    steps = (stride for extent, stride in zip(array.shape, array.strides, strict=True) if extent > 1)
    is_forward = all(stride >= 0 and stride % array.itemsize == 0 for stride in steps)
    if is_forward and array.dtype.isnative and array.ctypes.data % array.itemsize == 0:
        return array
    return np.array(array, array.dtype if array.dtype.isnative else array.dtype.newbyteorder("="), order="C")


def copy_as(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    if array.dtype == BFLOAT16:
        array = (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return array.astype(dtype, order="C")


def note_narrowing(name: str) -> None:
    global _has_narrowed
    if not _has_narrowed:
        warn(f"{name} is float64, which tilekit narrows to float32; this is said only once")
        _has_narrowed = True


def floats(value: Any, name: str) -> NDArray[Any]:
    array = as_array(value, name)
    if is_bfloat16(array.dtype) or (array.dtype.kind == "f" and array.itemsize <= 4):
        return viewable(array, name)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} has type {array.dtype}, expected floats")
    if array.dtype.kind == "f" and not isinstance(value, list | tuple):
        note_narrowing(name)
    return array.astype(np.float32)


def integers(value: Any, name: str) -> NDArray[np.int64]:
    array = as_array(value, name)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} has type {array.dtype}, expected integers")
    return viewable(array.astype(np.int64, copy=False), name)


def listed(values: Any, name: str) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list, not {type(values).__name__}")
    return list(values)


def tokens_as_json(tokens: Any) -> str:
    tokens = tokens.get_vocab() if hasattr(tokens, "get_vocab") else tokens
    try:
        is_numbered = isinstance(tokens, Mapping)
        plain = dict(tokens) if is_numbered else list(tokens)
        if not isinstance(tokens, set | frozenset) and all(isinstance(token, str) for token in plain):
            return json.dumps(plain, default=operator.index)
    except TypeError:
        pass
    raise TypeError("the vocabulary must be a path, a list of tokens, a dict from tokens to ids, or a tokenizer")
