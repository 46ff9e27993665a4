"""The schedule setting `split`, with which a cluster's blocks share the trips of loops."""

import re

import numpy as np
import pytest
from command import compile_once, tilewright
from gemms import GEMM, gemm, int_matmul, schedule
from locations import ROOT
from values import DTYPES, Expected, integers, is_float, matmul, rounded, wide, within


@pytest.fixture
def check(check, module_cache):
    """The interpreter ignores a schedule, so even with no GPU each case has to compile."""

    def compile_and_check(kernel, inputs, expected, defines=None, **options):
        compile_once(kernel, defines or {}, module_cache)
        check(kernel, inputs, expected, defines, **options)

    return compile_and_check


def fp8_gemm(rng, m, n, k, **defines):
    return gemm(rng, m, n, k, "f8E4M3FN", **defines)


@pytest.mark.parametrize("split", [2, 3, 8, 16])
@pytest.mark.parametrize(("case", "depth"), [(gemm, 64), (int_matmul, 128), (fp8_gemm, 128)])
def test_split_k(check, rng, case, depth, split):
    defines = schedule(split=split)
    # Uneven shares with a ragged last trip, one trip for each block, fewer, and none.
    for k in ((2 * split + 1) * depth - 16, split * depth, (split - 1) * depth, 16, 0):
        check(*case(rng, 100, 136, k, **defines))
    # One cluster takes every tile, and then no cluster fits.
    several = case(rng, 264, 136, (split + 1) * depth, **defines)
    check(*several, sms=split, runs=3)
    check(*several, sms=split - 1)


@pytest.mark.parametrize("split", [2, 3])
@pytest.mark.parametrize("case", [gemm, int_matmul])
def test_only_the_last_wave_is_split(check, rng, case, split):
    defines = schedule(split=split, tail="true")
    # Nine tiles. The last wave is shared, or is too full for that, or there is no other.
    for k in (912, 16, 0):
        for clusters in (1, 2, 3, 4, 12):
            check(*case(rng, 300, 264, k, **defines), sms=clusters * split, runs=2)


@pytest.mark.parametrize("split", [2, 3, 4, 5])
@pytest.mark.parametrize(("rows", "columns"), [(32, 128), (208, 128), (64, 256), (256, 112)])
def test_blocks_share_the_epilogue(check, rng, rows, columns, split):
    """Its chunks are rows or columns, and need not be as many as the blocks, or alike."""
    check(*gemm(rng, 300, 264, 400, BM=rows, BN=columns, **schedule(split=split)), sms=2 * split)


def test_a_sum_too_large_to_combine_at_once(check, rng):
    for setting in {}, {"tail": "true"}:
        check(*gemm(rng, 300, 520, 400, BN=256, **schedule(split=2, **setting)), sms=4)


@pytest.mark.parametrize("layouts", [{"c": "odd_rows"}, {"a": "off_by_one"}], ids=["c", "a"])
def test_unexpected_layouts(check, rng, layouts):
    check(*gemm(rng, 200, 136, 500, **schedule(split=3)), layouts=layouts, sms=6)


@pytest.mark.parametrize(
    "setting", [{"dynamic": "true"}, {"persistent": "false"}], ids=["dynamic", "not_persistent"]
)
def test_other_ways_to_hand_out_tiles(check, rng, setting):
    case = int_matmul(rng, 300, 264, 528, **schedule(split=3, **setting))
    for sms in (0, 3, 7):
        check(*case, sms=sms, runs=3)


@pytest.mark.gpu
@pytest.mark.parametrize("split", [2, 3, 8, 16])
def test_the_split_variant_runs_if_a_cluster_fits(gpu, torch, split):
    loaded, manifest = gpu.load(GEMM, schedule(split=split))
    a, b, c = (torch.zeros(256, 256, dtype=torch.bfloat16, device="cuda") for _ in range(3))
    plans = [loaded.plan(a, b.T, c, 1.0, 0.0, sm_budget=sms) for sms in (split, split - 1)]
    assert (plans[0].variant, plans[0].blocks) == (0, split)
    assert plans[1].variant == len(manifest["variants"]) - 1


