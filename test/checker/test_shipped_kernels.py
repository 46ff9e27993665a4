"""Every shipped kernel and example passes `tilewright check` under each schedule."""

import re

import pytest
from fitting_inputs import fitting_inputs
from locations import SHIPPED
from tool import random_sizes

# No size is a whole number of tiles. Rows of the first are multiples of 16 bytes, as TMA needs.
ALIGNED = {"L": 1, "H": 1, "G": 3, "M": 328, "N": 272, "K": 400, "P": 40}
UNALIGNED = ALIGNED | {"M": 263, "N": 262, "K": 133, "P": 37}
FEW_ROWS = ALIGNED | {"M": 9, "N": 80, "K": 2064}
SCHEDULES = {
    "default": "",
    "unaligned": "",
    "few rows": "",
    "one stage": "-D schedule.stages=1",
    "two stages": "-D schedule.stages=2",
    "one team": "-D schedule.pingpong=false",
    "two teams": "-D schedule.pingpong=true",
    "cluster": "-D schedule.cluster=CLUSTER",
    "dynamic": "-D schedule.dynamic=true",
    "dynamic cluster": "-D schedule.dynamic=true -D schedule.cluster=CLUSTER",
    "plain grid": "-D schedule.persistent=false",
    "split": "-D schedule.split=2",
    "tail": "-D schedule.split=2 -D schedule.tail=true",
    "ampere": "--target sm_80",
}
# The schedules that a kernel cannot use. Those that need a dot are left out where there is none.
REFUSALS = {
    "split": {
        "needs an scf.for": [
            *["add", "dequantize_rowwise", "quantize_global"],
            *["fp8_quantize_1x128", "fp8_quantize_128x128"],
        ],
        "needs each value that a loop carries": [
            "attention",
            "grouped_gemm",
        ],
        "may overtake": ["moe_sort", "rms_norm", "softmax"],
        "by a constant step": ["rms_norm_backward"],
    },
    "two teams": {"the tile does not fit": ["two_dots"]},
    "plain grid": {"must be persistent": ["grouped_gemm", "moe_sort"]},
}
REFUSALS["tail"] = REFUSALS["split"]


def suits(kernel, schedule):
    text = kernel.read_text()
    if re.search(r"tile\.(dot|matmul)", text):
        return True
    if "stage" in schedule:
        return "tile.descriptor" in text
    return "team" not in schedule


@pytest.mark.parametrize(
    ("kernel", "schedule"),
    [(kernel, schedule) for kernel in SHIPPED for schedule in SCHEDULES if suits(kernel, schedule)],
    ids=lambda value: getattr(value, "stem", value),
)
def test_no_race(tool, kernel, schedule):
    text = kernel.read_text()
    sizes = {"unaligned": UNALIGNED, "few rows": FEW_ROWS}.get(schedule, ALIGNED)
    axes = re.search(r"tile\.grid \((.*?)\)", text)[1].count("%")
    cluster = {1: "[2]", 2: "[2,1]", 3: "[1,2,1]"}[axes]
    flags = SCHEDULES[schedule].replace("CLUSTER", cluster)
    # No older target has fp8.
    flags = flags.replace("sm_80", "sm_89") if kernel.stem.startswith("fp8") else flags
    words = ["check", kernel, *flags.split()]
    sizes, given = fitting_inputs(kernel, sizes, tool.folder)
    words += [*given, "--random", random_sizes(kernel, sizes)]
    # With room for so few blocks, each takes several tiles. Given them all, few rows get a split.
    words += ["--runs", "1", *([] if schedule == "few rows" else ["--sms", "2"])]
    if "#SPLIT" in text and "split" not in flags:
        words += ["-D", "SPLIT=2" if schedule in {"one stage", "two stages"} else "SPLIT=1"]
    for reason, kernels in REFUSALS.get(schedule, {}).items():
        if kernel.stem in kernels:
            assert reason in tool.error(*words)
            return
    said = tool.ok(*words)
    assert "matches the interpreter" in said and "no race and no deadlock" in said
