"""Inputs and results for the examples that are not GEMMs, from NumPy in f64, as in gemms.py.

Each tolerance adds up the worst case of every rounding before the last. `within` does the last.
"""

import ml_dtypes
import numpy as np
from locations import ROOT
from values import DTYPES, equal, integers, quietly, rounded, wide, within

ADD = ROOT / "examples" / "add.mlir"
RMS_NORM = ROOT / "kernels" / "rms_norm.mlir"
SOFTMAX = ROOT / "examples" / "softmax.mlir"
ATTENTION = ROOT / "examples" / "attention.mlir"

#: The relative error of one rounding to f32.
U = 2.0**-24
#: rsqrt and exp2 are within 4 ulp of the rounded result, and an ulp is at most 2 U.
APPROXIMATE = 9 * U


# These give the first arguments of `check`.


@quietly
def add_of(x, y, element):
    z = equal(rounded(wide(x) + wide(y), element), signed_zeros=True)
    return ADD, {"x": x, "y": y}, {"z": z}, {"T": element}


def add(rng, n, element):
    return add_of(*rounded(rng.normal(size=(2, n)), element), element)


@quietly
def rms_norm_of(x, weight, eps, element, **defines):
    """The squares of a row must sum exactly in f32."""
    mean = (wide(x) ** 2).sum(axis=1, keepdims=True) / x.shape[1]
    y = wide(x) / np.sqrt(mean + float(np.float32(eps))) * wide(weight)
    # A division and an addition come before rsqrt, and two products after it.
    expected = {"y": within(y, (APPROXIMATE + 4 * U) * np.abs(y), element)}
    return RMS_NORM, {"x": x, "weight": weight, "eps": eps}, expected, {"T": element, **defines}


def rms_norm(rng, m, n, element="bf16", **defines):
    """A row is whole numbers times a power of two. In the smallest rows, eps outweighs the mean."""
    assert n * 20**2 < 2**24
    x = wide(integers(rng, element, m, n, limit=20)) * 2.0 ** rng.integers(-14, 7, (m, 1))
    weight = rounded(rng.normal(size=n), element)
    return rms_norm_of(rounded(x, element), weight, 1e-5, element, **defines)


@quietly
def softmax_of(x, element, **defines):
    gap = wide(x) - wide(x).max(axis=1, keepdims=True, initial=-np.inf)
    y = np.exp(gap) / np.exp(gap).sum(axis=1, keepdims=True)
    counts = np.isfinite(gap)
    # The gap, log2(e) and their product are each rounded, and that error is in the exponent.
    of_term = np.where(counts, APPROXIMATE - 3 * U * gap, 0)
    of_sum = (y * of_term).sum(axis=1, keepdims=True) + x.shape[1] * U
    # Then come a reciprocal and a product. exp2 may give zero for a denormal.
    error = y * (of_term + of_sum + 2 * U) + counts * 2.0**-126
    return SOFTMAX, {"x": x}, {"y": within(y, error, element)}, {"T": element, **defines}


def softmax(rng, m, n, element="bf16", **defines):
    """Rows lie far from zero, where exp overflows and a zero past the end would take it all."""
    x = rng.normal(0, 3, (m, n)) + np.resize([-100, 0, 100], (m, 1))
    return softmax_of(rounded(x, element), element, **defines)


@quietly
def attention_of(q, k, v, causal, element):
    """The products of q and k must sum exactly in f32."""
    (_, m, d), n = q.shape, k.shape[1]
    scores = wide(q) @ wide(k).swapaxes(1, 2) / np.sqrt(d)
    seen = np.tri(m, n, dtype=bool) if causal else np.ones((m, n), bool)
    masked = np.where(seen, scores, -np.inf)
    weights = np.exp(masked - masked.max(axis=2, keepdims=True, initial=-np.inf))
    p = weights / weights.sum(axis=2, keepdims=True)

    # A weight's exponent has three roundings in its factor, and two of a gap that may be twice the
    # largest score. It passes through exp2 and a product once for each tile, of 16 keys or more.
    largest = np.abs(scores).max(axis=2, keepdims=True, initial=0)
    of_weight = 7 * U * largest + (APPROXIMATE + U) * (n / 16 + 2)
    # Weights are summed above and below the line, and the tensor cores truncate as they add.
    in_f32 = 2 * of_weight + (3 * n + 2) * U
    # What counts most is that each weight is rounded to T, which may be to a denormal.
    info = ml_dtypes.finfo(DTYPES[element])
    of_p = (float(info.eps) / 2 + in_f32) * p + seen * max(
        float(info.smallest_subnormal), 2.0**-126
    )
    o = within(p @ wide(v), of_p @ np.abs(wide(v)), element)
    defines = {"T": element, "D": d, "CAUSAL": str(causal).lower()}
    return ATTENTION, {"q": q, "k": k, "v": v}, {"o": o}, defines


def attention(rng, h, m, n, causal, d=128, element="bf16", sharpness=1):
    q, k = (wide(integers(rng, element, h, length, d)) / 2 for length in (m, n))
    # For some queries every score is far below zero, so a key past the end would take it all.
    k[..., 0] = 64
    # For some, scores climb from key to key: each tile rescales, and a hidden key would weigh most.
    k[..., 1] = np.arange(n) // 8
    v = rng.normal(size=(h, n, d))
    return attention_of(*(rounded(x, element) for x in (q * sharpness, k, v)), causal, element)
