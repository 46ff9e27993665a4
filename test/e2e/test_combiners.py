"""tile.fold and tile.scan. Each function here gives another result if its operands are swapped."""

import numpy as np
import pytest
from tiles import Source, program_on, tile_type
from values import anything, equal, integers

# Composes the maps h -> a * h + b. Integers wrap, so it is exactly associative.
AFFINE = """{
    ^pair(%a0: i32, %b0: i32, %a1: i32, %b1: i32):
      %both = arith.muli %a0, %a1 : i32
      %carried = arith.muli %a1, %b0 : i32
      %next = arith.addi %carried, %b1 : i32
      tile.yield %both, %next : i32, i32
    }"""


def recur(a, b, axis):
    a, h = np.moveaxis(a, axis, 0), np.moveaxis(b, axis, 0).copy()
    for i in range(1, len(h)):
        h[i] += a[i] * h[i - 1]
    return np.moveaxis(h, 0, axis)


@pytest.mark.parametrize(
    "source", [Source(64, 32, dot=True), Source(64, 24, dot=True), Source(33, 10), Source(4, 150)]
)
def test_matrices(check_expansion, rng, tmp_path, source):
    x = integers(rng, "i32", *source.shape, limit=999)
    # An odd factor loses no bit, so every element counts.
    body = "%ones = arith.constant dense<1> : !X\n%odd = arith.ori %x, %ones : !X"
    tiles, results = source.split(x), {}
    for axis, way in (-1, "rows"), (-2, "columns"):
        lines = f"!{way.title()}"
        body += f"""
            %unused_{way}, %last_{way} = tile.fold %odd, %x by {way}
                : !X, !X to {lines}, {lines} {AFFINE}
            %factors_{way}, %each_{way} = tile.scan %odd, %x by {way} : !X, !X {AFFINE}"""
        each = recur(tiles | 1, tiles, axis)
        results |= {f"each_{way}": each, f"last_{way}": each.take(-1, axis)}
    check_expansion(*program_on(source, tmp_path, x, body, results))


# The latest element that is marked, or else the first.
LATEST = """{
    ^pair(%x0: !T, %marked0: i1, %x1: !T, %marked1: i1):
      %kept = func.call @choose(%marked1, %x1, %x0) : (i1, !T, !T) -> !T
      %either = arith.ori %marked0, %marked1 : i1
      tile.yield %kept, %either : !T, i1
    }"""


@pytest.mark.parametrize(
    ("element", "length"),
    [
        ("f32", 1),
        ("f32", 1024),
        ("bf16", 37),
        ("f8E4M3FN", 192),
        ("f8E5M2", 37),
        ("i8", 300),
        ("i64", 6),
    ],
)
def test_vectors_of_each_type(check_expansion, kernel_file, rng, element, length):
    x, marks = anything(rng, element, 9, length), rng.random((9, length)) < 0.1
    marks[0], x[0, 0] = False, -0.0
    if element == "f8E5M2":
        # Rounding would saturate these, but nothing here rounds.
        x[1], x[2] = np.inf, -np.inf
    text = f"""
        !X = !tile.of<!T, {length}>
        !Marks = {tile_type("i1", length)}
        func.func @choose(%test: i1, %yes: !T, %no: !T) -> !T {{
          %r = scf.if %test -> !T {{ scf.yield %yes : !T }} else {{ scf.yield %no : !T }}
          return %r : !T
        }}
        tile.kernel @fill(%rows: !T[M, N], %marks: i1[M, N], out %filled: !T[M, N],
                          out %last: !T[M]) {{
          tile.grid (%m) to (%M) step (1) {{
            %x = tile.load %rows[%m, 0] : !X
            %k = tile.load %marks[%m, 0] : !Marks
            %each:2 = tile.scan %x, %k : !X, !Marks {LATEST}
            %one:2 = tile.fold %x, %k : !X, !Marks to !T, i1 {LATEST}
            tile.store %filled[%m, 0], %each#0 : !X
            tile.scatter %last[%m], %one#0 : !T at index
          }}
        }}"""
    filled = np.take_along_axis(x, np.maximum.accumulate(marks * np.arange(length), 1), 1)
    expected = {"filled": equal(filled, True), "last": equal(filled[:, -1], True)}
    check_expansion(kernel_file(text, T=element), {"rows": x, "marks": marks}, expected)


def test_a_function_may_use_scalars_from_outside(check_expansion, kernel_file, rng):
    """Sums that saturate, through an op that is itself expanded."""
    text = """
        tile.kernel @capped(%x: f32[M, 48], %cap: f32, out %y: f32[M, 48]) {
          tile.grid (%m) to (%M) step (4) {
            %t = tile.load %x[%m, 0] : tensor<4x48xf32>
            %sums = tile.scan %t by rows : tensor<4x48xf32> {
            ^pair(%a: f32, %b: f32):
              %zero = arith.constant 0.0 : f32
              %nothing = math.sin %zero : f32
              %same = arith.addf %a, %nothing : f32
              %sum = arith.addf %same, %b : f32
              %least = arith.minnumf %sum, %cap : f32
              tile.yield %least : f32
            }
            tile.store %y[%m, 0], %sums : tensor<4x48xf32>
          }
        }"""
    x = abs(integers(rng, "f32", 7, 48))
    check_expansion(kernel_file(text), {"x": x, "cap": 50}, {"y": x.cumsum(1).clip(max=50)})
