"""The layers of tilewright.nn, against the same steps in plain PyTorch."""

import copy
import io

import pytest
import torch as pt
from near import assert_near
from tilewright import ArgumentError, ops
from tilewright.nn import SwitchBackLinear, W8A8Linear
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
@pytest.mark.parametrize("width", [332, 336])
def test_switchback_follows_the_formulas(device, randn, mode, width):
    layer = SwitchBackLinear(83, width, device=device, dtype=pt.half, **mode)
    x, grad = randn(13, 5, 83, dtype=pt.half), randn(13, 5, width, dtype=pt.half)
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


@pytest.mark.parametrize("dtype", [pt.bfloat16, pt.float32])
@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("sizes", [(1, 1, 1e-8), (1e-9, 1e-9, 1), (1e6, 1e6, 1e6)], ids=str)
def test_switchback_has_the_range_of_its_type(device, randn, mode, dtype, sizes):
    ours = SwitchBackLinear(64, 48, False, device, dtype, **mode)
    theirs = nn.Linear(64, 48, False, device, dtype)
    ours.weight.data *= sizes[0]
    theirs.load_state_dict(ours.state_dict())
    x, grad = sizes[1] * randn(9, 64, dtype=dtype), sizes[2] * randn(9, 48, dtype=dtype)
    for got, wanted in zip(run(ours, x, grad), run(theirs, x, grad), strict=True):
        assert_near(got, wanted, 0.03)
    ours.prepare_for_eval()
    assert_near(ours(x), theirs(x), 0.03)


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_half_keeps_switchbacks_absmaxes(device, randn, mode):
    layer = SwitchBackLinear(64, 48, False, device, **mode)
    layer.weight.data *= 1e-7
    x = 1e4 * randn(9, 64)
    wanted = x @ layer.weight.T
    layer.prepare_for_eval()
    assert_near(layer.half()(x.half()), wanted, 0.015, any_type=True)
    assert layer.type(pt.half).state_W.dtype == pt.float32 and layer.W_int8.dtype == pt.int8


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_switchback_loads_from_either_side_of_prepare_for_eval(device, randn, mode):
    source, prepared, unprepared = (SwitchBackLinear(16, 8, device=device, **mode) for _ in "abc")
    x = randn(3, 16)
    prepared.prepare_for_eval()
    assert not any(prepared.load_state_dict(source.state_dict(), strict=False))
    assert pt.equal(prepared(x), source(x))
    assert not any(unprepared.load_state_dict(prepared.state_dict(), strict=False))
    assert_close(unprepared(x), source(x))
    with pytest.raises(ArgumentError, match="W_int8 comes without state_W"):
        prepared.load_state_dict({"W_int8": prepared.W_int8}, strict=False)


@pytest.mark.parametrize("dtype", [pt.half, pt.bfloat16])
@pytest.mark.parametrize("mode", MODES, ids=str)
def test_switchback_trains_under_autocast(device, randn, mode, dtype):
    pt.compiler.reset()
    ours, theirs = SwitchBackLinear(64, 48, device=device, **mode), nn.Linear(64, 48, device=device)
    theirs.load_state_dict(ours.state_dict())
    x, grad, cast = randn(9, 64), randn(9, 48, dtype=dtype), pt.autocast(device, dtype)
    for layer in ours, pt.compile(ours, fullgraph=True, backend="aot_eager"):
        results = []
        for each in layer, theirs:
            with cast:
                y = each(x.requires_grad_())
            results.append((y, *pt.autograd.grad(y, (x, *each.parameters()), grad)))
        for got, wanted in zip(*results, strict=True):
            assert got.dtype == wanted.dtype
            assert_near(got, wanted, 0.015)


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


def frozen(kind, device):
    """A layer for inference, and the float layer that it stands for."""
    linear = nn.Linear(32, 24, device=device).requires_grad_(False)
    if kind == "w8a8":
        return W8A8Linear.from_float(linear), linear
    layer = SwitchBackLinear(32, 24, device=device).requires_grad_(False)
    layer.load_state_dict(linear.state_dict())
    if kind == "prepared":
        layer.prepare_for_eval()
    return layer, linear


