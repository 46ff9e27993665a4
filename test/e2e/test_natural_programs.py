"""test/programs holds kernels as their users first wrote them, with no thought for the compiler."""

import numpy as np
import pytest
from command import define_flags, save_argument, tilewright
from locations import ROOT

FOLDER = ROOT / "test" / "programs"
# Some of the ids lie outside their tensor, as padding does.
ROUTED = {"ids": np.random.default_rng(0).permutation(256) - 20, "experts": np.array([2, 0])}
PAGES = {"table": np.array([[4, 0, 2], [1, 3, 5]])}
# The sizes for --random, the arguments that it should not make, and the settings.
CASES = {
    "attention_pipelined": ("H=2,M=136,N=200", {}, {"BN": 64}),
    "bwd_delta": ("H=2,M=45", {}, {}),
    "bwd_dkdv": ("H=1,M=136,N=200", {}, {}),
    "dual_gemm": ("M=137,N=136,K=200", {}, {}),
    "fp8_block": ("M=136,N=264,K=272", {}, {}),
    "fp8_rowwise": ("M=136,N=264,K=272", {}, {}),
    "lora": ("M=9,N=136,K=200", {}, {}),
    "mla_decode": ("B=2,H=70,P=6,T=3", PAGES, {}),
    "moe_gemm1": ("T=200,K=136,E=3,N=136,P=256", ROUTED, {}),
    "moe_gemm2": ("T=200,K=136,E=3,N=136,P=256", ROUTED, {}),
    "paged_combine": ("B=2,H=2,S=3,G=5", {}, {}),
    "paged_decode": (
        "B=2,H=2,G=5,P=6,T=3,S=2",
        PAGES | {"lens": np.array([41, 7]), "span": 32},
        {},
    ),
    "w4a16": ("M=9,N=136,K=256", {}, {}),
    "w8a16": ("M=137,N=136,K=208", {}, {}),
}
each_program = pytest.mark.parametrize("path", sorted(FOLDER.glob("*.mlir")), ids=lambda p: p.stem)


def arguments(path, folder):
    sizes, given, defines = CASES[path.stem]
    given = {
        name: value.astype(np.int32) if np.ndim(value) else value for name, value in given.items()
    }
    saved = [save_argument(folder, *item) for item in given.items()]
    return [path, "--random", sizes, *saved, *define_flags(defines)]


@each_program
def test_compiles_with_no_warning(path, tmp_path):
    said = tilewright("compile", path, "--variants", 1, "-o", tmp_path / "module.twm")
    assert "warning" not in said


@each_program
def test_passes_the_checker(path, tmp_path):
    said = tilewright("check", *arguments(path, tmp_path), "--runs", 1, "--sms", 2)
    assert "matches the interpreter" in said and "no race and no deadlock" in said


@pytest.mark.gpu
@each_program
def test_agrees_with_the_interpreter(gpu, path, tmp_path):
    said = tilewright("run", *arguments(path, tmp_path), "--device", "cuda", "--check")
    assert "matches the interpreter" in said
