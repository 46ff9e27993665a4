"""What `tile.print` prints."""

import numpy as np
import pytest
from command import compile_once, save_argument, tilewright
from values import integers, matmul, rounded


@pytest.fixture
def printed(device, kernel_file, module_cache, tmp_path):
    """The lines that a run prints with a label that starts with `>`, sorted."""

    def printed(text, **inputs):
        module = compile_once(kernel_file(text), {}, module_cache)
        words = [save_argument(tmp_path, name, value) for name, value in inputs.items()]
        said = tilewright("run", module, "--device", device, *words, "--out", tmp_path / "out")
        return sorted(line for line in said.splitlines() if line.startswith(">"))

    return printed


def test_print_spells_each_type(printed):
    text = r"""
        tile.kernel @spells(%x: f32[8], %small: i8, %large: i64) {
          %c0 = arith.constant 0 : index
          %yes = arith.constant true
          %short = arith.constant -300 : i16
          %word = arith.constant -70000 : i32
          %half = arith.constant 0.1 : f16
          %brain = arith.constant -3.0 : bf16
          %byte = arith.constant 448.0 : f8E4M3FN
          %t = tile.load %x[%c0] : tensor<8xf32>
          tile.print "> 100% %s \"alone\""
          tile.print ">integers", %yes, %small, %short, %word, %large, %c0
              : i1, i8, i16, i32, i64, index
          tile.print ">floats", %half, %brain, %byte : f16, bf16, f8E4M3FN
          tile.print ">x", %t : tensor<8xf32>
        }"""
    x = np.array([1.5, -0.0, 0.1, 1e30, 2.0**-149, 16777216, np.inf, -np.inf], np.float32)
    spelt = "1.5 -0 0.100000001 1.00000002e+30 1.40129846e-45 16777216 inf -inf"
    assert printed(text, x=x, small=-128, large=-(2**62) - 1) == [
        '> 100% %s "alone"',
        ">floats 0.0999755859 -3 448",
        ">integers 1 -128 -300 -70000 -4611686018427387905 0",
        *(f">x[{i}] {word}" for i, word in enumerate(spelt.split())),
    ]


def test_print_gives_one_line_for_each_element(printed, rng):
    """The matrix has padding in its layout, and its sums have copies."""
    text = """
        !X = tensor<3x37xi32>
        tile.kernel @elements(%x: i32[M, 37]) {
          %c0 = arith.constant 0 : index
          tile.grid (%m) to (%M) step (3) {
            %t = tile.load %x[%m, %c0] : !X
            %u = arith.sitofp %t : !X to tensor<3x37xf16>
            tile.print ">t", %m, %t, %u : index, !X, tensor<3x37xf16>
            %sums = tile.reduce sum %t by rows : !X to tensor<3xi32>
            tile.print ">sums", %sums, %m : tensor<3xi32>, index
          }
        }"""
    x = integers(rng, "i32", 6, 37, limit=99)
    lines = [f">t[{i % 3}, {j}] {i // 3 * 3} {v} {v}" for (i, j), v in np.ndenumerate(x)]
    lines += [f">sums[{i % 3}] {total} {i // 3 * 3}" for i, total in enumerate(x.sum(1))]
    assert printed(text, x=x) == sorted(lines)


def test_print_beside_a_dot_skips_spare_blocks(printed, rng):
    text = """
        !S = tensor<64x64xf32>
        tile.kernel @products(%a: f16[M, K], %b: f16[K, 64]) {
          %c0 = arith.constant 0 : index
          tile.grid (%m) to (%M) step (64) schedule {cluster = [2]} {
            %r = tile.matmul %a[%m, *], %b[*, %c0] step 64 : !S
            %tops = tile.reduce max %r by rows : !S to tensor<64xf32>
            tile.print ">top", %m, %tops : index, tensor<64xf32>
          }
        }"""
    a, b = integers(rng, "f16", 192, 128), integers(rng, "f16", 128, 64)
    tops = rounded(matmul(a, b), "f32").max(1)
    lines = [f">top[{i % 64}] {i // 64 * 64} {top:.0f}" for i, top in enumerate(tops)]
    assert printed(text, a=a, b=b) == sorted(lines)
