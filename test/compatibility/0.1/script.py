"""Usage: script.py cpu|cuda. Runs each kernel in this folder, on NumPy's arrays or PyTorch's."""

import sys
from pathlib import Path

import numpy as np
import tilewright

HERE = Path(__file__).parent
rng = np.random.default_rng(0)


def place(array):
    if sys.argv[1] == "cpu":
        return array.copy()
    import torch

    return torch.from_numpy(array).cuda()


def expect(tensor, wanted, rtol=0):
    got = tensor if isinstance(tensor, np.ndarray) else tensor.cpu().numpy()
    assert got.shape == wanted.shape
    np.testing.assert_allclose(got, wanted, rtol=rtol)


def whole(*shape, dtype="f2"):
    return rng.integers(-3, 4, shape).astype(dtype)


linear, module = tilewright.load(HERE / "linear.mlir"), tilewright.load(HERE / "linear.twm")
assert (linear.name, linear.arguments) == ("linear", ("x", "w", "bias", "y"))
for m, n, k in [(70, 40, 48), (200, 40, 48), (3, 16, 512), (70, 37, 48), (5, 9, 7)]:
    x, w, bias = whole(m, k), whole(n, k), whole(n)
    y = np.maximum(x.astype("f4") @ w.T.astype("f4") + bias, 0)
    expect(module(place(x), place(w), place(bias)), y)
    if n == 40:
        expect(linear(place(x), place(w), bias=place(bias), sm_budget=4), y)
try:
    linear(place(x), place(w), place(whole(n + 1)))
    raise SystemExit("a bias of the wrong size was taken")
except tilewright.ArgumentError as error:
    assert "bias" in str(error)

plain = tilewright.load(HERE / "linear.mlir", HAS_BIAS=False, BN=16, schedule={"stages": 3})
assert plain.parameters["BN"] == "16"
x, w, y = whole(70, 48), whole(40, 48), place(whole(70, 40))
assert plain(place(x), place(w), y) is y
expect(y, np.maximum(x @ w.T, 0))

x = rng.normal(size=(304, 72)).astype("f2")
top = np.abs(x).max(axis=0)
q, absmax = tilewright.load(HERE / "quantize_transpose.mlir")(place(x))
expect(q, np.rint(127 * (x.astype("f4") / top.astype("f4"))).T)
expect(absmax, top)

a, b, sizes = whole(200, 64), whole(3, 40, 64), np.array([130, 0, 70], "i4")
c = tilewright.load(HERE / "grouped_gemm.mlir", T=np.float16)(place(a), place(b), place(sizes))
expect(c, np.concatenate([a[:130] @ b[0].T, a[130:] @ b[2].T]))

x = whole(5, 1500, dtype="f4")
powers = np.exp(x.astype("f8"))
y = tilewright.load(HERE / "softmax.mlir", T="f32", BN=1024)(place(x))
# A sum of 1500 terms may round that many times.
expect(y, powers / powers.sum(axis=1, keepdims=True), rtol=1600 * 2.0**-24)

x, y, z = whole(3, 1000, dtype="f4")
add = tilewright.load((HERE / "add_kernel_with_block_ptr.mlir").read_text())
expect(add(place(x), place(y)), x + y)
total = place(z)
tilewright.load(HERE / "atomic_add_kernel.mlir")(place(x), place(y), total, 900)
expect(total, z + (x + y) * (np.arange(1000) < 900))
print("right")
