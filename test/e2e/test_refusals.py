"""What the GPU cannot run is refused at its source line, with the rule. Needs no GPU."""

import re

import pytest
from command import define_flags, tilewright
from fused import GROUPED_GEMM
from gemms import GEMM, schedule


@pytest.mark.parametrize(
    ("kernel", "defines", "rule"),
    [
        (GEMM, {"BM": 256, "BN": 256}, r"registers"),
        (GEMM, {"BK": 1024, "BM": 64}, r"shared memory"),
        (GEMM, schedule(stages=32) | {"BM": 64}, r"shared memory"),
        (GEMM, schedule(warpgroups=3, pingpong="true"), r"warpgroups"),
        (GEMM, schedule(cluster="16,16"), r"cluster"),
        (GEMM, schedule(chunk=7), r"chunk"),
        (GEMM, schedule(dynamic="true", persistent="false"), r"dynamic.*persistent"),
        (GEMM, schedule(pingpong="true", persistent="false"), r"pingpong.*persistent"),
        (GROUPED_GEMM, schedule(persistent="false"), r"(persistent.*bounds|bounds.*persistent)"),
    ],
    ids=lambda value: getattr(value, "stem", str(value)),
)
def test_refusal(tmp_path, kernel, defines, rule):
    module = tmp_path / "kernel.twm"
    output = tilewright("compile", kernel, *define_flags(defines), "-o", module, succeeds=False)
    assert re.search(rf"{kernel.name}:\d+:\d+: error: .*{rule}", output), output
    assert not module.exists()


@pytest.mark.parametrize(
    ("entry", "most", "limit"),
    [("%x{0}: f32", 64, "64 arguments"), ("%x{0}: f32[M{0}, N{0}]", 32, "64 dimensions")],
)
def test_no_module_is_made_that_the_runtime_would_refuse(tmp_path, entry, most, limit):
    kernel, module = tmp_path / "wide.mlir", tmp_path / "wide.twm"
    kernel.write_text(f"tile.kernel @wide({', '.join(map(entry.format, range(most)))}) {{}}")
    tilewright("compile", kernel, "-o", module)
    assert f"x{most - 1}:" in tilewright("inspect", module)
    kernel.write_text(f"tile.kernel @wide({', '.join(map(entry.format, range(most + 1)))}) {{}}")
    output = tilewright("compile", kernel, "-o", module, succeeds=False)
    assert f"a kernel is limited to {limit}" in output
