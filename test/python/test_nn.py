"""tilewright.nn, against the same steps in plain PyTorch."""

import copy

import pytest
import torch as pt
from tilewright import ArgumentError
from tilewright.nn import SwitchBackLinear, W8A8Linear, quantize_
from torch import nn
from torch.testing import assert_close

MODES = [{}, {"vector_wise_quantization": True}, {"mem_efficient": True}]


def by_row(x):
    top = x.abs().amax(1, keepdim=True).float()
    return (127 * (x.float() / top)).round(), top


def whole(x):
    top = x.abs().max()
    return (127 * (x * (1 / top)).float()).round(), top.float().expand(len(x), 1)


def multiply(x, w):
    acc = (x[0].double() @ w[0].double().T).float()
    return (w[1].T * (x[1] * (acc * (1 / 127**2)))).half()


def run(layer, x, grad):
    x = x.clone().requires_grad_()
    layer.zero_grad()
    y = layer(x)
    y.backward(grad)
    return y, x.grad, *(parameter.grad for parameter in layer.parameters())


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_switchback_follows_the_formulas(device, randn, mode):
    layer = SwitchBackLinear(83, 332, device=device, dtype=pt.half, **mode)
    x, grad = randn(13, 5, 83, dtype=pt.half), randn(13, 5, 332, dtype=pt.half)
    y, grad_x, grad_w, grad_bias = run(layer, x, grad)
    assert y.shape == grad.shape
    x, grad, w = x.flatten(0, 1), grad.flatten(0, 1), layer.weight.detach()
    quantize = by_row if layer.vector_wise_quantization else whole
    assert pt.equal(y.flatten(0, 1), multiply(by_row(x), quantize(w)) + layer.bias)
    assert pt.equal(grad_x.flatten(0, 1), multiply(by_row(grad), quantize(w.T)))
    if layer.mem_efficient:
        x = ((by_row(x)[0] * by_row(x)[1]).double() / 127).float().half()
    assert_close((grad_w, grad_bias), (grad.T @ x, grad.sum(0)))


@pytest.mark.parametrize("dtype", [pt.half, pt.bfloat16, pt.float32])
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_switchback_is_near_a_linear_layer(device, randn, mode, dtype):
    ours = SwitchBackLinear(83, 332, False, device, dtype, **mode)
    theirs = nn.Linear(83, 332, False, device, dtype)
    theirs.load_state_dict(ours.state_dict())
    x, grad = randn(13, 83, dtype=dtype), randn(13, 332, dtype=dtype)
    for got, wanted in zip(run(ours, x, grad), run(theirs, x, grad), strict=True):
        assert got.dtype == dtype and (got - wanted).norm() < 0.015 * wanted.norm()


@pytest.mark.parametrize("dtype", [pt.half, pt.float32])
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_switchback_compiles_and_prepares_for_eval(device, randn, mode, dtype):
    pt.compiler.reset()
    layer = SwitchBackLinear(64, 48, device=device, dtype=dtype, **mode)
    x, grad = randn(9, 64, dtype=dtype), randn(9, 48, dtype=dtype)
    wanted = run(layer, x, grad)
    assert_close(run(pt.compile(layer, fullgraph=True, backend="aot_eager"), x, grad), wanted)
    layer.prepare_for_eval()
    assert layer.state_dict().keys() == {"W_int8", "state_W", "bias"}
    assert pt.equal(layer(x), wanted[0]) and pt.equal(layer(x[3]), wanted[0][3])


def test_switchback_refuses_what_it_cannot_do():
    with pytest.raises(ArgumentError, match="mem_efficient cannot go with"):
        SwitchBackLinear(4, 4, vector_wise_quantization=True, mem_efficient=True)
    with pytest.raises(ArgumentError, match=r"x has the shape \(2, 5\), but must end in 4"):
        SwitchBackLinear(4, 4)(pt.zeros(2, 5))


@pytest.mark.parametrize("dtype", [pt.half, pt.bfloat16, pt.float32])
def test_w8a8(device, randn, dtype):
    linear, x = nn.Linear(80, 56, device=device, dtype=dtype), randn(3, 7, 80, dtype=dtype)
    layer = W8A8Linear.from_float(linear)
    (xq, sx), (wq, sw) = by_row(x.flatten(0, 1)), by_row(linear.weight.detach())
    wanted = (xq.double() @ wq.double().T) * sx * sw.T / 127**2 + linear.bias.detach()
    assert_close(layer(x), wanted.to(dtype).view(3, 7, 56))
    assert layer(x[:0]).shape == (0, 7, 56)
    restored = W8A8Linear(80, 56, device=device, dtype=dtype)
    restored.load_state_dict(layer.state_dict())
    assert pt.equal(pt.compile(restored, fullgraph=True, backend="aot_eager")(x), layer(x))


def test_half_keeps_the_scales():
    linear = nn.Linear(8, 8)
    linear.weight.data *= 1e-6
    layer = W8A8Linear.from_float(linear)
    scale = layer.weight_scale.clone()
    assert pt.equal(layer.half().weight_scale, scale) and layer.bias.dtype == pt.half


def test_quantize_takes_only_plain_untied_layers():
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    twice = nn.Linear(8, 8)
    model = nn.Sequential(
        nn.Embedding(8, 8),
        nn.Sequential(twice, nn.ReLU(), twice),
        Doubled(8, 8),
        nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True),
        nn.Linear(8, 8),
    ).eval()
    model[4].weight = model[0].weight
    tokens, original = pt.arange(8)[None], copy.deepcopy(model)
    assert quantize_(model) is model
    converted = [n for n, m in model.named_modules() if isinstance(m, W8A8Linear)]
    assert converted == ["1.0"] and model[1][2] is model[1][0]
    with pt.no_grad():
        assert (model(tokens) - original(tokens)).norm() < 0.02 * original(tokens).norm()
    quantize_(original, lambda layer, name: name == "4")
    assert isinstance(original[4], W8A8Linear) and isinstance(original[1][0], nn.Linear)


def test_quantize_changes_nothing_after_an_error():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4).double())
    with pytest.raises(ArgumentError, match="float64"):
        quantize_(model)
    assert type(model[0]) is nn.Linear
    with pytest.raises(ArgumentError, match="from_float"):
        quantize_(model[0])
