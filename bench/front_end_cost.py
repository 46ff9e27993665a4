"""What the Python front end adds: the time to emit each example, and to find a call's kernel.

    PYTHONPATH=build/python python3 bench/front_end_cost.py

It needs no GPU. The calls are of empty tensors on the host, so the kernel itself does nothing.
"""

import functools
import runpy
import time
import timeit
from collections.abc import Callable

import tilewright
import torch
from paths import ROOT

#: The dimensions that each example fixes.
FIXED = {"attention": "D", "rope": "D", "route": "NK", "softmax": "N"}
FIXED |= {"layer_norm": "N", "layer_norm_backward": "N", "cumsum": "N", "top_k": "NK"}


def least_microseconds(*functions: Callable[[], object]) -> list[float]:
    rounds = [[timeit.timeit(each, number=100) * 1e4 for each in functions] for _ in range(500)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    kernels: dict[str, tilewright.KernelFunction] = {}
    for path in sorted(ROOT.glob("examples/lang/*.py")):
        found = runpy.run_path(str(path)).items()
        kernels |= {name: k for name, k in found if isinstance(k, tilewright.KernelFunction)}
    for name, kernel in kernels.items():
        start = time.perf_counter()
        kernel.emit(T="bf16", **dict.fromkeys(FIXED.get(name, ""), 64))
        print(f"{name}: emitted in {(time.perf_counter() - start) * 1e3:.1f} ms")
    for name, shape in [("linear", (0, 0)), ("softmax", (0, 64)), ("attention", (0, 0, 64))]:
        kernel = kernels[name]
        args = [torch.empty(shape, dtype=torch.bfloat16) for _ in kernel.arguments]
        calls = (functools.partial(each, *args) for each in (kernel, kernel.specialize(*args)))
        ours, loaded = least_microseconds(*calls)
        print(f"{name}: a call takes {ours - loaded:.2f} µs more than the loaded kernel's")


if __name__ == "__main__":
    main()
