"""GEMMs on a budget of SMs, as in flashinfer.triton.sm_constraint_gemm."""

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright.ops._checks import FLOATS, FP8, Sizes, output_dtype
from tilewright.ops._library import allows_tf32, check_apart, launch, operator


@operator("c")
def _gemm(a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float, num_sms: int | None) -> None:
    check_apart({"a": a, "b": b}, c=c)
    parameters = {"T": a.dtype, "OUT": c.dtype, "TF32": allows_tf32(a.dtype)}
    launch("gemm", parameters, a, b, c, alpha, beta, sm_budget=num_sms)


def _multiply(
    a: Tensor,
    b: Tensor,
    b_axes: str,
    c: Tensor | None,
    alpha: float,
    beta: float,
    out_dtype: torch.dtype | None,
    num_sms: int | None,
) -> Tensor:
    sizes = Sizes()
    sizes.check("a", a, "MK", FLOATS + FP8)
    sizes.check("b", b, b_axes, [a.dtype])
    dtype = output_dtype("out_dtype", out_dtype, a)
    sizes.check_optional("c", c, "MN", [dtype])
    if num_sms is not None and num_sms < 1:
        raise ArgumentError(f"num_sms must be 1 or more, not {num_sms}")
    if c is None:
        c, beta = a.new_empty(sizes.of("MN"), dtype=dtype), 0.0
    _gemm(a, b if b_axes == "KN" else b.T, c, alpha, beta, num_sms)
    return c


def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """Sets c to alpha * (a @ b) + beta * c, and returns it. With no c, it starts from zero."""
    return _multiply(a, b, "KN", c, alpha, beta, out_dtype, None)


def gemm_persistent(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out_dtype: torch.dtype | None = None,
    num_sms: int | None = None,
) -> Tensor:
    """`gemm` on at most `num_sms` SMs. A new budget compiles nothing."""
    return _multiply(a, b, "KN", c, alpha, beta, out_dtype, num_sms)


def gemm_descriptor_persistent(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    alpha: float = 1.0,
    beta: float = 0.0,
    out_dtype: torch.dtype | None = None,
    num_sms: int | None = None,
    EPILOGUE_SUBTILE: bool = False,
) -> Tensor:
    """`gemm_persistent` for a b of shape (N, K). Every epilogue here is cut into subtiles."""
    return _multiply(a, b, "NK", c, alpha, beta, out_dtype, num_sms)
