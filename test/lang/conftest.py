import importlib.util
import itertools
import textwrap

import numpy as np
import pytest

PRELUDE = "from tilewright import kernel; from tilewright.lang import *; D, H = dims('D H')\n"
_modules = itertools.count()


@pytest.fixture
def define(tmp_path):
    """Saves a module, whose first line imports the language, and imports it."""

    def define(text, name=None):
        path = tmp_path / f"{name or f'user{next(_modules)}'}.py"
        path.write_text(PRELUDE + textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return define


@pytest.fixture
def run(device):
    """Calls a kernel on NumPy arrays, on either device. Those that it writes are updated."""

    def run(kernel, *args, **named):
        if device == "cpu":
            return kernel(*args, **named)
        import torch

        moved = [torch.tensor(a).cuda() if isinstance(a, np.ndarray) else a for a in args]
        results = kernel(*moved, **named)
        for array, tensor in zip(args, moved, strict=True):
            if isinstance(array, np.ndarray):
                array[...] = tensor.cpu().numpy()
        if isinstance(results, tuple):
            return tuple(each.cpu().numpy() for each in results)
        return None if results is None else results.cpu().numpy()

    return run


@pytest.fixture
def normal():
    random = np.random.default_rng(0)
    return lambda *shape, dtype="f4": random.normal(size=shape).astype(dtype)
