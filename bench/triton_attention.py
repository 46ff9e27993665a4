"""Flash attention's forward pass in Triton, fed by TMA: the peer of examples/attention.mlir."""

import math
from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor


class Config(NamedTuple):
    block_m: int
    block_n: int
    warps: int
    stages: int


CONFIGS = [
    Config(128, 128, 8, 3),
    Config(128, 128, 8, 2),
    Config(128, 64, 8, 3),
    Config(128, 64, 4, 2),
    Config(64, 64, 4, 3),
]
# So many heads run side by side. Their keys and values fit in L2 together.
_HEADS_AT_ONCE = 8


@triton.jit
def _attend(
    acc,
    total,
    top,
    queries,
    rows,
    k,
    v,
    base,
    start,
    end,
    FACTOR: tl.constexpr,
    BLOCK_N: tl.constexpr,
    MASKED: tl.constexpr,
):
    """Folds the keys from `start` up to `end` into the running softmax."""
    for n in tl.range(start, end, BLOCK_N):
        scores = tl.dot(queries, k.load([base + n, 0]).T)
        if MASKED:
            seen = rows[:, None] >= n + tl.arange(0, BLOCK_N)[None, :]
            scores = tl.where(seen, scores, float("-inf"))
        next_top = tl.maximum(top, tl.max(scores, 1) * FACTOR)
        weights = tl.math.exp2(scores * FACTOR - next_top[:, None])
        decay = tl.math.exp2(top - next_top)
        total = total * decay + tl.sum(weights, 1)
        acc = acc * decay[:, None]
        acc = tl.dot(weights.to(queries.dtype), v.load([base + n, 0]), acc)
        top = next_top
    return acc, total, top


@triton.jit
def _attention(
    q,
    k,
    v,
    o,
    length,
    FACTOR: tl.constexpr,
    D: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    CAUSAL: tl.constexpr,
):
    base = (tl.program_id(2) * tl.num_programs(0) + tl.program_id(0)) * length
    # Late queries have the most keys, so they start first.
    m = length - (tl.program_id(1) + 1) * BLOCK_M
    rows = m + tl.arange(0, BLOCK_M)
    queries = q.load([base + m, 0])
    acc = tl.zeros((BLOCK_M, D), tl.float32)
    total = tl.zeros((BLOCK_M,), tl.float32)
    top = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    end = m if CAUSAL else length
    acc, total, top = _attend(
        acc, total, top, queries, rows, k, v, base, 0, end, FACTOR, BLOCK_N, False
    )
    if CAUSAL:
        acc, total, top = _attend(
            acc, total, top, queries, rows, k, v, base, m, m + BLOCK_M, FACTOR, BLOCK_N, True
        )
    o.store([base + m, 0], (acc * (1.0 / total)[:, None]).to(o.dtype))


def attention(config: Config, causal: bool, q: Tensor, k: Tensor, v: Tensor, o: Tensor) -> None:
    """Takes contiguous [batch, heads, length, D] tensors. No tile may be ragged."""
    block_m, block_n, warps, stages = config
    batch, heads, length, d = q.shape
    if length % block_m or block_m % block_n:
        raise ValueError(f"{config} does not cut a length of {length} into whole tiles")
    descriptors = [
        TensorDescriptor.from_tensor(x.view(-1, d), [rows, d])
        for x, rows in [(q, block_m), (k, block_n), (v, block_n), (o, block_m)]
    ]
    together = math.gcd(batch * heads, _HEADS_AT_ONCE)
    grid = together, length // block_m, batch * heads // together
    factor = math.log2(math.e) / math.sqrt(d)
    _attention[grid](
        *descriptors,
        length,
        factor,
        d,
        block_m,
        block_n,
        causal,
        num_warps=warps,
        num_stages=stages,
    )
