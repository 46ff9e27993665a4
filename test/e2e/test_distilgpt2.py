"""Real weights and activations, through examples/distilgpt2_mlp.py."""

import shutil
import subprocess
import sys

import pytest
from locations import BUILD, ROOT
from safetensors.numpy import load_file, save_file


def example(*words):
    command = [sys.executable, ROOT / "examples" / "distilgpt2_mlp.py", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)


@pytest.fixture(scope="session")
def prepared(tmp_path_factory):
    """A host with no network has the layer in its build folder; any other fetches the model."""
    if (BUILD / "distilgpt2" / "c_fc.safetensors").exists():
        return BUILD / "distilgpt2"
    folder = tmp_path_factory.mktemp("distilgpt2")
    done = example("prepare", folder)
    assert done.returncode == 0, done.stderr
    return folder


def test_layer_agrees_with_numpy(device, prepared):
    done = example("run", prepared, "--device", device)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("agrees with NumPy") == 2


def test_a_badly_quantised_layer_is_reported(prepared, tmp_path):
    path = shutil.copyfile(prepared / "c_fc.safetensors", tmp_path / "c_fc.safetensors")
    tensors = load_file(path)
    save_file(tensors | {"w_i8": tensors["w_i8"] // 2}, path)
    done = example("run", tmp_path, "--device", "cpu")
    assert done.returncode == 1
    assert "int8 is too far from f16" in done.stderr
