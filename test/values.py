"""Inputs for kernels, and the ways to say what a result should be."""

from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

DTYPES = {
    "i1": np.dtype(np.bool_),
    "i8": np.dtype(np.int8),
    "i16": np.dtype(np.int16),
    "i32": np.dtype(np.int32),
    "i64": np.dtype(np.int64),
    "index": np.dtype(np.int64),
    "f8E4M3FN": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8E5M2": np.dtype(ml_dtypes.float8_e5m2),
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
}
FP8 = ["f8E4M3FN", "f8E5M2"]
quietly = np.errstate(all="ignore")


def f32(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32)


def is_float(dtype):
    return dtype.kind not in "biu"


def integers(rng, element, *shape, limit=4):
    """Small whole numbers, so that a float sum of products is exact in any order."""
    return rng.integers(-limit, limit + 1, shape).astype(np.float32).astype(DTYPES[element])


def int8s(rng, *shape):
    return rng.integers(-128, 128, shape, dtype=np.int8)


def anything(rng, element, *shape):
    dtype = DTYPES[element]
    if element == "i1":
        return rng.random(shape) < 0.5
    if is_float(dtype):
        return rounded(rng.normal(0, 30, shape), element)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def wide(array):
    return array.astype(np.float64)


def matmul(a, b):
    """In f64, which is exact for `integers` and `int8s`."""
    return wide(a) @ wide(b)


def rounded(exact, element):
    """Rounds to f32 and then to the element type, as an epilogue does. fp8 saturates."""
    if element in FP8:
        top = float(ml_dtypes.finfo(DTYPES[element]).max)
        exact = np.clip(exact, -top, top)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(exact).astype(np.float32).astype(DTYPES[element])


def window(x, row, column, shape, outside):
    """The part of x that starts at (row, column), with `outside` where there is no x."""
    i, j = np.indices(shape)
    i, j = i + row, j + column
    inside = (i >= 0) & (i < x.shape[0]) & (j >= 0) & (j < x.shape[1])
    return np.where(inside, x[i % x.shape[0], j % x.shape[1]], outside).astype(x.dtype)


@dataclass
class Expected:
    """Each element lies from `low` to `high`, or is NaN where they are."""

    low: np.ndarray
    high: np.ndarray
    signed_zeros: bool = False
    #: Where an `out` argument must keep what it started with.
    untouched: np.ndarray | None = None

    def starting_from(self, byte):
        """The same, for a tensor whose every byte was `byte` before the launch."""
        if self.untouched is None:
            return self
        start = np.full(self.low.dtype.itemsize, byte, np.uint8).view(self.low.dtype)
        low, high = (np.where(self.untouched, start, bound) for bound in (self.low, self.high))
        return replace(self, low=low, high=high, untouched=None)

    def with_sign_of(self, value):
        """The same, where even a zero must have the sign of `value`."""
        low = self.low.astype(np.float32)
        crosses = (np.signbit(low) != np.signbit(value)) & ~np.isnan(low)
        low = np.where(crosses, np.copysign(0, value), low)
        return replace(self, low=low.astype(self.low.dtype), signed_zeros=True)

    def fault(self, name, actual):
        """Says how `actual` is wrong, or returns None."""
        low, high = self.low, self.high
        assert (actual.shape, actual.dtype) == (low.shape, low.dtype), name
        if is_float(actual.dtype):
            with np.errstate(invalid="ignore"):
                actual, low, high = (x.astype(np.float32) for x in (actual, low, high))
            right = (low <= actual) & (actual <= high)
            if self.signed_zeros:
                right &= np.signbit(actual) == np.signbit(low)
            right |= np.isnan(low) & np.isnan(actual)
        else:
            # As bytes, an i1 must be exactly 0 or 1.
            actual = actual.view(np.uint8) if actual.dtype == np.bool_ else actual
            right = (low <= actual) & (actual <= high)
        if right.all():
            return None
        wrong = np.argwhere(~right)
        lines = [
            f"{name}: {len(wrong)} of {right.size} elements are wrong, "
            f"all from {wrong.min(0).tolist()} to {wrong.max(0).tolist()}"
        ]
        for at in map(tuple, wrong[:5].tolist()):
            wanted = f"{low[at]} to {high[at]}" if low[at] < high[at] else low[at]
            lines.append(f"  {list(at)} is {actual[at]}, not {wanted}")
        return "\n".join(lines)


def equal(value, signed_zeros=False):
    return Expected(value, value, signed_zeros)


def within(exact, error, element):
    """What rounding gives, from an f32 value that is within `error` of `exact`."""
    return Expected(rounded(exact - error, element), rounded(exact + error, element))


def within_ulps(exact, ulps, element):
    """The same, from an f32 value that is within `ulps` of the nearest."""
    nearest = wide(rounded(exact, "f32"))
    # The spacing of f32, which np.spacing does not give at the largest value.
    ulp = np.ldexp(1.0, np.frexp(np.maximum(abs(nearest), 2.0**-126))[1] - 24)
    return within(nearest, np.where(np.isfinite(nearest), ulps * ulp, 0), element)
