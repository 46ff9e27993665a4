"""The kernels that survey.py can time: the sizes that each meets in a model, and its arguments."""

import random
from collections.abc import Callable
from typing import Any

Sizes = dict[str, int]
Arguments = tuple[Any, ...]

MOST_PRODUCTS = 1 << 38
MOST_ELEMENTS = 1 << 26
_ROW_KERNELS = {"absmax", "dequantize_rowwise", "fp8_quantize_rowwise", "quantize_global"}
_ROW_KERNELS |= {"quantize_rowwise", "rms_norm", "../examples/softmax"}


def _draw_layer(draws: random.Random) -> Sizes:
    """Unlike the benchmark's, these mostly leave a ragged last wave."""
    while True:
        m = int(2 ** draws.uniform(*draws.choice([(0, 13), (7, 13.3)])))
        # With finer sizes, tables of scales have other layouts, and each setting compiles again.
        n, k = (512 * int(2 ** draws.uniform(1.5, 6)) for _ in "nk")
        if m * n * k <= MOST_PRODUCTS:
            return {"L": 1, "M": m, "N": n, "K": k}


def _draw_rows(draws: random.Random) -> Sizes:
    while True:
        m = int(2 ** draws.uniform(*draws.choice([(0, 16), (9, 16)])))
        n = draws.choice([64, 512, 512]) * int(2 ** draws.uniform(0, 6))
        if m * n <= MOST_ELEMENTS:
            return {"M": m, "N": n}


def _draw_attention(draws: random.Random) -> Sizes:
    heads, length = int(2 ** draws.uniform(1, 7)), 32 * int(2 ** draws.uniform(0, 7))
    return {"B": 1, "P": 1, "Z": 1, "H": heads, "G": heads, "M": length, "N": length}


def _draw_experts(draws: random.Random) -> Sizes:
    experts = 2 ** draws.randint(2, 6)
    rows = 128 * int(experts * 2 ** draws.uniform(-1, 8 - experts.bit_length()))
    n, k = (512 * int(2 ** draws.uniform(0.5, 3.2)) for _ in "nk")
    return {"G": experts, "P": rows, "M": rows // 2, "N": n, "K": k}


def draw_sizes(kernel: str, draws: random.Random) -> Sizes:
    if kernel in _ROW_KERNELS:
        sizes = _draw_rows(draws)
        # A transpose with other rows is not aligned, and its settings would compile again.
        return (
            sizes | {"M": sizes["M"] + -sizes["M"] % 16} if kernel == "quantize_global" else sizes
        )
    if "attention" in kernel:
        return _draw_attention(draws)
    if kernel.startswith("moe_"):
        return _draw_experts(draws)
    sizes = _draw_layer(draws)
    return sizes | {"M": sizes["K"]} if kernel == "quantize_transpose" else sizes


def make_arguments(kernel: str, defines: dict[str, str], sizes: Sizes) -> Arguments:
    import torch
    from jobs import BF16, F16, F32, FP8, I8, blank, rand

    m, n, k, g, p = (sizes.get(name, 1) for name in "MNKGP")
    y = blank(BF16, m, n)
    turned = (n, m) if "TRANSPOSE" in defines else (m, n)
    packed = torch.int16 if "REPACKED" in defines else torch.uint8

    def heads() -> list[torch.Tensor]:
        return [rand(BF16, g, m, 128) for _ in "qkvo"]

    def causal_attention() -> Arguments:
        *inputs, o = (each[None] for each in heads())
        ends = torch.arange(1, m + 1, dtype=torch.int32, device="cuda")
        ranges = torch.stack([0 * ends, ends])[None]
        return *inputs, ranges, 0.1, 0.0, o[None], blank(F32, 1, 1, g, m)

    def routed() -> tuple[torch.Tensor, torch.Tensor]:
        experts = torch.arange(p // 128, dtype=torch.int32, device="cuda") * g // (p // 128)
        return torch.randint(m, (p,), dtype=torch.int32, device="cuda"), experts

    def moe_down() -> Arguments:
        ids, experts = routed()
        return rand(BF16, p, k), rand(BF16, g, n, k), ids, rand(F32, p), experts, y

    makers: dict[str, Callable[[], Arguments]] = {
        "gemm": lambda: (rand(BF16, m, k), rand(BF16, n, k).T, y, 1.0, 0.0),
        "int_matmul": lambda: (rand(I8, m, k), rand(I8, k, n), blank(torch.int32, m, n)),
        "int_scaled_matmul": lambda: (rand(I8, m, k), rand(I8, n, k).T, rand(BF16, m), y),
        "gemm_norm_act": lambda: (
            *(rand(BF16, 1, m, k), rand(BF16, 1, n, k).mT, rand(F32, 1, m)),
            rand(BF16, 1, m, n // 2),
        ),
        "gemm_sq_reduce": lambda: (
            *(rand(BF16, 1, m, k), rand(BF16, 1, n, k), rand(BF16, 1, m, n), rand(BF16, 1, n)),
            *(y[None], rand(F32, 1, m, n // 16)[..., : n // 64]),
        ),
        "fp8_block_scaled_matmul": lambda: (
            *(rand(FP8, m, k), rand(FP8, n, k), rand(F32, k // 128, m + -m % 4)[:, :m]),
            *(rand(F32, n // 128, k)[:, : k // 128], y),
        ),
        "w8a16_linear": lambda: (rand(BF16, m, k), rand(I8, n, k), rand(BF16, n), y),
        "w4a16_linear": lambda: (
            *(rand(BF16, m, k), rand(I8, n, k // 2).view(packed)),
            *(rand(BF16, k // 128, n), y),
        ),
        "moe_up": lambda: (rand(BF16, m, k), rand(BF16, g, 2 * n, k), *routed(), blank(BF16, p, n)),
        "moe_down": moe_down,
        "flash_attention:forward": causal_attention,
        "../examples/attention": lambda: tuple(heads()),
        "quantize_transpose": lambda: (rand(F16, m, n), blank(I8, n, m), blank(F16, n)),
        "quantize_rowwise": lambda: (rand(F16, m, n), blank(I8, m, n), blank(F16, m)),
        "fp8_quantize_rowwise": lambda: (rand(BF16, m, n), blank(FP8, m, n), blank(F32, m)),
        "dequantize_rowwise": lambda: (rand(I8, m, n), rand(F16, m), y.view(F16)),
        "quantize_global": lambda: (rand(F16, m, n), rand(F16, 1), blank(I8, *turned)),
        "absmax": lambda: (rand(F16, m, n), rand(F16, 1)),
        "rms_norm": lambda: (rand(BF16, m, n), rand(BF16, n), 1e-6, y),
        "../examples/softmax": lambda: (rand(BF16, m, n), y),
    }
    return makers[kernel]()