def test_inexact_sums_repeat_bit_for_bit(check, rng):
    a, b = (rounded(rng.normal(size=shape), "bf16") for shape in [(264, 2000), (2000, 136)])
    inputs = {"a": a, "b": b, "c": np.zeros((264, 136), np.float32), "alpha": 1.0, "beta": 0.0}
    # Each of the 125 steps of 16 terms, and of the 8 partial sums, may be off by an ulp.
    expected = within(matmul(a, b), 133 * 2.0**-23 * matmul(abs(a), abs(b)), "f32")
    check(GEMM, inputs, {"c": expected}, {"OUT": "f32", **schedule(split=8)}, sms=16, runs=30)


CARRIES = """
    !X = !tile.of<!T, 4, 37>
    tile.kernel @carries(%x: !T[M, L, 37], %first: !T[M, 37], %from: index,
                         out %sum: !T[M, 37], out %max: !T[M, 37], out %min: !T[M, 37],
                         out %scalars: !T[M, 3]) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c4 = arith.constant 4 : index
      tile.grid (%m) to (%M) step (4) schedule {split = SPLIT} {
        %t0 = tile.load %first[%m, %c0] : !X
        %s0 = tile.load_scalar %first[%m, %c0] : !T
        %r:6 = scf.for %l = %from to %L step %c4
            iter_args(%a = %t0, %b = %t0, %c = %t0, %d = %s0, %e = %s0, %f = %s0)
            -> (!X, !X, !X, !T, !T, !T) {
          %t = tile.load %x[%m, %l, %c0] : !X
          %s = tile.load_scalar %x[%m, %l, %c0] : !T
          %total = arith.ADD %a, %t : !X
          %most = arith.MAX %t, %b : !X
          %least = arith.MIN %c, %t : !X
          %d1 = arith.ADD %s, %d : !T
          %e1 = arith.MAX %e, %s : !T
          %f1 = arith.MIN %f, %s : !T
          scf.yield %total, %most, %least, %d1, %e1, %f1 : !X, !X, !X, !T, !T, !T
        }
        tile.store %sum[%m, %c0], %r#0 : !X
        tile.store %max[%m, %c0], %r#1 : !X
        tile.store %min[%m, %c0], %r#2 : !X
        tile.scatter %scalars[%m, %c0], %r#3 : !T at index, index
        tile.scatter %scalars[%m, %c1], %r#4 : !T at index, index
        tile.scatter %scalars[%m, %c2], %r#5 : !T at index, index
      }
    }"""


@pytest.mark.parametrize(
    ("element", "split"), [("f32", 3), ("f16", 2), ("bf16", 8), ("i8", 3), ("i32", 16), ("i64", 5)]
)
def test_sums_maxima_and_minima_of_tiles_and_scalars(check, kernel_file, rng, element, split):
    """The first values are not zero, and must count once."""
    floats = is_float(DTYPES[element])
    ops = ["addf", "maximumf", "minimumf"] if floats else ["addi", "maxsi", "minsi"]
    text = f"!T = {element}" + CARRIES.replace("SPLIT", str(split))
    for word, op in zip(["ADD", "MAX", "MIN"], ops, strict=True):
        text = text.replace(word, op)
    x, first = integers(rng, element, 12, 82, 37, limit=9), integers(rng, element, 12, 37, limit=9)
    # Some maxima are negative, and some minima positive.
    x[4], first[4:8] = -abs(x[4]) - 1, -abs(first[4:8]) - 1
    x[8], first[8:] = abs(x[8]) + 1, abs(first[8:]) + 1
    if floats:
        x[0, 6, 5] = np.nan
    for start in (2, 78, 82, 2**63 - 3):
        trips = x[::4, min(start, 82) :].reshape(3, -1, 4, 37).swapaxes(1, 2).reshape(12, -1, 37)
        terms = wide(np.concatenate([first[:, None], trips], axis=1))
        expected = {"sum": terms.sum(1), "max": terms.max(1), "min": terms.min(1)}
        for name, value in expected.items():
            expected[name] = (value if floats else value.astype(np.int64)).astype(x.dtype)
        scalars = np.stack([value[:, 0] for value in expected.values()], axis=1)
        skipped = np.broadcast_to(np.arange(12)[:, None] % 4 != 0, scalars.shape)
        expected["scalars"] = Expected(scalars, scalars, untouched=skipped)
        inputs = {"x": x, "first": first, "from": start}
        check(kernel_file(text), inputs, expected, sms=split, runs=3)


