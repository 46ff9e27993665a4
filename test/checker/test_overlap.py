"""Loops in which more overlap would not fit, or would not be right. Each compiles, and quietly."""

from pathlib import Path

import pytest

SIZES = {
    "converted_operand": "M=130,N=130",
    "no_room_for_two_slots": "M=130,N=130",
    "product_dead_at_the_dot": "M=130,N=130,K=130",
    "sum_read_between_dots": "M=130,K=130",
    "written_scales": "M=512",
}


@pytest.mark.parametrize("name", SIZES)
def test_overlap_gives_way(tool, name):
    kernel = Path(__file__).with_name("overlap") / f"{name}.mlir"
    said = tool.ok("check", kernel, "--random", SIZES[name], "--explain")
    assert "no race and no deadlock" in said and "ptxas:" not in said
