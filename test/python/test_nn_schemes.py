"""What every scheme's layer does. test_nn_checkpoints.py has an outside check of the weights."""

import copy
import gc
import io
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch as pt
import transformers
from near import assert_near
from tilewright import ArgumentError, Kernel, ops
from tilewright.nn import (
    W4A16,
    W8A8,
    W8A16,
    Fp8Blocks,
    Fp8Rows,
    QuantizedLinear,
    W8A8Linear,
    quantize_,
)
from tiny_models import build
from torch import nn
from torch.testing import assert_close
from transformers.models.mixtral.modeling_mixtral import MixtralExperts

#: The most that rounding a weight may cost, as a share of its norm.
SCHEMES = {
    W8A8(): 0.005,
    W8A16(): 0.005,
    W8A16(32): 0.006,
    W4A16(): 0.075,
    W4A16(32, zeros=True): 0.07,
    Fp8Rows(): 0.03,
    Fp8Blocks(): 0.03,
}
each_scheme = pytest.mark.parametrize("scheme", SCHEMES, ids=str)
N, K = 133, 141


def assert_same(got, wanted):
    assert_close(got, wanted, rtol=0, atol=0)


def as_the_kernel_sees(x, scheme):
    if not scheme.quantizes_input:
        return x.bfloat16() if x.dtype == pt.float32 else x
    if scheme == Fp8Blocks():
        values, scale = ops.fp8_quantize_1x128(x)
        return values.float() * scale.T.repeat_interleave(128, 1)[:, :K]
    values, scale = (ops.quantize_with_scales if scheme == W8A8() else ops.fp8_quantize_rowwise)(x)
    return values.float() * scale[:, None]


@each_scheme
@pytest.mark.parametrize("dtype", [pt.half, pt.float32])
def test_the_product_and_its_gradient(device, randn, scheme, dtype):
    linear = nn.Linear(K, N, device=device, dtype=dtype)
    layer = QuantizedLinear.from_float(linear, scheme=scheme)
    assert_near(layer.weight, linear.weight, SCHEMES[scheme])
    x, grad = randn(2, 3, K, dtype=dtype), randn(2, 3, N, dtype=dtype)
    y = layer(x)
    # Weights in groups are rounded to 16 bits on their way to the tensor cores.
    weight = layer.weight.clone()
    seen = as_the_kernel_sees(weight, scheme) if isinstance(scheme, W4A16) else weight
    seen = as_the_kernel_sees(weight, scheme) if scheme == W8A16(32) else seen
    wanted = as_the_kernel_sees(x.flatten(0, 1), scheme).double() @ seen.double().T + layer.bias
    assert y.dtype == dtype
    share = 1e-6 if (dtype, device) == (pt.float32, "cpu") else 1e-3
    assert_near(y.flatten(0, 1), wanted, share, any_type=True)
    assert layer(x[:0]).shape == (0, 3, N) and pt.equal(layer(x[1, 2]), y[1, 2])

    layer.bias.requires_grad_()
    tracked = layer(x.requires_grad_())
    assert pt.equal(tracked, y)
    got = pt.autograd.grad(tracked, (x, layer.bias), grad)
    assert_close(got, (grad @ weight, grad.sum((0, 1))))


@pytest.mark.parametrize("scheme", [W4A16(32, zeros=True), Fp8Blocks()], ids=str)
def test_a_training_step_compiles_under_autocast(device, randn, scheme):
    pt.compiler.reset()
    model = quantize_(nn.Sequential(nn.Linear(K, N, device=device)), scheme=scheme)

    def step(x):
        with pt.autocast(device, pt.bfloat16):
            return model(x) + model[0].weight[0, 0].bfloat16()

    compiled = pt.compile(step, fullgraph=True, dynamic=True, backend="aot_eager")
    x, grad = randn(6, K).requires_grad_(), randn(6, N, dtype=pt.bfloat16)
    results = [(y := each(x), *pt.autograd.grad(y, x, grad)) for each in (compiled, step)]
    assert_same(*results)
    assert [each.dtype for each in results[0]] == [pt.bfloat16, pt.float32]


def test_the_operator_is_sound(device, randn):
    layer = QuantizedLinear.from_float(nn.Linear(64, 8, device=device), scheme="w4a16")
    weight = layer.weight_quantized, layer.weight_scale, None
    arguments = randn(3, 64).requires_grad_(), *weight, layer.bias, str(W4A16()), pt.float32
    results = pt.library.opcheck(pt.ops.tilewright.quantized_linear.default, arguments)
    assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize("scheme", ["w4a16", "fp8_rows"])
