"""The layer of the default scheme. Pickles name this module, so it cannot move."""

from typing import Any

import torch
from torch import Tensor

from tilewright.nn._linear import QuantizedLinear
from tilewright.nn._schemes import W8A8, Quantized
from tilewright.nn._weight import Form


class W8A8Linear(QuantizedLinear):
    """Keeps an int8 weight, scaled by output channel, and quantises its input by token."""

    _only_scheme = W8A8()

    @property
    def weight_int8(self) -> Tensor:
        return self.weight_quantized

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        # The int8 values may also be under this name, as in pickles of 0.1.
        if (values := self._buffers.pop("weight", None)) is not None:
            dtype = torch.float32 if self.bias is None else self.bias.dtype
            form = Form(repr(W8A8()), self.in_features, dtype, transposed=False)
            self._hold(Quantized(values, self.weight_scale), form)
