"""`--explain` says what each slow path costs, and marks no fast one."""

import pytest
from tool import GEMM

LOOP = """
!X = tensor<64x64xf16>
!I = tensor<64x64xi32>
tile.kernel @k(%a: f16[M, K], %i: i32[M, K], out %c: f32[64, 64]) {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1.0 : f16
  %zero = arith.constant dense<0.0> : tensor<64x64xf32>
  %r = scf.for %k = %c0 to %K step %c64 iter_args(%sum = %zero) -> tensor<64x64xf32> {
    %x = tile.load %a[0, %k] : !X
    %ids = tile.load %i[0, %k] : !I
    %y = OPERAND
    %next = tile.dot %x, %y, %sum : !X, !X, tensor<64x64xf32>
    scf.yield %next : tensor<64x64xf32>
  }
  tile.store %c[0, 0], %r : tensor<64x64xf32>
}"""


def cliffs(tool, *words):
    said = tool.ok("compile", *words, "--explain", "--emit", "ptx", "-o", "k.ptx")
    assert said.count("  slow: line ") == said.count("    to avoid it, ")
    return "\n".join(line for line in said.splitlines() if "slow:" in line)


@pytest.mark.parametrize(
    ("flags", "cost"),
    [
        ("-DT=f32", "three products"),
        ("-DT=f32 -DTF32=true -Dlayout.b=row_major", "takes mma.sync, not wgmma"),
        ("-DT=e4m3 -Dlayout.b=row_major", "16384 bytes pass through the producer's registers"),
        ("-DBM=16 -DBN=16", "compute 64x16, for 16x16"),
    ],
)
def test_gemm(tool, flags, cost):
    assert cost in cliffs(tool, GEMM, *flags.split())


@pytest.mark.parametrize("flags", ["", "-DT=f32 -DTF32=true", "-DBM=16", "--target sm_80"])
def test_no_cliff(tool, flags):
    assert not cliffs(tool, GEMM, *flags.split())


@pytest.mark.parametrize(
    ("operand", "cost"),
    [
        ("tile.gather %a[%ids, %ids] : !X at !I, !I", "moves one element, not 8"),
        ("tile.load %a[64, %k] pad %one : !X", "the dots wait for memory"),
        ("tile.load %a[64, %k] pad %one : !X", "8192 bytes go through shared memory"),
    ],
)
def test_operand(tool, tmp_path, operand, cost):
    (tmp_path / "k.mlir").write_text(LOOP.replace("OPERAND", operand))
    assert cost in cliffs(tool, tmp_path / "k.mlir")
