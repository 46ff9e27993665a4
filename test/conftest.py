"""The `device` fixture and the `gpu` marker, which skip with a reason where there is no GPU."""

import ctypes
import functools

import pytest


@functools.cache
def why_no_gpu() -> str | None:
    """Asks the driver itself, so that a fault in Tilewright cannot turn failures into skips."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return "no GPU: the CUDA driver is not installed"
    major = ctypes.c_int()
    compute_capability_major = 75
    status = driver.cuInit(0) or driver.cuDeviceGetAttribute(
        ctypes.byref(major), compute_capability_major, 0
    )
    if status:
        return f"no GPU: the CUDA driver gives error {status}"
    if major.value != 9:
        return f"no Hopper GPU: device 0 has compute capability {major.value}.x"
    return None


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpu: needs a Hopper GPU, and is skipped without one")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and (reason := why_no_gpu()):
        pytest.skip(reason)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request: pytest.FixtureRequest) -> str:
    """Runs a test once for each value of `tilewright run --device`."""
    return str(request.param)
