"""Attention under the names and arguments of FlashAttention and FlashMLA."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright.ops._attention import (
    I32,
    WHOLE,
    attention,
    attention_ranges,
    check_heads,
    paged_attention,
    parameters_of,
)
from tilewright.ops._checks import Sizes, check_constants

_CACHES = "k_cache", "v_cache"
_NEGATIVE_PAGE = "k and v cannot be written to a negative entry of block_table or cache_batch_idx"


def refuse(**unsupported: object) -> None:
    """Each must be None, zero or false."""
    for name, value in unsupported.items():
        if isinstance(value, Tensor) or value:
            raise ArgumentError(f"{name} is not supported by Tilewright's attention")


def _band(causal: bool, window_size: Sequence[int], corner: str) -> tuple[int, int, bool]:
    if corner not in ("bottom_right", "top_left"):
        raise ArgumentError(f"corner is {corner!r}, but must be 'bottom_right' or 'top_left'")
    is_pair = isinstance(window_size, Sequence) and len(window_size) == 2
    if not is_pair or not all(
        isinstance(side, WHOLE) and -1 <= side < 2**63 for side in window_size
    ):
        raise ArgumentError(f"window_size is {window_size}, but must be two sizes, or -1 for none")
    return window_size[0], 0 if causal else window_size[1], corner == "bottom_right"


def scale_and_cap(q: Tensor, scale: float | None, softcap: float | None) -> tuple[float, float]:
    check_constants(softmax_scale=scale, softcap=softcap)
    return float(max(q.shape[-1], 1) ** -0.5) if scale is None else scale, softcap or 0.0


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    *,
    corner: str = "bottom_right",
    return_softmax_lse: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Attention for q of (batch, queries, heads, width). k and v may have fewer heads."""
    refuse(dropout_p=dropout_p, alibi_slopes=alibi_slopes)
    sizes = check_heads(q, k, v)
    band = _band(causal, window_size, corner)
    ranges = attention_ranges(q.detach(), None, None, None, sizes["N"], *band)
    o, lse = attention(q, k, v, ranges, *scale_and_cap(q, softmax_scale, softcap), 0, deterministic)
    return (o, lse) if return_softmax_lse else o


