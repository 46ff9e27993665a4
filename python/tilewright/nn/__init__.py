"""PyTorch layers that multiply by quantised weights."""

from tilewright.nn._convert import QuantizationReport, quantize_
from tilewright.nn._linear import QuantizedLinear
from tilewright.nn._pretrained import register_with_transformers
from tilewright.nn._schemes import W4A16, W8A8, W8A16, Fp8Blocks, Fp8Rows, Scheme
from tilewright.nn._switchback import SwitchBackLinear
from tilewright.nn._w8a8 import W8A8Linear

__all__ = [
    "W4A16",
    "W8A8",
    "W8A16",
    "Fp8Blocks",
    "Fp8Rows",
    "QuantizationReport",
    "QuantizedLinear",
    "Scheme",
    "SwitchBackLinear",
    "W8A8Linear",
    "quantize_",
]

register_with_transformers()
