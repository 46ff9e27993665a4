"""Programs with dots that no shipped kernel resembles."""

import math

import numpy as np
import pytest
from locations import ROOT
from small_kernels import program
from values import int8s, integers, matmul, rounded, wide, within

M, N, K = 400, 264, 328
BLOCK_OF_ROW = np.arange(M)[:, None] // 128


@pytest.fixture
def check(check):
    """Runs each case with a block for each tile, with blocks that loop, and with no TMA."""

    def thrice(*case):
        check(*case)
        check(*case, sms=2, runs=10)
        check(*case, sms=3, layouts={"*": "odd_rows"})

    return thrice


@pytest.fixture
def a(rng):
    return integers(rng, "bf16", M, K)


@pytest.fixture
def b(rng):
    return integers(rng, "bf16", K, N)


def f32(exact):
    return rounded(exact, "f32")


def eighths(rng, element, *shape):
    """Sums stay exact, and land where an activation curves."""
    return rounded(wide(integers(rng, element, *shape)) / 8, element)


@pytest.mark.parametrize("element", ["bf16", "f16"])
def test_bias_gelu(check, rng, element):
    a, b, bias = (eighths(rng, element, *shape) for shape in [(M, K), (K, N), (N,)])
    p = matmul(a, b) + wide(bias)
    gelu = p / 2 * (1 + np.vectorize(math.erf)(p / math.sqrt(2)))
    # erf is within 8 ulp of a value under 1; its argument and the fma add less than 4 more.
    expected = within(gelu, abs(p) / 2 * 12 * 2.0**-24, element)
    kernel = ROOT / "examples" / "bias_gelu.mlir"
    check(kernel, {"a": a, "b": b, "bias": bias}, {"c": expected}, {"T": element})


@pytest.mark.parametrize("element", ["bf16", "f16"])
def test_two_dots(check, rng, element):
    x, gate, up = (eighths(rng, element, *shape) for shape in [(M, K), (K, N), (K, N)])
    g = matmul(x, gate)
    h = g / (1 + np.exp(-g)) * matmul(x, up)
    # exp is within 4 ulp, and three roundings add half an ulp each.
    expected = within(h, abs(h) * 6 * 2.0**-23, element)
    kernel = ROOT / "examples" / "two_dots.mlir"
    check(kernel, {"x": x, "gate": gate, "up": up}, {"h": expected}, {"T": element})


def test_dot_feeds_left_operand(check, rng):
    a, b, v = (integers(rng, "bf16", *shape) for shape in [(M, 64), (64, N), (N, 128)])
    c = f32(matmul(rounded(matmul(a, b), "bf16"), v))
    check(program("chained_dots"), {"a": a, "b": b, "v": v}, {"c": c})


def test_an_operand_in_registers_outlasts_each_trip(check, rng):
    a, b = (integers(rng, "bf16", rows, 128) for rows in (M, N))
    scores = wide(a) @ wide(b).T * np.where(np.arange(N) < 128, -1, 1)
    c = f32(matmul(rounded(scores, "bf16"), b))
    check(program("held_across_trips"), {"a": a, "b": b}, {"c": c})


def test_dot_feeds_right_operand(check, rng, a, b):
    w = integers(rng, "bf16", 128, 128)
    c = f32(matmul(np.kron(np.eye(4), wide(w))[:M, :M], rounded(matmul(a, b), "bf16")))
    check(program("dot_feeds_rhs"), {"a": a, "b": b, "w": w}, {"c": c})


def test_transposed_weight(check, a, b):
    check(program("transposed_weight"), {"a": a, "w": b.T}, {"c": f32(matmul(a, b))})


@pytest.mark.parametrize("batches", [0, 1, 3])
def test_batches(check, rng, batches):
    a, b = integers(rng, "bf16", batches, 130, 72), integers(rng, "bf16", batches, 72, 200)
    check(program("batched"), {"a": a, "b": b}, {"c": f32(matmul(a, b))})


def test_int8_widened_in_the_loop(check, rng, b):
    a = int8s(rng, M, K)
    check(program("widened"), {"a": a, "b": b}, {"c": f32(matmul(a, b))})


def test_trip_counts_differ_between_tiles(check, a, b):
    kept = np.arange(K) < BLOCK_OF_ROW * 128
    check(program("triangular"), {"a": a, "b": b}, {"c": f32(matmul(wide(a) * kept, b))})


