"""Sorts, scans and reductions with the author's function, and assertions, on ragged sizes."""

import numpy as np
import pytest
import tilewright.lang as tl
from numpy.testing import assert_allclose, assert_array_equal
from tilewright import RunError, kernel
from tilewright.lang import M, N, Out, T, f32, grid, i1, i32, i64, steps


def merge_moments(count0, mean0, squares0, count1, mean1, squares1):
    count, gap = count0 + count1, mean1 - mean0
    share = count1 / count
    return count, mean0 + gap * share, squares0 + squares1 + gap * gap * count0 * share


def test_a_reduction_leaves_padding_out(run, normal):
    @kernel
    def variance(x: T[M, N], y: Out[f32[M]]):
        for m in grid(M):
            count, _, squares = tl.reduce((1.0, x[m, :], 0.0), 1, merge_moments)
            y[m] = squares / count

    x = normal(21, 77) + 100
    assert_allclose(run(variance, x), x.astype("f8").var(1), rtol=1e-4)


def later_if_as_large(value0, place0, value1, place1):
    if value1 >= value0:
        return value1, place1
    return value0, place0


def test_a_function_may_branch(run, normal):
    @kernel
    def last_argmax(x: T[M, N], y: Out[i32[N]]):
        for n in grid(N):
            y[n] = tl.reduce((x[:, n], tl.arange(M)[:, None]), 0, later_if_as_large)[1]

    x = -abs(normal(19, 45)).round() - 1
    assert_array_equal(run(last_argmax, x), 18 - x[::-1].argmax(0))


def compose(decay0, h0, decay1, h1):
    return decay0 * decay1, decay1 * h0 + h1


def test_a_scan_carries_a_recurrence_from_tile_to_tile(run, normal):
    @kernel
    def recur(decay: T[M, N], x: T[M, N], y: Out[T[M, N]]):
        for m in grid(M):
            state = tl.zeros(m)
            for n in steps(N, size=32):
                kept, h = tl.scan((decay[m, n], x[m, n]), n, compose)
                y[m, n] = h + kept * state[:, None]
                kept, h = tl.reduce((decay[m, n], x[m, n]), n, combine=compose)
                state = h + kept * state

    decay, x = np.cos(normal(5, 75)), normal(5, 75)
    wanted = x.astype("f8")
    for i in range(1, 75):
        wanted[:, i] += decay[:, i] * wanted[:, i - 1]
    assert_allclose(run(recur, decay, x), wanted, atol=1e-5)


def test_the_library_and_python_have_functions_that_serve(run, normal):
    @kernel
    def running(x: T[N], high: Out[T[N]], low: Out[T[N]]):
        high[:] = tl.scan(x[:], 0, tl.maximum)
        low[:] = tl.scan(x[:], 0, min)

    high, low = run(running, x := normal(50))
    assert_array_equal(high, np.maximum.accumulate(x))
    assert_array_equal(low, np.minimum.accumulate(x))


def agree(a, b):
    return ~(a ^ b)


def add(a, b):
    return a + b


def test_truths_stay_truths_unless_they_are_counted(run):
    @kernel
    def flags(x: i1[N], even: Out[i1[N]], unseen: Out[i1[N]], count: Out[i32[N]]):
        even[:] = tl.scan(x[:], 0, agree)
        unseen[:] = ~tl.scan(x[:], 0, tl.maximum)
        count[:] = tl.scan(x[:], 0, add)

    even, unseen, count = run(flags, np.array([0, 0, 1, 0, 1], bool))
    assert_array_equal(even, [0, 1, 1, 0, 0])
    assert_array_equal(unseen, [1, 1, 0, 0, 0])
    assert_array_equal(count, [0, 0, 1, 1, 2])


def test_truths_in_order_are_truths(run):
    @kernel
    def negated(x: i1[N], ordered: Out[i1[N]], top: Out[i1[3]]):
        ordered[:] = ~x[:].sort()[0]
        top[:] = ~x[:].topk(3)[0]

    ordered, top = run(negated, np.array([0, 0, 1, 0, 1], bool))
    assert_array_equal(ordered, [1, 1, 1, 0, 0])
    assert_array_equal(top, [0, 0, 1])


def add_in_64_bits(a, b):
    return a.to(i64) + b


def test_integers_widen_to_what_the_function_returns(run):
    @kernel
    def total(x: i32[M, N], y: Out[i64[M]]):
        for m in grid(M):
            y[m] = tl.reduce(x[m, :], 1, add_in_64_bits)

    assert_array_equal(run(total, np.full((2, 5), 2**30, "i4")), 5 * 2**30)


@pytest.mark.parametrize("dtype", ["f2", "i4"])
@pytest.mark.parametrize("descending", [False, True])
def test_a_sort_leaves_padding_last(run, normal, dtype, descending):
    @kernel
    def ordered(x: T[M, N], y: Out[T[M, N]], places: Out[i32[M, N]], *, descending):
        for m in grid(M):
            y[m, :], places[m, :] = x[m, :].sort(descending=descending)

    x = (3 * normal(5, 27)).round().astype(dtype)
    x[0, 3:6] = (np.inf, -np.inf, np.inf) if dtype == "f2" else (2**31 - 1, -(2**31), 0)
    y, places = run(ordered, x, descending=descending)
    wanted = np.argsort(x.astype("f8") * (-1 if descending else 1), 1, kind="stable")
    assert_array_equal(places, wanted)
    assert_array_equal(y, np.take_along_axis(x, wanted, 1))


@kernel
def logarithm(x: T[M, N], y: Out[T[M, N]]):
    for m, n in grid(M, N):
        assert x[m, n] > 0, "x must be positive"
        y[m, n] = tl.log2(x[m, n])


def test_padding_fails_no_assertion(run):
    assert_array_equal(run(logarithm, np.ones((5, 27), "f4")), 0)


def test_an_assertion_quotes_its_line():
    x = np.ones((5, 27), "f4")
    x[4, 26] = 0
    with pytest.raises(RunError, match=r"x must be positive.*\n *assert x\[m, n\] > 0"):
        logarithm(x)


def test_a_fast_tanh_has_eleven_bits(run):
    @kernel
    def squash(x: T[N], y: Out[T[N]]):
        for n in grid(N):
            y[n] = tl.tanh(x[n], fast=True)

    x = np.linspace(-9, 9, 1001, dtype="f4")
    assert_allclose(run(squash, x), np.tanh(x.astype("f8")), rtol=2**-11)
    assert "math.tanh" in (text := squash.emit(T="f32")) and "{fast = true}" in text
