"""The kernels of examples/lang, against their formulas in NumPy, on ragged sizes."""

import ast
import inspect
import warnings

import attentions
import linears
import numpy as np
import pytest
import rows
import tilewright
from locations import ROOT
from numpy.testing import assert_allclose, assert_array_equal

#: One rounding to f16, and the sums before it.
HALF = {"rtol": 2e-3, "atol": 2e-3}
SINGLE = {"rtol": 2e-5, "atol": 2e-5}
RANDOM = np.random.default_rng(1)


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def test_linear_and_bias_gelu(run, normal):
    x, w, bias = normal(130, 72, dtype="f2"), normal(200, 72, dtype="f2"), normal(200, dtype="f2")
    z = x.astype("f8") @ w.T + bias
    assert_allclose(run(linears.linear, x, w), z - bias, **HALF)
    wanted = z / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (z + 0.044715 * z**3)))
    assert_allclose(run(linears.bias_gelu, x, w, bias), wanted, **HALF)


def test_w8a16(run, normal):
    x, scale = normal(19, 200, dtype="f2"), normal(136, dtype="f2") / 64
    w = RANDOM.integers(-128, 128, (136, 200), dtype="i1")
    assert_allclose(run(linears.w8a16, x, w, scale), x.astype("f8") @ w.T * scale, **HALF)


@pytest.mark.parametrize("k", [256, 201])
def test_w4a16(run, normal, k):
    x, scale, zero = normal(19, k, dtype="f2"), *(normal(2, 2, 136, dtype="f2") / 8)
    q = RANDOM.integers(0, 16, (136, k + k % 2))
    packed = (q[:, ::2] | q[:, 1::2] << 4).astype("u1")
    group = np.arange(k) // 128
    w = ((q[:, :k] - 8) * scale.T[:, group] + zero.T[:, group]).astype("f2")
    assert_allclose(run(linears.w4a16, x, packed, scale, zero), x.astype("f8") @ w.T, **HALF)


