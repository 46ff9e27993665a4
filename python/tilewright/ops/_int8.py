"""Products of int8 matrices, as in torchao.kernel.intmm and bitsandbytes.triton."""

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright.ops._checks import FLOATS, I8, Sizes, check_dtype, check_layer_device
from tilewright.ops._library import launch, operator, optional


def _check_operands(a: Tensor, b: Tensor, names: tuple[str, str] = ("a", "b")) -> Sizes:
    sizes = Sizes()
    sizes.check(names[0], a, "MK", I8)
    sizes.check(names[1], b, "KN", I8)
    return sizes


@operator()
def int_matmul(a: Tensor, b: Tensor) -> Tensor:
    """a @ b, exact in int32."""
    c = a.new_empty(_check_operands(a, b).of("MN"), dtype=torch.int32)
    launch("int_matmul", {}, a, b, c)
    return c


def safe_int_mm(input: Tensor, mat2: Tensor) -> Tensor:
    """`int_matmul`, under the other name that torchao has for it."""
    _check_operands(input, mat2, ("input", "mat2"))
    return int_matmul(input, mat2)


@operator()
def int_scaled_matmul(a: Tensor, b: Tensor, scales1: Tensor) -> Tensor:
    """(a @ b) * scales1, in the type of the scales, which are (M, 1) or (1, 1), or expanded."""
    sizes = _check_operands(a, b)
    sizes.check("scales1", scales1, "RC", FLOATS)
    rows, columns = sizes.of("RC")
    is_expanded = columns == sizes["N"] and (scales1.stride(1) == 0 or scales1.numel() == 0)
    if (rows != 1 and rows != sizes["M"]) or (columns != 1 and not is_expanded):
        raise ArgumentError(
            f"scales1 has the shape ({rows}, {columns}), but must have ({sizes['M']}, 1) or "
            "(1, 1), or be expanded from one of those"
        )
    c = a.new_empty(sizes.of("MN"), dtype=scales1.dtype)
    if columns:
        launch("int_scaled_matmul", {"T": c.dtype}, a, b, scales1[:, 0].expand(sizes["M"]), c)
    return c


def dequantizing_product(
    state_x: torch.dtype,
    state_w: torch.dtype,
    bias: torch.dtype | None,
    mixed: bool,
    out: torch.dtype,
) -> tuple[str, dict[str, object]]:
    """The kernel's name and its parameters."""
    parameters = {"STATE": state_x, "STATE_W": state_w, "OUT": out, "MIXED": mixed}
    with_bias = {"HAS_BIAS": False} if bias is None else {"HAS_BIAS": True, "BIAS": bias}
    return "int8_matmul_dequantize", parameters | with_bias


def _multiply(
    a: Tensor,
    b: Tensor,
    state_x: Tensor,
    state_w: Tensor,
    bias: Tensor | None,
    mixed: bool,
    dtype: torch.dtype,
) -> Tensor:
    y = a.new_empty(a.shape[0], b.shape[1], dtype=dtype)
    types = state_x.dtype, state_w.dtype, None if bias is None else bias.dtype
    launch(*dequantizing_product(*types, mixed, dtype), a, b, state_x, state_w, bias, y)
    return y


def _dequantized_product(
    a: Tensor, b: Tensor, state_x: Tensor, state_w: Tensor, bias: Tensor | None, mixed: bool
) -> Tensor:
    sizes = _check_operands(a, b)
    sizes.define("1", 1, "the single absmax")
    sizes.check("state_x", state_x, "M", FLOATS)
    sizes.check("state_w", state_w, "1" if mixed else "N", FLOATS)
    sizes.check_optional("bias", bias, "N", FLOATS)
    return _multiply(a, b, state_x, state_w, bias, mixed, torch.float16)


@operator()
def int8_matmul_rowwise_dequantize(
    a: Tensor, b: Tensor, state_x: Tensor, state_w: Tensor, bias: Tensor | None
) -> Tensor:
    """The float16 product of a and b, given the absmax of each row of a and column of b."""
    return _dequantized_product(a, b, state_x, state_w, bias, mixed=False)


@operator()
def int8_matmul_mixed_dequantize(
    a: Tensor, b: Tensor, state_x: Tensor, state_w: Tensor, bias: Tensor | None
) -> Tensor:
    """The same, with one absmax for all of b."""
    return _dequantized_product(a, b, state_x, state_w, bias, mixed=True)


@operator()
def int8_matmul_dequantize_to(
    a: Tensor,
    b: Tensor,
    state_x: Tensor,
    state_w: Tensor,
    bias: Tensor | None,
    mixed: bool,
    dtype: torch.dtype,
) -> Tensor:
    """Either of those two in any float type, for `SwitchBackLinear`. The launch checks sizes."""
    check_layer_device(a, b, bias)
    if bias is not None:
        check_dtype("bias", bias.dtype, FLOATS)
    return _multiply(a, b, state_x, state_w, bias, mixed, dtype)


@operator()
def w8a8_linear(
    x: Tensor,
    w: Tensor,
    x_scale: Tensor,
    w_scale: Tensor,
    bias: Tensor | None = None,
    out_dtype: torch.dtype = torch.bfloat16,
) -> Tensor:
    """(x @ w.T) * x_scale[:, None] * w_scale + bias, for int8 x and w, rounded once."""
    sizes = Sizes()
    sizes.check("x", x, "MK", I8)
    sizes.check("w", w, "NK", I8)
    sizes.check("x_scale", x_scale, "M", FLOATS)
    sizes.check("w_scale", w_scale, "N", [x_scale.dtype])
    sizes.check_optional("bias", bias, "N", FLOATS)
    check_dtype("out_dtype", out_dtype, FLOATS)
    y = x.new_empty(sizes.of("MN"), dtype=out_dtype)
    parameters = {"T": out_dtype, "SCALE": x_scale.dtype} | optional("HAS_BIAS", "BIAS", bias)
    launch("w8a8_linear", parameters, x, w, x_scale, w_scale, bias, y)
    return y
