"""The operators of docs/layer-ops.md, against the modules of transformers in float64."""

import re

import pytest
import torch as pt
from tilewright import ArgumentError, ops
from torch.testing import assert_close
from transformers import LlamaConfig, MixtralConfig
from transformers.models.gemma.modeling_gemma import GemmaRMSNorm
from transformers.models.gpt_neox import modeling_gpt_neox as neox
from transformers.models.llama import modeling_llama as llama
from transformers.models.mixtral.modeling_mixtral import MixtralExperts

F16, BF16, F32 = pt.float16, pt.bfloat16, pt.float32


def assert_rounded(got, wanted, dtype):
    """Half a step of the result's type, and the error of arithmetic in f32."""
    assert got.dtype == dtype
    slack = 2e-6 * float(wanted.detach().abs().max())
    assert_close(got.double(), wanted.double(), rtol=pt.finfo(dtype).eps / 2, atol=slack)


def exact(*tensors):
    """Makes the tensors require gradients, and gives copies in float64 that do too."""
    return [each.requires_grad_().detach().double().requires_grad_() for each in tensors]


def assert_same_gradients(results, inputs, wanted_results, exact_inputs):
    grads = [pt.randn_like(each) for each in results]
    got = pt.autograd.grad(results, inputs, grads)
    wanted = pt.autograd.grad(wanted_results, exact_inputs, [each.double() for each in grads])
    for each, ours, theirs in zip(inputs, got, wanted, strict=True):
        assert_rounded(ours, theirs, each.dtype)


def norm_by(module, x, weight):
    return pt.func.functional_call(module(len(weight), eps=0.25), {"weight": weight}, x)


# The second has more rows than there are partial sums. The third's rows are longer than a tile.
each_norm = pytest.mark.parametrize(
    ("shape", "dtype"), [((2, 5, 200), BF16), ((530, 7), F32), ((2, 8300), F16), ((96,), F32)]
)


@each_norm
def test_rmsnorm(randn, shape, dtype):
    inputs = randn(*shape, dtype=dtype), randn(shape[-1], dtype=dtype)
    copies = exact(*inputs)
    got, wanted = ops.rmsnorm(*inputs, 0.25), norm_by(llama.LlamaRMSNorm, *copies)
    assert_rounded(got, wanted, dtype)
    assert_same_gradients([got], inputs, [wanted], copies)


@each_norm
def test_add_rmsnorm(randn, shape, dtype):
    inputs = randn(*shape, dtype=dtype), randn(*shape, dtype=dtype), randn(shape[-1])
    x, residual, weight = copies = exact(*inputs)
    # The norm is of the rounded sum, as in a model.
    total = x + residual + (inputs[0] + inputs[1] - (x + residual)).detach()
    y = norm_by(llama.LlamaRMSNorm, total, weight)
    got = ops.add_rmsnorm(*inputs, 0.25)
    assert_rounded(got[0], y, dtype)
    assert pt.equal(got[1], inputs[0] + inputs[1])
    assert_same_gradients(got, inputs, [y, total], copies)

    rows = [each.detach().clone().view(-1, shape[-1]) for each in inputs[:2]]
    assert ops.fused_add_rmsnorm(*rows, inputs[2].detach(), 0.25) is None
    assert_close([each.view(shape) for each in rows], list(got), rtol=0, atol=0)


def test_add_rmsnorm_with_one_result_unused(randn):
    x, residual, weight = (randn(*s).requires_grad_() for s in [(3, 40), (3, 40), (40,)])
    y, total = ops.add_rmsnorm(x, residual, weight)
    wanted = pt.autograd.grad(ops.rmsnorm(x + residual, weight).sum(), (x, weight))
    got = pt.autograd.grad(y.sum(), (residual, weight), retain_graph=True)
    assert_close(got, wanted, rtol=0, atol=0)
    total.sum().backward()
    assert (x.grad == 1).all() and (residual.grad == 1).all() and weight.grad is None


def test_gemmas_norm_of_strided_heads(randn):
    x, weight = randn(2, 3, 4, 32, dtype=BF16).transpose(1, 2), randn(32, dtype=BF16)
    wanted = norm_by(GemmaRMSNorm, x.double(), weight)
    assert_rounded(ops.rmsnorm(x, 1 + weight.float(), 0.25), wanted, BF16)


