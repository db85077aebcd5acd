"""Stand-ins for PyTorch's CTC loss and convolutions, and for torchaudio's forced alignment, on CPU tensors.

They take the originals' arguments, work with autograd, autocast and `torch.compile`, and run on
`torch.get_num_threads()` threads. float64 is computed in float32, with one warning.
"""

from tilekit.torch._align import TokenSpan, forced_align, merge_tokens
from tilekit.torch._conv import conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d
from tilekit.torch._loss import CTCLoss, ctc_loss

__all__ = [
    "CTCLoss",
    "TokenSpan",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "ctc_loss",
    "forced_align",
    "merge_tokens",
]
