"""Atomics. No expected value depends on the order of updates."""

import ml_dtypes
import numpy as np
import pytest
from command import tilewright
from values import DTYPES, anything, equal, integers, is_float, matmul, rounded, wide


def kinds_of(element):
    if not is_float(DTYPES[element]):
        return ["add", "max", "min", "and", "or", "xor", "exchange", "cas"]
    return ["add", "max", "min"] + ["exchange"] * (element == "f32")


def flushed(x):
    return np.where(np.abs(x) < np.finfo(np.float32).tiny, np.copysign(0, x), x)


def updated(kind, element, old, value, expect=None):
    if kind in ("exchange", "cas"):
        return value if kind == "exchange" else np.where(old == expect, value, old)
    if not is_float(old.dtype):
        functions = {"add": np.add, "max": np.maximum, "min": np.minimum}
        return (functions.get(kind) or getattr(np, f"bitwise_{kind}"))(old, value)
    with np.errstate(invalid="ignore", over="ignore"):
        a, b = old.astype(np.float32), value.astype(np.float32)
        if kind == "add":
            return flushed(flushed(a) + flushed(b)) if element == "f32" else rounded(a + b, element)
        # NumPy does not put -0 below +0.
        tied = np.where(np.signbit(a) == (kind == "min"), a, b)
        best = np.maximum(a, b) if kind == "max" else np.minimum(a, b)
        return rounded(np.where(a == b, tied, best), element)


