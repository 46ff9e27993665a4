"""The product with a quantised weight: one operator for every scheme, and short ways round it."""

from typing import Any

import torch
from torch import Tensor

from tilewright.nn._dtypes import result_dtype
from tilewright.nn._launches import run_layer
from tilewright.nn._rows import as_rows
from tilewright.nn._schemes import SCHEMES, Quantized
from tilewright.nn._weight import Form
from tilewright.ops._checks import check_layer_device
from tilewright.ops._library import is_plain_call, operator, shapes_only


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
    check_layer_device(x, values, bias)
    if shapes_only.get():
        return x.new_empty(x.shape[0], values.shape[0], dtype=dtype)
    return run_layer(x, values, scale, zero, bias, scheme, dtype, x.shape[1])


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor | None = None) -> None:
    x, *weight, _, ctx.scheme, _ = inputs
    ctx.columns = x.shape[-1]
    ctx.save_for_backward(*weight)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """The gradient passes straight through the rounding of x, and is not itself quantised."""
    grad_x = grad_bias = None
    if ctx.needs_input_grad[0]:
        weight = Quantized(*ctx.saved_tensors)
        grad_x = grad @ SCHEMES[ctx.scheme].dequantize(weight, ctx.columns, grad.dtype)
    if ctx.needs_input_grad[4]:
        grad_bias = as_rows(grad, grad.shape[-1]).sum(0)
    return grad_x, None, None, None, grad_bias, None, None


torch.library.register_autograd("tilewright::quantized_linear", _backward, setup_context=_save)


class _QuantizedLinear(torch.autograd.Function):
    """The operator, for a call that only autograd is watching."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        y = run_layer(*inputs)
        _save(ctx, inputs[:-1])
        return y

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return *_backward(ctx, *grads), None


def multiply(
    x: Tensor, values: Tensor, scale: Tensor, zero: Tensor | None, bias: Tensor | None, form: Form
) -> Tensor:
    """x @ weight.T + bias, in the type that `Linear` would give."""
    inputs = x, values, scale, zero, bias, form.scheme, result_dtype(x), form.columns
    if is_plain_call((x, values, bias)):
        return run_layer(*inputs)
    if is_plain_call((x, values, bias), may_track=True):
        return _QuantizedLinear.apply(*inputs)  # type: ignore[no-any-return, no-untyped-call]
    y = _quantized_linear(as_rows(x, form.columns), *inputs[1:-1])
    return y if x.dim() == 2 else y.view(*x.shape[:-1], y.shape[1])