@pytest.mark.parametrize("size", [2.0**-70, 2.0**100])
def test_rmsnorms_gradient_where_squares_leave_f32(randn, size):
    x, weight = inputs = randn(3, 40) * size, randn(40)
    copies = exact(x, weight)
    wanted = pt.nn.functional.rms_norm(copies[0], [40], copies[1], 0.0)
    assert_same_gradients([ops.rmsnorm(x, weight, 0.0)], inputs, [wanted], copies)


@pytest.mark.parametrize(("dtype", "axis", "tables"), [(BF16, 1, 2), (F16, 2, 1), (F32, 1, 1)])
def test_rope(randn, device, dtype, axis, tables):
    q, k = (part.transpose(axis, 2) for part in randn(2, 5, 21, 64, dtype=dtype).split(18, 2))
    embedding = llama.LlamaRotaryEmbedding(LlamaConfig(head_dim=64))
    cos, sin = embedding(q, pt.randint(5000, (tables, 5), device=device))
    copies = exact(q, k)
    got = ops.apply_rotary_pos_emb(q, k, cos, sin, axis)
    wanted = llama.apply_rotary_pos_emb(*copies, cos.double(), sin.double(), axis)
    for ours, theirs in zip(got, wanted, strict=True):
        assert_rounded(ours, theirs, dtype)
    assert_same_gradients(got, (q, k), wanted, copies)


def test_rope_of_some_columns_with_any_table(randn):
    """The halves of these tables differ, so the gradient is not a turn by minus the angle."""
    q, k, (cos, sin) = (
        randn(1, 3, 4, 41, dtype=F16),
        randn(1, 1, 4, 41, dtype=F16),
        randn(2, 1, 4, 12),
    )
    copies = exact(q, k)
    got = ops.apply_rotary_pos_emb(q, k, cos, sin)
    wanted = neox.apply_rotary_pos_emb(*copies, cos.double(), sin.double())
    for ours, theirs in zip(got, wanted, strict=True):
        assert_rounded(ours, theirs, F16)
    assert_same_gradients(got, (q, k), wanted, copies)


@pytest.mark.parametrize("ids", [pt.int32, pt.int64])
def test_grouped_gemm(randn, device, ids):
    a, b = randn(150, 40, dtype=BF16), randn(3, 24, 40, dtype=BF16)
    sizes = pt.tensor([9, 1 - pt.iinfo(ids).max, 130], dtype=ids, device=device)
    wanted = pt.cat([a[:9].double() @ b[0].double().T, a[9:].double() @ b[2].double().T])
    wanted[139:] = 0
    assert_rounded(ops.grouped_gemm(a, b, sizes), wanted, BF16)
    assert_rounded(ops.grouped_gemm(a, b, sizes, F32), wanted, F32)


def test_grouped_gemm_of_f32_follows_pytorchs_precision(randn, device):
    a, b, sizes = randn(5, 40), randn(1, 24, 40), pt.tensor([5], device=device)
    wanted = a.double() @ b[0].double().T
    assert_rounded(ops.grouped_gemm(a, b, sizes), wanted, F32)
    pt.set_float32_matmul_precision("high")
    try:
        rounded = ops.grouped_gemm(a, b, sizes)
    finally:
        pt.set_float32_matmul_precision("highest")
    assert 1e-5 < (rounded - wanted).norm() / wanted.norm() < 1e-3


def mixture(randn, tokens, count, top, dtype=BF16):
    """The arguments of fused_experts."""
    weights, ids = randn(tokens, count).softmax(1).topk(top)
    w1, w2 = randn(count, 48, 40, dtype=dtype) / 8, randn(count, 40, 24, dtype=dtype) / 4
    return randn(tokens, 40, dtype=dtype), w1, w2, weights, ids


def by_mixtral(x, w1, w2, weights, ids):
    config = MixtralConfig(hidden_size=40, intermediate_size=24, num_local_experts=len(w1))
    config._experts_implementation = "eager"
    parameters = {"gate_up_proj": w1, "down_proj": w2}
    return pt.func.functional_call(MixtralExperts(config), parameters, (x, ids, weights))


