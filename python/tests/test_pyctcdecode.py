import gzip
import inspect
import json
import multiprocessing
import pickle
import shutil

import numpy as np
import pyctcdecode
import pytest
import tilekit
from tilekit.pyctcdecode import BeamSearchDecoderCTC, build_ctcdecoder

LABELS = ["", " ", "a", "b"]
ALPHABETS = [
    LABELS,
    ["a", "b", " "],
    ["<pad>", "<s>", "<unk>", "|", "A", "B"],
    ["_", "a", "b", "|", " "],
    ["▁a", "▁b", "a", "b", "▁ab", "▁"],
    ["[PAD]", "a", "b", "##a", "##b"],
    ["", "天", "地", " "],
]
EXACT = {"beam_width": 5000, "beam_prune_logp": -100.0, "token_min_logp": -100.0}


def classes(labels):
    return len(pyctcdecode.Alphabet.build_alphabet(labels).labels)


def test_the_signatures_are_pyctcdecodes():
    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(each.name, each.default) for each in found if each.kind != each.KEYWORD_ONLY]

    assert parameters(build_ctcdecoder) == parameters(pyctcdecode.build_ctcdecoder)
    for name in "decode decode_beams decode_batch decode_beams_batch reset_params save_to_dir load_from_dir".split():
        assert parameters(getattr(BeamSearchDecoderCTC, name)) == parameters(
            getattr(pyctcdecode.BeamSearchDecoderCTC, name)
        )


@pytest.mark.parametrize("labels", ALPHABETS)
def test_random_scores_give_pyctcdecodes_beams(rng, labels):
    ours, theirs = build_ctcdecoder(labels), pyctcdecode.build_ctcdecoder(labels)
    for _ in range(15):
        logits = 2 * rng.standard_normal((rng.integers(1, 5), classes(labels)), np.float32)
        options = {**EXACT, "token_min_logp": rng.choice([-100.0, -3.0])}
        if "a" in labels and rng.integers(2):
            options |= {"hotwords": ["ab a", "bb"], "hotword_weight": rng.uniform(0, 3), "token_min_logp": -100.0}
        found, expected = (decoder.decode_beams(logits, **options) for decoder in (ours, theirs))
        scores = {text: pytest.approx(pair, abs=1e-4) for text, _, _, *pair in expected}
        assert {text: pair for text, _, _, *pair in found} == scores
        assert all([word for word, _ in frames] == text.split() for text, _, frames, _, _ in found)
        assert ours.decode(logits, **options) == expected[0][0]


def test_a_clip_gives_pyctcdecodes_text_and_times(clip, vocab):
    labels = sorted(vocab, key=vocab.get)
    ours, theirs = (
        module.build_ctcdecoder(labels).decode_beams(clip)[0] for module in (tilekit.pyctcdecode, pyctcdecode)
    )
    assert ours[:2] == theirs[:2] and ours[3:] == pytest.approx(theirs[3:], abs=0.02)
    np.testing.assert_allclose([frames for _, frames in ours[2]], [frames for _, frames in theirs[2]], atol=2)
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        decoder = build_ctcdecoder(labels)
        assert decoder.decode_batch(pool, [clip, clip[:50]]) == [ours[0], "HE WAS NOT"]
        assert decoder.decode_beams_batch(pool, clip[None])[0][0] == (ours[0], *ours[2:])


def test_the_weights_mean_what_they_mean_there(rng, arpa):
    model = tilekit.LanguageModel(arpa)
    for unigrams, listed in [(None, {"a", "ab", "ba"}), (["a", "bb", "c"], {"a", "bb"}), ([], {"a", "ab", "ba", "bb"})]:
        decoder = build_ctcdecoder(LABELS, str(arpa), unigrams)
        for _ in range(6):
            alpha, beta, offset, boundary = (
                rng.uniform(0, 2),
                rng.uniform(-2, 2),
                rng.uniform(-9, 0),
                bool(rng.integers(2)),
            )
            decoder.reset_params(alpha, beta, offset, boundary)
            beams = decoder.decode_beams(rng.standard_normal((7, 4), np.float32), **EXACT)
            assert len(beams) > 100
            for text, _, _, acoustic, score in beams:
                log10 = model.score(text, boundary, boundary) + offset * sum(
                    word not in listed for word in text.split()
                )
                assert score - acoustic == pytest.approx(
                    alpha * np.log(10) * log10 + beta * len(text.split()), abs=1e-3
                )


