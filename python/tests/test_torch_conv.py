"""`tilekit.torch`'s convolutions against PyTorch's."""

import random

import pytest
import tilekit.torch as tk
import torch
import torch.nn.functional as F
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:.*float64.*", "ignore:Using padding='same'")


def with_gradients(function, operands, **options):
    leaves = [operand.detach().requires_grad_() for operand in operands]
    output = function(*leaves, **options)
    upstream = torch.arange(output.numel()).remainder(7).sub(3).reshape(output.shape).to(output.dtype)
    return [output.detach(), *torch.autograd.grad(output, leaves, upstream)]


def assert_agrees(ours, expected, share=2e-5):
    for own, other in zip(ours, expected, strict=True):
        largest = other.abs().max().item() if other.numel() else 0
        assert_close(own, other, rtol=0, atol=share * largest + 1e-6, check_dtype=False)


def laid_out(pick, *shape):
    """A tensor that is row-major, has its channels last, or is a slice of either."""
    step, order = pick.choice([1, 1, 2]), pick.choice([range(len(shape)), (0, *range(2, len(shape)), 1)])
    return torch.empty_permuted((*shape[:-1], shape[-1] * step), list(order)).normal_()[..., ::step]


def random_arguments(pick):
    axes, is_transposed, groups = pick.randint(1, 3), pick.random() < 0.5, pick.choice([1, 1, 2, 5])
    kernel, stride, dilation = ([pick.randint(1, most) for _ in range(axes)] for most in (4, 3, 2))
    options = {"stride": stride, "dilation": dilation, "padding": [pick.randint(0, 3) for _ in range(axes)]}
    if is_transposed:
        options["output_padding"] = [pick.randrange(max(pair)) for pair in zip(stride, dilation, strict=True)]
    for name, values in options.items():
        options[name] = (
            values[0] if len(set(values)) == 1 and pick.random() < 0.7 else pick.choice([tuple, list])(values)
        )
    if not is_transposed and pick.random() < 0.3:
        options |= pick.choice([{"padding": "valid"}, {"padding": "same", "stride": 1}])
    ins, outs = pick.choice([1, 3, 18]), pick.choice([1, 2, 17])
    input = laid_out(pick, pick.choice([0, 1, 1, 2, 3]), groups * ins, *(pick.randint(7, 10) for _ in range(axes)))
    weight = laid_out(pick, *((groups * ins, outs) if is_transposed else (groups * outs, ins)), *kernel)
    operands = [input[0] if len(input) == 1 and pick.random() < 0.5 else input, weight, torch.randn(groups * outs)]
    return f"conv{'_transpose' * is_transposed}{axes}d", operands[: pick.choice([2, 3])], {**options, "groups": groups}


def strides(tensor):
    return [stride for stride, extent in zip(tensor.stride(), tensor.shape, strict=True) if extent > 1]


@pytest.mark.parametrize("seed", range(200))
def test_random_arguments(seed):
    torch.manual_seed(seed)
    name, operands, options = random_arguments(random.Random(seed))
    ours = with_gradients(getattr(tk, name), operands, **options)
    wide = [operand.double().contiguous() for operand in operands]
    assert_agrees(ours, with_gradients(getattr(F, name), wide, **options))
    # In three dimensions, PyTorch's format depends on the backend that it picks.
    if "3d" not in name and ours[0].numel() and options["padding"] != "same":
        assert strides(ours[0]) == strides(getattr(F, name)(*operands, **options))


def test_channels_stay_last_in_three_dimensions():
    input = torch.ones(2, 4, 5, 5, 5).to(memory_format=torch.channels_last_3d)
    assert tk.conv3d(input, torch.ones(6, 4, 2, 2, 2)).is_contiguous(memory_format=torch.channels_last_3d)


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
class TestOneLayer:
    @pytest.fixture
    def operands(self):
        torch.manual_seed(0)
        return torch.randn(2, 4, 7, 6), torch.randn(4, 4, 3, 2), torch.randn(4)

    @pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
    def test_types(self, name, operands, dtype):
        operands = [operand.to(dtype) for operand in operands]
        ours = with_gradients(getattr(tk, name), operands)
        expected = with_gradients(getattr(F, name), [operand.double() for operand in operands])
        assert {tensor.dtype for tensor in ours} == {dtype}
        assert_agrees(ours, expected, max(2e-5, torch.finfo(dtype).eps))

    @pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
    def test_autocast(self, name, operands, dtype):
        with torch.autocast("cpu", dtype):
            ours, expected = (with_gradients(getattr(module, name), operands) for module in (tk, F))
        assert [tensor.dtype for tensor in ours] == [tensor.dtype for tensor in expected]
        assert_agrees(ours, expected, 4 * torch.finfo(dtype).eps)

    def test_a_gradient_penalty(self, name, operands):
        def penalty(function, *leaves):
            output = function(*leaves, stride=2, padding=1, dilation=(1, 2)).tanh().sum()
            return sum(each.square().sum() for each in torch.autograd.grad(output, leaves, create_graph=True))

        ours, expected = (
            with_gradients(lambda *leaves, module=module: penalty(getattr(module, name), *leaves), operands)
            for module in (tk, F)
        )
        assert_agrees(ours, expected, 1e-4)

    def test_keywords_and_changing_the_output_in_place(self, name, operands):
        def layer(module):
            return lambda x, w, b: getattr(module, name)(bias=b, weight=w, input=x).relu_()

        assert_agrees(with_gradients(layer(tk), operands), with_gradients(layer(F), operands))

    @pytest.mark.parametrize(
        ("argument", "value", "error"),
        [
            ("input", torch.ones(2, 4, 7, 6, device="meta"), ValueError),
            ("input", torch.ones(2, 4, 7, 6).long(), TypeError),
            ("input", torch.ones(2, 3, 7, 6), ValueError),
            ("input", torch.ones(2, 4, 0, 6), ValueError),
            ("input", torch.ones(7, 6), ValueError),
            ("weight", torch.ones(4, 4, 3, 2).double(), TypeError),
            ("weight", torch.ones(4, 4, 3), ValueError),
            ("weight", None, TypeError),
            ("bias", torch.ones(3), ValueError),
            ("bias", torch.ones(4, device="meta"), ValueError),
            ("stride", 0, ValueError),
            ("stride", (1, 1, 1), ValueError),
            ("stride", 1.5, TypeError),
            ("padding", -1, ValueError),
            ("padding", "full", (ValueError, TypeError)),
            ("dilation", (1, 0), ValueError),
            ("groups", 3, ValueError),
            ("groups", 0, ValueError),
        ],
    )
    def test_errors_name_the_argument(self, name, operands, argument, value, error):
        arguments = dict(zip(("input", "weight", "bias"), operands, strict=True))
        with pytest.raises(error, match=argument):
            getattr(tk, name)(**{**arguments, argument: value})


def test_options_that_do_not_go_together():
    input, weight = torch.ones(1, 1, 5), torch.ones(1, 1, 2)
    with pytest.raises(ValueError, match="padding='same' needs a stride of 1"):
        tk.conv1d(input, weight, stride=2, padding="same")
    with pytest.raises(ValueError, match="output_padding"):
        tk.conv_transpose1d(input, weight, stride=2, output_padding=2)