@pytest.mark.parametrize("shape", [(128,), (2, 3, 128), (1,) * 8 + (2, 128)])
def test_a_pytorch_with_no_quick_way_gives_the_same(monkeypatch, scheme, shape):
    layer = QuantizedLinear.from_float(pt.nn.Linear(128, 16), scheme=scheme)
    x = pt.randn(shape)
    quick = layer(x)
    assert quick.equal(layer(x.view(-1, 128)).view(*shape[:-1], 16))
    monkeypatch.setattr(Kernel, "_run_for_layer", lambda *_: False)
    assert layer(x).equal(quick)


def test_an_eager_call_goes_round_the_dispatcher_unless_it_is_watched(monkeypatch):
    layer, x = QuantizedLinear(64, 8, scheme="w4a16"), pt.ones(2, 64)
    with pt.autograd.profiler.profile() as profile:
        layer(x)
    assert "tilewright::quantized_linear" in {event.name for event in profile.function_events}
    monkeypatch.setattr(pt._ops.OpOverload, "__call__", None)
    # Nor does a launch go through Python.
    monkeypatch.setattr(Kernel, "_call", None)
    assert not layer(x).any() and layer(x.requires_grad_()).requires_grad


@pytest.mark.parametrize("scheme", [W8A8(), W4A16(), Fp8Blocks()], ids=str)
def test_an_input_of_any_rank_and_strides(device, randn, scheme):
    layer = QuantizedLinear.from_float(nn.Linear(64, 8, device=device), scheme=scheme)
    x = randn(3, 4, 128)
    for each in x[1:, :, :64], x[..., 64:].transpose(0, 1), x[2, 3, 64:], x.view(2, 3, 4, 64)[1:]:
        y = layer(each)
        assert y.is_contiguous() and y.shape == (*each.shape[:-1], 8)
        assert_close(y.view(-1, 8), layer(each.reshape(-1, 64).clone()))
    with pytest.raises(ArgumentError, match=r"shape \(3, 4, 128\), but must end in 64"):
        layer(x)


@pytest.mark.parametrize("columns", [1025, 14336, 18944])
@pytest.mark.parametrize("scheme", [W8A8(), Fp8Rows()], ids=str)
def test_a_long_row_is_quantised_as_a_weight_is(randn, scheme, columns):
    x = randn(3, columns, dtype=pt.bfloat16)
    x[0, -1] = 9
    values, scale = (ops.quantize_with_scales if scheme == W8A8() else ops.fp8_quantize_rowwise)(x)
    wanted = scheme.quantize(x)
    assert_same((values.view(wanted.values.dtype), scale), wanted[:2])


@pytest.mark.parametrize(
    ("scheme", "quantize"),
    [(Fp8Rows(), ops.fp8_quantize_rowwise), (Fp8Blocks(), ops.fp8_quantize_128x128)],
)
def test_fp8_weights_are_those_of_the_operators(device, randn, scheme, quantize):
    linear = nn.Linear(K, N, device=device, dtype=pt.half)
    linear.weight.data[128:] = 0
    layer, (values, scale) = (
        QuantizedLinear.from_float(linear, scheme=scheme),
        quantize(linear.weight.data),
    )
    assert_same((layer.weight_quantized, layer.weight_scale), (values.view(pt.uint8), scale))


@each_scheme
def test_zeros_stay_and_nan_is_not_hidden(device, randn, scheme):
    linear = nn.Linear(K, 3 * 128, bias=False, device=device)
    linear.weight.data[:128], linear.weight.data[128, 0] = 0, pt.nan
    y = QuantizedLinear.from_float(linear, scheme=scheme)(randn(2, K))
    assert not y[:, :128].any() and y[:, 128].isnan().all() and y[:, 256:].isfinite().all()


@each_scheme
def test_a_model_is_kept_without_loss(device, randn, scheme):
    def blank(device):
        return nn.Sequential(nn.Linear(K, N, device=device))

    model, x, file = quantize_(blank(device), scheme=scheme), randn(2, K), io.BytesIO()
    pt.save(model, file)
    others = [copy.deepcopy(model), pt.load(io.BytesIO(file.getvalue()), weights_only=False)]
    others += [quantize_(blank(each), scheme=scheme) for each in (device, "meta")]
    others.append(nn.Sequential(QuantizedLinear(K, N, device=device, scheme=scheme)))
    for i, other in enumerate(others[2:]):
        other.load_state_dict(copy.deepcopy(model.state_dict()), assign=i == 1)
    wanted = model(x)
    model.load_state_dict(blank(device).state_dict())
    assert not pt.equal(model(x), wanted)
    assert all(pt.equal(other(x), wanted) for other in others)
    size = sum(each.nbytes for each in model.state_dict().values())
    assert size < N * K * (scheme.bits + 2) / 8


