"""What version 0.2 read, wrote and ran still works. See README.md."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from locations import OPT
from tilewright.nn import W4A16, W8A16, quantize_
from tool import call, run_program
from torch.testing import assert_close
from transformers import AutoModelForCausalLM

OLD = Path(__file__).with_name("0.2")
SCHEMES = {name: name for name in ("w8a8", "w8a16", "w4a16", "fp8_rows", "fp8_blocks")}
SCHEMES |= {"w8a16_by_group": W8A16(32), "w4a16_with_zeros": W4A16(32, zeros=True)}


def test_the_python_script(device):
    assert run_program(sys.executable, OLD / "script.py", device).stdout == "right\n"


@pytest.mark.parametrize(("rows", "variant"), [(2, 2), (65536, 1)])
def test_the_module_chooses_by_its_costs(tool, rows, variant):
    tool.use_fake_driver()
    said = tool.ok("run", OLD / "widen.twm", f"--random=M={rows},N=128", "--explain", "--out=out")
    assert f"launch: variant {variant}," in said


@pytest.mark.parametrize(("rows", "tuned"), [(37, True), (200, False)])
def test_the_tuning_result_is_used_at_its_sizes(tool, rows, tuned):
    tool.use_fake_driver()
    tool.environment["TILEWRIGHT_TARGET"] = "sm_90a"
    words = ["--kernel=widen", f"--random=M={rows},N=300", "--explain", "--out=out"]
    assert ("tuned: BM=1" in tool.ok("run", OLD / "tables.mlir", *words)) == tuned


def test_the_linalg_function_becomes_a_kernel(tool):
    call(
        OPT, OLD / "linalg" / "row_tops.mlir", f"--convert-linalg-to-tile=kernel-dir={tool.folder}"
    )
    a, b = (np.arange(12).reshape(shape).astype("f2") - 5 for shape in [(3, 4), (4, 3)])
    c, least = np.ones((3, 3), "f4"), np.array([0, 99, 0], "f4")
    inputs = tool.save(arg0=a, arg1=b, arg2=c, arg3=least)
    tool.ok("run", "row_tops.mlir", *inputs, "--device=cpu", "--out=out")
    np.testing.assert_array_equal(tool.result("tops"), np.maximum((a @ b + c).max(1), least))


@pytest.mark.parametrize("name", SCHEMES)
def test_a_state_dictionary(name):
    case = torch.load(OLD / "layers.pt")[name]
    model = torch.nn.Sequential(torch.nn.Linear(160, 16)).bfloat16()
    quantize_(model, scheme=SCHEMES[name]).load_state_dict(case["state"])
    assert torch.equal(model[0].weight.clone(), case["weight"])
    assert_close(model(case["x"]), case["y"])


def test_a_mixture_from_save_pretrained():
    folder = OLD / "pretrained"
    case, model = torch.load(folder / "case.pt"), AutoModelForCausalLM.from_pretrained(folder)
    assert len(model.quantization_report.converted) == 11
    assert_close(model(case["x"]).logits, case["y"])
