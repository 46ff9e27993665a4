"""A linear layer for training in int8, as in bitsandbytes."""

from typing import Any

import torch
from torch import Tensor

from tilewright import ops
from tilewright._errors import ArgumentError
from tilewright.nn._rows import as_rows


def _quantize_weight(weight: Tensor, vector_wise: bool) -> tuple[Tensor, Tensor]:
    return ops.quantize_rowwise(weight) if vector_wise else ops.quantize_global(weight)


def _multiply(
    x: tuple[Tensor, Tensor], w: tuple[Tensor, Tensor], bias: Tensor | None, vector_wise: bool
) -> Tensor:
    """x @ w.T + bias, where each of the two is its int8 values and their absmaxes."""
    if vector_wise:
        return ops.int8_matmul_rowwise_dequantize(x[0], w[0].T, x[1], w[1], bias)
    return ops.int8_matmul_mixed_dequantize(x[0], w[0].T, x[1], w[1], bias)


class _SwitchBack(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, vector_wise: bool, compact: bool
    ) -> Tensor:
        quantized_x, quantized_w = ops.quantize_rowwise(x), _quantize_weight(weight, vector_wise)
        ctx.save_for_backward(*((*quantized_x, *quantized_w) if compact else (x, weight)))
        ctx.vector_wise, ctx.compact = vector_wise, compact
        y = _multiply(quantized_x, quantized_w, bias, vector_wise)
        # torch.compile loses the gradient of a result that a conversion returned unchanged.
        return y if y.dtype == x.dtype else y.to(x.dtype)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (grad,), saved = grads, ctx.saved_tensors
        grad_x = grad_weight = grad_bias = None
        if ctx.needs_input_grad[0]:
            if ctx.compact:
                turned = saved[2].T.contiguous(), saved[3]
            elif ctx.vector_wise:
                turned = ops.quantize_columnwise_and_transpose(saved[1])
            else:
                turned = ops.quantize_global_transpose(saved[1])
            grad_x = _multiply(ops.quantize_rowwise(grad), turned, None, ctx.vector_wise)
        # This sum runs over the whole batch, which is where int8 would lose the most.
        if ctx.needs_input_grad[1]:
            x = ops.dequantize_rowwise(saved[0], saved[1]) if ctx.compact else saved[0]
            grad_weight = grad.T @ x.to(grad.dtype)
        if ctx.needs_input_grad[2]:
            grad_bias = grad.sum(0)
        return grad_x, grad_weight, grad_bias, None, None


class SwitchBackLinear(torch.nn.Linear):
    """Computes its output, and the gradient of its input, in int8.

    Activations are quantised by row. The weight has one absmax, or with `vector_wise_quantization`
    one for each row. `mem_efficient` keeps only int8 copies for the backward pass. Products pass
    through float16, and come back in the input's type.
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
        if hasattr(self, "W_int8"):
            return
        values, absmax = _quantize_weight(self.weight.detach(), self.vector_wise_quantization)
        self.register_buffer("W_int8", values)
        self.register_buffer("state_W", absmax)
        del self.weight

    def forward(self, input: Tensor) -> Tensor:
        rows, vector_wise = as_rows(input, self.in_features), self.vector_wise_quantization
        if hasattr(self, "W_int8"):
            weight = self.W_int8, self.state_W
            y = _multiply(ops.quantize_rowwise(rows), weight, self.bias, vector_wise).to(rows.dtype)
        else:
            y = _SwitchBack.apply(rows, self.weight, self.bias, vector_wise, self.mem_efficient)  # type: ignore[no-untyped-call]
        return y.reshape(*input.shape[:-1], self.out_features)
