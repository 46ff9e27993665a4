"""tile.arg, tile.top, tile.sort and tile.cumsum, along rows, columns and vectors."""

import numpy as np
import pytest
from command import tilewright
from tiles import NAMES, Source, program_on, tile_type
from values import DTYPES, equal, integers, is_float, matmul, rounded, wide


def descending(x, axis):
    """Positions from the largest element down: NaN first, and equal ones in order."""
    keys = (-np.nan_to_num(wide(x), nan=0), ~np.isnan(wide(x))) if is_float(x.dtype) else (~x,)
    return np.lexsort(keys, axis).astype(np.int32)


def ascending(x, axis):
    """NaN comes last, and equal elements in order."""
    return np.argsort(wide(x) if is_float(x.dtype) else x, axis, kind="stable").astype(np.int32)


def along(x, axis, count, shape):
    """Each op on %x, which is the last axes of x and has `shape`. Gives text, and the results."""
    element, floats = NAMES[x.dtype], is_float(x.dtype)
    way = "" if len(shape) == 1 else ("columns", "rows")[axis]
    source = f"%x{f' by {way}' if way else ''} : {tile_type(element, *shape)}"
    lines = tile_type("i32", shape[1 - axis]) if way else "i32"
    taken = list(shape)
    taken[axis] = count = min(count, shape[axis])
    body = f"""
        %max{way} = tile.arg max {source} to {lines}
        %min{way} = tile.arg min {source} to {lines}
        %values{way}, %places{way} = tile.top {source}
            to {tile_type(element, *taken)}, {tile_type("i32", *taken)}
        %sums{way} = tile.cumsum {source}"""

    axis -= len(shape)
    numbers = wide(x) if floats else x
    places = descending(x, axis).take(range(count), axis)
    with np.errstate(invalid="ignore"):
        sums = np.cumsum(numbers, axis, numbers.dtype)
    results = {
        "max": numbers.argmax(axis).astype(np.int32),
        "min": numbers.argmin(axis).astype(np.int32),
        "values": equal((np.take_along_axis(numbers, places, axis) + 0).astype(x.dtype), True),
        "places": places,
        "sums": equal(rounded(sums, element) if floats else sums, signed_zeros=True),
    }
    return body, {name + way: value for name, value in results.items()}


@pytest.mark.parametrize(
    ("source", "element"),
    [
        (Source(64, 32, dot=True), "f32"),
        (Source(64, 24, dot=True), "i32"),
        (Source(33, 12), "f32"),
        (Source(4, 150), "i32"),
    ],
)
def test_matrices(check_expansion, rng, tmp_path, source, element):
    x = integers(rng, element, *source.shape, limit=40)
    if element == "f32":
        x[3, 5], x[3, 9], x[8, 9], x[-1, -1], x[-2, 3] = np.nan, np.nan, np.nan, -np.inf, np.inf
    shape, body, results = (source.rows, source.columns), "", {}
    for axis in (0, 1):
        text, more = along(source.split(x), axis, 3, shape)
        body, results = body + text, results | more
    check_expansion(*program_on(source, tmp_path, x, body, results))