@pytest.mark.parametrize("setting", [{}, {"dynamic": "true"}], ids=["static", "dynamic"])
def test_a_second_loop_sees_all_of_the_first(check, kernel_file, rng, setting):
    """It takes the combined maximum, and reads backwards what other blocks stored."""
    path = kernel_file("""
        !V = tensor<256xi32>
        tile.kernel @twice(%x: i32[M, N], out %scratch: i32[M, N], out %y: i64[M, N]) {
          %c0 = arith.constant 0 : index
          %width = arith.constant 256 : index
          %lowest = arith.constant -2147483648 : i32
          %last = arith.subi %N, %width : index
          %rows = tile.descriptor %x : !V
          tile.grid (%m) to (%M) step (1) schedule {split = 4} {
            %top = scf.for %n = %c0 to %N step %width iter_args(%sofar = %lowest) -> i32 {
              %t = tile.load %rows[%m, %n] : !V
              tile.store %scratch[%m, %n], %t : !V
              %own = tile.reduce max %t : !V to i32
              %next = arith.maxsi %sofar, %own : i32
              scf.yield %next : i32
            }
            %tops = tile.broadcast %top : i32 to !V
            scf.for %n = %c0 to %N step %width {
              %back = arith.subi %last, %n : index
              %t = tile.gather %scratch[%m, %back] : i32 at index, index
              %u = tile.broadcast %t : i32 to !V
              %less = arith.subi %u, %tops : !V
              %wide = arith.extsi %less : !V to tensor<256xi64>
              tile.store %y[%m, %n], %wide : tensor<256xi64>
            }
          }
        }""")
    x = rng.integers(-(10**6), 10**6, (50, 2560), np.int32)
    y = np.repeat(x[:, ::256][:, ::-1], 256, 1).astype(np.int64) - x.max(1, keepdims=True)
    for sms in (0, 4):
        check(path, {"x": x}, {"scratch": x, "y": y}, schedule(**setting), sms=sms, runs=5)


def test_effects_outside_the_loops_happen_once(check, kernel_file):
    path = kernel_file("""
        tile.kernel @counts(%before: i32[G], %inside: i32[G, T], %between: i32[G], %after: i32[G],
                            out %seen: i32[G]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %one = arith.constant 1 : i32
          %zero = arith.constant 0 : i32
          tile.grid (%g) to (%G) step (1) schedule {split = 4} {
            tile.atomic add %before[%g], %one : i32 at index
            %trips = scf.for %t = %c0 to %T step %c1 iter_args(%n = %zero) -> i32 {
              tile.atomic add %inside[%g, %t], %one : i32 at index, index
              %next = arith.addi %n, %one : i32
              scf.yield %next : i32
            }
            tile.atomic add %between[%g], %trips : i32 at index
            scf.for %t = %c0 to %T step %c1 {
              tile.atomic add %inside[%g, %t], %trips : i32 at index, index
            }
            %old = tile.atomic add %after[%g], %trips : i32 at index
            tile.scatter %seen[%g], %old : i32 at index
          }
        }""")
    start, inside = np.arange(30, dtype=np.int32), np.zeros((30, 7), np.int32)
    inputs = {"before": start, "inside": inside, "between": start, "after": start}
    expected = {"before": start + 1, "inside": inside + 8, "between": start + 7, "after": start + 7}
    check(path, inputs, expected | {"seen": start}, sms=8, runs=5)


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=pytest.mark.gpu)])
def test_trip_i_goes_to_block_i_mod_split(check, kernel_file):
    path = kernel_file("""
        tile.kernel @ranks(out %y: i32[G, N]) {
          %c2 = arith.constant 2 : index
          %c3 = arith.constant 3 : index
          tile.grid (%g) to (%G) step (1) schedule {split = 5} {
            scf.for %n = %c2 to %N step %c3 {
              %rank = tile.ptx ["mov.u32 $0, %cluster_ctarank;"] () : () -> i32
              %t = tile.broadcast %rank : i32 to tensor<3xi32>
              tile.store %y[%g, %n], %t : tensor<3xi32>
            }
          }
        }""")
    columns = np.indices((4, 50), np.int32)[1]
    ranks = (columns - 2) // 3 % 5
    check(path, {}, {"y": Expected(ranks, ranks, untouched=columns < 2)})


