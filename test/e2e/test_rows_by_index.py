"""Gathers, scatters and atomic sums of whole rows. Some indices lie outside their tensors."""

import re

import numpy as np
import pytest
from command import define_flags, tilewright
from gemms import schedule
from values import integers, matmul, rounded, wide

#: Rows of x that `ids` names are multiplied, and then put at or added to those that `to` names.
EXPERT = """
    #ADD = false
    !Ids = tensor<128xi32>
    !X = !tile.of<!T, 128, 64>
    !Y = !tile.of<!OUT, 128, 128>
    !Acc = tensor<128x128xf32>
    tile.kernel @expert(%x: !T[R, K], %w: !T[K, N], %ids: i32[M], %to: i32[M], %y: !OUT[S, N]) {
      %add = arith.constant #ADD
      %c0 = arith.constant 0 : index
      %c64 = arith.constant 64 : index
      %none = arith.constant -1 : i32
      %zero = arith.constant dense<0.0> : !Acc
      tile.grid (%m, %n) to (%M, %N) step (128, 128) {
        %from = tile.load %ids[%m] : !Ids
        %acc = scf.for %k = %c0 to %K step %c64 iter_args(%sum = %zero) -> !Acc {
          %xs = tile.gather %x[%from, %k:] : !X at !Ids, index
          %ws = tile.load %w[%k, %n] : !tile.of<!T, 64, 128>
          %next = tile.dot %xs, %ws, %sum : !X, !tile.of<!T, 64, 128>, !Acc
          scf.yield %next : !Acc
        }
        %rows = tile.load %to[%m] pad %none : !Ids
        %out = tile.convert %acc : !Acc to !Y
        scf.if %add {
          tile.atomic add %y[%rows, %n:], %out : !Y at !Ids, index
        } else {
          tile.scatter %y[%rows, %n:], %out : !Y at !Ids, index
        }
      }
    }"""


def rows_of(x, ids):
    inside = (ids >= 0) & (ids < len(x))
    return np.where(inside[:, None], wide(x)[ids % len(x)], 0)


def expert(rng, out, adds, n=136, k=200):
    x, w = integers(rng, "bf16", 90, k, limit=1), integers(rng, "bf16", k, n, limit=1)
    ids = rng.integers(-3, 95, 300, np.int32)
    # A sum has so few terms that bf16 holds it exactly.
    to = rng.permutation(300).astype(np.int32) // (1 + adds) - 2
    y = integers(rng, out, 140, n)
    result, inside = wide(y), (to >= 0) & (to < len(y))
    if not adds:
        result[to[inside]] = 0
    np.add.at(result, to[inside], matmul(rows_of(x, ids), w)[inside])
    return {"x": x, "w": w, "ids": ids, "to": to, "y": y}, {"y": rounded(result, out)}


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize("out", ["f16", "bf16", "f32"])
def test_gather_multiply_and_write(check, kernel_file, rng, out, adds):
    kernel, defines = kernel_file(EXPERT, T="bf16", OUT=out), {"ADD": str(adds).lower()}
    check(kernel, *expert(rng, out, adds), defines, sms=2)
    check(kernel, *expert(rng, out, adds, n=131, k=77), defines, layouts={"*": "dense"})


@pytest.mark.parametrize(
    "settings", [{"stages": 1}, {"pingpong": "true"}, {"dynamic": "true"}, {"split": 2}], ids=str
)
def test_fetched_rows_under_a_schedule(check_expansion, kernel_file, rng, settings):
    kernel = kernel_file(EXPERT, T="bf16", OUT="f32")
    check_expansion(kernel, *expert(rng, "f32", False), schedule(**settings))


@pytest.mark.parametrize(
    ("target", "out", "adds", "write"),
    [
        ("sm_90a", "bf16", "false", r"st\.global\.v4\.b32"),
        ("sm_90a", "bf16", "true", r"red\S*\.v4\.bf16x2"),
        ("sm_90a", "f32", "true", r"red\S*\.v4\.f32"),
        ("sm_80", "f16", "true", r"red\S*\.f16x2"),
    ],
)
def test_rows_move_whole(kernel_file, target, out, adds, write):
    kernel, flags = kernel_file(EXPERT, T="bf16", OUT=out), define_flags({"ADD": adds})
    words = "--target", target, "--variants", "1", "--explain", "--emit", "ptx", "-o", "-"
    said = tilewright("compile", kernel, *flags, *words)
    assert "gather x: cp.async" in said and re.search(write, said)
    assert not re.search(r"(st\.global| red\S*)\.b?f?16 ", said)


@pytest.mark.parametrize("start", [0, 16, -16, 3, 2**31 - 16])
@pytest.mark.parametrize("element", ["i8", "bf16", "f32"])
def test_rows_with_no_dot(check, kernel, rng, element, start):
    """The columns count up in i32, so from the last start they wrap round, and are outside."""
    text = f"""
        !X = tensor<32x64x{element}>
        !I = tensor<32x64xi32>
        tile.kernel @embed(%x: {element}[R, 48], %ids: i32[M], out %y: {element}[M, 64]) {{
          %start = arith.constant dense<{start}> : tensor<64xi32>
          %iota = tile.iota : tensor<64xi32>
          %each = arith.addi %start, %iota : tensor<64xi32>
          %columns = tile.broadcast %each by columns : tensor<64xi32> to !I
          tile.grid (%m) to (%M) step (32) {{
            %rows = tile.load %ids[%m] : tensor<32xi32>
            %t = tile.gather %x[%rows, %columns] : !X at tensor<32xi32>, !I
            tile.store %y[%m, 0], %t : !X
          }}
        }}"""
    x, ids = integers(rng, element, 20, 48, limit=100), rng.integers(-2, 23, 70, np.int32)
    y = rows_of(rows_of(x, ids).T, np.arange(start, start + 64)).T
    check(kernel(text), {"x": x, "ids": ids}, {"y": y.astype(x.dtype)})
