"""Reductions, and programs that depend on their results."""

import numpy as np
import pytest
from small_kernels import program
from tiles import DOTS, at_each_point, tile_type
from values import DTYPES, integers, is_float, matmul, rounded, wide, window, within

KINDS = {
    "sum": np.sum,
    "max": np.max,
    "min": np.min,
    "absmax": lambda x, axis: np.max(abs(x), axis),
}
NARROW = {"bf16": "tile.convert", "i8": "arith.trunci"}


@pytest.mark.parametrize("element", ["f32", "bf16", "i32", "i8"])
def test_reduce(check_tiles, source, rng, element):
    floats = is_float(DTYPES[element])
    limit = {"i32": 2**31 - 2**10, "i8": 127}.get(element, 250)
    x = rng.integers(-limit, limit, source.shape).astype(np.float32 if floats else np.int32)
    # Lines of one sign show a reduction that starts from zero, or that reads integers as unsigned.
    x[1], x[2], x[:, 1], x[:, 2] = -abs(x[1]) - 1, abs(x[2]) + 1, -abs(x[:, 1]) - 1, abs(x[:, 2])
    if floats:
        x[source.rows + 1, 5], x[-1, -1], x[-2, 3] = np.nan, -np.inf, np.inf
    tiles = source.split(x).astype(DTYPES[element])

    tile, rows, columns = (
        tile_type(element, *shape)
        for shape in [(source.rows, source.columns), [source.rows], [source.columns]]
    )
    body, y, results = [], "%x", {}
    if element in NARROW:
        body, y = [f"%y = {NARROW[element]} %x : !X to {tile}"], "%y"

    def reduce(kind, values, axis):
        if floats:
            return rounded(KINDS[kind](wide(values), axis), element)
        return KINDS[kind](values.astype(np.int64), axis).astype(values.dtype)

    for kind in list(KINDS)[: 4 if floats else 3]:
        body += [
            f"%{kind}_rows = tile.reduce {kind} {y} by rows : {tile} to {rows}",
            f"%{kind}_columns = tile.reduce {kind} {y} by columns : {tile} to {columns}",
            f"%{kind}_of_rows = tile.reduce {kind} %{kind}_rows : {rows} to {element}",
            f"%{kind}_of_columns = tile.reduce {kind} %{kind}_columns : {columns} to {element}",
        ]
        for name, axis in [("rows", 3), ("columns", 2)]:
            results[f"{kind}_{name}"] = reduce(kind, tiles, axis)
            results[f"{kind}_of_{name}"] = reduce(kind, results[f"{kind}_{name}"], 2)
    check_tiles(x, "\n".join(body), results)


@pytest.mark.parametrize("tile", [1, 37, 1000, 5000])
def test_reduce_a_loaded_vector(check, rng, tile):
    """Threads with no element, or with a copy of another's, must add nothing."""
    x = -abs(integers(rng, "i32", 3, tile, limit=1000)) - 1
    expected = {"sums": x.sum(1, np.int32), "tops": x.max(1)}
    check(program("reduce_vector"), {"x": x.ravel()}, expected, {"BN": tile}, sms=1)


def test_sq_reduce_leaves_out_padding_that_has_a_bias(check_tiles, source, rng):
    x = integers(rng, "f32", *source.shape, limit=50)
    squares = (source.split(x) + 3) ** 2
    body = """
        %bias = arith.constant dense<3.0> : !Columns
        %r = tile.rowvec add %x, %bias : !X, !Columns
        %left = arith.subi %N, %n : index
        %ragged = tile.sq_reduce %r, %left : !X to !Rows
        %far = arith.constant 4294967297 : index
        %all = tile.sq_reduce %r, %far : !X to !Rows
        %few = arith.subi %i, %c1 : index
        %first = tile.sq_reduce %r, %few : !X to !Rows"""
    left = [source.columns, source.shape[1] - source.columns]
    results = {
        "ragged": at_each_point(lambda i, j: squares[i, j, :, : left[j]].sum(1)),
        "all": squares.sum(3),
        "first": at_each_point(lambda i, j: squares[i, j, :, : max(i - 1, 0)].sum(1)),
    }
    check_tiles(x, body, results)


def test_softmax(check_tiles, source, rng):
    """Every stored element depends on two reductions over its whole row."""
    x = integers(rng, "f32", *source.shape, limit=100) / np.float32(8)
    body = """
        %top = tile.reduce max %x by rows : !X to !Rows
        %tops = tile.broadcast %top by rows : !Rows to !X
        %shifted = arith.subf %x, %tops : !X
        %power = math.exp %shifted : !X
        %sum = tile.reduce sum %power by rows : !X to !Rows
        %sums = tile.broadcast %sum by rows : !Rows to !X
        %y = arith.divf %power, %sums : !X"""
    power = np.exp(wide(source.split(x)))
    y = power / power.sum(3, keepdims=True)
    # exp is within 4.5 ulp above the line and below it; each sum and the division add half of one.
    check_tiles(x, body, {"y": within(y, y * (9 + source.columns / 2) * 2.0**-23, "f32")})


