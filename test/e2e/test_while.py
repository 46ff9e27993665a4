"""While loops."""

import numpy as np
import pytest
from command import tilewright
from values import Expected, integers, matmul, rounded


def count_collatz_steps(n):
    steps = 0
    while n > 1:
        n, steps = 3 * n + 1 if n % 2 else n // 2, steps + 1
    return steps


def test_while_carries_scalars(check, kernel):
    """The condition passes on other values than it takes. From 0 and 1 there are no trips."""
    path = kernel("""
        tile.kernel @collatz(%x: i64[N], out %steps: i32[N]) {
          %one = arith.constant 1 : i64
          %three = arith.constant 3 : i64
          %none = arith.constant 0 : i32
          %more = arith.constant 1 : i32
          tile.grid (%n) to (%N) step (1) {
            %start = tile.load_scalar %x[%n] : i64
            %r:3 = scf.while (%v = %start, %count = %none) : (i64, i32) -> (i32, i1, i64) {
              %go = arith.cmpi sgt, %v, %one : i64
              %odd = arith.trunci %v : i64 to i1
              scf.condition(%go) %count, %odd, %v : i32, i1, i64
            } do {
            ^bb0(%count: i32, %odd: i1, %v: i64):
              %next = scf.if %odd -> i64 {
                %triple = arith.muli %v, %three : i64
                %up = arith.addi %triple, %one : i64
                scf.yield %up : i64
              } else {
                %half = arith.shrsi %v, %one : i64
                scf.yield %half : i64
              }
              %counted = arith.addi %count, %more : i32
              scf.yield %next, %counted : i64, i32
            }
            tile.scatter %steps[%n], %r#0 : i32 at index
          }
        }""")
    steps = np.array([count_collatz_steps(n) for n in range(100)], np.int32)
    check(path, {"x": np.arange(100)}, {"steps": steps}, sms=2)


def test_while_on_a_reduction(check, kernel, rng):
    path = kernel("""
        !X = tensor<8x300xf32>
        tile.kernel @halves(%x: f32[M, 300], out %y: f32[M, 300]) {
          %c0 = arith.constant 0 : index
          %limit = arith.constant 1.0 : f32
          %half = arith.constant dense<0.5> : !X
          tile.grid (%m) to (%M) step (8) {
            %start = tile.load %x[%m, %c0] : !X
            %r = scf.while (%t = %start) : (!X) -> !X {
              %rows = tile.reduce absmax %t by rows : !X to tensor<8xf32>
              %top = tile.reduce max %rows : tensor<8xf32> to f32
              %go = arith.cmpf ogt, %top, %limit : f32
              scf.condition(%go) %t : !X
            } do {
            ^bb0(%t: !X):
              %next = arith.mulf %t, %half : !X
              scf.yield %next : !X
            }
            tile.store %y[%m, %c0], %r : !X
          }
        }""")
    # One element of each tile decides its count of trips, from none on.
    x, trips = rng.uniform(-1, 1, (20, 2400)).astype(np.float32), np.arange(20)
    x[trips, rng.integers(0, 2400, 20)] = -(2.0**trips)
    y = rounded(x / 2.0 ** trips[:, None], "f32")
    check(path, {"x": x.reshape(160, 300)}, {"y": y.reshape(160, 300)}, sms=2, runs=5)


