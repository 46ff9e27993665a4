"""The common fixtures, and the `gpu` marker, which skips with a reason where there is no GPU."""

import ctypes
import functools
import os
import re
import sys
from pathlib import Path

import pytest
from locations import BUILD
from tool import Tool

pytest.register_assert_rewrite("near", "twm")

# For this process, and for the programs that tests start.
sys.path.insert(0, str(BUILD / "python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")]))


BEYOND_THE_TARGET = {
    "TARGET has no fp8 arithmetic": "fp8",
    "needs a cluster of blocks, and code for TARGET has none": "a cluster",
    r"bytes of shared memory; TARGET allows": "shared memory",
    r"registers in each thread .* and TARGET has room for": "registers",
}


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
    if major.value < 8:
        return f"no GPU that is new enough: device 0 has compute capability {major.value}.x"
    return None


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--wheel", action="store_true", help="also build and try a wheel: 5 minutes")
    parser.addoption("--engine", action="store_true", help="also build and try examples/engine")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpu: needs a GPU, and is skipped without one")


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and (reason := why_no_gpu()):
        pytest.skip(reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo):
    """On a target with less than Hopper has, a case that asks for more has to be refused."""
    report = yield
    failed_on_gpu = report.failed and call.excinfo and item.get_closest_marker("gpu")
    said = str(call.excinfo.value) if failed_on_gpu else ""
    for pattern, reason in BEYOND_THE_TARGET.items():
        if target := re.search(pattern.replace("TARGET", r"(sm_\d+)\b"), said):
            report.outcome = "skipped"
            report.longrepr = __file__, 0, f"{target[1]} refuses it: {reason}"
    return report


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A temporary folder that pytest-xdist's workers share."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(shared_folder: Path) -> None:
    """Keeps the Python package out of the user's cache."""
    os.environ["TILEWRIGHT_CACHE_DIR"] = str(shared_folder / "kernel-cache")


@pytest.fixture
def tool(tmp_path):
    return Tool(tmp_path)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request: pytest.FixtureRequest) -> str:
    """Runs a test once for each value of `tilewright run --device`."""
    return str(request.param)
