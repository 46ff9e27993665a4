"""The product with a quantised weight: one operator for every scheme, and a short way round it."""

from typing import Any

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright.nn._schemes import SCHEMES, Quantized
from tilewright.ops._library import is_plain_call, operator


@operator()
def _quantized_linear(
    x: Tensor,
    values: Tensor,
    scale: Tensor,
    zero: Tensor | None,
    bias: Tensor | None,
    scheme: str,
    dtype: torch.dtype,
) -> Tensor:
    for name, tensor in ("weight", values), ("bias", bias):
        # A meta tensor selects the fake version, which would return memory that nothing wrote.
        if tensor is not None and tensor.device != x.device:
            raise ArgumentError(f"x is on {x.device}, but the layer's {name} is on {tensor.device}")
    return SCHEMES[scheme].multiply(x, Quantized(values, scale, zero), bias, dtype)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, *weight, _, ctx.scheme, _ = inputs
    ctx.columns = x.shape[1]
    ctx.save_for_backward(*weight)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """The gradient passes straight through the rounding of x, and is not itself quantised."""
    grad_x = grad_bias = None
    if ctx.needs_input_grad[0]:
        weight = Quantized(*ctx.saved_tensors)
        grad_x = grad @ SCHEMES[ctx.scheme].dequantize(weight, ctx.columns, grad.dtype)
    if ctx.needs_input_grad[4]:
        grad_bias = grad.sum(0)
    return grad_x, None, None, None, grad_bias, None, None


torch.library.register_autograd("tilewright::quantized_linear", _backward, setup_context=_save)


def multiply(
    scheme: str, x: Tensor, weight: Quantized, bias: Tensor | None, dtype: torch.dtype
) -> Tensor:
    """x @ weight.T + bias, for a matrix x."""
    if is_plain_call((x, weight.values, bias)):
        return SCHEMES[scheme].multiply(x, weight, bias, dtype)
    return _quantized_linear(x, *weight, bias, scheme, dtype)
