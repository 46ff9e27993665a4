"""Jobs for the layers of a transformer that are not GEMMs, in the form of jobs.py."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
import triton_attention
from jobs import BF16, Job, blank, rand
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

Kernel = Callable[..., None]

ROWS = [(8192, 4096), (8192, 16384)]
# Batch, heads, length, and the width of a head.
HEADS = [(1, 32, 4096, 128)]
EPS = 1e-5

# Without multi_kernel, Inductor never tries keeping a row this long in registers.
_INDUCTOR_OPTIONS = {
    "default": {},
    "tuned": {"max_autotune": True, "coordinate_descent_tuning": True},
    "multi_kernel": {"triton.multi_kernel": 1, "coordinate_descent_tuning": True},
}


def deliver(outputs: tuple[Tensor, ...], results: tuple[Tensor, ...]) -> None:
    """For a peer that allocates its results. The check needs this copy; the timing omits it."""
    if not torch.cuda.is_current_stream_capturing():
        for output, result in zip(outputs, results, strict=True):
            output.copy_(result)


def _compiled_family(formula: Kernel) -> dict[str, Kernel]:
    @cache
    def compiled(variant: str) -> Kernel:
        options: Any = _INDUCTOR_OPTIONS[variant]
        kernel: Kernel = torch.compile(formula, dynamic=False, fullgraph=True, options=options)
        return kernel

    def call(variant: str, *args: Tensor | float) -> None:
        compiled(variant)(*args)

    return {f"torch.compile/{variant}": partial(call, variant) for variant in _INDUCTOR_OPTIONS}


def _normalise(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return x * torch.rsqrt((x * x).mean(1, keepdim=True) + eps) * weight


def _rms_norm(x: Tensor, weight: Tensor, eps: float, y: Tensor) -> None:
    y.copy_(_normalise(x.float(), weight.float(), eps))


def _softmax(x: Tensor, y: Tensor) -> None:
    y.copy_(torch.softmax(x.float(), 1))


def _attention_answer(causal: bool, q: Tensor, k: Tensor, v: Tensor, _o: Tensor) -> list[Tensor]:
    """Head by head, since the scores of all would take gigabytes."""
    length, d = q.shape[-2:]
    later = torch.ones(length, length, dtype=torch.bool, device=q.device).triu(1)
    heads = []
    for queries, keys, values in zip(*(x.flatten(0, 1) for x in (q, k, v)), strict=True):
        scores = queries.double() @ keys.double().T / math.sqrt(d)
        if causal:
            scores.masked_fill_(later, -math.inf)
        heads.append(scores.softmax(1) @ values.double())
    return [torch.stack(heads).view(q.shape)]


def _sdpa(backend: SDPBackend, causal: bool, q: Tensor, k: Tensor, v: Tensor, o: Tensor) -> None:
    with sdpa_kernel(backend):
        deliver((o,), (scaled_dot_product_attention(q, k, v, is_causal=causal),))


def _attention(causal: bool) -> Job:
    triton_family = {
        f"Triton/{tuple(config)}": partial(triton_attention.attention, config, causal)
        for config in triton_attention.CONFIGS
    }
    return Job(
        HEADS,
        lambda *shape: (*(rand(BF16, *shape) for _ in "qkv"), blank(BF16, *shape)),
        1,
        partial(_attention_answer, causal),
        # Rounding the weights to bf16, and then the output, costs about 2.3e-3.
        4e-3,
        {"SDPA Flash": partial(_sdpa, SDPBackend.FLASH_ATTENTION, causal), **triton_family},
        # This does the whole job. It stands here so that it is reported and does not count.
        {"SDPA cuDNN": partial(_sdpa, SDPBackend.CUDNN_ATTENTION, causal)},
    )


LAYER_JOBS = {
    "rms_norm": Job(
        ROWS,
        lambda m, n: (rand(BF16, m, n), rand(BF16, n), EPS, blank(BF16, m, n)),
        1,
        lambda x, weight, eps, y: [_normalise(x.double(), weight.double(), eps)],
        4e-3,
        _compiled_family(_rms_norm),
    ),
    "softmax": Job(
        ROWS,
        lambda m, n: (rand(BF16, m, n), blank(BF16, m, n)),
        1,
        lambda x, y: [x.double().softmax(1)],
        4e-3,
        _compiled_family(_softmax),
    ),
    "attention": _attention(causal=False),
    "attention_causal": _attention(causal=True),
}
