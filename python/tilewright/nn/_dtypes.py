"""Which types a layer follows, and which it keeps."""

from collections.abc import Callable

import torch
from torch import Tensor

from tilewright.ops._checks import FLOATS, check_dtype


def autocast_dtype(x: Tensor) -> torch.dtype:
    """Autocast's type where that is on, and otherwise the tensor's own."""
    if torch._C._is_any_autocast_enabled():
        kind = x.device.type
        if kind != "meta" and torch.is_autocast_enabled(kind):
            return torch.get_autocast_dtype(kind)
    return x.dtype


def result_dtype(x: Tensor) -> torch.dtype:
    """The type of `Linear`'s result for this input."""
    check_dtype("x", x.dtype, FLOATS)
    return autocast_dtype(x)


def sparing(convert: Callable[[Tensor], Tensor], *kept: Tensor) -> Callable[[Tensor], Tensor]:
    """For `Module._apply`: `kept` may move but not change type, as f16 cannot hold small scales."""

    def spare(tensor: Tensor) -> Tensor:
        converted = convert(tensor)
        if converted.dtype != tensor.dtype and any(tensor is each for each in kept):
            return tensor.to(converted.device)
        return converted

    return spare
