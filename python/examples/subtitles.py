"""Transcribes a recording of English speech, and turns its text into subtitles.

    pip install torch transformers soundfile scipy
    python subtitles.py talk.wav talk.txt talk.srt

The text need not be verbatim. The model is fetched on the first run.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile
import tilekit
import torch
from numpy.typing import NDArray
from scipy.signal import resample_poly
from transformers import AutoModelForCTC, AutoTokenizer

MODEL = "facebook/wav2vec2-base-960h"
RATE = 16_000
FRAME_SAMPLES = 320
# The model hears a long recording in windows. Each has a margin of context whose frames are dropped.
WINDOW_FRAMES, MARGIN_FRAMES = 1000, 100


def read_audio(path: Path) -> NDArray[np.float32]:
    channels, rate = soundfile.read(path, dtype="float32", always_2d=True)
    samples: NDArray[np.float32] = resample_poly(channels.mean(1), RATE, rate).astype(np.float32)
    return samples


@torch.inference_mode()
def listen(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """The model's logits, `[frames, classes]`."""
    model, parts = AutoModelForCTC.from_pretrained(MODEL), []
    for start in range(0, len(samples) // FRAME_SAMPLES - 1, WINDOW_FRAMES):
        first = max(start - MARGIN_FRAMES, 0)
        window = samples[first * FRAME_SAMPLES : (start + WINDOW_FRAMES + MARGIN_FRAMES) * FRAME_SAMPLES]
        scaled = torch.from_numpy((window - window.mean()) / (window.std() + 1e-7))
        parts.append(model(scaled[None]).logits[0, start - first :][:WINDOW_FRAMES].numpy())
    return np.concatenate(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("audio", "text", "subtitles"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    text = arguments.text.read_text("utf-8-sig")

    logits = listen(read_audio(arguments.audio))
    vocabulary = tilekit.Vocabulary(AutoTokenizer.from_pretrained(MODEL))
    print(tilekit.Decoder(vocabulary).decode(logits))
    alignment = tilekit.align(logits, text, vocabulary, gaps=True, frame_seconds=FRAME_SAMPLES / RATE)
    arguments.subtitles.write_text(alignment.to_srt(), "utf-8")


if __name__ == "__main__":
    main()
