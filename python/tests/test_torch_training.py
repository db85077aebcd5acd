"""`tilekit.torch` in a model: compiled, traced, on several threads and in two processes."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import tilekit.torch as tk
import torch
import torch.nn.functional as F
from torch.testing import assert_close


class Model(torch.nn.Module):
    def __init__(self, functions, reduction="mean"):
        super().__init__()
        torch.manual_seed(0)
        self.functions, self.reduction = functions, reduction
        self.down, self.up = torch.nn.Conv2d(2, 4, 3), torch.nn.ConvTranspose1d(4, 6, 4)

    def forward(self, features, targets, input_lengths, target_lengths):
        hidden = self.functions.conv2d(features, self.down.weight, self.down.bias, (1, 2), 1).tanh().mean(2)
        logits = self.functions.conv_transpose1d(hidden, self.up.weight, self.up.bias, stride=2, padding=[1])
        log_probs = logits.permute(2, 0, 1).log_softmax(2)
        losses = self.functions.ctc_loss(log_probs, targets, input_lengths, target_lengths, reduction=self.reduction)
        return (losses * losses.detach().sqrt()).sum() if self.reduction == "none" else losses


def batch(items, frames):
    torch.manual_seed(frames)
    lengths = torch.randint(frames // 2, frames, (items,)), torch.randint(1, 6, (items,))
    return torch.randn(items, 2, 5, frames), torch.randint(1, 6, (items, 7)), *lengths


def step(model, *arguments):
    model.zero_grad()
    loss = model(*arguments)
    loss.backward()
    return [loss.detach(), *(parameter.grad for parameter in model.parameters())]


def train(model, arguments):
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(5):
        step(model, *arguments)
        optimiser.step()
    return [parameter.detach() for parameter in model.parameters()]


def assert_agrees(ours, expected):
    assert_close(ours, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("backend", "reduction"), [("aot_eager", "none"), ("inductor", "mean")])
def test_one_compiled_graph_serves_all_sizes(backend, reduction):
    torch.compiler.reset()
    compiled = torch.compile(Model(tk, reduction), backend=backend, fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for arguments in (batch(3, 24), batch(8, 37)):
            assert_agrees(step(compiled, *arguments), step(Model(F, reduction), *arguments))


def test_compiling_with_autocast_and_other_argument_forms():
    def function(input, weight, targets, lengths):
        with torch.autocast("cpu"):
            logits = tk.conv2d(input, weight, padding="same")[:, :, 0].permute(2, 0, 1)
            loss = tk.CTCLoss(from_logits=True)(logits, targets, lengths, (2, 1))
        return logits, loss, tk.forced_align(logits.transpose(0, 1).log_softmax(2), targets, lengths)

    torch.manual_seed(0)
    compiled, targets = torch.compile(function, backend="aot_eager", fullgraph=True), torch.tensor([[1, 2], [2, 1]])
    for frames in (9, 12):
        input = torch.randn(2, 3, 4, frames).to(memory_format=torch.channels_last)
        arguments = input, torch.randn(5, 3, 2, 2, requires_grad=True), targets, [frames, frames - 2]
        assert_close(compiled(*arguments), function(*arguments))


def test_the_operators_keep_their_contracts():
    features, *rest = batch(3, 24)
    logits = torch.randn(3, 24, 6).transpose(0, 1).requires_grad_()
    operands = features.requires_grad_(), torch.randn(4, 2, 3, 3, requires_grad=True), None
    for operator, arguments in [
        (torch.ops.tilekit.ctc_loss, (logits, *rest, 0, "none", False, True, True)),
        (torch.ops.tilekit.best_paths, (logits.detach().transpose(0, 1), *rest, 0)),
        (torch.ops.tilekit.convolve, ("output", *operands, [3, 4, 3, 22], [1, 1, 0, 0, 0] * 2, 1, True)),
    ]:
        checks = ("test_schema", "test_autograd_registration", "test_faketensor")
        assert set(torch.library.opcheck(operator, arguments, test_utils=checks).values()) == {"SUCCESS"}


def test_an_exported_model_holds_the_calls_and_not_their_results():
    with torch.no_grad():
        exported = torch.export.export(Model(tk), batch(3, 24), strict=False).module()
    features, *rest = batch(3, 24)
    assert_agrees(step(exported, -features, *rest), step(Model(F), -features, *rest))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_tangent_is_refused_and_not_dropped(is_compiled):
    def tangent(input):
        return torch.func.jvp(lambda input: tk.conv1d(input, torch.ones(1, 1, 2)), (input,), (input,))[1]

    with pytest.raises(NotImplementedError, match="forward-mode"):
        (torch.compile(tangent, backend="aot_eager") if is_compiled else tangent)(torch.ones(1, 1, 4))
    torch.compiler.reset()


def test_calls_follow_the_number_of_threads(monkeypatch):
    def spy(function):
        return lambda *arguments: (seen.append(arguments[-1]), function(*arguments))[1]

    for name in ("batch_loss", "convolve"):
        monkeypatch.setattr(f"tilekit._native.{name}", spy(getattr(sys.modules["tilekit._native"], name)))
    before, arguments = torch.get_num_threads(), batch(32, 300)
    try:
        for threads in (1, 3):
            seen = []
            torch.set_num_threads(threads)
            assert_close(step(Model(tk), *arguments), step(Model(F), *arguments), rtol=1e-2, atol=1e-2)
            assert set(seen) == {threads}
    finally:
        torch.set_num_threads(before)


FORK = """
import os, signal, torch
torch.set_num_threads(2)
torch.manual_seed(0)
input, weight, targets = torch.randn(8, 32, 900), torch.randn(32, 32, 5), torch.randint(1, 32, (8, 99))
expected = torch.conv1d(input, weight)
log_probs = expected.permute(2, 0, 1).log_softmax(2).requires_grad_()
halves, long = log_probs.detach().bfloat16().requires_grad_(), torch.randn(1, 40_000, 3)
doubles = [each.double().requires_grad_() for each in (input, weight, torch.randn(32), expected)]

