"""The kernels of test/programs, as their users wrote them, named and called as the jobs are.

python3 bench/run.py --rivals RIVALS --entrant bench/programs_entrant.py fp8_block moe_up
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import tilewright
import torch
from paths import ROOT
from torch import Tensor

# The keys in each part of a paged decode.
_SPAN = 1024


@functools.cache
def _load(name: str, **parameters: Any) -> tilewright.Kernel:
    return tilewright.load(ROOT / "test" / "programs" / f"{name}.mlir", **parameters)


def _directly(name: str) -> Callable[..., object]:
    return lambda *tensors: _load(name)(*tensors)


w4a16_decode = w4a16_prefill = _directly("w4a16")
w8a16_decode = w8a16_prefill = _directly("w8a16")
fp8_rowwise, fp8_block = _directly("fp8_rowwise"), _directly("fp8_block")
moe_up, moe_down = _directly("moe_gemm1"), _directly("moe_gemm2")


def attention(*tensors: Tensor) -> None:
    _load("attention_pipelined", D=tensors[0].shape[-1])(*(x.flatten(0, 1) for x in tensors))


def attention_backward(*tensors: Tensor) -> None:
    q, k, v, o, do, lse, dq, dk, dv = (x.flatten(0, 1) for x in tensors)
    sums = torch.zeros_like(dq, dtype=torch.float32)
    delta = _load("bwd_delta")(o, do)
    _load("bwd_dkdv")(q, k, v, do, lse * math.log2(math.e), delta, dk, dv, sums)
    dq.copy_(sums)


def paged_decode(q: Tensor, k: Tensor, v: Tensor, table: Tensor, lens: Tensor, y: Tensor) -> None:
    count = math.ceil(table.shape[1] * k.shape[2] / _SPAN)
    parts = q.new_empty(*q.shape[:2], count, *q.shape[2:], dtype=torch.float32)
    lse = parts.new_empty(parts.shape[:-1])
    _load("paged_decode")(q, k, v, table, lens, _SPAN, parts, lse)
    _load("paged_combine")(parts, lse, y)


def mla_decode(q: Tensor, cache: Tensor, table: Tensor, y: Tensor) -> None:
    _load("mla_decode", BH=min(q.shape[1], 64))(q, cache, table, y)
