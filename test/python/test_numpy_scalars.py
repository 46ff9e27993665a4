"""Wherever Python's bool or int is taken, NumPy's is too."""

import numpy as np
import pytest
import tilewright
import torch as pt
from numpy.testing import assert_array_equal
from tilewright import KERNELS, ops
from tilewright.lang import N, Out, T, cdiv, grid, where
from tilewright.nn import W4A16, W8A16, QuantizedLinear

X = np.arange(1, 9, dtype="f4")
ONE, TWO, EIGHT, GROUP = map(np.int64, (1, 2, 8, 64))


@tilewright.kernel
def gate(x: T[N], on: bool, y: Out[T[N]], *, by=1):
    for n in grid(N):
        y[n] = where(on, x[n] * by, 0)


@pytest.mark.parametrize("on", [np.True_, np.False_])
def test_a_truth_as_an_argument(on):
    assert_array_equal(gate(X, on), X * on)
    assert_array_equal(tilewright.torch_op(gate)(pt.tensor(X), on), X * on)


@pytest.mark.parametrize("on", [np.True_, np.False_])
def test_a_truth_as_a_parameter(on):
    path = KERNELS / "rms_norm.mlir"
    assert tilewright.load(path, HAS_RSTD=on) is tilewright.load(path, HAS_RSTD=bool(on))


def test_the_options_of_a_load_and_a_call():
    text = gate.emit(T="f32")
    kernel = tilewright.load(text, variants=ONE, sizes={"N": (ONE, EIGHT)})
    assert kernel is tilewright.load(text, variants=1, sizes={"N": (1, 8)})
    assert_array_equal(kernel(X, True, sm_budget=TWO, stream=np.uint64(0)), X)


def test_the_settings_of_a_kernel_in_python():
    assert gate.specialize(X, True, BN=GROUP, by=TWO) is gate.specialize(X, True, BN=64, by=2)
    assert_array_equal(gate(X, True, BN=GROUP, by=TWO), 2 * X)


def test_a_signature_and_a_schedule():
    @tilewright.kernel(schedule={"persistent": np.False_, "occupancy": TWO})
    def halve(x: T[N], by: T[TWO], y: Out[T[cdiv(N, TWO)]]):
        for n in grid(cdiv(N, 2)):
            y[n] = x[2 * n] * by[1]

    assert "persistent = false, occupancy = 2" in halve.emit(T="f32")
    assert_array_equal(halve(X, X[:2]), 2 * X[::2])


def test_the_numbers_of_attention():
    q, cache = pt.randn(1, 1, 1, 16).half(), pt.randn(1, 4, 1, 16).half()
    ours = {"cache_seqlens": TWO, "num_splits": TWO, "softcap": np.float32(2), "causal": np.True_}
    plain = {name: value.item() for name, value in ours.items()}
    assert pt.equal(*(ops.flash_attn_with_kvcache(q, cache, cache, **x) for x in (ours, plain)))


def test_a_scheme_and_its_operator():
    assert repr(W8A16(GROUP)) == repr(W8A16(64))
    layer = QuantizedLinear.from_float(pt.nn.Linear(64, 8, False), scheme=W4A16(GROUP, np.True_))
    assert layer.scheme == W4A16(64, zeros=True)
    x, (held, *tables) = pt.randn(2, 64).bfloat16(), layer._quantized()
    assert pt.equal(ops.w4a16_linear(x, held.view(pt.int16), *tables, group_size=GROUP), layer(x))