@pytest.mark.parametrize(("tokens", "count", "top", "dtype"), [(210, 3, 2, BF16), (2, 40, 4, F16)])
def test_fused_experts_is_nearer_than_mixtrals_own(randn, tokens, count, top, dtype):
    *floats, ids = mixture(randn, tokens, count, top, dtype)
    got, wanted = ops.fused_experts(*floats, ids), by_mixtral(*[t.double() for t in floats], ids)
    assert got.dtype == dtype
    assert (got - wanted).norm() < (by_mixtral(*floats, ids) - wanted).norm()
    # Three roundings: of h, of each expert's share, and of their sum.
    assert ((got - wanted).norm(dim=1) < pt.finfo(dtype).eps * wanted.norm(dim=1)).all()
    # No token's bits depend on where it stands, or on the others.
    x, w1, w2, weights = floats
    again = ops.fused_experts(x.flip(0)[1:], w1, w2, weights.flip(0)[1:], ids.flip(0)[1:].int())
    assert pt.equal(again, got.flip(0)[1:])


def test_an_id_that_names_no_expert_adds_nothing(randn):
    x, w1, w2, weights, ids = mixture(randn, 4, 3, 2)
    wanted = ops.fused_experts(x, w1, w2, weights[:, :1], ids[:, :1])
    ids[:, 1], weights[:, 1] = ids.new_tensor([-1, 3, 2**32, -(2**63)]), pt.nan
    assert pt.equal(ops.fused_experts(x, w1, w2, weights, ids), wanted)


def test_no_tokens(randn):
    x, w1, w2, weights, ids = mixture(randn, 0, 3, 2)
    assert ops.fused_experts(x, w1, w2, weights, ids).shape == (0, 40)
    weight = randn(40).requires_grad_()
    ops.rmsnorm(x, weight).sum().backward()
    assert not weight.grad.any()


def layer(x, w1, w2, weights, ids, weight, cos):
    """Calls each operator. Only the first result has a gradient."""
    y, total = ops.add_rmsnorm(x, ops.rmsnorm(x, weight), weight)
    q, k = ops.apply_rotary_pos_emb(y.view(1, -1, 5, 8), total.view(1, -1, 5, 8), cos, -cos, 2)
    with pt.no_grad():
        mixed, stream = ops.fused_experts(y, w1, w2, weights, ids), total.clone()
        ops.fused_add_rmsnorm(mixed, stream, weight)
        grouped = ops.grouped_gemm(x, w1, ids[:3, 0])
    return q + k, mixed, stream, grouped


def layer_inputs(randn, tokens):
    return *mixture(randn, tokens, 3, 2), randn(40, dtype=BF16), randn(1, tokens, 8)


def test_under_torch_compile(randn, device):
    # Inductor would spend its time on C++ for the few ops between ours.
    backend = "inductor" if device == "cuda" else "aot_eager"
    compiled = pt.compile(layer, fullgraph=True, dynamic=True, backend=backend)
    for tokens in 6, 9:
        inputs = layer_inputs(randn, tokens)
        leaves = inputs[0].requires_grad_(), inputs[5].requires_grad_()
        got, wanted = compiled(*inputs), layer(*inputs)
        assert_close(got, wanted, rtol=0, atol=0)
        assert_close(*(pt.autograd.grad(each[0].sum(), leaves) for each in (got, wanted)))


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
def test_a_cuda_graph_follows_new_routes(randn):
    inputs = layer_inputs(randn, 300)
    layer(*inputs)
    graph = pt.cuda.CUDAGraph()
    with pt.cuda.graph(graph):
        captured = layer(*inputs)
    for _ in range(2):
        for old, new in zip(inputs, layer_inputs(randn, 300), strict=True):
            old.copy_(new)
        graph.replay()
        assert_close(captured, layer(*inputs), rtol=0, atol=0)


def test_the_registrations_are_sound(randn):
    *experts, weight, cos = layer_inputs(randn, 4)
    x, w1, ids = experts[0], experts[1], experts[4]
    leaf, gain, heads = (t.clone().requires_grad_() for t in (x, weight, x.view(1, 4, 5, 8)))
    for name, arguments in [
        ("rmsnorm", (leaf, gain, 1e-6)),
        ("add_rmsnorm", (leaf, x, gain, 1e-6)),
        ("rmsnorm_backward", (x, weight, randn(4), x, x)),
        ("fused_add_rmsnorm", (x.clone(), x.clone(), weight, 1e-6)),
        ("rope", (heads, heads.detach(), cos, -cos, 2, False)),
        ("grouped_gemm", (x, w1, ids[:3, 0])),
        ("fused_experts", tuple(experts)),
    ]:
        results = pt.library.opcheck(getattr(pt.ops.tilewright, name).default, arguments)
        assert set(results.values()) == {"SUCCESS"}


