"""Bytecode, printed IR and cta code are all inputs."""

import json
import random
import subprocess

import numpy as np
import pytest
import tilewright
from locations import OPT, ROOT
from tool import COPY, GEMM

X = np.arange(96, dtype=np.float32).reshape(6, 16)
ONE = "--variants", "1"
PTX = "--emit", "ptx", "-o", "-"


def opt(tool, source, name, *flags):
    command = [OPT, source, *flags, "-o", name]
    subprocess.run(command, cwd=tool.folder, check=True)
    return name


@pytest.fixture
def bytecode(tool):
    return opt(tool, tool.write("copy.mlir", COPY), "copy.mlirbc", "--emit-bytecode")


def test_each_command_takes_bytecode(tool, bytecode):
    tool.ok("compile", bytecode, "-o", "copy.twm")
    for kernel in [bytecode, "copy.twm"]:
        tool.run(kernel, *tool.save(x=X))
        assert np.array_equal(tool.result("y"), X)
    assert "y matches the interpreter" in tool.ok("check", bytecode, "x=x.npy")
    path = tool.folder / bytecode
    for source in [path, path.read_bytes()]:
        assert np.array_equal(tilewright.load(source)(X), X)


def test_the_temporary_folder_may_have_a_percent_sign(tool, bytecode):
    """Both the reader of bytecode and ptxas work there."""
    tool.ok("compile", bytecode, "-o", "usual.twm")
    folder = tool.folder / "100%"
    folder.mkdir()
    tool.environment["TMPDIR"] = str(folder)
    tool.ok("compile", bytecode, "-o", "k.twm")
    assert (tool.folder / "k.twm").read_bytes() == (tool.folder / "usual.twm").read_bytes()
    assert not list(folder.iterdir())


def test_errors_in_bytecode_name_the_line_that_it_came_from(tool, bytecode):
    said = tool.error("compile", bytecode, "-D", "schedule.stages=3", "-o", "k.twm")
    assert said.startswith("copy.mlir:4:3: error: ")


def test_damaged_bytecode_is_an_error(tool, bytecode):
    whole = (tool.folder / bytecode).read_bytes()
    said = tool.error("compile", tool.write("cut.mlirbc", whole[:-20]), "-o", "k.twm")
    assert "cannot read the bytecode in cut.mlirbc: " in said
    draw, refused = random.Random(0), 0
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[draw.randrange(4, len(whole))] = draw.randrange(256)
        try:
            tilewright.load(bytes(damaged))
        except tilewright.CompileError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--mlir-print-op-generic"],
        ["--emit-bytecode"],
        ["--tile-protect"],
        ["--tile-inline", "--tile-expand"],
        ["--tile-to-cta"],
        ["--tile-to-cta", "--emit-bytecode"],
    ],
    ids=" ".join,
)
def test_printed_code_gives_the_same_ptx(tool, flags):
    tool.environment["TILEWRIGHT_PTXAS"] = ""
    printed = opt(tool, GEMM, "k.mlir", *flags)
    assert tool.ok("compile", printed, *PTX) == tool.ok("compile", GEMM, *PTX)


NOTED = """\
!X = tensor<128xf32>
tile.kernel @noted(%x: f32[N], out %y: f32[N]) {
  %d = tile.descriptor %x : !X
  %v = tile.load %d[0] : !X
  %powers = math.powf %v, %v : !X
  %most, %places = tile.top %powers : !X to tensor<2xf32>, tensor<2xi32>
  tile.store %y[0], %most : tensor<2xf32>
}
"""


def test_expanded_code_runs_with_its_notes_for_later_passes(tool):
    expanded = opt(tool, tool.write("noted.mlir", NOTED), "k.mlir", "--tile-expand")
    for note in "cta.prefetch", "cta.heavy", "cta.internal":
        assert note in (tool.folder / expanded).read_text()
    tool.run(expanded, *tool.save(x=np.float32([2, 4, 1, 3])))
    np.testing.assert_allclose(tool.result("y"), [256, 27, 0, 0], rtol=1e-5)
    assert tool.ok("compile", expanded, *PTX) == tool.ok("compile", "noted.mlir", *PTX)


def test_lost_choices_get_a_warning(tool):
    def warnings(name, *flags):
        done = tool.start("compile", name, *flags, "-o", "k.twm")
        assert done.returncode == 0, done.stderr
        return done.stderr.count("warning: 'copy' has lost its open choices")

    source = tool.write("open.mlir", "#BM = #tile.any_of<4, 8>\n" + COPY.replace("4, 8", "#BM, 8"))
    printed = opt(tool, source, "printed.mlir")
    assert warnings(printed) == warnings(opt(tool, printed, "k.mlirbc", "--emit-bytecode")) == 1
    assert warnings(source) == warnings(printed, *ONE) == 0
    assert warnings(opt(tool, tool.write("closed.mlir", COPY), "k.mlir")) == 0


def test_code_that_is_part_way_is_refused(tool):
    planned = opt(tool, GEMM, "k.mlir", "--tile-expand", "--tile-plan")
    assert "run the rest of tile-to-cta's passes" in tool.error("compile", planned, "-o", "k.twm")


def test_cta_code_makes_a_module(tool):
    tool.use_fake_driver()
    tool.environment["FAKE_LOG"] = log = str(tool.folder / "log")
    source = ROOT / "examples" / "add.mlir"
    tool.ok("compile", source, "--target", "sm_80", "--emit", "cta", "-o", "k.mlir")
    assert "add, variant 0, for sm_80" in tool.ok("compile", "k.mlir", "--explain", "-o", "k.twm")
    assert "kernel add" in tool.ok("inspect", "k.twm")
    tool.ok("run", "k.twm", "--random", "N=4096", "--device", "cuda", "--out", "out")
    with open(log) as lines:
        assert [each["entry"] for each in map(json.loads, lines) if "entry" in each] == ["tw_add"]
    assert "cannot run cta code" in tool.run_error("k.twm", "--random", "N=8")
    x = X.ravel()
    with pytest.raises(tilewright.ArgumentError, match="same view"):
        tilewright.load(tool.folder / "k.twm")(x, x, x)


@pytest.mark.parametrize(
    ("old", "new", "flags", "message"),
    [
        ("", "", ["--target", "sm_80"], "is cta code for sm_90a"),
        ("", "", ["-D", "layout.a=column_major"], "cannot change cta code"),
        ("cta.shared_bytes = ", "cta.shared_bytes = 1", [], "from 0 to 232448"),
        ("offset = 0 ", "offset = 230400 ", [], "reaches past"),
        ('"sm_90a"', '"sm_80"', [], "error: "),
    ],
)
def test_cta_code_that_cannot_be_compiled(tool, old, new, flags, message):
    code = tool.ok("compile", GEMM, "--emit", "cta", "-o", "-").replace(old, new)
    assert message in tool.error("compile", tool.write("k.mlir", code), *flags, "-o", "k.twm")
