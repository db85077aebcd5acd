"""Makes a kernel into a differentiable function, which PyTorch's tracers can also record."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from tilekit.torch._threads import fork_safe


def _is_traced(arguments: tuple[Any, ...]) -> bool:
    """Whether something records PyTorch's operators, and so would miss a call that goes around them."""
    return (
        torch.compiler.is_compiling()
        or torch._C._get_tracing_state() is not None
        or torch._C._len_torch_dispatch_stack() > 0
        or any(isinstance(value, Tensor) and type(value) not in (Tensor, torch.nn.Parameter) for value in arguments)
    )


def _is_transformed() -> bool:
    return torch._C._are_functorch_transforms_active()


# PyTorch 2.4 cannot trace that call. `torch.compiler.assume_constant_result` sets this, but takes seconds to import.
_is_transformed._dynamo_marked_constant = True  # type: ignore[attr-defined]


def _refuse_transforms(arguments: tuple[Any, ...]) -> None:
    """An operator would silently drop a tangent."""
    unpack: Callable[[Tensor], Any] = forward_ad.unpack_dual
    if _is_transformed() or (
        forward_ad._current_level >= 0
        and any(isinstance(value, Tensor) and unpack(value).tangent is not None for value in arguments)
    ):
        raise NotImplementedError("tilekit.torch works with neither torch.func nor forward-mode differentiation")


def define(
    name: str,
    kernel: Callable[..., Any],
    fake: Callable[..., Any],
    remember: Callable[..., None] | None = None,
    backward: Callable[..., Any] | None = None,
) -> Callable[..., Any]:
    """Registers the operator `tilekit::name`. Eager calls skip it, since its dispatch takes longer than a small kernel.

    `fake` gives empty results like the kernel's. `remember` and `backward` are `setup_context` and `backward` of
    an autograd function, whose context also says whether it `is_eager`.
    """
    operator = torch.library.custom_op(f"tilekit::{name}", kernel, mutates_args=(), device_types="cpu")
    operator.register_fake(fake)
    eager = kernel
    if remember and backward:
        backward = fork_safe(backward)

        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
            ctx.is_eager = False
            remember(ctx, inputs, output)

        def forward(ctx: Any, *inputs: Any) -> Any:
            ctx.is_eager, output = True, kernel(*inputs)
            remember(ctx, inputs, output)
            return output

        operator.register_autograd(backward, setup_context=setup_context)
        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(f"Tilekit{name.title().replace('_', '')}", (torch.autograd.Function,), methods)
        eager = function.apply

    def call(*arguments: Any) -> Any:
        _refuse_transforms(arguments)
        return operator(*arguments) if _is_traced(arguments) else eager(*arguments)

    return call
