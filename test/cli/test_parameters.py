"""What -D does to a kernel, and what it refuses."""

import numpy as np
import pytest
from tool import COPY, GEMM

KERNEL = """\
!T = f32
#COUNT = 2 : index
#TWICE = #tile.index<#COUNT * 2>
#SMALL = 3 : i8
#SCALE =
    1.5 : f32  // #SCALE = 9.0 : f32
#NEGATE = false
#NOTE = "a = b"
!V = !tile.of<!T, #TWICE>
tile.kernel @show(out %y: !T[#TWICE]) attributes {tile.note = #NOTE} {
  %c0 = arith.constant 0 : index
  %small = arith.constant #SMALL
  %scale = arith.constant #SCALE
  %negate = arith.constant #NEGATE
  %wide = arith.sitofp %small : i8 to f32
  %product = arith.mulf %wide, %scale : f32
  %negated = arith.negf %product : f32
  %chosen = arith.select %negate, %negated, %product : f32
  %value = tile.convert %chosen : f32 to !T
  %all = tile.broadcast %value : !T to !V
  tile.store %y[%c0], %all : !V
}
"""
SMALL_GEMM = [GEMM, "--random", "M=1,N=1,K=1"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([], np.full(4, 4.5, "f4")),
        (["-D", "COUNT=3"], np.full(6, 4.5, "f4")),
        (["-DTWICE=5"], np.full(5, 4.5, "f4")),
        (["-D", "T=f16", "-D", "SMALL=-128"], np.full(4, -192, "f2")),
        (["-D", "SCALE=2"], np.full(4, 6, "f4")),
        (["-D", "SCALE=1e-3"], np.full(4, np.float32(1e-3) * 3, "f4")),
        (["-D", "SCALE=-inf"], np.full(4, -np.inf, "f4")),
        (["-D", "NEGATE=true"], np.full(4, -4.5, "f4")),
        (["-D", 'NOTE=" } // \\'], np.full(4, 4.5, "f4")),
    ],
)
def test_a_setting_replaces_the_default(tool, settings, expected):
    tool.run(tool.write("k.mlir", KERNEL), *settings)
    np.testing.assert_array_equal(tool.result("y"), expected, strict=True)


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("BM=1", "unknown parameter 'BM'; the parameters are T, COUNT, TWICE, SMALL, SCALE, NEG"),
        ("V=f32", "unknown parameter 'V'"),
        ("COUNT", "-D takes NAME=VALUE, not 'COUNT'"),
        ("COUNT=", "k.mlir:2:1: error: parameter 'COUNT' cannot be '': it takes a whole number"),
        ("COUNT=1.5", "it takes a whole number"),
        ("COUNT=1 : i32", "it takes a whole number"),
        ("COUNT=99999999999999999999", "it takes a whole number that fits index"),
        ("SMALL=128", "it takes a whole number from -128 to 127"),
        ("SCALE=1e39", "it takes a number that fits f32"),
        ("SCALE=1,5", "it takes a number"),
        ("NEGATE=yes", "it takes true or false"),
        ("T=float16", "it takes one of the types i1, i8, i16, i32, i64, index, "),
        ("schedule.stages=2", "-D schedule.stages needs a tile.grid"),
    ],
)
def test_a_bad_setting_is_named(tool, definition, message):
    assert message in tool.run_error(tool.write("k.mlir", KERNEL), "-D", definition)


def test_a_name_is_set_once(tool):
    assert "-D sets 'BM' twice" in tool.run_error(*SMALL_GEMM, "-DBM=64", "-DBM=64")


def test_a_name_that_is_a_type_and_a_value_is_refused(tool):
    kernel = tool.write("k.mlir", "#T = 1\n" + KERNEL)
    assert "could mean #T or !T" in tool.run_error(kernel, "-D", "T=f16")


def test_diagnostics_quote_the_users_line_after_a_setting(tool):
    error = tool.run_error(tool.write("k.mlir", KERNEL), "-D", "SCALE=2", "-D", "T=i32")
    assert "k.mlir:19:12: error: a conversion is between floats" in error
    assert "  %value = tile.convert %chosen : f32 to !T\n" in error
    assert "current operation" not in error


@pytest.mark.parametrize(
    ("default", "broken", "cure"),
    [("!T = f32", "!T = i32", "T=f32"), ("#COUNT = 2", "#COUNT = 0", "COUNT=2")],
)
def test_a_setting_can_cure_an_invalid_default(tool, default, broken, cure):
    kernel = tool.write("k.mlir", KERNEL.replace(default, broken))
    assert "error:" in tool.run_error(kernel)
    tool.run(kernel, "-D", cure)
    assert tool.result("y").tolist() == [4.5] * 4


