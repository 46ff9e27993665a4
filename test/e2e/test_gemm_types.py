"""The GEMM with fp8, f32 and TF32 operands, and with an output type of its own."""

import os

import numpy as np
import pytest
from command import tilewright
from gemms import GEMM, gemm
from values import FP8, integers, matmul, rounded, within

SHAPES = [(128, 256, 128), (1, 1, 1), (129, 257, 129), (300, 528, 720), (130, 264, 0)]


def product_of(a, b):
    c = np.full((len(a), b.shape[1]), np.nan, np.float32)
    return {"a": a, "b": b, "c": c, "alpha": 1.0, "beta": 0.0}


@pytest.mark.parametrize(
    ("element", "defines"),
    [
        *((element, fast) for element in FP8 for fast in [{}, {"FAST": "true"}]),
        ("f32", {}),
        ("f32", {"TF32": "true"}),
    ],
    ids=str,
)
def test_operand_type(check, rng, element, defines):
    """No sum here reaches 2^13, so fast accumulation is exact too."""
    for shape in SHAPES:
        check(*gemm(rng, *shape, element, **defines), sms=4)
    for layouts in [{"a": "swapped"}, {"b": "swapped"}, {"*": "dense"}, {"*": "strided"}]:
        check(*gemm(rng, 131, 259, 277, element, **defines), layouts=layouts)


@pytest.mark.parametrize(
    ("element", "out"),
    [
        *(("bf16", out) for out in ["f16", "f32", *FP8]),
        ("f16", "bf16"),
        ("f32", "bf16"),
        ("f8E5M2", "f16"),
        ("f8E4M3FN", "f8E4M3FN"),
    ],
)
def test_output_type(check, rng, element, out):
    """With this alpha, many results are past 448, where f8E4M3FN saturates."""
    for n, layout in [(272, "aligned"), (259, "aligned"), (259, "dense"), (272, "swapped")]:
        check(*gemm(rng, 144, n, 160, element, alpha=3.25, OUT=out), layouts={"c": layout})


def small_sums_after_a_large_one(rng, element):
    """The first step along K gives 2^16. The others add units, which takes 17 bits."""
    a, b = integers(rng, element, 130, 640, limit=1), integers(rng, element, 640, 144, limit=1)
    a[:, :128] = 0
    a[:, 0] = b[0] = 256
    return GEMM, product_of(a, b), {"c": rounded(matmul(a, b), "f32")}


@pytest.mark.parametrize("layout", ["aligned", "odd_rows"])
@pytest.mark.parametrize("element", FP8)
def test_accurate_fp8_keeps_more_than_13_bits(check, rng, element, layout):
    case = small_sums_after_a_large_one(rng, element)
    check(*case, {"T": element, "OUT": "f32"}, layouts={"*": layout})


@pytest.mark.gpu
@pytest.mark.skipif(
    os.getenv("TILEWRIGHT_TARGET", "sm_90a") != "sm_90a", reason="only wgmma is known to lose them"
)
@pytest.mark.parametrize("device", ["cuda"])
def test_fast_fp8_loses_those_bits(check, rng):
    """Shows that the test above tells the two modes apart."""
    kernel, inputs, expected = small_sums_after_a_large_one(rng, "f8E4M3FN")
    with pytest.raises(pytest.fail.Exception, match="elements are wrong"):
        check(kernel, inputs, expected, {"T": "f8E4M3FN", "OUT": "f32", "FAST": "true"})


@pytest.mark.parametrize("layout", ["aligned", "swapped", "odd_rows"])
@pytest.mark.parametrize("fine", ["a", "b"])
def test_tf32_rounds_to_nearest_even(check, rng, fine, layout):
    """One operand has two more bits than TF32, so a quarter of its elements are ties."""
    given = {"a": integers(rng, "f32", 130, 72), "b": integers(rng, "f32", 72, 136)}
    shape = given[fine].shape
    steps = rng.integers(4096, 8192, shape) / 4 * rng.choice([-1, 1], shape)
    given[fine] = rounded(steps / 256, "f32")
    expected = {"c": rounded(matmul(*(given | {fine: np.rint(steps) / 256}).values()), "f32")}
    defines = {"T": "f32", "TF32": "true"}
    check(GEMM, product_of(*given.values()), expected, defines, layouts={"*": layout})


@pytest.mark.parametrize("layout", ["aligned", "swapped", "odd_rows"])
def test_f32_is_accurate(check, rng, layout):
    """With every term positive, no errors cancel. TF32 would be 50 times as far off."""
    a, b = rng.random((64, 256), np.float32), rng.random((256, 64), np.float32)
    exact = matmul(a, b)
    expected = {"c": within(exact, exact * 2.0**-20, "f32")}
    check(GEMM, product_of(a, b), expected, {"T": "f32"}, layouts={"*": layout})


@pytest.mark.parametrize("tf32", ["false", "true"])
def test_f32_keeps_what_is_not_finite(check, tf32):
    """The low part of 1 is 0, which must not meet an infinity. One NaN has only its lowest bit."""
    faint = np.uint32(0x7F802000 if tf32 == "true" else 0x7F800001).view(np.float32)
    a = np.diag(np.float32([np.inf, -np.inf, np.nan, faint, 2.0**127, 0, 1, 1]))
    b = np.float32([[1, -1.5, 0, 2.0**-100, 1, 1, 1, 1]] * 8)
    with np.errstate(invalid="ignore"):
        expected = {"c": rounded(np.diag(a)[:, None].astype(np.float64) * b, "f32")}
    check(GEMM, product_of(a, b), expected, {"T": "f32", "TF32": tf32})


@pytest.mark.parametrize(
    ("flags", "instruction", "times"),
    [([], "mma.sync", 3), (["-DTF32=true"], "wgmma.mma_async", 1)],
)
def test_how_f32_is_multiplied(flags, instruction, times):
    """One instruction would do for this tile."""
    flags = [*flags, "-DT=f32", "-DBM=64", "-DBN=8", "-DBK=8", "--variants", "1"]
    assert (
        tilewright("compile", GEMM, *flags, "--emit", "ptx", "-o", "-").count(instruction) == times
    )
