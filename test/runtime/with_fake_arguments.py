"""Checks of a launch's arguments against the signature."""

import itertools
import math
import random

import ml_dtypes
import numpy as np
import pytest
import twm
from capi import Status, TilewrightError, View, check, library, pack
from twm import A, B, C, gemm, gemm_args, load, manifest, refused, tensor, variant

pytestmark = pytest.mark.usefixtures("driver")


@pytest.mark.parametrize(
    ("replaced", "message"),
    [
        ({"extra": 1}, "gemm takes 5 arguments (a, b, c, alpha, beta), but was given 6"),
        ({"a": 1}, "a is an integer, but must be a tensor of bf16"),
        ({"beta": View(A, "f32", [1], [1])}, "beta is a tensor, but must be a scalar of type f32"),
        ({"b": View(B, "f16", (256, 512), (1, 256))}, "b has elements of f16, but must have bf16"),
        ({"b": View(B, "bf16", [256], [1])}, "b has rank 1, but must have rank 2"),
        ({"b": View(B, "bf16", [1] * 9, [1] * 9)}, "b has rank 9"),
        ({"b": View(B, "bf16", (512, 512), (1, 512))}, "b has 512 rows, but K is 256 from a"),
        ({"c": View(C, "bf16", (512, 1), (8, 1))}, "c has 1 column, but N is 512 from b"),
        ({"a": View(A, "bf16", (-1, 256), (256, 1))}, "a has the negative size -1 on axis 0"),
        ({"a": View(0, "bf16", (512, 256), (256, 1))}, "a has null data"),
        ({"a": View(A + 1, "bf16", (512, 256), (256, 1))}, "not aligned to its 2-byte elements"),
        ({"a": View(A, "bf16", (512, 256), (2**62, 1))}, "reach outside memory"),
        ({"a": View(A, "bf16", (512, 256), (-(2**63), 1))}, "reach outside memory"),
        ({"a": View(16, "bf16", (512, 256), (-256, 1))}, "reach outside memory"),
        ({"a": View(2**64 - 16, "bf16", (512, 256), (256, 1))}, "reach outside memory"),
        ({"c": View(C, "bf16", (512, 512), (0, 1))}, "c is written, but its strides make it"),
        ({"c": View(A + 32, "bf16", (512, 512), (512, 1))}, "c is written, but overlaps a"),
        ({"alpha": 1e39}, "alpha is 1e+39, which f32 cannot hold"),
    ],
)
def test_refusal(driver, replaced, message):
    kernel = load(gemm(variant()))
    driver.clear()
    for call in kernel.launch, kernel.plan:
        with refused(Status.INVALID_ARGUMENT, message):
            call(*gemm_args(**replaced))
    assert driver.calls() == []


def test_values_outside_the_enumerations():
    kernel = load(gemm())
    args = pack(gemm_args())
    args[1].value.tensor.dtype = -7
    with refused(Status.INVALID_ARGUMENT, "b has elements of an unknown type"):
        check(library().tw_kernel_launch(kernel.handle, args, 5, None))
    args[0].kind = 0
    with refused(Status.INVALID_ARGUMENT, "a is of an unknown kind"):
        check(library().tw_kernel_launch(kernel.handle, args, 5, None))
    with refused(Status.INVALID_ARGUMENT, "args is null"):
        check(library().tw_kernel_launch(kernel.handle, None, 5, None))


def vector(size):
    return View(A, "i64", [size], [1])


@pytest.mark.parametrize(
    ("size", "right", "message"),
    [
        (4, 4, "must have 4"),
        (["ceildiv", "N", 4], 3, "N ceildiv 4 is 3"),
        (["floordiv", "N", 4], 2, "N floordiv 4 is 2"),
        (["mod", ["mul", "N", -1], 4], 3, "(N * -1) mod 4 is 3"),
        (["add", ["floordiv", -9, 4], "N"], 6, "(-9 floordiv 4) + N is 6"),
        (["add", ["ceildiv", -9, 4], "N"], 7, "(-9 ceildiv 4) + N is 7"),
    ],
)
def test_computed_size(size, right, message):
    kernel = load(manifest([tensor("y", "index", [size]), tensor("x", "i64", ["N"])]))
    assert kernel.plan(vector(right), vector(9)).variant == 0
    with refused(Status.INVALID_ARGUMENT, f"y has 20 elements, but {message}"):
        kernel.plan(vector(20), vector(9))


@pytest.mark.parametrize(
    ("size", "message"),
    [(["mul", 2**62, 2], "overflows 64 bits"), (["mod", 1, 0], "needs a positive divisor")],
)
def test_size_that_cannot_be_computed(size, message):
    with refused(Status.INVALID_ARGUMENT, message):
        load(manifest([tensor("y", "i64", [size])])).plan(vector(1))


def scalar_kernel(dtype):
    passes_it = variant(params=[{"kind": "scalar", "argument": 0}])
    return load(manifest([{"name": "x", "type": dtype}], passes_it))


