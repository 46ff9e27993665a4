"""quantize_ with Hugging Face's libraries."""

import copy

import pytest
import torch as pt
import transformers
from near import assert_near
from tilewright.nn import W8A8Linear, quantize_
from tiny_models import ARCHITECTURES, build
from torch import nn
from torch.testing import assert_close

pytestmark = pytest.mark.usefixtures("no_grad")


def in_int8(model):
    return [name for name, layer in model.named_modules() if isinstance(layer, W8A8Linear)]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_an_architecture_stays_near_and_comes_back(device, tmp_path, name):
    model, inputs = build(name, device)
    wanted = copy.deepcopy(model)(**inputs).logits
    layers = {n for n, layer in model.named_modules() if isinstance(layer, nn.Linear)}
    report = quantize_(model).quantization_report
    assert layers <= {*report.converted, *report.left}
    assert len(layers & report.left.keys()) < len(report.converted) / 4
    model.save_pretrained(tmp_path)
    got = model(**inputs).logits
    assert_near(got, wanted, 0.03)
    assert not pt.equal(got, wanted)

    restored, faults = type(model).from_pretrained(tmp_path, output_loading_info=True)
    assert not any(faults.values()) and in_int8(restored) == in_int8(model)
    assert_close(restored.to(device)(**inputs).logits, got)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [pt.float32, pt.bfloat16])
def test_a_model_of_distilgpt2s_size(dtype):
    """Each layer is held to the formula on its own input, and the whole to the float model."""
    pt.manual_seed(0)
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6)).cuda().eval()
    tokens = pt.randint(50257, (2, 300), device="cuda")
    wanted, checked = model(tokens).logits, []

    def check(layer, args, y):
        x = args[0].float()
        top = x.abs().amax(-1, keepdim=True)
        sums = (127 * (x / top)).round().double() @ layer.weight_int8.double().T
        exact = sums * top / 127 * layer.weight_scale + layer.bias
        assert_close(y, exact.to(dtype))
        checked.append(layer)

    for name in quantize_(model.to(dtype)).quantization_report.converted:
        model.get_submodule(name).register_forward_hook(check)
    assert_near(model(tokens).logits.float(), wanted, 0.05)
    assert len(checked) == 24
    assert model.generate(tokens[:1, :8], min_new_tokens=4, max_new_tokens=4).shape == (1, 12)


@pytest.mark.parametrize("dtype", [pt.half, pt.bfloat16])
def test_a_narrow_model_comes_back_in_shards(device, tmp_path, dtype):
    model, inputs = build("gpt2", device)
    quantize_(model.to(dtype), lambda _, name: "mlp" in name or name == "lm_head")
    wanted = model(**inputs).logits
    for folder in "first", "second":
        model.save_pretrained(tmp_path / folder, max_shard_size="40KB")
        model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / folder).to(device)
        assert len(in_int8(model)) == 5 and pt.equal(model(**inputs).logits, wanted)
    assert_near(model.float()(**inputs).logits, wanted.float(), 0.03)
    assert len(in_int8(transformers.AutoModel.from_pretrained(tmp_path / "first"))) == 4


def test_a_part_of_a_model_comes_back(tmp_path):
    model, inputs = build("llama")
    for part, scheme in (model.model.layers[0], "w4a16"), (model.model, "fp8_blocks"):
        quantize_(part, scheme=scheme)
        model.save_pretrained(tmp_path)
        restored = type(model).from_pretrained(tmp_path)
        assert pt.equal(restored(**inputs).logits, model(**inputs).logits)


def test_in_a_new_process_without_the_formats_library(python, tmp_path):
    model, inputs = build("gpt2")
    quantize_(model).save_pretrained(tmp_path / "model")
    pt.save(inputs, tmp_path / "inputs.pt")
    python("""
        import sys, torch
        sys.modules["compressed_tensors"] = None
        import tilewright.nn
        assert "transformers" not in sys.modules
        from transformers import AutoModelForCausalLM
        model = AutoModelForCausalLM.from_pretrained("model")
        torch.save(model(**torch.load("inputs.pt")).logits.detach(), "logits.pt")""")
    got, wanted = pt.load(tmp_path / "logits.pt"), model(**inputs).logits
    assert_near(got, wanted, 1e-5)