def test_a_loop_stores_through_a_block_pointer(check, kernel_file, rng):
    path = kernel_file("""
        !V = tensor<128xi32>
        tile.kernel @doubles(%x: i32[M, N]) {
          %c0 = arith.constant 0 : index
          %width = arith.constant 128 : index
          tile.grid (%m) to (%M) step (1) schedule {split = 2} {
            %start = tile.block_ptr %x[%m, %c0] : !V
            %end = scf.for %n = %c0 to %N step %width iter_args(%p = %start) -> !tile.ptr<!V> {
              %t = tile.load %p : !V
              %twice = arith.addi %t, %t : !V
              tile.store %p, %twice : !V
              %q = tile.advance %p by [%width] : !V
              scf.yield %q : !tile.ptr<!V>
            }
          }
        }""")
    x = integers(rng, "i32", 5, 600, limit=99)
    check(path, {"x": x}, {"x": 2 * x})


def test_only_the_last_variant_has_no_cluster(module_cache):
    said = tilewright("inspect", compile_once(GEMM, schedule(split=3), module_cache))
    assert re.findall(r"blocks in a cluster: (\d+)", said) == ["3", "3", "1"]


@pytest.mark.gpu
def test_no_block_exits_while_a_signal_to_it_is_on_its_way(gpu, torch):
    """A block's last act is to release the queue of tiles in its neighbours."""
    kernel, _ = gpu.load(ROOT / "kernels" / "quantize_transpose.mlir", {"schedule.dynamic": "true"})
    x = torch.randn(4096, 4096, device="cuda").half()
    arguments = x, torch.empty_like(x, dtype=torch.int8), torch.empty_like(x[0])
    for _ in range(5000):
        kernel(*arguments)
    gpu.wait()
    assert torch.equal(arguments[2], x.abs().amax(0))


@pytest.mark.parametrize("element", ["index", "i32", "i8"])
@pytest.mark.parametrize("first", [0, 5, 47, 50, 90])
def test_a_counter_is_used_in_its_loop_and_after_it(check, kernel_file, element, first):
    text = """
        tile.kernel @counts(%first: index, %by: !T, %each: !T[G, N], out %last: !T[G, 2]) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c4 = arith.constant 4 : index
          %seven = arith.constant 7 : !T
          %twenty = arith.constant 20 : !T
          tile.grid (%g) to (%G) step (1) schedule {split = 3} {
            %a, %b = scf.for %n = %first to %N step %c4
                iter_args(%i = %seven, %j = %seven) -> (!T, !T) {
              %both = arith.xori %i, %j : !T
              tile.scatter %each[%g, %n], %both : !T at index, index
              %next_i = arith.addi %i, %twenty : !T
              %next_j = arith.addi %by, %j : !T
              scf.yield %next_i, %next_j : !T, !T
            }
            %x = tile.broadcast %a : !T to tensor<1x!T>
            %y = tile.broadcast %b : !T to tensor<1x!T>
            tile.store %last[%g, %c0], %x : tensor<1x!T>
            tile.store %last[%g, %c1], %y : tensor<1x!T>
          }
        }"""
    each = np.zeros((3, 50), DTYPES[element])
    trips = np.arange(len(range(first, 50, 4)) + 1)
    i, j = ((7 + by * trips).astype(each.dtype) for by in (20, -3))
    expected = {"each": each.copy(), "last": np.tile([i[-1], j[-1]], (3, 1))}
    expected["each"][:, first::4] = (i ^ j)[:-1]
    check(kernel_file(text, T=element), {"first": first, "by": -3, "each": each}, expected)


def test_each_trip_stores_a_part_of_its_own(check, kernel_file, rng):
    path = kernel_file("""
        tile.kernel @parts(%x: i32[M, N], out %sums: i64[M, N ceildiv 128]) {
          %c0 = arith.constant 0 : index
          %width = arith.constant 128 : index
          tile.grid (%m) to (%M) step (1) schedule {split = 2} {
            scf.for %n = %c0 to %N step %width {
              %t = tile.load %x[%m, %n] : tensor<128xi32>
              %sum = tile.reduce sum %t : tensor<128xi32> to i32
              %wide = arith.extsi %sum : i32 to i64
              %part = arith.divsi %n, %width : index
              tile.scatter %sums[%m, %part], %wide : i64 at index, index
            }
          }
        }""")
    x = integers(rng, "i32", 5, 600, limit=99)
    check(path, {"x": x}, {"sums": np.add.reduceat(x, range(0, 600, 128), 1, np.int64)})
