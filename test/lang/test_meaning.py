"""Python's statements and operators mean in a kernel what they do in Python and NumPy."""

import math
from typing import NamedTuple

import numpy as np
import pytest
import tilewright.lang as tl
from numpy.testing import assert_allclose, assert_array_equal
from tilewright import kernel
from tilewright.lang import InOut, K, M, N, Out, T, bf16, f16, f32, grid, i8, i32, i64, steps

(U,) = tl.types("U")

# Each of these runs as plain Python too.


def collatz(a, b):
    n, count = abs(a) + 1, 0
    while n != 1 and count < 50:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        count += 1
    return count


def ranges(a, b):
    total = 0
    for i in range(a, b):
        total += i
    for i in range(b, a, -3):
        total = total * 2 - i
    for i in range(0, a, b or 1):
        total += i * i
    return total


def early_returns(a, b):
    if a < 0:
        if b < 0:
            return 1
        a = -a
    elif not a:
        return b
    return a * 10 + (2 if -1 < b <= 3 else 5)


def skipping(a, b):
    total = 0
    for i in range(6):
        if i == a or i % 2 == b:
            continue
        for j in (1, 2, 3):
            if j == b:
                continue
            total += i * j
    return total


def swapping(a, b):
    pair = (a, (b, 1))
    for _ in range(5):
        x, (y, z) = pair
        pair = (y, (x + y, -z)) if x > y else (y + z, pair[1])
    return pair[0] * pair[1][1] + max(a, b, 2) - min(a, b)


def division(a, b):
    return (a // b * 100 + a % b if b else a**3) + (a >> 1 ^ ~b) + (a and b)


def growing_types(a, b):
    x = y = z = 0
    for _ in range(4):
        x, y, z = y, z, z + a / 4
    return int(x * 4) + bool(b) + int(float(b) * 1.5)


@pytest.mark.parametrize(
    "function", [collatz, ranges, early_returns, skipping, swapping, division, growing_types]
)
def test_scalar_code_does_what_python_does(run, function):
    @kernel
    def table(a: i64[M], b: i64[N], y: Out[i64[M, N]]):
        for m, n in grid(range(M), range(N)):
            y[m, n] = function(a[m], b[n])

    values = np.arange(-6, 8)
    wanted = [[function(int(a), int(b)) for b in values] for a in values]
    assert_array_equal(run(table, values, values), wanted)


def test_a_grid_takes_any_range(run):
    @kernel
    def marks(like: i32[N], first: int, y: Out[i32[2, N]]):
        for row, n in grid(range(1, -1, -1), range(first, N, 3)):
            y[row, n] = n + row

    wanted = np.zeros((2, 20), "i4")
    wanted[:, 4::3] = np.arange(4, 20, 3) + np.c_[0:2]
    assert_array_equal(run(marks, wanted[0], 4), wanted)


def test_a_grid_of_tiles_may_start_late_and_end_early(run):
    @kernel
    def window(y: InOut[f32[N]], first: int, last: int):
        for n in grid(steps(first, last, size=16)):
            y[n] += n

    y = np.ones(100, "f4")
    run(window, y, 7, 50)
    assert_array_equal(y, 1 + np.arange(100) * ((np.arange(100) >= 7) & (np.arange(100) < 50)))


def test_narrow_types_are_widened_for_arithmetic(run):
    @kernel
    def squares(x: T[N], y: Out[U[N]]):
        for n in grid(N):
            y[n] = x[n] * x[n] + (x[n] > 0) + (x[n] > 1)

    assert run(squares, np.array([300], "f2"), U="f32") == 90002
    assert run(squares, np.array([-128], "i1"), U=np.int16) == 16384
    assert run(squares, np.array([2**31], "i8"), U=i64) == 2**62 + 2


def test_literals(run):
    @kernel
    def literals(x: i32[N], y: Out[f32[6]], z: Out[i64[N]]):
        y[0], y[1], y[2], y[3], y[-2], y[-1] = 1e-6, -tl.inf, math.nan, 1e39, -0.0, math.sqrt(2)
        z[:] = x[:] + 2**40

    y, z = run(literals, np.array([5], "i4"))
    assert_array_equal(y, np.array([1e-6, -np.inf, np.nan, np.inf, 0, 2**0.5], "f4"))
    assert np.signbit(y[4]) and z == 2**40 + 5


def test_an_integer_of_any_size_may_meet_a_float(run):
    @kernel
    def huge(x: f32[N], bits: i64[N], y: Out[f32[8, N]]):
        for n in grid(N):
            v = x[n]
            y[0, n], y[1, n], y[2, n] = v / 2**64, bits[n] / 2**64, 10**20 * v + 2**70
            y[3, n], y[4, n] = tl.where(v < 2**63, -(2**64), v), min(v, 2**64)
            y[5, n], y[6, n], y[7, n] = v if N < 2 else 2**64, 2**64, (v * 2**64).to(bf16)

    x, bits = np.array([3, 2**-70, 2**-8], "f4"), np.array([2**62, -(2**63), 5])
    big = np.full(3, 2.0**64)
    wanted = [x / big, bits / big, 1e20 * x + 2.0**70, -big, x, big, big, x * big]
    assert_allclose(run(huge, x, bits), wanted, rtol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "exp",
        "exp2",
        "expm1",
        "log",
        "log2",
        "log1p",
        "sqrt",
        "tanh",
        "sin",
        "cos",
        "floor",
        "ceil",
        "trunc",
        "rint",
    ],
)
def test_functions_have_numpys_meaning(run, name):
    function = getattr(tl, name)

    @kernel
    def each(x: f32[N], y: Out[f32[N]]):
        for n in grid(N):
            y[n] = function(x[n])

    x = np.arange(0.25, 9, 0.25, dtype="f4")
    assert_allclose(run(each, x), getattr(np, name)(x.astype("f8")), rtol=2e-6)


