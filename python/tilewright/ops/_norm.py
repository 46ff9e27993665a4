"""An RMSNorm fused between two GEMMs, as in QuACK."""

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright.ops._checks import F32, FLOATS, FP8, HALVES, Sizes, output_dtype
from tilewright.ops._library import check_apart, launch, new_rows, operator, optional

_PLAIN = (None, "relu", "relu_sq", "silu", "gelu_tanh_approx")
_GATED = ("swiglu", "swiglu_oai", "reglu", "geglu", "glu")
# How many columns gemm_rms gives each partial sum.
_RMS_WIDTH = 64
_DYNAMIC: dict[str, object] = {"schedule.dynamic": True}


def _sq_reduce_parameters(
    a: Tensor, d: Tensor, c: Tensor | None, rowvec: Tensor | None
) -> dict[str, object]:
    types: dict[str, object] = {"T": a.dtype, "OUT": d.dtype}
    return types | optional("HAS_C", "RESIDUAL", c) | optional("HAS_ROWVEC", "ROWVEC", rowvec)


@operator("D", "colvec_reduce")
def _gemm_sq_reduce(
    A: Tensor,
    B: Tensor,
    D: Tensor,
    C: Tensor | None,
    colvec_reduce: Tensor,
    rowvec: Tensor | None,
    tile: list[int],
    cluster: list[int],
    pingpong: bool,
    persistent: bool,
    dynamic: bool,
    swizzle: int,
) -> None:
    check_apart({"A": A, "B": B}, D=D)
    parameters = _sq_reduce_parameters(A, D, C, rowvec) | {
        "schedule.split": 1,
        "BM": tile[0],
        "BN": tile[1],
        "schedule.cluster": (1, *cluster),
        "schedule.pingpong": pingpong,
        "schedule.persistent": persistent,
        "schedule.dynamic": dynamic,
        "schedule.swizzle": swizzle,
    }
    launch("gemm_sq_reduce", parameters, A, B, C, rowvec, D, colvec_reduce)


