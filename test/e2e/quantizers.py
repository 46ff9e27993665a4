"""Inputs and results for the shipped quantisers, as in gemms.py."""

import numpy as np
from locations import ROOT
from values import equal, f32, quietly, rounded

QUANTIZE_TRANSPOSE = ROOT / "kernels" / "quantize_transpose.mlir"
QUANTIZE_ROWWISE = ROOT / "kernels" / "quantize_rowwise.mlir"
ABSMAX = ROOT / "kernels" / "absmax.mlir"
QUANTIZE_GLOBAL = ROOT / "kernels" / "quantize_global.mlir"
DEQUANTIZE_ROWWISE = ROOT / "kernels" / "dequantize_rowwise.mlir"


def to_int8(scaled):
    return np.clip(np.rint(np.nan_to_num(scaled)), -128, 127).astype(np.int8)


@quietly
def quantized(x, top):
    quotient = f32(x) / f32(top)
    return to_int8(127 * np.where(np.isfinite(quotient), quotient, 0))


# These give the first arguments of `check`, for an x whose rows are the lines.


@quietly
def rowwise(x, element):
    top = np.abs(f32(x)).max(axis=1, initial=0)
    absmax = equal(rounded(top, "f16"), signed_zeros=True)
    expected = {"q": quantized(x, top[:, None]), "absmax": absmax}
    return QUANTIZE_ROWWISE, {"x": x}, expected, {"T": element}


def columnwise(x, element):
    return QUANTIZE_TRANSPOSE, {"x": x.T}, *rowwise(x, element)[2:]


@quietly
def largest(x, element, start=0):
    return rounded([np.abs(f32(x)).max(initial=start)], element)


def absmax(x, element, start=0):
    inputs = {"x": x, "absmax": rounded([start], element)}
    expected = {"absmax": equal(largest(x, element, start), signed_zeros=True)}
    return ABSMAX, inputs, expected, {"T": element}


@quietly
def one_scale(x, element, top=None):
    top = largest(x, element) if top is None else rounded([top], element)
    inverse = f32(rounded(1 / f32(top), element))
    unit = f32(x) / f32(top) if np.isposinf(inverse) else rounded(f32(x) * inverse, element)
    return QUANTIZE_GLOBAL, {"x": x, "absmax": top}, {"q": to_int8(127 * f32(unit))}, {"T": element}


def one_scale_transposed(x, element):
    kernel, inputs, expected, defines = one_scale(x, element)
    return kernel, inputs, {"qt": expected["q"].T}, defines | {"TRANSPOSE": "true"}


@quietly
def dequantize(q, top, element):
    y = equal(rounded(f32(top)[:, None] * f32(q) / 127, "f16"), signed_zeros=True)
    return DEQUANTIZE_ROWWISE, {"q": q, "absmax": top}, {"y": y}, {"T": element}


def round_trip(x, element):
    q = rowwise(x, element)[2]["q"]
    return dequantize(q, np.abs(x).max(axis=1, initial=0), element)


BY_LINE = [rowwise, columnwise]
GLOBAL = [absmax, one_scale, one_scale_transposed]
EACH = [*BY_LINE, *GLOBAL, round_trip]


def lines(rng, element, count, length):
    """Each line has a size of its own, so a neighbour's absmax does not suit it."""
    return rounded(rng.normal(size=(count, length)) * 2 ** rng.uniform(-3, 3, (count, 1)), element)
