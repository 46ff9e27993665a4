"""The shipped GEMMs, over types, sizes and tile sizes."""

import gemms
import numpy as np
import pytest
from gemms import gemm, int_matmul, int_scaled_matmul
from values import matmul, rounded, wide, within

SHAPES = [
    (128, 256, 128),
    (512, 768, 1024),
    (1, 1, 1),
    (127, 255, 63),
    (129, 257, 129),
    (300, 520, 208),
    (7, 1001, 40),
    (1001, 7, 300),
    (0, 64, 64),
    (64, 0, 64),
    (130, 264, 0),
    (0, 0, 0),
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("element", ["bf16", "f16"])
def test_gemm(check, rng, element, shape):
    check(*gemm(rng, *shape, element))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_int_matmul(check, rng, shape):
    check(*int_matmul(rng, *shape))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("element", ["bf16", "f16", "f32"])
def test_int_scaled_matmul(check, rng, element, shape):
    check(*int_scaled_matmul(rng, *shape, element))


@pytest.mark.parametrize(("alpha", "beta"), [(1.0, 0.0), (-2.0, 0.0), (0.0, 1.0), (1.0, -0.5)])
def test_alpha_and_beta(check, rng, alpha, beta):
    check(*gemm(rng, 200, 264, 96, alpha=alpha, beta=beta))


@pytest.mark.parametrize("element", ["bf16", "f16"])
def test_gemm_of_normal_values(check, rng, element):
    """Whole numbers leave the low bits of each operand at zero; these do not."""
    m, n, k = 200, 264, 320
    a, b, c = (rounded(rng.normal(size=shape), element) for shape in [(m, k), (k, n), (m, n)])
    # Tensor cores may truncate, so each of the K + 1 sums can lose a whole f32 ulp.
    error = (k + 1) * 2.0**-23 * (matmul(abs(a), abs(b)) + abs(wide(c)))
    expected = within(matmul(a, b) + wide(c), error, element)
    inputs = {"a": a, "b": b, "c": c, "alpha": 1.0, "beta": 1.0}
    check(gemms.GEMM, inputs, {"c": expected}, {} if element == "bf16" else {"T": element})


def test_int8_sums_wrap(check):
    k = 2**17 + 128
    a, b = np.full((2, k), -128, np.int8), np.full((k, 8), -128, np.int8)
    check(gemms.INT_MATMUL, {"a": a, "b": b}, {"c": np.full((2, 8), k * 2**14 - 2**32, np.int32)})


TILES = [
    (gemm, 64, 8, 16),
    (gemm, 64, 24, 32),
    (gemm, 64, 256, 128),
    (gemm, 128, 40, 48),
    (gemm, 128, 192, 64),
    (gemm, 192, 56, 80),
    (gemm, 256, 128, 64),
    (int_matmul, 64, 8, 32),
    (int_matmul, 128, 56, 96),
    (int_matmul, 256, 128, 64),
    (int_scaled_matmul, 64, 40, 256),
    (int_scaled_matmul, 192, 168, 128),
]


@pytest.mark.parametrize(("case", "bm", "bn", "bk"), TILES)
def test_tile_sizes(check, rng, case, bm, bn, bk):
    tile = {"BM": bm, "BN": bn, "BK": bk}
    check(*case(rng, 2 * bm + 5, 3 * bn + 8, 5 * bk + 16, **tile))
    check(*case(rng, bm + 1, 2 * bn - 3, 2 * bk - 1, **tile), layouts={"*": "dense"})
    check(*case(rng, 2 * bm, 2 * bn, 3 * bk, **tile), layouts={"*": "swapped"})