def test_mixture_of_experts(run, normal):
    x, up, down = (normal(*s, dtype="f2") / 4 for s in [(150, 72), (3, 80, 72), (3, 72, 40)])
    experts, share = np.array([2, 0], "i4"), normal(200)
    ids = RANDOM.permutation(200).astype("i4")  # A quarter of the rows are padding.
    is_real, expert = ids < 150, experts[np.arange(200) // 128]
    tokens = np.where(is_real[:, None], x[ids % 150], 0).astype("f8")
    gate, value = np.split(np.einsum("pk,pnk->pn", tokens, up[expert]), 2, axis=1)
    h = run(linears.moe_up, x, up, ids, experts, np.zeros((200, 40), "f2"))
    assert_allclose(h, gate / (1 + np.exp(-gate)) * value, **HALF)

    y, wanted = np.zeros((150, 72), "f2"), np.zeros((150, 72))
    products = np.einsum("pk,pnk->pn", h.astype("f8"), down[expert]) * share[:, None]
    wanted[ids[is_real]] = products[is_real]
    run(linears.moe_down, h, down, ids, share, experts, y)
    assert_allclose(y, wanted, **HALF)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("head", [128, 64, 40])
def test_attention(run, normal, causal, head):
    q, k, v = normal(2, 150, head, dtype="f2"), *normal(2, 2, 200, head, dtype="f2")
    # Padding would score zero, and outweigh every key.
    q[..., 0], k[..., 0] = 8, -8
    scores = q.astype("f8") @ k.swapaxes(1, 2) / np.sqrt(head)
    scores = np.where(np.tri(150, 200, dtype=bool) | (not causal), scores, -np.inf)
    assert_allclose(run(attentions.attention, q, k, v, causal=causal), softmax(scores) @ v, **HALF)


def test_mla_decode(run, normal):
    q, cache = normal(2, 16, 576, dtype="f2"), normal(5, 64, 576, dtype="f2")
    table = np.array([[4, 0], [1, 3]], "i4")
    keys = cache[table].reshape(2, 128, 576).astype("f8")
    wanted = softmax(q @ keys.swapaxes(1, 2) / 24) @ keys[..., :512]
    assert_allclose(run(attentions.mla_decode, q, cache, table), wanted, **HALF)


@pytest.mark.parametrize("n", [1, 50, 1000, 4096])
def test_softmax(run, normal, n):
    x = normal(7, n) - 100
    assert_allclose(run(rows.softmax, x), softmax(x.astype("f8")), rtol=2e-5)


def test_layer_norm_and_its_gradients(device):
    import torch

    norm = tilewright.torch_op(rows.layer_norm, backward=rows.layer_norm_backward)
    torch.manual_seed(0)
    inputs = [torch.randn(s, device=device).add(3).requires_grad_() for s in [(70, 300), 300, 300]]
    x, weight, bias = inputs
    got = norm(x, weight, bias, 1e-5)
    wanted = torch.nn.functional.layer_norm(x, [300], weight, bias)
    torch.testing.assert_close(got, wanted, **SINGLE)
    grad = torch.randn_like(got)
    gradients = (torch.autograd.grad(each, inputs, grad) for each in (got, wanted))
    torch.testing.assert_close(*gradients, **SINGLE)


def test_cross_entropy(run, normal):
    logits, target = normal(4, 9000) - 50, np.array([0, 8999, -100, 5000])
    logits[3, :4500] = -np.inf
    loss, grad = run(rows.cross_entropy, logits, target)
    p, counts = softmax(logits.astype("f8")), target >= 0
    assert_allclose(loss, -np.log(p[np.arange(4), target]) * counts, **SINGLE)
    assert_allclose(grad, (p - (np.arange(9000) == target[:, None])) * counts[:, None], rtol=2e-5)


@pytest.mark.parametrize("half", [64, 20])
def test_rope(run, normal, half):
    x, angle = normal(5, 3, 2 * half), normal(5, half)
    turned = (x[..., :half] + 1j * x[..., half:]) * np.exp(1j * angle)[:, None]
    wanted = np.concatenate([turned.real, turned.imag], axis=2)
    assert_allclose(run(rows.rope, x, np.cos(angle), np.sin(angle)), wanted, **SINGLE)


def test_dropout(run, normal):
    x = normal(20001)
    y = run(rows.dropout, x, 0.25, 7)
    assert abs((y == 0).mean() - 0.25) < 0.01
    assert_allclose(y[y != 0], x[y != 0] / 0.75, rtol=1e-6)
    assert_array_equal(run(rows.dropout, x, 0.25, 7, BN=256), y)
    assert abs(((run(rows.dropout, x, 0.25, 8) == 0) & (y == 0)).mean() - 0.25**2) < 0.01


def test_cumsum_and_top_k(run, normal):
    x = normal(5, 300) - 10
    assert_allclose(run(rows.cumsum, x), x.astype("f8").cumsum(1), **SINGLE)
    values, positions = run(rows.top_k, x, K=5)
    assert_array_equal(positions, np.argsort(-x)[:, :5])
    assert_array_equal(values, -np.sort(-x)[:, :5])


def test_route(run, normal):
    logits = normal(70, 60) - 10
    weights, experts = run(rows.route, logits, K=6)
    assert_array_equal(experts, np.argsort(-logits)[:, :6])
    assert_allclose(weights, softmax(np.take_along_axis(logits, experts, 1)), **SINGLE)


#: What each needs to be emitted, and sizes for the checker.
EMITTED = [
    (linears.linear, {}, "M=130,N=136,K=72"),
    (linears.bias_gelu, {}, "M=130,N=136,K=72"),
    (linears.w8a16, {}, "M=130,N=136,K=80"),
    (linears.w4a16, {}, "M=130,N=136,K=160"),
    (linears.moe_up, {"N": 136}, "M=130,K=72,E=2,P=130"),
    (linears.moe_down, {}, "M=130,N=136,K=72,E=2,P=130"),
    (attentions.attention, {"D": 128, "causal": True}, "H=1,M=130,N=200"),
    (attentions.mla_decode, {}, "B=1,H=16,P=2,N=2"),
    (rows.softmax, {"N": 1000}, "M=9"),
    (rows.layer_norm, {"N": 4096}, "M=3"),
    (rows.layer_norm_backward, {"N": 768}, "M=40"),
    (rows.cross_entropy, {}, "M=3,N=5000"),
    (rows.rope, {"D": 64}, "M=3,H=5"),
    (rows.dropout, {}, "N=3000"),
    (rows.cumsum, {"N": 1000}, "M=9"),
    (rows.top_k, {"N": 300, "K": 5}, "M=9"),
    (rows.route, {"N": 64, "K": 8}, "M=70"),
]


def test_every_example_is_listed():
    found = [each for module in (attentions, linears, rows) for each in vars(module).values()]
    kernels = {each for each in found if isinstance(each, tilewright.KernelFunction)}
    assert kernels == {kernel for kernel, *_ in EMITTED}
    assert len(list(ROOT.glob("examples/lang/*.py"))) == 3


@pytest.mark.parametrize("kernel, parameters, sizes", EMITTED, ids=[k.name for k, *_ in EMITTED])
def test_the_emitted_file_is_sound(tool, kernel, parameters, sizes):
    """With no Python, and in another type than it was emitted for."""
    file = tool.write("emitted.mlir", kernel.emit(T="bf16", **parameters))
    given = {"eps": "eps=0.01", "p": "p=0.5", "seed": "seed=3"}
    scalars = [given[name] for name in kernel.arguments if name in given]
    said = tool.ok("check", file, "-D", "T=f16", "--random", sizes, "--runs", "1", *scalars)
    assert "no race and no deadlock" in said
    with warnings.catch_warnings(action="error"):
        assert tilewright.load(tool.folder / file, variants=1, target="sm_90a").compile()


def count_lines(function):
    return len([line for line in inspect.getsourcelines(function)[0] if line.strip()])


@pytest.mark.parametrize(
    "peer, functions",
    [
        ("_w4a16", [linears.w4a16]),
        ("_w8a16", [linears.w8a16]),
        ("_moe_up", [linears.moe_up]),
        ("_moe_down", [linears.moe_down]),
        ("_mla", [attentions.mla_decode, attentions.absorb]),
    ],
)
def test_it_is_no_longer_than_in_triton(peer, functions):
    """The Triton kernel counts with its decorator, but without the function that launches it."""
    module = ast.parse((ROOT / "bench" / "triton_llm.py").read_text())
    (theirs,) = (node for node in module.body if getattr(node, "name", "") == peer)
    assert sum(map(count_lines, functions)) <= theirs.end_lineno - theirs.lineno + 2
