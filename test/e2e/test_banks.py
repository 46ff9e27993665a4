"""Transposes meet no bank conflicts, as Nsight Compute counts them."""

import csv
import re
import subprocess

import pytest
from command import cuda_tool, define_flags
from locations import ROOT, TILEWRIGHT

pytestmark = pytest.mark.gpu

QUANTIZER = ROOT / "kernels" / "quantize_transpose.mlir"
TRANSPOSE = ROOT / "test" / "e2e" / "kernels" / "transpose.mlir"
NEEDED, TAKEN = "L1 Wavefronts Shared Ideal", "L1 Wavefronts Shared"


def count_wavefronts(report):
    """Leaves out cp.async, which writes each row of a narrow strip by itself, wherever it goes."""
    table = report[report.index('"Address"') :].splitlines()
    rows = [row for row in csv.DictReader(table) if row[TAKEN] and "LDGSTS" not in row["Source"]]
    return [sum(int(row[name].replace(",", "")) for row in rows) for name in (NEEDED, TAKEN)]


def test_transposes(tmp_path):
    """One test, since only one process at a time can profile."""
    ncu = cuda_tool("ncu")
    if not ncu:
        pytest.skip("ncu is not installed")
    counts = {}
    for kernel, defines in [(QUANTIZER, {}), (QUANTIZER, {"T": "f32"}), (TRANSPOSE, {})]:
        command = [ncu, "--clock-control", "none", "--section", "SourceCounters"]
        command += ["--page", "source", "--csv", TILEWRIGHT, "run", kernel]
        command += [*define_flags(defines), "--random", "M=8192,N=256", "--out", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
        if re.search("ERR_NVGPUCTRPERM|Failed to initialize the profiler", done.stdout):
            pytest.skip("this host does not let ncu read the counters")
        assert done.returncode == 0, done.stdout + done.stderr
        counts[kernel.stem, str(defines)] = count_wavefronts(done.stdout)
    print(counts)
    assert all(0 < taken <= 1.01 * needed for needed, taken in counts.values()), counts
