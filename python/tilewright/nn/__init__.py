"""PyTorch layers that multiply in int8."""

from tilewright.nn._convert import QuantizationReport, quantize_
from tilewright.nn._pretrained import register_with_transformers
from tilewright.nn._switchback import SwitchBackLinear
from tilewright.nn._w8a8 import W8A8Linear

__all__ = ["QuantizationReport", "SwitchBackLinear", "W8A8Linear", "quantize_"]

register_with_transformers()
