"""softmax and rms_norm on rows whose steps leave f32's range, though their results do not."""

import ml_dtypes
import numpy as np
import pytest
from example_kernels import rms_norm_of, softmax_of
from values import DTYPES, integers, rounded, wide

each_type = pytest.mark.parametrize("element", ["bf16", "f16", "f32"])
each_length = pytest.mark.parametrize("n", [1000, 2501])


def check_finite(check, case):
    result = case[2]["y"]
    assert np.isfinite(wide(result.low)).all() and np.isfinite(wide(result.high)).all()
    check(*case)


@each_type
@each_length
@pytest.mark.parametrize("eps", [0.0, 1e-38, 1e-5, 3e38])
def test_rms_norm_at_every_size(check, rng, eps, n, element):
    """There is a row for each power of two, from the least denormal up."""
    info = ml_dtypes.finfo(DTYPES[element])
    powers = np.arange(info.minexp - info.nmant, info.maxexp - 4)
    x = wide(integers(rng, element, len(powers), n, limit=20)) * 2.0 ** powers[:, None]
    # Any other weight would round a denormal result a second time.
    weight = rounded(rng.choice([-1, 1], n), element)
    check_finite(check, rms_norm_of(rounded(x, element), weight, eps, element, BN=1024))


@pytest.mark.parametrize("element", ["bf16", "f32"])
def test_rms_norm_keeps_small_elements_beside_a_huge_one(check, element):
    x = np.full((3, 2501), 3 * 2.0**-50)
    x[0, 0] = x[1, 1024] = x[2, -1] = 2.0**70
    weight = rounded(np.ones(2501), element)
    check_finite(check, rms_norm_of(rounded(x, element), weight, 1e-5, element, BN=1024))


@each_type
@each_length
def test_softmax_at_the_ends_of_the_range(check, rng, n, element):
    """The gap between the two ends overflows, and so would either end times log2(e)."""
    top = float(ml_dtypes.finfo(DTYPES[element]).max)
    x = rng.choice([-top, top], (6, n))
    x[0], x[1], x[2, :-1], x[3, :-1] = top, -top, -top, -np.inf
    x[2, -1], x[3, -1] = top, -top
    check_finite(check, softmax_of(rounded(x, element), element, BN=1024))
