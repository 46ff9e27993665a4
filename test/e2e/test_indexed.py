"""Gathers and scatters, and the forms of index that atomics share with them."""

import numpy as np
import pytest
from values import DTYPES, Expected, anything, integers, matmul, rounded


@pytest.mark.parametrize(
    ("element", "index"),
    [
        ("i1", "i32"),
        ("i8", "i8"),
        ("f8E4M3FN", "i16"),
        ("bf16", "i64"),
        ("f32", "index"),
        ("i64", "i32"),
    ],
)
def test_gather_and_scatter(check, kernel, rng, element, index):
    path = kernel(
        """
        !X = !tile.of<!T, 8, 37>
        !At = !tile.of<!I, 8, 37>
        tile.kernel @moves(%x: !T[R, C], %rows: !I[M, N], %columns: !I[M, N], %mask: i1[M, N],
                           %pad: !T[1], %values: !T[M, N], %target: !T[R, C],
                           out %plain: !T[M, N], out %masked: !T[M, N]) {
          %c0 = arith.constant 0 : index
          %other = tile.load_scalar %pad[%c0] : !T
          tile.grid (%m, %n) to (%M, %N) step (8, 37) {
            %i = tile.load %rows[%m, %n] : !At
            %j = tile.load %columns[%m, %n] : !At
            %on = tile.load %mask[%m, %n] : tensor<8x37xi1>
            %all = tile.gather %x[%i, %j] : !X at !At, !At
            tile.store %plain[%m, %n], %all : !X
            %some = tile.gather %x[%i, %j] if %on pad %other : !X at !At, !At
            tile.store %masked[%m, %n], %some : !X
            %v = tile.load %values[%m, %n] : !X
            tile.scatter %target[%i, %j], %v if %on : !X at !At, !At
          }
        }""",
        T=element,
        I=index,
    )
    # Distinct places, in the tensor and in a border of three round it.
    places = rng.permutation(46 * 56)[: 21 * 90].reshape(21, 90)
    rows, columns = ((part - 3).astype(DTYPES[index]) for part in np.divmod(places, 56))
    limits = np.iinfo(DTYPES[index])
    # The last would be inside if its upper half were dropped.
    far = [limits.min, limits.max, (1 << limits.bits - 2) + 5]
    rows[0, :3], columns[1, :3] = far, far
    mask = rng.random(places.shape) < 0.7
    mask[:2, :3] = True
    x, target = anything(rng, element, 40, 50), anything(rng, element, 40, 50)
    values, pad = anything(rng, element, 21, 90), np.ones(1, DTYPES[element])

    inside = (rows >= 0) & (rows < 40) & (columns >= 0) & (columns < 50)
    found, active, after = x[rows % 40, columns % 50], inside & mask, target.copy()
    after[rows[active], columns[active]] = values[active]
    inputs = {"x": x, "rows": rows, "columns": columns, "mask": mask, "pad": pad}
    inputs |= {"values": values, "target": target}
    expected = {
        "target": after,
        "plain": np.where(inside, found, np.zeros_like(pad)),
        "masked": np.where(active, found, pad),
    }
    check(path, inputs, expected, sms=2)
    for layout in ("swapped_odd", "backwards"):
        check(path, inputs, expected, layouts={"*": layout})


def test_one_of_the_elements_with_one_index_wins(check, kernel):
    path = kernel("""
        !V = tensor<512xi32>
        tile.kernel @collides(out %y: i32[4]) {
          %i = tile.iota : !V
          %width = arith.constant dense<200> : !V
          %at = arith.divsi %i, %width : !V
          tile.scatter %y[%at], %i : !V at !V
        }""")
    low, high = np.array([[0, 200, 400, 0], [199, 399, 511, 0]], np.int32)
    check(path, {}, {"y": Expected(low, high, untouched=np.arange(4) == 3)})


def test_views(check, kernel, rng):
    path = kernel("""
        !V = tensor<64xi32>
        tile.kernel @windows(%x: i32[L, 2, N], %first: index, %count: index, out %y: i32[L, 64],
                             %written: i32[L, 2, N], %added: i32[L, 2, N]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %minus_one = arith.constant -1 : i32
          %i = tile.iota from -8 : !V
          %wide = tile.view %x along 2 from %first size %count
          %from = tile.view %wide along 1 from %c1 size %c1
          %to = tile.view %written along 2 from %first size %count
          %onto = tile.view %added along 2 from %first size %count
          tile.grid (%l) to (%L) step (1) {
            %t = tile.gather %from[%l, %c0, %i] pad %minus_one : !V at index, index, !V
            tile.store %y[%l, %c0], %t : !V
            tile.scatter %to[%l, %c0, %i], %t : !V at index, index, !V
            tile.atomic add %onto[%l, %c1, %i], %t : !V at index, index, !V
          }
        }""")
    x, start = (integers(rng, "i32", 3, 2, 50, limit=999) for _ in range(2))
    for first, count in [(10, 25), (40, 25), (0, 50), (10, 0), (50, 5), (-1, 20)]:
        part = slice(first, first + count) if first >= 0 else slice(0)
        seen = x[:, 1, part]
        y, written, added = np.full((3, 64), -1, np.int32), start.copy(), start.copy()
        y[:, 8 : 8 + seen.shape[1]] = written[:, 0, part] = seen
        added[:, 1, part] += seen
        inputs = {"x": x, "first": first, "count": count, "written": start, "added": start}
        check(path, inputs, {"y": y, "written": written, "added": added})


