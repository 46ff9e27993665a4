"""What version 0.1's layers saved still loads. Each case has an input, and the output of then."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from tilewright.nn import SwitchBackLinear, W8A8Linear, quantize_
from torch import nn
from torch.testing import assert_close
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

OLD = Path(__file__).with_name("0.1")


def check(name, model, device, assign):
    case = torch.load(OLD / "layers.pt", map_location=device)[name]
    model.to(device).load_state_dict(case["state"], assign=assign)
    assert_close(model(case["x"]), case["y"])


each_way = pytest.mark.parametrize("assign", [False, True])


@each_way
def test_a_quantized_model(device, assign):
    model = nn.Sequential(Conv1D(16, 16), nn.Linear(16, 24), nn.Linear(24, 8, bias=False))
    check("quantize_", quantize_(model), device, assign)


@each_way
def test_w8a8(device, assign):
    check("W8A8Linear", W8A8Linear(16, 24, dtype=torch.bfloat16), device, assign)


@each_way
@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("mode", ["default", "vector_wise_quantization", "mem_efficient"])
def test_switchback(device, mode, prepared, assign):
    layer = SwitchBackLinear(16, 24, dtype=torch.half, **{} if mode == "default" else {mode: True})
    if prepared:
        layer.prepare_for_eval()
    check(f"SwitchBackLinear {mode}" + " prepared" * prepared, layer, device, assign)
    assert not prepared or layer.state_W.dtype == torch.float32


def test_a_whole_pickled_model(device):
    case = torch.load(OLD / "whole_model.pt", map_location=device, weights_only=False)
    assert_close(case["model"](case["x"]), case["y"])


def test_a_folder_from_save_pretrained_is_upgraded_as_the_changelog_says(tmp_path):
    folder = OLD / "pretrained"
    model = quantize_(AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder)))
    model.load_state_dict(load_file(folder / "model.safetensors"), strict=False)
    model.save_pretrained(tmp_path)
    case, model = torch.load(folder / "case.pt"), AutoModelForCausalLM.from_pretrained(tmp_path)
    assert_close(model(case["x"]).logits, case["y"])
