"""To int8 and back, as in bitsandbytes.triton."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor

from tilewright.ops._library import FLOATS, I8, Sizes, launch, operator, shapes_only


def check_matrix(name: str, x: Tensor) -> list[int]:
    sizes = Sizes()
    sizes.check(name, x, "MN", FLOATS)
    return sizes.of("MN")


@contextlib.contextmanager
def _padded(x: Tensor, q: Tensor, transpose: bool) -> Iterator[tuple[Tensor, Tensor]]:
    """Adds rows of zeros to x until those of its transpose, q, have one layout for any count."""
    if not transpose or shapes_only.get() or (len(x) and len(x) % 16 == 0):
        yield x, q
        return
    longer = torch.constant_pad_nd(x, (0, 0, 0, 16 - len(x) % 16))
    yield longer, (wider := q.new_empty(len(q), len(longer)))
    q.copy_(wider[:, : len(x)])


def _quantize_lines(x: Tensor, transpose: bool, state: torch.dtype) -> tuple[Tensor, Tensor]:
    m, n = check_matrix("x", x)
    q = x.new_empty((n, m) if transpose else (m, n), dtype=torch.int8)
    absmax = x.new_empty(q.shape[0], dtype=state)
    kernel = "quantize_transpose" if transpose else "quantize_rowwise"
    with _padded(x, q, transpose) as matrices:
        launch(kernel, {"T": x.dtype, "STATE": state}, *matrices, absmax)
    return q, absmax


@operator()
def quantize_columnwise_and_transpose(x: Tensor) -> tuple[Tensor, Tensor]:
    """The transpose of x in int8, and the float16 absmax of each column of x."""
    return _quantize_lines(x, transpose=True, state=torch.float16)


@operator()
def quantize_rowwise(x: Tensor) -> tuple[Tensor, Tensor]:
    """x in int8, and the float16 absmax of each row."""
    return _quantize_lines(x, transpose=False, state=torch.float16)


@operator()
def quantize_with_absmax(x: Tensor, transpose: bool = False) -> tuple[Tensor, Tensor]:
    """Either of those two with float32 absmaxes, for `SwitchBackLinear`."""
    return _quantize_lines(x, transpose, torch.float32)


def run_quantize_with_scales(x: Tensor) -> tuple[Tensor, Tensor]:
    m, n = x.shape
    q, scale = x.new_empty(m, n, dtype=torch.int8), x.new_empty(m, dtype=torch.float32)
    launch("quantize_rowwise", {"T": x.dtype, "AS_SCALE": True}, x, q, scale)
    return q, scale


@operator()
def quantize_with_scales(x: Tensor) -> tuple[Tensor, Tensor]:
    """x in int8, and each row's absmax / 127 in float32, which is what `w8a8_linear` takes."""
    check_matrix("x", x)
    return run_quantize_with_scales(x)


def _quantize_global(name: str, x: Tensor, transpose: bool) -> tuple[Tensor, Tensor]:
    m, n = check_matrix(name, x)
    q, absmax = x.new_empty((n, m) if transpose else (m, n), dtype=torch.int8), x.new_zeros(1)
    launch("absmax", {"T": x.dtype}, x, absmax)
    with _padded(x, q, transpose) as (source, result):
        launch("quantize_global", {"T": x.dtype, "TRANSPOSE": transpose}, source, absmax, result)
    return q, absmax


@operator()
def quantize_global(x: Tensor) -> tuple[Tensor, Tensor]:
    """x in int8, and its one absmax, in the type of x."""
    matrix = x if x.dim() == 2 else x.reshape(1, -1) if x.dim() < 2 else x.flatten(0, -2)
    q, absmax = _quantize_global("x", matrix, transpose=False)
    return q.view(x.shape), absmax


@operator()
def quantize_global_transpose(input: Tensor) -> tuple[Tensor, Tensor]:
    """The transpose of a matrix in int8, and its one absmax."""
    return _quantize_global("input", input, transpose=True)


def _dequantize(x: Tensor, state_x: Tensor, dtype: torch.dtype) -> Tensor:
    sizes = Sizes()
    sizes.check("x", x, "MN", I8)
    sizes.check("state_x", state_x, "M", FLOATS)
    y = x.new_empty(x.shape, dtype=dtype)
    launch("dequantize_rowwise", {"T": state_x.dtype, "OUT": dtype}, x, state_x, y)
    return y


@operator()
def dequantize_rowwise(x: Tensor, state_x: Tensor) -> Tensor:
    """Undoes `quantize_rowwise`, giving float16."""
    return _dequantize(x, state_x, torch.float16)


@operator()
def dequantize_rowwise_to(x: Tensor, state_x: Tensor, dtype: torch.dtype) -> Tensor:
    """The same in any float type, for `SwitchBackLinear`."""
    return _dequantize(x, state_x, dtype)