@pytest.mark.parametrize("period", [1, 3])
def test_dot_under_a_branch(check, a, b, period):
    kept = (2 * BLOCK_OF_ROW + np.arange(K) // 64) % period != 0
    c = f32(matmul(wide(a) * kept, b))
    check(program("conditional_dot"), {"a": a, "b": b, "period": period}, {"c": c})


@pytest.mark.parametrize("split", [0, 128, 1024])
def test_load_under_a_branch(check, rng, a, b, split):
    other = integers(rng, "bf16", M, K)
    c = f32(matmul(np.where(np.arange(K) < split, a, other), b))
    check(program("conditional_load"), {"a": a, "b": b, "other": other, "split": split}, {"c": c})


@pytest.mark.parametrize("stop", [0, 128])
def test_block_pointer_through_a_branch(check, a, b, stop):
    k = np.arange(K)
    c = f32(matmul(a[:, np.minimum(k // 64 * 64, stop) + k % 64], b))
    check(program("conditional_pointer"), {"a": a, "b": b, "stop": stop}, {"c": c})


@pytest.mark.parametrize(("name", "n"), [("operand_before_loop", 904), ("operand_before_grid", 96)])
def test_operand_that_stays(check, rng, name, n):
    a, b = integers(rng, "bf16", 700, 56), integers(rng, "bf16", 56, n)
    check(program(name), {"a": a, "b": b}, {"c": f32(matmul(a, b))})


def test_vector_by_rows_and_by_columns(check, rng, a, b):
    v = integers(rng, "f32", 128, limit=100)
    c = f32(matmul(a, b) * np.resize(v, M)[:, None] + np.resize(v, N))
    check(program("rows_and_columns"), {"a": a, "b": b, "v": v}, {"c": c})


def test_transposed_store(check, a, b):
    c = f32(matmul(a, b))
    check(program("transposed_store"), {"a": a, "b": b}, {"c": c, "t": rounded(c.T, "bf16")})


def test_store_then_load(check, each_way, rng, a, b):
    w = integers(rng, "bf16", 128, 128)
    p = rounded(matmul(a, b), "bf16")
    c = f32(wide(p) + matmul(p, np.kron(np.eye(3), wide(w))[:N, :N]))
    check(each_way("store_then_load"), {"a": a, "b": b, "w": w}, {"p": p, "c": c})


def test_later_store_wins(check, each_way, a, b):
    patch = np.zeros((128, 128), bool)
    patch[48:80, 16:48] = True
    c = f32(np.where(np.tile(patch, (4, 3))[:M, :N], 0.5, matmul(a, b)))
    check(each_way("overlapping_stores"), {"a": a, "b": b}, {"c": c})


def test_padded_operands(check, a, b):
    c = f32(matmul(a, b) + 2 * 3 * (-K % 64))
    check(program("padded_dot"), {"a": a, "b": b}, {"c": c})


def test_dot_with_no_grid(check, a, b):
    a, b = a[:100], b[:, :120]
    check(program("no_grid_dot"), {"a": a, "b": b}, {"c": f32(matmul(a, b))})


def test_the_ragged_edge_of_an_operand_with_no_columns(check, kernel):
    """The loop runs although there is nothing to load, and must not wait for ever."""
    text = """
        tile.kernel @empty(%a: f16[M, K], out %c: f32[M, 128]) {
          %c0 = arith.constant 0 : index
          %c16 = arith.constant 16 : index
          %c32 = arith.constant 32 : index
          %start = arith.constant dense<1.0> : tensor<128x128xf32>
          %b = arith.constant dense<1.0> : tensor<16x128xf16>
          tile.grid (%m) to (%M) step (128) {
            %r = scf.for %k = %c0 to %c32 step %c16
                iter_args(%sum = %start) -> tensor<128x128xf32> {
              %t = tile.load %a[%m, %k] : tensor<128x16xf16>
              %next = tile.dot %t, %b, %sum
                  : tensor<128x16xf16>, tensor<16x128xf16>, tensor<128x128xf32>
              scf.yield %next : tensor<128x128xf32>
            }
            tile.store %c[%m, 0], %r : tensor<128x128xf32>
          }
        }"""
    check(kernel(text), {"a": np.zeros((400, 0), "f2")}, {"c": np.ones((400, 128), "f4")})


@pytest.mark.parametrize("first", [0, 8])
def test_a_block_of_rows_that_are_an_odd_multiple_of_16_bytes(check, kernel, rng, first):
    text = f"""
        tile.kernel @block(%a: f16[64, 24], %b: f16[16, 8], out %c: f32[64, 8]) {{
          %wide = tile.load %a[0, 0] : tensor<64x24xf16>
          %x = tile.slice %wide[0, {first}] : tensor<64x24xf16> to tensor<64x16xf16>
          %y = tile.load %b[0, 0] : tensor<16x8xf16>
          %none = arith.constant dense<0.0> : tensor<64x8xf32>
          %r = tile.dot %x, %y, %none : tensor<64x16xf16>, tensor<16x8xf16>, tensor<64x8xf32>
          tile.store %c[0, 0], %r : tensor<64x8xf32>
        }}"""
    a, b = integers(rng, "f16", 64, 24), integers(rng, "f16", 16, 8)
    check(kernel(text), {"a": a, "b": b}, {"c": matmul(a[:, first : first + 16], b).astype("f4")})


def test_a_strided_slice_whose_last_chunk_is_ragged(check, kernel, rng):
    """That chunk's source fills only some lanes, so the slice cannot be made from it again."""
    path = kernel("""
        tile.kernel @odd_columns(%a: i8[64, 64], %b: i8[96, 64], out %c: f16[8, 37]) {
          %sums = tile.matmul %a[0, *], %b[0, *] step 64 : tensor<64x96xi32>
          %part = tile.slice %sums[0, 17] : tensor<64x96xi32> to tensor<16x74xi32>
          %odd = tile.slice %part[0, 1] step [1, 2] : tensor<16x74xi32> to tensor<8x37xi32>
          %floats = arith.sitofp %odd : tensor<8x37xi32> to tensor<8x37xf16>
          tile.store %c[0, 0], %floats : tensor<8x37xf16>
        }""")
    a, b = (integers(rng, "i8", rows, 64, limit=4) for rows in (64, 96))
    check(path, {"a": a, "b": b}, {"c": rounded(matmul(a, b.T)[:8, 18:91:2], "f16")})
