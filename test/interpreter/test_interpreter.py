"""What only the interpreter does. test/e2e has the meaning of each op, on both devices."""

import re
import resource

import numpy as np
import pytest
from tool import GEMM, INT_MATMUL

TRIPS = """
tile.kernel @trips(%lower: !T, %upper: !T, %step: !T, out %y: i32[1]) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant dense<0> : tensor<1xi32>
  %one = arith.constant dense<1> : tensor<1xi32>
  %count = scf.for %i = %lower to %upper step %step iter_args(%n = %zero) -> tensor<1xi32> : !T {
    %next = arith.addi %n, %one : tensor<1xi32>
    scf.yield %next : tensor<1xi32>
  }
  tile.store %y[%c0], %count : tensor<1xi32>
}"""

SHIFT = """
tile.kernel @shift(%x: i32[N], %from: index, %to: index, out %y: i32[N]) {
  %pad = arith.constant -1 : i32
  %t = tile.load %x[%from] pad %pad : tensor<4xi32>
  tile.store %y[%to], %t : tensor<4xi32>
}"""


def rates(output):
    """The operations and bytes of one run, from what --time prints."""
    figures = re.search(r"time: (\S+) µs, (\S+) TFLOPS, (\S+) GB/s", output).groups()
    microseconds, teraflops, gigabytes = map(float, figures)
    return microseconds * teraflops * 1e6, microseconds * gigabytes * 1e3


def test_a_large_gemm_takes_under_two_seconds(tool):
    random = np.random.default_rng(0)
    a, b = random.integers(-1, 2, (2, 1024, 1024)).astype("f2")
    arguments = tool.save(a=a, b=b, c=a)
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    tool.run(GEMM, "-D", "T=f16", *arguments, "alpha=1", "beta=0")
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before < 2
    np.testing.assert_array_equal(tool.result("c"), a.astype("f4") @ b.astype("f4"))


def test_rates_count_whole_tiles_and_each_tensor_once(tool):
    tiles = ["-DBM=16", "-DBN=16", "-DBK=32"]
    output = tool.run(INT_MATMUL, *tiles, "--random", "M=20,N=16,K=70", "--time")
    expected = 2 * 32 * 16 * 96, 20 * 70 + 70 * 16 + 4 * 20 * 16
    assert rates(output) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize(("beta", "tensors"), [(0, 3), (1, 4)])
def test_rates_follow_the_branch_that_was_taken(tool, beta, tensors):
    output = tool.run(GEMM, "--random", "M=8,N=8,K=8", f"beta={beta}", "--time")
    assert rates(output)[1] == pytest.approx(tensors * 128, rel=2e-3)


@pytest.mark.parametrize(
    ("dtype", "lower", "upper", "step"),
    [("i8", -128, 127, 100), ("index", -(2**63), 2**63 - 1, 2**62), ("i32", 5, 5, 1)],
)
def test_a_loop_ends_where_its_next_step_would_overflow(tool, dtype, lower, upper, step):
    kernel = tool.write("k.mlir", f"!T = {dtype}" + TRIPS)
    tool.run(kernel, f"lower={lower}", f"upper={upper}", f"step={step}")
    assert tool.result("y") == len(range(lower, upper, step))


@pytest.mark.parametrize("step", [0, -1])
def test_a_loop_whose_step_is_not_positive_never_runs(tool, step):
    tool.run(tool.write("k.mlir", "!T = i32" + TRIPS), "lower=0", "upper=9", f"step={step}")
    assert tool.result("y") == 0


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (-1, 0, [-1, 1, 2]),
        (0, -2, [3, -1, 0]),
        (2**63 - 1, 0, [-1, -1, -1]),
        (-(2**63), 0, [-1, -1, -1]),
        (0, 2**63 - 2, [0, 0, 0]),
    ],
)
def test_any_offset_is_safe(tool, source, target, expected):
    x = np.array([1, 2, 3], "i4")
    tool.run(tool.write("k.mlir", SHIFT), *tool.save(x=x), f"from={source}", f"to={target}")
    assert tool.result("y").tolist() == expected


def test_slices_take_offsets_and_steps(tool):
    kernel = """
    tile.kernel @slices(%x: i32[6, 8], %v: i32[8], out %y: i32[2, 3], out %w: i32[2]) {
      %c0 = arith.constant 0 : index
      %t = tile.load %x[%c0, %c0] : tensor<6x8xi32>
      %part = tile.slice %t[1, 3] step [3, 2] : tensor<6x8xi32> to tensor<2x3xi32>
      tile.store %y[%c0, %c0], %part : tensor<2x3xi32>
      %u = tile.load %v[%c0] : tensor<8xi32>
      %pair = tile.slice %u[5] : tensor<8xi32> to tensor<2xi32>
      tile.store %w[%c0], %pair : tensor<2xi32>
    }"""
    x = np.arange(48, dtype="i4").reshape(6, 8)
    tool.run(tool.write("k.mlir", kernel), *tool.save(x=x, v=x[1]))
    np.testing.assert_array_equal(tool.result("y"), x[1::3, 3::2])
    np.testing.assert_array_equal(tool.result("w"), x[1, 5:7])


def test_an_error_points_at_the_op(tool):
    kernel = "tile.kernel @k() {\n  %t = arith.constant sparse<[[0]], [1]> : tensor<4xi32>\n}"
    error = tool.run_error(tool.write("k.mlir", kernel))
    assert "k.mlir:2:8: error: a constant must be a number or dense<...>" in error


STEERED = """
tile.kernel @steered(%x: f16[4, 4], %n: index[2]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %v = tile.load %n[%c0] : tensor<2xindex>
  TRIPS
  scf.for %i = %c0 to %trips step %c1 {
    %p = tile.matmul %x[%c0, *], %x[*, %c0] step 16 : tensor<4x4xf32>
  }
}"""


@pytest.mark.parametrize(
    ("steering", "trips"),
    [
        ("%trips = tile.load_scalar %n[%c0] : index", 3),
        ("%trips = tile.reduce sum %v : tensor<2xindex> to index", 8),
        ("%s = tile.reduce sum %v : tensor<2xindex> to index\n%trips = tile.dim %x along 0", 4),
        (
            "%new = tile.iota from 6 : tensor<2xindex>\n"
            "tile.store %n[%c0], %new : tensor<2xindex>\n"
            "%trips = tile.load_scalar %n[%c1] : index",
            7,
        ),
    ],
)
def test_rates_follow_scalars_that_come_from_data(tool, steering, trips):
    kernel = tool.write("k.mlir", STEERED.replace("TRIPS", steering))
    output = tool.run(kernel, *tool.save(x=np.ones((4, 4), "f2"), n=np.int64([3, 5])), "--time")
    assert rates(output)[0] == pytest.approx(trips * 2 * 4 * 4 * 16, rel=2e-3)