def test_the_functions_of_math(run):
    @kernel
    def each(x: f32[N], big: i64[N], y: Out[f32[3, N]], z: Out[i64[4, N]]):
        for n in grid(N):
            v = x[n]
            y[0, n], y[1, n], y[2, n] = math.exp2(v), math.expm1(v), math.log1p(abs(v))
            z[0, n], z[1, n], z[2, n] = math.floor(v), math.ceil(v), math.trunc(v)
            z[3, n] = math.floor(big[n])

    x, big = np.array([-2.5, -1, 0.25, 3.75], "f4"), 2**53 + np.arange(4)
    y, z = run(each, x, big)
    assert_allclose(y, [np.exp2(x), np.expm1(x), np.log1p(abs(x))], rtol=2e-6)
    assert z.tolist() == [[-3, -1, 0, 3], [-2, -1, 1, 4], [-2, -1, 0, 3], big.tolist()]


def test_other_functions(run):
    @kernel
    def each(x: f32[N], y: Out[f32[6, N]]):
        for n in grid(N):
            v = x[n]
            y[0, n], y[1, n], y[2, n] = tl.sigmoid(-v), tl.clamp(v, 1, 2), tl.rsqrt(v)
            y[3, n], y[4, n], y[5, n] = v**-1.5, tl.erf(v), tl.cdiv(n - 9, 4)

    x = np.arange(0.25, 9, 0.25)
    erf, ups = [*map(math.erf, x)], np.ceil((np.arange(len(x)) - 9) / 4)
    wanted = [1 / (1 + np.exp(x)), x.clip(1, 2), x**-0.5, x**-1.5, erf, ups]
    assert_allclose(run(each, x.astype("f4")), wanted, rtol=2e-6)


def test_a_vector_finds_its_own_axis(run, normal):
    @kernel
    def outer(x: f32[M, N], u: f32[M], v: f32[N], y: Out[f32[M, N]], z: Out[f32[N, M]]):
        for m, n in grid(M, N):
            y[m, n] = x[m, n] * u[m] - v[n]
            z[n, m] = (u[m][:, None] - v[n][None, :]).T

    x, u, v = normal(70, 70), normal(70), normal(70)
    y, z = run(outer, x, u, v)
    assert_allclose(y, x * u[:, None] - v, atol=1e-6)
    assert_array_equal(z, u - v[:, None])


def test_a_square_tile_follows_numpy(run, normal):
    @kernel
    def square(x: f32[N, N], v: f32[N], y: Out[f32[N, N]], z: Out[f32[3]]):
        a = x[:, :] + v[:][None, :]
        y[:, :] = a + v[:][:, None]
        z[0], z[1], z[2] = (a - 50).max(), a.mean(), x[tl.arange(N), tl.arange(N)].sum()

    x, v = normal(21, 21), normal(21)
    y, z = run(square, x, v)
    assert_array_equal(y, x + v + v[:, None])
    assert_allclose(z, [(x + v - 50).max(), (x + v).mean(), x.trace()], rtol=1e-5)


