"""A wrong argument is named in the message itself, where logs and Python 3.10 show it."""

import numpy as np
import pytest
import tilekit
from tilekit.pyctcdecode import build_ctcdecoder

TOKENS = ["<pad>", "|", "a", "b"]
SCORES = np.eye(4, dtype=np.float32) - 1


def message(call, **arguments):
    with pytest.raises((TypeError, ValueError)) as raised:
        call(**arguments)
    return str(raised.value)


def test_a_wrong_type_is_named(arpa):
    decoder, compatible, model = tilekit.Decoder(TOKENS), build_ctcdecoder(TOKENS), tilekit.LanguageModel(arpa)
    aligning = {"scores": SCORES, "text": "ab", "vocabulary": TOKENS, "frame_seconds": 0.02}
    for call, usual, others in [
        (tilekit.ctc_loss, {"scores": SCORES, "targets": [2]}, "blank reduction zero_infinity input gradient threads"),
        (tilekit.align, aligning, "gaps input unchecked memory_limit threads"),
        (tilekit.align(**aligning).to_ctm, {}, "recording"),
        (tilekit.Vocabulary, {"tokens": TOKENS}, "blank marking language"),
        (tilekit.Decoder, {"vocabulary": TOKENS}, "lexicon hotwords hotword_weight beam_width top_classes margin"),
        (decoder.decode_beams_batch, {"batch": [SCORES]}, "lengths top hotwords threads"),
        (decoder.stream, {}, "top max_delay hotwords"),
        (tilekit.LanguageModel, {"path": arpa}, "mmap"),
        (model.score, {"sentence": "a"}, "bos eos"),
        (tilekit.linalg.lu_solve, {"lu_and_piv": ([[1]], [0]), "b": [1]}, "trans threads"),
        (build_ctcdecoder, {"labels": TOKENS, "kenlm_model_path": model}, "unigrams alpha lm_score_boundary"),
        (compatible.decode_batch, {"pool": None, "logits_list": [SCORES]}, "beam_width hotwords hotword_weight"),
    ]:
        for name in {*usual, *others.split()} - {"kenlm_model_path"}:
            assert name in message(call, **{**usual, name: object()})


def test_a_wrong_value_is_refused_at_once():
    assert "blank" in message(tilekit.ctc_loss, scores=SCORES, targets=[2], blank=np.uint64(2**63))
    assert "frame_seconds" in message(tilekit.align, scores=SCORES, text="a", vocabulary=TOKENS, frame_seconds=10**400)
    assert "top" in message(tilekit.Decoder(TOKENS).stream, top=0)


def test_a_container_that_would_be_misread_is_refused():
    assert "labels" in message(build_ctcdecoder, labels={"a": 1, "<pad>": 0})
    assert "labels" in message(build_ctcdecoder, labels=set(TOKENS))
    assert "lexicon" in message(tilekit.Decoder, vocabulary=TOKENS, lexicon={"ab": "b a"})
