"""Tilewright's kernels, named and called as in jobs.py and more_jobs.py.

    python3 bench/run.py --entrant bench/entrant.py gemm int_scaled_matmul

Where a job holds b as [N, K] and the kernel takes [K, N], it passes the transposed view.
"""

import torch
from launcher import launch
from torch import Tensor

# The width of a tile, which decides how many partial sums a row has.
_SQ_REDUCE_BN = 128


def gemm(a: Tensor, b: Tensor, d: Tensor) -> None:
    launch("gemm", ("T=bf16",), a, b.T, d, 1.0, 0.0)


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
