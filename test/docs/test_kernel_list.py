"""A kernel cannot be added to kernels/ and left out of the places that list them."""

import re

import pytest
from locations import ROOT

LISTS = {
    "docs/kernels.md": r"^\| \[`(\w+)`\]",
    "test/Transforms/pipeline.mlir": r"^// REDEFINE: %\{kernel\} = (\w+)$",
}


@pytest.mark.parametrize("file", LISTS)
def test_every_kernel_is_listed(file):
    listed = re.findall(LISTS[file], (ROOT / file).read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(path.stem for path in ROOT.glob("kernels/*.mlir"))
