"""A layer's launches on real tensors, with all that sizes and types decide worked out once.

In eager mode the host's time is a model's time. So tensors are made by the functions that
Inductor's own code calls, which parse no options and skip the dispatcher, and are never reshaped.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tilewright._kernel import Kernel
from tilewright.nn._rows import as_rows, check_width
from tilewright.nn._schemes import SCHEMES, Scheme, in_16_bits
from tilewright.ops._checks import E4M3, FLOATS, check_dtype
from tilewright.ops._fp8 import scale_layout
from tilewright.ops._int8 import dequantizing_product
from tilewright.ops._library import shipped

Shape = tuple[int, ...]
#: Takes a shape, strides and a type.
Allocator = Callable[[Shape, Shape, torch.dtype], Tensor]

_inductors: Any = torch._C._dynamo.guards
_empty_on_current_gpu: Allocator = _inductors._empty_strided_cuda
_empty_on_host: Allocator = _inductors._empty_strided_cpu
_MOST_AXES = 8
_HELD_OTHERWISE = {"f8E4M3FN": E4M3, "i16": torch.int16}


def allocator_for(x: Tensor) -> Allocator:
    if x.is_cuda and x.get_device() == torch._C._cuda_getDevice():
        return _empty_on_current_gpu
    if x.is_cpu:
        return _empty_on_host
    return lambda shape, strides, dtype: x.new_empty_strided(shape, strides, dtype=dtype)


def _strides(shape: Shape) -> Shape:
    return tuple(math.prod(max(size, 1) for size in shape[i + 1 :]) for i in range(len(shape)))


def _launch(kernel: Kernel, *tensors: Tensor) -> None:
    """A matrix may be contiguous rows along any axes, e4m3 may be bytes, and i16 may be i32."""
    if kernel._run_for_layer(*tensors):
        return
    exact = []
    for formal, each in zip(kernel._formals, tensors, strict=True):
        typed = each.view(_HELD_OTHERWISE.get(formal["type"], each.dtype))
        exact.append(as_rows(typed, typed.shape[-1]) if len(formal["shape"]) == 2 else typed)
    kernel(*exact)


def prepare_input(
    scheme: Scheme, rows: int, columns: int, dtype: torch.dtype
) -> Callable[[Tensor, Allocator], tuple[Tensor, Tensor]] | None:
    """What quantises a matrix for the scheme's product, if that takes values and scales."""
    program = scheme.quantizer(dtype)
    if program is None:
        return None
    kernel, storage = shipped(*program), scheme.storage
    shape, strides = (rows, columns), _strides((rows, columns))
    scales, steps = scale_layout(rows, columns, scheme.group_size)

    def quantize(x: Tensor, empty: Allocator) -> tuple[Tensor, Tensor]:
        q, scale = empty(shape, strides, storage), empty(scales, steps, torch.float32)
        _launch(kernel, x, q, scale)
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
    result = (*shape[:-1], width)
    strides, rank, narrow = _strides(result), len(shape), in_16_bits(x_type)

    def run(
        x: Tensor, values: Tensor, scale: Tensor, zero: Tensor | None, bias: Tensor | None
    ) -> Tensor:
        empty = allocator_for(x)
        y = empty(result, strides, dtype)
        # An empty tensor counts as aligned, which may be a layout to compile for.
        if not rows:
            return y
        matrix = y
        if rank > _MOST_AXES or (rank != 2 and not x.is_contiguous()):
            x, matrix = x.reshape(rows, columns), y.view(rows, width)
        operands: tuple[Tensor, ...]
        if quantize:
            x, x_scale = quantize(x, empty)
            operands = x, values, x_scale, scale
        else:
            x = x if x_type is narrow else x.to(narrow)
            operands = (x, values, scale) if zero is None else (x, values, scale, zero)
        if bias is None:
            _launch(product, *operands, matrix)
        else:
            _launch(product, *operands, bias, matrix)
        return y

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


class SwitchBackLaunches:
    """Those of a `SwitchBackLinear` whose weight has one absmax."""

    def __init__(
        self,
        rows: int,
        shape: Shape,
        dtype: torch.dtype,
        weight_type: torch.dtype,
        bias_type: torch.dtype | None,
    ) -> None:
        self._rows, (self._width, self._columns), self._dtype = rows, shape, dtype
        self.weight_type = weight_type
        self._by_rows = shipped("quantize_rowwise", {"T": dtype, "STATE": torch.float32})
        self._absmax = shipped("absmax", {"T": weight_type})
        self._whole, self._turned = (
            shipped("quantize_global", {"T": weight_type, "TRANSPOSE": turns})
            for turns in (False, True)
        )
        states = torch.float32, weight_type
        self._forward, self._backward = (
            shipped(*dequantizing_product(*states, each, True, dtype)) for each in (bias_type, None)
        )

    def _multiply(
        self, product: Kernel, x: Tensor, w: Tensor, *rest: Tensor, empty: Allocator
    ) -> Tensor:
        """x @ w.T, where `rest` is w's absmax and any bias."""
        rows, (width, depth) = self._rows, w.shape
        q, tops = empty((rows, depth), (depth, 1), torch.int8), empty((rows,), (1,), torch.float32)
        _launch(self._by_rows, x, q, tops)
        y = empty((rows, width), (width, 1), self._dtype)
        _launch(product, q, w.T, tops, *rest, y)
        return y

    def forward(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> tuple[Tensor, Tensor]:
        """The output, and the weight's absmax."""
        empty = allocator_for(x)
        absmax = empty((1,), (1,), weight.dtype).zero_()
        _launch(self._absmax, weight, absmax)
        w = empty((self._width, self._columns), (self._columns, 1), torch.int8)
        _launch(self._whole, weight, absmax, w)
        rest = (absmax,) if bias is None else (absmax, bias)
        return self._multiply(self._forward, x, w, *rest, empty=empty), absmax

    def backward(self, grad: Tensor, weight: Tensor, absmax: Tensor) -> Tensor:
        """The input's gradient."""
        empty = allocator_for(grad)
        w = empty((self._columns, self._width), (self._width, 1), torch.int8)
        _launch(self._turned, weight, absmax, w)
        return self._multiply(self._backward, grad, w, absmax, empty=empty)


_prepare_switchback = functools.lru_cache(maxsize=1024)(SwitchBackLaunches)


def prepare_switchback(x: Tensor, weight: Tensor, bias: Tensor | None) -> SwitchBackLaunches | None:
    """None where the operators have more to do: to pad a ragged weight, or to refuse the call."""
    bias_type = None if bias is None else bias.dtype
    suits = (
        x.numel()
        and weight.numel()
        and weight.shape[0] % 16 == 0
        and weight.dtype in FLOATS
        and weight.device == x.device
        and (bias is None or (bias_type in FLOATS and bias.device == x.device))
    )
    if not suits:
        return None
    return _prepare_switchback(x.shape[0], weight.shape, x.dtype, weight.dtype, bias_type)