def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: Tensor | None = None,
    deterministic: bool = False,
    *,
    block_table: Tensor | None = None,
    corner: str = "bottom_right",
    return_softmax_lse: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Attention within sequences that lie end to end, for q of (tokens, heads, width).

    With `block_table`, k and v are paged caches. No result depends on the two largest lengths.
    """
    refuse(dropout_p=dropout_p, alibi_slopes=alibi_slopes)
    sizes = check_heads(q, k, v, axes="M N" if block_table is None else "M PN")
    sizes.check("cu_seqlens_q", cu_seqlens_q, "C", I32)
    sizes.check("cu_seqlens_k", cu_seqlens_k, "C", I32)
    if sizes["C"] < 2:
        raise ArgumentError("cu_seqlens_q must hold the start and the end of at least one sequence")
    q, band = q[None], _band(causal, window_size, corner)
    scalars = *scale_and_cap(q, softmax_scale, softcap), 0
    if block_table is None:
        spans = cu_seqlens_q, cu_seqlens_k[:-1], cu_seqlens_k[1:]
        ranges = attention_ranges(q.detach(), *spans, sizes["N"], *band)
        o, lse = attention(q, k[None], v[None], ranges, *scalars, deterministic)
    else:
        sizes.define("S", sizes["C"] - 1, "cu_seqlens_q")
        sizes.check("block_table", block_table, "SL", I32)
        lengths, room = cu_seqlens_k.diff(), sizes["L"] * sizes["N"]
        ranges = attention_ranges(q.detach(), cu_seqlens_q, None, lengths, room, *band)
        where = ranges, block_table, cu_seqlens_q, max_seqlen_q
        o, lse = paged_attention(q, k, v, 0, *where, *scalars)
    return (o[0], lse[0]) if return_softmax_lse else o[0]


def _lengths(sizes: Sizes, q: Tensor, given: Tensor | int | None, room: int) -> Tensor | None:
    if isinstance(given, WHOLE):
        if not 0 <= given <= room:
            raise ArgumentError(f"cache_seqlens is {given}, but must be from 0 to {room}")
        return q.new_full((sizes["B"],), given, dtype=torch.int32)
    sizes.check_optional("cache_seqlens", given, "B", I32)
    return given


def _pages(sizes: Sizes, q: Tensor, block_table: Tensor | None, batches: Tensor | None) -> Tensor:
    """A cache with no pages has one for each sequence."""
    if block_table is not None:
        sizes.check("block_table", block_table, "BL", I32)
        return block_table
    if batches is not None:
        sizes.check("cache_batch_idx", batches, "B", I32)
        return batches[:, None]
    if sizes["P"] < sizes["B"]:
        raise ArgumentError(f"k_cache has {sizes['P']} sequences, but q has {sizes['B']}")
    return torch.arange(sizes["B"], dtype=torch.int32, device=q.device)[:, None]


def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: Tensor | int | None = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    block_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Attention over caches of (pages or batch, positions, heads, width), with no backward pass.

    `k` and `v` are first written to the caches, from position `cache_seqlens` on.
    """
    refuse(rotary_cos=rotary_cos, rotary_sin=rotary_sin, alibi_slopes=alibi_slopes)
    if block_table is not None and cache_batch_idx is not None:
        raise ArgumentError("give block_table or cache_batch_idx, not both")
    sizes = check_heads(q, k_cache, v_cache, _CACHES, "BM PN")
    sizes.check_optional("cache_leftpad", cache_leftpad, "B", I32)
    sizes.check_optional("k", k, "BAGD", [q.dtype])
    sizes.check_optional("v", v, "BAGE", [q.dtype])
    band = _band(causal, window_size, "bottom_right")
    table = _pages(sizes, q, block_table, cache_batch_idx)
    room = table.shape[1] * sizes["N"]
    ends = _lengths(sizes, q, cache_seqlens, room if k is None else room - sizes["A"])
    scalars = *scale_and_cap(q, softmax_scale, softcap), num_splits
    if k is not None or v is not None:
        # A call that is refused leaves the caches as they were.
        parameters_of(q, v_cache, *scalars)
        if k is None or v is None or ends is None:
            raise ArgumentError("k and v must come together, and with cache_seqlens")
        positions = ends[:, None] + torch.arange(sizes["A"], device=q.device)
        places = table.gather(1, positions // sizes["N"]), positions % sizes["N"]
        # PyTorch would count from the end, and overwrite another sequence's keys.
        torch._assert_async((places[0] >= 0).all(), _NEGATIVE_PAGE)
        k_cache[places], v_cache[places] = k, v
        ends = ends + sizes["A"]
    ranges = attention_ranges(q.detach(), None, cache_leftpad, ends, room, *band)
    o, lse = paged_attention(q, k_cache, v_cache, 0, ranges, table, None, 0, *scalars)
    return (o, lse) if return_softmax_lse else o


def flash_mla_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    block_table: Tensor,
    cache_seqlens: Tensor | int | None,
    head_dim_v: int,
    *,
    softmax_scale: float | None = None,
    causal: bool = False,
    num_splits: int = 0,
) -> tuple[Tensor, Tensor]:
    """The output and its log sums, where each value is the first `head_dim_v` of its key."""
    sizes = check_heads(q, k_cache, k_cache, ("k_cache", "k_cache"), "BM PN")
    sizes.check("block_table", block_table, "BL", I32)
    if not 1 <= head_dim_v <= sizes["D"]:
        raise ArgumentError(f"head_dim_v is {head_dim_v}, but must be from 1 to {sizes['D']}")
    room = sizes["L"] * sizes["N"]
    ends, band = _lengths(sizes, q, cache_seqlens, room), _band(causal, (-1, -1), "bottom_right")
    ranges = attention_ranges(q.detach(), None, None, ends, room, *band)
    scalars = *scale_and_cap(q, softmax_scale, None), num_splits
    return paged_attention(q, k_cache, None, head_dim_v, ranges, block_table, None, 0, *scalars)