def work():
    import tilekit.torch as tk
    (gradient,) = torch.autograd.grad(tk.ctc_loss(log_probs, targets, [896] * 8, [99] * 8), log_probs)
    errors = tk.conv1d(input, weight).numpy() - expected.numpy(), gradient.numpy().sum(2)
    assert all(abs(error).max() < 1e-3 for error in errors)
    # These also cast, scale, sum or gather tensors that PyTorch would share among its threads.
    torch.autograd.grad(2 * tk.ctc_loss(halves, targets, [896] * 8, [99] * 8), halves)
    torch.autograd.grad(tk.conv1d(*doubles[:3]), doubles[:3], doubles[3])
    paths, scores = tk.forced_align(long, torch.tensor([[1, 2]]).int(), [39_000])
    tk.merge_tokens(paths[0], scores[0], blank=-1)
    assert torch.get_num_threads() == 2

for _ in ("before the import", "after it"):
    if os.fork() == 0:
        signal.alarm(100)
        work()
        os._exit(0)
    assert os.wait()[1] == 0
    work()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads():
    assert subprocess.run([sys.executable, "-I", "-c", FORK]).returncode == 0


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_stops_hours_of_work():
    scores, targets = torch.zeros(()).expand(200_000, 2000, 3), torch.tensor([1, 2]).repeat(2000).expand(2000, -1)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
            tk.ctc_loss(scores, targets, [200_000] * 2000, [4000] * 2000)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_many_threads_get_their_own_results():
    model, batches = Model(tk), [batch(16, frames) for frames in (200, 250, 300) * 4]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(lambda each: model(*each), batches)), [model(*each) for each in batches])


def train_a_half(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(Model(tk))
    torch.save(train(model, [each.chunk(2)[rank] for each in batch(8, 30)]), f"{folder}/{rank}.pt")
    torch.distributed.destroy_process_group()


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_train_as_one_does(tmp_path):
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}
    children = [subprocess.Popen([sys.executable, __file__, rank, tmp_path], env=environment) for rank in "01"]
    try:
        assert [child.wait(300) for child in children] == [0, 0]
    finally:
        for child in children:
            child.kill()
    expected = train(Model(tk), batch(8, 30))
    assert_close([torch.load(tmp_path / f"{rank}.pt") for rank in range(2)], [expected, expected])
    assert_agrees(expected, train(Model(F), batch(8, 30)))


if __name__ == "__main__":
    train_a_half(int(sys.argv[1]), sys.argv[2])