@pytest.mark.parametrize("dtype", ["i1", "i8", "i16", "i32", "i64", "index"])
def test_integer_scalars(driver, dtype):
    kernel, width = scalar_kernel(dtype), twm.WIDTHS[dtype]
    low, high = (0, 1) if dtype == "i1" else (-(2 ** (8 * width - 1)), 2 ** (8 * width - 1) - 1)
    for value in low, high:
        kernel.launch(value)
        assert driver.launches()[-1].params == [value.to_bytes(width, "little", signed=True)]
    # The call itself has no room for more than 64 bits.
    for value in [low - 1, high + 1, 1.0] if width < 8 else [1.0]:
        with refused(Status.INVALID_ARGUMENT, "x is "):
            kernel.launch(value)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("dtype", "reference"),
    [
        ("f32", np.float32),
        ("f16", np.float16),
        ("bf16", ml_dtypes.bfloat16),
        ("f8E5M2", ml_dtypes.float8_e5m2),
        ("f8E4M3FN", ml_dtypes.float8_e4m3fn),
    ],
)
def test_real_scalars_round_as_numpy_does(driver, dtype, reference):
    kernel, rng, info = scalar_kernel(dtype), random.Random(0), ml_dtypes.finfo(reference)
    values = [0.0, -0.0, 3, math.inf, -math.inf, float(info.max), 5e-324]
    # Two bits more than the type keeps make a quarter of these ties.
    for _ in range(2000):
        exponent = rng.randint(info.minexp - info.nmant - 3, info.maxexp + 1)
        fraction = rng.randrange(-(8 << info.nmant), 8 << info.nmant) / (8 << info.nmant)
        values.append(math.ldexp(fraction, exponent))
    if dtype != "f32":  # ml_dtypes goes through f32, and would round twice.
        values = [v for v in values if np.float32(v).item() == v]
    expected = []
    for value in values:
        rounded = reference(value)
        if math.isfinite(rounded) or float(rounded) == value:
            kernel.launch(value)
            expected.append(rounded.tobytes())
        else:
            with refused(Status.INVALID_ARGUMENT, f"which {dtype} cannot hold"):
                kernel.launch(value)
    kernel.launch(math.nan)
    *passed, not_a_number = (launch.params[0] for launch in driver.launches())
    assert passed == expected
    assert math.isnan(np.frombuffer(not_a_number, reference)[0])


@pytest.mark.parametrize(
    ("dtype", "reference"), [("f32", np.float32), ("bf16", ml_dtypes.bfloat16)]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_integer_is_rounded_once(driver, dtype, reference, sign):
    kernel = scalar_kernel(dtype)
    for exponent in range(52, 63):
        even, step = 1 << exponent, 1 << (exponent - ml_dtypes.finfo(reference).nmant)
        down, up = even + step // 2, even + 3 * step // 2
        cases = {down: even, down + 1: even + step, up - 1: even + step, up: even + 2 * step}
        for value, rounded in cases.items():
            kernel.launch(sign * value)
            assert driver.launches()[-1].params == [reference(float(sign * rounded)).tobytes()]


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ((A, (8192, 1)), (A + 8192, (8192, 1))),
        ((A, (8192, 2)), (A + 2, (8192, 2))),
        ((A, (8192, 1)), (A + 8192, (1, 8192))),
        ((A, (4096, 1)), (A, (4096, 1))),
        ((A, (0, 0)), (B, (-4096, -1))),
    ],
    ids=["column halves", "interleaved", "transposed half", "same view", "broadcast input"],
)
def test_legal_sharing(driver, x, y):
    kernel = load(manifest([tensor("x", "f16", ["M", "N"]), tensor("y", "f16", ["M", "N"], True)]))
    kernel.launch(*(View(data, "f16", (4096, 4096), strides) for data, strides in (x, y)))
    assert len(driver.launches()) == 1


def test_overlap_agrees_with_enumeration():
    rng, outcomes = random.Random(0), set()
    x_formal, y_formal = tensor("x", "i32", ["A", "B"]), tensor("y", "i8", ["C", "D", "E"], True)
    kernel = load(manifest([x_formal, y_formal]))

    def draw(dtype, rank, reach):
        width = twm.WIDTHS[dtype]
        sizes = [rng.randint(1, 4) for _ in range(rank)]
        strides = [rng.randint(-reach, reach) for _ in range(rank)]
        data = A + width * rng.randint(-reach, reach)
        covered = [
            data + width * int(np.dot(index, strides)) + byte
            for index in itertools.product(*map(range, sizes))
            for byte in range(width)
        ]
        return View(data, dtype, sizes, strides), covered

    for _ in range(5000):
        (x, x_bytes), (y, y_bytes) = draw("i32", 2, 6), draw("i8", 3, 12)
        if len(set(y_bytes)) < len(y_bytes):
            expected = "overlap itself"
        else:
            expected = "overlaps x" if set(x_bytes) & set(y_bytes) else "accepted"
        try:
            kernel.plan(x, y)
            outcome = "accepted"
        except TilewrightError as error:
            outcome = str(error)
        assert expected in outcome, (x, y)
        outcomes.add(expected)
    assert len(outcomes) == 3


def test_strides_too_tangled_to_decide_are_refused():
    """x and y share an element, which only a search of many thousands of steps would find."""
    formals = [tensor("x", "i8", ["A", "B"]), tensor("y", "i8", ["C", "D"], True)]
    kernel = load(manifest(formals))
    x = View(A, "i8", (30_000, 2), (1_000_003, 1))
    y = View(A + 15_000 * (1_000_003 - 1_000_033), "i8", (30_000, 2), (1_000_033, 1))
    with refused(Status.INVALID_ARGUMENT, "too tangled to show that it does not overlap x"):
        kernel.plan(x, y)
    itself = View(A + 2**40, "i8", (1_000_100, 1_000_100), (1_000_003, 1_000_033))
    with refused(Status.INVALID_ARGUMENT, "overlap itself"):
        kernel.plan(x, itself)


def test_long_slices_of_one_buffer_are_shown_to_be_apart():
    formals = [tensor("x", "i8", ["A", "B"]), tensor("y", "i8", ["C", "D"], True)]
    kernel = load(manifest(formals))
    for first, second in [(1, 1), (1, 2), (2, 3), (7, 5)]:
        x = View(A, "i8", (10**6 // first, 64), (128 * first, 1))
        y = View(A + 64, "i8", (10**6 // second, 64), (128 * second, 1))
        assert kernel.plan(x, y).blocks
