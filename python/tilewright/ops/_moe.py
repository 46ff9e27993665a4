"""The experts of a mixture, with nothing read back to the host."""

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright.ops._checks import FLOATS, FP8, HALVES, Sizes, output_dtype
from tilewright.ops._library import allows_tf32, launch, operator, shapes_only

IDS = (torch.int32, torch.int64)
#: The rows that share an expert: BM in moe_sort, moe_up and moe_down.
_BLOCK = 128
# Some blocks are only padding and take no time, so a fixed share for each SM would be uneven.
UNEVEN = {"schedule.dynamic": True}


@operator()
def grouped_gemm(
    a: Tensor, b: Tensor, sizes: Tensor, out_dtype: torch.dtype | None = None
) -> Tensor:
    """Multiplies the next sizes[g] rows of a by b[g].T, for each g. Any later rows give zeros."""
    known = Sizes()
    known.check("a", a, "MK", FLOATS + FP8)
    known.check("b", b, "GNK", [a.dtype])
    known.check("sizes", sizes, "G", IDS)
    c = a.new_zeros(known.of("MN"), dtype=output_dtype("out_dtype", out_dtype, a))
    if sizes.dtype != torch.int32:
        sizes = sizes.clamp(0, torch.iinfo(torch.int32).max).int()
    parameters = {"T": a.dtype, "OUT": c.dtype, "TF32": allows_tf32(a.dtype)}
    launch("grouped_gemm", parameters, a, b, sizes, c)
    return c


def sort_choices(
    ids: Tensor, weights: Tensor, count: int, block: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The results of moe_sort, with room for any routing among `count` experts."""
    if not shapes_only.get() and ids.numel() + (count + 1) * block >= 2**31:
        raise ArgumentError(f"topk_ids has {ids.numel()} elements, too many to number in int32")
    blocks = ids.numel() // block + torch.sym_min(count + 1, ids.numel())
    rows = blocks * block
    slots, tokens, experts = (ids.new_empty(n, dtype=torch.int32) for n in (rows, rows, blocks))
    results = slots, tokens, weights.new_empty(rows, dtype=torch.float32), experts
    parameters = {"ID": ids.dtype, "WEIGHT": weights.dtype, "BM": block}
    choices = ids.contiguous().view(-1), weights.contiguous().view(-1)
    launch("moe_sort", parameters, *choices, ids.shape[1], count, *results)
    return results


@operator()
def fused_experts(
    hidden_states: Tensor, w1: Tensor, w2: Tensor, topk_weights: Tensor, topk_ids: Tensor
) -> Tensor:
    """Each token's weighted sum of the SwiGLU experts that it chose, as in vLLM.

    w1[e] holds the gate's rows and then the up projection's, and w2[e] is the down projection. An
    id that names no expert adds nothing. The sums are in float32, in a fixed order.
    """
    sizes = Sizes()
    sizes.check("hidden_states", hidden_states, "MK", HALVES)
    sizes.check("w2", w2, "EKN", [hidden_states.dtype])
    sizes.define("R", 2 * sizes["N"], "twice the last axis of w2")
    sizes.check("w1", w1, "ERK", [hidden_states.dtype])
    sizes.check("topk_weights", topk_weights, "MT", FLOATS)
    sizes.check("topk_ids", topk_ids, "MT", IDS)
    m, top, k, n, count = sizes.of("MTKNE")
    if shapes_only.get() or not m * top:
        return hidden_states.new_zeros(m, k)
    slots, tokens, weights, experts = sort_choices(topk_ids, topk_weights, count, _BLOCK)
    h, parts = hidden_states.new_empty(len(slots), n), hidden_states.new_empty(m * top, k)
    parameters = {"T": h.dtype, "BM": _BLOCK, **UNEVEN}
    launch("moe_up", parameters, hidden_states, w1, tokens, experts, h)
    launch("moe_down", parameters, h, w2, slots, weights, experts, parts)
    return parts.view(m, top, k).sum(1, dtype=parts.dtype)
