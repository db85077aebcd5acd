"""`tilekit.torch`'s loss against PyTorch's in float64."""

import inspect
import math
import pickle
import random
import subprocess
import sys

import pytest
import tilekit.torch as tk
import torch
import torch.nn.functional as F
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:.*float64.*")


@pytest.fixture
def batch():
    """Logits, targets and their lengths."""
    torch.manual_seed(0)
    return torch.randn(20, 3, 6), torch.randint(1, 6, (3, 5)), torch.tensor([20, 14, 17]), torch.tensor([5, 0, 3])


def after_softmax(scores, *rest, **options):
    return F.ctc_loss(scores.log_softmax(-1), *rest, **options)


def with_gradient(function, scores, *rest, upstream=1.0, **options):
    scores = scores.detach().requires_grad_()
    loss = function(scores, *rest, **options)
    (loss * upstream).sum().backward()
    return loss.detach(), scores.grad


def assert_agrees(ours, expected, atol=3e-5):
    assert_close(ours, expected, rtol=2e-5, atol=atol, check_dtype=False, equal_nan=True)


def random_arguments(pick):
    frames, items, classes = pick.choice([1, 7, 40, 150]), pick.choice([1, 2, 5, 33]), pick.choice([2, 5, 40, 700])
    order = pick.sample(range(3), 3)
    scores = torch.randn([(frames, items, classes)[axis] for axis in order]).permute([order.index(n) for n in range(3)])
    blank, most = pick.randrange(classes), pick.choice([0, 3, 12])
    targets = (blank + torch.randint(1, classes, (items, most))) % classes
    lengths = [torch.randint(frames // 2, frames + 1, (items,)), torch.randint(0, most + 1, (items,))]
    if most == 0 or pick.random() < 0.5:
        targets = targets[torch.arange(most) < lengths[1][:, None]]
    types = [torch.int64, torch.int32, torch.int16] + [torch.uint8] * (classes < 256)
    targets, form = targets.to(pick.choice([*types, torch.float32])), pick.choice([*types, tuple, list])
    lengths = [form(each.tolist()) if form in (tuple, list) else each.to(form) for each in lengths]
    if items == 1 and pick.random() < 0.7:
        scores, lengths = scores[:, 0], [each[0] if torch.is_tensor(each) else each for each in lengths]
    options = {"blank": blank, "reduction": pick.choice(["none", "sum", "mean"]), "zero_infinity": pick.random() < 0.5}
    return scores, [targets, *lengths], options


@pytest.mark.parametrize("seed", range(150))
def test_random_arguments(seed):
    torch.manual_seed(seed)
    scores, rest, options = random_arguments(random.Random(seed))
    options["upstream"] = torch.randn(after_softmax(scores, *rest, **options).shape) if seed % 3 else 1.0
    expected = with_gradient(after_softmax, scores.double(), *rest, **options)
    assert_agrees(with_gradient(tk.ctc_loss, scores, *rest, from_logits=True, **options), expected)
    # The drop-in gives PyTorch's gradient whether or not the probabilities add up to one.
    log_probs = scores.log_softmax(-1) if seed % 2 else scores - 3
    ours = with_gradient(tk.ctc_loss, log_probs, *rest, **options)
    assert_agrees(ours, with_gradient(F.ctc_loss, log_probs.double(), *rest, **options))
    assert ours[0].dtype == torch.float32


@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("excess", [8e-6, 1e-3])
def test_many_probabilities_that_nearly_add_up_to_one(reduction, excess):
    torch.manual_seed(0)
    logits, rest = torch.randn(400, 2, 300), (torch.tensor([[1, 2], [3, 3]]), (400, 300), (2, 1))
    logits[:, :, 0] += 14
    log_probs = logits.log_softmax(2) + excess
    ours = with_gradient(tk.ctc_loss, log_probs, *rest, reduction=reduction)
    assert_agrees(ours, with_gradient(F.ctc_loss, log_probs.double(), *rest, reduction=reduction))


def test_signatures_and_the_module(batch):
    for ours, original in ((tk.ctc_loss, F.ctc_loss), (tk.CTCLoss, torch.nn.CTCLoss)):
        defaults = [[(p.name, p.default) for p in inspect.signature(f).parameters.values()] for f in (ours, original)]
        assert defaults[0] == [*defaults[1], ("from_logits", False)]
    module = pickle.loads(pickle.dumps(tk.CTCLoss(reduction="none", from_logits=True)))
    assert_agrees(module(*batch), after_softmax(*batch, reduction="none"))


def test_an_empty_batch_and_plain_lengths(batch):
    logits, targets, *_ = batch
    loss, gradient = with_gradient(tk.ctc_loss, logits[:, :0], targets[:0], (), ())
    assert (loss.item(), gradient.shape) == (0, (20, 0, 6))
    assert_agrees(tk.ctc_loss(logits[:, 0], targets[0], 20, 4), F.ctc_loss(logits[:, 0], targets[0, :4], (20,), (4,)))


def test_padding_is_not_read_and_a_masked_class_gets_no_gradient(batch):
    log_probs, rest = batch[0].log_softmax(2), batch[1:]
    expected = with_gradient(tk.ctc_loss, log_probs, *rest)
    log_probs[14:, 1] = math.nan
    assert_close(with_gradient(tk.ctc_loss, log_probs, *rest), expected, rtol=0, atol=0)
    log_probs[:, 1, 3] = expected[1][:, 1, 3] = -math.inf
    assert_agrees(with_gradient(tk.ctc_loss, log_probs, *rest)[1], expected[1].nan_to_num(neginf=0))


@pytest.mark.parametrize("from_logits", [False, True])
def test_a_retained_graph_gives_fresh_gradients(batch, from_logits):
    scores, rest = batch[0].log_softmax(2).requires_grad_(), batch[1:]
    expected, loss = with_gradient(F.ctc_loss, scores, *rest)[1], tk.ctc_loss(scores, *rest, from_logits=from_logits)
    for factor in (1, 3, 1):
        (loss * factor).backward(retain_graph=True)
        assert_agrees(scores.grad, expected * factor)
        scores.grad.zero_()
    loss.backward()
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


@pytest.mark.parametrize("mode", ["eager", "create_graph", "compiled"])
def test_an_infinite_factor_leaves_zeros_alone(batch, mode):
    def focal(module, log_probs):
        # The first item has no path and the second no frames. The root's slope at their loss of zero is infinite.
        losses = module.ctc_loss(log_probs, batch[1], (2, 0, 17), (5, 0, 3), reduction="none", zero_infinity=True)
        return ((1 - (-losses).exp()).sqrt() * losses).sum()

    log_probs = batch[0].log_softmax(2).requires_grad_()
    ours = torch.compile(focal, backend="aot_eager", fullgraph=True) if mode == "compiled" else focal
    (gradient,) = torch.autograd.grad(ours(tk, log_probs), log_probs, create_graph=mode == "create_graph")
    assert gradient.isfinite().all()
    assert_agrees(gradient, torch.autograd.grad(focal(F, log_probs), log_probs)[0])


def test_lengths_may_change_before_backward_but_scores_and_targets_may_not(batch):
    logits, targets, input_lengths, target_lengths = batch
    expected = with_gradient(after_softmax, *batch)[1]
    with torch.inference_mode():
        target_lengths = target_lengths.clone()
    loss = tk.ctc_loss(logits.requires_grad_(), targets, input_lengths, target_lengths, from_logits=True)
    input_lengths //= 2
    for _ in range(2):
        assert_agrees(torch.autograd.grad(loss, logits, retain_graph=True)[0], expected)
    for saved in (logits, targets):
        loss = tk.ctc_loss(*batch, from_logits=True)
        saved.detach().fill_(1)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_second_derivative_is_an_error(batch):
    logits = batch[0].requires_grad_()
    loss = tk.ctc_loss(logits, *batch[1:], from_logits=True)
    (gradient,) = torch.autograd.grad(loss, logits, create_graph=True)
    assert_agrees(gradient, with_gradient(after_softmax, *batch)[1])
    with pytest.raises(NotImplementedError, match="second derivative"):
        (loss + gradient.square().sum()).backward()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_autograd(batch, mode):
    batch[0].requires_grad_()
    with mode():
        loss = tk.ctc_loss(*batch, from_logits=True)
    assert not loss.requires_grad
    assert_agrees(loss, after_softmax(*batch))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_scaled_16_bit_gradient_is_rounded_once(batch, dtype):
    logits, rest = (4 * batch[0]).to(dtype), batch[1:]
    expected = with_gradient(after_softmax, logits.double(), *rest, upstream=2.0**16)[1]
    gradient = with_gradient(tk.ctc_loss, logits, *rest, upstream=2.0**16, from_logits=True)[1]
    # Unscaled, these would be below float16's least number.
    tiny = (expected.abs() < 1e-3) & (expected > 1e-4)
    assert tiny.any() and gradient[tiny].ne(0).all()
    assert_close(gradient, expected.to(dtype), rtol=2 * torch.finfo(dtype).eps, atol=0.05)


def test_autocast(batch):
    log_probs = batch[0].log_softmax(2).bfloat16()
    with torch.autocast("cpu"):
        ours, expected = (with_gradient(f, log_probs, *batch[1:]) for f in (tk.ctc_loss, F.ctc_loss))
    assert_close(ours, expected)


def test_float64_keeps_its_type_and_warns_once(batch):
    doubles = batch[0].double(), *batch[1:]
    assert_close(with_gradient(tk.ctc_loss, *doubles), with_gradient(F.ctc_loss, *doubles), rtol=1e-5, atol=1e-5)
    code = "import torch, tilekit.torch as tk; x = torch.ones(1, 1, 2).double(); tk.conv1d(x, x); tk.conv1d(x, x)"
    errors = subprocess.run([sys.executable, "-I", "-Walways", "-c", code], capture_output=True, text=True).stderr
    assert errors.count("float64") == errors.count("<string>:1: UserWarning: input is float64") == 1


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("log_probs", torch.zeros(20, 3, 6, device="meta"), ValueError),
        ("log_probs", torch.zeros(20, 3, 6).long(), TypeError),
        ("log_probs", torch.zeros(20, 3, 6).to_sparse(), TypeError),
        ("log_probs", torch.zeros(6), ValueError),
        ("targets", [[1] * 5] * 3, TypeError),
        ("targets", torch.ones(3, 5, device="meta").long(), ValueError),
        ("targets", torch.zeros(3, 5).long(), ValueError),
        ("targets", torch.full((3, 5), 6), ValueError),
        ("targets", torch.full((3, 5), -100), ValueError),
        ("targets", torch.ones(9).long(), ValueError),
        ("input_lengths", (21, 1, 1), ValueError),
        ("input_lengths", (20, 20), ValueError),
        ("input_lengths", torch.ones(3), TypeError),
        ("input_lengths", None, TypeError),
        ("target_lengths", (1, -1, 1), ValueError),
        ("target_lengths", torch.ones(3, device="meta").long(), ValueError),
        ("blank", 6, ValueError),
        ("blank", -1, ValueError),
        ("blank", 0.5, TypeError),
        ("reduction", "max", ValueError),
        ("zero_infinity", "no", TypeError),
    ],
)
def test_errors_name_the_argument(batch, name, value, error):
    arguments = dict(zip(("log_probs", "targets", "input_lengths", "target_lengths"), batch, strict=True))
    with pytest.raises(error, match=name):
        tk.ctc_loss(**{**arguments, name: value})
