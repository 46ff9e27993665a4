"""Unsigned bytes, and the ops that change the length of an axis, against NumPy on ragged sizes."""

import numpy as np
import pytest
import tilewright.lang as tl
from numpy.testing import assert_array_equal
from tilewright import kernel
from tilewright.lang import K, M, N, Out, T, f32, grid, i8, i16, i32, i64, steps, ui8

(U,) = tl.types("U")
RANDOM = np.random.default_rng(2)


def nibbles(packed):
    return np.stack([packed & 15, packed >> 4], -1).reshape(len(packed), -1).astype("i4")


def test_unsigned_bytes_are_not_read_as_signed(run):
    @kernel
    def each(x: T[N], table: i32[256], y: Out[i32[7, N]], z: Out[T[3, N]]):
        for n in grid(N):
            v = x[n]
            y[0, n], y[1, n], y[2, n], y[3, n] = v, v > 127, (v / 2).to(i32), table[v]
            y[4, n], y[5, n], y[6, n] = v.to(i8), v.to(i8).to(ui8), v.min() + table[x[0]]
            z[0, n], z[1, n], z[2, n] = v + 100, (v * 2.0 - 100).to(T), 200

    x, table = np.array([255, 128, 127, 3], "u1"), np.arange(256, dtype="i4") * 3
    (y, z), wide = run(each, x, table), x.astype("i4")
    assert_array_equal(y, [x, x > 127, x // 2, table[x], x.view("i1"), x, [3 + 765] * 4])
    assert_array_equal(z, [x + 100, (wide * 2 - 100).clip(0, 255), [200] * 4])
    assert z.dtype == np.uint8


@kernel
def unpacked(x: U[M, K], y: Out[T[M, N]], sums: Out[f32[M]], *, form, each):
    for m in grid(M):
        total = 0
        for n in steps(N, size=32):
            y[m, n] = v = tl.unpack(x[m, n.scaled(1 / each)], form, T)
            total += (v + 1).sum(1)
        sums[m] = total


@pytest.mark.parametrize("source", ["u1", "i4"])
@pytest.mark.parametrize("form, dtype", [("int4", "i8"), ("uint4", "f16"), ("e2m1", "f32")])
def test_unpack_along_a_loop(run, source, form, dtype):
    packed = RANDOM.integers(0, 256, (5, 36), dtype="u1")
    q, fp4 = nibbles(packed)[:, :69], np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    wanted = {"int4": (q ^ 8) - 8, "uint4": q, "e2m1": np.r_[fp4, -fp4][q]}[form]
    each = 2 * int(source[1])
    y, sums = run(unpacked, packed.view(source), form=form, each=each, T=dtype, N=69)
    assert_array_equal(y, wanted)
    assert_array_equal(sums, (wanted + 1).sum(1))


def test_unpack_scales(run):
    y, _ = run(unpacked, np.array([[0, 127, 130, 255]], "u1"), form="e8m0", each=1, T="f32", N=4)
    assert_array_equal(y, [[2.0**-127, 1, 8, np.nan]])


def test_a_divided_index_repeats_each_element(run):
    @kernel
    def repeat(x: i32[M, K], y: Out[i32[M, 4 * K]]):
        for m, k in grid(M, 4 * K):
            y[m, k] = x[m, k // 4] - x[0, k // 2]

    x = RANDOM.integers(0, 99, (3, 70), dtype="i4")
    assert_array_equal(run(repeat, x), x.repeat(4, 1) - np.r_[x[0].repeat(2), [0] * 140])
    assert "gather" not in repeat.emit()


def test_scaled_axes_keep_padding_out(run):
    @kernel
    def pairs(x: i16[M, N], stop: int, y: Out[i32[3, M, N]], z: Out[i16[M, 3 * N]]):
        for m, n in grid(M, steps(stop, size=16)):
            v, half = x[m, n], n.scaled(1 / 2)
            if m.start >= 0:
                z[m, n.scaled(3)] = tl.interleave(v, -v, v[:, :] + 1)
            y[0, m, half], y[1, m, half] = v[:, 1::2] + v[:, ::2], tl.bitcast(v, i32)
            y[2, m, n] = tl.interleave(v[:, 1::2], v[:, ::2])

    x = RANDOM.integers(1, 99, (3, 50), dtype="i2")
    seen = np.where(np.arange(50) < 37, x, 0)
    wanted = np.zeros((3, 3, 50), "i4")
    wanted[0, :, :25], wanted[1, :, :25] = seen[:, ::2] + seen[:, 1::2], seen.view("i4")
    wanted[2, :, :37] = seen.reshape(3, 25, 2)[..., ::-1].reshape(3, 50)[:, :37]
    y, z = run(pairs, x, 37)
    assert_array_equal(y, wanted)
    assert_array_equal(z, np.stack([seen, -seen, seen + (seen > 0)], -1).reshape(3, 150))


@kernel
def rearrange(
    x: i32[M, 2 * N], y: Out[i32[3, M, 2 * N]], z: Out[i64[M, N]], raw: Out[i8[M, 8 * N]]
):
    for m in grid(M):
        row = x[m, :] + 1
        y[0, m, :] = tl.concat((-row[:, N:], row[:, :N]))
        y[1, m, :] = tl.interleave(row[:, 1::2], row[:, ::2])
        y[2, m, :] = tl.concat((row[:, -1:], row[:, 1:], x[m, :])).sum(1)
        z[m, :], raw[m, :] = tl.bitcast(row, i64), tl.bitcast(row, i8)


@pytest.mark.parametrize("half", [3, 20, 48, 64])
def test_whole_axes(run, half):
    x = RANDOM.integers(-999, 999, (5, 2 * half), dtype="i4")
    (y, z, raw), row = run(rearrange, x, N=half), x + 1
    assert_array_equal(y[0], np.c_[-row[:, half:], row[:, :half]])
    assert_array_equal(y[1], row.reshape(5, half, 2)[..., ::-1].reshape(x.shape))
    assert_array_equal(y[2].T, [row[:, -1] + row[:, 1:].sum(1) + x.sum(1)] * 2 * half)
    assert_array_equal(z, row.view("i8"))
    assert_array_equal(raw, row.view("i1"))


@pytest.mark.parametrize("half", [20, 48])
def test_whole_axes_on_the_gpus_threads(tool, half):
    file = tool.write("rearrange.mlir", rearrange.emit(N=half))
    assert "no race" in tool.ok("check", file, "--random", "M=20", "--runs", "1")


def test_parts_along_the_first_axis_and_casts_of_one_width(run, normal):
    @kernel
    def turn(x: T[7, N], y: Out[T[7, N]], bits: Out[i32[3]]):
        for n in grid(N):
            y[:, n] = tl.concat((x[:, n][2:], x[:, n][:2]), 0)
            if n.start == 0:
                bits[:] = tl.bitcast(x[:, 0][1::2], i32)

    x = normal(7, 40)
    y, bits = run(turn, x)
    assert_array_equal(y, np.roll(x, -2, 0))
    assert_array_equal(bits, x[1::2, 0].copy().view("i4"))