def test_a_column_and_a_vector_make_a_square(run):
    @kernel
    def lower(x: i32[N, N], y: Out[i32[3, N, N]], window: Out[i32[3, 3]]):
        i, near = tl.arange(N), tl.arange(1, 4)
        y[0, :, :] = tl.where(i[:, None] >= i, x[:, :], 0)
        y[1, :, :] = x[i[None, :], i[:, None]]
        y[2, :, :] = x[i[:, None], i] - x[:, 0:1]
        window[:, :] = x[near[:, None], near + 1]

    x = np.arange(1, 26, dtype="i4").reshape(5, 5)
    y, window = run(lower, x)
    assert_array_equal(y, [np.tril(x), x.T, x - x[:, 0:1]])
    assert_array_equal(window, x[1:4, 2:5])
    # Only the turned tile and the column are gathered.
    assert lower.emit(N=5).count("tile.gather") == 2


@pytest.mark.parametrize("width", [576, 1152, 1000])
def test_a_constant_width_has_no_more_in_it(run, width):
    @kernel
    def mark(x: f32[M, N], y: Out[f32[M, N]]):
        for m in grid(M):
            y[m, :width] = x[m, :width].max(1) + (x[m, :width] + 2).sum(1)

    y = run(mark, np.full((3, 1300), -1, "f4"))
    assert (y[:, :width] == width - 1).all() and not y[:, width:].any()


def test_truths_stay_truths(run):
    @kernel
    def outside(x: i32[N], y: Out[i32[4, N]]):
        p, q = x[:] > 7, x[:] < 25
        y[0, :], y[1, :], y[2, :], y[3, :] = ~(p * q), ~tl.maximum(p, ~q), ~p.max(), ~abs(p)

    assert_array_equal(
        run(outside, np.array([1, 9, 30], "i4")).T, [[1, 1, 0, 1], [0] * 4, [1, 0, 0, 0]]
    )


def test_integers_keep_their_bits(run):
    @kernel
    def wide(x: i32[N], y: Out[i64[4, N]]):
        for _ in grid(range(1)):
            n, total, power = tl.arange(N), 0, 1
            for _ in range(12):
                total += x[n] * power
                power *= 10
            y[0, n] = (n * 6364136223846793005 + 1442695040888963407) % 1000
            y[1, n], y[2, n] = x[n] + tl.where(x[n] > 0, 2**40, 0), total
            y[3, n] = (x[n] * 2**30).sum()

    x, n = np.ones(6, "i4"), np.arange(6)
    hashes = (n * 6364136223846793005 + 1442695040888963407) % 1000
    assert_array_equal(run(wide, x), [hashes, [2**40 + 1] * 6, [111111111111] * 6, [6 * 2**30] * 6])


def test_slices(run):
    @kernel
    def pairs(x: i32[M, 2 * N], y: Out[i32[M, 2 * N]], ends: Out[i32[M, 3]]):
        for m in grid(M):
            y[m, ::2], y[m, 1::2] = x[m, 1::2], x[m, ::2]
            ends[m, :2], ends[m, 2] = x[m, -2:], x[m, -1]

    x = np.arange(70, dtype="i4").reshape(5, 14)
    y, ends = run(pairs, x, N=7)
    assert_array_equal(y, x.reshape(5, 7, 2)[..., ::-1].reshape(5, 14))
    assert_array_equal(ends, x[:, [-2, -1, -1]])


def test_outside_a_tensor_are_zeros_that_count(run):
    @kernel
    def differences(x: f32[N], y: Out[f32[N]], least: Out[f32[1]]):
        for n in grid(N):
            y[n] = x[n] - x[n - 1]
            tl.atomic_min(least, 0, (x[n + 1] - 1).min())

    y, least = run(differences, np.full(50, 3, "f4"))
    assert_array_equal(y, [3] + [0] * 49)
    assert least == -1


def test_extremes_and_tests_leave_padding_out(run, normal):
    @kernel
    def survey(x: T[M, N], y: Out[i32[5, M]]):
        for m in grid(M):
            row, best, top = x[m, :], 0, -tl.inf
            for n in steps(N, size=16):
                part = x[m, n]
                best = tl.where(part.max(n) > top, part.argmax(n), best)
                top = tl.maximum(top, part.max(n))
            y[0, m], y[1, m], y[2, m] = row.argmax(1), (-row).argmin(1), best
            y[3, m], y[4, m] = (row < 0).all(1), (row == 0).any(1)

    x = -1 - abs(normal(9, 37))
    first = x.argmax(1)
    assert_array_equal(run(survey, x), [first, first, first, [1] * 9, [0] * 9])


