"""Finding a layer's weight in a state dictionary, in floats or in int8."""

from collections.abc import Mapping

import torch
from torch import Tensor

from tilewright._errors import ArgumentError
from tilewright.ops._library import FLOATS


def _entry(state: Mapping[str, object], key: str, shape: tuple[int, ...]) -> Tensor:
    tensor = state[key]
    if not isinstance(tensor, Tensor):
        raise ArgumentError(f"{key} must be a tensor, not {type(tensor).__name__}")
    if tensor.shape != shape:
        raise ArgumentError(f"{key} has the shape {tuple(tensor.shape)}, but must have {shape}")
    return tensor.detach()


def read_floats(state: Mapping[str, object], key: str, shape: tuple[int, ...]) -> Tensor:
    tensor = _entry(state, key, shape)
    if tensor.dtype not in (*FLOATS, torch.float64):
        raise ArgumentError(f"{key} is {tensor.dtype}, but must hold floats of 16 bits or more")
    return tensor if tensor.dtype in FLOATS else tensor.float()


def read_int8(
    state: Mapping[str, object], key: str, shape: tuple[int, ...], scale_key: str, scales: int
) -> tuple[Tensor, Tensor]:
    """The values, and their scales in float32. Neither means anything without the other."""
    for present, absent in (key, scale_key), (scale_key, key):
        if absent not in state:
            raise ArgumentError(f"{present} comes without {absent}; load the two together")
    values = _entry(state, key, shape)
    if values.dtype != torch.int8:
        raise ArgumentError(f"{key} is {values.dtype}, but must be torch.int8 beside {scale_key}")
    return values, read_floats(state, scale_key, (scales,)).float()
