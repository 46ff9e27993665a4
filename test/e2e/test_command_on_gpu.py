"""The `tilewright` command's own path to the GPU."""

import re

import pytest
from command import compile_once, run, tilewright
from gemms import GEMM, INT_MATMUL, gemm, int_scaled_matmul
from locations import ROOT
from values import equal

pytestmark = pytest.mark.gpu


def test_run_source(rng, tmp_path):
    kernel, inputs, expected, _ = gemm(rng, 200, 264, 96)
    results = run(kernel, inputs, tmp_path, "--device", "cuda", "--sms", 3, transposed=["b"])
    assert not equal(expected["c"]).fault("c", results["c"])


def test_run_module_on_odd_sizes(rng, tmp_path, module_cache):
    kernel, inputs, expected, defines = int_scaled_matmul(rng, 131, 259, 133)
    module = compile_once(kernel, defines, module_cache)
    assert not equal(expected["c"]).fault(
        "c", run(module, inputs, tmp_path, "--device", "cuda")["c"]
    )


def test_gpu_is_the_default_and_agrees_with_the_interpreter(tmp_path):
    output = tilewright(
        "run", INT_MATMUL, "--random", "M=300,N=264,K=208", "--check", "--out", tmp_path
    )
    assert "cuda" in output


def test_attention_agrees_with_the_interpreter():
    words = ROOT / "examples" / "attention.mlir", "--random", "H=2,M=256,N=512", "--check"
    assert "matches the interpreter" in tilewright("run", *words)


def test_timing_leaves_an_in_place_result_alone(rng, tmp_path):
    kernel, inputs, expected, _ = gemm(rng, 200, 264, 96)
    results = run(kernel, inputs, tmp_path, "--device", "cuda", "--time", transposed=["b"])
    assert not equal(expected["c"]).fault("c", results["c"])


def test_time_is_plausible(tmp_path):
    words = ["--random", "M=1024,N=1024,K=1024", "alpha=1", "beta=0", "--time", "--out", tmp_path]
    output = tilewright("run", GEMM, "--device", "cuda", *words)
    assert "µs" in output and "GB/s" in output
    # No Hopper part reaches 1000 TFLOPS in bf16. Other tests share the GPU, so any less will do.
    assert 0 < float(re.search(r"([\d.]+) TFLOPS", output)[1]) < 1000
