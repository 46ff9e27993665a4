"""Loads pad and stores clip, at any offset and on every side."""

import numpy as np
import pytest
from small_kernels import program
from values import integers, matmul, rounded, window

# Column 8 is 16 bytes in, which TMA can reach. The last two do not fit its 32-bit coordinates.
SHIFTS = [(0, 0), (0, 3), (-5, -3), (7, 8), (-40, -72), (500, 0), (2**32, 0), (0, -(2**32))]


def shift_case(rng, row, column):
    """The tensors are whole tiles, so no store carries padding."""
    x, before = (integers(rng, "f16", 96, 192, limit=1000) for _ in range(2))
    pulled, pushed = window(x, row, column, x.shape, 0), window(x, -row, -column, x.shape, before)
    return {"x": x, "pushed": before}, {"pulled": pulled, "pushed": pushed}


@pytest.mark.parametrize(("row", "column"), SHIFTS)
def test_run_time_offsets(check, each_way, rng, row, column):
    inputs, expected = shift_case(rng, row, column)
    inputs |= {"row": row, "column": column}
    for layout in ["aligned", "swapped", "odd_rows"]:
        check(each_way("shift"), inputs, expected, layouts={"*": layout})


@pytest.mark.parametrize(("row", "column"), [(0, 3), (-5, -3), (-40, -72)])
def test_constant_offsets(check, each_way, rng, row, column):
    case = each_way("constant_shift"), *shift_case(rng, row, column)
    for layout in ["aligned", "swapped", "odd_rows"]:
        check(*case, {"ROW": row, "COLUMN": column}, layouts={"*": layout})


@pytest.mark.parametrize("to", [0, 3, -4])
@pytest.mark.parametrize(("row", "column"), SHIFTS)
def test_offsets_round_a_dot(check, rng, row, column, to):
    a, b = integers(rng, "bf16", 200, 136), integers(rng, "bf16", 136, 256)
    c = integers(rng, "f32", 200, 256)
    product = rounded(matmul(window(a, row, column, a.shape, 0), b), "f32")
    inputs = {"a": a, "b": b, "c": c, "row": row, "column": column, "to": to}
    check(program("shifted_dot"), inputs, {"c": window(product, 0, -to, c.shape, c)})


@pytest.mark.parametrize("shape", [(96, 192), (45, 67), (0, 8)], ids=str)
def test_pad(check, each_way, rng, shape):
    x = integers(rng, "f16", *shape)
    y = np.pad(x, 8, constant_values=-7.5)
    for layout in ["aligned", "dense"]:
        check(each_way("pad"), {"x": x, "fill": -7.5}, {"y": y}, layouts={"x": layout})
