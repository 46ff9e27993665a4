"""Compiles a shipped kernel or example on first use, and launches it on PyTorch's current stream.

The first use must come before a graph is captured, as it does in timing.py.
"""

import functools
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from tilewright_ctypes import ROOT, Argument, Kernel, Module, build_dir


def _source(name: str) -> Path:
    for folder in ("kernels", "examples"):
        if (path := ROOT / folder / f"{name}.mlir").exists():
            return path
    raise FileNotFoundError(f"{name}.mlir is in neither kernels/ nor examples/")


#: What tuning chose, and how many seconds it took, for each kernel and sizes.
TUNINGS: dict[object, tuple[tuple[str, ...], float]] = {}
_tunes = False


def tuned(job: Callable[..., None]) -> Callable[..., None]:
    """The same job, with each kernel tuned for its sizes. That needs the Python package."""

    def run(*args: Argument) -> None:
        global _tunes
        _tunes = True
        try:
            job(*args)
        finally:
            _tunes = False

    return run


def _tune(name: str, settings: tuple[str, ...], args: tuple[Argument, ...]) -> tuple[str, ...]:
    import tilewright

    key = name, settings, tuple(arg.shape for arg in args if isinstance(arg, torch.Tensor))
    if key not in TUNINGS:
        start = time.perf_counter()
        # Given text, `load` has no file of results to save to.
        parameters: dict[str, Any] = dict(setting.split("=") for setting in settings)
        kernel = tilewright.load(_source(name).read_text(), **parameters)
        best = kernel.tune(*args, progress=None)[0]
        choice = tuple(f"{key}={json.dumps(value)}" for key, value in best.choice.items())
        TUNINGS[key] = choice, time.perf_counter() - start
        print(f"  tuned {name} in {TUNINGS[key][1]:.1f} s: {best}")
    return TUNINGS[key][0]


@functools.cache
def _kernel(name: str, settings: tuple[str, ...], is_tuned: bool, device: int) -> Kernel:
    compiler, source = build_dir() / "bin" / "tilewright", _source(name)
    flags = [word for setting in settings for word in ("-D", setting)]
    flags += ["--variants", "1"] if is_tuned else []
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder) / f"{name}.twm"
        subprocess.run([str(compiler), "compile", str(source), *flags, "-o", module], check=True)
        return Module.open(module).load(device)


@functools.cache
def _workspace(kernel: Kernel, size: int, lane: int) -> torch.Tensor:
    return torch.zeros(size, dtype=torch.uint8, device="cuda")


def launch(
    name: str, settings: tuple[str, ...], *args: Argument, sm_budget: int = 0, lane: int = 0
) -> None:
    """Launches that may overlap need different lanes, since each lane has one workspace."""
    if _tunes:
        settings += _tune(name, settings, args)
    kernel = _kernel(name, settings, _tunes, torch.cuda.current_device())
    size = kernel.plan(*args, sm_budget=sm_budget).workspace_bytes
    kernel.launch(
        *args,
        stream=torch.cuda.current_stream().cuda_stream,
        sm_budget=sm_budget,
        workspace=_workspace(kernel, size, lane) if size else None,
    )
