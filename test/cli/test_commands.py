"""Help, and the commands that make and read modules."""

import re

import numpy as np
import pytest
from tool import COPY, GEMM, INT_MATMUL


@pytest.mark.parametrize("command", [[], ["compile"], ["run"], ["inspect"], ["embed"]])
def test_help_has_examples_and_none_of_llvms_options(tool, command):
    text = tool.ok(*command, "--help")
    assert re.search(r"Examples?:\n  tilewright ", text)
    assert not re.search("nvptx|--color|--debug|--stats", text)


def test_version(tool):
    assert re.match(r"tilewright \d+\.\d+\.\d+ ", tool.ok("--version"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "Usage:"),
        (["build"], "unknown command 'build'"),
        (["run"], "needs a kernel or a module"),
        (["inspect"], "needs a module"),
        (["inspect", GEMM], "gemm.mlir: "),
        (["embed"], "needs a module"),
        (["embed", "k.twm"], "needs --out DIR"),
        (["embed", GEMM, "--out", "c"], "gemm.mlir: "),
        (["compile"], "needs a kernel file"),
        (["compile", GEMM], "needs -o OUT"),
        (["compile", GEMM, "-o", "-"], "-o - needs --emit"),
        (["compile", GEMM, "--emit", "sass", "-o", "x"], "sass"),
        (["compile", GEMM, "--target", "sm_10", "-o", "x"], "sm_10"),
        (["compile", GEMM, "-D", "BX=1", "-o", "x"], "unknown parameter 'BX'"),
        (["compile", GEMM, "--emit", "cta", "-o", "gone/x"], "cannot write gone/x"),
    ],
)
def test_a_bad_command_is_explained(tool, words, message):
    assert message in tool.error(*words)


def test_a_full_disk_under_standard_output_is_an_error(tool):
    with open("/dev/full", "w") as full:
        assert "cannot write to standard output" in tool.error("--help", stdout=full)


def test_compile_keeps_its_source(tool):
    kernel = tool.write("k.mlir", GEMM.read_text())
    assert "would overwrite the input" in tool.error("compile", kernel, "-o", "./k.mlir")


def test_text_goes_to_a_file_or_alone_to_standard_output(tool):
    words = ["compile", GEMM, "--emit", "ptx", "--explain", "-o"]
    explanation = tool.ok(*words, "k.ptx")
    printed = tool.start(*words, "-")
    assert ".entry tw_gemm" in printed.stdout
    assert printed.stdout == (tool.folder / "k.ptx").read_text()
    assert explanation and explanation in printed.stderr
    assert tool.ok(*words, "/dev/null") == explanation


def test_a_folder_may_have_a_percent_sign(tool):
    x = np.arange(96, dtype=np.float32).reshape(6, 16)
    folder = tool.folder / "100%"
    folder.mkdir()
    tool.ok("compile", tool.write("copy.mlir", COPY), "-o", "100%/k%.twm")
    tool.ok("run", "100%/k%.twm", *tool.save(x=x), "--device", "cpu", "--out", "100%")
    tool.ok("embed", "100%/k%.twm", "--out", "100%")
    assert np.array_equal(np.load(folder / "y.npy"), x)
    assert {path.name for path in folder.iterdir()} == {"k%.twm", "y.npy", "copy.h", "copy.c"}


def test_new_folders_follow_the_umask(tool):
    tool.ok("compile", tool.write("copy.mlir", COPY), "-o", "k.twm")
    for name, *flags in ["embed"], ["run", "--random", "M=4,N=8", "--device", "cpu"]:
        assert tool.start(name, "k.twm", *flags, "--out", f"{name}/in", umask=0o022).returncode == 0
        for folder in name, f"{name}/in":
            assert (tool.folder / folder).stat().st_mode & 0o777 == 0o755


def test_a_windows_file_gives_the_same_module(tool):
    text = "// größe\n" + INT_MATMUL.read_text()
    tool.ok("compile", tool.write("clean.mlir", text), "-o", "clean.twm")
    windows = "\ufeff" + text.replace("\n", "\r\n")
    tool.ok("compile", tool.write("from windows.mlir", windows), "-o", "windows.twm")
    assert (tool.folder / "windows.twm").read_bytes() == (tool.folder / "clean.twm").read_bytes()


def test_a_module_keeps_its_settings(tool):
    tool.ok("compile", GEMM, "-D", "T=f16", "-D", "schedule.stages=2", "-o", "k.twm")
    text = tool.ok("inspect", "k.twm")
    assert "  b: f16[K, N] column_major, read\n  c: f16[M, N], read, written\n" in text
    assert re.search(
        r"parameters: BK=64 BM=128 .*T=f16 TF32=false schedule.stages=2\nvariant 0: sm_90a\n", text
    )
    assert "    b: axis 0 contiguous, aligned" in text
    assert re.search(r"schedule: .*stages=2", text)
    assert re.search(r"threads: \d+\n.*\n  shared memory: \d+ bytes\n  grid: persistent\n", text)
    assert re.search(r"workspace: none\n.*\n  PTX: \d+ bytes", text)

    ones = np.ones((3, 3), "f2")
    tool.run("k.twm", *tool.save(a=ones, b=ones, c=ones), "alpha=2", "beta=-1")
    np.testing.assert_array_equal(tool.result("c"), 5 * ones, strict=True)

    assert "k.twm is already compiled, so it takes no" in tool.run_error("k.twm", "-D", "T=bf16")
    assert "already compiled" in tool.error("compile", "k.twm", "-o", "again.twm")
    image = (tool.folder / "k.twm").read_bytes()
    for size in [0, 20, len(image) - 1]:
        cut = tool.write("cut.twm", image[:size])
        assert re.search("cut.twm: .*(short|not a)", tool.error("inspect", cut))
        assert re.search("cut.twm: .*(short|not a)", tool.run_error(cut))
