"""Linear layers whose weights are quantised, and whose inputs are 16-bit floats."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tilewright._arrays import unbox
from tilewright._errors import ArgumentError
from tilewright.ops._checks import FLOATS, HALVES, I8, Sizes, check_dtype
from tilewright.ops._library import launch, operator, optional

GROUP_SIZES = (32, 64, 128)
_U8 = (torch.uint8,)


def check_group_size(group_size: object) -> None:
    if group_size not in GROUP_SIZES or not isinstance(unbox(group_size), int):
        raise ArgumentError(f"group_size is {group_size!r}, but must be 32, 64 or 128")


def _check(
    x: Tensor,
    w: Tensor,
    kinds: Sequence[torch.dtype],
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
) -> Sizes:
    """`kinds` are the types that w may have."""
    sizes = Sizes()
    sizes.check("x", x, "MK", HALVES)
    if getattr(w, "dtype", None) == torch.int16:
        sizes.define("P", (sizes["K"] + 63) // 64 * 16, "16 for each 64 of K")
    else:
        sizes.divide("P", "K", 2)
    sizes.check("w", w, "NK" if kinds == I8 else "NP", kinds)
    sizes.check_optional("bias", bias, "N", FLOATS)
    check_dtype("out_dtype", out_dtype or x.dtype, FLOATS)
    return sizes


def _run(
    name: str,
    parameters: dict[str, object],
    x: Tensor,
    w: Tensor,
    tables: tuple[Tensor | None, ...],
    bias: Tensor | None,
    dtype: torch.dtype | None,
) -> Tensor:
    y = x.new_empty(x.shape[0], w.shape[0], dtype=dtype)
    parameters |= {"T": x.dtype, "OUT": y.dtype, **optional("HAS_BIAS", "BIAS", bias)}
    launch(name, parameters, x, w, *tables, bias, y)
    return y


def w4a16_repack(w: Tensor) -> Tensor:
    """The weights of `w4a16_linear` as int16, in an order that takes it fewer instructions."""
    Sizes().check("w", w, "NP", _U8)
    whole = torch.nn.functional.pad(w, (0, -w.shape[1] % 32))
    blocks = whole.shape[1] // 32
    q = torch.stack([whole & 15, whole >> 4], -1).view(len(w), blocks, 2, 2, 16)
    halves = q[:, :, :, 0] | q[:, :, :, 1] << 4
    return halves.mT.flatten().view(torch.int16).view(len(w), blocks * 16)


@operator()
def w4a16_linear(
    x: Tensor,
    w: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
    group_size: int = 128,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """x @ weight.T + bias, where a weight is (q - zero) * scale + offset, and zero defaults to 8.

    Each byte of w holds two q, the first in its low half; or w is what `w4a16_repack` made of that.
    The three tables have a row for each group of a weight's columns, and a column for each of its
    rows.
    """
    sizes = _check(x, w, (torch.uint8, torch.int16), bias, out_dtype)
    check_group_size(group_size)
    sizes.divide("G", "K", group_size)
    sizes.check("scale", scale, "GN", FLOATS)
    sizes.check_optional("zero", zero, "GN", [scale.dtype])
    sizes.check_optional("offset", offset, "GN", [scale.dtype])
    parameters: dict[str, object] = {
        "SCALE": scale.dtype,
        "GROUP": group_size,
        "HAS_ZERO": zero is not None,
        "HAS_OFFSET": offset is not None,
        "REPACKED": w.dtype == torch.int16,
    }
    return _run("w4a16_linear", parameters, x, w, (scale, zero, offset), bias, out_dtype)


@operator()
def w8a16_linear(
    x: Tensor,
    w: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    group_size: int | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """x @ (w * scale).T + bias. The scale is (N,), or with a group size, as in `w4a16_linear`."""
    sizes = _check(x, w, I8, bias, out_dtype)
    if group_size is not None:
        check_group_size(group_size)
        sizes.divide("G", "K", group_size)
    sizes.check("scale", scale, "GN" if group_size else "N", FLOATS)
    parameters: dict[str, object] = {"SCALE": scale.dtype, "GROUP": group_size or 0}
    return _run("w8a16_linear", parameters, x, w, (scale,), bias, out_dtype)


@operator()
def mxfp4_linear(
    x: Tensor,
    w: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
) -> Tensor:
    """`w4a16_linear` for e2m1 weights, whose scales are the bytes of e8m0, for groups of 32."""
    sizes = _check(x, w, _U8, bias, out_dtype)
    sizes.divide("G", "K", 32)
    sizes.check("scale", scale, "GN", _U8)
    return _run("mxfp4_linear", {}, x, w, (scale,), bias, out_dtype)
