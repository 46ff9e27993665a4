"""Dots of any size, and operands that are computed, or cut from a larger tile."""

import numpy as np
import pytest
from command import define_flags, tilewright
from gemms import GEMM, gemm, int_matmul, schedule
from values import int8s, integers, matmul, rounded, wide

#: BM, BN, BK and warpgroups.
TILES = [(16, 16, 16, 0), (32, 32, 32, 0), (64, 1, 64, 0), (1, 1, 1, 0), (20, 12, 24, 2)]
TILES += [(96, 96, 64, 0), (64, 512, 64, 0), (64, 64, 64, 2), (128, 128, 40, 4), (8, 200, 8, 3)]


def explain(kernel, defines):
    flags = [*define_flags(defines), "--variants", "1", "--explain"]
    return tilewright("compile", kernel, *flags, "--emit", "ptx", "-o", "/dev/null")


@pytest.mark.parametrize("tile", TILES, ids=str)
def test_any_tile(check, device, rng, tile):
    *sizes, warpgroups = tile
    defines = dict(zip(["BM", "BN", "BK"], sizes, strict=True)) | schedule(warpgroups=warpgroups)
    shape = [2 * size + 3 for size in sizes]
    for layouts in [{}, {"*": "swapped"}, {"*": "odd_rows"}]:
        check(*gemm(rng, *shape, **defines), layouts=layouts, sms=2)
    check(*int_matmul(rng, *shape, **defines))
    if device == "cpu":
        random = "M={},N={},K={}".format(*(size + -size % 8 for size in shape))
        tilewright("check", GEMM, *define_flags(defines), "--random", random, "--runs", 1)


#: The weight is computed, and stands on one side or the other.
DEQUANTISE = """
    #BM = 128 : index
    #BN = 128 : index
    #LEFT = false
    !X = !tile.of<!T, #BM, 64>
    !W = !tile.of<!T, #BN, 64>
    !Acc = !tile.of<f32, #BM, #BN>
    !Turned = !tile.of<f32, #BN, #BM>
    tile.kernel @dequantise(%x: !T[M, K], %w: i8[N, K floordiv 2], %s: !T[N, K floordiv 16],
                            out %y: f32[M, N]) {
      %left = arith.constant #LEFT
      %c0 = arith.constant 0 : index
      %c64 = arith.constant 64 : index
      %zero = arith.constant dense<0.0> : !Acc
      tile.grid (%m, %n) to (%M, %N) step (#BM, #BN) {
        %acc = scf.for %k = %c0 to %K step %c64 iter_args(%sum = %zero) -> !Acc {
          %xs = tile.load %x[%m, %k] : !X
          %p = tile.load %w[%n, %k floordiv 2] : !tile.of<i8, #BN, 32>
          %q = tile.unpack int4 %p : !tile.of<i8, #BN, 32> to !W
          %few = tile.load %s[%n, %k floordiv 16] : !tile.of<!T, #BN, 4>
          %flat = tile.reshape %few : !tile.of<!T, #BN, 4> to !tile.of<!T, #BN * 4>
          %each = tile.broadcast %flat by rows : !tile.of<!T, #BN * 4> to !tile.of<!T, #BN * 4, 16>
          %scales = tile.reshape %each : !tile.of<!T, #BN * 4, 16> to !W
          %ws = arith.mulf %q, %scales : !W
          %next = scf.if %left -> !Acc {
            %xt = tile.transpose %xs : !X to !tile.of<!T, 64, #BM>
            %old = tile.transpose %sum : !Acc to !Turned
            %new = tile.dot %ws, %xt, %old : !W, !tile.of<!T, 64, #BM>, !Turned
            %back = tile.transpose %new : !Turned to !Acc
            scf.yield %back : !Acc
          } else {
            %wt = tile.transpose %ws : !W to !tile.of<!T, 64, #BN>
            %new = tile.dot %xs, %wt, %sum : !X, !tile.of<!T, 64, #BN>, !Acc
            scf.yield %new : !Acc
          }
          scf.yield %next : !Acc
        }
        tile.store %y[%m, %n], %acc : !Acc
      }
    }"""


@pytest.mark.parametrize("element", ["f16", "bf16"])
@pytest.mark.parametrize(
    "defines",
    [{"BM": 128}, {"BM": 16}, {"BM": 256, "BN": 64}, {"BM": 128, "LEFT": "true"}],
    ids=str,
)
def test_computed_operand_stays_in_registers(check_expansion, kernel_file, rng, element, defines):
    x, w, s = integers(rng, element, 150, 160), int8s(rng, 140, 80), integers(rng, element, 140, 10)
    q = np.stack([w << 4 >> 4, w >> 4], -1).reshape(140, 160)
    y = rounded(matmul(x, (q * wide(s).repeat(16, 1)).T), "f32")
    kernel = kernel_file(DEQUANTISE, T=element)
    check_expansion(kernel, {"x": x, "w": w, "s": s}, {"y": y}, defines)
    said = explain(kernel, defines)
    assert "a tile from registers" not in said and "load w: direct" not in said


@pytest.mark.parametrize(
    ("row", "column", "is_copied"), [(0, 0, 0), (8, 64, 0), (3, 64, 1), (8, 8, 1)]
)
def test_block_of_a_loaded_tile(check_expansion, kernel_file, rng, row, column, is_copied):
    """Rows start on a multiple of 8, and columns on one of 128 bytes, or the block is copied."""
    kernel = kernel_file(f"""
        tile.kernel @block(%a: f16[80, 128], %b: f16[80, 192], out %c: f32[64, 128]) {{
          %zero = arith.constant dense<0.0> : tensor<64x128xf32>
          %as = tile.load %a[0, 0] : tensor<80x128xf16>
          %bs = tile.load %b[0, 0] : tensor<80x192xf16>
          %l = tile.slice %as[{row}, {column}] : tensor<80x128xf16> to tensor<64x32xf16>
          %r = tile.slice %bs[{row}, {column}] : tensor<80x192xf16> to tensor<32x128xf16>
          %p = tile.dot %l, %r, %zero : tensor<64x32xf16>, tensor<32x128xf16>, tensor<64x128xf32>
          tile.store %c[0, 0], %p : tensor<64x128xf32>
        }}""")
    a, b = integers(rng, "f16", 80, 128), integers(rng, "f16", 80, 192)
    c = matmul(a[row:, column:][:64, :32], b[row:, column:][:32, :128])
    check_expansion(kernel, {"a": a, "b": b}, {"c": rounded(c, "f32")})
    assert ("a tile from registers" in explain(kernel, {})) == is_copied
