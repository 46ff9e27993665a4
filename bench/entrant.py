"""Tilewright's kernels, named and called as in jobs.py, more_jobs.py and layer_jobs.py.

    python3 bench/run.py --entrant bench/entrant.py gemm int_scaled_matmul

Where a job holds b as [N, K] and the kernel takes [K, N], it passes the transposed view.
"""

import torch
from launcher import launch
from torch import Tensor

# The width of a tile, which decides how many partial sums a row has.
_SQ_REDUCE_BN = 128
# The most of a row that rms_norm and softmax keep in registers.
_MAX_ROW_BN = 16384


def gemm(a: Tensor, b: Tensor, d: Tensor) -> None:
    launch("gemm", ("T=bf16",), a, b.T, d, 1.0, 0.0)


llama_layers = other_layers = gemm


def gemm_alpha_beta(a: Tensor, b: Tensor, c: Tensor) -> None:
    launch("gemm", ("T=bf16",), a, b.T, c, 0.5, 0.5)


def int_matmul(a: Tensor, b: Tensor, d: Tensor) -> None:
    launch("int_matmul", (), a, b.T, d)


def int_scaled_matmul(a: Tensor, b: Tensor, s: Tensor, d: Tensor) -> None:
    launch("int_scaled_matmul", ("T=bf16",), a, b.T, s, d)


def gemm_fp8(a: Tensor, b: Tensor, _one: Tensor, d: Tensor) -> None:
    launch("gemm", ("T=f8E4M3FN", "FAST=true"), a, b.T, d, 1.0, 0.0)


def _partials(a: Tensor, b: Tensor, c: Tensor, vec: Tensor, d: Tensor) -> Tensor:
    partials = torch.empty(a.shape[0], -(-b.shape[0] // _SQ_REDUCE_BN), device="cuda")
    batch_of_one = (x[None] for x in (a, b, c, vec, d, partials))
    launch("gemm_sq_reduce", (f"BN={_SQ_REDUCE_BN}",), *batch_of_one)
    return partials


def gemm_sq_reduce(a: Tensor, b: Tensor, c: Tensor, vec: Tensor, d: Tensor, sums: Tensor) -> None:
    launch("rms_final_reduce", ("RSQRT=false",), _partials(a, b, c, vec, d), 1.0, 0.0, sums)


def _expect(name: str, matrix: Tensor) -> str:
    return f"layout.{name}={'row_major' if matrix.stride(1) == 1 else 'column_major'}"


def _gemm_as_given(a: Tensor, b: Tensor, d: Tensor) -> None:
    launch("gemm", ("T=bf16", _expect("a", a), _expect("b", b)), a, b, d, 1.0, 0.0)


gemm_nn = gemm_nt = gemm_tn = gemm_tt = gemm_odd_k = _gemm_as_given


def int_matmul_nn(a: Tensor, b: Tensor, d: Tensor) -> None:
    launch("int_matmul", (_expect("b", b),), a, b, d)


def rms_swiglu(
    x: Tensor,
    w_out: Tensor,
    residual: Tensor,
    weight: Tensor,
    w_gate_up: Tensor,
    eps: float,
    d: Tensor,
    rstd: Tensor,
    h: Tensor,
) -> None:
    partials = _partials(x, w_out, residual, weight, d)
    launch("rms_final_reduce", (), partials, 1 / d.shape[1], eps, rstd)
    launch("gemm_norm_act", ("ACT=swiglu",), d[None], w_gate_up.T[None], rstd[None], h[None])


def grouped_gemm(a: Tensor, b: Tensor, sizes: Tensor, _ends: Tensor, c: Tensor) -> None:
    launch("grouped_gemm", (), a, b, sizes, c)


def quantize_transpose(x: Tensor, q: Tensor, absmax: Tensor) -> None:
    launch("quantize_transpose", ("T=f16",), x, q, absmax)


def add(x: Tensor, y: Tensor, z: Tensor) -> None:
    launch("add", ("T=f32",), x, y, z)


def _whole_row(x: Tensor) -> str:
    return f"BN={min(1 << (x.shape[1] - 1).bit_length(), _MAX_ROW_BN)}"


def rms_norm(x: Tensor, weight: Tensor, eps: float, y: Tensor) -> None:
    launch("rms_norm", ("T=bf16", _whole_row(x)), x, weight, eps, y)


def softmax(x: Tensor, y: Tensor) -> None:
    launch("softmax", ("T=bf16", _whole_row(x)), x, y)


def _attention(mask: str, *tensors: Tensor) -> None:
    """The kernel has one axis for batch and heads together."""
    heads = [x.view(-1, *x.shape[2:]) for x in tensors]
    launch("attention", ("T=bf16", f"D={heads[0].shape[2]}", mask), *heads)


def attention(q: Tensor, k: Tensor, v: Tensor, o: Tensor) -> None:
    _attention("CAUSAL=false", q, k, v, o)


def attention_causal(q: Tensor, k: Tensor, v: Tensor, o: Tensor) -> None:
    _attention("CAUSAL=true", q, k, v, o)
