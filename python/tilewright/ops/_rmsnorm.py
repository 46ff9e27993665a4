"""RMSNorm over the last axis, with or without a residual, named as in flashinfer.norm."""

import math
from typing import Any

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright.ops._checks import FLOATS, Sizes, check_constants
from tilewright.ops._library import check_apart, launch, operator

#: The most partial sums of a weight's gradient. It is a constant so that no GPU adds differently.
_PARTIALS = 512
#: The most columns of a row that stay in registers.
_WIDEST = 8192


def _check(input: Tensor, weight: Tensor, eps: float, **like_input: Tensor) -> None:
    rank = input.dim() if isinstance(input, Tensor) else 1
    if not 1 <= rank <= 8:
        raise ArgumentError(f"input has rank {rank}, but must have 1 to 8 axes")
    sizes, axes = Sizes(), "ABCDEFGN"[-rank:]
    sizes.check("input", input, axes, FLOATS)
    for name, tensor in like_input.items():
        sizes.check(name, tensor, axes, [input.dtype])
    sizes.check("weight", weight, "N", FLOATS)
    if not eps >= 0:
        raise ArgumentError(f"eps must be 0 or more, not {eps}")


def _rows(x: Tensor | None) -> Tensor | None:
    return None if x is None else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def _parameters(x: Tensor, weight: Tensor, has_residual: bool) -> dict[str, Any]:
    """The tile holds a whole row if it can, so that the row is read once."""
    width = 128
    while width < min(x.shape[-1], _WIDEST):
        width *= 2
    return {"T": x.dtype, "WEIGHT": weight.dtype, "HAS_RESIDUAL": has_residual, "BN": width}


def _normalise(
    x: Tensor, residual: Tensor | None, weight: Tensor, eps: float, y: Tensor, total: Tensor | None
) -> Tensor:
    """Writes y and, with a residual, total. Returns each row's rstd."""
    rstd = x.new_empty(math.prod(x.shape[:-1]), dtype=torch.float32)
    parameters = _parameters(x, weight, residual is not None) | {"HAS_RSTD": True}
    inputs = _rows(x), _rows(residual), weight, eps
    launch("rms_norm", parameters, *inputs, _rows(y), _rows(total), rstd)
    return rstd


@operator()
def _rmsnorm(input: Tensor, weight: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    _check(input, weight, eps)
    y = input.new_empty(input.shape)
    return y, _normalise(input, None, weight, eps, y, None)


@operator()
def _add_rmsnorm(
    input: Tensor, residual: Tensor, weight: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    _check(input, weight, eps, residual=residual)
    y, total = input.new_empty(input.shape), input.new_empty(input.shape)
    return y, total, _normalise(input, residual, weight, eps, y, total)


@operator()
def _rmsnorm_backward(
    r: Tensor, weight: Tensor, rstd: Tensor, grad_y: Tensor, grad_sum: Tensor | None
) -> tuple[Tensor, Tensor]:
    grad_x = r.new_empty(r.shape)
    partials = rstd.new_empty(torch.sym_min(rstd.shape[0], _PARTIALS), weight.shape[0])
    parameters = _parameters(r, weight, grad_sum is not None)
    # As with the kernel's own tile: 16 columns for a thread, and four warpgroups on an SM.
    groups = math.ceil(parameters["BN"] / 2048)
    parameters |= {"schedule.warpgroups": groups, "schedule.occupancy": 4 // groups}
    # A gradient may be expanded or transposed, and each such layout would be compiled for.
    grads = [None if each is None else _rows(each.contiguous()) for each in (grad_y, grad_sum)]
    launch("rms_norm_backward", parameters, _rows(r), weight, rstd, *grads, _rows(grad_x), partials)
    return grad_x, partials.sum(0).to(weight.dtype)


def _save(ctx: Any, r: Tensor, weight: Tensor, rstd: Tensor) -> None:
    ctx.mark_non_differentiable(rstd)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(r, weight, rstd)


def _gradients(
    ctx: Any, grad_y: Tensor | None, grad_sum: Tensor | None
) -> tuple[Tensor | None, Tensor | None]:
    """Those of the rows that were normalised, and of the weight."""
    if grad_y is None:
        return grad_sum, None
    r, weight, rstd = ctx.saved_tensors
    return _rmsnorm_backward(r, weight, rstd, grad_y, grad_sum)


def _differentiate_add(ctx: Any, grad_y: Tensor | None, grad_sum: Tensor | None, _: Any) -> Any:
    grad_r, grad_weight = _gradients(ctx, grad_y, grad_sum)
    return grad_r, grad_r, grad_weight, None


torch.library.register_autograd(
    "tilewright::rmsnorm",
    lambda ctx, grad_y, _: (*_gradients(ctx, grad_y, None), None),
    setup_context=lambda ctx, inputs, output: _save(ctx, inputs[0], inputs[1], output[1]),
)
torch.library.register_autograd(
    "tilewright::add_rmsnorm",
    _differentiate_add,
    setup_context=lambda ctx, inputs, output: _save(ctx, output[1], inputs[2], output[2]),
)


def rmsnorm(input: Tensor, weight: Tensor, eps: float = 1e-6) -> Tensor:
    """input * rsqrt(mean(input^2) + eps) * weight, rounded once. It has a backward pass."""
    check_constants(eps=eps)
    return _rmsnorm(input, weight, eps)[0]


def add_rmsnorm(
    input: Tensor, residual: Tensor, weight: Tensor, eps: float = 1e-6
) -> tuple[Tensor, Tensor]:
    """The `rmsnorm` of input + residual, and that sum. It has a backward pass."""
    check_constants(eps=eps)
    return _add_rmsnorm(input, residual, weight, eps)[:2]


@operator("input", "residual")
def _fused_add_rmsnorm(input: Tensor, residual: Tensor, weight: Tensor, eps: float) -> None:
    _check(input, weight, eps, residual=residual)
    # More axes might not flatten without a copy, which would take the results.
    Sizes().check("input", input, "MN", FLOATS)
    check_apart({"residual": residual}, input=input)
    _normalise(input, residual, weight, eps, input, residual)


def fused_add_rmsnorm(input: Tensor, residual: Tensor, weight: Tensor, eps: float = 1e-6) -> None:
    """`add_rmsnorm` for matrices, in place: input becomes the norm, and residual the sum."""
    _fused_add_rmsnorm(input, residual, weight, eps)
