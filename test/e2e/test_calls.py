"""Calls of functions."""

import numpy as np
import pytest
from command import tilewright
from values import integers, matmul, rounded, window


def test_calls_take_and_give_every_kind_of_value(check, kernel, rng):
    path = kernel("""
        !X = tensor<8x32xi32>
        !P = !tile.ptr<!X>
        func.func @below_the_top(%t: !tile.ref) -> !tile.ref {
          %c1 = arith.constant 1 : index
          %height = tile.dim %t along 0
          %rest = tile.view %t along 0 from %c1 size %height
          return %rest : !tile.ref
        }
        func.func @take(%p: !P, %negated: i1) -> (!X, !P) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zero = arith.constant dense<0> : !X
          %t = tile.load %p : !X
          %minus = arith.subi %zero, %t : !X
          %r = arith.select %negated, %minus, %t : !X
          %q = tile.advance %p by [%c0, %c1] : !X
          return %r, %q : !X, !P
        }
        func.func @difference(%t: !tile.ref, %m: index, %n: index) -> !X {
          %yes = arith.constant true
          %no = arith.constant false
          %p = tile.block_ptr %t[%m, %n] : !X
          %left, %q = func.call @take(%p, %yes) : (!P, i1) -> (!X, !P)
          %right, %end = func.call @take(%q, %no) : (!P, i1) -> (!X, !P)
          %r = arith.addi %left, %right : !X
          return %r : !X
        }
        func.func @count(%counter: !tile.ref) {
          %c0 = arith.constant 0 : index
          %one = arith.constant 1 : i32
          tile.atomic add %counter[%c0], %one : i32 at index
          return
        }
        tile.kernel @calls(%x: i32[M, N], %w: i32[M, N], out %y: i32[M, N], %calls: i32[1]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c3 = arith.constant 3 : index
          %rest = func.call @below_the_top(%w) : (!tile.ref) -> !tile.ref
          tile.grid (%m, %n) to (%M, %N) step (8, 32) {
            %a = func.call @difference(%x, %m, %n) : (!tile.ref, index, index) -> !X
            %b = func.call @difference(%rest, %m, %n) : (!tile.ref, index, index) -> !X
            %r = arith.muli %a, %b : !X
            tile.store %y[%m, %n], %r : !X
            scf.for %i = %c0 to %c3 step %c1 {
              func.call @count(%calls) : (!tile.ref) -> ()
            }
          }
        }""")
    x, w = (integers(rng, "i32", 20, 70, limit=99) for _ in range(2))
    a, b = (
        window(t, row, 1, t.shape, 0) - window(t, row, 0, t.shape, 0) for t, row in [(x, 0), (w, 1)]
    )
    inputs = {"x": x, "w": w, "calls": np.zeros(1, np.int32)}
    check(path, inputs, {"y": a * b, "calls": np.array([27], np.int32)})


def test_a_function_holds_a_matmul(check, kernel, rng):
    path = kernel("""
        !S = tensor<64x64xf32>
        func.func @product(%p: !tile.ref, %q: !tile.ref, %m: index, %n: index) -> !S {
          %r = tile.matmul %p[%m, *], %q[%n, *] step 64 : !S
          return %r : !S
        }
        tile.kernel @commutator(%a: bf16[M, K], %b: bf16[M, K], out %c: f32[M, M]) {
          tile.grid (%m, %n) to (%M, %M) step (64, 64) {
            %ab = func.call @product(%a, %b, %m, %n) : (!tile.ref, !tile.ref, index, index) -> !S
            %ba = func.call @product(%b, %a, %m, %n) : (!tile.ref, !tile.ref, index, index) -> !S
            %r = arith.subf %ab, %ba : !S
            tile.store %c[%m, %n], %r : !S
          }
        }""")
    a, b = integers(rng, "bf16", 136, 200), integers(rng, "bf16", 136, 200)
    check(path, {"a": a, "b": b}, {"c": rounded(matmul(a, b.T) - matmul(b, a.T), "f32")}, sms=2)


@pytest.mark.parametrize(("depth", "calls"), [(65, 1), (30, 2)], ids=["deep", "wide"])
def test_calls_past_the_limits_are_refused(tmp_path, depth, calls):
    text = "tile.kernel @k() { func.call @f1() : () -> () }\n"
    for i in range(1, depth + 1):
        body = f"func.call @f{i + 1}() : () -> ()\n" * calls if i < depth else ""
        text += f"func.func @f{i}() {{\n{body}return\n}}\n"
    (tmp_path / "k.mlir").write_text(text)
    said = tilewright("compile", tmp_path / "k.mlir", "-o", tmp_path / "k.twm", succeeds=False)
    assert "calls may add 131072 ops to a kernel, and nest 64 deep" in said
