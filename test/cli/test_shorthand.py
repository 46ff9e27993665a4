"""Offsets that are sums, and tiles with leading axes of size 1, mean what their long forms do."""

import numpy as np
import pytest

#: Python reads these as the kernel does, once the words are replaced.
OFFSETS = [
    "0",
    "#Half",
    "%n + 64",
    "%n - 1",
    "%N - %n - #Half",
    "40 - %n",
    "-%n + 3 * #Half",
    "2 * (%n + 1) - %n * 3 + %N",
    "(%n - 9) floordiv 4 + 5",
    "-((%n - 9) ceildiv 4)",
    "(%n - 9) mod 4",
]


def evaluate(offset, n):
    offset = offset.replace("(%n - 9) ceildiv 4", "-((9 - %n) // 4)")
    for word, python in {"floordiv": "//", "%": "", "mod": "%", "#": ""}.items():
        offset = offset.replace(word, python)
    return eval(offset, {"n": n, "N": 100, "Half": 6})


def test_offsets_are_what_python_computes(tool):
    body = "".join(
        f"%v{i} = tile.load %x[{offset}] : !X\n tile.store %y[%n, {i}], %v{i} : !X\n"
        for i, offset in enumerate(OFFSETS)
    )
    source = f"""#Half = 4 : index
    !X = tensor<1xi32>
    tile.kernel @k(%x: i32[N], out %y: i32[20, {len(OFFSETS)}]) {{
      tile.grid (%n) to (20) step (1) {{ {body} }}
    }}"""
    words = [tool.write("k.mlir", source), "-D", "Half=6", *tool.save(x=np.arange(100, dtype="i4"))]
    tool.run(*words)
    places = np.array([[evaluate(offset, n) for offset in OFFSETS] for n in range(20)])
    np.testing.assert_array_equal(tool.result("y"), np.where(places < 100, places, 0).clip(0))
    assert "y matches the interpreter exactly" in tool.ok("check", *words)


EVERY_OP = """\
!X = tensor<64x64xf32>
func.func @product(%a: !tile.ref, %m: index) -> !X {
  %p = tile.matmul %a[%m + 1, *], %a[2, *] step 32 : !X
  return %p : !X
}
tile.kernel @k(%a: f32[M, 64], out %y: f32[M, 64]) {
  %rows = tile.view %y along 0 from 1 size %M - 3
  tile.grid (%m) to (%M - 3) step (64) {
    %ab = func.call @product(%a, %m) : (!tile.ref, index) -> !X
    %p = tile.block_ptr %a[%m + 5, 0] : !X
    %q = tile.advance %p by [-2, 0] : !X
    %x = tile.load %q : !X
    %corner = tile.load_scalar %a[%M - 1, 63] : f32
    %scaled = tile.scale %x by %corner : !X, f32
    %left = tile.in_bounds %a[%m, 32] : tensor<64x64xi1>
    %either = arith.select %left, %ab, %scaled : tensor<64x64xi1>, !X
    tile.store %rows[%m, 0], %either : !X
  }
}
"""


def test_every_op_takes_them(tool):
    a = np.random.default_rng(0).integers(1, 9, (100, 64)).astype("f4")
    words = [tool.write("k.mlir", EVERY_OP), *tool.save(a=a)]
    tool.run(*words)
    expected = np.zeros_like(a)
    expected[1:98] = np.hstack([a[1:98] @ a[2:34].T, a[3:, 32:] * a[-1, -1]])
    np.testing.assert_array_equal(tool.result("y"), expected)
    assert "no race" in tool.ok("check", *words)


BATCHED = """\
!A = tensor<1x64x64xf16>
!C = !tile.of<f32, 1, 64, 64>
!Half = tensor<1x64x32xf32>
func.func @twice(%t: !C) -> !C {
  %two = arith.constant dense<2.0> : !C
  %u = arith.mulf %t, %two : !C
  return %u : !C
}
tile.kernel @k(%a: f16[2, 64, 64], out %y: f32[2, 64, 32], out %sums: f32[64]) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %zero = arith.constant dense<0.0> : !C
  %start = tile.block_ptr %a[0, 0, 0] : !A
  %end, %total = scf.for %b = %c0 to %c2 step %c1 iter_args(%p = %start, %acc = %zero)
      -> (!tile.ptr<!A>, !C) {
    %x = tile.load %p : !A
    %flat = tile.reshape %x : !A to tensor<64x64xf16>
    %t = tile.transpose %x : !A to !A
    %sum = tile.dot %flat, %t, %acc : tensor<64x64xf16>, !A, !C
    %next = tile.advance %p by [1, 0, 0] : !A
    scf.yield %next, %sum : !tile.ptr<!A>, !C
  }
  %doubled = func.call @twice(%total) : (!C) -> !C
  %right = tile.slice %doubled[0, 0, 32] : !C to !Half
  tile.store %y[1, 0, 0], %right : !Half
  %rows = tile.reduce sum %total by rows : !C to tensor<64xf32>
  tile.store %sums[0], %rows : tensor<64xf32>
}
"""


def test_leading_axes_give_the_right_values(tool):
    a = np.random.default_rng(0).integers(-3, 4, (2, 64, 64)).astype("f2")
    words = [tool.write("k.mlir", BATCHED), *tool.save(a=a)]
    tool.run(*words)
    total = np.einsum("bmk,bnk->mn", a, a, dtype="f4")
    np.testing.assert_array_equal(tool.result("y"), [np.zeros((64, 32)), 2 * total[:, 32:]])
    np.testing.assert_array_equal(tool.result("sums"), total.sum(1))
    assert "no race" in tool.ok("check", *words)


@pytest.mark.parametrize("target", ["sm_90a", "sm_80"])
def test_leading_axes_give_the_same_code(tool, target):
    plain = BATCHED.replace("<1x", "<").replace("f32, 1,", "f32,").replace("[0, 0, 32]", "[0, 32]")
    plain = plain.replace("tile.dot %flat", "tile.dot %x")
    words = ["--target", target, "--variants", "1", "--emit", "ptx", "-o", "-"]
    long, short = (tool.ok("compile", tool.write("k.mlir", k), *words) for k in [BATCHED, plain])
    assert "mma" in long and long == short
