"""Whatever is done to the code between two passes, the later ones give a result or an error."""

import functools
import random
import re
import subprocess

import pytest
from locations import OPT, ROOT

PASSES = re.findall(r'Pass<"([\w-]+)"', (ROOT / "dialect" / "Passes.td").read_text())
KERNELS = [
    "test/Transforms/issue-mma-overlap.mlir",
    "test/e2e/kernels/dot_feeds_rhs.mlir",
    "kernels/quantize_transpose.mlir",
]
#: A part of the text, and what may take its place.
DAMAGE = {
    r"(?m)^ *cta\.[^{\n]*$": [""],
    r"[\w.]+ = (#cta\.\w+<(\{.*?\}|[^>]*)>|\[.*?\]|\d+ : i64|true|false), ": [""],
    r"(?<== )\d+(?= : i64)": ["0", "1", "3", "100000"],
    r"(?<=[ *])\d+(?=[ ,\]*])": ["0", "1", "4", "24"],
}


def run(text, passes):
    command = [OPT, *(f"--{name}" for name in passes)]
    return subprocess.run(
        command, input=text, capture_output=True, text=True, timeout=60, check=False
    )


@functools.cache
def before_pass(kernel, count):
    return run((ROOT / kernel).read_text(), PASSES[:count]).stdout


@pytest.mark.parametrize("kernel", KERNELS)
def test_no_pass_crashes(kernel):
    statuses = set()
    for seed in range(100):
        draw = random.Random(seed)
        count = draw.randrange(PASSES.index("tile-plan") + 1, len(PASSES))
        text = before_pass(kernel, count)
        pattern = draw.choice([each for each in DAMAGE if re.search(each, text)])
        start, end = draw.choice(list(re.finditer(pattern, text))).span()
        done = run(text[:start] + draw.choice(DAMAGE[pattern]) + text[end:], PASSES[count:])
        assert done.returncode == 0 or "error: " in done.stderr, f"seed {seed}: {done.stderr}"
        statuses.add(done.returncode)
    assert statuses == {0, 1}
