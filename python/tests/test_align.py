import html
import pickle
import shutil

import numpy as np
import pytest
import srt
import tilekit
import webvtt
from praatio import textgrid

SENTENCE = "He was not an ill-disposed young man."
AWKWARD = '“He” was <not> an --> "ill-disposed" {young} & man.'


def test_a_text_gets_times_and_offsets(clip, vocab_path):
    text = f"Déjà vu is never said.\nANN: {SENTENCE.replace('young', '9')}"
    with pytest.warns(UserWarning, match="not found in the speech: 1 of 2"):
        result = tilekit.align(clip, text, vocab_path, gaps=True, frame_seconds=0.02)
    assert [(segment.found, segment.start, segment.end_seconds) for segment in result.segments] == [
        (False, None, None),
        (True, 13, 2.64),
    ]
    assert all(text[slice(*span.offsets)] == span.text for span in result.words + result.segments)
    assert [(word.text, word.start, word.end) for word in result.words if not word.matched] == [("9", 107, 116)]
    assert all((result.path[token.start : token.end] == token.token).all() for token in result.tokens)
    assert result.frame_scores.sum() == pytest.approx(result.score, 1e-4)
    assert pickle.loads(pickle.dumps(result.words)) == result.words


def test_a_poor_fit_names_the_remedy(clip, vocab):
    with pytest.warns(UserWarning, match="gaps=True"):
        result = tilekit.align(clip, "Dogs bark.", vocab)
    with pytest.raises(ValueError, match="frame_seconds"):
        result.to_srt()


def test_independent_parsers_read_each_format(clip, vocab, tmp_path):
    result = tilekit.align(clip, AWKWARD, vocab, frame_seconds=0.02)
    words = [(word.start_seconds, word.end_seconds, word.text) for word in result.words]

    (cue,) = srt.parse(result.to_srt())
    assert (cue.start.total_seconds(), cue.end.total_seconds()) == (0.26, 2.64)
    assert cue.content.replace("\u2060", "").split() == AWKWARD.split()

    (caption,) = webvtt.from_string(result.to_vtt())
    assert (caption.start, caption.end) == ("00:00:00.260", "00:00:02.640")
    assert html.unescape(caption.text).split() == AWKWARD.split()

    (tmp_path / "a.TextGrid").write_text(result.to_textgrid(), encoding="utf-8")
    grid = textgrid.openTextgrid(str(tmp_path / "a.TextGrid"), includeEmptyIntervals=False)
    assert [tuple(entry) for entry in grid.getTier("words").entries] == words
    assert [entry.label for entry in grid.getTier("sentences").entries] == [AWKWARD]

    rows = np.genfromtxt(result.to_ctm("my clip").splitlines(), dtype=None, encoding="utf-8", comments=";;")
    assert [(start, round(start + length, 3), word) for _, _, start, length, word, _ in rows] == words


def test_subtitles_are_retimed(clip, vocab):
    cues = "1\n00:01:00,000 --> 00:01:01,000\n<i>He was not</i>\n\n"
    cues += "2\n00:01:02,000 --> 00:01:03,000\nan ill-disposed\nyoung man\n"
    retimed = list(srt.parse(tilekit.align(clip, cues, vocab, frame_seconds=0.02).to_srt()))
    assert [cue.content for cue in retimed] == [cue.content for cue in srt.parse(cues)]
    assert [cue.start.total_seconds() for cue in retimed] == [0.26, 1.24]


@pytest.mark.filterwarnings("error")
def test_any_form_of_vocabulary_and_scores_will_do(clip, vocab, vocab_path, tmp_path):
    class Tokenizer:
        def get_vocab(self):
            return {token: np.int64(number) for token, number in vocab.items()}

    def spans(scores, vocabulary, **options):
        return [(word.start, word.end) for word in tilekit.align(scores, SENTENCE, vocabulary, **options).words]

    expected, tokens = spans(clip, str(vocab_path)), sorted(vocab, key=vocab.get)
    stored = pickle.dumps(tilekit.Vocabulary(shutil.copy(vocab_path, tmp_path), blank="<pad>"))
    (tmp_path / "vocab.json").unlink()
    probabilities = np.exp(clip) / np.exp(clip).sum(1, keepdims=True)
    for vocabulary in (tokens, Tokenizer(), pickle.loads(stored), tilekit.Vocabulary(vocab)):
        for scores in (clip, clip[None], probabilities, clip.astype(np.float16)):
            assert spans(scores, vocabulary) == expected
    assert spans(np.roll(clip, -1, 1), tokens[1:]) == expected
    assert spans(np.log(probabilities), vocab, unchecked=True, memory_limit=100_000) == expected


def test_a_vocabulary_of_the_first_stored_version_opens(clip, vocab_path):
    source = dict.fromkeys(["added_tokens", "blank_token", "marking", "language"])
    source |= {"text": vocab_path.read_text(), "blank": "0"}
    assert tilekit.align(clip, SENTENCE, tilekit.Vocabulary._unpickle(1, source)).words[0].start == 13
    with pytest.raises(ValueError, match="newer tilekit"):
        tilekit.Vocabulary._unpickle(2, source)


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"vocabulary": "no such file.json"}, FileNotFoundError, "no such file.json"),
        ({"vocabulary": 7}, TypeError, "vocabulary"),
        ({"vocabulary": ["a", "b"]}, ValueError, "32 classes"),
        ({"text": b"bytes"}, TypeError, "text"),
        ({"frame_seconds": 0}, ValueError, "frame_seconds"),
        ({"unchecked": True}, ValueError, "unchecked"),
        ({"memory_limit": 10}, ValueError, "memory limit"),
        ({"scores": np.zeros((2, 9, 32), np.float32)}, ValueError, "scores"),
    ],
)
def test_errors_name_their_cause(clip, vocab, change, kind, message):
    with pytest.raises(kind, match=message):
        tilekit.align(**{"scores": clip, "text": SENTENCE, "vocabulary": vocab, **change})
