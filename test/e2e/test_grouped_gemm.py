"""The grouped GEMM, whose bounds and descriptors depend on sizes in device memory."""

import pytest
from fused import grouped_gemm
from gemms import schedule

# The rows of a, and the sizes.
GROUPS = {
    "whole tiles": (384, [128, 256]),
    "one": (200, [200]),
    "none": (50, []),
    "first empty": (300, [0, 0, 170, 130]),
    "middle empty": (300, [170, 0, 0, 130]),
    "last empty": (300, [170, 130, 0, 0]),
    "all empty": (300, [0, 0, 0]),
    "round a tile": (700, [1, 127, 128, 129, 3, 312]),
    "negative": (300, [-5, 170, -(2**31), 130, -1]),
    "under": (400, [100, 33]),
    "over": (300, [170, 200, 50]),
    "far over": (300, [7, 2**31 - 1, 2**31 - 1, 9]),
    "no rows": (0, [4, 4]),
}


@pytest.mark.parametrize("groups", GROUPS)
def test_groups(check, rng, groups):
    m, sizes = GROUPS[groups]
    for n, k, layout in [(264, 80, "aligned"), (131, 77, "dense"), (136, 80, "swapped")]:
        check(*grouped_gemm(rng, m, n, k, sizes), layouts={"*": layout}, runs=3)


@pytest.mark.parametrize(
    "defines",
    [
        {},
        {"element": "f16"},
        {"element": "f8E4M3FN"},
        {"element": "f32"},
        {"BN": 128},
        schedule(dynamic="true"),
        schedule(cluster="1,2"),
    ],
    ids=str,
)
def test_many_groups_on_few_sms(check, rng, defines):
    """Nearly every tile needs a new descriptor, while stores through the last may be in flight."""
    sizes = rng.choice([0, 1, 5, 31, 64, 140], 40).tolist()
    case = grouped_gemm(rng, sum(sizes) + 9, 136, 48, sizes, **defines)
    for sms in [2, 3]:
        check(*case, sms=sms, runs=20)
