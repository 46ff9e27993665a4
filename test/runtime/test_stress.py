"""100,000 launches from 8 threads, by stress.c: the results are right, and no memory grows."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import fake
import pytest
from locations import BUILD, ROOT, TILEWRIGHT

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

# The real driver keeps a little as it goes. One smallest block for each launch would take 3 MiB.
DRIVERS_OWN_BYTES = 1 << 20


@pytest.fixture(scope="module")
def stress(tmp_path_factory):
    """Half of the threads launch a kernel that needs a workspace."""
    folder, lib = tmp_path_factory.mktemp("stress"), BUILD / "lib"
    gemm = [TILEWRIGHT, "compile", ROOT / "kernels" / "gemm.mlir", "--variants", "1", "-D", "T=f32"]
    modules = {setting: folder / f"{setting}.twm" for setting in ["false", "true"]}
    for setting, module in modules.items():
        subprocess.run([*gemm, "-D", f"schedule.dynamic={setting}", "-o", module], check=True)
    build = ["cc", "-O1", "-Wall", "-Wextra", "-pthread", f"-I{ROOT}/runtime/include"]
    link = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-ltilewright_runtime", "-ldl"]
    program = folder / "stress"
    subprocess.run([*build, Path(__file__).with_name("stress.c"), *link, "-o", program], check=True)

    def stress(environment=None):
        said = subprocess.check_output([program, *modules.values()], env=environment, timeout=120)
        print(said.decode())
        return json.loads(said)

    return stress


@pytest.fixture(scope="module")
def on_gpu(stress):
    return stress()


def test_host_memory_on_the_fake_driver(stress):
    report = stress(fake.ENVIRONMENT)
    assert report["launches"] == 100_000
    assert report["heap"] == 0 and report["resident"] < DRIVERS_OWN_BYTES
    # The fake computes nothing, and the program has to notice.
    assert report["wrong"] > 100_000


@pytest.mark.gpu
def test_results_and_host_memory(on_gpu):
    assert (on_gpu["launches"], on_gpu["wrong"]) == (100_000, 0)
    assert on_gpu["heap"] < DRIVERS_OWN_BYTES and on_gpu["resident"] < 2 * DRIVERS_OWN_BYTES, on_gpu


@pytest.mark.gpu
@pytest.mark.skipif(
    "PYTEST_XDIST_WORKER" in os.environ, reason="counts every process's memory; run without -n"
)
def test_device_memory(on_gpu):
    assert on_gpu["device"] <= 0, on_gpu
