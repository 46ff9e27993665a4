"""A kernel cannot be added to kernels/ and left out of the places that list them."""

import re

import pytest
from locations import ATTENTION_FILES, ROOT

LISTS = {
    "docs/kernels.md": r"^\| \[`(\w+)`\]",
    "test/Transforms/pipeline.mlir": r"^// REDEFINE: %\{kernel\} = (\w+)$",
}


@pytest.mark.parametrize("file", LISTS)
def test_every_kernel_is_listed(file):
    listed = re.findall(LISTS[file], (ROOT / file).read_text(), re.MULTILINE)
    paths = set(ROOT.glob("kernels/*.mlir")) - (ATTENTION_FILES if "test" in file else set())
    assert sorted(listed) == sorted(path.stem for path in paths)
