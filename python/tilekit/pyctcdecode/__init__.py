"""pyctcdecode 0.5's decoder on tilekit's search: `from tilekit.pyctcdecode import build_ctcdecoder`."""

from tilekit.pyctcdecode._decoder import BeamSearchDecoderCTC, build_ctcdecoder

__all__ = ["BeamSearchDecoderCTC", "build_ctcdecoder"]
