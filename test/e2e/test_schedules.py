"""A schedule or an SM budget never changes a result, and never hangs."""

import numpy as np
import pytest
from gemms import EACH, gemm, int_matmul, int_scaled_matmul, schedule
from small_kernels import program

SMALL_TILE = {"BM": 128, "BN": 128}


@pytest.mark.parametrize("stages", [1, 2, 3, 4])
@pytest.mark.parametrize(("case", "bk"), [(gemm, 64), (int_scaled_matmul, 128)])
def test_trip_counts_round_the_ring(check, rng, case, bk, stages):
    """Two warpgroups share each stage, and each block carries its ring across several tiles."""
    defines = SMALL_TILE | schedule(stages=stages, warpgroups=2)
    for tiles in sorted({1, stages - 1, stages, stages + 1}):
        check(*case(rng, 384, 256, tiles * bk, **defines), sms=2, runs=100)


@pytest.mark.parametrize("cluster", ["1,1", "2,1", "1,2", "2,2"])
@pytest.mark.parametrize("case", [gemm, int_matmul])
def test_clusters(check, rng, case, cluster):
    defines = SMALL_TILE | schedule(cluster=cluster)
    # An odd count of tiles leaves a cluster with spare blocks.
    for m, n in [(512, 512), (384, 640), (100, 104), (130, 8)]:
        check(*case(rng, m, n, 720, **defines), runs=5)
    check(*case(rng, 640, 384, 300, **defines), sms=5, runs=5)
    check(*case(rng, 300, 300, 0, **defines))
    check(*case(rng, 300, 301, 203, **defines), layouts={"*": "dense"})
    check(*case(rng, 304, 400, 208, **defines), layouts={"*": "swapped"})


@pytest.mark.parametrize(("bm", "bn", "count"), [(128, 64, 1), (64, 128, 1), (256, 64, 4)])
def test_warpgroups(check, rng, bm, bn, count):
    check(*gemm(rng, 600, 328, 400, BM=bm, BN=bn, **schedule(warpgroups=count)), sms=4)


@pytest.mark.parametrize("cluster", ["1,1", "2,1"])
def test_pingpong(check, rng, cluster):
    """An odd count of tiles leaves one team a turn short."""
    defines = SMALL_TILE | schedule(pingpong="true", cluster=cluster)
    for m, n, k in [(100, 104, 64), (384, 384, 0), (384, 640, 64), (512, 512, 720)]:
        check(*gemm(rng, m, n, k, **defines), sms=2, runs=20)
    check(*gemm(rng, 300, 301, 203, **defines), sms=2, layouts={"*": "dense"})


@pytest.mark.parametrize("swizzle", [1, 3, 64])
def test_raster_order(check, rng, swizzle):
    """With beta, a tile that is done twice is as wrong as one that is left out."""
    for m, n in [(7 * 64, 5 * 32), (2 * 64, 11 * 32), (13 * 64, 32)]:
        check(*gemm(rng, m, n, 32, BM=64, BN=32, **schedule(swizzle=swizzle)), sms=6)


@pytest.mark.parametrize(
    ("case", "chunk"), [(gemm, 8), (gemm, 16), (gemm, 64), (gemm, 128), (int_scaled_matmul, 32)]
)
def test_epilogue_chunks(check, rng, case, chunk):
    for n in [384, 200, 131]:
        check(*case(rng, 300, n, 128, **SMALL_TILE, **schedule(chunk=chunk)), sms=2, runs=5)


@pytest.mark.parametrize("sms", [1, 2, 3, 7, 133])
@pytest.mark.parametrize("case", EACH)
def test_sm_budget(check, rng, case, sms):
    check(*case(rng, 640, 768, 144), sms=sms)


@pytest.mark.parametrize("cluster", ["1,1", "2,1"])
def test_tile_counts_round_the_sm_count(check, rng, device, request, cluster):
    count = 132
    if device == "cuda":
        cuda = request.getfixturevalue("gpu").torch.cuda
        count = cuda.get_device_properties(0).multi_processor_count
    for tiles in [count - 1, count, count + 1, 2 * count + 1]:
        check(*gemm(rng, tiles * 128, 16, 16, **SMALL_TILE, **schedule(cluster=cluster)))


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
@pytest.mark.parametrize(
    "settings",
    [SMALL_TILE, schedule(dynamic="true", pingpong="true"), schedule(persistent="false")],
    ids=["static", "dynamic", "plain"],
)
def test_budgets_that_bind_a_cluster(check, rng, settings):
    """There are more tiles than any of these budgets, and 1 has no room for a cluster."""
    case = gemm(rng, 269 * 128, 16, 16, **settings, **schedule(cluster="2,1"))
    for sms in [1, 7, 131, 133]:
        check(*case, sms=sms)


def test_wide_pingpong(check, rng):
    """Each team holds 192 accumulators in a thread, which leaves its epilogue the least room."""
    defines = {"BN": 192} | schedule(pingpong="true", cluster="2,1")
    for m, n, k in [(100, 104, 64), (384, 584, 0), (640, 584, 400)]:
        check(*gemm(rng, m, n, k, **defines), sms=4, runs=20)
    check(*gemm(rng, 300, 401, 203, **defines), sms=2, layouts={"*": "dense"})


@pytest.mark.parametrize("stages", [2, 3])
def test_trip_counts_with_teams(check, rng, stages):
    """Each team must step over the slots that the other one used."""
    defines = schedule(stages=stages, pingpong="true")
    for tiles in sorted({1, stages - 1, stages, stages + 1}):
        check(*gemm(rng, 384, 384, tiles * 64, **defines), sms=2, runs=100)


@pytest.mark.parametrize("pingpong", ["true", "false"])
@pytest.mark.parametrize("cluster", ["1,1", "2,1", "2,2"])
def test_dynamic(check, rng, cluster, pingpong):
    defines = schedule(dynamic="true", cluster=cluster, pingpong=pingpong)
    for m, n, k, sms in [(100, 104, 64, 0), (384, 640, 0, 4), (640, 896, 80, 5), (640, 384, 80, 0)]:
        check(*gemm(rng, m, n, k, **defines), sms=sms, runs=20)
    check(*gemm(rng, 0, 64, 64, **defines), runs=2)
    for layout in ["dense", "swapped"]:
        check(*gemm(rng, 520, 301, 75, **defines), layouts={"*": layout}, sms=4, runs=20)


@pytest.mark.parametrize("cluster", ["1,1", "2,1"])
def test_plain_grid(check, rng, cluster):
    defines = schedule(persistent="false", cluster=cluster)
    for sms in [0, 2, 5, 133]:
        check(*gemm(rng, 640, 392, 144, **defines), sms=sms, runs=3)
    for m, n, k in [(300 * 128, 16, 16), (100, 104, 0), (0, 64, 64)]:
        check(*gemm(rng, m, n, k, **defines))
    for sms in [0, 3]:
        check(*gemm(rng, 300, 301, 75, **defines), sms=sms, layouts={"*": "dense"})


@pytest.mark.parametrize("setting", [{"dynamic": "true"}, {"persistent": "false"}], ids=str)
def test_schedule_with_no_dot(check, rng, setting):
    x, y = rng.normal(size=(2, 200_001)).astype(np.float32)
    for sms in [0, 3]:
        case = program("add_1d"), {"x": x, "y": y}, {"z": x + y}, schedule(**setting)
        check(*case, sms=sms, runs=5)
