"""Checks of the callers' arguments. `torch.compile` traces them, so they read no tensor's values."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

Lengths: TypeAlias = Tensor | Sequence[int] | int

_FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


def check_tensor(value: object, name: str) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} is {type(value).__name__}, expected a tensor")
    if not value.is_cpu:
        raise ValueError(f"{name} is on {value.device}, but tilekit runs only on the CPU")
    if value.layout != torch.strided or value.is_nested:
        raise TypeError(f"{name} is sparse, nested or opaque, expected a dense tensor")


def check_floats(value: Tensor, name: str) -> None:
    check_tensor(value, name)
    if value.dtype not in _FLOATS:
        raise TypeError(f"{name} has type {value.dtype}, expected float32, float64, float16 or bfloat16")


def check_flag(value: object, name: str) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{name} is {value!r}, expected True or False")


def whole(value: Any, name: str, least: int) -> int:
    """A symbolic size stays symbolic."""
    if isinstance(value, bool) or not isinstance(value, (int, torch.SymInt)):
        try:
            value = operator.index(value)
        except TypeError:
            raise TypeError(f"{name} is {value!r}, expected an integer") from None
    if not least <= value < 2**31:
        raise ValueError(f"{name} is {value}, expected {least} to {2**31 - 1}")
    number: int = value
    return number


def lengths(value: Lengths, name: str) -> Tensor:
    """A length for each item, in one row."""
    if not isinstance(value, Tensor):
        try:
            value = torch.tensor(value, device="cpu")
        except (TypeError, ValueError, RuntimeError) as error:
            raise TypeError(f"{name} is neither a tensor nor a sequence of integers: {error}") from None
    check_tensor(value, name)
    return value if value.ndim == 1 else value.reshape(-1)