def test_a_gradient_is_never_silently_lost(randn):
    x, w1, w2, weights, ids = mixture(randn, 3, 3, 2)
    x.requires_grad_()
    normed, weight = x * 1, randn(40)
    ops.fused_add_rmsnorm(normed, x * 2, weight)
    (first,) = pt.autograd.grad(ops.rmsnorm(x, weight).sum(), x, create_graph=True)
    mixed, grouped = ops.fused_experts(x, w1, w2, weights, ids), ops.grouped_gemm(x, w1, ids[:, 0])
    for result in normed, first, mixed, grouped:
        with pytest.raises(RuntimeError, match=r"no autograd formula|has no backward pass"):
            (result.sum() + x.sum()).backward()


def zeros(*shape, dtype=BF16):
    return pt.zeros(shape, dtype=dtype)


X, GAIN, Q, COS = zeros(4, 8), zeros(8), zeros(2, 3, 5, 8), zeros(2, 5, 8)
W1, W2, SHARES, IDS = zeros(3, 12, 8), zeros(3, 8, 6), zeros(4, 2), zeros(4, 2, dtype=pt.int64)


def rope(cos, k=Q, **named):
    return ops.apply_rotary_pos_emb(Q, k, cos, cos, **named)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: ops.rmsnorm(X, GAIN[:5]), "weight has size 5 on axis 0, but N is 8 from input"),
        (lambda: ops.rmsnorm(X.double(), GAIN), "input is torch.float64"),
        (lambda: ops.rmsnorm(X[0, 0], GAIN), "input has rank 0"),
        (lambda: ops.rmsnorm(X, GAIN, -1.0), "eps must be 0 or more"),
        (lambda: ops.add_rmsnorm(X, X.float(), GAIN), "residual is torch.float32"),
        (lambda: ops.add_rmsnorm(X, None, GAIN), "residual must be a tensor, not NoneType"),
        (lambda: ops.add_rmsnorm(X, X[:1], GAIN), "residual has size 1 on axis 0"),
        (lambda: ops.fused_add_rmsnorm(X, X, GAIN), "input is written, but overlaps residual"),
        (lambda: ops.fused_add_rmsnorm(Q, Q + 1, GAIN), "input has rank 4"),
        (lambda: rope(COS, unsqueeze_dim=0), "must be 1 or 2, not 0"),
        (lambda: rope(COS, unsqueeze_dim=2), "cos has size 5 on axis 1, but S is 3 from q"),
        (lambda: rope(COS, k=Q.half()), "k is torch.float16"),
        (lambda: rope(zeros(3, 5, 8)), "cos has size 3 on axis 0"),
        (lambda: rope(COS[..., :7]), "cos has 7 columns"),
        (lambda: rope(zeros(2, 5, 10)), "cos has 10 columns"),
        (lambda: rope(COS.clone().requires_grad_()), "cos or sin requires a gradient"),
        (lambda: ops.grouped_gemm(X, W1, IDS[0]), "sizes has size 2 on axis 0, but G is 3 from b"),
        (lambda: ops.fused_experts(X, W1[:, :11], W2, SHARES, IDS), "w1 has size 11 on axis 1"),
        (lambda: ops.fused_experts(X, W1, W2.mT, SHARES, IDS), "w2 has size 6 on axis 1"),
        (lambda: ops.fused_experts(X, W1, W2, IDS, SHARES), "topk_weights is torch.int64"),
        (lambda: ops.fused_experts(X, W1, W2, SHARES, IDS[:, :1]), "topk_ids has size 1 on axis 1"),
        (
            lambda: ops.fused_experts(X.float(), W1, W2, SHARES, IDS),
            "hidden_states is torch.float32",
        ),
        (lambda: ops.rmsnorm(X, X[0], pt.ones(()).requires_grad_()), "eps requires a gradient"),
        (lambda: ops.add_rmsnorm(X, X, X[0], pt.ones(()).requires_grad_()), "eps requires a"),
    ],
)
def test_a_bad_argument_is_named(call, said):
    with pytest.raises(ArgumentError, match=re.escape(said)):
        call()
