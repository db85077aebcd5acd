import copy
import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tilekit

SENTENCE = "HE WAS NOT AN ILL DISPOSED YOUNG MAN"
TOKENS = ["<pad>", "|", "a", "b"]
# "aa" sounds likeliest, "ab" next, and "ba" after that.
DOUBTFUL = np.array([[-9, -9, 0, -1.2], [0, -9, -9, -9], [-9, -9, 0, -0.5]], np.float32)
BINARY = Path(__file__).resolve().parents[2] / "tests" / "fixtures" / "kenlm" / "words.trie"

pytestmark = pytest.mark.filterwarnings("error")


def test_a_clip_is_transcribed_with_times(clip, vocab_path):
    decoder = tilekit.Decoder(vocab_path)
    best, second = decoder.decode_beams(clip, top=2)
    assert decoder.decode(clip) == tilekit.Decoder(vocab_path, greedy=True).decode(clip) == best.text == SENTENCE
    assert [word for word, _, _ in best.words] == SENTENCE.split() and best.words[0][1] == best.frames[0] == 13
    assert best.score > second.score and best.acoustic == pytest.approx(-tilekit.ctc_loss(clip, best.tokens), abs=1e-3)
    probabilities = np.exp(clip) / np.exp(clip).sum(1, keepdims=True)
    assert best.confidences == pytest.approx(probabilities[best.frames, best.tokens], abs=1e-5)
    assert decoder.decode_beams(probabilities)[0].score == pytest.approx(best.score, abs=1e-4)


def test_a_batch_gives_each_items_own_text(clip, vocab):
    decoder, lengths = tilekit.Decoder(vocab), [149, 50, 0]
    expected = [SENTENCE, "HE WAS NOT", ""]
    assert decoder.decode_batch(np.stack([clip] * 3), lengths, threads=2) == expected
    assert [beams[0].text for beams in decoder.decode_beams_batch([clip[:length] for length in lengths])] == expected
    assert decoder.decode_batch([]) == []
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tilekit.Decoder(vocab).decode, [clip[:length] for length in lengths] * 5)) == expected * 5


def test_a_stream_ends_as_one_call_does(clip, vocab):
    decoder = tilekit.Decoder(vocab, hotwords=["young"])
    stream, hasty = decoder.stream(top=3), decoder.stream(max_delay=10)
    for chunk in np.array_split(clip, [0, 1, 20, 100]):
        stream.feed(chunk)
        hasty.feed(chunk)
        assert SENTENCE.startswith(stream.stable_text) and stream.text.startswith(stream.stable_text)
    assert hasty.stable_text == SENTENCE
    assert stream.finish() == decoder.decode_beams(clip, top=3)
    with pytest.raises(ValueError, match="finished"):
        stream.feed(clip)


def test_each_scorer_has_its_say(arpa, tmp_path):
    def best(**options):
        return tilekit.Decoder(TOKENS, **options).decode_beams(DOUBTFUL)[0]

    (tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbfBA\r\n")
    assert best().text == "aa"
    assert (best(hotwords={"BA": 3}).text, best(hotwords=tmp_path / "list.txt", hotword_weight=4).language) == ("ba", 4)
    assert tilekit.Decoder(TOKENS).decode(DOUBTFUL, hotwords=["bb"]) == "bb"
    assert best(lexicon=tmp_path / "list.txt").text == best(lexicon=["ba", "bb"]).text == "ba"
    model = tilekit.LanguageModel(arpa)
    assert (model.order, "ab" in model, "aa" in model) == (2, True, False)
    assert (model.score("ab a"), model.score("ab a", False, False)) == pytest.approx((-1.8, -1.4))
    found = best(lm=model, alpha=1, beta=0.5)
    assert (found.text, found.language) == ("ab", pytest.approx(np.log(10) * model.score("ab") + 0.5))
    with pytest.warns(UserWarning, match="lexicon"):
        assert tilekit.Decoder(TOKENS, lexicon=["bb"], top_classes=1).decode(DOUBTFUL) == ""


def test_a_decoder_pickles_whole(arpa, tmp_path):
    (tmp_path / "words.txt").write_text("ab\nba\n")
    decoder = tilekit.Decoder(TOKENS, lm=arpa, lexicon=tmp_path / "words.txt", hotwords=["ba"], alpha=0.7, beam_width=9)
    expected = decoder.decode_beams(DOUBTFUL)
    shutil.rmtree(tmp_path)
    for other in (pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(decoder)))), copy.deepcopy(decoder)):
        assert other.decode_beams(DOUBTFUL) == expected
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(decoder.decode_beams, [DOUBTFUL]) == [expected]
    with pytest.raises(ValueError, match="newer tilekit"):
        decoder.__setstate__({"version": 2})