def extremes(element):
    dtype = DTYPES[element]
    if not is_float(dtype):
        limits = np.iinfo(dtype)
        return np.array([0, 1, -1, limits.min, limits.max, (1 << limits.bits // 2) - 1], dtype)
    limits = ml_dtypes.finfo(dtype)
    tiny = float(limits.tiny)
    sizes = np.array([0, float(limits.smallest_subnormal), tiny, 1.5 * tiny, 1, float(limits.max)])
    return rounded(np.array([*sizes, *-sizes, np.inf, -np.inf, np.nan]), element)


def each_kind(element, lines):
    """Repeats `lines` with each KIND of atomic, which gets the row %row_KIND."""
    return "".join(
        f"%row_{kind} = arith.constant {row} : index\n"
        + lines.replace("KIND", kind).replace("EXPECT", "expect %e" * (kind == "cas"))
        for row, kind in enumerate(kinds_of(element))
    )


@pytest.mark.parametrize("element", ["i32", "i64", "index", "f16", "bf16", "f32"])
def test_each_atomic_updates_and_gives_the_old_value(check, kernel, rng, element):
    body = """
        %KIND = tile.atomic KIND %used[%row_KIND, %i], %v EXPECT if %on : !V at index, !At
        tile.store %before[%row_KIND, %n], %KIND : !V
        tile.atomic KIND %unused[%row_KIND, %i], %v EXPECT if %on : !V at index, !At
    """
    path = kernel(
        f"""
        !V = !tile.of<!T, 100>
        !At = tensor<100xi32>
        tile.kernel @updates(%at: i32[N], %mask: i1[N], %values: !T[N], %expect: !T[N],
                             %used: !T[K, S], %unused: !T[K, S], out %before: !T[K, N]) {{
          tile.grid (%n) to (%N) step (100) {{
            %i = tile.load %at[%n] : !At
            %on = tile.load %mask[%n] : tensor<100xi1>
            %v = tile.load %values[%n] : !V
            %e = tile.load %expect[%n] : !V
            {each_kind(element, body)}
          }}
        }}""",
        T=element,
    )
    kinds, special = kinds_of(element), extremes(element)
    at, mask = rng.permutation(np.arange(-5, 645, dtype=np.int32)), rng.random(650) < 0.8
    active = mask & (at >= 0) & (at < 640)
    start, values = anything(rng, element, 640), anything(rng, element, 650)
    pairs = np.flatnonzero(active)[: special.size**2]
    start[at[pairs]] = np.repeat(special, special.size)
    values[pairs] = np.tile(special, special.size)
    old = np.where(active, start[at % 640], np.zeros_like(values))
    expect = np.where(rng.random(650) < 0.5, old, values)

    start = np.tile(start, (len(kinds), 1))
    after = start.copy()
    for row, kind in enumerate(kinds):
        after[row, at[active]] = updated(kind, element, old, values, expect)[active]
    inputs = {"at": at, "mask": mask, "values": values, "expect": expect}
    expected = {"used": after, "unused": after, "before": np.tile(old, (len(kinds), 1))}
    check(
        path,
        inputs | {"used": start, "unused": start},
        {name: equal(value, signed_zeros=True) for name, value in expected.items()},
    )


@pytest.mark.parametrize("element", ["i32", "i64", "f16", "bf16", "f32"])
def test_contention_loses_no_update(check, kernel, rng, element):
    kinds = [kind for kind in kinds_of(element) if kind not in ("exchange", "cas")]
    body = "".join(
        f"""%row{row} = arith.constant {row} : index
            %v{row} = tile.load %values[%row{row}, %n] : !V
            tile.atomic {kind} %bins[%row{row}, %i], %v{row} : !V at index, !At
        """
        for row, kind in enumerate(kinds)
    )
    path = kernel(
        f"""
        !V = !tile.of<!T, 64>
        !At = tensor<64xi32>
        tile.kernel @histogram(%at: i32[N], %values: !T[K, N], %bins: !T[K, S]) {{
          tile.grid (%n) to (%N) step (64) {{
            %i = tile.load %at[%n] : !At
            {body}
          }}
        }}""",
        T=element,
    )
    # Each of 16 bins takes 200 updates, so that any partial sum of ones is exact in bf16.
    values, start = anything(rng, element, len(kinds), 200, 16), np.zeros((len(kinds), 16))
    if is_float(values.dtype):
        values[0] = rounded(rng.choice([-1, 1, 1, 1], (200, 16)), element)
    else:
        # With few bits that change anything, each of those updates matters.
        bits = 1 << rng.integers(0, 8 * values.itemsize - 1, (200, 16))
        values[4] = np.where(rng.random((200, 16)) < 0.1, bits, 0)
        values[3], start[3] = ~values[4], -1
    after = (start := start.astype(values.dtype)).copy()
    for row, kind in enumerate(kinds):
        for update in values[row]:
            after[row] = updated(kind, element, after[row], update)
    order = rng.permutation(3200)
    inputs = {"at": (order % 16).astype(np.int32), "bins": start}
    check(path, inputs | {"values": values.reshape(-1, 3200)[:, order]}, {"bins": after}, runs=10)


def test_each_ticket_is_drawn_once(check, kernel):
    path = kernel("""
        !Row = tensor<512xindex>
        !V = tensor<37xi32>
        tile.kernel @tickets(%next_row: index[1], %next: i32[1], out %rows: index[G, 512],
                             %drawn: i32[S]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %ones = arith.constant dense<1> : !V
          tile.grid (%g) to (%G) step (1) {
            %row = tile.atomic add %next_row[%c0], %c1 : index at index
            %everywhere = tile.broadcast %row : index to !Row
            tile.store %rows[%row, %c0], %everywhere : !Row
            %tickets = tile.atomic add %next[%c0], %ones : !V at index
            tile.atomic add %drawn[%tickets], %ones : !V at !V
          }
        }""")
    drawn = (np.arange(12000) < 300 * 37).astype(np.int32)
    inputs = {"next_row": np.zeros(1, np.int64), "next": np.zeros(1, np.int32), "G": 300}
    expected = {
        "next_row": np.array([300]),
        "next": np.array([300 * 37], np.int32),
        "rows": np.indices((300, 512))[0],
        "drawn": drawn,
    }
    for sms in (0, 3):
        check(path, inputs | {"drawn": np.zeros_like(drawn)}, expected, sms=sms, runs=5)


def test_exchange_and_cas_elect_one_winner(check, kernel):
    path = kernel("""
        !V = tensor<200xi32>
        tile.kernel @elects(%flags: i32[2, 200], %wins: i32[2, 200], %count: index) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zeros = arith.constant dense<0> : !V
          %ones = arith.constant dense<1> : !V
          %i = tile.iota : !V
          tile.grid (%g) to (%count) step (1) {
            %swapped = tile.atomic exchange %flags[%c0, %i], %ones : !V at index, !V
            %first = arith.cmpi eq, %swapped, %zeros : !V
            tile.atomic add %wins[%c0, %i], %ones if %first : !V at index, !V
            %seen = tile.atomic cas %flags[%c1, %i], %ones expect %zeros : !V at index, !V
            %won = arith.cmpi eq, %seen, %zeros : !V
            tile.atomic add %wins[%c1, %i], %ones if %won : !V at index, !V
          }
        }""")
    zeros = np.zeros((2, 200), np.int32)
    inputs = {"flags": zeros, "wins": zeros, "count": 500}
    check(path, inputs, {"flags": zeros + 1, "wins": zeros + 1}, runs=10)


@pytest.mark.parametrize(
    ("rows", "columns", "source"),
    [
        (16, 256, "tile.load %x[%m, %c0] : !X"),
        (37, 37, "tile.load %x[%m, %c0] : !X"),
        (128, 40, "tile.matmul %x[%m, *], %identity[%c0, *] step 8 : !X"),
    ],
    ids=["loaded", "padded", "accumulator"],
)
def test_an_element_that_many_threads_hold_is_updated_once(
    check, kernel, rng, rows, columns, source
):
    """The old values are spread over the tile again, so each copy has to get them."""
    path = kernel(
        f"""
        tile.kernel @copies(%x: f32[M, {columns}], %identity: f32[{columns}, {columns}],
                            %by_row: f32[M], %by_column: f32[{columns}], %total: f32[1],
                            %each: f32[M, {columns}], out %y: f32[M, {columns}]) {{
          %c0 = arith.constant 0 : index
          %height = arith.constant {rows} : index
          %i = tile.iota : !RowAt
          %j = tile.iota : !ColumnAt
          tile.grid (%m) to (%M) step ({rows}) {{
            %t = {source}
            %rows = tile.reduce sum %t by rows : !X to !Rows
            %own = tile.view %by_row along 0 from %m size %height
            %old_rows = tile.atomic add %own[%i], %rows : !Rows at !RowAt
            %columns = tile.reduce sum %t by columns : !X to !Columns
            tile.atomic add %by_column[%j], %columns : !Columns at !ColumnAt
            %old_columns = tile.atomic add %each[%m, %j], %columns : !Columns at index, !ColumnAt
            %all = tile.reduce sum %rows : !Rows to f32
            tile.atomic add %total[%c0], %all : f32 at index
            %spread = tile.broadcast %old_rows by rows : !Rows to !X
            %sum = arith.addf %t, %spread : !X
            %both = tile.rowvec add %sum, %old_columns : !X, !Columns
            tile.store %y[%m, %c0], %both : !X
          }}
        }}""",
        X=f"tensor<{rows}x{columns}xf32>",
        Rows=f"tensor<{rows}xf32>",
        RowAt=f"tensor<{rows}xi32>",
        Columns=f"tensor<{columns}xf32>",
        ColumnAt=f"tensor<{columns}xi32>",
    )
    m = 5 * rows
    shapes = {"by_row": [m], "by_column": [columns], "total": [1], "each": [m, columns]}
    old = {name: integers(rng, "f32", *shape, limit=99) for name, shape in shapes.items()}
    x, each = integers(rng, "f32", m, columns), old["each"].copy()
    each[::rows] += x.reshape(5, rows, columns).sum(1)
    expected = {
        "by_row": old["by_row"] + x.sum(1),
        "by_column": old["by_column"] + x.sum(0),
        "total": old["total"] + x.sum(),
        "each": each,
        "y": x + old["by_row"][:, None] + np.repeat(old["each"][::rows], rows, 0),
    }
    inputs = old | {"x": x, "identity": np.eye(columns, dtype=np.float32)}
    check(path, inputs, expected, sms=2, runs=5)


def test_program_order_within_a_grid_point(check, kernel, rng):
    """Each access meets elements that another warp has just read or written."""
    path = kernel("""
        !V = tensor<1024xi32>
        tile.kernel @ordered(%x: i32[G, 1024], %order: i32[1024], %rounds: index,
                             out %y: i32[G, 1024]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zero = arith.constant dense<0> : !V
          %i = tile.load %order[%c0] : !V
          tile.grid (%g) to (%G) step (1) {
            %r = scf.for %k = %c0 to %rounds step %c1 iter_args(%sum = %zero) -> !V {
              %loaded = tile.load %x[%g, %c0] : !V
              tile.scatter %x[%g, %i], %loaded : !V at index, !V
              %scattered = tile.load %x[%g, %c0] : !V
              tile.atomic add %x[%g, %i], %scattered : !V at index, !V
              %added = tile.load %x[%g, %c0] : !V
              %mixed = arith.xori %added, %sum : !V
              tile.store %x[%g, %c0], %mixed : !V
              %gathered = tile.gather %x[%g, %i] : !V at index, !V
              tile.store %x[%g, %c0], %gathered : !V
              %swapped = tile.atomic exchange %x[%g, %i], %added : !V at index, !V
              %one = tile.gather %x[%g, %k] : i32 at index, index
              tile.atomic add %x[%g, %c0], %one : i32 at index, index
              %next = arith.addi %sum, %swapped : !V
              scf.yield %next : !V
            }
            tile.store %y[%g, %c0], %r : !V
          }
        }""")
    start, i = anything(rng, "i32", 200, 1024), rng.permutation(1024).astype(np.int32)
    x, total = start.copy(), np.zeros_like(start)
    for k in range(3):
        x[:, i] = x.copy()
        x[:, i] += x.copy()
        added = x.copy()
        x = (added ^ total)[:, i]
        total += x[:, i]
        x[:, i] = added
        x[:, 0] += x[:, k].copy()
    check(path, {"x": start, "order": i, "rounds": 3}, {"x": x, "y": total}, runs=10)


ADDS_A_PRODUCT = """
    !S = tensor<128x64xf32>
    !At = tensor<128x64xindex>
    tile.kernel @adds(%a: f16[M, K], %b: f16[K, N] column_major, %c: f32[M, N] OUT) {
      %depth = arith.constant 128 : index
      %height = arith.constant 128 : index
      %width = arith.constant 64 : index
      %down = tile.iota : tensor<128xindex>
      %across = tile.iota : tensor<64xindex>
      %i = tile.broadcast %down by rows : tensor<128xindex> to !At
      %j = tile.broadcast %across by columns : tensor<64xindex> to !At
      tile.grid (%k, %m, %n) to (%K, %M, %N) step (128, 128, 64) schedule {cluster = [1, 2, 2]} {
        %left = tile.view %a along 1 from %k size %depth
        %right = tile.view %b along 0 from %k size %depth
        %r = tile.matmul %left[%m, *], %right[*, %n] step 64 : !S
        %rows = tile.view %c along 0 from %m size %height
        %corner = tile.view %rows along 1 from %n size %width
        %old = tile.atomic add %corner[%i, %j], %r : !S at !At, !At
        KEEP
      }
    }"""


def test_an_epilogue_that_adds_atomically(check, kernel, rng):
    """Each axis has an odd count of tiles, and the spare blocks must add nothing."""
    path = kernel(ADDS_A_PRODUCT.replace("OUT", "").replace("KEEP", ""))
    assert "multicast" in tilewright("compile", path, "--explain", "-o", path.with_suffix(".twm"))
    a, b = integers(rng, "f16", 300, 328), integers(rng, "f16", 328, 136)
    c = integers(rng, "f32", 300, 136)
    expected = {"c": rounded(matmul(a, b) + wide(c), "f32")}
    for sms in (0, 4, 1):
        check(path, {"a": a, "b": b, "c": c}, expected, sms=sms, runs=3)


def test_an_epilogue_that_uses_the_old_values(check, kernel, rng):
    text = ADDS_A_PRODUCT.replace("OUT", ", out %before: f32[M, N]")
    path = kernel(text.replace("KEEP", "tile.store %before[%m, %n], %old : !S"))
    a, b = integers(rng, "f16", 300, 120), integers(rng, "f16", 120, 136)
    c = integers(rng, "f32", 300, 136)
    expected = {"c": rounded(matmul(a, b) + wide(c), "f32"), "before": c}
    for sms in (0, 4):
        check(path, {"a": a, "b": b, "c": c}, expected, sms=sms, runs=3)


BLOCKS = """
    !T = f32
    !X = !tile.of<!T, 64, 64>
    !Acc = tensor<64x64xf32>
    tile.kernel @blocks(%a: bf16[M, K], %b: bf16[K, N], %y: !T[M, N]) {
      %zero = arith.constant dense<0.0> : !Acc
      tile.grid (%m, %n, %k) to (%M, %N, %K) step (64, 64, 64) {
        %x = tile.load %a[%m, %k] : tensor<64x64xbf16>
        %w = tile.load %b[%k, %n] : tensor<64x64xbf16>
        %own = tile.dot %x, %w, %zero : tensor<64x64xbf16>, tensor<64x64xbf16>, !Acc
        %out = tile.convert %own : !Acc to !X
        tile.atomic add %y[%m:, %n:], %out : !X at index, index
      }
    }"""


@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
@pytest.mark.parametrize("n", [136, 135])
def test_a_whole_block_is_added_at_once(check, kernel_file, rng, element, n):
    path = kernel_file(BLOCKS)
    ptx = tilewright("compile", path, f"-DT={element}", "--target=sm_90a", "--emit=ptx", "-o", "-")
    assert "cp.reduce.async.bulk.tensor" in ptx
    a, b = integers(rng, "bf16", 100, 200, limit=1), integers(rng, "bf16", 200, n, limit=1)
    y = integers(rng, element, 100, n)
    expected = rounded(wide(y) + matmul(a, b), element)
    check(path, {"a": a, "b": b, "y": y}, {"y": expected}, {"T": element})


@pytest.mark.parametrize(("element", "tiny"), [("f32", 2.0**-130), ("f16", 2.0**-20)])
def test_a_block_of_subnormals_is_added_as_single_elements_are(check, kernel_file, element, tiny):
    a, b = rounded(np.eye(64) * tiny**0.5, "bf16"), rounded(np.eye(64) * tiny**0.5, "bf16")
    y = rounded(np.full((64, 64), tiny), element)
    expected = rounded((wide(y) + np.eye(64) * tiny) * (element != "f32"), element)
    check(kernel_file(BLOCKS), {"a": a, "b": b, "y": y}, {"y": expected}, {"T": element})
