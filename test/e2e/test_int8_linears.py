"""The int8 GEMMs that scale by row and by column. Each f32 step is fixed, so results are exact."""

import pytest
from fused import int8_matmul_dequantize, w8a8_linear

SHAPES = [(128, 256, 128), (1, 1, 1), (13, 332, 83), (300, 264, 400), (70, 72, 0), (0, 8, 16)]


@pytest.mark.parametrize(
    ("case", "defines"),
    [
        (w8a8_linear, {}),
        (w8a8_linear, {"element": "f16"}),
        (w8a8_linear, {"element": "f32"}),
        (w8a8_linear, {"SCALE": "bf16"}),
        (w8a8_linear, {"HAS_BIAS": "false"}),
        (int8_matmul_dequantize, {}),
        (int8_matmul_dequantize, {"STATE": "f32"}),
        (int8_matmul_dequantize, {"BIAS": "f32"}),
        (int8_matmul_dequantize, {"HAS_BIAS": "false"}),
        (int8_matmul_dequantize, {"MIXED": "true"}),
        (int8_matmul_dequantize, {"MIXED": "true", "HAS_BIAS": "false", "STATE": "bf16"}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_linear(check, rng, case, defines):
    for shape in SHAPES:
        check(*case(rng, *shape, **defines), sms=4)
    for layout in ["dense", "swapped", "backwards"]:
        check(*case(rng, 131, 259, 133, **defines), layouts={"*": layout})