@each_scheme
def test_a_write_to_the_weight_takes_effect(device, scheme):
    linear = nn.Linear(K, N, device=device).requires_grad_(False)
    layer = QuantizedLinear.from_float(linear, scheme=scheme)
    for each in layer, linear:
        each.weight[2:40].mul_(-3)
    assert_near(layer.half().weight, linear.weight, 2 * SCHEMES[scheme], any_type=True)


def two_layers():
    return nn.Sequential(nn.Linear(64, 16), nn.LayerNorm(16), nn.Linear(16, 8))


@pytest.mark.parametrize(
    ("key", "change", "said"),
    [
        ("2.weight_scale", None, "2.weight_packed comes without 2.weight_scale"),
        ("2.weight_zero_point", None, "comes without 2.weight_zero_point"),
        ("2.", None, "2.weight_packed is missing"),
        ("1.bias", None, "1.bias is missing"),
        ("2.weight_packed", lambda t: t[:7], r"2.weight_packed has the shape \(7, 2\)"),
        ("2.weight_packed", lambda t: t.float(), "2.weight_packed is torch.float32"),
        ("2.weight_shape", lambda t: t - 1, r"2.weight_shape is \[7, 15\]"),
        ("2.bias", lambda t: t[:7], r"2.bias has the shape \(7,\)"),
        ("2.weight_g_idx", lambda _: pt.ones(16), "2.weight_g_idx is in the state dictionary"),
    ],
)
def test_a_bad_state_changes_nothing(key, change, said):
    model, source = (quantize_(two_layers(), scheme=W4A16(32, zeros=True)) for _ in "ab")
    before, state = copy.deepcopy(model.state_dict()), source.state_dict()
    if change:
        state[key] = change(state.get(key))
    else:
        state = {name: each for name, each in state.items() if not name.startswith(key)}
    with pytest.raises(ArgumentError, match=said):
        model.load_state_dict(state)
    assert_same(model.state_dict(), before)


@pytest.mark.parametrize("saved", [W4A16(64), W4A16(32, zeros=True), W8A16(32), W8A8()], ids=str)
def test_another_schemes_state_is_refused(saved):
    state = quantize_(two_layers(), scheme=saved).state_dict()
    with pytest.raises(ArgumentError, match=r"^0\.weight_"):
        copy.deepcopy(quantize_(two_layers(), scheme=W4A16(32))).load_state_dict(state, False)


def test_a_hook_may_still_rename_keys_and_the_model_is_freed_at_once():
    def rename(module, state, prefix, *_):
        state[prefix + "bias"] = state.pop(prefix + "beta")

    model = quantize_(two_layers())
    model[1].register_load_state_dict_pre_hook(rename)
    state = model.state_dict()
    state["1.beta"] = state.pop("1.bias") + 1
    model.load_state_dict(state)
    assert model[1].bias.eq(1).all()
    gc.disable()
    try:
        alive = weakref.ref(model)
        del model
        assert alive() is None
    finally:
        gc.enable()


def test_schemes_can_be_mixed():
    model = quantize_(two_layers(), lambda _, name: name == "0", scheme="fp8_rows")
    assert quantize_(model).quantization_report.left == {"0": "it is already in Fp8Rows()"}
    assert [isinstance(model[i], W8A8Linear) for i in (0, 2)] == [False, True]


def test_a_bad_scheme_is_named():
    for call, said in [
        (lambda: quantize_(two_layers(), scheme="int4"), "scheme is 'int4', but must be one of"),
        (lambda: quantize_(two_layers(), "w4a16"), "a scheme goes by name"),
        (lambda: W4A16(48), "group_size is 48"),
        (lambda: W4A16(zeros=1), "zeros is 1"),
        (lambda: W8A8Linear(4, 4, scheme="w4a16"), "W8A8Linear cannot hold W4A16"),
        (lambda: QuantizedLinear(4, 4, device="meta")(pt.ones(4)), "layer's weight is on meta"),
    ]:
        with pytest.raises(ArgumentError, match=said):
            call()


