"""Make a pair of launchers an operator that autograd and ``torch.compile`` understand."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable


class Kernel:
    """A differentiable operator, ``mmovar::<name>``.

    Only its inputs are kept for the backward pass. The result takes the first input's type, and
    each gradient its own input's.

    Args:
        name: Unique among the kernels.
        forward: Maps tensors, then any plain options, to one new contiguous tensor. Annotated.
        backward: Maps the result's gradient and those arguments to each tensor's gradient.
        shape: Maps the first input to the result's shape.
    """

    def __init__(
        self,
        name: str,
        forward: Callable[..., Tensor],
        backward: Callable[..., list[Tensor]],
        shape: Callable[[Tensor], Sequence[int]] = Tensor.size,
    ) -> None:
        def run_forward(first: Tensor, *others: Any) -> Tensor:
            return forward(first, *others).to(first.dtype)

        def run_backward(grad: Tensor, *inputs: Any) -> list[Tensor]:
            gradients = backward(grad, *inputs)
            return [g.to(x.dtype) for g, x in zip(gradients, _tensors(inputs), strict=True)]

        def keep_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
            tensors = _tensors(inputs)
            ctx.save_for_backward(*tensors)
            ctx.options = inputs[len(tensors) :]

        def differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
            gradients = backward_operator(grad, *ctx.saved_tensors, *ctx.options)
            return *gradients, *(None for _ in ctx.options)

        class Eager(torch.autograd.Function):
            """The same without the dispatcher, which costs as much as a small kernel."""

            @staticmethod
            def forward(ctx: Any, *inputs: Any) -> Tensor:
                output = run_forward(*inputs)
                keep_inputs(ctx, inputs, output)
                return output

            @staticmethod
            @once_differentiable
            def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
                gradients = run_backward(grad, *ctx.saved_tensors, *ctx.options)
                return *gradients, *(None for _ in ctx.options)

        self.eager = Eager
        self.operator, backward_operator = (
            torch.library.custom_op(
                f'mmovar::{name}{suffix}',
                run,
                mutates_args=(),
                schema=torch.library.infer_schema(launcher, mutates_args=()),
            )
            for suffix, run, launcher in (
                ('', run_forward, forward),
                ('_backward', run_backward, backward),
            )
        )
        self.operator.register_fake(lambda first, *others: first.new_empty(shape(first)))
        backward_operator.register_fake(
            lambda grad, *inputs: [x.new_empty(x.shape) for x in _tensors(inputs)]
        )
        self.operator.register_autograd(differentiate, setup_context=keep_inputs)

    def __call__(self, *inputs: Any) -> Tensor:
        if torch.compiler.is_compiling() or type(inputs[0]) is not Tensor:
            return self.operator(*inputs)
        return self.eager.apply(*inputs)


def _tensors(inputs: Sequence[Any]) -> list[Tensor]:
    return [x for x in inputs if isinstance(x, Tensor)]
