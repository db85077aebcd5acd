import json
import os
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
def data():
    """The folder of outside test sets."""
    if "TILEKIT_DATA" not in os.environ:
        pytest.skip("needs TILEKIT_DATA")
    return Path(os.environ["TILEKIT_DATA"])
