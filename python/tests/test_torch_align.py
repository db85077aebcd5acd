"""`tilekit.torch`'s forced alignment against torchaudio's."""

import math
import random
from dataclasses import astuple

import pytest
import tilekit.torch as tk
import torch
import torchaudio.functional as audio
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:.*float64.*")


@pytest.mark.parametrize("seed", range(40))
def test_random_arguments(seed):
    pick, _ = random.Random(seed), torch.manual_seed(seed)
    labels, classes = pick.randint(1, 30), pick.choice([2, 6, 300])
    frames, blank = 2 * labels + pick.randrange(60), pick.randrange(classes)
    log_probs = torch.randn(1, frames, classes, dtype=pick.choice([torch.float32, torch.float64])).log_softmax(2)
    targets = ((blank + torch.randint(1, classes, (1, labels))) % classes).to(pick.choice([torch.int32, torch.int64]))
    lengths = (torch.tensor([frames]), torch.tensor([labels])) if seed % 2 else ()
    ours, expected = (module.forced_align(log_probs, targets, *lengths, blank=blank) for module in (tk, audio))
    assert_close(ours, expected, rtol=0, atol=0)
    spans = [module.merge_tokens(ours[0][0], ours[1][0].exp(), blank) for module in (tk, audio)]
    assert [(*astuple(span), len(span)) for span in spans[0]] == [(*astuple(span), len(span)) for span in spans[1]]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_speech(clip, vocab, dtype):
    log_probs = torch.from_numpy(clip).reshape(1, -1, len(vocab)).log_softmax(2).to(dtype)
    targets = torch.tensor([[vocab[letter] for letter in "HE|WAS|NOT|AN|ILL|DISPOSED|YOUNG|MAN|"]])
    path, scores = audio.forced_align(log_probs.double(), targets)
    assert_close(tk.forced_align(log_probs, targets), (path, scores.to(dtype)))


def test_a_ragged_batch_is_aligned_item_by_item():
    torch.manual_seed(0)
    log_probs, targets = torch.randn(30, 3, 5).log_softmax(2).transpose(0, 1), torch.randint(1, 5, (3, 6))
    log_probs[1, 20:] = math.nan
    paths, scores = tk.forced_align(log_probs, targets, [30, 20, 25], [6, 2, 0])
    for item, (frames, labels) in enumerate([(30, 6), (20, 2)]):
        expected = audio.forced_align(log_probs[None, item, :frames].contiguous(), targets[None, item, :labels])
        assert_close((paths[None, item, :frames], scores[None, item, :frames]), expected)
    assert not paths[2].any() and not paths[1, 20:].any() and not scores[1, 20:].any()
    assert tk.merge_tokens(paths[2], scores[2]) == []


def test_a_blank_that_is_no_class_keeps_every_run():
    tokens, scores = torch.tensor([0, 0, 1, 0]), torch.arange(4.0)
    ours, expected = ([astuple(span) for span in module.merge_tokens(tokens, scores, -1)] for module in (tk, audio))
    assert ours == expected and len(ours) == 3


def test_errors_name_the_argument():
    log_probs, targets = torch.zeros(1, 3, 4), torch.tensor([[1, 2]])
    for arguments, message in [
        ((log_probs, torch.tensor([[1, 1, 2]])), "targets of item 0: no alignment"),
        ((log_probs * math.nan, targets), "log_probs .* NaN"),
        ((log_probs, targets - 1), "targets"),
        ((log_probs[0], targets), "log_probs"),
        ((log_probs.to("meta"), targets), "log_probs is on meta"),
        ((log_probs, targets, torch.tensor([4])), "input_lengths"),
    ]:
        with pytest.raises(ValueError, match=message):
            tk.forced_align(*arguments)
    with pytest.raises(ValueError, match="tokens and scores"):
        tk.merge_tokens(targets, targets.float())
