"""Every expert's product with its quantised weights, in one launch, with nothing read back.

A slot is one choice of one token. Results are in the order of the slots.
"""

import math
from typing import Any

import torch
from torch import Tensor

from tilewright import ops
from tilewright.nn._dtypes import result_dtype
from tilewright.nn._launches import allocator_for, prepare_input
from tilewright.nn._schemes import SCHEMES, Quantized, in_16_bits
from tilewright.ops._library import launch, operator, shapes_only
from tilewright.ops._moe import UNEVEN, sort_choices

#: The rows of a block, when experts have so few that reading their weights sets the pace.
_FEW = 16
#: The most weights that are in float32 at once, on their way to a gradient's type.
_CHUNK = 2**27


def _block_rows(scheme: str, slots: int, count: int) -> int:
    if slots <= 2 * _FEW * count:
        return _FEW
    # With more rows of 8 bits to gather, the producer would spill.
    return 64 if SCHEMES[scheme].quantizes_input else 128


@operator()
def route_to_experts(
    ids: Tensor, weights: Tensor, count: int, scheme: str
) -> tuple[Tensor, Tensor, Tensor]:
    """The slots, tokens and experts of moe_sort, in the blocks that `quantized_experts` takes."""
    block = _block_rows(scheme, ids.numel(), count)
    slots, tokens, _, experts = sort_choices(ids, weights, count, block)
    return slots, tokens, experts


@operator()
def _quantized_experts(
    x: Tensor,
    values: Tensor,
    scale: Tensor,
    zero: Tensor | None,
    ids: Tensor,
    sources: Tensor,
    slots: Tensor,
    experts: Tensor,
    scheme: str,
    dtype: torch.dtype,
) -> Tensor:
    count, layers, width, _ = values.shape
    y = x.new_empty(ids.numel(), layers * width, dtype=dtype)
    if shapes_only.get() or not y.numel():
        return y
    kind, block = SCHEMES[scheme], _block_rows(scheme, ids.numel(), count)
    tile: dict[str, object] = {"OUT": dtype, "BM": block, **UNEVEN}
    if block == _FEW:
        tile |= {"BN": 64, "schedule.occupancy": 2}
    rest = sources, slots, experts, y.view(-1, layers, width)
    if quantize := prepare_input(kind, x.shape[0], x.shape[1], x.dtype):
        q, x_scale = quantize(x, allocator_for(x))
        tile |= {"T": kind.storage, "BLOCKS": kind.group_size is not None}
        launch("moe_scaled", tile, q, values.view(kind.storage), x_scale, scale, *rest)
    else:
        x = x.to(in_16_bits(x.dtype))
        tile |= {"T": x.dtype, "SCALE": scale.dtype, "BK": 128 if block == _FEW else 64}
        tile |= {"BITS": kind.bits, "GROUP": kind.group_size or 0, "HAS_ZERO": kind.zeros}
        weights = values.view(torch.int16) if kind.bits == 4 else values
        launch("moe_weight_only", tile, x, weights, scale, zero, *rest)
    return y


@operator()
def _quantized_experts_backward(
    grad: Tensor,
    values: Tensor,
    scale: Tensor,
    zero: Tensor | None,
    ids: Tensor,
    scheme: str,
    columns: int,
) -> Tensor:
    """The gradient of each slot's row of x."""
    result = grad.new_empty(grad.shape[0], columns)
    if shapes_only.get() or not result.numel():
        return result
    count, layers, width, _ = values.shape
    floats = grad.new_empty(count, layers * width, columns)
    step = math.ceil(_CHUNK / max(floats[0].numel(), 1))
    for i in range(0, count, step):
        some = Quantized(
            *[each[i : i + step] for each in (values, scale, zero) if each is not None]
        )
        floats[i : i + step] = SCHEMES[scheme].dequantize(some, columns, grad.dtype).flatten(1, 2)
    chosen = ids.flatten().long()
    chosen = chosen.where((chosen >= 0) & (chosen < count), count)
    sizes = chosen.new_zeros(count + 1).index_add_(0, chosen, torch.ones_like(chosen))
    order = chosen.argsort(stable=True)
    return result.index_copy_(0, order, ops.grouped_gemm(grad[order], floats.mT, sizes[:count]))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.shape, ctx.scheme = inputs[0].shape, inputs[-2]
    ctx.save_for_backward(*inputs[1:5])


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """As a layer's. A row of x is either one slot's, or that of all its token's slots."""
    (rows, columns), (values, scale, zero, ids) = ctx.shape, ctx.saved_tensors
    grad_x = _quantized_experts_backward(grad, values, scale, zero, ids, ctx.scheme, columns)
    if rows != grad_x.shape[0]:
        grad_x = grad_x.view(*ids.shape, columns).sum(1)
    return grad_x, *[None] * 9


torch.library.register_autograd("tilewright::quantized_experts", _backward, setup_context=_save)


def multiply_by_experts(x: Tensor, weight: Quantized, scheme: str, *routes: Tensor) -> Tensor:
    """For each slot, what its expert's layers give, side by side; zeros if it names no expert.

    `routes` are the router's ids, and then the rows of x, the slots and the experts, in blocks.
    """
    ids, sources, slots, experts = routes
    return _quantized_experts(x, *weight, ids, sources, slots, experts, scheme, result_dtype(x))
