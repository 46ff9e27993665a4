"""A linear layer for training in int8, as in bitsandbytes."""

from typing import Any, Self

import torch
from torch import Tensor

from tilewright import ops
from tilewright._errors import ArgumentError
from tilewright.nn._checkpoint import read_floats, read_int8
from tilewright.nn._dtypes import result_dtype, sparing
from tilewright.nn._launches import prepare_switchback
from tilewright.nn._rows import as_rows
from tilewright.ops._int8 import int8_matmul_dequantize_to
from tilewright.ops._library import is_plain_call
from tilewright.ops._quantize import (
    dequantize_rowwise_to,
    quantize_transpose_by,
    quantize_with_absmax,
)

#: A matrix in int8, and its absmaxes.
WithAbsmax = tuple[Tensor, Tensor]


def _quantize_weight(weight: Tensor, vector_wise: bool) -> WithAbsmax:
    return quantize_with_absmax(weight) if vector_wise else ops.quantize_global(weight)


def _quantize_to_keep(weight: Tensor, vector_wise: bool) -> WithAbsmax:
    values, absmax = _quantize_weight(weight, vector_wise)
    return values, absmax.float()


def _multiply(
    x: WithAbsmax, w: WithAbsmax, bias: Tensor | None, vector_wise: bool, dtype: torch.dtype
) -> Tensor:
    """x @ w.T + bias."""
    return int8_matmul_dequantize_to(x[0], w[0].T, x[1], w[1], bias, not vector_wise, dtype)


class _SwitchBack(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, vector_wise: bool, compact: bool
    ) -> Tensor:
        ctx.vector_wise, ctx.compact, ctx.launches = vector_wise, compact, None
        if not vector_wise and not compact and is_plain_call((x, weight, bias)):
            ctx.launches = prepare_switchback(x, weight, bias)
        if ctx.launches:
            y, absmax = ctx.launches.forward(x, weight, bias)
            ctx.save_for_backward(x, weight, absmax)
            return y  # type: ignore[no-any-return]
        quantized_x, quantized_w = quantize_with_absmax(x), _quantize_weight(weight, vector_wise)
        saved = (*quantized_x, *quantized_w) if compact else (x, weight, quantized_w[1])
        ctx.save_for_backward(*saved)
        return _multiply(quantized_x, quantized_w, bias, vector_wise, x.dtype)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        # Autograd may give any layout, and each is compiled for.
        grad, saved = grads[0].contiguous(), ctx.saved_tensors
        grad_x = grad_weight = grad_bias = None
        # A hook on saved tensors may have changed their type.
        is_prepared = ctx.launches and saved[1].dtype == saved[2].dtype == ctx.launches.weight_type
        if ctx.needs_input_grad[0] and is_prepared and is_plain_call((grad, saved[1])):
            grad_x = ctx.launches.backward(grad, saved[1], saved[2])
        elif ctx.needs_input_grad[0]:
            if ctx.compact:
                turned = saved[2].T.contiguous(), saved[3]
            elif ctx.vector_wise:
                turned = quantize_with_absmax(saved[1], True)
            else:
                turned = quantize_transpose_by(saved[1], saved[2]), saved[2]
            grad_x = _multiply(
                quantize_with_absmax(grad), turned, None, ctx.vector_wise, grad.dtype
            )
        # This sum runs over the whole batch, which is where int8 would lose the most.
        if ctx.needs_input_grad[1]:
            x = dequantize_rowwise_to(saved[0], saved[1], grad.dtype) if ctx.compact else saved[0]
            grad_weight = grad.T @ x
        if ctx.needs_input_grad[2]:
            grad_bias = grad.sum(0)
        return grad_x, grad_weight, grad_bias, None, None


class SwitchBackLinear(torch.nn.Linear):
    """Computes its output, and the gradient of its input, in int8.

    Activations are quantised by row. The weight has one absmax, or with `vector_wise_quantization`
    one for each row. `mem_efficient` keeps only int8 copies for the backward pass. The absmaxes
    are float32, and the output has the input's type, or autocast's.
    """

    W_int8: Tensor
    state_W: Tensor

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        vector_wise_quantization: bool = False,
        mem_efficient: bool = False,
    ) -> None:
        if vector_wise_quantization and mem_efficient:
            raise ArgumentError("mem_efficient cannot go with vector_wise_quantization")
        super().__init__(in_features, out_features, bias, device, dtype)
        self.vector_wise_quantization = vector_wise_quantization
        self.mem_efficient = mem_efficient

    def prepare_for_eval(self) -> None:
        """Replaces `weight` with the buffers `W_int8` and `state_W`. Training then ends."""
        if self._is_prepared():
            return
        values, absmax = _quantize_to_keep(self.weight.detach(), self.vector_wise_quantization)
        self.register_buffer("W_int8", values)
        self.register_buffer("state_W", absmax)
        del self.weight

    def _is_prepared(self) -> bool:
        return "W_int8" in self._buffers

    def forward(self, input: Tensor) -> Tensor:
        rows, vector_wise = as_rows(input, self.in_features), self.vector_wise_quantization
        if (dtype := result_dtype(rows)) != rows.dtype:
            rows = rows.to(dtype)
        if self._is_prepared():
            weight = self.W_int8, self.state_W
            y = _multiply(quantize_with_absmax(rows), weight, self.bias, vector_wise, rows.dtype)
        else:
            y = _SwitchBack.apply(rows, self.weight, self.bias, vector_wise, self.mem_efficient)  # type: ignore[no-untyped-call]
        return y if input.dim() == 2 else y.reshape(*input.shape[:-1], self.out_features)

    def _apply(self, fn: Any, recurse: bool = True) -> Self:
        kept = (self.W_int8, self.state_W) if self._is_prepared() else ()
        super()._apply(sparing(fn, *kept), recurse)  # type: ignore[no-untyped-call]
        return self

    def _load_from_state_dict(self, state: Any, prefix: str, metadata: Any, *rest: Any) -> None:
        """Takes a state from before `prepare_for_eval` or after, whichever side the layer is on."""
        key, values_key, absmax_key = (prefix + name for name in ("weight", "W_int8", "state_W"))
        shape, vector_wise = (self.out_features, self.in_features), self.vector_wise_quantization
        if values_key in state or absmax_key in state:
            count = self.out_features if vector_wise else 1
            values, absmax = read_int8(state, values_key, shape, absmax_key, count)
            if self._is_prepared():
                state[absmax_key] = absmax
            else:
                state[key] = (values * (absmax[:, None] / 127)).to(self.weight.dtype)
                del state[values_key], state[absmax_key]
        elif key in state and self._is_prepared():
            floats = read_floats(state, key, shape)
            if not metadata.get("assign_to_params_buffers", False):
                floats = floats.to(self.W_int8.device)
            state[values_key], state[absmax_key] = _quantize_to_keep(floats, vector_wise)
            del state[key]
        super()._load_from_state_dict(state, prefix, metadata, *rest)