def test_centred_columns(check_tiles, source, rng):
    x = integers(rng, "i32", *source.shape, limit=1000)
    body = """
        %low = tile.reduce min %x by columns : !X to !Columns
        %lows = tile.broadcast %low by columns : !Columns to !X
        %y = arith.subi %x, %lows : !X"""
    check_tiles(x, body, {"y": source.split(x) - source.split(x).min(2, keepdims=True)})


COUNT = """
    %tops = tile.reduce max %x by rows : !X to !Rows
    %top = tile.reduce max %tops : !Rows to i32
    %count = arith.index_cast %top : i32 to index"""
COUNTS = np.array([[3, 0], [1, 4], [2, 5]], np.int32)


def with_counts(source, rng):
    """The largest element of each tile is its entry in COUNTS, and only one thread holds that."""
    x = -abs(integers(rng, "i32", *source.shape, limit=1000)) - 1
    for (i, j), count in np.ndenumerate(COUNTS):
        row, column = rng.integers(source.rows - 2), rng.integers(source.columns - 3)
        x[i * source.rows + row, j * source.columns + column] = count
    return x


def test_reduction_steers_a_branch_a_loop_and_a_load(check_tiles, source, rng):
    x = with_counts(source, rng)
    body = f"""{COUNT}
        %odd = arith.trunci %top : i32 to i1
        %chosen = scf.if %odd -> !Rows {{
          %sums = tile.reduce sum %x by rows : !X to !Rows
          scf.yield %sums : !Rows
        }} else {{
          scf.yield %tops : !Rows
        }}
        %doubled = scf.for %trip = %c0 to %count step %c1 iter_args(%so_far = %tops) -> !Rows {{
          %next = arith.addi %so_far, %so_far : !Rows
          scf.yield %next : !Rows
        }}
        %moved = tile.load %rest[%count, %count] : !X"""
    tiles, counts, shape = source.split(x), COUNTS[..., None], (source.rows, source.columns)

    def results(inputs):
        moved = at_each_point(lambda i, j: window(inputs["rest"], *[COUNTS[i, j]] * 2, shape, 0))
        chosen = np.where(counts % 2, tiles.sum(3, np.int32), tiles.max(3))
        return {"chosen": chosen, "doubled": tiles.max(3) << counts, "moved": moved}

    check_tiles(x, body, results)


@pytest.mark.parametrize("source", DOTS, indirect=True)
def test_reduction_steers_a_second_dot(check_tiles, source, rng):
    """The warps that fetch operands have to learn a value that only the others hold."""
    a, b = tile_type("i8", source.rows, 32), tile_type("i8", 32, source.columns)
    body = f"""{COUNT}
        %zero = arith.constant dense<0> : !X
        %y = scf.for %trip = %c0 to %count step %c1 iter_args(%sum = %zero) -> !X {{
          %lhs = tile.load %a[%count, %c0] : {a}
          %rhs = tile.load %b[%c0, %n] : {b}
          %next = tile.dot %lhs, %rhs, %sum : {a}, {b}, !X
          scf.yield %next : !X
        }}"""

    def results(inputs):
        product, shape = matmul(inputs["a"], inputs["b"]), (source.rows, source.columns)
        y = at_each_point(lambda i, j: window(product, COUNTS[i, j], j * shape[1], shape, 0))
        return {"y": y.astype(np.int32) * COUNTS[..., None, None]}

    check_tiles(with_counts(source, rng), body, results)


@pytest.mark.parametrize("rows", [0, 20, 300])
@pytest.mark.parametrize(
    ("element", "kind", "step", "function"),
    [
        ("f16", "max", "maximumf", np.max),
        ("f32", "min", "minimumf", np.min),
        ("i32", "sum", "addi", np.sum),
        ("i64", "max", "maxsi", np.max),
        ("index", "min", "minsi", np.min),
    ],
)
def test_a_loop_accumulates_a_reduction(check, rng, tmp_path, rows, element, kind, step, function):
    """Threads meet only after the loop. The first value and the padding count once."""
    (tmp_path / "loop.mlir").write_text(f"""
        !X = tensor<50x24x{element}>
        !V = tensor<24x{element}>
        tile.kernel @accumulate(%x: {element}[M, N], %y: {element}[N]) {{
          %c0 = arith.constant 0 : index
          %step = arith.constant 50 : index
          tile.grid (%n) to (%N) step (24) {{
            %first = tile.load %y[%n] : !V
            %all = scf.for %m = %c0 to %M step %step iter_args(%sofar = %first) -> !V {{
              %t = tile.load %x[%m, %n] : !X
              %own = tile.reduce {kind} %t by columns : !X to !V
              %next = arith.{step} %own, %sofar : !V
              scf.yield %next : !V
            }}
            tile.store %y[%n], %all : !V
          }}
        }}""")
    x, y = integers(rng, element, rows, 64, limit=999), integers(rng, element, 64, limit=999)
    everything = np.vstack([y, np.pad(x, [(0, -rows % 50), (0, 0)])])
    check(tmp_path / "loop.mlir", {"x": x, "y": y}, {"y": function(everything, 0).astype(x.dtype)})
