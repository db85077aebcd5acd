"""An n-gram model, and how it travels to other processes."""

import os
from pathlib import Path
from typing import Any

from tilekit import _native, _stored

# A file up to this size stays in memory as it is, so that the model pickles whatever becomes of the file.
_KEPT_BYTES = 64 << 20


class LanguageModel:
    """An n-gram model of words, tokens or letters, from an ARPA file, plain or gzipped, or a KenLM binary.

    `mmap=True` maps a binary instead of reading it, so that it opens at once and processes share its pages.
    The file must then not be changed while the model lives, or the process may crash.

    A pickle holds the file's whole content or, with `mmap=True`, only its path. Decoders can share a model.
    """

    __module__ = "tilekit"

    def __init__(self, path: str | os.PathLike[str], *, mmap: bool = False) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"the language model must be a path or a LanguageModel, not {type(path).__name__}")
        file = Path(path).absolute()
        status = file.stat()
        content = file.read_bytes() if not mmap and status.st_size <= _KEPT_BYTES else None
        self._open(file, content, mmap, (status.st_size, status.st_mtime_ns))

    def _open(self, path: Path, content: bytes | None, mmap: bool, stamp: tuple[int, int] | None) -> None:
        self._path, self._content, self._mmap, self._stamp = path, content, mmap, stamp
        self._model = _native.Model(str(path) if content is None else content, str(path), mmap)

    def _unchanged_path(self) -> Path:
        status = self._path.stat()
        if (status.st_size, status.st_mtime_ns) != self._stamp:
            raise ValueError(f"{self._path} has changed since the language model was read from it")
        return self._path

    def __getstate__(self) -> dict[str, Any]:
        content = self._content
        if content is None:
            path = self._unchanged_path()
            content = None if self._mmap else path.read_bytes()
        size = len(content) if content is not None else self._path.stat().st_size
        return {"version": _stored.VERSION, "path": str(self._path), "content": content, "size": size}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _stored.check_version(state["version"], "the language model")
        path, content, stamp = Path(state["path"]), state["content"], None
        if content is None:
            status = path.stat()
            if status.st_size != state["size"]:
                raise ValueError(f"{path} is not the file that the stored language model had mapped")
            stamp = status.st_size, status.st_mtime_ns
        self._open(path, content, content is None, stamp)

    def __deepcopy__(self, memo: object) -> "LanguageModel":
        return self

    @property
    def order(self) -> int:
        """The length of its longest n-grams."""
        return self._model.order

    def score(self, sentence: str, bos: bool = True, eos: bool = True) -> float:
        """The log10 probability of the words of `sentence`, after `<s>` and with `</s>`, as in KenLM."""
        return self._model.score(sentence, bos, eos)

    def __contains__(self, word: str) -> bool:
        return self._model.has(word)

    def __repr__(self) -> str:
        return f"<LanguageModel of order {self.order} from {self._path.name}>"
