"""Jobs beyond jobs.py and llm_jobs.py, in their form: other shapes, layouts and kernels."""

import dataclasses
from functools import partial

import torch
from jobs import BF16, I8, JOBS, Job, blank, rand
from llm_jobs import LLAMA, RAGGED
from row_jobs import ROW_JOBS
from torch import Tensor

CUBE = (4096, 4096, 4096)
# N and K of two layers each of GPT-2 XL, Qwen2.5 7B and Gemma 2 9B.
OTHER_LAYERS = [
    (4800, 1600),
    (1600, 6400),
    (4608, 3584),
    (3584, 18944),
    (28672, 3584),
    (3584, 4096),
]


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


def _layers(layers: list[tuple[int, int]], rows: tuple[int, ...]) -> Job:
    """Leaves out the shapes at which `gemm_ragged` has more peers."""
    gemm = JOBS["gemm"]
    shapes = [(m, n, k) for n, k in layers for m in rows if (m, n, k) not in RAGGED]
    return dataclasses.replace(gemm, shapes=shapes, peers={"cuBLAS": gemm.peers["cuBLAS"]})


MORE_JOBS = {
    "llama_layers": _layers(LLAMA, (1, 16, 64, 256, 1000)),
    "other_layers": _layers(OTHER_LAYERS, (4, 48, 200, 777, 3000)),
    # The fourth order is `gemm`'s.
    **{f"gemm_{order}": _product(BF16, order, CUBE) for order in ("nn", "tn", "tt")},
    "gemm_odd_k": _product(BF16, "nt", (4096, 4096, 4095)),
    "int_matmul_nn": _product(I8, "nn", CUBE),
    **ROW_JOBS,
}