def test_running_sums(run):
    @kernel
    def running(x: i8[M, N], y: Out[i64[2, M, N]]):
        for m in grid(M):
            y[0, m, :], before = (x[m, :] + 1).cumsum(1), 0
            for n in steps(N, size=16):
                y[1, m, n] = before + (x[m, n] + 1).cumsum(n)
                before += (x[m, n] + 1).sum(n)

    x = np.random.default_rng(0).integers(-128, 127, (9, 37), dtype="i1")
    assert_array_equal(run(running, x), [(x + 1).cumsum(1)] * 2)


def test_a_dot_over_part_of_an_axis_sees_nothing_past_it(run, normal):
    @kernel
    def part(a: T[M, K], b: T[K, N], depth: int, c: Out[f32[M, N]]):
        for m, n in grid(M, N):
            acc = tl.zeros(m, n)
            for k in steps(depth):
                acc = a[m, k] @ b[k, n] + acc
            c[m, n] = acc

    a, b = normal(70, 100, dtype="f2"), normal(100, 70, dtype="f2")
    a[:, 75:], b[75:] = np.nan, np.inf
    assert_allclose(run(part, a, b, 75), a[:, :75].astype("f8") @ b[:75], atol=1e-4)


def test_an_integer_dot_is_exact(run):
    @kernel
    def product(a: T[M, K], b: T[K, N].column_major, c: Out[i32[M, N]]):
        for m, n in grid(M, N):
            acc = 0
            for k in steps(K):
                acc += a[m, k] @ b[k, n]
            c[m, n] = acc

    a, b = np.random.default_rng(0).integers(-128, 128, (2, 150, 150), dtype="i1")
    assert_array_equal(run(product, a, b), a.astype("i4") @ b)
    assert "!i32_m_n" in product.emit(T=i8) and "index_m_n" not in product.emit(T=i8)


def test_a_histogram_counts_no_padding(run):
    @kernel
    def histogram(x: i8[N], counts: Out[i32[8]]):
        for n in grid(N):
            tl.atomic_add(counts, x[n], 1)

    x = np.random.default_rng(0).integers(0, 8, 1500, dtype="i1")
    assert_array_equal(run(histogram, x), np.bincount(x))


class Options(NamedTuple):
    factors: tuple
    mode: str


def twice(x, plus=1):
    return 2 * x + plus


def test_constants_choose_the_code(run):
    @kernel
    def tail(x: T[N], y: Out[T[N]], bias: T[N] | None = None, by: float = 2, *, act=None, how=None):
        for n in grid(N):
            v = x[n] * by if bias is None else x[n] + bias[n]
            for factor in how.factors if how and how.mode in ("a", "b") else ():
                v *= factor
            if x.dtype in (f16, bf16) and T is f16:
                v = -v
            y[n] = v if act is None else act(v)

    x = np.arange(5, dtype="f4")
    assert_array_equal(run(tail, x), 2 * x)
    assert_array_equal(run(tail, x, None, x + 1), 2 * x + 1)
    assert_array_equal(run(tail, x, None, None, 3), 3 * x)
    assert_array_equal(run(tail, x, act=twice), 4 * x + 1)
    assert_array_equal(run(tail, x, how=Options((2, 5), "b")), 20 * x)
    assert_array_equal(run(tail, x.astype("f2")), -2 * x)
    # The code is for one type now, so no `-D` may change that.
    assert "!T " not in tail.emit(T="f16")


def test_print_keeps_its_text(capsys):
    @kernel
    def say(x: i32[N]):
        print('é "%1" !T \\ //>\n', N, x[0])

    say(np.array([7, 8], "i4"))
    assert capsys.readouterr().out == 'é "%1" !T \\ //>\n 2 7\n'


def test_a_size_may_be_negated(run):
    @kernel
    def rest(x: f32[N], y: Out[f32[-N + 8]], z: Out[f32[N * np.int64(2) - np.int64(1)]]):
        y[0], z[0] = x[0], x[1]

    y, z = run(rest, np.array([1, 2, 3], "f4"))
    assert y.tolist() == [1, 0, 0, 0, 0] and z.tolist() == [2, 0, 0, 0, 0]
