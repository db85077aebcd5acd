import tracemalloc
import warnings

import ml_dtypes
import numpy as np
import pytest
import tilekit


def plain_loss(logits, labels, blank=0):
    """The forward recursion in float64."""
    logits = logits.astype(np.float64)
    log_probs = logits - np.logaddexp.reduce(logits, 1, keepdims=True)
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    may_skip = np.append([False, True], states[2:] != states[:-2])[: len(states)]
    alpha = np.append(0.0, np.full(len(states), -np.inf))
    for row in log_probs:
        skipping = np.where(may_skip, np.append(-np.inf, alpha[:-2]), -np.inf)
        alpha = np.append(-np.inf, np.logaddexp.reduce([alpha[1:], alpha[:-1], skipping]) + row[states])
    return -np.logaddexp.reduce(alpha[-2:])


def test_losses_agree_with_a_plain_recursion(rng):
    for _ in range(40):
        frames, items, classes = rng.integers(1, 30), rng.integers(1, 5), rng.integers(2, 9)
        logits = rng.standard_normal((frames, items, classes), np.float32)
        blank = int(rng.integers(classes))
        targets = (blank + rng.integers(1, classes, (items, 6))) % classes
        used, lengths = rng.integers(1, frames + 1, items), rng.integers(0, 7, items)
        rows = [row[:length] for row, length in zip(targets, lengths, strict=True)]
        expected = np.array([plain_loss(logits[: used[i], i], rows[i], blank) for i in range(items)])
        padded = np.where(np.arange(6) < lengths[:, None], targets, -100).astype(np.int32)
        for form in (padded, np.concatenate(rows), padded.tolist()):
            found = tilekit.ctc_loss(logits, form, used, lengths.tolist(), blank=blank, threads=2)
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)
        mean = tilekit.ctc_loss(logits, padded, used, lengths, blank=blank, reduction="mean", zero_infinity=True)
        finite = np.where(np.isinf(expected), 0, expected)
        assert mean == pytest.approx(np.mean(finite / np.maximum(lengths, 1)), 1e-5, 1e-5)


def test_the_gradient_is_that_of_the_plain_loss(rng):
    logits, labels = rng.standard_normal((7, 4), np.float32), [1, 3, 3]
    loss, gradient = tilekit.ctc_loss(logits, labels, gradient=True)
    steps = 1e-5 * np.eye(logits.size).reshape(-1, 7, 4)
    slopes = [(plain_loss(logits + step, labels) - plain_loss(logits - step, labels)) / 2e-5 for step in steps]
    np.testing.assert_allclose(gradient.ravel(), slopes, atol=1e-5)
    probabilities = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    assert tilekit.ctc_loss(probabilities, labels, input="probs") == pytest.approx(loss, 1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_any_layout_gives_the_same_loss(rng, dtype):
    logits, targets = rng.standard_normal((20, 3, 5)).astype(dtype), rng.integers(1, 5, (3, 4))
    expected = tilekit.ctc_loss(logits.astype(np.float32), targets)
    misaligned = np.frombuffer(b"." + logits.tobytes(), dtype, offset=1).reshape(logits.shape)
    layouts = [logits, np.asfortranarray(logits), np.repeat(logits, 2, 2)[..., ::2], logits[::-1].copy()[::-1]]
    swapped = [logits.astype(logits.dtype.newbyteorder())] if dtype is not ml_dtypes.bfloat16 else []
    for layout in [*layouts, misaligned, *swapped]:
        losses, gradient = tilekit.ctc_loss(layout, targets[:, ::-1].copy()[:, ::-1], gradient=True)
        np.testing.assert_allclose(losses, expected, rtol=1e-6)
        assert gradient.dtype == dtype and gradient.shape == logits.shape


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_strided_scores_are_not_copied(dtype):
    scores = np.zeros((4, 500, 2000), dtype).transpose(1, 0, 2)[:, :, ::2]
    tracemalloc.start()
    tilekit.ctc_loss(scores, np.ones((4, 1), int))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < scores.nbytes / 20


def test_float64_is_narrowed_with_one_warning(monkeypatch):
    monkeypatch.setattr(tilekit._inputs, "_has_narrowed", False)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        losses = [tilekit.ctc_loss(np.zeros((3, 2)), [1]) for _ in range(2)]
    assert losses == pytest.approx([-np.log(0.75)] * 2)
    assert [(warning.filename, "float64" in str(warning.message)) for warning in caught] == [(__file__, True)]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"scores": np.zeros(3, np.float32)}, "scores"),
        ({"scores": "logits"}, "scores"),
        ({"scores": np.zeros((3, 2, 4), complex)}, "scores"),
        ({"targets": [[1, 2], [3]]}, "targets"),
        ({"targets": [[1.0], [2.0]]}, "targets"),
        ({"targets": [[1], [-1]]}, "targets"),
        ({"targets": [[1], [4]]}, "targets"),
        ({"targets": [[1], [2**32 + 1]]}, "targets"),
        ({"targets": [1, 2, 3], "target_lengths": [1, 1]}, "targets"),
        ({"input_lengths": [3, 4]}, r"input_lengths\[1\]"),
        ({"target_lengths": [1]}, "target_lengths"),
        ({"blank": -1}, "blank"),
        ({"blank": 2**70}, "blank"),
        ({"blank": 0.5}, "blank"),
        ({"reduction": "avg"}, "reduction"),
        ({"input": "softmax"}, "input"),
        ({"threads": 0}, "threads"),
    ],
)
def test_errors_name_the_argument(change, name):
    with pytest.raises((ValueError, TypeError), match=name):
        tilekit.ctc_loss(**{"scores": np.zeros((3, 2, 4), np.float32), "targets": [[1], [2]], **change})


def test_nothing_is_fine():
    assert tilekit.ctc_loss(np.zeros((5, 0, 3), np.float32), np.zeros((0, 2), int)).shape == (0,)
    assert tilekit.ctc_loss(np.zeros((0, 3), np.float32), []) == 0
