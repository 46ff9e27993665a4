"""What version 0.1 read, wrote and ran still works. See README.md."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from locations import BUILD, ON_FAKE_DRIVER, ROOT
from tool import run_program

OLD = Path(__file__).with_name("0.1")


def say_right(*words, **environment):
    assert run_program(*words, **environment).stdout == "right\n"


def linear():
    """The tensors of program.c, and its result."""
    m, n, k = np.arange(200)[:, None], np.arange(40)[:, None], np.arange(48)
    x, w, bias = (m + 3 * k) % 7 - 3, (n * k + n) % 5 - 2, np.arange(40) - 20
    return (each.astype("f2") for each in (x, w, bias, np.maximum(x @ w.T + bias, 0)))


def test_the_python_script(device):
    say_right(sys.executable, OLD / "script.py", device)


@pytest.mark.parametrize("headers", [OLD, ROOT / "runtime"], ids=["built-then", "built-now"])
@pytest.mark.parametrize("driver", ["fake", pytest.param("real", marks=pytest.mark.gpu)])
def test_the_c_program(tmp_path, headers, driver):
    lib, program, result = BUILD / "lib", tmp_path / "program", tmp_path / "y"
    link = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-ltilewright_runtime", "-ldl", "-o", program]
    subprocess.run(["cc", "-std=c99", f"-I{headers}/include", OLD / "program.c", *link], check=True)
    # The fake driver computes nothing, and gives back the result that it is handed.
    *_, y = linear()
    y.tofile(result)
    environment = ON_FAKE_DRIVER | {"FAKE_RESULT": str(result)} if driver == "fake" else {}
    say_right(program, OLD / "linear.twm", **environment)


@pytest.mark.parametrize("name", ["linear.mlir", "linear.twm"])
def test_the_command_runs(tool, device, name):
    x, w, bias, y = linear()
    tool.ok(
        "run", OLD / name, *tool.save(x=x[:70], w=w, bias=bias), "--device", device, "--out", "out"
    )
    np.testing.assert_array_equal(tool.result("y"), y[:70], strict=True)


@pytest.mark.parametrize("kernel", sorted(OLD.glob("*.mlir")), ids=lambda path: path.stem)
def test_each_source_compiles(tool, kernel):
    code = tool.ok("compile", kernel, "--variants", "1", "--emit", "ptx", "-o", "-")
    assert f".entry tw_{kernel.stem}(" in code


@pytest.mark.parametrize(("rows", "tuned"), [(70, True), (200, False)])
def test_the_tuning_result_is_used_at_its_sizes(tool, rows, tuned):
    tool.environment |= ON_FAKE_DRIVER | {"TILEWRIGHT_TARGET": "sm_90a"}
    words = ["--random", f"M={rows},N=40,K=48", "--explain", "--out", "out"]
    said = tool.ok("run", OLD / "linear.mlir", *words)
    assert ("tuned: BN=16 schedule.swizzle=8" in said) == tuned
