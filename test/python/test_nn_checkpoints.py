"""Checkpoints in the compressed-tensors format, to and from the library of that name."""

import copy
import json
import re
import shutil

import pytest
import torch as pt
import transformers
from safetensors.torch import load_file, save_file
from tilewright import ArgumentError
from tilewright.nn import W4A16, W8A8, W8A16, Fp8Blocks, Fp8Rows, QuantizedLinear, quantize_
from tiny_models import build
from torch.testing import assert_close
from transformers import AutoModelForCausalLM, CompressedTensorsConfig

library = pytest.importorskip("compressed_tensors")
from compressed_tensors import quantization  # noqa: E402
from compressed_tensors.quantization.utils import calculate_qparams  # noqa: E402

#: The library's name for each scheme, and what to change in its weights' settings.
PRESETS = {
    W8A8(): ("W8A8", {}),
    W8A16(): ("W8A16", {"strategy": "channel", "group_size": None}),
    W8A16(128): ("W8A16", {}),
    W4A16(): ("W4A16", {}),
    W4A16(32, zeros=True): ("W4A16_ASYM", {"group_size": 32}),
    Fp8Rows(): ("FP8_DYNAMIC", {}),
    Fp8Blocks(): ("FP8_BLOCK", {}),
}
each_scheme = pytest.mark.parametrize("scheme", PRESETS, ids=str)
TOKENS = pt.arange(6)[None]
DOWN = "model.layers.0.mlp.down_proj"

pytestmark = pytest.mark.usefixtures("no_grad")


def llama():
    sizes = {"hidden_size": 128, "intermediate_size": 256, "vocab_size": 32, "head_dim": 32}
    config = transformers.LlamaConfig(
        num_hidden_layers=1, num_attention_heads=4, num_key_value_heads=1, mlp_bias=True, **sizes
    )
    pt.manual_seed(0)
    return AutoModelForCausalLM.from_config(config, dtype=pt.bfloat16).eval()


def group(scheme, targets):
    name, changes = PRESETS[scheme]
    preset = quantization.preset_name_to_scheme(name, targets)
    preset.weights = quantization.QuantizationArgs(**preset.weights.model_dump() | changes)
    return preset


def calibrate(layer):
    """By each block's extremes. The library leaves this step to its callers."""
    args, (down, across) = layer.quantization_scheme.weights, layer.weight_scale.shape
    blocks = layer.weight.view(down, len(layer.weight) // down, across, -1)
    scale, zero = calculate_qparams(blocks.amin((1, 3)), blocks.amax((1, 3)), args)
    layer.weight_scale.copy_(scale)
    layer.weight_zero_point.copy_(zero)


def save_with_library(folder, *groups):
    model, named = llama(), {f"group_{i}": each for i, each in enumerate(groups)}
    config = quantization.QuantizationConfig(config_groups=named, ignore=["lm_head"])
    quantization.apply_quantization_config(model, config, show_progress=False)
    for layer in model.modules():
        if hasattr(layer, "quantization_scheme"):
            calibrate(layer)
    compressor = library.ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)
    return folder


def decompressed(folder):
    """The library's own loading and dequantisation."""
    options = CompressedTensorsConfig(use_optimized_inference=True)
    with pytest.warns(UserWarning, match="loading attributes"):
        model = AutoModelForCausalLM.from_pretrained(folder, quantization_config=options)
    model(TOKENS)
    return model


def schemes_of(model):
    layers = model.named_modules()
    return {name: layer.scheme for name, layer in layers if isinstance(layer, QuantizedLinear)}


def assert_same_weights(ours, theirs):
    assert len(schemes_of(ours)) == 7 and not schemes_of(theirs)
    for name, scheme in schemes_of(ours).items():
        layer, wanted = ours.get_submodule(name), theirs.get_submodule(name).weight
        if pt.equal(layer.weight_scale.bfloat16().float(), layer.weight_scale.float()):
            assert pt.equal(layer.weight, wanted), (name, scheme)
        else:
            # The library rounds our float32 scales to the model's type first.
            assert_close(layer.weight.clone(), wanted, rtol=2**-7, atol=0)


@each_scheme
def test_the_librarys_checkpoint_loads_and_is_saved_as_it_was(device, tmp_path, scheme):
    folder = save_with_library(tmp_path / "theirs", group(scheme, ["Linear"]))
    ours, faults = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(faults.values()) and set(schemes_of(ours).values()) == {scheme}
    assert ours.quantization_report.left == {"lm_head": "it was saved in floats"}
    theirs = decompressed(folder)
    assert_same_weights(ours, theirs)
    got, wanted = ours.to(device)(TOKENS.to(device)).logits.cpu(), theirs(TOKENS).logits
    assert (got - wanted).norm() < (0.06 if "Fp8" in str(scheme) else 0.02) * wanted.norm()

    ours.save_pretrained(tmp_path / "ours")
    files = [load_file(tmp_path / each / "model.safetensors") for each in ("ours", "theirs")]
    doubles = [{key: tensor.double() for key, tensor in each.items()} for each in files]
    assert_close(*doubles, rtol=0, atol=0)