def awkward_rows(rng, element, length):
    x = integers(rng, element, 12, length, limit=3)
    if is_float(x.dtype):
        edges = np.array([-np.inf, -0.0, np.nan, np.inf, 0.0, -np.nan]).astype(x.dtype)
    else:
        limits = np.iinfo(x.dtype)
        edges = np.array([limits.min, limits.max, -1, limits.min + 1, 0, limits.max - 1], x.dtype)
    x[:3] = edges[:3, None]
    # Fewer elements lie above the least value than are taken.
    x[3] = np.where(rng.random(length) < 2 / length, x[3], edges[0])
    x[4] = rng.choice(edges[[1, 4]], length)
    x[5:8] = rng.choice(edges, (3, length))
    x[8:11, length // 2] = edges[[0, 2, 3]]
    return x


@pytest.mark.parametrize(
    ("element", "length", "count"),
    [
        ("f32", 1, 1),
        ("f32", 1024, 8),
        ("f16", 37, 37),
        ("bf16", 192, 5),
        ("i8", 300, 2),
        ("i32", 64, 64),
        ("i64", 20, 7),
    ],
)
def test_vectors(check_expansion, kernel_file, rng, element, length, count):
    x = awkward_rows(rng, element, length)
    body, results = along(x, 0, count, (length,))
    kernel = kernel_file(f"""
        tile.kernel @lines(%rows: {element}[M, N], out %max_out: i32[M], out %min_out: i32[M],
                           out %values_out: {element}[M, {count}], out %places_out: i32[M, {count}],
                           out %sums_out: {element}[M, N]) {{
          %c0 = arith.constant 0 : index
          tile.grid (%m) to (%M) step (1) {{
            %x = tile.load %rows[%m, %c0] : {tile_type(element, length)}
            {body}
            tile.scatter %max_out[%m], %max : i32 at index
            tile.scatter %min_out[%m], %min : i32 at index
            tile.store %values_out[%m, %c0], %values : {tile_type(element, count)}
            tile.store %places_out[%m, %c0], %places : {tile_type("i32", count)}
            tile.store %sums_out[%m, %c0], %sums : {tile_type(element, length)}
          }}
        }}""")
    check_expansion(kernel, {"rows": x}, {f"{name}_out": value for name, value in results.items()})


def sorts(x, axis, shape):
    """Both ways, and once with positions that nothing uses."""
    element = NAMES[x.dtype]
    way = "" if len(shape) == 1 else (" by columns", " by rows")[axis]
    source = f"%x{way} : {tile_type(element, *shape)}, {tile_type('i32', *shape)}"
    body = f"""
        %rising, %from = tile.sort {source}
        %falling, %unused = tile.sort descending {source}"""
    axis -= len(shape)

    def take(places):
        numbers = wide(x) if is_float(x.dtype) else x
        return equal((np.take_along_axis(numbers, places, axis) + 0).astype(x.dtype), True)

    up = ascending(x, axis)
    return body, {"rising": take(up), "from": up, "falling": take(descending(x, axis))}


@pytest.mark.parametrize(
    ("source", "axis"),
    [(Source(64, 16, dot=True), 1), (Source(64, 8, dot=True), 0), (Source(5, 19), 1)],
)
def test_sorted_matrices(check_expansion, rng, tmp_path, source, axis):
    x = integers(rng, "f32", *source.shape, limit=9)
    x[3, 5], x[3, 9], x[8, 9], x[-1, -1], x[-2, 3] = np.nan, np.nan, np.nan, -np.inf, np.inf
    body, results = sorts(source.split(x), axis, (source.rows, source.columns))
    check_expansion(*program_on(source, tmp_path, x, body, results))


@pytest.mark.parametrize(
    ("element", "length"), [("f32", 1), ("bf16", 1024), ("i8", 37), ("i64", 6), ("i32", 200)]
)
def test_sorted_vectors(check_expansion, kernel_file, rng, element, length):
    x = awkward_rows(rng, element, length)
    body, results = sorts(x, 0, (length,))
    kernel = kernel_file(f"""
        !X = {tile_type(element, length)}
        tile.kernel @sorts(%rows: {element}[M, N], out %rising_out: {element}[M, N],
                           out %from_out: i32[M, N], out %falling_out: {element}[M, N]) {{
          tile.grid (%m) to (%M) step (1) {{
            %x = tile.load %rows[%m, 0] : !X
            {body}
            tile.store %rising_out[%m, 0], %rising : !X
            tile.store %from_out[%m, 0], %from : {tile_type("i32", length)}
            tile.store %falling_out[%m, 0], %falling : !X
          }}
        }}""")
    check_expansion(kernel, {"rows": x}, {f"{name}_out": value for name, value in results.items()})


@pytest.mark.parametrize("element", ["i32", "i64", "f32"])
def test_top_takes_each_of_the_least_values_once(check_expansion, kernel_file, element):
    least = -np.inf if element == "f32" else np.iinfo(DTYPES[element]).min
    x = np.full((3, 128), least, DTYPES[element])
    x[1, 2], x[2, [0, 127]] = 5, (-1, 7)
    kernel = kernel_file(f"""
        tile.kernel @least(%x: {element}[3, 128], out %places: i32[3, 6]) {{
          %t = tile.load %x[0, 0] : tensor<3x128x{element}>
          %r:2 = tile.top %t by rows
              : tensor<3x128x{element}> to tensor<3x6x{element}>, tensor<3x6xi32>
          tile.store %places[0, 0], %r#1 : tensor<3x6xi32>
        }}""")
    check_expansion(kernel, {"x": x}, {"places": descending(x, 1)[:, :6]})


def test_seven_long_rows_fit_in_shared_memory(kernel_file, tmp_path):
    text = """
        tile.kernel @sorts(%x: f32[7, 1000]) {
          %t = tile.load %x[0, 0] : tensor<7x1000xf32>
          %r:2 = tile.sort %t by rows : tensor<7x1000xf32>, tensor<7x1000xi32>
          tile.store %x[0, 0], %r#0 : tensor<7x1000xf32>
        }"""
    assert "shfl" in tilewright("compile", kernel_file(text), "--emit", "ptx", "-o", "-")


ROUTER = """
    !Values = tensor<64x4xf32>
    !Places = tensor<64x4xi32>
    tile.kernel @route(%x: f16[M, K], %w: f16[64, K], out %experts: i32[M, 4]) {
      %c0 = arith.constant 0 : index
      tile.grid (%m) to (%M) step (64) {
        %scores = tile.matmul %x[%m, *], %w[%c0, *] step 64 : tensor<64x64xf32>
        %best, %places = tile.top %scores by rows : tensor<64x64xf32> to !Values, !Places
        tile.store %experts[%m, %c0], %places : !Places
      }
    }"""


def test_split_leaves_the_loop_of_a_top_whole(check_expansion, kernel_file, rng):
    x, w = integers(rng, "f16", 100, 200), integers(rng, "f16", 64, 200)
    expected = {"experts": descending(matmul(x, w.T), 1)[:, :4]}
    check_expansion(kernel_file(ROUTER), {"x": x, "w": w}, expected, {"schedule.split": 2})


def test_the_cost_model_prices_a_kernel_with_a_top(kernel_file, tmp_path):
    flags = "--variants", 2, "--explain", "-o", tmp_path / "route.twm"
    assert "schedule.split=" in tilewright("compile", kernel_file(ROUTER), *flags)
