"""The GEMMs with quantised weights and 16-bit inputs, exactly.

Inputs are small whole numbers and scales have few bits, so that a sum is exact in any order.
"""

import ml_dtypes
import numpy as np
import pytest
from locations import ROOT
from values import int8s, integers, matmul, rounded, wide


def tables(rng, n, k, group, low, high, step, element):
    """A table for the kernel, and its entry for each weight."""
    table = rounded(rng.integers(low, high, (-(-k // group), n)) * step, element)
    return table, wide(table).T.repeat(group, 1)[:, :k]


def nibbles(rng, n, k):
    """With an odd k, the last half of each row is not zero, and must not count."""
    packed = rng.integers(0, 256, (n, -(-k // 2)), dtype=np.uint8)
    return packed, np.stack([packed & 15, packed >> 4], -1).reshape(n, k + k % 2)[:, :k]


def w4a16(rng, n, k, element, defines):
    group, kind = defines.get("GROUP", 128), defines.get("SCALE", element)
    inputs, zero, offset = {}, 8, 0
    inputs["w"], q = nibbles(rng, n, k)
    if "REPACKED" in defines:
        del inputs["w"]
        fields = np.pad(q, [(0, 0), (0, -k % 64)], constant_values=9).reshape(n, -(-k // 64), 4, 16)
        words = sum(fields[:, :, i].astype(np.uint16) << 4 * i for i in range(4))
        inputs["repacked"] = words.reshape(n, 16 * words.shape[1]).view(np.int16)
    inputs["scale"], scale = tables(rng, n, k, group, -127, 128, 1 / 64, kind)
    if "HAS_ZERO" in defines:
        inputs["zero"], zero = tables(rng, n, k, group, 0, 16, 1, kind)
    if "HAS_OFFSET" in defines:
        inputs["offset"], offset = tables(rng, n, k, group, -31, 32, 1 / 64, kind)
    return inputs, rounded((wide(q) - zero) * scale + offset, element)


def w8a16(rng, n, k, element, defines):
    w, kind = int8s(rng, n, k), defines.get("SCALE", element)
    if "GROUP" not in defines:
        scale = rounded(rng.integers(1, 16, n) / 64, kind)
        return {"w": w, "scale": scale}, w * wide(scale)[:, None]
    table, scale = tables(rng, n, k, defines["GROUP"], 1, 16, 1 / 64, kind)
    return {"w": w, "group_scale": table}, rounded(w * scale, element)


def mxfp4(rng, n, k, element, defines):
    w, q = nibbles(rng, n, k)
    table, exponents = tables(rng, n, k, 32, 123, 130, 1, "f32")
    floats = wide(q.view(ml_dtypes.float4_e2m1fn))
    return {"w": w, "scale": table.astype(np.uint8)}, floats * 2 ** (exponents - 127)


def case(rng, weights, m, n, k, **defines):
    """The first arguments of `check`."""
    element = defines.get("T", "bf16")
    inputs, weight = weights(rng, n, k, element, defines)
    inputs["x"] = integers(rng, element, m, k)
    y = matmul(inputs["x"], weight.T)
    if "HAS_BIAS" in defines:
        inputs["bias"] = integers(rng, defines.get("BIAS", element), n, limit=100)
        y += wide(inputs["bias"])
    kernel = ROOT / "kernels" / f"{weights.__name__}_linear.mlir"
    return kernel, inputs, {"y": rounded(y, defines.get("OUT", element))}, defines


each_kernel = pytest.mark.parametrize("weights", [w4a16, w8a16, mxfp4])
WIDE = {"HAS_BIAS": "true", "BIAS": "f32", "OUT": "f32"}


@pytest.mark.parametrize(
    ("weights", "defines"),
    [
        *((each, {"T": "f16", "HAS_BIAS": "true"}) for each in (w4a16, w8a16, mxfp4)),
        (w4a16, {"GROUP": 32, "HAS_ZERO": "true", "OUT": "f32", "BK": 128}),
        (w4a16, {"GROUP": 64, "HAS_ZERO": "true", "HAS_OFFSET": "true", "SCALE": "f32", **WIDE}),
        (w4a16, {"HAS_OFFSET": "true", "BM": 16}),
        (w4a16, {"REPACKED": "true", "HAS_OFFSET": "true", "BM": 16, "BK": 256}),
        (w4a16, {"REPACKED": "true", "T": "f16", "GROUP": 32, "HAS_ZERO": "true"}),
        (w8a16, {"SCALE": "f32", **WIDE}),
        (w8a16, {"GROUP": 32, "OUT": "f32", "BK": 128}),
        (w8a16, {"GROUP": 128, "T": "f16", "BM": 16}),
        (mxfp4, {"BM": 16, "BK": 128, **WIDE}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_product(check, rng, weights, defines):
    check(*case(rng, weights, 136, 144, 416, **defines), sms=3)


@each_kernel
def test_any_size(check, rng, weights):
    for shape in (1, 37, 259), (3, 1, 1), (0, 16, 32), (5, 16, 0):
        check(*case(rng, weights, *shape), layouts={"*": "dense"})


@each_kernel
def test_any_strides(check, rng, weights):
    check(*case(rng, weights, 33, 70, 161), layouts={"*": "swapped_odd"})


@pytest.mark.parametrize("name", ["w4a16", "w8a16"])
@pytest.mark.parametrize("setting", ["GROUP=96", "BK=96"])
def test_a_dot_never_straddles_two_groups_unevenly(tool, name, setting):
    kernel = ROOT / "kernels" / f"{name}_linear.mlir"
    assert "96 : index is not one of" in tool.error("compile", kernel, "-D", setting, "-o", "k.twm")


def test_the_range_of_an_mxfp4_scale(check):
    exponents = np.array([[0, 1, 127, 254, 255]], np.uint8)
    ones = np.full((5, 1), 2, np.uint8)
    inputs = {"x": rounded([[1]], "bf16"), "w": ones, "scale": exponents}
    y = rounded([[2.0**-127, 2.0**-126, 1, 2.0**127, np.nan]], "f32")
    check(ROOT / "kernels" / "mxfp4_linear.mlir", inputs, {"y": y}, {"OUT": "f32"})


def test_f16_keeps_a_scale_that_it_could_not_hold(check, rng):
    w, x = int8s(rng, 16, 64), integers(rng, "f16", 8, 64)
    scale = np.full((2, 16), 2.0**-26, np.float32)
    y = matmul(x, rounded(w * 2.0**-26, "f16").T).astype(np.float32)
    defines = {"T": "f16", "SCALE": "f32", "OUT": "f32", "GROUP": 32}
    inputs = {"x": x, "w": w, "group_scale": scale}
    check(ROOT / "kernels" / "w8a16_linear.mlir", inputs, {"y": y}, defines)
