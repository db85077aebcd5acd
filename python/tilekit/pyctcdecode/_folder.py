"""Saved decoders, in pyctcdecode's layout, so that either package loads what the other saved."""

import gzip
import io
import json
import shutil
from pathlib import Path
from typing import IO, Any, NamedTuple

from tilekit import _stored
from tilekit._language_model import LanguageModel
from tilekit.pyctcdecode._labels import Alphabet

# pyctcdecode passes over hidden files. A folder without this one is its own, which version 1 equals.
_VERSION_FILE = ".tilekit.json"
_ATTRIBUTES = {"alpha", "beta", "unk_score_offset", "score_boundary"}
_MODEL_SUFFIXES = (".arpa", ".bin", ".binary")


class Language(NamedTuple):
    model: LanguageModel
    unigrams: list[str]
    attributes: dict[str, Any]


def _content(model: LanguageModel) -> IO[bytes]:
    return io.BytesIO(model._content) if model._content is not None else model._unchanged_path().open("rb")


def arpa_unigrams(model: LanguageModel) -> list[str]:
    """The words that pyctcdecode takes from an ARPA file: those whose line has a back-off weight."""
    words, is_among_them = [], False
    with io.TextIOWrapper(_content(model), "utf-8", "replace") as lines:
        for line in lines:
            if line.startswith("\\"):
                if is_among_them:
                    break
                is_among_them = line.strip() == "\\1-grams:"
            elif is_among_them and len(fields := line.strip().split("\t")) == 3:
                words.append(fields[1])
    return words


def save(folder: Path, alphabet: Alphabet, language: Language | None) -> None:
    inner = folder / "language_model"
    if inner.exists():
        raise FileExistsError(f"{inner} already holds a language model")
    folder.mkdir(parents=True, exist_ok=True)
    if language:
        with _content(language.model) as content:
            inner.mkdir()
            name = language.model._path.name
            source = gzip.GzipFile(fileobj=content) if name.endswith(".gz") else content
            name = name.removesuffix(".gz")
            with (inner / (name if name.endswith(_MODEL_SUFFIXES) else f"{name}.bin")).open("wb") as file:
                shutil.copyfileobj(source, file)
        (inner / "unigrams.txt").write_text("".join(f"{word}\n" for word in sorted(language.unigrams)), "utf-8")
        (inner / "attrs.json").write_text(json.dumps(language.attributes))
    (folder / _VERSION_FILE).write_text(json.dumps({"version": _stored.VERSION}))
    (folder / "alphabet.json").write_text(json.dumps(alphabet._asdict()))


def _read_object(path: Path, keys: set[str] | None = None) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if not isinstance(found, dict):
        raise ValueError(f"{path}: expected an object")
    if keys and found.keys() != keys:
        raise ValueError(f"{path}: expected an object with the keys {sorted(keys)}")
    return found


def load(folder: Path, unigram_encoding: str | None, mmap: bool) -> tuple[Alphabet, Language | None]:
    if (folder / _VERSION_FILE).exists():
        _stored.check_version(_read_object(folder / _VERSION_FILE).get("version"), str(folder))
    alphabet = Alphabet(**_read_object(folder / "alphabet.json", {"labels", "is_bpe"}))
    are_texts = isinstance(alphabet.labels, list) and all(isinstance(label, str) for label in alphabet.labels)
    if not (are_texts and isinstance(alphabet.is_bpe, bool)):
        raise ValueError(f"{folder / 'alphabet.json'}: expected a list of strings as labels, and a bool as is_bpe")
    inner = folder / "language_model"
    if not inner.is_dir():
        # A model's folder whose language model was not fetched would otherwise decode worse, and silently.
        others = [path.name for path in folder.iterdir() if not path.name.startswith((".", "__", "alphabet.json"))]
        if others:
            raise ValueError(f"{folder} has {others[0]}, but no folder language_model")
        return alphabet, None
    models = [path for path in inner.iterdir() if path.suffix in _MODEL_SUFFIXES and not path.name.startswith(".")]
    if len(models) != 1:
        raise ValueError(f"{inner} has {len(models)} files that end in one of {_MODEL_SUFFIXES}, expected one")
    attributes = _read_object(inner / "attrs.json", _ATTRIBUTES)
    unigrams = (inner / "unigrams.txt").read_text(unigram_encoding or "utf-8-sig").split()
    return alphabet, Language(LanguageModel(models[0], mmap=mmap), unigrams, attributes)
