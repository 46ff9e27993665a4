"""To int8 and back, as in bitsandbytes.triton."""

from collections.abc import Callable

import torch
from torch import Tensor

from tilewright.ops._checks import FLOATS, I8, Sizes
from tilewright.ops._library import launch, operator, shapes_only


def check_matrix(name: str, x: Tensor) -> torch.Size:
    if not (isinstance(x, Tensor) and x.dtype in FLOATS and x.dim() == 2):
        Sizes().check(name, x, "MN", FLOATS)
    return x.shape


def _transposed(x: Tensor, run: Callable[[Tensor, Tensor], None]) -> Tensor:
    """What `run` writes of x's transpose. Rows of zeros give any count of them the same layout."""
    m, n = x.shape
    q = x.new_empty(n, m, dtype=torch.int8)
    if shapes_only.get() or (m and m % 16 == 0):
        run(x, q)
        return q
    longer = torch.constant_pad_nd(x, (0, 0, 0, 16 - m % 16))
    run(longer, wider := q.new_empty(n, len(longer)))
    return q.copy_(wider[:, :m])


def _quantize_lines(x: Tensor, transpose: bool, state: torch.dtype) -> tuple[Tensor, Tensor]:
    m, n = check_matrix("x", x)
    absmax, types = x.new_empty(n if transpose else m, dtype=state), {"T": x.dtype, "STATE": state}
    if transpose:
        q = _transposed(x, lambda *both: launch("quantize_transpose", types, *both, absmax))
    else:
        q = x.new_empty(m, n, dtype=torch.int8)
        launch("quantize_rowwise", types, x, q, absmax)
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


@operator()
def quantize_with_scales(x: Tensor) -> tuple[Tensor, Tensor]:
    """x in int8, and each row's absmax / 127 in float32, which is what `w8a8_linear` takes."""
    m, n = check_matrix("x", x)
    q, scale = x.new_empty(m, n, dtype=torch.int8), x.new_empty(m, dtype=torch.float32)
    launch("quantize_rowwise", {"T": x.dtype, "AS_SCALE": True}, x, q, scale)
    return q, scale


def _quantize_by(x: Tensor, absmax: Tensor, transpose: bool) -> Tensor:
    def run(source: Tensor, q: Tensor) -> None:
        launch("quantize_global", {"T": x.dtype, "TRANSPOSE": transpose}, source, absmax, q)

    if transpose:
        return _transposed(x, run)
    run(x, q := x.new_empty(x.shape, dtype=torch.int8))
    return q


def _quantize_global(name: str, x: Tensor, transpose: bool) -> tuple[Tensor, Tensor]:
    check_matrix(name, x)
    absmax = x.new_zeros(1)
    launch("absmax", {"T": x.dtype}, x, absmax)
    return _quantize_by(x, absmax, transpose), absmax


@operator()
def quantize_global(x: Tensor) -> tuple[Tensor, Tensor]:
    """x in int8, and its one absmax, in the type of x."""
    if x.dim() == 2:
        return _quantize_global("x", x, transpose=False)
    matrix = x.reshape(1, -1) if x.dim() < 2 else x.flatten(0, -2)
    q, absmax = _quantize_global("x", matrix, transpose=False)
    return q.view(x.shape), absmax


@operator()
def quantize_global_transpose(input: Tensor) -> tuple[Tensor, Tensor]:
    """The transpose of a matrix in int8, and its one absmax."""
    return _quantize_global("input", input, transpose=True)


@operator()
def quantize_transpose_by(x: Tensor, absmax: Tensor) -> Tensor:
    """The same with an absmax that is known, for `SwitchBackLinear`."""
    return _quantize_by(x, absmax, transpose=True)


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
