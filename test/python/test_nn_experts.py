"""Quantised experts that run together, against their own layers, one at a time."""

import copy
import pickle

import pytest
import torch as pt
import transformers
from tilewright import ArgumentError
from tilewright.nn import W4A16, W8A8, W8A16, Fp8Blocks, Fp8Rows, quantize_
from tilewright.nn._grouped import route_to_experts
from torch import nn
from torch.testing import assert_close
from transformers.models.mixtral.modeling_mixtral import MixtralExperts

SCHEMES = [W8A8(), W8A16(), W8A16(32), W4A16(), W4A16(32, zeros=True), Fp8Rows(), Fp8Blocks()]


def mixture(randn, scheme, hidden=64, width=32, dtype=pt.bfloat16):
    sizes = {"hidden_size": hidden, "intermediate_size": width, "num_local_experts": 3}
    experts = MixtralExperts(transformers.MixtralConfig(**sizes))
    for stack in experts.parameters():
        stack.data = randn(*stack.shape, dtype=dtype) / 8
    return quantize_(nn.Sequential(experts), scheme=scheme)[0]


def routed(randn, tokens, hidden=64, dtype=pt.bfloat16):
    """Two of the ids name no expert."""
    shares, ids = randn(tokens, 3).softmax(1).topk(2)
    ids[0, 0], ids[-1, 1] = 3, -1
    return randn(tokens, hidden, dtype=dtype), ids, shares


def by_each_layer(experts, x, ids, shares):
    total = 0
    for i in range(3):
        gate, up, down = experts.get_submodule(str(i)).values()
        share = (shares * (ids == i)).sum(1, keepdim=True)
        total = total + share * down(nn.functional.silu(gate(x)) * up(x))
    return total.to(x.dtype)


def assert_near(got, wanted, share=0.01):
    """In each row, so that one token that went astray shows."""
    assert got.dtype == wanted.dtype and got.shape == wanted.shape
    assert ((got - wanted).float().norm(dim=1) <= share * wanted.float().norm(dim=1)).all()


def assert_together(experts, inputs):
    """No layer is called, and yet the result is theirs."""
    wanted, called = by_each_layer(experts, *inputs), []
    with experts.get_submodule("0.up_layer").register_forward_hook(lambda *_: called.append(1)):
        assert_near(experts(*inputs), wanted)
    assert not called


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
@pytest.mark.parametrize(
    ("tokens", "hidden", "width", "dtype"), [(20, 141, 133, pt.half), (210, 160, 48, pt.float32)]
)
def test_the_result_and_its_gradient(randn, monkeypatch, scheme, tokens, hidden, width, dtype):
    # The backward pass then dequantises the experts in two goes, or in three.
    monkeypatch.setattr("tilewright.nn._grouped._CHUNK", 2 * hidden * width)
    experts = mixture(randn, scheme, hidden, width, dtype)
    x, ids, shares = routed(randn, tokens, hidden, dtype)
    leaves, grad = (x.requires_grad_(), shares.requires_grad_()), randn(*x.shape, dtype=dtype)
    got, wanted = experts(x, ids, shares), by_each_layer(experts, x, ids, shares)
    assert_near(got, wanted)
    ours, theirs = (pt.autograd.grad(y, leaves, grad) for y in (got, wanted))
    assert_near(ours[0], theirs[0])
    assert_near(ours[1].T, theirs[1].T)
    assert experts(x[:0], ids[:0], shares[:0]).shape == (0, hidden)


@pytest.mark.parametrize("scheme", [W4A16(32), W8A8()], ids=str)
def test_a_training_step_is_one_graph(randn, scheme):
    pt.compiler.reset()
    experts = mixture(randn, scheme)
    compiled = pt.compile(experts, fullgraph=True, dynamic=True, backend="aot_eager")
    for tokens in 5, 70:
        x, *routes = routed(randn, tokens)
        ys = [each(x.requires_grad_(), *routes) for each in (compiled, experts)]
        assert_close(*[(y, *pt.autograd.grad(y, x, y)) for y in ys], rtol=0, atol=0)


