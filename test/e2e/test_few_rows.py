"""The tiles and schedules that suit decoding, and the variants that the cost model chooses."""

import fused
import numpy as np
import pytest
from gemms import EACH, GEMM, gemm, int_matmul, int_scaled_matmul, schedule


@pytest.mark.parametrize(("bm", "bn"), [(8, 64), (16, 128), (32, 192), (48, 64), (160, 128)])
@pytest.mark.parametrize("case", [gemm, int_scaled_matmul])
def test_swapped_operands(check, rng, case, bm, bn):
    for m, n, k in [(1, 400, 272), (2 * bm + 3, 328, 400)]:
        check(*case(rng, m, n, k, BM=bm, BN=bn), sms=3, runs=3)
    for layout in ["swapped", "dense"]:
        check(
            *case(rng, bm + 8, 136, 200 + (layout == "dense"), BM=bm, BN=bn), layouts={"*": layout}
        )


@pytest.mark.parametrize("order", ["a=column_major", "b=row_major"])
def test_swapped_operands_in_either_order(check, rng, order):
    name, layout = order.split("=")
    check(*gemm(rng, 40, 264, 200, BM=16, BN=128, **{f"layout.{name}": layout}))


@pytest.mark.parametrize(
    ("case", "defines"),
    [
        (fused.gemm_sq_reduce, {}),
        (fused.gemm_norm_act, {"ACT": "swiglu", "HAS_C": "true"}),
        (fused.w8a8_linear, {}),
        (gemm, {"element": "f8E4M3FN"}),
        (gemm, {"element": "f32"}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_epilogues_of_swapped_operands(check, rng, case, defines):
    check(*case(rng, 21, 400, 208, BM=16, **defines), sms=2, runs=3)


@pytest.mark.parametrize("stages", [2, 3])
@pytest.mark.parametrize("case", [gemm, int_matmul])
def test_the_edge_of_an_operand_is_zero_on_every_lap(check, rng, case, stages):
    """One block takes whole tiles and ragged ones in turn, so its ring holds stale lines."""
    for m, n, trips in [(129, 136, 7), (247, 8, 1), (248, 248, stages + 1), (249, 384, stages)]:
        check(*case(rng, m, n, 128 * trips, **schedule(stages=stages)), sms=1, runs=3)


@pytest.mark.parametrize("m", [1, 8, 9, 17, 24])
def test_so_is_that_of_a_tile_of_few_rows(check, rng, m):
    check(*gemm(rng, m, 200, 640, BM=16, BN=64, **schedule(stages=3)), sms=1, runs=3)


def test_the_edge_of_an_operand_adds_nothing_to_a_reduction(check, rng):
    check(*fused.gemm_sq_reduce(rng, 300, 136, 1024, **schedule(stages=3)), sms=1, runs=3)


def test_two_blocks_with_dots_share_an_sm(check, rng):
    defines = {"BM": 16, "BN": 64} | schedule(occupancy=2)
    check(*gemm(rng, 33, 64 * 300, 200, **defines), runs=3)
    check(*gemm(rng, 33, 301, 75, **defines), layouts={"*": "dense"})


# Widths, depths and counts of rows that the cost model treats differently.
SHAPES = [
    (m, n, k)
    for m in (1, 16, 33, 64, 150, 256, 700)
    for n, k in [(1024, 8192), (4096, 1024), (14336, 256)]
]


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
@pytest.mark.parametrize("case", EACH)
def test_whichever_variant_is_chosen(check, rng, case):
    for shape in SHAPES:
        check(*case(rng, *shape), runs=2)


@pytest.mark.gpu
def test_the_choice_follows_the_sizes_and_repeats_bit_for_bit(gpu, torch):
    loaded, _ = gpu.load(GEMM, {})
    taken = set()
    for m, n, k in SHAPES:
        a, w = (torch.randn(rows, k, device="cuda").bfloat16() for rows in (m, n))
        results = [torch.empty(m, n, device="cuda").bfloat16() for _ in range(5)]
        for c in results:
            gpu.call(GEMM, {}, a, w.T, c, 1.0, 0.0)
        assert all(torch.equal(c, results[0]) for c in results)
        wanted = (a.double() @ w.double().T).cpu()
        np.testing.assert_allclose(results[0].double().cpu(), wanted, rtol=2**-8, atol=0.01)
        taken.add(loaded.plan(a, w.T, results[0], 1.0, 0.0).variant)
    assert len(taken) >= 4
