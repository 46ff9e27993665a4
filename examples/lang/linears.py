"""Linear layers: with a fused epilogue, with quantised weights, and as a mixture of experts."""

import tilewright.lang as tl
from tilewright import kernel
from tilewright.lang import InOut, K, M, N, Out, T, f32, grid, i8, i32, steps, ui8

E, P = tl.dims("E P")
#: A value for each group of 128 weights in a row, and an expert for each 128 sorted rows.
Groups, Experts = T[tl.cdiv(K, 128), N], i32[tl.cdiv(P, 128)]


def product(x, w, m, n):
    acc = 0
    for k in steps(K):
        acc += x[m, k] @ w[n, k].T
    return acc


@kernel
def linear(x: T[M, K], w: T[N, K], y: Out[T[M, N]]):
    for m, n in grid(M, N):
        y[m, n] = product(x, w, m, n)


@kernel
def bias_gelu(x: T[M, K], w: T[N, K], bias: T[N], y: Out[T[M, N]]):
    for m, n in grid(M, N):
        z = product(x, w, m, n) + bias[n]
        y[m, n] = 0.5 * z * (1 + tl.tanh(0.7978845608 * (z + 0.044715 * z**3)))


@kernel
def w8a16(x: T[M, K], w: i8[N, K], scale: T[N], y: Out[T[M, N]]):
    for m, n in grid(M, N):
        acc = 0
        for k in steps(K):
            acc += x[m, k] @ w[n, k].to(T).T
        y[m, n] = acc * scale[n]


# Byte j of a row holds weight 2j in its low half, and weight 2j + 1 in its high half.
@kernel
def w4a16(x: T[M, K], w: ui8[N, tl.cdiv(K, 2)], scale: Groups, zero: Groups, y: Out[T[M, N]]):
    for m, n in grid(M, N):
        acc = 0
        for k in steps(K):
            q, g = tl.unpack(w[n, k.scaled(1 / 2)], "uint4", T), k.group(128)
            acc += x[m, k] @ ((q - 8) * scale[g, n] + zero[g, n]).to(T).T
        y[m, n] = acc


# Row p is token ids[p], or padding if that is outside x. Each w[e] holds the gate, then the up.
@kernel
def moe_up(x: T[M, K], w: T[E, 2 * N, K], ids: i32[P], experts: Experts, h: Out[T[P, N]]):
    for p, n in grid(P, N):
        rows, e, gate, up = ids[p], experts[p.group(128)], 0, 0
        for k in steps(K):
            tokens = x[rows, k]
            gate += tokens @ w[e, n, k].T
            up += tokens @ w[e, N + n, k].T
        h[p, n] = gate * tl.sigmoid(gate) * up


@kernel
def moe_down(
    h: T[P, K], w: T[E, N, K], ids: i32[P], g: f32[P], experts: Experts, y: InOut[T[M, N]]
):
    for p, n in grid(P, N):
        e, acc = experts[p.group(128)], 0
        for k in steps(K):
            acc += h[p, k] @ w[e, n, k].T
        tl.atomic_add(y, (ids[p], n), acc * g[p])
