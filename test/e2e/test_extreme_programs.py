"""Valid programs that strain one resource or one analysis. Each must compile, and be right."""

import re

import numpy as np
import pytest
from command import compile_once, tilewright
from values import integers, matmul, rounded, window


def test_an_offset_that_wraps_round_to_a_negative(check, kernel, rng):
    path = kernel("""
        tile.kernel @wraps(%x: f32[1, N], out %y: f32[1, N]) {
          %c0 = arith.constant 0 : index
          %quarter = arith.constant 0x4000000000000000 : index
          %almost_half = arith.constant 0x7FFFFFFFFFFFFFFD : index
          %product = arith.muli %N, %quarter : index
          %minus_three = arith.addi %product, %almost_half : index
          %t = tile.load %x[%c0, %minus_three] : tensor<128xf32>
          tile.store %y[%c0, %c0], %t : tensor<128xf32>
        }""")
    x = integers(rng, "f32", 1, 66, limit=99)
    check(path, {"x": x}, {"y": window(x, 0, -3, x.shape, 0)})


@pytest.mark.parametrize(("start", "step", "trips"), [(0, 2**62 + 1, 2), (2**63 - 12, 5, 3)])
def test_a_counter_whose_last_step_overflows(check, kernel, start, step, trips):
    path = kernel("""
        tile.kernel @counts(%start: index, %step: index, out %y: i32[1]) {
          %c0 = arith.constant 0 : index
          %top = arith.constant 0x7FFFFFFFFFFFFFFF : index
          %zero = arith.constant dense<0> : tensor<1xi32>
          %one = arith.constant dense<1> : tensor<1xi32>
          %count = scf.for %i = %start to %top step %step iter_args(%n = %zero) -> tensor<1xi32> {
            %next = arith.addi %n, %one : tensor<1xi32>
            scf.yield %next : tensor<1xi32>
          }
          tile.store %y[%c0], %count : tensor<1xi32>
        }""")
    check(path, {"start": start, "step": step}, {"y": np.array([trips], np.int32)})


def test_every_tensor_is_an_operand_of_a_dot(check, kernel, module_cache, rng):
    path = kernel("""
        !X = tensor<64x64xf32>
        tile.kernel @square(%x: f32[L, 64, 64]) {
          %c0 = arith.constant 0 : index
          %zero = arith.constant dense<0.0> : !X
          tile.grid (%l) to (%L) step (1) {
            %t = tile.load %x[%l, %c0, %c0] : !X
            %r = tile.dot %t, %t, %zero : !X, !X, !X
            tile.store %x[%l, %c0, %c0], %r : !X
          }
        }""")
    variants = tilewright("inspect", compile_once(path, {}, module_cache)).split("variant ")
    assert "contiguous" in variants[1] and "contiguous" not in variants[-1]
    x = integers(rng, "f32", 5, 64, 64)
    check(path, {"x": x}, {"x": x @ x}, layouts={"x": "strided"})


def test_more_prefetched_tiles_than_fit(check, kernel, rng):
    loads = "".join(
        f"""%l{i} = arith.constant {i} : index
            %t{i} = tile.load %d[%l{i}, %m, %c0] : !X
        """
        for i in range(8)
    )
    sums = "".join(f"%s{i + 1} = arith.addf %s{i}, %t{i} : !X\n" for i in range(8))
    path = kernel(f"""
        !X = tensor<64x128xf32>
        tile.kernel @total(%x: f32[8, M, 128], out %y: f32[M, 128]) {{
          %c0 = arith.constant 0 : index
          %s0 = arith.constant dense<0.0> : !X
          %d = tile.descriptor %x : !X
          tile.grid (%m) to (%M) step (64) {{
            {loads} {sums} tile.store %y[%m, %c0], %s8 : !X
          }}
        }}""")
    x = integers(rng, "f32", 8, 700, 128)
    check(path, {"x": x}, {"y": x.sum(0)}, sms=2)


def test_more_operands_in_one_block_than_fit(check, kernel, rng):
    steps = "".join(
        f"""%k{i} = arith.constant {128 * i} : index
            %a{i} = tile.load %a[%m, %k{i}] : !X
            %b{i} = tile.load %b[%k{i}, %n] : !X
            %s{i + 1} = tile.dot %a{i}, %b{i}, %s{i} : !X, !X, !S
        """
        for i in range(6)
    )
    path = kernel(f"""
        !X = tensor<128x128xf16>
        !S = tensor<128x128xf32>
        tile.kernel @unrolled(%a: f16[M, 768], %b: f16[768, N], out %c: f32[M, N]) {{
          %s0 = arith.constant dense<0.0> : !S
          tile.grid (%m, %n) to (%M, %N) step (128, 128) {{
            {steps} tile.store %c[%m, %n], %s6 : !S
          }}
        }}""")
    a, b = integers(rng, "f16", 300, 768), integers(rng, "f16", 768, 264)
    check(path, {"a": a, "b": b}, {"c": rounded(matmul(a, b), "f32")}, sms=2)


def test_an_accumulator_that_goes_through_shared_memory(check, kernel, rng):
    path = kernel("""
        !S = tensor<128x128xf32>
        tile.kernel @symmetric(%a: f16[M, K], out %c: f32[M, M]) {
          tile.grid (%m, %n) to (%M, %M) step (128, 128) {
            %r = tile.matmul %a[%m, *], %a[%n, *] step 128 : !S
            %t = tile.transpose %r : !S to !S
            %sum = arith.addf %r, %t : !S
            tile.store %c[%m, %n], %sum : !S
          }
        }""")
    a = integers(rng, "f16", 256, 600)
    tiles = matmul(a, a.T).reshape(2, 128, 2, 128)
    check(path, {"a": a}, {"c": rounded((tiles + tiles.swapaxes(1, 3)).reshape(256, 256), "f32")})


def test_a_spare_block_does_not_read_what_its_neighbour_wrote(check, kernel, module_cache, rng):
    """A block that saw the new count would loop for years."""
    path = kernel("""
        !S = tensor<64x64xf32>
        tile.kernel @repeats(%a: f16[M, K], %b: f16[K, 64], %counts: index[M], out %c: f32[M, 64]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %huge = arith.constant dense<0x1000000000000000> : tensor<1xindex>
          tile.grid (%m) to (%M) step (64) schedule {cluster = [2]} {
            %r = tile.matmul %a[%m, *], %b[*, %c0] step 64 : !S
            %count = tile.load_scalar %counts[%m] : index
            %sum = scf.for %i = %c0 to %count step %c1 iter_args(%s = %r) -> !S {
              %next = arith.addf %s, %r : !S
              scf.yield %next : !S
            }
            tile.store %counts[%m], %huge : tensor<1xindex>
            tile.store %c[%m, %c0], %sum : !S
          }
        }""")
    explained = tilewright("compile", path, "--explain", "-o", path.with_suffix(".twm"))
    assert re.search(r"load b: TMA \(", explained) and "multicast" not in explained
    a, b = integers(rng, "f16", 192, 128), integers(rng, "f16", 128, 64)
    counts = np.full(192, 2, np.int64)
    after = np.where(np.arange(192) % 64 == 0, 2**60, counts)
    expected = {"c": rounded(3 * matmul(a, b), "f32"), "counts": after}
    check(path, {"a": a, "b": b, "counts": counts}, expected, runs=20)