def gemm_sq_reduce(
    A: Tensor,
    B: Tensor,
    D: Tensor,
    C: Tensor | None,
    colvec_reduce: Tensor,
    tile_count_semaphore: Tensor | None,
    tile_M: int,
    tile_N: int,
    cluster_M: int,
    cluster_N: int,
    pingpong: bool = False,
    persistent: bool = True,
    is_dynamic_persistent: bool = False,
    max_swizzle_size: int = 8,
    rowvec: Tensor | None = None,
) -> None:
    """With r = A @ B.mT + C, sets D to r * rowvec, and sums r * r over each `tile_N` columns.

    `tile_count_semaphore` is left as it is: a dynamic schedule has a counter of its own.
    """
    if tile_N < 1:
        raise ArgumentError(f"tile_N must be 1 or more, not {tile_N}")
    sizes = Sizes()
    sizes.check("A", A, "LMK", HALVES + FP8)
    sizes.check("B", B, "LNK", [A.dtype])
    sizes.check("D", D, "LMN", FLOATS)
    sizes.check_optional("C", C, "LMN", FLOATS)
    sizes.check_optional("rowvec", rowvec, "LN", FLOATS)
    sizes.define("P", (sizes["N"] + tile_N - 1) // tile_N, "N and tile_N")
    sizes.check("colvec_reduce", colvec_reduce, "LMP", F32)
    _gemm_sq_reduce(
        A,
        B,
        D,
        C,
        colvec_reduce,
        rowvec,
        [tile_M, tile_N],
        [cluster_M, cluster_N],
        pingpong,
        persistent,
        is_dynamic_persistent,
        max_swizzle_size,
    )


@operator()
def rms_final_reduce(x: Tensor, scale: float, eps: float = 1e-6) -> Tensor:
    """rsqrt(scale * x.sum(1) + eps), in float32."""
    sizes = Sizes()
    sizes.check("x", x, "MP", FLOATS)
    rstd = x.new_empty(sizes["M"], dtype=torch.float32)
    launch("rms_final_reduce", {"T": x.dtype}, x, scale, eps, rstd)
    return rstd


def _check_product(A: Tensor, B: Tensor, C: Tensor | None) -> tuple[Sizes, str]:
    """Also returns the batch's axis: "L", or "" if there is none."""
    sizes, batch = Sizes(), "L" if isinstance(A, Tensor) and A.dim() == 3 else ""
    sizes.check("A", A, batch + "MK", HALVES + FP8)
    sizes.check("B", B, batch + "KN", [A.dtype])
    sizes.check_optional("C", C, batch + "MN", FLOATS)
    return sizes, batch


def _output(
    sizes: Sizes, axes: str, A: Tensor, name: str, given: Tensor | None, dtype: torch.dtype
) -> Tensor:
    if given is None:
        return A.new_empty(sizes.of(axes), dtype=dtype)
    sizes.check(name, given, axes, FLOATS + FP8)
    return given


def _batched(A: Tensor, *others: Tensor | None) -> list[Tensor | None]:
    return [x if x is None or A.dim() == 3 else x[None] for x in (A, *others)]


@operator("out", "premult_out")
def _gemm_rms(
    A: Tensor,
    B: Tensor,
    C: Tensor | None,
    norm_weight: Tensor | None,
    out: Tensor,
    premult_out: Tensor | None,
    eps: float,
    dynamic: bool,
) -> Tensor:
    check_apart({"A": A, "B": B}, out=out, premult_out=premult_out)
    n = B.shape[-1]
    count = (n + _RMS_WIDTH - 1) // _RMS_WIDTH
    # With rows 16 bytes apart, even a single column has one layout for any count of rows.
    partials = new_rows(A, (*A.shape[:-1], count), torch.float32)
    rstd = A.new_empty(A.shape[:-1], dtype=torch.float32)
    parameters = _sq_reduce_parameters(A, out, C, norm_weight)
    parameters |= optional("HAS_PREMULT", "PREMULT", premult_out)
    parameters |= {"WIDTH": _RMS_WIDTH} | (_DYNAMIC if dynamic else {})
    launch(
        "gemm_sq_reduce", parameters, *_batched(A, B.mT, C, norm_weight, out, partials, premult_out)
    )
    launch("rms_final_reduce", {}, partials.flatten(0, -2), 1 / max(n, 1), eps, rstd.view(-1))
    return rstd


def gemm_rms(
    A: Tensor,
    B: Tensor,
    C: Tensor | None = None,
    norm_weight: Tensor | None = None,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    eps: float = 1e-6,
    dynamic_scheduler: bool = False,
    tuned: bool = True,
    *,
    premult_out: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """With r = A @ B + C, returns r * norm_weight, and the factor that normalises each row of r.

    `premult_out` receives r. `tuned` changes nothing, since no call ever stops to tune.
    """
    sizes, batch = _check_product(A, B, C)
    if batch and isinstance(norm_weight, Tensor) and norm_weight.dim() == 1:
        norm_weight = norm_weight.expand(sizes["L"], -1)
    sizes.check_optional("norm_weight", norm_weight, batch + "N", FLOATS)
    sizes.check_optional("premult_out", premult_out, batch + "MN", FLOATS)
    out = _output(sizes, batch + "MN", A, "out", out, output_dtype("out_dtype", out_dtype, A))
    return out, _gemm_rms(A, B, C, norm_weight, out, premult_out, eps, dynamic_scheduler)


@operator("preact", "postact")
def _gemm_norm_act(
    A: Tensor,
    B: Tensor,
    rstd: Tensor | None,
    C: Tensor | None,
    preact: Tensor | None,
    postact: Tensor,
    activation: str,
    dynamic: bool,
) -> None:
    check_apart({"A": A, "B": B}, preact_out=preact, postact_out=postact)
    parameters = {
        "T": A.dtype,
        "POST": postact.dtype,
        "ACT": activation,
        "HAS_RSTD": rstd is not None,
    } | (_DYNAMIC if dynamic else {})
    parameters |= optional("HAS_C", "RESIDUAL", C) | optional("HAS_PREACT", "OUT", preact)
    launch("gemm_norm_act", parameters, *_batched(A, B, rstd, C, preact, postact))


def gemm_norm_act(
    A: Tensor,
    B: Tensor,
    rstd: Tensor | None = None,
    C: Tensor | None = None,
    activation: str | None = None,
    preact_out: Tensor | None = None,
    postact_out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    postact_dtype: torch.dtype | None = None,
    store_preact: bool = False,
    dynamic_scheduler: bool = False,
    tuned: bool = True,
) -> tuple[Tensor | None, Tensor]:
    """With p = (A @ B + C) * rstd, returns p, if it was asked for, and activation(p).

    A gated activation takes its gate from the even columns of p and its value from the odd ones.
    """
    if activation not in _PLAIN + _GATED:
        raise ArgumentError(f"activation is {activation!r}, but must be one of {_PLAIN + _GATED}")
    sizes, batch = _check_product(A, B, C)
    sizes.check_optional("rstd", rstd, batch + "M", F32)
    if activation in _GATED and sizes["N"] % 2:
        raise ArgumentError(f"B has {sizes['N']} columns, but {activation} needs them in pairs")
    sizes.define("H", sizes["N"] // 2 if activation in _GATED else sizes["N"], "B and activation")
    if store_preact or preact_out is not None:
        dtype = output_dtype("out_dtype", out_dtype, A)
        preact_out = _output(sizes, batch + "MN", A, "preact_out", preact_out, dtype)
    dtype = output_dtype("postact_dtype", postact_dtype, A)
    postact_out = _output(sizes, batch + "MH", A, "postact_out", postact_out, dtype)
    _gemm_norm_act(A, B, rstd, C, preact_out, postact_out, activation or "none", dynamic_scheduler)
    return preact_out, postact_out


gemm_norm_gated = gemm_norm_act
