"""docs/ops.md says what the TableGen files say."""

import os
import runpy

import pytest
from locations import ROOT


def test_page_is_current(capsys):
    script = runpy.run_path(str(ROOT / "scripts" / "op_reference.py"))
    if not (script["llvm_prefix"]() / "bin" / "llvm-tblgen").exists() and not os.environ.get("CI"):
        pytest.skip("llvm-tblgen is not installed")
    script["main"]()
    assert (ROOT / "docs" / "ops.md").read_text() == capsys.readouterr().out, (
        "run: python scripts/op_reference.py > docs/ops.md"
    )
