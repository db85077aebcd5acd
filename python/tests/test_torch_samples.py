"""PyTorch's own samples for each operator."""

import pytest
import tilekit.torch as tk
import torch
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db

pytestmark = pytest.mark.filterwarnings("ignore:.*float64.*", "ignore:Using padding='same'")
OPERATORS = {op.name.removeprefix("nn.functional."): op for op in op_db}
NAMES = [name for name in tk.__all__ if name.startswith(("conv", "ctc"))]


@pytest.mark.parametrize("is_contiguous", [True, False])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", NAMES)
def test_results_and_gradients(name, dtype, is_contiguous):
    torch.manual_seed(0)
    samples = list(OPERATORS[name].sample_inputs("cpu", dtype, requires_grad=True))
    assert samples
    for sample in samples if is_contiguous else [sample.noncontiguous() for sample in samples]:
        arguments = sample.input, *sample.args
        leaves = [each for each in arguments if torch.is_tensor(each) and each.requires_grad]
        outputs = [function(*arguments, **sample.kwargs) for function in (getattr(tk, name), OPERATORS[name].op)]
        upstream = torch.randn_like(outputs[1])
        results = ([output, *torch.autograd.grad(output, leaves, upstream)] for output in outputs)
        for ours, expected in zip(*results, strict=True):
            # PyTorch's own error in float32 is the larger one.
            share = 1e-3 if name == "ctc_loss" and dtype == torch.float32 else 2e-5
            assert_close(ours, expected, rtol=0, atol=share * expected.abs().max().item())


@pytest.mark.parametrize("name", ["conv1d", "conv2d", "conv3d"])
def test_errors(name):
    for case in OPERATORS[name].error_inputs("cpu"):
        sample = case.sample_input
        with pytest.raises((ValueError, TypeError)):
            getattr(tk, name)(sample.input, *sample.args, **sample.kwargs)
