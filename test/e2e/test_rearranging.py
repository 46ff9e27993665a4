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
    starts, steps = [part.start or 0 for part in index], [part.step or 1 for part in index]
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


def test_slices_across_threads(check_tiles, source, x):
    indices = {
        "inner": np.s_[1:-2, 3:-4],
        "thirds": np.s_[1::2, 2::3],
        "lower": np.s_[source.rows // 2 :, :],
        "corner": np.s_[source.rows - 1 :, source.columns - 1 :],
    }
    sliced = {name: slice_of(source, x, name, index) for name, index in indices.items()}
    body = [op for op, _ in sliced.values()]
    results = {name: value for name, (_, value) in sliced.items()}
    results["some"] = source.split(x).max(2)[..., 1::5]
    body += [
        "%tops = tile.reduce max %x by columns : !X to !Columns",
        "%some = tile.slice %tops[1] step [5] : !Columns to "
        + tile_type("i32", results["some"].shape[2]),
    ]
    check_tiles(x, "\n".join(body), results)
