"""Products of fp8 matrices that are scaled by rows or by blocks, and their quantisers."""

import torch
from torch import Tensor

from tilewright.ops._checks import E4M3, F32, FLOATS, FP8, Sizes, check_dtype
from tilewright.ops._library import launch, operator, optional
from tilewright.ops._quantize import check_matrix

_Shape = tuple[int, ...]

BLOCK = 128


def _blocks(size: int) -> int:
    return (size + BLOCK - 1) // BLOCK


def scale_layout(rows: int, columns: int, group: int | None) -> tuple[_Shape, _Shape]:
    """The shape and the strides of an input's scales, for groups of its columns or whole rows."""
    if not group:
        return (rows,), (1,)
    # With rows of scales a multiple of 16 bytes apart, every count of tokens has one layout.
    return ((columns + group - 1) // group, rows), (rows // 4 * 4 + 4, 1)


def _quantize(block: str, x: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """`block` is the end of the kernel's name."""
    m, n = check_matrix("x", x)
    check_dtype("out_dtype", dtype, FP8)
    if block == "rowwise":
        scale = x.new_empty(m, dtype=torch.float32)
    elif block == "1x128":
        scale = x.new_empty_strided(*scale_layout(m, n, BLOCK), dtype=torch.float32)
    else:
        scale = x.new_empty(_blocks(m), _blocks(n), dtype=torch.float32)
    q = x.new_empty(m, n, dtype=dtype)
    launch(f"fp8_quantize_{block}", {"T": x.dtype, "OUT": dtype}, x, q, scale)
    return q, scale


@operator()
def fp8_quantize_rowwise(x: Tensor, out_dtype: torch.dtype = E4M3) -> tuple[Tensor, Tensor]:
    """x in fp8, and a scale for each row: either operand of `fp8_row_scaled_matmul`."""
    return _quantize("rowwise", x, out_dtype)


@operator()
def fp8_quantize_1x128(x: Tensor, out_dtype: torch.dtype = E4M3) -> tuple[Tensor, Tensor]:
    """x in fp8, and scales of shape (blocks in a row, rows): x of `fp8_block_scaled_matmul`."""
    return _quantize("1x128", x, out_dtype)


@operator()
def fp8_quantize_128x128(x: Tensor, out_dtype: torch.dtype = E4M3) -> tuple[Tensor, Tensor]:
    """x in fp8, and a scale for each 128 x 128: w of `fp8_block_scaled_matmul`."""
    return _quantize("128x128", x, out_dtype)


def _multiply(
    scaled_by: str,
    x: Tensor,
    w: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    bias: Tensor | None,
    dtype: torch.dtype,
) -> Tensor:
    """`scaled_by` is "row" or "block"."""
    y = x.new_empty(x.shape[0], w.shape[0], dtype=dtype)
    parameters = {"T": x.dtype, "W": w.dtype, "OUT": dtype} | optional("HAS_BIAS", "BIAS", bias)
    launch(f"fp8_{scaled_by}_scaled_matmul", parameters, x, w, x_scale, w_scale, bias, y)
    return y


def _check(x: Tensor, w: Tensor, bias: Tensor | None, out_dtype: torch.dtype) -> Sizes:
    sizes = Sizes()
    sizes.check("x", x, "MK", FP8)
    sizes.check("w", w, "NK", FP8)
    sizes.check_optional("bias", bias, "N", FLOATS)
    check_dtype("out_dtype", out_dtype, FLOATS)
    return sizes


@operator()
def fp8_row_scaled_matmul(
    x: Tensor,
    w: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """(x @ w.T) * x_scale[:, None] * w_scale + bias, rounded once."""
    sizes = _check(x, w, bias, out_dtype)
    sizes.check("x_scale", x_scale, "M", F32)
    sizes.check("w_scale", w_scale, "N", F32)
    return _multiply("row", x, w, x_scale, w_scale, bias, out_dtype)


@operator()
def fp8_block_scaled_matmul(
    x: Tensor,
    w: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """x @ w.T + bias, with the scales of `fp8_quantize_1x128` and `fp8_quantize_128x128`."""
    sizes = _check(x, w, bias, out_dtype)
    sizes.divide("G", "K", BLOCK)
    sizes.divide("B", "N", BLOCK)
    sizes.check("x_scale", x_scale, "GM", F32)
    sizes.check("w_scale", w_scale, "BG", F32)
    return _multiply("block", x, w, x_scale, w_scale, bias, out_dtype)