each_layer = pytest.mark.parametrize("kind", ["w8a8", "switchback", "prepared"])


@each_layer
def test_a_layer_follows_autocast(device, randn, kind):
    pt.compiler.reset()
    (layer, linear), x = frozen(kind, device), randn(5, 32)
    for each in layer, pt.compile(layer, fullgraph=True, backend="aot_eager"):
        assert each(x).dtype == pt.float32
        with pt.autocast(device, pt.bfloat16):
            y = each(x)
        assert y.dtype == pt.bfloat16
        assert_near(y, linear(x), 0.015, any_type=True)


@each_layer
def test_a_layer_can_be_copied_and_saved(device, randn, kind):
    layer, x, file = frozen(kind, device)[0], randn(5, 32), io.BytesIO()
    pt.save(layer, file)
    for other in copy.deepcopy(layer), pt.load(io.BytesIO(file.getvalue()), weights_only=False):
        assert pt.equal(other(x), layer(x))


@each_layer
def test_a_layer_runs_on_meta_tensors(kind):
    assert frozen(kind, "meta")[0](pt.empty(5, 32, device="meta")).shape == (5, 24)


@pytest.mark.parametrize("dtype", [pt.half, pt.bfloat16, pt.float32])
def test_w8a8_quantizes_as_the_operator_does_and_saves_without_loss(device, randn, dtype):
    linear = nn.Linear(256, 300, False, device, dtype)
    linear.weight.data = (randn(300, 256) * 4 ** randn(300, 1)).to(dtype)
    linear.weight.data[0] = 0
    layer, restored = W8A8Linear.from_float(linear), W8A8Linear(256, 300, False, device, dtype)
    restored.load_state_dict(layer.state_dict())
    wanted = ops.quantize_with_scales(linear.weight.detach())
    for each in layer, restored:
        assert_close((each.weight_int8, each.weight_scale), wanted, rtol=0, atol=0)
    # A float layer must not take the int8 values for its weights.
    assert linear.load_state_dict(layer.state_dict(), strict=False).missing_keys == ["weight"]


@pytest.mark.parametrize("assign", [False, True])
def test_w8a8_quantizes_a_float_checkpoint(device, randn, assign):
    (wanted, linear), x = frozen("w8a8", device), randn(5, 32)
    layer = W8A8Linear(32, 24, device="meta" if assign else device)
    assert not any(layer.load_state_dict(linear.state_dict(), strict=False, assign=assign))
    assert pt.equal(layer(x), wanted(x))
    assert layer.load_state_dict({}, strict=False).missing_keys == list(layer.state_dict())


VALUES, SCALE = pt.ones(24, 32, dtype=pt.int8), pt.ones(24)


@pytest.mark.parametrize(
    ("state", "said"),
    [
        ({"weight": VALUES}, "weight comes without weight_scale"),
        ({"weight_scale": SCALE}, "weight_scale comes without weight"),
        ({"weight": VALUES.half(), "weight_scale": SCALE}, "must be torch.int8 beside"),
        ({"weight": VALUES, "weight_scale": SCALE[:1]}, r"weight_scale has the shape \(1,\)"),
        ({"weight": VALUES.T.float()}, r"weight has the shape \(32, 24\)"),
        ({"weight": VALUES.byte()}, "weight is torch.uint8"),
    ],
)
def test_w8a8_refuses_a_weight_that_it_cannot_read(state, said):
    layer = frozen("w8a8", "cpu")[0]
    before = copy.deepcopy(layer.state_dict())
    with pytest.raises(ArgumentError, match=said):
        layer.load_state_dict(state | {"bias": SCALE}, strict=False)
    assert_close(layer.state_dict(), before, rtol=0, atol=0)


