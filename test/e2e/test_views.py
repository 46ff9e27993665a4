"""A view's edges pad loads and clip stores, although the tensor goes on past them."""

import numpy as np
import pytest
from small_kernels import program
from values import integers, matmul, rounded


def span(start, size, length):
    return slice(start, min(start + max(size, 0), length)) if 0 <= start < length else slice(0, 0)


# Row, rows, column and columns, in a tensor of 96 x 192. Column 8 is 16 bytes in.
WINDOWS = {
    "whole": (0, 96, 0, 192),
    "aligned": (5, 70, 8, 136),
    "ragged end": (5, 70, 8, 131),
    "unaligned start": (7, 41, 3, 100),
    "one element": (95, 1, 191, 1),
    "past the end": (60, 2**40, 128, 2**63 - 1),
    "no rows": (5, 0, 8, 64),
    "negative size": (5, 70, 8, -3),
    "starts before": (-1, 70, 8, 64),
    "starts at the end": (5, 70, 192, 64),
    "starts far after": (2**32, 70, 0, 64),
}


@pytest.mark.parametrize("pointers", ["false", "true"])
@pytest.mark.parametrize("name", WINDOWS)
def test_loads_and_stores(check, each_way, rng, name, pointers):
    bounds = dict(zip(["row", "rows", "column", "columns"], WINDOWS[name], strict=True))
    x, before = (integers(rng, "f16", 96, 192, limit=1000) for _ in range(2))
    at = span(bounds["row"], bounds["rows"], 96), span(bounds["column"], bounds["columns"], 192)
    corner = tuple(map(slice, x[at].shape))
    pulled, inside, pushed = np.zeros_like(x), np.zeros(x.shape, bool), before.copy()
    pulled[corner], inside[corner], pushed[at] = x[at], True, x[corner]
    heights = np.full(x.shape, len(x[at]))
    inputs = {"x": x, "pushed": before, **bounds}
    expected = {"pulled": pulled, "inside": inside, "pushed": pushed, "heights": heights}
    for layout in ["aligned", "swapped_odd"]:
        case = each_way("view_copy"), inputs, expected, {"POINTERS": pointers}
        check(*case, layouts={"*": layout}, sms=2, runs=3)


FROM_EMPTY = """
!X = tensor<32x64xf16>
tile.kernel @from_empty(%x: f16[R, C], %start: index, %y: f16[M, N], %z: f16[M, N]) {
  %band = tile.view %x along 0 from %start size %M
  %whole_tma = tile.descriptor %x : !X
  %band_tma = tile.descriptor %band : !X
  tile.grid (%m, %n) to (%M, %N) step (32, 64) {
    %whole = tile.load %whole_tma[%m, %n] : !X
    %part = tile.load %band_tma[%m, %n] : !X
    tile.store %y[%m, %n], %whole : !X
    tile.store %z[%m, %n], %part : !X
  }
}
"""


@pytest.mark.parametrize("shape", [(0, 64), (96, 0), (0, 0)])
def test_an_empty_tensor_and_its_views_load_as_padding(check, kernel, shape):
    ones = np.ones((40, 128), np.float16)
    inputs = {"x": np.zeros(shape, np.float16), "start": 50, "y": ones, "z": ones}
    check(kernel(FROM_EMPTY), inputs, {"y": 0 * ones, "z": 0 * ones})


@pytest.mark.parametrize(
    "bounds", [(10, 80, 5, 40), (10, 80, 50, 99), (10, 80, 80, 5), (10, 80, -1, 9), (-1, 80, 5, 9)]
)
def test_inner_view_stays_inside_the_outer(check, bounds):
    x = np.arange(1, 121, dtype=np.int32)
    outer = x[span(*bounds[:2], len(x))]
    inner = outer[span(*bounds[2:], len(outer))]
    scalars = dict(zip(["start", "size", "inner_start", "inner_size"], bounds, strict=True))
    for layout in ["aligned", "backwards"]:
        expected = {"y": np.pad(inner, (0, len(x) - len(inner)))}
        check(program("view_of_view"), {"x": x, **scalars}, expected, layouts={"x": layout})


@pytest.mark.parametrize(
    ("rows", "start", "a_depth", "b_depth"),
    [
        (128, 0, 200, 200),
        (100, 8, 72, 150),
        (100, 8, 150, 37),
        (1, 3, 101, 500),
        (0, 0, 200, 200),
        (128, 8, 0, 100),
        (128, 200, 64, 64),
        (128, -8, 64, 64),
    ],
)
def test_dot_reads_zeros_past_a_view(check, rng, rows, start, a_depth, b_depth):
    a, b = integers(rng, "bf16", 400, 200), integers(rng, "bf16", 200, 136)
    depth = span(start, min(a_depth, b_depth), 200)
    c = matmul(a[:, depth], b[depth]) * (np.arange(400) % 128 < rows)[:, None]
    inputs = {"a": a, "b": b, "rows": rows, "start": start, "a_depth": a_depth, "b_depth": b_depth}
    for layout in ["aligned", "swapped", "odd_rows"]:
        case = program("view_dot"), inputs, {"c": rounded(c, "f32")}
        check(*case, layouts={"*": layout}, sms=2, runs=5)
