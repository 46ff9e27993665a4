"""Jobs that reduce and rescale each row of a matrix, in the form of jobs.py."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from jobs import BF16, Job, blank, rand
from torch import Tensor

Kernel = Callable[..., None]

ROWS = [(8192, 4096), (8192, 16384)]
EPS = 1e-5

# Without multi_kernel, Inductor never tries keeping a row this long in registers.
_INDUCTOR_OPTIONS = {
    "default": {},
    "tuned": {"max_autotune": True, "coordinate_descent_tuning": True},
    "multi_kernel": {"triton.multi_kernel": 1, "coordinate_descent_tuning": True},
}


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


ROW_JOBS = {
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
}
