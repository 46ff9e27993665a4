import os
import sys
import textwrap
from collections.abc import Iterator

import pytest
from locations import FAKE_DRIVER, ROOT
from tool import run_program


@pytest.fixture
def python(tmp_path):
    """Runs a script in a new interpreter, and returns what it printed."""

    def python(script, **environment):
        command = sys.executable, "-c", textwrap.dedent(script)
        return run_program(*command, cwd=tmp_path, **environment).stdout

    return python


@pytest.fixture
def on_fake_gpu(python, tmp_path):
    """The same on the fake driver, with `fake_tensors` imported and a cache in `tmp_path`."""

    def on_fake_gpu(script, **environment):
        settings = {
            "LD_LIBRARY_PATH": FAKE_DRIVER,
            "TILEWRIGHT_CACHE_DIR": tmp_path / "cache",
            "PYTHONPATH": os.pathsep.join(
                [os.environ["PYTHONPATH"], str(ROOT / "test" / "python"), str(ROOT / "test")]
            ),
        }
        script = "from fake_tensors import *\n" + textwrap.dedent(script)
        return python(script, **settings | environment)

    return on_fake_gpu


@pytest.fixture
def torch(device):
    import torch

    torch.manual_seed(0)
    return torch


@pytest.fixture
def no_grad() -> Iterator[None]:
    import torch

    with torch.no_grad():
        yield


@pytest.fixture
def randn(torch, device):
    """Normal values; in int8, uniform ones."""

    def randn(*shape, dtype=torch.float32):
        if dtype == torch.int8:
            return torch.randint(-128, 128, shape, dtype=dtype, device=device)
        return torch.randn(shape, device=device).to(dtype)

    return randn
