"""Jobs beyond the yardstick's, in the form of jobs.py: other layouts, and parts of a model."""

import dataclasses
import itertools
from functools import partial
from typing import Any

import torch
from jobs import BF16, F32, I8, JOBS, Job, blank, rand
from layer_jobs import LAYER_JOBS, deliver
from torch import Tensor

CUBE = (4096, 4096, 4096)
# Tokens, width, and the width of gate and up together, in Llama-3 8B.
LLAMA = [(4096, 4096, 28672), (8192, 4096, 28672)]
LLAMA_EPS = 1e-5
# N and K of its four linear layers, and the same for three other models: GPT-2 XL, Qwen2.5 7B
# and Gemma 2 9B.
LLAMA_LAYERS = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)]
OTHER_LAYERS = [
    (4800, 1600),
    (1600, 6400),
    (4608, 3584),
    (3584, 18944),
    (28672, 3584),
    (3584, 4096),
]
GROUPS = (1531, 402, 2210, 77, 1024, 1313, 655, 980)


def _matrices(dtype: torch.dtype, order: str, m: int, n: int, k: int) -> tuple[Tensor, ...]:
    """`order` has a letter for a[M, K] and one for b[K, N]: n is row-major, t its transpose."""
    a, b = (
        rand(dtype, rows, columns) if letter == "n" else rand(dtype, columns, rows).T
        for letter, (rows, columns) in zip(order, [(m, k), (k, n)], strict=True)
    )
    return a, b, blank(torch.int32 if dtype == I8 else dtype, m, n)


def _product(dtype: torch.dtype, order: str, shape: tuple[int, int, int]) -> Job:
    multiply, tolerance = (torch._int_mm, 0) if dtype == I8 else (torch.mm, 4e-3)
    return Job(
        [shape],
        partial(_matrices, dtype, order),
        1,
        lambda a, b, d: [a.double() @ b.double()],
        tolerance,
        {"cuBLAS": lambda a, b, d: multiply(a, b, out=d)},
    )


def _layer(m: int, width: int, gate_up: int) -> tuple[Tensor | float, ...]:
    # Weights keep each product near unit size, where the gate is not saturated.
    w_out, w_gate_up = (rand(BF16, rows, width) * width**-0.5 for rows in (width, gate_up))
    inputs = rand(BF16, m, width), w_out, rand(BF16, m, width), rand(BF16, width), w_gate_up
    return *inputs, LLAMA_EPS, blank(BF16, m, width), blank(F32, m), blank(BF16, m, gate_up // 2)


def _rms_swiglu(
    x: Tensor, w_out: Tensor, residual: Tensor, weight: Tensor, w_gate_up: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    wide = torch.promote_types(x.dtype, F32)
    r = (x @ w_out.T).to(wide) + residual
    rstd = torch.rsqrt((r * r).mean(1) + eps)
    d = (r * weight).to(x.dtype)
    p = (d @ w_gate_up.T).to(wide) * rstd[:, None]
    return d, rstd, (torch.nn.functional.silu(p[:, ::2]) * p[:, 1::2]).to(x.dtype)


_compiled_rms_swiglu = torch.compile(_rms_swiglu, dynamic=False, fullgraph=True)


def _experts(m: int, n: int, k: int) -> tuple[Tensor, ...]:
    sizes = torch.tensor(GROUPS, dtype=torch.int32, device="cuda")
    ends = sizes.cumsum(0, dtype=torch.int32)
    return rand(BF16, m, k), rand(BF16, len(GROUPS), n, k), sizes, ends, blank(BF16, m, n)


def _grouped_answer(a: Tensor, b: Tensor, *_: Tensor) -> list[Tensor]:
    pairs = zip(a.split(GROUPS), b, strict=True)
    return [torch.cat([rows.double() @ expert.double().T for rows, expert in pairs])]


def _grouped_mm(a: Tensor, b: Tensor, _sizes: Tensor, ends: Tensor, c: Tensor) -> None:
    deliver((c,), (torch._grouped_mm(a, b.mT, offs=ends),))


def _loop_of_mm(a: Tensor, b: Tensor, _sizes: Tensor, _ends: Tensor, c: Tensor) -> None:
    """Knows the sizes on the host, and is not charged for fetching them."""
    for rows, expert, out in zip(a.split(GROUPS), b, c.split(GROUPS), strict=True):
        torch.mm(rows, expert.T, out=out)


def _rms_swiglu_answer(*args: Any) -> tuple[Tensor, ...]:
    exact: list[Any] = [x.double() if isinstance(x, Tensor) else x for x in args[:6]]
    return _rms_swiglu(*exact)


def _layers(layers: list[tuple[int, int]], rows: tuple[int, ...]) -> Job:
    gemm, shapes = JOBS["gemm"], [(m, n, k) for n, k in layers for m in rows]
    return dataclasses.replace(gemm, shapes=shapes, peers={"cuBLAS": gemm.peers["cuBLAS"]})


MORE_JOBS = {
    "llama_layers": _layers(LLAMA_LAYERS, (1, 16, 64, 256, 1000)),
    "other_layers": _layers(OTHER_LAYERS, (4, 48, 200, 777, 3000)),
    **{f"gemm_{a}{b}": _product(BF16, a + b, CUBE) for a, b in itertools.product("nt", "nt")},
    "gemm_odd_k": _product(BF16, "nt", (4096, 4096, 4095)),
    "int_matmul_nn": _product(I8, "nn", CUBE),
    # The peer rounds to bf16 four times on the way to h, so one GEMM's 4e-3 is out of its reach.
    "rms_swiglu": Job(
        LLAMA,
        _layer,
        3,
        _rms_swiglu_answer,
        8e-3,
        {"torch.compile": lambda *args: deliver(args[6:], _compiled_rms_swiglu(*args[:6]))},
    ),
    "grouped_gemm": Job(
        [(sum(GROUPS), 4096, 4096)],
        _experts,
        1,
        _grouped_answer,
        4e-3,
        {"torch._grouped_mm": _grouped_mm, "loop of torch.mm": _loop_of_mm},
    ),
    **LAYER_JOBS,
}