def test_while_carries_block_pointers(check, kernel, rng):
    path = kernel("""
        !V = tensor<128xi32>
        !P = !tile.ptr<!V>
        tile.kernel @scan(%x: i32[G, N], %more: i1[G, T], out %y: i32[G, N]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %width = arith.constant 128 : index
          %zero = arith.constant dense<0> : !V
          %last = arith.constant dense<-7> : !V
          tile.grid (%g) to (%G) step (1) {
            %x0 = tile.block_ptr %x[%g, %c0] : !V
            %y0 = tile.block_ptr %y[%g, %c0] : !V
            %r:4 = scf.while (%i = %c0, %from = %x0, %to = %y0, %sum = %zero)
                : (index, !P, !P, !V) -> (!P, !V, !P, index) {
              %go = tile.load_scalar %more[%g, %i] : i1
              scf.condition(%go) %to, %sum, %from, %i : !P, !V, !P, index
            } do {
            ^bb0(%to: !P, %sum: !V, %from: !P, %i: index):
              %t = tile.load %from : !V
              %next = arith.addi %sum, %t : !V
              tile.store %to, %next : !V
              %j = arith.addi %i, %c1 : index
              %next_from = tile.advance %from by [%width] : !V
              %next_to = tile.advance %to by [%width] : !V
              scf.yield %j, %next_from, %next_to, %next : index, !P, !P, !V
            }
            tile.store %r#0, %last : !V
          }
        }""")
    x, trips = integers(rng, "i32", 6, 640, limit=99), np.arange(6)[:, None]
    part = np.arange(640) // 128
    y = np.where(part < trips, x.reshape(6, 5, 128).cumsum(1).reshape(6, 640), -7).astype(np.int32)
    inputs = {"x": x, "more": np.arange(5) != trips}
    check(path, inputs, {"y": Expected(y, y, untouched=part > trips)}, sms=1)


def test_a_pointer_cannot_leave_the_condition_that_makes_its_view(tmp_path):
    path = tmp_path / "windows.mlir"
    path.write_text("""
        !V = tensor<128xi32>
        tile.kernel @windows(%x: i32[N], out %y: i32[128]) {
          %c0 = arith.constant 0 : index
          %width = arith.constant 100 : index
          %zero = arith.constant dense<0> : !V
          %r:3 = scf.while (%n = %c0, %sum = %zero) : (index, !V) -> (index, !V, !tile.ptr<!V>) {
            %part = tile.view %x along 0 from %n size %width
            %p = tile.block_ptr %part[%c0] : !V
            %go = arith.cmpi slt, %n, %N : index
            scf.condition(%go) %n, %sum, %p : index, !V, !tile.ptr<!V>
          } do {
          ^bb0(%n: index, %sum: !V, %p: !tile.ptr<!V>):
            %t = tile.load %p : !V
            %next = arith.addi %sum, %t : !V
            %later = arith.addi %n, %width : index
            scf.yield %later, %next : index, !V
          }
          tile.store %y[%c0], %r#1 : !V
        }""")
    output = tilewright("compile", path, "-o", tmp_path / "k.twm", succeeds=False)
    assert "windows.mlir:7:18: error: a block pointer must stay with one tensor" in output


@pytest.mark.parametrize("schedule", ["", "schedule {cluster = [1, 2], warpgroups = 2}"])
def test_while_walks_a_list_of_dots(check, kernel, rng, schedule):
    """The producer follows the list too. Rows of tiles have lists of their own, one empty."""
    path = kernel(f"""
        !A = tensor<128x64xf16>
        !B = tensor<64x64xf16>
        !S = tensor<128x64xf32>
        tile.kernel @sparse(%a: f16[M, K], %b: f16[K, N] column_major, %lists: index[M, L],
                            out %c: f32[M, N]) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %depth = arith.constant 64 : index
          %zero = arith.constant dense<0.0> : !S
          tile.grid (%m, %n) to (%M, %N) step (128, 64) {schedule} {{
            %r:3 = scf.while (%i = %c0, %sum = %zero) : (index, !S) -> (index, index, !S) {{
              %block = tile.load_scalar %lists[%m, %i] : index
              %go = arith.cmpi sge, %block, %c0 : index
              scf.condition(%go) %i, %block, %sum : index, index, !S
            }} do {{
            ^bb0(%i: index, %block: index, %sum: !S):
              %k = arith.muli %block, %depth : index
              %x = tile.load %a[%m, %k] : !A
              %y = tile.load %b[%k, %n] : !B
              %next = tile.dot %x, %y, %sum : !A, !B, !S
              %j = arith.addi %i, %c1 : index
              scf.yield %j, %next : index, !S
            }}
            tile.store %c[%m, %n], %r#2 : !S
          }}
        }}""")
    a, b = integers(rng, "f16", 500, 768), integers(rng, "f16", 768, 136)
    lists, taken = np.full((500, 13), -1), np.zeros((500, 12), bool)
    for m, length in zip(range(0, 500, 128), [3, 0, 12, 1], strict=True):
        lists[m, :length] = rng.permutation(12)[:length]
        taken[m : m + 128, lists[m, :length]] = True
    c = rounded(matmul(a * np.repeat(taken, 64, 1), b), "f32")
    for sms in (0, 2):
        check(path, {"a": a, "b": b, "lists": lists}, {"c": c}, sms=sms, runs=3)


