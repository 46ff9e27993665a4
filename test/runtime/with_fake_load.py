"""Loading: devices, contexts, targets, cubin or PTX, and a driver that fails."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import twm
from capi import CURRENT_CONTEXT, Module, Status, TilewrightError, library
from fake import GREEN_STREAM
from twm import gemm, gemm_args, load, refused, variant

pytestmark = pytest.mark.usefixtures("driver")


def test_launch_runs_on_the_kernels_device_and_restores_the_context(driver):
    driver.library.fake_push_created_context(0)
    load(gemm(), device=1).launch(*gemm_args())
    assert [launch.device for launch in driver.launches()] == [1]
    assert driver.library.fake_context_depth() == 1


def test_current_context(driver):
    with refused(Status.INVALID_ARGUMENT, "no current CUDA context"):
        load(gemm(), CURRENT_CONTEXT)
    driver.library.fake_push_created_context(1)
    kernel = load(gemm(), CURRENT_CONTEXT)
    assert driver.state.retained_contexts == 0
    driver.clear()
    kernel.launch(*gemm_args())
    assert driver.launches()[0].device == 1
    # Nothing here allocates or synchronises.
    assert driver.calls() == [
        "cuCtxGetCurrent",
        *["cuTensorMapEncodeTiled"] * 2,
        "cuLaunchKernelEx",
    ]


def test_threads_with_no_context(driver):
    kernel = load(gemm())

    def work(stream):
        for _ in range(100):
            kernel.launch(*gemm_args(k=8 * stream), stream=stream)
        return driver.library.fake_context_depth()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(1, 9))) == [0] * 8
    seen = sorted((x.stream, int.from_bytes(x.params[4], "little")) for x in driver.launches())
    assert seen == [(stream, 8 * stream) for stream in range(1, 9) for _ in range(100)]


def test_each_thread_has_its_own_error():
    with refused(Status.INVALID_ARGUMENT, "there is no CUDA device 2: the driver sees 2"):
        load(gemm(), 2)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(library().tw_last_error).result() == b""


def test_no_gpu(driver):
    driver.state.device_count = 0
    with refused(Status.UNAVAILABLE, "found no usable GPU: cuInit failed with CUDA error 100"):
        load(gemm())


def test_kernel_outlives_its_module(driver):
    module = Module.from_bytes(twm.image(gemm()))
    kernel = module.load()
    module.close()
    kernel.launch(*gemm_args())
    assert len(driver.launches()) == 1
    assert driver.leaks() == (1, 1)
    kernel.close()
    assert driver.leaks() == (0, 0)


@pytest.mark.parametrize(
    ("has_cubin", "refuse_cubin", "from_ptx"), [(True, 0, 0), (True, 1, 1), (False, 0, 1)]
)
def test_cubin_or_ptx(driver, has_cubin, refuse_cubin, from_ptx):
    driver.state.refuse_cubin, driver.state.refuse_ptx = refuse_cubin, not from_ptx
    assert load(gemm(), cubin=has_cubin).plan(*gemm_args()).from_ptx == from_ptx


def test_refused_ptx_gives_the_drivers_log(driver):
    driver.state.refuse_cubin = driver.state.refuse_ptx = 1
    with refused(Status.DRIVER_ERROR, "CUDA error 218: ptxas fatal: unsupported .version"):
        load(gemm())


def with_versions(*versions):
    """A module whose variants are for larger and larger sizes, in PTX of these versions."""
    sizes = ([{"dim": 0, "min": 0, "max": 512 << i}] for i in range(len(versions)))
    linked, payload = twm.link(gemm() | {"variants": [variant(sizes=s) for s in sizes]}, False)
    for each, version in zip(linked["variants"], versions, strict=True):
        code = f"PTX general\n.version {version}".encode()
        each["ptx"], payload = {"offset": len(payload), "size": len(code)}, payload + code
    return Module.from_bytes(twm.container(linked, payload))


def test_a_variant_that_the_driver_refuses_is_passed_over(driver):
    driver.state.newest_ptx = 82
    kernel = with_versions("8.6", "8.0", "8.3").load()
    assert kernel.plan(*gemm_args()).variant == 1 and driver.state.live_modules == 1
    with refused(Status.UNSUPPORTED, "variant 2: cuModuleLoadDataEx failed with CUDA error 222"):
        kernel.plan(*gemm_args(m=2048))
    with refused(Status.DRIVER_ERROR, "no variant of gemm runs on this device"):
        with_versions("8.6", "8.3").load()


@pytest.mark.parametrize("stream", [0, GREEN_STREAM])
def test_a_green_context_keeps_its_stream_and_its_sms(driver, stream):
    kernel = load(twm.manifest([], variant()))
    if not stream:
        driver.library.fake_push_green_context()
    kernel.launch(stream=stream)
    kernel.launch(stream=5)
    seen = [(each.green, each.stream, each.blocks) for each in driver.launches()]
    assert seen == [(1, stream, 16), (0, 5, 132)]
    assert driver.library.fake_context_depth() == (not stream)


def test_a_cluster_has_to_fit_the_green_context(driver):
    kernel = load(twm.manifest([], variant(cluster=4), variant(cluster=2)))
    plans = kernel.plan(), kernel.plan(stream=GREEN_STREAM)
    assert [(plan.variant, plan.blocks) for plan in plans] == [(0, 264), (1, 16)]


def test_loading_in_a_green_context_and_launching_from_another_device(driver):
    driver.library.fake_push_green_context()
    assert load(twm.manifest([], variant()), CURRENT_CONTEXT).plan().blocks == 16
    load(twm.manifest([], variant()), device=1).launch()
    assert [(each.green, each.device, each.blocks) for each in driver.launches()] == [(0, 1, 132)]


def test_missing_entry():
    manifest, payload = twm.link(gemm())
    manifest["variants"][0]["entry"] = "other"
    with refused(Status.DRIVER_ERROR, "cannot load variant 0 of gemm: cuModuleGetFunction"):
        Module.from_bytes(twm.container(manifest, payload)).load()


@pytest.mark.parametrize(("capability", "taken"), [(90, 0), (100, 1), (89, 1), (86, 2), (80, 2)])
def test_targets(driver, capability, taken):
    driver.state.capability = capability
    kernel = load(gemm(variant(target="sm_89"), variant(target="sm_80")))
    assert kernel.plan(*gemm_args()).variant == taken
    # Nothing is loaded past a variant that takes every launch.
    assert driver.state.live_modules == 1 + (taken == 0)


@pytest.mark.parametrize(("capability", "needed"), [(86, "sm_86"), (90, "sm_90a")])
def test_no_target_for_the_device(driver, capability, needed):
    driver.state.capability = capability
    variants = [variant(target=name) for name in ["sm_120", "sm_120", "sm_100"]]
    with refused(Status.UNSUPPORTED, f"compiled for sm_120, sm_100, but the device needs {needed}"):
        load(twm.manifest([], *variants))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("capability", 120, "gemm is compiled for sm_90a, but the device needs sm_120"),
        ("max_shared_bytes", 1000, "229504 bytes of shared memory, but the device allows 1000"),
        ("max_clusters", 0, "no room for a cluster of 2 x 384 threads"),
    ],
)
def test_device_runs_no_variant(driver, field, value, message):
    setattr(driver.state, field, value)
    with refused(Status.UNSUPPORTED, message):
        load(gemm())


def test_cluster_past_the_portable_size(driver):
    driver.state.max_clusters = 7
    assert load(twm.manifest([], variant(cluster=16))).plan().blocks == 7 * 16


@pytest.mark.parametrize("device", [0, CURRENT_CONTEXT])
def test_failing_each_call_gives_an_error_and_leaks_nothing(driver, device):
    module = Module.from_bytes(twm.image(gemm(variant())))

    def start():
        driver.library.fake_reset()
        driver.library.fake_push_created_context(1)

    start()
    kernel = module.load(device)
    kernel.launch(*gemm_args())
    calls = driver.calls()
    kernel.close()
    assert calls.count("cuModuleLoadDataEx") == 2
    for number, name in enumerate(calls, 1):
        start()
        driver.state.fail_call = number
        with pytest.raises(TilewrightError, match=f"{name} failed with CUDA_ERROR_OUT_OF_MEMORY"):
            kernel = module.load(device)
            kernel.launch(*gemm_args())
        kernel.close()
        assert driver.leaks() == (0, 0), name
        if name != "cuCtxPopCurrent_v2":
            assert driver.library.fake_context_depth() == 1, name
            assert driver.launches() == []