def test_a_syntax_error_is_not_blamed_on_a_later_name(tool):
    kernel = tool.write("k.mlir", KERNEL.replace("!T = f32", "!T f32"))
    assert tool.run_error(kernel, "-D", "COUNT=3").startswith("k.mlir:1:")


@pytest.mark.parametrize("setting", ["stages=3", "cluster=2,1", "cluster=[2, 1]"])
def test_a_schedule_setting_is_accepted(tool, setting):
    assert "wrote" in tool.run(*SMALL_GEMM, "-D", f"schedule.{setting}")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("stages=99", "but is 99"),
        ("stages=true", "but is true"),
        ("stages=many", 'but is "many"'),
        ("cluster=2,1,1", "but is [2, 1, 1]"),
        ("colour=red", "unknown schedule setting 'colour'"),
    ],
)
def test_the_verifier_judges_a_schedule_setting(tool, setting, message):
    error = tool.run_error(*SMALL_GEMM, "-D", f"schedule.{setting}")
    assert message in error
    assert "tile.grid" in error


def test_a_schedule_setting_replaces_only_its_own_key(tool):
    text = GEMM.read_text().replace("#BN) {", "#BN) schedule {stages = 99, swizzle = -1} {")
    command = [tool.write("k.mlir", text), *SMALL_GEMM[1:], "-D", "schedule.stages=2"]
    assert "'swizzle'" in tool.run_error(*command)
    assert "wrote" in tool.run(*command, "-D", "schedule.swizzle=4")


def test_a_layout_replaces_the_declared_order(tool):
    kernel = tool.write("k.mlir", COPY.replace("%y: !T[M, N]", "%y: !T[M, N] column_major"))
    tool.ok("compile", kernel, "-Dlayout.x=column_major", "-Dlayout.y=row_major", "-o", "k.twm")
    shown = tool.ok("inspect", "k.twm")
    assert "x: f32[M, N] column_major, read" in shown
    assert "y: f32[M, N], written" in shown
    assert "x: axis 0 contiguous" in shown


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("z=row_major", "-D layout.z: the kernel has no argument 'z'; those with a layout are x"),
        ("s=row_major", "'s' is a scalar"),
        ("v=row_major", "'v' is a vector"),
        ("x=fortran", "a layout is row_major or column_major, not 'fortran'"),
        ("=row_major", "-D takes NAME=VALUE"),
    ],
)
def test_a_bad_layout_is_named(tool, setting, message):
    kernel = tool.write("k.mlir", "tile.kernel @k(%x: f32[M, N], %v: f32[N], %s: f32) {\n}")
    assert message in tool.run_error(kernel, "-D", f"layout.{setting}")


DERIVED = """\
!T = f16
#ACT = "none"
#Act = #tile.one_of<#ACT,
                    "none", "wide">
#Wide = #tile.is<#Act, "wide">
!OUT = !tile.if<#Wide, f32, !T>
#N = #tile.index<8 floordiv bytes(!OUT)>
tile.kernel @derived(%x: f32[1] if #Wide, out %y: !OUT[#N]) {
}
"""


@pytest.mark.parametrize(
    ("settings", "dtype", "size"),
    [
        ([], "f2", 4),
        (["T=tf32"], "f4", 2),
        (["ACT=wide"], "f4", 2),
        (["Act=wide"], "f4", 2),
        (["Wide=true", "N=3"], "f4", 3),
        (["ACT=wide", "OUT=i8"], "i1", 8),
    ],
)
def test_derived_parameters_follow_or_are_replaced(tool, settings, dtype, size):
    tool.run(tool.write("k.mlir", DERIVED), *(f"-D{each}" for each in settings), "--random", "")
    np.testing.assert_array_equal(tool.result("y"), np.zeros(size, dtype), strict=True)


@pytest.mark.parametrize("name", ["ACT", "Act"])
def test_a_setting_must_be_one_of_the_choices(tool, name):
    error = tool.run_error(tool.write("k.mlir", DERIVED), f"-D{name}=tall")
    assert error.startswith("k.mlir:3:")
    assert '"tall" is not one of "none", "wide"' in error


def test_a_dropped_argument_takes_no_file(tool):
    error = tool.run_error(tool.write("k.mlir", DERIVED), *tool.save(x=np.ones(1, "f4")))
    assert "'x' is an argument only when the parameter after its 'if' is true" in error