def test_while_on_the_result_of_a_dot(check, kernel, rng):
    """Only the consumers can know how many trips there are."""
    path = kernel("""
        !X = tensor<64x64xf16>
        !S = tensor<64x64xf32>
        tile.kernel @until(%a: f16[M, K], %b: f16[64, 64], %limit: f32, out %c: f32[M, 64]) {
          %c0 = arith.constant 0 : index
          %depth = arith.constant 64 : index
          %zero = arith.constant dense<0.0> : !S
          tile.grid (%m) to (%M) step (64) {
            %y = tile.load %b[%c0, %c0] : !X
            %r:2 = scf.while (%k = %c0, %sum = %zero) : (index, !S) -> (index, !S) {
              %rows = tile.reduce max %sum by rows : !S to tensor<64xf32>
              %top = tile.reduce max %rows : tensor<64xf32> to f32
              %small = arith.cmpf olt, %top, %limit : f32
              %inside = arith.cmpi slt, %k, %K : index
              %go = arith.andi %small, %inside : i1
              scf.condition(%go) %k, %sum : index, !S
            } do {
            ^bb0(%k: index, %sum: !S):
              %x = tile.load %a[%m, %k] : !X
              %next = tile.dot %x, %y, %sum : !X, !X, !S
              %later = arith.addi %k, %depth : index
              scf.yield %later, %next : index, !S
            }
            tile.store %c[%m, %c0], %r#1 : !S
          }
        }""")
    a = np.concatenate([integers(rng, "f16", 64, 512, limit=limit) for limit in (9, 1, 4, 3, 5)])
    b = integers(rng, "f16", 64, 64)
    for limit in (400.0, 0.0):
        c = np.zeros((320, 64))
        for rows, total in zip(np.split(a, 5), np.split(c, 5), strict=True):
            for part in np.split(rows, 8, axis=1):
                total += matmul(part, b) * (total.max() < limit)
        check(path, {"a": a, "b": b, "limit": limit}, {"c": rounded(c, "f32")}, sms=2, runs=3)


