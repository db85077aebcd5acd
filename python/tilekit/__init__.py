"""SIMD kernels for CPUs, on NumPy arrays: CTC loss, the alignment of transcripts, and beam search.

`tilekit.linalg` solves batches of linear systems. `tilekit.torch` and `tilekit.pyctcdecode` stand in
for functions of those packages, and are imported by name.
"""

from tilekit import linalg
from tilekit._decoder import Decoder, Hypothesis, Stream
from tilekit._language_model import LanguageModel
from tilekit._native import Alignment, Vocabulary, __version__, align, ctc_loss
from tilekit._spans import Segment, Token, Word

__all__ = [
    "Alignment",
    "Decoder",
    "Hypothesis",
    "LanguageModel",
    "Segment",
    "Stream",
    "Token",
    "Vocabulary",
    "Word",
    "__version__",
    "align",
    "ctc_loss",
    "linalg",
]
