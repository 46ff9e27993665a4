"""Runs each with_fake_*.py in a process whose libcuda.so.1 is the fake.

The loader reads LD_LIBRARY_PATH once, and other tests in this process may need the real driver.
"""

import subprocess
import sys
from pathlib import Path

import fake
import pytest


@pytest.mark.parametrize(
    "suite", sorted(Path(__file__).parent.glob("with_fake_*.py")), ids=lambda path: path.stem
)
def test_suite(suite):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", suite]
    result = subprocess.run(command, env=fake.ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