def test_a_mapped_model_pickles_as_its_path(tmp_path):
    path = Path(shutil.copy(BINARY, tmp_path))
    stored = pickle.dumps(tilekit.LanguageModel(path, mmap=True))
    assert path.read_bytes() not in stored
    assert pickle.loads(stored).score("a b") == tilekit.LanguageModel(path).score("a b")
    path.write_bytes(b"another file")
    with pytest.raises(ValueError, match="is not the file"):
        pickle.loads(stored)
    with pytest.raises(ValueError, match=path.name):
        tilekit.LanguageModel(path)


def test_pickles_of_the_first_version_open():
    with (Path(__file__).parent / "stored" / "version-1.pickle").open("rb") as file:
        own, compatible = pickle.load(file)
    assert (own.decode(DOUBTFUL), compatible.decode(DOUBTFUL)) == ("ba", "ab")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"beam_width": 0}, "beam_width"),
        ({"beam_width": "wide"}, "beam_width"),
        ({"alpha": 1.0}, "alpha needs"),
        ({"greedy": True, "margin": 3}, "margin"),
        ({"min_probability": 2}, "min_probability"),
        ({"min_probability": "low"}, "min_probability"),
        ({"hotwords": [3]}, "hotwords"),
        ({"hotwords": ["r2d2"]}, "hotwords"),
        ({"lexicon": 3}, "lexicon"),
        ({"lexicon": ["xyz"]}, "lexicon"),
        ({"input": "scores"}, "input"),
        ({"lm": 3}, "language model"),
    ],
)
def test_errors_name_the_argument(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tilekit.Decoder(TOKENS, **options).decode(DOUBTFUL)


def test_bad_scores_are_refused(clip, vocab):
    decoder = tilekit.Decoder(vocab)
    spoiled = clip.copy()
    spoiled[7, 3] = np.nan
    for batch, message in [([clip, spoiled], r"scores\[1\].*frame 7"), ([clip, clip[:, :5]], "5"), (clip, "batch")]:
        with pytest.raises(ValueError, match=message):
            decoder.decode_batch(batch)
    with pytest.raises(ValueError, match="transposed"):
        decoder.decode(clip.T)


@pytest.mark.filterwarnings("ignore")
def test_a_warm_up_on_noise_does_not_fix_the_blank(clip, vocab):
    for seed in range(12):
        noise = np.random.default_rng(seed).standard_normal(clip.shape, np.float32)
        vocabulary = tilekit.Vocabulary(vocab)
        decoder = tilekit.Decoder(vocabulary, beam_width=4)
        decoder.decode(noise)
        assert decoder.decode(clip) == SENTENCE
        assert tilekit.align(clip, SENTENCE, vocabulary).segments[0].score > 0.8


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("step", [1, 3, 20])
def test_a_stream_does_not_take_its_blank_from_one_frame(step):
    tokens = ["<unk>", "▁a", "▁b", "c"]
    scores = 9 * np.eye(5, dtype=np.float32)[[0, 1, 4, 4, 3, 4, 4, 2, 4, 4, 4, 3]] - 9
    stream, chunk = tilekit.Decoder(tokens).stream(), np.empty((step, 5), np.float32)
    for start in range(0, len(scores), step):
        count = len(scores[start : start + step])
        chunk[:count] = scores[start : start + step]
        stream.feed(chunk[:count])
    assert stream.finish() == tilekit.Decoder(tokens).decode_beams(scores, top=1)


def test_a_stream_that_ends_before_the_blank_shows_says_so():
    stream = tilekit.Decoder(["<unk>", "▁a", "▁b", "c"]).stream()
    stream.feed(np.eye(5, dtype=np.float32)[[0, 1, 4]] - 1)
    with pytest.raises(ValueError, match="scores has shape"):
        stream.feed(DOUBTFUL)
    with pytest.raises(ValueError, match="blank"):
        stream.finish()
