"""Reshapes and slices. Every element differs, so one that lands in another place shows."""

import numpy as np
import pytest
from tiles import tile_type


@pytest.fixture
def x(source):
    return np.arange(1, np.prod(source.shape) + 1, dtype=np.int32).reshape(source.shape)


def test_reshape(check_tiles, source, x):
    rows, columns = source.rows, source.columns
    shapes = {
        "x": (rows, columns),
        "flat": (rows * columns,),
        "turned": (columns, rows),
        "tall": (2 * rows, columns // 2),
    }
    types = {name: tile_type("i32", *shape) for name, shape in shapes.items()}
    steps = [("flat", "x"), ("turned", "flat"), ("tall", "x")]
    body = [f"%{to} = tile.reshape %{of} : {types[of]} to {types[to]}" for to, of in steps]
    results = {to: source.split(x).reshape(3, 2, *shapes[to]) for to, _ in steps}
    check_tiles(x, "\n".join(body), results)


def test_reshape_a_reduced_vector(check_tiles, source, x):
    """Several threads hold each element of these."""
    shapes = {
        "column": (source.rows, 1),
        "row": (1, source.rows),
        "pairs": (source.columns // 2, 2),
    }
    column, row, pairs = (tile_type("i32", *shape) for shape in shapes.values())
    body = f"""
        %by_row = tile.reduce max %x by rows : !X to !Rows
        %by_column = tile.reduce max %x by columns : !X to !Columns
        %column = tile.reshape %by_row : !Rows to {column}
        %row = tile.reshape %by_row : !Rows to {row}
        %pairs = tile.reshape %by_column : !Columns to {pairs}"""
    tops = [source.split(x).max(axis) for axis in (3, 3, 2)]
    results = {k: top.reshape(3, 2, *v) for (k, v), top in zip(shapes.items(), tops, strict=True)}
    check_tiles(x, body, results)


def slice_of(source, x, name, index):
    """Returns the op that takes `index` of %x, and its result."""
    value = source.split(x)[:, :, index[0], index[1]]
    starts, _, steps = map(
        list, zip(*map(slice.indices, index, (source.rows, source.columns)), strict=True)
    )
    to = tile_type("i32", *value.shape[2:])
    return f"%{name} = tile.slice %x{starts} step {steps} : !X to {to}", value


@pytest.mark.parametrize("kind", ["halves", "pairs"])
def test_slices_that_meet_again(check_tiles, source, x, kind):
    half = source.columns // 2
    parts = {"halves": [np.s_[:half], np.s_[half:]], "pairs": [np.s_[::2], np.s_[1::2]]}[kind]
    (g_op, g), (u_op, u) = (
        slice_of(source, x, name, (slice(None), part))
        for name, part in zip("gu", parts, strict=True)
    )
    body = f"{g_op}\n{u_op}\n%h = arith.muli %g, %u : {tile_type('i32', source.rows, half)}"
    check_tiles(x, body, {"u": u, "h": g * u})


@pytest.mark.parametrize("index", [np.s_[1:-2, 3:-4], np.s_[1::2, 2::3], np.s_[-1:, -1:]], ids=str)
def test_slice_across_threads(check_tiles, source, x, index):
    op, value = slice_of(source, x, "part", index)
    check_tiles(x, op, {"part": value})


def test_slices_of_rows_and_of_a_vector(check_tiles, source, x):
    op, lower = slice_of(source, x, "lower", np.s_[source.rows // 2 :, :])
    some = source.split(x).max(2)[..., 1::5]
    body = f"""{op}
        %tops = tile.reduce max %x by columns : !X to !Columns
        %some = tile.slice %tops[1] step [5] : !Columns to {tile_type("i32", some.shape[2])}"""
    check_tiles(x, body, {"lower": lower, "some": some})


def test_slices_one_after_another(check_tiles, source, x):
    """Each needs the whole tile in shared memory, but never at the same time as another."""
    sliced = {
        f"from{at}": slice_of(source, x, f"from{at}", np.s_[at::9, at::9]) for at in (1, 2, 3)
    }
    body = "\n".join(op for op, _ in sliced.values())
    check_tiles(x, body, {name: value for name, (_, value) in sliced.items()})