@pytest.mark.parametrize("name", ["gpt2", "falcon"])
def test_a_float_checkpoint_is_quantized_on_the_way_in(device, name):
    source, inputs = build(name, device)
    model = quantize_(copy.deepcopy(source))
    for parameter in source.parameters():
        parameter.add_(pt.randn_like(parameter), alpha=0.02)
    assert not any(model.load_state_dict(source.state_dict(), strict=False))
    assert pt.equal(model(**inputs).logits, quantize_(source)(**inputs).logits)


def test_a_copy_of_a_conv1d_loads_into_a_new_layer(device, randn):
    conv, x = transformers.pytorch_utils.Conv1D(32, 32).to(device), randn(5, 32)
    layer = W8A8Linear(32, 32, device=device)
    layer.load_state_dict(W8A8Linear.from_float(conv).state_dict())
    assert_near(layer(x), conv(x), 0.03)


@pytest.mark.parametrize("name", ["falcon", "longcat_flash", "rwkv"])
def test_a_model_compiles(device, name):
    """RWKV divides some of its layers' weights, in place, in its first call."""
    pt.compiler.reset()
    model, inputs = build(name, device)
    wanted = copy.deepcopy(model)(**inputs).logits
    compiled = pt.compile(quantize_(model), fullgraph=name == "falcon", backend="aot_eager")
    assert_near(compiled(**inputs, use_cache=False).logits, wanted, 0.03)


def test_accelerates_hook_runs_around_the_int8_product(device, randn):
    hooks = pytest.importorskip("accelerate.hooks")

    class Negate(hooks.ModelHook):
        def post_forward(self, module, output):
            return -output

    model, x = nn.Sequential(nn.Linear(32, 24, device=device)), randn(5, 32)
    wanted = W8A8Linear.from_float(model[0])(x)
    hooks.add_hook_to_module(model[0], Negate())
    assert pt.equal(quantize_(model)(x), -wanted)
    hooks.remove_hook_from_module(model[0])
    assert pt.equal(model(x), wanted)


@pytest.mark.parametrize("offload_first", [True, False])
def test_accelerates_offloading(device, offload_first):
    accelerate = pytest.importorskip("accelerate")
    model, inputs = build("llama")
    wanted = model(**inputs).logits
    if offload_first:
        report = quantize_(accelerate.cpu_offload(model, pt.device(device))).quantization_report
        assert set(report.left.values()) == {"its weight is offloaded"}
    else:
        accelerate.cpu_offload(quantize_(model), pt.device(device))
    assert_near(model(**inputs).logits.cpu(), wanted, 0.03)


@pytest.mark.parametrize("adapt_first", [True, False])
@pytest.mark.parametrize(("name", "target"), [("llama", "o_proj"), ("gpt2", "attn.c_proj")])
def test_a_lora_applies_and_merges(device, tmp_path, name, target, adapt_first):
    peft = pytest.importorskip("peft")

    def adapt(model):
        pt.manual_seed(1)
        options = {"fan_in_fan_out": name == "gpt2", "init_lora_weights": False}
        return peft.get_peft_model(model, peft.LoraConfig(target_modules=[target], **options))

    model, inputs = build(name, device)
    wanted = adapt(copy.deepcopy(model))(**inputs).logits
    assert (wanted - model(**inputs).logits).norm() > 0.1 * wanted.norm()
    adapted = quantize_(adapt(model)) if adapt_first else adapt(quantize_(model))
    assert not any("lora" in each for each in in_int8(adapted))
    assert_near(adapted(**inputs).logits, wanted, 0.03)
    merged = adapted.merge_and_unload()
    assert_near(merged(**inputs).logits, wanted, 0.03)
    merged.save_pretrained(tmp_path)
    assert in_int8(type(merged).from_pretrained(tmp_path)) == in_int8(merged)
