"""Tilewright's kernels and examples, named and called as the jobs are.

    python3 bench/run.py --rivals RIVALS --entrant bench/entrant.py gemm int_scaled_matmul

With BENCH_TUNE=1, each kernel is tuned at its first call with each shape.
Where a job holds b as [N, K] and the kernel takes [K, N], it passes the transposed view.
"""

import functools
import os
import time
from typing import Any

import tilewright
from llm_jobs import deliver, kept
from paths import ROOT
from tilewright import ops
from tilewright.ops._attention import attention_ranges
from tilewright.ops._attention_backward import write_gradients
from torch import Tensor, uint8

_TUNES = os.environ.get("BENCH_TUNE") == "1"
# A row has a partial sum for each so many columns.
_WIDTH = 64

_tuned: set[object] = set()


@functools.cache
def load(name: str, **parameters: Any) -> tilewright.Kernel:
    path = tilewright.KERNELS / f"{name}.mlir"
    if not path.exists():
        path = ROOT / "examples" / path.name
    # Given text, a kernel has no file of tuning results beside it, to read or to write.
    return tilewright.load(path.read_text(), **parameters)


def _call(kernel: tilewright.Kernel, *args: Tensor | float) -> None:
    if _TUNES:
        key = kernel, *((x.shape, x.stride()) for x in args if isinstance(x, Tensor))
        if key not in _tuned:
            _tuned.add(key)
            start = time.perf_counter()
            best = kernel.tune(*args, progress=None)[0]
            print(f"  tuned {kernel.name} in {time.perf_counter() - start:.1f} s: {best}")
    kernel(*args)


def gemm(a: Tensor, b: Tensor, d: Tensor) -> None:
    _call(load("gemm", T="bf16"), a, b.T, d, 1.0, 0.0)


gemm_ragged = llama_layers = other_layers = gemm


def _gemm_as_given(a: Tensor, b: Tensor, d: Tensor) -> None:
    _call(load("gemm", T="bf16"), a, b, d, 1.0, 0.0)


gemm_nn = gemm_tn = gemm_tt = gemm_odd_k = _gemm_as_given


def gemm_alpha_beta(a: Tensor, b: Tensor, c: Tensor) -> None:
    _call(load("gemm", T="bf16"), a, b.T, c, 0.5, 0.5)


def gemm_fp8(a: Tensor, b: Tensor, _one: Tensor, d: Tensor) -> None:
    _call(load("gemm", T="f8E4M3FN", FAST=True), a, b.T, d, 1.0, 0.0)


def fp8_rowwise(a: Tensor, b: Tensor, rows: Tensor, columns: Tensor, d: Tensor) -> None:
    _call(load("fp8_row_scaled_matmul", FAST=True), a, b, rows, columns, d)


def fp8_block(a: Tensor, b: Tensor, sa: Tensor, sb: Tensor, d: Tensor) -> None:
    _call(load("fp8_block_scaled_matmul"), a, b, sa, sb, d)


def grouped_gemm(a: Tensor, b: Tensor, sizes: Tensor, _starts: Tensor, c: Tensor) -> None:
    _call(load("grouped_gemm"), a, b, sizes, c)


def moe_up(x: Tensor, w: Tensor, ids: Tensor, experts: Tensor, h: Tensor) -> None:
    _call(load("moe_up"), x, w, ids, experts, h)


def moe_down(h: Tensor, w: Tensor, ids: Tensor, scale: Tensor, experts: Tensor, y: Tensor) -> None:
    _call(load("moe_down", ADD=True), h, w, ids, scale, experts, y)


def int_matmul(a: Tensor, b: Tensor, d: Tensor) -> None:
    _call(load("int_matmul"), a, b.T, d)


def int_matmul_nn(a: Tensor, b: Tensor, d: Tensor) -> None:
    _call(load("int_matmul"), a, b, d)


def int_scaled_matmul(a: Tensor, b: Tensor, s: Tensor, d: Tensor) -> None:
    _call(load("int_scaled_matmul", T="bf16"), a, b.T, s, d)