def test_the_condition_sees_what_the_body_stored(check, kernel, rng):
    path = kernel("""
        !V = tensor<512xi32>
        tile.kernel @counts_down(%x: i32[G, 512], %step: i32[G, 512]) {
          %c0 = arith.constant 0 : index
          %last = arith.constant 511 : index
          %zero = arith.constant 0 : i32
          %steps = tile.descriptor %step : !V
          tile.grid (%g) to (%G) step (1) {
            scf.while : () -> () {
              %left = tile.load_scalar %x[%g, %last] : i32
              %go = arith.cmpi sgt, %left, %zero : i32
              scf.condition(%go)
            } do {
              %t = tile.load %x[%g, %c0] : !V
              %by = tile.load %steps[%g, %c0] : !V
              %less = arith.subi %t, %by : !V
              tile.store %x[%g, %c0], %less : !V
              scf.yield
            }
          }
        }""")
    x, step = rng.integers(-5, 40, (200, 512), np.int32), rng.integers(1, 4, (200, 512), np.int32)
    trips = np.maximum(-(-x[:, -1:] // step[:, -1:]), 0)
    check(path, {"x": x, "step": step}, {"x": x - trips * step}, runs=5)


def test_an_effect_in_the_condition_happens_once_more_than_the_body(check, kernel, rng):
    path = kernel("""
        !V = tensor<256xf32>
        tile.kernel @queue(%x: f32[M, 256], %next: index[1], %workers: index) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          tile.grid (%w) to (%workers) step (1) {
            %r = scf.while : () -> index {
              %m = tile.atomic add %next[%c0], %c1 : index at index
              %go = arith.cmpi slt, %m, %M : index
              scf.condition(%go) %m : index
            } do {
            ^bb0(%m: index):
              %t = tile.load %x[%m, %c0] : !V
              %twice = arith.addf %t, %t : !V
              tile.store %x[%m, %c0], %twice : !V
              scf.yield
            }
          }
        }""")
    x = integers(rng, "f32", 300, 256, limit=99)
    inputs = {"x": x, "next": np.zeros(1, np.int64), "workers": 20}
    check(path, inputs, {"x": 2 * x, "next": np.array([320])}, runs=5)


def test_a_loop_of_cas_multiplies_atomically(check, kernel, rng):
    path = kernel("""
        tile.kernel @product(%x: i32[N], %result: i32[1]) {
          %c0 = arith.constant 0 : index
          %guess = arith.constant 1 : i32
          tile.grid (%n) to (%N) step (1) {
            %factor = tile.load_scalar %x[%n] : i32
            %r = scf.while (%old = %guess) : (i32) -> i32 {
              %new = arith.muli %old, %factor : i32
              %seen = tile.atomic cas %result[%c0], %new expect %old : i32 at index
              %again = arith.cmpi ne, %seen, %old : i32
              scf.condition(%again) %seen : i32
            } do {
            ^bb0(%seen: i32):
              scf.yield %seen : i32
            }
          }
        }""")
    x = 2 * rng.integers(1, 1000, 200, np.int32) + 1
    expected = {"result": x.prod(dtype=np.int32, keepdims=True)}
    check(path, {"x": x, "result": np.ones(1, np.int32)}, expected, runs=5)


def test_nested_loops(check, kernel, rng):
    """A while in a for in a while, with a for in the outer condition and prefetches inside."""
    path = kernel("""
        !V = tensor<128xi32>
        tile.kernel @nested(%x: i32[R, 128], out %y: i32[G, 128]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %zero = arith.constant dense<0> : !V
          %rows = tile.descriptor %x : !V
          tile.grid (%g) to (%G) step (1) {
            %r:2 = scf.while (%i = %c0, %outer = %zero) : (index, !V) -> (index, !V) {
              %square = scf.for %j = %c0 to %i step %c1 iter_args(%s = %c0) -> index {
                %more = arith.addi %s, %i : index
                scf.yield %more : index
              }
              %go = arith.cmpi slt, %square, %g : index
              scf.condition(%go) %i, %outer : index, !V
            } do {
            ^bb0(%i: index, %outer: !V):
              %later = arith.addi %i, %c1 : index
              %all = scf.for %j = %c0 to %later step %c1 iter_args(%middle = %outer) -> !V {
                %s:2 = scf.while (%k = %j, %inner = %middle) : (index, !V) -> (index, !V) {
                  %go = arith.cmpi sgt, %k, %c0 : index
                  scf.condition(%go) %k, %inner : index, !V
                } do {
                ^bb0(%k: index, %inner: !V):
                  %t = tile.load %rows[%k, %c0] : !V
                  %next = arith.subi %t, %inner : !V
                  %half = arith.shrui %k, %c1 : index
                  scf.yield %half, %next : index, !V
                }
                scf.yield %s#1 : !V
              }
              scf.yield %later, %all : index, !V
            }
            tile.store %y[%g, %c0], %r#1 : !V
          }
        }""")
    x, y = integers(rng, "i32", 8, 128, limit=999), np.zeros((40, 128), np.int32)
    for g in range(40):
        for j in (j for i in range(g) if i * i < g for j in range(i + 1)):
            for shift in range(j.bit_length()):
                y[g] = x[j >> shift] - y[g]
    check(path, {"x": x, "G": 40}, {"y": y}, sms=1)


def test_while_computes_the_grid_bound(check, kernel):
    path = kernel("""
        tile.kernel @length(%text: i8[N], out %y: i8[N]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %end = arith.constant 0 : i8
          %length = scf.while (%i = %c0) : (index) -> index {
            %c = tile.load_scalar %text[%i] : i8
            %go = arith.cmpi ne, %c, %end : i8
            scf.condition(%go) %i : index
          } do {
          ^bb0(%i: index):
            %j = arith.addi %i, %c1 : index
            scf.yield %j : index
          }
          tile.grid (%n) to (%length) step (1) {
            %c = tile.load %text[%n] : tensor<1xi8>
            tile.store %y[%n], %c : tensor<1xi8>
          }
        }""")
    for length in (0, 17):
        text = (np.arange(40) - length).astype(np.int8)
        check(path, {"text": text}, {"y": Expected(text, text, untouched=text >= 0)})