def test_the_stacks_follow_the_layers(randn, device):
    experts, inputs = mixture(randn, W4A16(32, zeros=True)), routed(randn, 6)
    other, layer = mixture(randn, W4A16(32, zeros=True)), experts.get_submodule("1.up_layer")
    address = layer.weight_quantized.data_ptr()
    experts.load_state_dict(other.state_dict())
    assert pt.equal(experts(*inputs), other(*inputs))
    assert layer.weight_quantized.data_ptr() == address
    for change in [
        lambda: layer.weight.mul_(-2),
        lambda: setattr(layer, "weight", randn(32, 64, dtype=pt.bfloat16)),
        lambda: setattr(layer, "weight_scale", layer.weight_scale * 3),
        lambda: setattr(experts.get_submodule("2"), "up_layer", copy.deepcopy(layer)),
        lambda: experts.load_state_dict(other.state_dict(), assign=True),
    ]:
        before = experts(*inputs)
        change()
        with pt.inference_mode():
            assert not pt.equal(experts(*inputs), before)
        assert_together(experts, inputs)
    experts.to("meta").to_empty(device=device).load_state_dict(other.state_dict())
    assert pt.equal(experts(*inputs), other(*inputs))


def test_a_copy_has_stacks_of_its_own(randn):
    experts, inputs = mixture(randn, W8A8(), 128, 128), routed(randn, 6, 128)
    wanted, image = experts(*inputs), pickle.dumps(experts)
    assert len(image) < 1.5 * 9 * 128 * 128
    for other in copy.deepcopy(experts), pickle.loads(image):
        assert pt.equal(pt.compile(other, fullgraph=True, backend="eager")(*inputs), wanted)
        other.get_submodule("0.down_layer").weight.zero_()
        assert_together(other, inputs)
    assert pt.equal(experts(*inputs), wanted)
    state = experts.state_dict()
    assert len({each.untyped_storage().data_ptr() for each in state.values()}) == len(state)


def test_a_layer_that_is_wrapped_is_called(randn):
    experts, inputs = mixture(randn, W8A16()), routed(randn, 6)
    expert, before = experts.get_submodule("1"), experts(*inputs)
    layer = expert["down_layer"]
    expert["down_layer"] = nn.Sequential(layer, nn.Tanhshrink())
    assert_near(experts(*inputs), by_each_layer(experts, *inputs))
    assert not pt.equal(experts(*inputs), before)
    expert["down_layer"] = layer
    assert_together(experts, inputs)


def test_bad_input_is_named(randn):
    experts, (x, ids, shares) = mixture(randn, W8A8()), routed(randn, 6)
    for arguments, said in [
        ((x[:, :60], ids, shares), "must end in 64"),
        ((x, ids[:5], shares), "top_k_index has size 5 on axis 0"),
        ((x, shares, shares), "top_k_index is torch.float32"),
    ]:
        with pytest.raises(ArgumentError, match=said):
            experts(*arguments)


def test_the_operators_are_sound(randn):
    weight, (x, ids, shares) = mixture(randn, W4A16())._stacks.up, routed(randn, 4)
    scheme = str(W4A16())
    slots, tokens, experts = route_to_experts(ids, shares, 3, scheme)
    routes = ids, tokens, slots, experts
    for name, arguments in [
        ("route_to_experts", (ids, shares, 3, scheme)),
        ("quantized_experts", (x.requires_grad_(), *weight, *routes, scheme, x.dtype)),
        ("quantized_experts_backward", (randn(8, 64), *weight, ids, scheme, 64)),
    ]:
        results = pt.library.opcheck(getattr(pt.ops.tilewright, name).default, arguments)
        assert set(results.values()) == {"SUCCESS"}


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
@pytest.mark.parametrize("scheme", [W4A16(), W8A8()], ids=str)
def test_a_cuda_graph_follows_new_routes(randn, scheme):
    experts, inputs = mixture(randn, scheme), routed(randn, 8)
    experts(*inputs)
    graph = pt.cuda.CUDAGraph()
    with pt.cuda.graph(graph):
        captured = experts(*inputs)
    for old, new in zip(inputs, routed(randn, 8), strict=True):
        old.copy_(new)
    graph.replay()
    assert pt.equal(captured, experts(*inputs))


def test_a_write_between_the_passes_is_refused(randn):
    experts, (x, ids, shares) = mixture(randn, W8A8()), routed(randn, 4)
    y = experts(x.requires_grad_(), ids, shares)
    with pt.no_grad():
        experts.get_submodule("1.up_layer").weight.mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    results = experts(x, ids, shares), by_each_layer(experts, x, ids, shares)
    assert_near(*(pt.autograd.grad(each.sum(), x)[0] for each in results))


@pytest.mark.parametrize(("hidden", "width"), [(64, 0), (65, 31)])
def test_nibbles_of_awkward_widths(randn, hidden, width):
    experts, inputs = mixture(randn, W4A16(32, zeros=True), hidden, width), routed(randn, 5, hidden)
    assert_near(experts(*inputs), by_each_layer(experts, *inputs))
