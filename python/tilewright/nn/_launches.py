"""A layer's launches on real tensors, with all that sizes and types decide worked out once.

In eager mode the host's time is a model's time. So tensors are made and reshaped by the functions
that Inductor's own code calls, which parse no options and skip the dispatcher.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tilewright.nn._rows import check_width
from tilewright.nn._schemes import E4M3, SCHEMES, Scheme, in_16_bits
from tilewright.ops._fp8 import padded_count
from tilewright.ops._library import FLOATS, check_dtype, shipped

Shape = tuple[int, ...]
#: Takes a shape, strides and a type.
Allocator = Callable[[Shape, Shape, torch.dtype], Tensor]

_inductors: Any = torch._C._dynamo.guards
_empty_on_current_gpu: Allocator = _inductors._empty_strided_cuda
_empty_on_host: Allocator = _inductors._empty_strided_cpu
#: Takes a tensor, a shape, strides and a further offset. Autograd knows nothing of the result.
_reinterpret = _inductors._reinterpret_tensor


def allocator_for(x: Tensor) -> Allocator:
    if x.is_cuda and x.get_device() == torch._C._cuda_getDevice():
        return _empty_on_current_gpu
    if x.is_cpu:
        return _empty_on_host
    return lambda shape, strides, dtype: x.new_empty_strided(shape, strides, dtype=dtype)


def _strides(shape: Shape) -> Shape:
    return tuple(math.prod(max(size, 1) for size in shape[i + 1 :]) for i in range(len(shape)))


def prepare_input(
    scheme: Scheme, rows: int, columns: int, dtype: torch.dtype
) -> Callable[[Tensor, Allocator], tuple[Tensor, Tensor]] | None:
    """What quantises a matrix for the scheme's product, if that takes values and scales."""
    program = scheme.quantizer(dtype, columns)
    if program is None:
        return None
    kernel, storage = shipped(*program), scheme.storage
    shape, strides = (rows, columns), _strides((rows, columns))
    scales: Shape = (rows,)
    steps: Shape = (1,)
    if scheme.group_size:
        scales, steps = (-(-columns // scheme.group_size), rows), (padded_count(rows), 1)

    def quantize(x: Tensor, empty: Allocator) -> tuple[Tensor, Tensor]:
        q, scale = empty(shape, strides, storage), empty(scales, steps, torch.float32)
        kernel(x, q, scale)
        return q, scale

    return quantize


@functools.lru_cache(maxsize=1024)
def _prepare(
    name: str,
    columns: int,
    shape: Shape,
    width: int,
    x_type: torch.dtype,
    scale_type: torch.dtype,
    bias_type: torch.dtype | None,
    dtype: torch.dtype,
) -> Callable[[Tensor, Tensor, Tensor, Tensor | None, Tensor | None], Tensor]:
    check_width(shape, columns)
    scheme, rows = SCHEMES[name], math.prod(shape[:-1])
    file, parameters = scheme.product(x_type, scale_type, dtype)
    parameters["HAS_BIAS"] = bias_type is not None
    if bias_type is not None:
        check_dtype("bias", bias_type, FLOATS)
        parameters["BIAS"] = bias_type
    product, quantize = shipped(file, parameters), prepare_input(scheme, rows, columns, x_type)
    x_shape, y_shape, result = (rows, columns), (rows, width), (*shape[:-1], width)
    x_strides, y_strides, result_strides = map(_strides, (x_shape, y_shape, result))
    is_matrix, is_fp8, narrow = len(shape) == 2, scheme.storage == E4M3, in_16_bits(x_type)

    def run(
        x: Tensor, values: Tensor, scale: Tensor, zero: Tensor | None, bias: Tensor | None
    ) -> Tensor:
        empty = allocator_for(x)
        # An empty tensor counts as aligned, which may be a layout to compile for.
        if not rows:
            return empty(result, result_strides, dtype)
        if not is_matrix:
            x = _reinterpret(x, x_shape, x_strides, 0) if x.is_contiguous() else x.reshape(x_shape)
        operands: tuple[Tensor, ...]
        if quantize:
            x, x_scale = quantize(x, empty)
            operands = x, values.view(E4M3) if is_fp8 else values, x_scale, scale
        else:
            x = x if x_type is narrow else x.to(narrow)
            operands = (x, values, scale) if zero is None else (x, values, scale, zero)
        y = empty(y_shape, y_strides, dtype)
        product(*operands, y) if bias is None else product(*operands, bias, y)
        return y if is_matrix else _reinterpret(y, result, result_strides, 0)

    return run


def run_layer(
    x: Tensor,
    values: Tensor,
    scale: Tensor,
    zero: Tensor | None,
    bias: Tensor | None,
    scheme: str,
    dtype: torch.dtype,
    columns: int,
) -> Tensor:
    """x @ weight.T + bias. The launches refuse whatever does not fit."""
    bias_type = None if bias is None else bias.dtype
    run = _prepare(
        scheme, columns, x.shape, values.shape[0], x.dtype, scale.dtype, bias_type, dtype
    )
    return run(x, values, scale, zero, bias)
