"""Transposes meet no bank conflicts, as Nsight Compute counts them."""

import re
import subprocess

import pytest
from command import cuda_tool, define_flags
from locations import ROOT, TILEWRIGHT

pytestmark = pytest.mark.gpu

QUANTIZER = ROOT / "kernels" / "quantize_transpose.mlir"
TRANSPOSE = ROOT / "test" / "e2e" / "kernels" / "transpose.mlir"
NEEDED, TAKEN = "memory_l1_wavefronts_shared_ideal", "memory_l1_wavefronts_shared"


def test_transposes(tmp_path):
    """One test, since only one process at a time can profile."""
    ncu = cuda_tool("ncu")
    if not ncu:
        pytest.skip("ncu is not installed")
    counts = {}
    for kernel, defines in [(QUANTIZER, {}), (QUANTIZER, {"T": "f32"}), (TRANSPOSE, {})]:
        command = [ncu, "--clock-control", "none", "--print-units", "base"]
        command += ["--metrics", f"{NEEDED},{TAKEN}", TILEWRIGHT, "run", kernel]
        command += [*define_flags(defines), "--random", "M=8192,N=256", "--out", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        if re.search("ERR_NVGPUCTRPERM|Failed to initialize the profiler", done.stdout):
            pytest.skip("this host does not let ncu read the counters")
        found = [re.search(rf"{name} .*?(\d[\d,]*)", done.stdout) for name in (NEEDED, TAKEN)]
        assert done.returncode == 0 and all(found), done.stdout + done.stderr
        counts[kernel.stem, str(defines)] = [int(each[1].replace(",", "")) for each in found]
    print(counts)
    assert all(0 < taken <= 1.01 * needed for needed, taken in counts.values()), counts