@pytest.mark.parametrize("scheme", ["w8a8", "w4a16"])
def test_a_lora_gets_the_gradients_of_the_dequantised_model(device, scheme):
    peft = pytest.importorskip("peft")
    floats, inputs = build("llama", device)
    model = quantize_(copy.deepcopy(floats), scheme=scheme)
    for name in model.quantization_report.converted:
        floats.get_submodule(name).weight.data = model.get_submodule(name).weight.clone()
    gradients = []
    for each in model, floats:
        pt.manual_seed(1)
        config = peft.LoraConfig(target_modules=["v_proj", "up_proj"], init_lora_weights=False)
        adapted = peft.get_peft_model(each, config)
        adapted(**inputs, labels=inputs["input_ids"]).loss.backward()
        gradients.append([p.grad for p in adapted.parameters() if p.requires_grad])
    assert len(gradients[0]) == 8
    for got, wanted in zip(*gradients, strict=True):
        assert_near(got, wanted, 0.03)


def test_a_mixtures_experts(device, randn):
    config = transformers.MixtralConfig(hidden_size=64, intermediate_size=40, num_local_experts=4)
    config._experts_implementation = "eager"
    floats = nn.Sequential(MixtralExperts(config)).to(device)
    for stack in floats.parameters():
        stack.data = randn(*stack.shape) / 8
    model = quantize_(copy.deepcopy(floats), lambda *_: False)
    assert type(model[0]) is MixtralExperts and list(model.quantization_report.left) == ["0"]
    quantize_(model, lambda layer, name: name != "0.2.up_layer", scheme="w8a16")
    assert len(model.quantization_report.converted) == 11
    assert model[0].get_submodule("2.up_layer").weight.untyped_storage().nbytes() == 40 * 64 * 4

    # No token takes expert 1, and an id of 4 names no expert.
    ids = pt.tensor([[0, 2], [3, 2], [4, 0], [2, 3], [4, 4]], device=device)
    x, shares, grad = randn(5, 64).requires_grad_(), randn(5, 2).requires_grad_(), randn(5, 64)
    for stack in floats.parameters():
        stack.data = stack.data.flip(0)
    model.load_state_dict(floats.state_dict())
    # Not every version of transformers takes that id.
    outputs = copy.deepcopy(model)[0](x, ids, shares), floats[0](x, ids % 4, shares * (ids < 4))
    results = [(y, *pt.autograd.grad(y, (x, shares), grad)) for y in outputs]
    for got, wanted in zip(*results, strict=True):
        assert_near(got, wanted, 0.02)
    assert model[0](x[:0], ids[:0], shares[:0]).shape == (0, 64)


def test_tensor_parallelism(tmp_path):
    command = [sys.executable, Path(__file__).with_name("split_layers.py"), tmp_path / "store"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("scheme", [W8A8(), W4A16(32, zeros=True)], ids=str)
@pytest.mark.parametrize("reads_weight", [False, True])
@pytest.mark.parametrize("loads", [False, True])
def test_a_write_between_the_passes_is_refused(device, randn, scheme, reads_weight, loads):
    layer = QuantizedLinear.from_float(nn.Linear(8, 8, device=device), scheme=scheme)
    x = randn(1, 8).requires_grad_()
    y = nn.functional.linear(x, layer.weight) if reads_weight else layer(x)
    if loads:
        layer.load_state_dict(nn.Linear(8, 8).state_dict())
    else:
        layer.weight[:4].mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    assert_close(pt.autograd.grad(layer(x).sum(), x)[0][0], layer.weight.sum(0))


def test_the_operator_takes_a_layers_nibbles_only_as_what_they_are(device, randn):
    layer = QuantizedLinear.from_float(nn.Linear(64, 8, False, device, pt.half), scheme="w4a16")
    x, held = randn(2, 64, dtype=pt.half), layer.weight_quantized
    assert pt.equal(ops.w4a16_linear(x, held.view(pt.int16), layer.weight_scale), layer(x))
    with pytest.raises(ArgumentError, match="int32"):
        ops.w4a16_linear(x, held, layer.weight_scale)


@each_scheme
def test_a_new_layer_of_no_inputs_gives_its_bias(device, scheme):
    layer = QuantizedLinear(0, 4, device=device, scheme=scheme)
    layer.bias += 1
    assert layer(pt.zeros(2, 0, device=device)).tolist() == [[1] * 4] * 2