READS = {
    "float": lambda w: w.float(),
    "double": lambda w: w.to(pt.float64),
    "host": lambda w: w.cpu(),
    "linear": lambda w: nn.functional.linear(w[:3].clone(), w),
    "views": lambda w: w.T.reshape(4, -1)[1:].chunk(2, 1)[1] * 2,
    "data": lambda w: pt.cat([w.data, w.detach()]),
    "list": lambda w: pt.tensor(w.tolist()),
    "numpy": lambda w: pt.from_numpy(w.cpu().numpy()),
    "dlpack": lambda w: pt.from_dlpack(w),
    "copy": copy.deepcopy,
    "parameter": lambda w: nn.Parameter(w) + 1,
}


@pytest.mark.parametrize("mode", [pt.enable_grad, pt.inference_mode])
@pytest.mark.parametrize("read", READS)
def test_w8a8s_weight_reads_as_floats(device, read, mode):
    layer = frozen("w8a8", device)[0]
    floats, early = layer.weight_int8 * layer.weight_scale[:, None], layer.weight
    with mode():
        for weight in early, layer.weight:
            assert_close(READS[read](weight).clone(), READS[read](floats))


def add_to_data(layer):
    layer.weight.data += 0.5


def replace_data(layer):
    layer.weight.data = layer.weight.data.flip(0)


def replace_for_a_while(layer):
    kept, layer.weight.data = layer.weight.data, pt.zeros_like(layer.weight)
    layer.weight.data = kept


def set_rows(layer):
    layer.weight[2:9] = 0


WRITES = {
    "scale": lambda layer: layer.weight.div_(4),
    "init": lambda layer: nn.init.constant_(layer.weight, 3),
    "view": lambda layer: layer.weight.T.chunk(2)[1].neg_(),
    "out": lambda layer: pt.neg(layer.weight, out=layer.weight),
    "foreach": lambda layer: pt._foreach_mul_([layer.weight], 2),
    "assign": lambda layer: setattr(layer, "weight", nn.Parameter(layer.weight[:, :16] * 2)),
} | {write.__name__: write for write in (add_to_data, replace_data, replace_for_a_while, set_rows)}


@pytest.mark.parametrize("write", WRITES)
def test_a_write_to_w8a8s_weight_takes_effect(device, randn, write):
    layer, linear = frozen("w8a8", device)
    with pt.no_grad():
        for each in layer, linear:
            WRITES[write](each)
        x = randn(40, linear.weight.shape[1])
        assert_near(layer(x), linear(x), 0.015)


@pytest.mark.parametrize("write", ["scale", "view", "set_rows"])
def test_a_compiled_write_takes_effect(device, randn, write):
    pt.compiler.reset()
    (layer, linear), x = frozen("w8a8", device), randn(40, 32)

    def step(layer):
        WRITES[write](layer)
        return layer(x)

    assert_near(pt.compile(step, fullgraph=True, backend="aot_eager")(layer), step(linear), 0.015)
    assert_near(layer(x), linear(x), 0.015)


def test_w8a8s_weight_refuses_what_it_cannot_do():
    layer = frozen("w8a8", "cpu")[0]
    for action, said in [
        (lambda: layer.weight.data_ptr(), "no floats in memory"),
        (lambda: layer.weight.t_(), "cannot reshape"),
        (lambda: setattr(layer, "weight", VALUES), "must be a matrix of floats"),
        (lambda: setattr(layer.weight[0], "data", SCALE), "a view of a quantised weight"),
    ]:
        with pytest.raises(ArgumentError, match=said):
            action()


def test_switchback_takes_saved_tensors_that_a_hook_has_narrowed(device, randn):
    layer = SwitchBackLinear(24, 16, device=device)
    x, grad = randn(9, 24, dtype=pt.bfloat16), randn(9, 16, dtype=pt.bfloat16)
    wanted = run(layer, x, grad)[1]
    with pt.autograd.graph.saved_tensors_hooks(pt.Tensor.bfloat16, lambda each: each):
        assert_near(run(layer, x, grad)[1], wanted, 0.02)
