"""A `tile.assert` that fails spoils its CUDA context, so each launch here has its own process."""

import numpy as np
import pytest
from command import save_argument, tilewright
from values import integers, matmul

# The layout of its 3 x 37 tile has padding, which must not count.
BOUNDED = """\
!X = tensor<3x37xi32>
tile.kernel @bounded(%x: i32[M, 37], %is_fine: i1, out %y: i32[M, 37]) {
  tile.grid (%m) to (%M) step (3) {
    %t = tile.load %x[%m, 0] : !X
    %zeros = arith.constant dense<0> : !X
    %is_positive = arith.cmpi sgt, %t, %zeros : !X
    tile.assert %is_positive, "x must be 100%s positive" : tensor<3x37xi1>
    tile.assert %is_fine, "not fine" : i1
    tile.store %y[%m, 0], %t : !X
  }
}"""


def test_one_that_holds_changes_nothing(check, kernel):
    x = np.ones((6, 37), np.int32)
    check(kernel(BOUNDED), {"x": x, "is_fine": 1}, {"y": x})


@pytest.mark.parametrize(
    ("last", "is_fine", "line", "message"),
    [(0, 1, 7, "x must be 100%s positive"), (1, 0, 8, "not fine")],
)
def test_one_that_fails_names_its_line(device, kernel, tmp_path, last, is_fine, line, message):
    x = np.ones((6, 37), np.int32)
    x[-1, -1] = last
    words = save_argument(tmp_path, "x", x), f"is_fine={is_fine}", "--out", tmp_path / "out"
    said = tilewright("run", kernel(BOUNDED), "--device", device, *words, succeeds=False)
    assert any(f":{line}:" in each and message in each for each in said.splitlines())
    assert not list(tmp_path.glob("out/*"))


def test_beside_a_dot(check_expansion, kernel, rng):
    """The tile of a cluster's spare block is not checked."""
    text = """
        !S = tensor<64x64xf32>
        tile.kernel @products(%a: f16[M, K], %b: f16[K, 64], out %c: f32[M, 64]) {
          tile.grid (%m) to (%M) step (64) schedule {cluster = [2]} {
            %r = tile.matmul %a[%m, *], %b[*, 0] step 64 : !S
            %zeros = arith.constant dense<0.0> : !S
            %is_positive = arith.cmpf ogt, %r, %zeros : !S
            tile.assert %is_positive, "a product is not positive" : tensor<64x64xi1>
            tile.store %c[%m, 0], %r : !S
          }
        }"""
    a, b = abs(integers(rng, "f16", 192, 128)), abs(integers(rng, "f16", 128, 64))
    check_expansion(kernel(text), {"a": a, "b": b}, {"c": matmul(a, b).astype("f4")})
