"""The ops that say where an element is, or fetch one: iota, in_bounds, dim and load_scalar."""

import numpy as np
from tiles import at_each_point, tile_type
from values import integers, window


def test_iota(check_tiles, source, rng):
    x = integers(rng, "i32", *source.shape, limit=1000)
    body = f"""
        %row = tile.iota : !Rows
        %column = tile.iota from -5 : !Columns
        %rows = tile.broadcast %row by rows : !Rows to !X
        %columns = tile.broadcast %column by columns : !Columns to !X
        %scaled = arith.muli %x, %rows : !X
        %y = arith.addi %scaled, %columns : !X
        %far = tile.iota from 4294967290 : {tile_type("i64", 37)}"""
    rows, columns = np.indices((source.rows, source.columns), np.int32)
    far = at_each_point(lambda i, j: np.arange(37) + 4294967290)
    check_tiles(x, body, {"y": source.split(x) * rows + columns - 5, "far": far})


def test_in_bounds_and_dim(check_tiles, source, rng):
    x = integers(rng, "i32", *source.shape, limit=1000)
    shape = source.rows, source.columns
    mask = tile_type("i1", *shape)
    body = f"""
        %inside = tile.in_bounds %rest[%m, %n] : {mask}
        %width = tile.dim %rest along 1
        %narrow = arith.index_cast %width : index to i32
        %widths = tile.broadcast %narrow : i32 to !X
        %y = arith.select %inside, %x, %widths : {mask}, !X
        %up = arith.subi %m, %c1 : index
        %left = arith.subi %n, %c1 : index
        %shifted = tile.in_bounds %rest[%up, %left] : {mask}
        %line = tile.in_bounds %rest[%up, %n] : {tile_type("i1", source.columns)}"""
    ones = np.ones(x.shape, bool)

    def inside(up, left):
        return at_each_point(
            lambda i, j: window(ones, i * shape[0] - up, j * shape[1] - left, shape, False)
        )

    y = np.where(inside(0, 0), source.split(x), x.shape[1])
    check_tiles(x, body, {"y": y, "shifted": inside(1, 1), "line": inside(1, 0)[:, :, 0]})


def test_load_scalar(check_tiles, source, rng):
    """Some grid points read before the tensor, and some past it."""
    x = integers(rng, "f32", *source.shape, limit=1000)
    body = """
        %up = arith.subi %m, %c1 : index
        %right = arith.addi %n, %bn : index
        %one = tile.load_scalar %rest[%up, %right] : f32
        %y = tile.scale %x by %one : !X, f32"""

    def results(inputs):
        def element(i, j):
            at = i * source.rows - 1, (j + 1) * source.columns
            return window(inputs["rest"], *at, (1, 1), 0)

        one = at_each_point(element)
        return {"one": one[..., 0, 0], "y": source.split(x) * one}

    check_tiles(x, body, results)


def test_load_scalar_between_two_stores(check_tiles, source, rng):
    """Every thread must see the first store, which another made, and none the second."""
    x = integers(rng, "i32", *source.shape, limit=1000)
    body = f"""
        tile.store %y_out[%i, %j, %c0, %c0], %x : !X
        %row = arith.constant {source.rows - 3} : index
        %column = arith.constant {source.columns - 4} : index
        %one = tile.load_scalar %y_out[%i, %j, %row, %column] : i32
        %ones = tile.broadcast %one : i32 to !X
        %y = arith.addi %x, %ones : !X"""
    tiles = source.split(x)
    check_tiles(x, body, {"y": tiles + tiles[:, :, -3:-2, -4:-3]})
