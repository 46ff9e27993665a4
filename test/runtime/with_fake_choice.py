"""Which of several variants a launch takes: by the sizes that were tuned, and by cost."""

import pytest
from capi import Status, View
from fake import tensor_map
from twm import A, fact, gemm, gemm_args, load, map_param, refused, variant

pytestmark = pytest.mark.usefixtures("driver")

FREE = dict.fromkeys(["start", "item", "trip", "least", "shared", "kib", "uneven", "held"], 0)


def module(*variants):
    return load(gemm() | {"variants": list(variants)})


def priced(rows, fields=None, **terms):
    cost = FREE | {"cache": 0, "trips": ["ceildiv", "K", 64]} | terms
    return variant(work=["ceildiv", "M", rows], cost=cost, **fields or {})


def test_a_range_includes_its_ends():
    ranges = [{"dim": 0, "min": 16, "max": 32}, {"dim": 1, "min": 256, "max": 256}]
    kernel = module(variant(sizes=ranges), variant())
    assert [kernel.plan(*gemm_args(m=m)).variant for m in (15, 16, 32, 33)] == [1, 0, 0, 1]
    assert kernel.plan(*gemm_args(m=16, k=264)).variant == 1
    with refused(Status.UNSUPPORTED, "M must be from 16 to 32, but is 512"):
        module(variant(sizes=ranges)).plan(*gemm_args())


def test_the_cost_counts_waves_on_the_sms_that_may_be_used():
    kernel = module(priced(128, trip=300), priced(64, trip=200))
    assert kernel.plan(*gemm_args(m=64 * 132)).variant == 1
    assert kernel.plan(*gemm_args(m=64 * 133)).variant == 0
    assert kernel.plan(*gemm_args(m=64 * 132), sm_budget=66).variant == 0


def test_a_second_block_on_an_sm_is_not_a_second_sm(driver):
    driver.state.blocks_per_sm = 2
    kernel = module(priced(128, trip=300), priced(64, trip=200))
    assert kernel.plan(*gemm_args(m=64 * 133)).variant == 0


@pytest.mark.parametrize(("resident", "budget", "cheapest"), [(2, 0, 1), (1, 0, 0), (2, 132, 0)])
def test_a_second_block_counts_if_it_is_priced_and_launched(driver, resident, budget, cheapest):
    driver.state.blocks_per_sm = resident
    kernel = module(priced(128, trip=300), priced(64, trip=200, occupancy=2))
    assert kernel.plan(*gemm_args(m=64 * 264), sm_budget=budget).variant == cheapest


def test_the_cost_takes_a_guess_at_the_work_before_the_variants_own():
    for guess, cheapest in (132, 1), (133, 0):
        kernel = module(priced(128, trip=300), priced(128, trip=200, work=guess))
        assert kernel.plan(*gemm_args()).variant == cheapest


def test_the_cost_counts_trips():
    kernel = module(priced(128, trip=300), priced(128, trip=200, start=1000))
    assert [kernel.plan(*gemm_args(k=64 * trips)).variant for trips in (9, 11)] == [0, 1]


def test_a_loop_that_starts_past_its_end_costs_nothing():
    late = priced(128, item=500, trip=300, trips=["add", "K", -4096])
    assert module(priced(128, item=400), late).plan(*gemm_args()).variant == 0


def test_the_longest_item_ends_the_last_wave():
    for longest, cheapest in (1, 1), (2, 0):
        kernel = module(priced(128, trip=300), priced(128, trip=200, longest=longest))
        assert kernel.plan(*gemm_args()).variant == cheapest


def test_blocks_on_one_sm_slow_each_others_items(driver):
    driver.state.blocks_per_sm = 2
    shared = priced(128, item=200, item_crowding=500, occupancy=2)
    kernel = module(priced(128, item=300), shared)
    assert [kernel.plan(*gemm_args(m=128 * n)).variant for n in (132, 264)] == [1, 0]


def test_no_choice_is_remembered_for_other_sizes():
    """There are more sizes than places to remember them, and each comes twice in a row."""
    kernel = module(priced(128, trip=300), priced(128, trip=200, start=1050))
    for m in range(1, 200):
        for trips in (8, 10, 10, 11, 11, 10):
            assert kernel.plan(*gemm_args(m=m, k=64 * trips)).variant == (trips > 10)


def test_a_cheaper_variant_has_to_apply():
    cheap = priced(128, {"facts": [fact(0, 1)], "cluster": 2}, trip=1)
    kernel = module(priced(128, trip=300), cheap)
    assert kernel.plan(*gemm_args()).variant == 1
    assert kernel.plan(*gemm_args(), sm_budget=1).variant == 0
    assert kernel.plan(*gemm_args(a=View(A + 2, "bf16", (512, 256), (256, 1)))).variant == 0


def test_one_view_for_two_distinct_tensors():
    apart = variant(distinct=[{"read": 0, "written": 2}])
    a, b, c, *rest = gemm_args(n=256)
    assert module(apart, variant()).plan(a, b, c, *rest).variant == 0
    assert module(apart, variant()).plan(a, b, a, *rest).variant == 1
    with refused(Status.UNSUPPORTED, "a and c must not be one view"):
        module(apart).plan(a, b, a, *rest)


def test_a_variant_with_no_cost_ends_the_comparison():
    aligned = {"facts": [fact(0, 1)]}
    dear, cheap = priced(128, aligned, trip=300), priced(128, aligned, trip=1)
    assert module(dear, variant(**aligned), cheap).plan(*gemm_args()).variant == 0


@pytest.mark.parametrize("k", [64, 0])
@pytest.mark.parametrize(("m", "lines"), [(300, 44), (256, 128), (5, 5)])
def test_a_map_for_the_remainder(driver, m, k, lines):
    edge = map_param(0, [1, 0], [64, 128]) | {"remainder": True}
    module(variant(facts=[fact(0, 1)], params=[edge])).launch(*gemm_args(m=m, k=k))
    assert tensor_map(driver.launches()[0].params[0])["box"] == [64, lines]


def test_any_of_several_sets_of_ranges_will_do():
    first, second = ([{"dim": 0, "min": m, "max": m + 1}] for m in (16, 64))
    kernel = module(variant(sizes=first, or_sizes=[second]), variant())
    assert [kernel.plan(*gemm_args(m=m)).variant for m in (16, 18, 63, 65, 66)] == [0, 1, 1, 0, 1]
