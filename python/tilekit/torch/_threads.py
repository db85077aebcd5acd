"""Which threads a call runs on.

A forked child has none of its parent's OpenMP threads, and would wait for them forever. There the kernels run on the
package's own threads, and the PyTorch operators around them, such as casts, on the caller's alone.
"""

import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import ParamSpec, TypeVar

import torch

from tilekit import _native

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Linux's `PF_FORKNOEXEC`.
_FORKED_WITHOUT_EXEC = 0x40

_is_forked = False
# Its `threads` are PyTorch's number, while `fork_safe` holds that at one.
_held = threading.local()


def _note_fork() -> None:
    global _is_forked
    _is_forked = True


def _may_be_forked() -> bool:
    """Whether a fork came before this import. The process's flags are the seventh field after its name."""
    try:
        return bool(int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)
    except (OSError, IndexError, ValueError):
        return True


# Unlike `torch.set_num_threads`, this affects only the calling thread.
_set_threads = getattr(ctypes.CDLL(None), "omp_set_num_threads", None) if sys.platform == "linux" else None

if _set_threads and torch.backends.openmp.is_available():  # type: ignore[no-untyped-call]
    os.register_at_fork(after_in_child=_note_fork)
    if _may_be_forked():
        _note_fork()
    else:
        _native.find_openmp()


def count() -> int:
    """The number of threads for a kernel."""
    return (_is_forked and getattr(_held, "threads", 0)) or torch.get_num_threads()


def fork_safe(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """In a forked child, keeps the PyTorch operators that `function` calls on one thread."""

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        if not _is_forked or not _set_threads or torch.compiler.is_compiling() or torch.get_num_threads() == 1:
            return function(*arguments, **keywords)
        threads = _held.threads = torch.get_num_threads()
        try:
            _set_threads(1)
            return function(*arguments, **keywords)
        finally:
            _set_threads(threads)
            _held.threads = 0

    return call
