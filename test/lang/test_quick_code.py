"""The rules that make the emitted code quick, and the results that they must leave alone."""

import re
import subprocess

import attentions
import linears
import numpy as np
import pytest
import tilewright
from locations import TILEWRIGHT
from numpy.testing import assert_allclose, assert_array_equal
from tilewright import kernel
from tilewright.lang import K, M, N, Out, T, f32, grid, i8, i32, steps


def explain(text):
    said = tilewright.load(text, variants=1, target="sm_90a").explain()
    return said.partition("variant 1")[0]


def test_attention_masks_its_scores_once_and_its_weights_never():
    text = attentions.attention.emit(T="bf16", D=64)
    assert text.count("arith.select") == 1
    assert "schedule {swizzle = 1}" in text and "#BM = #tile.any_of<192," in text


@pytest.mark.parametrize(
    "weights, masks",
    [
        ("exp(v - top)", 1),
        ("exp2(v * (N**-0.5 * 3) - top)", 1),
        ("exp((v - top) * (1 / sqrt(N)), fast=True)", 1),
        ("exp(v + -top)", 1),
        ("exp(v - v.max(1))", 2),
        ("exp(v - low[m])", 2),
        ("exp(v - maximum(low[m], -1e39))", 2),
        ("exp(v * -1 - top)", 2),
        ("exp(v * 0 - top)", 2),
        ("exp(v * 1e-30 * 1e-30 - top)", 1),
        ("exp(v * (N * 1e-30 * 1e-30) - top)", 2),
        ("exp(v * by - top)", 2),
        ("exp(v - top) + 1", 2),
        ("exp(v - maximum(1 / (v * v), 0))", 2),
        ("where(v > -9, 1, exp(v - top + low[m] * 0))", 2),
    ],
)
def test_padding_weighs_nothing(define, run, weights, masks):
    f = define(f"""
        @kernel
        def f(x: f32[M, N], low: f32[M], by: float, y: Out[f32[M]]):
            for m in grid(M):
                top, total = -99, 0
                for n in steps(N, size=8):
                    v = x[m, n]
                    top = maximum(top, v.max(1))
                    total += ({weights}).sum(1)
                y[m] = total
    """).f
    x = np.array([[1, 2, 3], [1, 2, 3], [1, np.nan, 3], [1, np.inf, -np.inf], [-np.inf] * 3], "f4")
    low = np.array([0, -np.inf, 0, 0, 0], "f4")
    formula = weights.replace(", fast=True", "").replace("max(1)", "max(1)[:, None]")
    names = {"v": x, "top": x.max(1).clip(-99)[:, None], "low": low[:, None], "m": ...}
    with np.errstate(all="ignore"):
        names |= {"by": -2, "N": np.float32(3)}
        wanted = eval(formula.replace("-1e39", "-inf"), vars(np) | names).sum(1)
    assert_allclose(run(f, x, low, -2.0), wanted, rtol=1e-5)
    assert f.emit().count("= scf.if") == masks


@pytest.mark.parametrize(
    "formula, is_narrow",
    [
        ("a * b + a", True),
        ("(a * b - 3).T.T", True),
        ("((q & 15) - 8) * a + b", True),
        ("(q >> 4).to(T) * a", True),
        ("(a - b) * a", False),
        ("a * 0.1", False),
        ("a * 2049", False),
        ("(q * 33) * a", False),
        ("((q & 7) + (2**31 - 4)) * a", False),
    ],
)
def test_arithmetic_is_narrow_only_where_that_rounds_the_same(
    define, run, normal, formula, is_narrow
):
    f = define(f"""
        @kernel
        def f(x: T[2, M, N], codes: i8[M, N], y: Out[T[M, N]]):
            for m, n in grid(M, N):
                a, b, q = x[0, m, n], x[1, m, n], codes[m, n]
                y[m, n] = {formula}
    """).f
    x, q = normal(2, 8, 32, dtype="f2"), np.arange(-128, 128, dtype="i1").reshape(8, 32)
    names = {"a": x[0].astype("f4"), "b": x[1].astype("f4"), "q": q.astype("i4")}
    with np.errstate(over="ignore"):
        text = formula.replace(".to(T)", "")
        assert_array_equal(run(f, x, q), eval(text, names).astype("f4").astype("f2"))
    assert ("f32_m_n" not in f.emit(T="f16")) == is_narrow


@pytest.mark.parametrize("parameters", [{}, {"K": 4096}, {"K": 4000}])
def test_weights_are_unpacked_in_registers(parameters):
    text = linears.w4a16.emit(T="bf16", **parameters)
    assert "f32_n_k" not in text and "#BN = #tile.any_of<128, 64>" in text
    assert "slow:" not in explain(text)
    assert ("#K = " in text) == bool(parameters)


def test_a_zero_point_costs_no_second_subtraction(tmp_path):
    (path := tmp_path / "k.mlir").write_text(linears.w4a16.emit(T="bf16", K=4096))
    words = "compile", path, "--target=sm_90a", "--variants=1", "--emit=ptx", "-o", "-"
    ptx = subprocess.check_output([TILEWRIGHT, *words], text=True)
    assert len(re.findall(r"(add|sub)\.rn\.bf16x2", ptx)) == ptx.count("fma.rn.bf16x2") > 0


def test_a_computed_operand_has_zeros_past_its_depth(run):
    @kernel
    def inverse(x: T[M, K], w: i8[N, K], y: Out[f32[M, N]]):
        for m, n in grid(M, N):
            acc = 0
            for k in steps(K):
                acc += x[m, k] @ (1 / w[n, k]).to(T).T
            y[m, n] = acc

    for depth in (128, 70, 0, 128, 192):
        x, w = np.ones((3, depth), "f2"), np.full((5, depth), 2, "i1")
        assert_array_equal(run(inverse, x, w), np.full((3, 5), depth / 2))
    general = tilewright.load(inverse.emit(T="f16"))
    assert (run(general, x[:, :70].copy(), w[:, :70].copy()) == 35).all()


def test_rows_by_index_move_whole():
    text = linears.moe_down.emit(T="bf16")
    assert "move whole" in explain(text)
    assert max(map(int, re.findall(r"\d+", re.search("#BN = .*", text)[0]))) == 128


def test_uneven_points_start_with_the_longest():
    said = explain(attentions.attention.emit(T="bf16", D=128, causal=True))
    assert "dynamic=true" in said and "swizzle=1024" in said and "store o: TMA" in said
    mine = kernel(schedule={"persistent": False, "swizzle": 2})(attentions.attention.__wrapped__)
    assert "{swizzle = 2, persistent = false}" in mine.emit(T="bf16", D=128, causal=True)


@pytest.mark.parametrize("at", [-(2**63), -(2**32) + 5, 5, 37, 2**32 + 5, 2**63 - 1])
def test_positions_are_compared_in_32_bits(run, at):
    @kernel
    def marks(at: int, y: Out[i32[4, M, N]]):
        for m, n in grid(steps(M, size=8), steps(N, size=16)):
            y[0, m, n], y[1, m, n], y[2, m, n] = n == at, at < n, m[:, None] + 3 >= n
            y[3, m, n] = m[:, None] + at // 2 < n - 2

    m, n = np.mgrid[:20, :40]
    wanted = [n == at, at < n, m + 3 >= n, m + at // 2 < n - 2]
    run(marks, at, y := np.zeros((4, 20, 40), "i4"))
    assert_array_equal(y, wanted)
    assert "!index_" not in marks.emit()