def test_a_saved_decoder_loads_whole(rng, arpa, tmp_path):
    packed = tmp_path / "model.arpa.gz"
    packed.write_bytes(gzip.compress(arpa.read_bytes()))
    logits = rng.standard_normal((9, 4), np.float32)
    for number, options in enumerate([{}, {"kenlm_model_path": packed, "unigrams": ["a", "bb"], "alpha": 0.9}]):
        decoder, folder = build_ctcdecoder(LABELS, **options), tmp_path / str(number)
        decoder.save_to_dir(folder)
        for other in (BeamSearchDecoderCTC.load_from_dir(folder), pickle.loads(pickle.dumps(decoder))):
            assert other.decode_beams_batch(None, [logits]) == decoder.decode_beams_batch(None, [logits])
    inner = pyctcdecode.BeamSearchDecoderCTC.parse_directory_contents(folder)["language_model"]
    assert pyctcdecode.LanguageModel.parse_directory_contents(inner)["kenlm"].endswith("model.arpa")
    assert pyctcdecode.BeamSearchDecoderCTC.load_from_dir(tmp_path / "0")._alphabet.labels == LABELS
    (folder / ".tilekit.json").write_text('{"version": 2}')
    with pytest.raises(ValueError, match="newer tilekit"):
        BeamSearchDecoderCTC.load_from_dir(folder)


def test_a_folder_of_pyctcdecodes_own_loads(arpa, tmp_path):
    folder = tmp_path / "saved"
    (folder / "language_model").mkdir(parents=True)
    shutil.copy(arpa, folder / "language_model")
    (folder / "alphabet.json").write_text(pyctcdecode.Alphabet.build_alphabet(["<pad>", "|", "a", "b"]).dumps())
    (folder / "language_model" / "unigrams.txt").write_bytes(b"a\r\nab\r\n")
    attributes = {"alpha": 1.0, "beta": 0.0, "unk_score_offset": -10.0, "score_boundary": False}
    (folder / "language_model" / "attrs.json").write_text(json.dumps(attributes))
    text, _, _, acoustic, score = BeamSearchDecoderCTC.load_from_dir(folder).decode_beams(9 * np.eye(4, dtype="f")[2:])[
        0
    ]
    assert (text, score - acoustic) == ("ab", pytest.approx(-1.1 * np.log(10)))


def test_what_cannot_be_honoured_is_refused(arpa):
    decoder, logits = build_ctcdecoder(LABELS, arpa), np.eye(4, dtype=np.float32)
    for options, name in [
        ({"lm_start_state": decoder.decode_beams(logits)[0][1]}, "lm_start_state"),
        ({"prune_history": True}, "prune_history"),
        ({"beam_prune_logp": 1.0}, "beam_prune_logp"),
        ({"hotwords": "ab"}, "hotwords"),
        ({"logits": logits[:, :3]}, "logits"),
    ]:
        with pytest.raises((ValueError, TypeError), match=name):
            decoder.decode_beams(**{"logits": logits, **options})
    with pytest.raises(ValueError, match="unk_score_offset"):
        decoder.reset_params(unk_score_offset=1.0)
    with pytest.warns(UserWarning, match="r2d2"):
        decoder.decode(logits, hotwords=["r2d2"])


def test_it_decodes_for_the_speech_pipeline_of_transformers(vocab, vocab_path):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.Wav2Vec2Config(vocab_size=32, conv_dim=[8] * 7, initializer_range=1.0, **sizes)
    model = transformers.Wav2Vec2ForCTC(config).eval()
    ours, theirs = (
        transformers.pipeline(
            "automatic-speech-recognition",
            model=model,
            feature_extractor=transformers.Wav2Vec2FeatureExtractor(),
            tokenizer=transformers.Wav2Vec2CTCTokenizer(vocab_path),
            decoder=module.build_ctcdecoder(sorted(vocab, key=vocab.get)),
            device="cpu",
        )(
            np.sin(np.arange(4000, dtype=np.float32) ** 1.5),
            return_timestamps="word",
            decoder_kwargs={"beam_width": 300},
        )
        for module in (tilekit.pyctcdecode, pyctcdecode)
    )
    assert ours["text"] == theirs["text"] != ""
    assert [chunk["text"] for chunk in ours["chunks"]] == ours["text"].split()


@pytest.mark.parametrize("labels", [["a b", "c", " "], ["a", "\t", "\u3000", " "], ["▁a", "\xa0", "b\n"]])
def test_white_space_in_a_label_leaves_each_word_its_frames(rng, labels):
    beams = build_ctcdecoder(labels).decode_beams(rng.standard_normal((4, len(labels) + 1), np.float32), **EXACT)
    assert all([word for word, _ in frames] == text.split() for text, _, frames, _, _ in beams)


@pytest.mark.parametrize(
    ("name", "content"),
    [(".tilekit.json", ""), (".tilekit.json", "1"), ("alphabet.json", '{"labels": 3, "is_bpe": 0}')],
)
def test_a_damaged_file_of_a_folder_is_named(tmp_path, name, content):
    build_ctcdecoder(LABELS).save_to_dir(tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=name):
        BeamSearchDecoderCTC.load_from_dir(tmp_path)