def w4a16_decode(x: Tensor, w: Tensor, scale: Tensor, offset: Tensor, y: Tensor) -> None:
    repacked = kept(w, "repacked", lambda: ops.w4a16_repack(w.view(uint8)))
    _call(load("w4a16_linear", HAS_OFFSET=True, REPACKED=True), x, repacked, scale, offset, y)


def w8a16_decode(x: Tensor, w: Tensor, scale: Tensor, y: Tensor) -> None:
    _call(load("w8a16_linear"), x, w, scale, y)


w4a16_prefill, w8a16_prefill = w4a16_decode, w8a16_decode


def _partials(a: Tensor, b: Tensor, c: Tensor, vec: Tensor, d: Tensor, like: Tensor) -> Tensor:
    partials = like.new_empty(len(a), -(-len(b) // _WIDTH))
    batch_of_one = (x[None] for x in (a, b, c, vec, d, partials))
    _call(load("gemm_sq_reduce", WIDTH=_WIDTH), *batch_of_one)
    return partials


def gemm_sq_reduce(a: Tensor, b: Tensor, c: Tensor, vec: Tensor, d: Tensor, sums: Tensor) -> None:
    partials = _partials(a, b, c, vec, d, like=sums)
    _call(load("rms_final_reduce", RSQRT=False), partials, 1.0, 0.0, sums)


def gemm_rms(a: Tensor, b: Tensor, c: Tensor, vec: Tensor, d: Tensor, rstd: Tensor) -> None:
    partials = _partials(a, b, c, vec, d, like=rstd)
    _call(load("rms_final_reduce"), partials, 1 / len(b), 1e-5, rstd)


def swiglu(a: Tensor, b: Tensor, rstd: Tensor, h: Tensor) -> None:
    _call(load("gemm_norm_act", ACT="swiglu"), a[None], b.T[None], rstd[None], h[None])


def quantize_transpose(x: Tensor, q: Tensor, absmax: Tensor) -> None:
    _call(load("quantize_transpose", T="f16"), x, q, absmax)


def add(x: Tensor, y: Tensor, z: Tensor) -> None:
    _call(load("add", T="f32"), x, y, z)


def rms_norm(x: Tensor, weight: Tensor, eps: float, y: Tensor) -> None:
    _call(load("rms_norm", T="bf16"), x, weight, eps, y)


def softmax(x: Tensor, y: Tensor) -> None:
    _call(load("softmax", T="bf16"), x, y)


def _attention(causal: bool, *tensors: Tensor) -> None:
    """The kernel has one axis for batch and heads together."""
    heads = [x.view(-1, *x.shape[2:]) for x in tensors]
    _call(load("attention", T="bf16", D=heads[0].shape[2], CAUSAL=causal), *heads)


def attention(q: Tensor, k: Tensor, v: Tensor, o: Tensor) -> None:
    _attention(False, q, k, v, o)


def attention_causal(q: Tensor, k: Tensor, v: Tensor, o: Tensor) -> None:
    _attention(True, q, k, v, o)


def _attention_backward(causal: bool, *tensors: Tensor) -> None:
    q, k, v, o, do, lse, *gradients = tensors
    width, right = q.shape[3], 0 if causal else -1
    ranges = attention_ranges(q.transpose(1, 2), None, None, None, k.shape[2], -1, right, False)
    write_gradients({"D": width}, [q, k, v, o, do, *gradients], lse, ranges, (width**-0.5, 0.0))


attention_backward = functools.partial(_attention_backward, False)
attention_backward_causal = functools.partial(_attention_backward, True)


def paged_decode(q: Tensor, k: Tensor, v: Tensor, table: Tensor, lens: Tensor, y: Tensor) -> None:
    queries, caches = q.flatten(1, 2)[:, None], (k.transpose(1, 2), v.transpose(1, 2))
    o: Any = ops.flash_attn_with_kvcache(queries, *caches, cache_seqlens=lens, block_table=table)
    deliver((y,), (o.view_as(y),))


def mla_decode(q: Tensor, cache: Tensor, table: Tensor, y: Tensor) -> None:
    o, _ = ops.flash_mla_with_kvcache(q[:, None], cache[:, :, None], table, None, y.shape[2])
    deliver((y,), (o[:, 0],))
