import json
from pathlib import Path

import numpy as np
import pytest

ASSETS = Path(__file__).resolve().parents[2] / "cli" / "assets"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def clip():
    """wav2vec2's logits for "He was not an ill-disposed young man"."""
    return np.load(ASSETS / "austen-0880.npy").astype(np.float32)


@pytest.fixture
def vocab_path():
    return ASSETS / "vocab.json"


@pytest.fixture
def vocab(vocab_path):
    return json.loads(vocab_path.read_text())


@pytest.fixture
def arpa(tmp_path):
    """A bigram model of words of a and b. "bb" has no back-off weight."""
    path = tmp_path / "model.arpa"
    unigrams = ["-2.5\t<unk>\t0", "-99\t<s>\t-0.4", "-1\t</s>\t0", "-0.7\ta\t-0.3", "-1.1\tab\t-0.2", "-1.3\tba\t-0.5"]
    bigrams = ["-0.2\t<s> ab", "-0.3\tab a", "-0.1\tba </s>", "-0.6\ta ba"]
    lines = ["\\data\\", "ngram 1=7", "ngram 2=4", "", "\\1-grams:", *unigrams, "-1.6\tbb", "", "\\2-grams:", *bigrams]
    path.write_text("\n".join([*lines, "", "\\end\\", ""]))
    return path
