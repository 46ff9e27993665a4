"""Tilewright's kernels, named and called as in jobs.py.

    python3 bench/run.py --entrant bench/entrant.py gemm int_scaled_matmul

The jobs hold b as [N, K] and the kernels take [K, N], so each passes the transposed view.
"""

import functools
import subprocess
import tempfile
from pathlib import Path

import torch
from tilewright_ctypes import ROOT, Argument, Kernel, Module, build_dir


@functools.cache
def _kernel(name: str, settings: tuple[str, ...], device: int) -> Kernel:
    """Compiles on first use, which run.py makes before it captures a graph."""
    compiler, source = build_dir() / "bin" / "tilewright", ROOT / "kernels" / f"{name}.mlir"
    flags = [word for setting in settings for word in ("-D", setting)]
    with tempfile.TemporaryDirectory() as folder:
        module = Path(folder) / f"{name}.twm"
        subprocess.run([str(compiler), "compile", str(source), *flags, "-o", module], check=True)
        return Module.open(module).load(device)


def _launch(name: str, settings: tuple[str, ...], *args: Argument) -> None:
    kernel = _kernel(name, settings, torch.cuda.current_device())
    kernel.launch(*args, stream=torch.cuda.current_stream().cuda_stream)


def gemm(a: torch.Tensor, b: torch.Tensor, d: torch.Tensor) -> None:
    _launch("gemm", ("T=bf16",), a, b.T, d, 1.0, 0.0)


def gemm_alpha_beta(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> None:
    _launch("gemm", ("T=bf16",), a, b.T, c, 0.5, 0.5)


def int_matmul(a: torch.Tensor, b: torch.Tensor, d: torch.Tensor) -> None:
    _launch("int_matmul", (), a, b.T, d)


def int_scaled_matmul(a: torch.Tensor, b: torch.Tensor, s: torch.Tensor, d: torch.Tensor) -> None:
    _launch("int_scaled_matmul", ("T=bf16",), a, b.T, s, d)
