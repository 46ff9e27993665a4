"""Tile programs, compiled for NVIDIA GPUs.

    kernel = tilewright.load("linear.mlir", T="f16")
    y = kernel(x, w, bias)

`ops`, `nn` and `torch_op` need PyTorch, and are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from tilewright._background import finish_compiling
from tilewright._errors import ArgumentError, CompileError, CompileWarning, Error, RunError
from tilewright._kernel import Kernel, Plan, load
from tilewright._locations import KERNELS, PREFIX
from tilewright._native import VERSION
from tilewright._tuning import Trial

if TYPE_CHECKING:
    from tilewright import lang as lang
    from tilewright import nn as nn
    from tilewright import ops as ops
    from tilewright._torch_op import torch_op as torch_op
    from tilewright.lang._function import KernelFunction, kernel

__version__ = VERSION
__all__ = [
    "KERNELS",
    "PREFIX",
    "ArgumentError",
    "CompileError",
    "CompileWarning",
    "Error",
    "Kernel",
    "KernelFunction",
    "Plan",
    "RunError",
    "Trial",
    "finish_compiling",
    "kernel",
    "load",
]


def __getattr__(name: str) -> Any:
    if name == "torch_op":
        return importlib.import_module("tilewright._torch_op").torch_op
    if name in ("kernel", "KernelFunction"):
        return getattr(importlib.import_module("tilewright.lang._function"), name)
    if name in ("lang", "nn", "ops"):
        return importlib.import_module(f"tilewright.{name}")
    raise AttributeError(f"module 'tilewright' has no attribute '{name}'")
