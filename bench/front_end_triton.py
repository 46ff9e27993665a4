"""Triton peers for front_end_jobs.py, written the plain way. Each launcher takes a setting first.

Widths that a kernel holds whole are powers of two.
"""

import torch
import triton
import triton.language as tl


@triton.jit
def _normalise(row, eps, N: tl.constexpr):
    centred = row - tl.sum(row) / N
    rstd = tl.rsqrt(tl.sum(centred * centred) / N + eps)
    return centred * rstd, rstd


@triton.jit
def _layer_norm(x, weight, bias, eps, y, N: tl.constexpr):
    n = tl.arange(0, N)
    at = tl.program_id(0) * N + n
    unit, _ = _normalise(tl.load(x + at).to(tl.float32), eps, N)
    tl.store(y + at, unit * tl.load(weight + n) + tl.load(bias + n))


def layer_norm(warps, x, weight, bias, eps, y):
    _layer_norm[(len(x),)](x, weight, bias, eps, y, x.shape[1], num_warps=warps)


@triton.jit
def _layer_norm_backward(dy, x, weight, eps, dx, dw, db, M, N: tl.constexpr, ROWS: tl.constexpr):
    n, first = tl.arange(0, N), tl.program_id(0) * ROWS
    w = tl.load(weight + n).to(tl.float32)
    for_weight, for_bias = tl.zeros((N,), tl.float32), tl.zeros((N,), tl.float32)
    for m in tl.range(first, tl.minimum(first + ROWS, M), num_stages=3):
        grad = tl.load(dy + m * N + n).to(tl.float32)
        unit, rstd = _normalise(tl.load(x + m * N + n).to(tl.float32), eps, N)
        d = grad * w
        tl.store(dx + m * N + n, (d - tl.sum(d) / N - unit * (tl.sum(d * unit) / N)) * rstd)
        for_weight += grad * unit
        for_bias += grad
    tl.atomic_add(dw + n, for_weight, sem="relaxed")
    tl.atomic_add(db + n, for_bias, sem="relaxed")


def layer_norm_backward(setting, dy, x, weight, eps, dx, dw, db):
    (m, n), (rows, warps) = x.shape, setting
    torch._foreach_zero_([dw, db])
    launch = _layer_norm_backward[(triton.cdiv(m, rows),)]
    launch(dy, x, weight, eps, dx, dw, db, m, n, rows, num_warps=warps)


@triton.jit
def _cross_entropy(logits, target, loss, grad, N, BN: tl.constexpr):
    m = tl.program_id(0).to(tl.int64)
    row, wanted = logits + m * N, tl.load(target + m).to(tl.int32)
    top, total = float("-inf"), 0.0
    for first in range(0, N, BN):
        n = first + tl.arange(0, BN)
        x = tl.load(row + n, mask=n < N, other=float("-inf")).to(tl.float32)
        new = tl.maximum(top, tl.max(x))
        top, total = new, total * tl.exp(top - new) + tl.sum(tl.exp(x - new))
    shift = top + tl.log(total)
    tl.store(loss + m, shift - tl.load(row + wanted))
    for first in range(0, N, BN):
        n = first + tl.arange(0, BN)
        p = tl.exp(tl.load(row + n, mask=n < N).to(tl.float32) - shift)
        tl.store(grad + m * N + n, tl.where(n == wanted, p - 1, p), mask=n < N)


def cross_entropy(setting, logits, target, loss, grad):
    (m, n), (width, warps) = logits.shape, setting
    _cross_entropy[(m,)](logits, target, loss, grad, n, width, num_warps=warps)


@triton.jit
def _rope(x, cos, sin, y, H: tl.constexpr, D: tl.constexpr):
    m, d = tl.program_id(0), tl.arange(0, D)[None, :]
    at = (m * H + tl.arange(0, H)[:, None]) * 2 * D + d
    a, b = tl.load(x + at), tl.load(x + at + D)
    c, s = tl.load(cos + m * D + d), tl.load(sin + m * D + d)
    tl.store(y + at, a * c - b * s)
    tl.store(y + at + D, a * s + b * c)


def rope(warps, x, cos, sin, y):
    _rope[(len(x),)](x, cos, sin, y, x.shape[1], cos.shape[1], num_warps=warps)


@triton.jit
def _dropout(x, p, seed, y, N, BN: tl.constexpr):
    """Each draw gives four numbers."""
    a, b, c, d = tl.rand4x(seed, tl.program_id(0) * (BN // 4) + tl.arange(0, BN // 4))
    drawn = tl.interleave(tl.interleave(a, b), tl.interleave(c, d))
    n = tl.program_id(0) * BN + tl.arange(0, BN)
    kept = tl.load(x + n, mask=n < N).to(tl.float32) * (1 / (1 - p))
    tl.store(y + n, tl.where(drawn >= p, kept, 0), mask=n < N)


def dropout(width, x, p, seed, y):
    _dropout[(triton.cdiv(len(x), width),)](x, p, seed, y, len(x), width)


@triton.jit
def _cumsum(x, y, N: tl.constexpr):
    at = tl.program_id(0) * N + tl.arange(0, N)
    tl.store(y + at, tl.cumsum(tl.load(x + at), 0))


def cumsum(warps, x, y):
    _cumsum[(len(x),)](x, y, x.shape[1], num_warps=warps)


@triton.jit
def _top_k(x, values, positions, N: tl.constexpr, K: tl.constexpr, SOFTMAX: tl.constexpr):
    m, n, k = tl.program_id(0), tl.arange(0, N), tl.arange(0, K)
    row, best, found = tl.load(x + m * N + n), tl.zeros((K,), tl.float32), tl.zeros((K,), tl.int32)
    for i in range(K):
        top, at = tl.max(row, 0, return_indices=True)
        best, found = tl.where(k == i, top, best), tl.where(k == i, at, found)
        row = tl.where(n == at, float("-inf"), row)
    if SOFTMAX:
        best = tl.exp(best - tl.max(best))
        best /= tl.sum(best)
    tl.store(values + m * K + k, best)
    tl.store(positions + m * K + k, found)


def top_k(warps, x, values, positions, softmax=False):
    _top_k[(len(x),)](x, values, positions, x.shape[1], values.shape[1], softmax, num_warps=warps)
