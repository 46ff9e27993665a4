"""PyTorch layers that multiply in int8."""

from tilewright.nn._switchback import SwitchBackLinear
from tilewright.nn._w8a8 import W8A8Linear, quantize_

__all__ = ["SwitchBackLinear", "W8A8Linear", "quantize_"]
