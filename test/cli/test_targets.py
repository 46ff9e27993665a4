"""Targets: one module for several, the device's own, and what one cannot do."""

import re

import pytest
from locations import ROOT
from tool import COPY, GEMM

RUN = ["--random", "M=8,N=8", "--explain", "--out", "out"]


@pytest.fixture
def on(tool):
    """The tool, on a fake device of this compute capability."""

    def on(capability):
        tool.use_fake_driver()
        tool.environment["FAKE_CAPABILITY"] = str(capability)
        return tool

    tool.write("k.mlir", COPY)
    return on


def test_a_launch_takes_the_newest_target_that_runs(tool, on):
    said = tool.ok(
        "compile", "k.mlir", "--target", "sm_80,sm_90a,sm_100", "--explain", "-o", "k.twm"
    )
    targets = re.findall(r"variant \d+, for (\w+)", said)
    for capability, wanted in {80: "sm_80", 89: "sm_80", 90: "sm_90a", 120: "sm_100"}.items():
        taken = re.search(r"launch: variant (\d+)", on(capability).ok("run", "k.twm", *RUN))[1]
        assert int(taken) == targets.index(wanted)


@pytest.mark.parametrize(
    "flags", [["--target=sm_90a,sm_89"], ["--target=sm_90a", "--target=sm_89"]]
)
def test_a_module_with_no_target_for_the_device(tool, on, flags):
    tool.ok("compile", "k.mlir", *flags, "-o", "k.twm")
    said = on(86).error("run", "k.twm", *RUN)
    assert "copy is compiled for sm_90a, sm_89, but the device needs sm_86" in said


@pytest.mark.parametrize(
    ("capability", "target"),
    [(80, "sm_80"), (87, "sm_86"), (89, "sm_89"), (90, "sm_90a"), (103, "sm_100"), (121, "sm_120")],
)
def test_run_compiles_for_the_device(on, capability, target):
    assert f"variant 0, for {target}\n" in on(capability).ok("run", "k.mlir", *RUN)


def test_the_option_beats_the_environment_which_beats_the_device(tool, on):
    on(90).environment["TILEWRIGHT_TARGET"] = "sm_86"
    assert "for sm_86\n" in tool.ok("run", "k.mlir", *RUN)
    assert "for sm_80\n" in tool.ok("run", "k.mlir", "--target", "sm_80", *RUN)
    assert ".target sm_86" in tool.ok("compile", "k.mlir", "--emit", "ptx", "-o", "-")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-DT=fp8", "--target=sm_80"], r"gemm.mlir:\d+:\d+: error: sm_80 has no fp8 arithmetic"),
        (["-DOUT=fp8", "--target=sm_86"], r"gemm.mlir:\d+:\d+: error: sm_86 has no fp8 arithmetic"),
        (
            ["-Dschedule.cluster=2,1", "--target=sm_89"],
            r"'cluster' needs a cluster .* sm_89 has none",
        ),
        (["-Dschedule.split=2", "--target=sm_120"], r"'split' needs a cluster .* sm_120 has none"),
        (["--target=sm_75"], r"unknown target 'sm_75'; the targets are: sm_90a sm_80"),
        (["--target=sm_80,sm_89", "--emit=ptx"], r"only a module can hold several targets"),
    ],
)
def test_what_a_target_cannot_do(tool, flags, message):
    assert re.search(message, tool.error("compile", GEMM, *flags, "-o", "out"))


def test_the_instructions(tool):
    ptx = tool.ok("compile", GEMM, "-DT=fp8", "--target=sm_89", "--emit=ptx", "-o", "-")
    assert all(word in ptx for word in ["cp.async.cg", "ldmatrix", "m16n8k32.row.col.f32.e4m3"])
    assert not re.search("wgmma|cp.async.bulk|setmaxnreg|cluster", ptx)


def test_open_choices_shrink_to_fit_and_set_ones_do_not(tool):
    flags = ["--target=sm_86", "--emit=ptx", "--explain", "-o", "out"]
    quantizer = ROOT / "kernels" / "quantize_transpose.mlir"
    assert "chosen: BN=32 SPLIT=1" in tool.ok("compile", quantizer, *flags)
    assert "'split' needs a cluster" in tool.error("compile", quantizer, "-DSPLIT=4", *flags)
    deep = ["-DBM=128", "-Dschedule.stages=4", *flags]
    assert re.search(r"chosen: BK=64 BN=(64|48)\n", tool.ok("compile", GEMM, *deep))
    assert "sm_86 allows 101376" in tool.error("compile", GEMM, "-DBN=128", *deep)