@each_scheme
def test_the_library_loads_our_checkpoint(tmp_path, scheme):
    ours = quantize_(llama(), lambda _, name: name != "lm_head", scheme=scheme)
    ours.save_pretrained(tmp_path)
    assert_same_weights(ours, decompressed(tmp_path))
    assert not hasattr(ours.config, "quantization_config")


def test_mixed_schemes_go_both_ways(tmp_path):
    groups = group(W4A16(), ["Linear"]), group(Fp8Rows(), ["re:.*mlp"]), group(W8A8(), [DOWN])
    ours = AutoModelForCausalLM.from_pretrained(save_with_library(tmp_path / "theirs", *groups))
    assert list(schemes_of(ours).values()) == [*[W4A16()] * 4, *[Fp8Rows()] * 2, W8A8()]
    ours.save_pretrained(tmp_path / "ours", max_shard_size="20KB")
    assert_same_weights(ours, decompressed(tmp_path / "ours"))
    base = transformers.AutoModel.from_pretrained(tmp_path / "ours")
    assert pt.equal(base(TOKENS)[0], ours.model(TOKENS)[0])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with pt.no_grad():
        return save_with_library(tmp_path_factory.mktemp("w4a16"), group(W4A16(), ["Linear"]))


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


def assert_refused(folder, said):
    with pytest.raises(ArgumentError, match=re.escape(said)):
        AutoModelForCausalLM.from_pretrained(folder)


def test_it_can_be_loaded_as_floats_or_with_a_new_head(folder):
    ours = AutoModelForCausalLM.from_pretrained(folder)
    with pytest.warns(UserWarning, match="loading attributes"):
        options = {"quantization_config": CompressedTensorsConfig(dequantize=True)}
        assert_same_weights(ours, AutoModelForCausalLM.from_pretrained(folder, **options))
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    assert schemes_of(classifier) == schemes_of(ours) and classifier.score.weight.any()


def test_a_scheme_that_only_the_library_has_is_left_to_it(tmp_path):
    narrow = group(W4A16(), ["Linear"])
    narrow.weights = quantization.QuantizationArgs(
        **narrow.weights.model_dump() | {"group_size": 16}
    )
    save_with_library(tmp_path, narrow)
    with pytest.warns(UserWarning, match="group_size is 16.*The compressed-tensors library loads"):
        model = AutoModelForCausalLM.from_pretrained(tmp_path)
    assert not schemes_of(model)
    assert_close(model(TOKENS).logits, llama()(TOKENS).logits, atol=0.2, rtol=0)


GROUP = "config_groups.group_0"


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (f"{GROUP}.weights.num_bits", 3),
        (f"{GROUP}.weights.group_size", 16),
        (f"{GROUP}.weights.actorder", "group"),
        (f"{GROUP}.weights.strategy", "tensor"),
        (f"{GROUP}.weights.next_years_option", 1),
        (f"{GROUP}.input_activations", {"num_bits": 8, "dynamic": False}),
        (f"{GROUP}.output_activations", {"num_bits": 8}),
        (f"{GROUP}.format", "marlin-24"),
        ("kv_cache_scheme", {"num_bits": 8}),
        ("transform_config", {"config_groups": {}}),
        ("sparsity_config", {"format": "sparse-24-bitmask"}),
        ("quantization_status", "initialized"),
    ],
)
def test_with_no_library_an_option_that_is_not_implemented_is_named(
    folder, monkeypatch, path, value
):
    monkeypatch.setattr("tilewright.nn._from_pretrained.is_compressed_tensors_available", bool)
    config = json.loads((folder / "config.json").read_text())
    *steps, last = path.split(".")
    inner = config["quantization_config"]
    for step in steps:
        inner = inner[step]
    inner[last] = value
    (folder / "config.json").write_text(json.dumps(config))
    assert_refused(folder, path)


def test_a_broken_pattern_is_named(folder, monkeypatch):
    monkeypatch.setattr("tilewright.nn._from_pretrained.is_compressed_tensors_available", bool)
    config = folder / "config.json"
    config.write_text(config.read_text().replace('"lm_head"', '"re:*head"'))
    assert_refused(folder, "the pattern 're:*head'")


