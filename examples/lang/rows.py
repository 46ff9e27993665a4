"""Kernels that work on rows, with no dot."""

import tilewright.lang as tl
from tilewright import kernel
from tilewright.lang import K, M, N, Out, T, f32, grid, i16, i32, i64, steps

D, H = tl.dims("D H")
#: A running maximum starts finite, so that a first tile of minus infinities just weighs nothing.
LOWEST = -3.4e38


@kernel
def softmax(x: T[M, N], y: Out[T[M, N]]):
    for m in grid(M):
        row = x[m, :]
        e = tl.exp(row - row.max(1))
        y[m, :] = e * (1 / e.sum(1))


def normalise(row, eps):
    centred = row - row.mean(-1)
    rstd = tl.rsqrt((centred * centred).mean(-1) + eps)
    return centred * rstd, rstd


@kernel
def layer_norm(x: T[M, N], weight: T[N], bias: T[N], eps: float, y: Out[T[M, N]]):
    for m in grid(M):
        y[m, :] = normalise(x[m, :], eps)[0] * weight[:] + bias[:]


@kernel
def layer_norm_backward(
    grad_y: T[M, N],
    x: T[M, N],
    weight: T[N],
    eps: float,
    grad_x: Out[T[M, N]],
    grad_weight: Out[f32[N]],
    grad_bias: Out[f32[N]],
):
    # Each point sums over every 128th row, so that few atomics meet.
    for first in grid(range(128)):
        w, for_weight, for_bias = weight[:], 0, 0
        for m in range(first, M, 128):
            dy, (unit, rstd) = grad_y[m, :], normalise(x[m, :], eps)
            d = dy * w
            grad_x[m, :] = (d - d.mean() - unit * (d * unit).mean()) * rstd
            for_weight += dy * unit
            for_bias += dy
        tl.atomic_add(grad_weight, tl.arange(N), for_weight)
        tl.atomic_add(grad_bias, tl.arange(N), for_bias)


# Each row's loss, and its gradient. A negative target, such as PyTorch's -100, gives zeros.
@kernel
def cross_entropy(logits: T[M, N], target: i64[M], loss: Out[f32[M]], grad: Out[T[M, N]]):
    for m in grid(range(M)):
        wanted, total, top = target[m], 0, LOWEST
        for n in steps(N):
            x = logits[m, n]
            new = tl.maximum(top, x.max())
            total, top = total * tl.exp(top - new) + tl.exp(x - new, fast=True).sum(), new
        loss[m] = top - logits[m, wanted] + tl.log(total) if wanted >= 0 else 0
        for n in steps(N):
            p = tl.exp(logits[m, n] - top, fast=True) * (1 / total)
            grad[m, n] = tl.where(wanted >= 0, tl.where(n == wanted, p - 1, p), 0)


# Turns each pair (d, d + D) of each head through its token's angle.
@kernel
def rope(x: T[M, H, 2 * D], cos: f32[M, D], sin: f32[M, D], y: Out[T[M, H, 2 * D]]):
    for m, h in grid(range(M), H):
        a, b, c, s = x[m, h, :D], x[m, h, D:], cos[m, :], sin[m, :]
        y[m, h, :D], y[m, h, D:] = a * c - b * s, a * s + b * c


# Random bits cost more than memory does, so each draw serves four elements, and p counts in 2^-16.
@kernel
def dropout(x: T[N], p: float, seed: int, y: Out[T[N]]):
    for n in grid(N):
        drawn = tl.bitcast(tl.randint(seed, n.scaled(1 / 4), i64), i16)
        y[n] = tl.where(drawn >= (p * 2**16).to(i32) - 2**15, x[n] * (1 / (1 - p)), 0)


@kernel
def cumsum(x: T[M, N], y: Out[T[M, N]]):
    for m in grid(M):
        y[m, :] = x[m, :].cumsum(1)


@kernel
def top_k(x: T[M, N], values: Out[T[M, K]], positions: Out[i32[M, K]]):
    for m in grid(M):
        values[m, :], positions[m, :] = x[m, :].topk(K)


# Each token's K best experts, and a softmax over those.
@kernel
def route(logits: T[M, N], weights: Out[f32[M, K]], experts: Out[i32[M, K]]):
    for m in grid(M):
        best, experts[m, :] = logits[m, :].topk(K)
        e = tl.exp(best - best.max(1))
        weights[m, :] = e / e.sum(1)
