"""Usage: script.py cpu|cuda. Runs the kernels in this folder, some in Python, and some operators."""

import sys
from pathlib import Path

import tilewright
import tilewright.lang as tl
import torch
from tilewright import kernel, ops, torch_op
from tilewright.lang import K, M, N, Out, T, f32, grid, i32, steps
from torch.testing import assert_close

HERE = Path(__file__).parent
torch.set_default_device(sys.argv[1])
torch.manual_seed(0)


def whole(*shape, dtype=torch.float32):
    return torch.randint(-3, 4, shape).to(dtype)


w = torch.randint(256, (37, 150), dtype=torch.uint8)
nibbles = torch.stack([w & 15, w >> 4], -1).flatten(1).float()
for widen in (
    tilewright.load(HERE / "tables.mlir", "widen", sizes={"M": (1, 64)}),
    tilewright.load(HERE / "widen.twm"),
):
    y = torch.empty(37, 300)
    widen(w, y)
    assert torch.equal(y, nibbles - 8)

table, sums = whole(9, 200), torch.zeros(4, 200)
sources, targets = (torch.randint(count, (21,), dtype=torch.int32) for count in (9, 4))
tilewright.load(HERE / "tables.mlir", "move")(table, sources, targets, sums)
assert torch.equal(sums, torch.zeros(4, 200).index_add(0, targets, table[sources] - 8))


@kernel
def linear(x: T[M, K], w: T[N, K], bias: T[N], y: Out[T[M, N]], *, relu=False):
    for m, n in grid(M, N):
        acc = 0
        for k in steps(K):
            acc += x[m, k] @ w[n, k].T
        y[m, n] = tl.maximum(acc + bias[n], 0) if relu else acc + bias[n]


@kernel
def best(x: T[M, N], top: Out[f32[M]], place: Out[i32[M]]):
    for m in grid(M):
        row = x[m, :]
        top[m], place[m] = row.max(1), row.argmax(1)


@kernel
def square(x: f32[N], y: Out[f32[N]]):
    for n in grid(N):
        y[n] = x[n] * x[n]


@kernel
def square_backward(x: f32[N], grad_y: f32[N], grad_x: Out[f32[N]]):
    for n in grid(N):
        grad_x[n] = 2 * x[n] * grad_y[n]


x, w, bias = (whole(*shape, dtype=torch.half) for shape in [(70, 48), (40, 48), (40,)])
assert torch.equal(linear(x, w, bias, relu=True), (x @ w.T + bias).relu())
x = torch.randn(5, 100)
top, place = best(x)
assert torch.equal(top, x.amax(1)) and torch.equal(place.long(), x.argmax(1))
x = torch.randn(1000, requires_grad=True)
torch_op(square, backward=square_backward)(x).sum().backward()
assert torch.equal(x.grad, 2 * x)

q, k, v = (torch.randn(1, 20, heads, 64, dtype=torch.half) for heads in (4, 2, 2))
wanted = torch.nn.functional.scaled_dot_product_attention(
    *(each.float().transpose(1, 2) for each in (q, k, v)), is_causal=True, enable_gqa=True
)
got = ops.flash_attn_func(q, k, v, causal=True).float().transpose(1, 2)
# The weights and the result are each rounded to f16.
assert_close(got, wanted, rtol=2**-9, atol=2**-8)
x, weight = torch.randn(5, 96), torch.randn(96)
assert_close(ops.rmsnorm(x, weight, 1e-6), torch.nn.functional.rms_norm(x, [96], weight, 1e-6))
tilewright.finish_compiling()
print("right")