def test_scalar_forms(check, kernel, rng):
    path = kernel("""
        tile.kernel @scalars(%x: f16[R], %at: i32[N], %mask: i1[N], out %y: f16[N],
                             %sums: f16[N], out %before: f16[N], %count: i64[1]) {
          %c0 = arith.constant 0 : index
          %one = arith.constant 1 : i64
          %pad = arith.constant 7.0 : f16
          tile.grid (%n) to (%N) step (1) {
            %i = tile.gather %at[%n] : i32 at index
            %on = tile.gather %mask[%n] : i1 at index
            %v = tile.gather %x[%i] if %on pad %pad : f16 at i32
            tile.scatter %y[%n], %v if %on : f16 at index
            %old = tile.atomic add %sums[%n], %v if %on : f16 at index
            tile.scatter %before[%n], %old : f16 at index
            tile.atomic add %count[%c0], %one if %on : i64 at index
          }
        }""")
    x, sums = integers(rng, "f16", 20, limit=99), integers(rng, "f16", 300, limit=99)
    at, mask = rng.integers(-3, 23, 300, np.int32), rng.random(300) < 0.7
    v = np.where((at >= 0) & (at < 20), x[at % 20], 7)
    inputs = {"x": x, "at": at, "mask": mask, "sums": sums, "count": np.array([2**32 - 1])}
    expected = {
        "y": Expected(v, v, untouched=~mask),
        "sums": np.where(mask, sums + v, sums),
        "before": np.where(mask, sums, 0),
        "count": inputs["count"] + mask.sum(),
    }
    check(path, inputs, expected, sms=3)


def test_a_gathered_scalar_bounds_the_grid(check, kernel, rng):
    path = kernel("""
        tile.kernel @bounded(%end: index[1], %x: f32[N], out %y: f32[N]) {
          %c0 = arith.constant 0 : index
          %bound = tile.gather %end[%c0] : index at index
          tile.grid (%n) to (%bound) step (128) {
            %t = tile.load %x[%n] : tensor<128xf32>
            tile.store %y[%n], %t : tensor<128xf32>
          }
        }""")
    x = integers(rng, "f32", 1000, limit=99)
    expected = Expected(x, x, untouched=np.arange(1000) >= 384)
    check(path, {"end": np.array([300]), "x": x}, {"y": expected})


def test_gathers_feed_a_dot(check, kernel, rng):
    """The rows of a are gathered by the consumers, and the pages of b by the producer."""
    path = kernel("""
        !X = tensor<64x64xf16>
        !S = tensor<64x64xf32>
        !At = tensor<64x64xi32>
        tile.kernel @paged(%a: f16[R, K], %rows: i32[M], %b: f16[P, 64, 64], %pages: index[Q],
                           out %c: f32[M, 64]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c64 = arith.constant 64 : index
          %zero = arith.constant dense<0.0> : !S
          %along = tile.iota : tensor<64xi32>
          %columns = tile.broadcast %along by columns : tensor<64xi32> to !At
          tile.grid (%m) to (%M) step (64) {
            %own = tile.load %rows[%m] : tensor<64xi32>
            %i = tile.broadcast %own by rows : tensor<64xi32> to !At
            %r = scf.for %q = %c0 to %Q step %c1 iter_args(%sum = %zero) -> !S {
              %k = arith.muli %q, %c64 : index
              %part = tile.view %a along 1 from %k size %c64
              %x = tile.gather %part[%i, %columns] : !X at !At, !At
              %page = tile.gather %pages[%q] : index at index
              %y = tile.load %b[%page, %c0, %c0] : !X
              %next = tile.dot %x, %y, %sum : !X, !X, !S
              scf.yield %next : !S
            }
            tile.store %c[%m, %c0], %r : !S
          }
        }""")
    a, b = integers(rng, "f16", 50, 192), integers(rng, "f16", 5, 64, 64)
    rows, pages = rng.integers(0, 50, 300, np.int32), np.array([4, 0, 2])
    c = rounded(matmul(a[rows], b[pages].reshape(192, 64)), "f32")
    check(path, {"a": a, "rows": rows, "b": b, "pages": pages}, {"c": c}, sms=2)