@pytest.mark.parametrize(
    ("key", "change", "said"),
    [
        (f"{DOWN}.weight_scale", None, f"comes without {DOWN}.weight_scale"),
        (DOWN, None, f"{DOWN}.weight is missing"),
        (f"{DOWN}.bias", None, f"{DOWN}.bias is missing"),
        ("model.norm.weight", None, "model.norm.weight is missing"),
        (f"{DOWN}.weight_packed", lambda t: t[:-1], f"{DOWN}.weight_packed has the shape (127,"),
        (f"{DOWN}.weight_scale", lambda t: t.repeat(1, 2), f"{DOWN}.weight_scale has the shape"),
        (f"{DOWN}.weight_shape", lambda t: t - 1, f"{DOWN}.weight_shape is [127, 255]"),
        (f"{DOWN}.weight_g_idx", lambda _: pt.ones(256), f"has {DOWN}.weight_g_idx"),
        (f"{DOWN}.input_scale", lambda _: pt.ones(1), f"has {DOWN}.input_scale"),
        ("lm_head.weight_scale", lambda _: pt.ones(32, 1), "has lm_head.weight_scale"),
        ("lm_head.weight", lambda t: t.to(pt.int8), "lm_head.weight is torch.int8"),
        ("lm_head.weight", lambda t: t.to(pt.float8_e4m3fn), "lm_head.weight is torch.float8"),
        ("model.embed_tokens.weight_scale", lambda _: pt.ones(32, 1), "embed_tokens.weight_scale"),
    ],
)
def test_a_tensor_that_is_wrong_or_missing_is_named(folder, original, key, change, said):
    state = load_file(original / "model.safetensors")
    if change:
        state[key] = change(state.get(key))
    else:
        state = {name: each for name, each in state.items() if not name.startswith(key)}
    save_file(state, folder / "model.safetensors", {"format": "pt"})
    assert_refused(folder, said)


def test_offloading_is_refused(tmp_path):
    pytest.importorskip("accelerate")
    quantize_(llama()).save_pretrained(tmp_path)
    options = {"device_map": {"model": "disk", "lm_head": "cpu"}, "offload_folder": tmp_path / "o"}
    with pytest.raises(ArgumentError, match=r"proj\.weight is offloaded"):
        AutoModelForCausalLM.from_pretrained(tmp_path, **options)


def test_a_file_that_is_cut_short(folder):
    file = folder / "model.safetensors"
    whole = file.read_bytes()
    file.write_bytes(whole[:-1])
    assert_refused(folder, "is cut short, and ends before model.norm.weight does")
    file.write_bytes(whole[:20])
    assert_refused(folder, "model.safetensors is not a safetensors file")


def test_floats_under_a_quantised_configuration_are_refused(folder):
    save_file(llama().state_dict(), folder / "model.safetensors", {"format": "pt"})
    assert_refused(folder, "weight_scale is missing from the checkpoint")


def test_a_file_loads_into_a_model_that_is_already_quantised(folder):
    model = quantize_(llama(), lambda _, name: name != "lm_head", scheme="w4a16")
    other = copy.deepcopy(model)
    model.load_state_dict(load_file(folder / "model.safetensors"))
    wanted = AutoModelForCausalLM.from_pretrained(folder)(TOKENS).logits
    assert pt.equal(model(TOKENS).logits, wanted) and not pt.equal(other(TOKENS).logits, wanted)


@pytest.mark.parametrize(
    ("name", "scheme", "saved"),
    [
        ("mixtral", W4A16(32), "block_sparse_moe.experts.1.w3.weight_packed"),
        ("qwen2_moe", Fp8Rows(), "mlp.experts.1.up_proj.weight"),
    ],
)
def test_a_mixtures_experts_are_saved_one_by_one(tmp_path, name, scheme, saved):
    """transformers stacks them again, as the library dequantises them."""
    model, inputs = build(name)
    quantize_(model, lambda _, name: ".experts." in name and "layers.0" in name, scheme=scheme)
    for folder in tmp_path / "first", tmp_path / "second":
        model.save_pretrained(folder)
        assert f"model.layers.0.{saved}" in load_file(folder / "model.safetensors")
        wanted, model = model(**inputs).logits, AutoModelForCausalLM.from_pretrained(folder)
        assert len(schemes_of(model)) == 6 and pt.equal(model(**inputs).logits, wanted)

    quantize_(model, lambda _, name: ".experts." in name, scheme=scheme).save_pretrained(folder)
    ours, theirs = (each.model.layers[1].mlp.experts for each in (model, decompressed(folder)))
    weights = [layer.weight.clone() for layer in ours.get_submodule("1").values()]
    assert_close((pt.cat(weights[:2]), weights[2]), (theirs.gate_up_proj[1], theirs.down_proj[1]))

    state = load_file(folder / "model.safetensors")
    stem = f"model.layers.0.{saved.rpartition('.')[0]}"
    kept = {key: tensor.clone() for key, tensor in state.items() if not key.startswith(stem)}
    save_file(kept, folder / "model.safetensors", {"format": "pt"})
    assert_refused(folder, f"{stem}.weight is missing")
