"""examples/engine, which needs the CUDA toolkit. Run it with --engine."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from locations import FAKE_DRIVER, ROOT

CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
TOKENS = [5, 0, 95, 5, 17, 44]
LAYER = [
    *["rms_norm", "w4a16_linear", "rope", "append", "forward", "finish_forward", "w4a16_linear"],
    *["rms_norm", "w4a16_linear", "swiglu", "w4a16_linear"],
]


@pytest.fixture(scope="module")
def engine(request, call, tmp_path_factory):
    if not request.config.getoption("--engine"):
        pytest.skip("needs the CUDA toolkit; pass --engine")
    build = tmp_path_factory.mktemp("engine")
    flags = f"-DCMAKE_PREFIX_PATH={request.getfixturevalue('prefix')}", f"-DCUDAToolkit_ROOT={CUDA}"
    call("cmake", "-S", ROOT / "examples" / "engine", "-B", build, "-DGPU=sm_80;sm_90a", *flags)
    call("cmake", "--build", build)
    return build / "engine"


@pytest.fixture(scope="module")
def fake_runtime(engine, call):
    """What runs the engine with no GPU."""
    library, source = engine.with_name("fake.so"), Path(__file__).with_name("fake_cudart.c")
    flags = "-shared", "-fPIC", f"-I{CUDA}/include", "-o", library
    call("cc", *flags, source, FAKE_DRIVER / "libcuda.so.1")
    return {"LD_PRELOAD": library, "LD_LIBRARY_PATH": FAKE_DRIVER}


@pytest.fixture(scope="module")
def saved(engine):
    """A checkpoint's folder, and what its first layer gives in float32."""
    import torch
    from tilewright.nn import quantize_
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"vocab_size": 96, "hidden_size": 256, "intermediate_size": 384, "head_dim": 128}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    # With the usual small weights, every key would get the same attention.
    config = LlamaConfig(initializer_range=0.08, **sizes)
    model, exact = LlamaForCausalLM(config).bfloat16(), LlamaForCausalLM(config)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "norm" in name:
                weight.uniform_(0.5, 1.5)
        quantize_(model, scheme="w4a16")
        for name, weight in exact.named_parameters():
            weight.copy_(model.get_submodule(name.removesuffix(".weight")).weight)
        states = exact(torch.tensor([TOKENS]), output_hidden_states=True).hidden_states
    model.save_pretrained(engine.with_name("model"))
    return engine.with_name("model"), states[1][0].numpy()


@pytest.mark.gpu
def test_it_gives_what_transformers_does(call, engine, saved):
    folder, wanted = saved
    got = np.loadtxt(call(engine, folder, *TOKENS).splitlines())
    assert (np.linalg.norm(got - wanted, axis=1) < 0.02 * np.linalg.norm(wanted, axis=1)).all()


def test_each_token_is_one_replay(call, engine, saved, fake_runtime, tmp_path):
    said = call(engine, saved[0], *TOKENS, FAKE_LOG=tmp_path / "log", **fake_runtime)
    assert np.loadtxt(said.splitlines()).shape == saved[1].shape
    log = [
        each.get("entry") or each.get("call", "")
        for each in map(json.loads, (tmp_path / "log").open())
    ]
    start, end = log.index("cuStreamBeginCapture_v2"), log.index("cuGraphInstantiateWithFlags")
    launches = [
        [each[3:] for each in part if each[:3] == "tw_"] for part in (log[start:end], log[end:])
    ]
    assert launches == [LAYER, []]
    assert "cuMemAlloc_v2" not in log[start:] and log.count("cuGraphLaunch") == len(TOKENS)


@pytest.mark.parametrize(
    ("file", "damage", "said"),
    [
        ("model.safetensors", lambda b: b[: len(b) // 4], "ends before model.embed_tokens."),
        ("model.safetensors", lambda b: b[:100], "ends inside its header"),
        (
            "model.safetensors",
            lambda b: b.replace(b"up_proj", b"up_pro_"),
            "no model.layers.0.mlp.up_",
        ),
        (
            "config.json",
            lambda b: b.replace(b"384", b"512"),
            "gate_proj.weight_packed must be I32[512,32]",
        ),
        ("config.json", lambda b: b.replace(b'"default"', b'"yarn"'), "default for rope_type"),
    ],
)
def test_a_bad_checkpoint_is_named(call, engine, saved, fake_runtime, tmp_path, file, damage, said):
    folder = shutil.copytree(saved[0], tmp_path / "model")
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    assert said in call(engine, folder, 1, succeeds=False, **fake_runtime)


def test_a_bad_token_is_named(call, engine, saved):
    assert "from 0 to 95, not '96'" in call(engine, saved[0], 96, succeeds=False)
