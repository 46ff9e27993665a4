"""Compiles a shipped kernel or example on first use, and launches it on PyTorch's current stream.

The first use must come before a graph is captured, as it does in timing.py.
"""

import functools
import subprocess
import tempfile
from pathlib import Path

import torch
from tilewright_ctypes import ROOT, Argument, Kernel, Module, build_dir


def _source(name: str) -> Path:
    for folder in ("kernels", "examples"):
        if (path := ROOT / folder / f"{name}.mlir").exists():
            return path
    raise FileNotFoundError(f"{name}.mlir is in neither kernels/ nor examples/")


@functools.cache
def _kernel(name: str, settings: tuple[str, ...], device: int) -> Kernel:
    compiler, source = build_dir() / "bin" / "tilewright", _source(name)
    flags = [word for setting in settings for word in ("-D", setting)]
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
    kernel = _kernel(name, settings, torch.cuda.current_device())
    size = kernel.plan(*args, sm_budget=sm_budget).workspace_bytes
    kernel.launch(
        *args,
        stream=torch.cuda.current_stream().cuda_stream,
        sm_budget=sm_budget,
        workspace=_workspace(kernel, size, lane) if size else None,
    )
