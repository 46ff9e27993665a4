"""After quantize_, a model computes what it did, and says which layers are in int8."""

import copy
import io
import logging

import pytest
import torch as pt
from near import assert_near
from tilewright import ArgumentError
from tilewright.nn import W8A8Linear, quantize_
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations, prune

pytestmark = pytest.mark.usefixtures("no_grad")


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class Named(nn.Linear):
    def describe(self):
        return f"{self.in_features} wide"


class Parent(nn.Module):
    def __init__(self, use, device):
        super().__init__()
        self.layer, self.use = nn.Linear(32, 24, device=device), use
        self.unregistered = [self.layer]

    def forward(self, x):
        return self.use(self, x)


USES = {
    "float": lambda self, x: functional.linear(x.float(), self.layer.weight.float()),
    "product": lambda self, x: x @ self.layer.weight.T + self.layer.bias,
    "dtype": lambda self, x: self.layer(x.to(self.layer.weight.dtype)),
    "slice": lambda self, x: functional.linear(x, self.layer.weight[:8]),
    "type": lambda self, x: self.layer(x) if isinstance(self.layer, nn.Linear) else x,
    "reference": lambda self, x: self.unregistered[0](x),
}


@pytest.mark.parametrize("dtype", [pt.float32, pt.bfloat16])
@pytest.mark.parametrize("use", USES)
def test_however_the_parent_uses_the_layer(device, randn, use, dtype):
    pt.compiler.reset()
    model, x = Parent(USES[use], device), randn(9, 32, dtype=dtype)
    wanted = copy.deepcopy(model).to(dtype)(x)
    quantize_(model).to(dtype)
    assert isinstance(model.unregistered[0], W8A8Linear)
    assert_near(model(x), wanted, 0.02)
    pt.testing.assert_close(pt.compile(model, fullgraph=True, backend="aot_eager")(x), model(x))


def wrap_forward(layer):
    inner = layer.forward
    layer.forward = lambda x: inner(x + 1).relu()


@pytest.mark.filterwarnings("ignore:.*weight_norm. is deprecated")
@pytest.mark.parametrize(
    ("change", "converts"),
    [
        (lambda layer: layer.register_forward_hook(lambda _, args, y: -y), True),
        (lambda layer: layer.register_forward_pre_hook(lambda _, args: args[0].abs()), True),
        (lambda layer: layer.register_forward_hook(lambda m, args, y: y @ m.weight), True),
        (wrap_forward, True),
        (lambda layer: prune.l1_unstructured(layer, "bias", 0.5), True),
        (lambda layer: prune.l1_unstructured(layer, "weight", 0.5), False),
        (nn.utils.weight_norm, False),
        (parametrizations.weight_norm, False),
        (parametrizations.spectral_norm, False),
    ],
)
def test_whatever_is_attached_to_the_layer(device, randn, change, converts):
    model, x = nn.Sequential(nn.Linear(32, 24, device=device)), randn(9, 32)
    change(model[0])
    wanted = model.eval()(x)
    assert_near(quantize_(model)(x), wanted, 0.02)
    assert isinstance(model[0], W8A8Linear) == converts
    reasons = {} if converts else {"0": "its parameters are computed from others"}
    assert model.quantization_report.left == reasons


def test_a_hook_can_still_be_removed(randn, device):
    model, x = nn.Sequential(nn.Linear(32, 24, device=device)), randn(9, 32)
    wanted, handle = model(x), model[0].register_forward_hook(lambda _, args, y: -y)
    quantize_(model)
    handle.remove()
    assert_near(model(x), wanted, 0.02)


def test_a_subclass_survives_copying_and_saving(device, randn):
    model, x, file = nn.Sequential(Named(32, 24, device=device)), randn(9, 32), io.BytesIO()
    pt.save(quantize_(model), file)
    for other in copy.deepcopy(model), pt.load(io.BytesIO(file.getvalue()), weights_only=False):
        assert isinstance(other[0], W8A8Linear) and other[0].describe() == "32 wide"
        assert pt.equal(other(x), model(x))


def test_parameters_that_are_mapped_from_an_odd_offset():
    """As distilgpt2's are, after from_pretrained."""
    model, x = nn.Sequential(nn.Linear(32, 24)), pt.randn(9, 32)
    for each in model.parameters():
        memory = bytearray(b"\0" + each.numpy().tobytes())
        each.data = pt.frombuffer(memory, dtype=each.dtype, offset=1).view(each.shape)
    wanted = copy.deepcopy(model)(x)
    assert_near(quantize_(model)(x), wanted, 0.02)


@pytest.mark.parametrize("when", ["made", "converted"])
def test_inference_mode(when):
    with pt.inference_mode(when == "made"):
        model, x = nn.Sequential(nn.Linear(32, 24)), pt.randn(9, 32)
    wanted = model(x)
    with pt.inference_mode(when == "converted"):
        quantize_(model)
    assert_near(model(x), wanted, 0.02)


def test_the_floats_are_freed():
    model = quantize_(nn.Sequential(nn.Linear(256, 256, bias=False)))
    assert sum(each.nbytes for each in (*model.parameters(), *model.buffers())) == 256 * 260


def test_it_says_what_it_converted_and_what_it_left(caplog):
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
    assert_near(model(tokens), original(tokens), 0.02)
    assert [record.levelno for record in caplog.records] == [logging.WARNING]
    assert caplog.messages[0].splitlines() == [
        "quantize_ converted 2 and left 6",
        "  converted: 1.0, 1.2",
        "  left, as Doubled has a forward of its own: 2",
        "  left, as MultiheadAttention is not a linear layer: 3.self_attn",
        "  left, as MultiheadAttention uses its weight directly: 3.self_attn.out_proj",
        "  left, as TransformerEncoderLayer uses its weight directly: 3.linear1, 3.linear2",
        "  left, as its weight is tied to another module's: 4",
    ]
    wanted = original(tokens)
    report = quantize_(original, lambda layer, name: name == "4").quantization_report
    assert report.converted == ("4",) and report.left["1.0"] == "filter_fn passed it over"
    assert isinstance(original[4], W8A8Linear) and type(original[1][0]) is nn.Linear
    assert_near(original(tokens), wanted, 0.02)


def test_converting_nothing_is_not_silent(caplog):
    quantize_(nn.Sequential(nn.ReLU()))
    assert caplog.messages == ["quantize_ converted 0 and left 0"]
    assert (
        "Uninitialized" in quantize_(nn.Sequential(nn.LazyLinear(4))).quantization_report.left["0"]
    )


def test_a_second_call_changes_nothing():
    model = quantize_(nn.Sequential(nn.Linear(8, 8)))
    values = model[0].weight_int8
    assert quantize_(model).quantization_report.converted == ("0",)
    assert model[0].weight_int8 is values


def test_an_error_changes_nothing():
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4).double())
    with pytest.raises(ArgumentError, match=r"1\.weight is torch\.float64"):
        quantize_(model)
    assert type(model[0]) is nn.Linear and model[0].bias.requires_grad
    with pytest.raises(ArgumentError, match="from_float"):
        quantize_(model[0])
    with pytest.raises(ArgumentError, match=r"model must be a torch\.nn\.Module, not dict"):
        quantize_({})
