"""Attention, with its softmax taken a tile of keys at a time."""

import tilewright.lang as tl
from tilewright import kernel
from tilewright.lang import M, N, Out, T, grid, i32, steps

B, D, H, P = tl.dims("B D H P")
LOG2E = 1.4426950408889634
#: A running maximum starts finite, so that a first tile of minus infinities just weighs nothing.
LOWEST = -3.4e38


def absorb(acc, total, top, scores, scale, values):
    """Takes in more keys, whose scores times `scale` count in powers of two."""
    new = tl.maximum(top, scores.max(1) * scale)
    p, decay = tl.exp2(scores * scale - new, fast=True), tl.exp2(top - new, fast=True)
    return acc * decay + p.to(T) @ values, total * decay + p.sum(1), new


@kernel
def attention(q: T[H, M, D], k: T[H, N, D], v: T[H, N, D], o: Out[T[H, M, D]], *, causal=False):
    for h, m in grid(range(H), M):
        queries, acc, total, top = q[h, m, :], 0, 0, LOWEST
        for n in steps(N, until=m.stop if causal else None):
            scores = queries @ k[h, n, :].T
            if causal and n.stop > m.start:
                scores = tl.where(m[:, None] >= n, scores, -tl.inf)
            acc, total, top = absorb(acc, total, top, scores, LOG2E * D**-0.5, v[h, n, :])
        o[h, m, :] = acc * (1 / total)


# DeepSeek's MLA: all heads share pages of 64 tokens, whose first 512 values are also the values.
@kernel
def mla_decode(q: T[B, H, 576], cache: T[P, 64, 576], table: i32[B, N], y: Out[T[B, H, 512]]):
    for b, h in grid(range(B), H):
        queries, acc, total, top = q[b, h, :], 0, 0, LOWEST
        for slot in range(N):
            keys = cache[table[b, slot], :, :]
            scores, values = queries @ keys.T, keys[:, :512]
            acc, total, top = absorb(acc, total, top, scores, LOG2E * 576**-0.5, values)
        y[b, h, :] = acc * (1 / total)
