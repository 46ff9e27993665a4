#!/usr/bin/env python3
"""Races a linalg matmul with bias and GELU against examples/bias_gelu.mlir, its twin in tile.

Each takes the variant that the cost model chooses. Fails if linalg's is over 3% slower.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tilewright
import torch
from paths import BUILD, ROOT
from timing import input_sets, race
from torch import Tensor

SHAPES = ["4096x4096x4096", "8192x3072x768"]
MOST_RATIO = 1.03


def load_kernels() -> dict[str, tilewright.Kernel]:
    with tempfile.TemporaryDirectory() as folder:
        source = ROOT / "examples" / "linalg" / "bias_gelu.mlir"
        convert = f"--convert-linalg-to-tile=kernel-dir={folder}"
        command = [str(BUILD / "bin" / "tilewright-opt"), str(source), convert]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        converted = (Path(folder) / "bias_gelu.mlir").read_text()
    return {
        "tile": tilewright.load(ROOT / "examples" / "bias_gelu.mlir"),
        "linalg": tilewright.load(converted, layout={"b": "column_major"}),
    }


def make(m: int, n: int, k: int) -> tuple[Tensor, ...]:
    normal = partial(torch.randn, dtype=torch.bfloat16, device="cuda")
    return normal(m, k), (normal(n, k) / k**0.5).T, normal(n), normal(m, n)


def check(name: str, kernel: Callable[..., object], tensors: tuple[Tensor, ...]) -> None:
    a, b, bias, c = tensors
    kernel(a, b, bias, c.zero_())
    answer = torch.nn.functional.gelu(a.float() @ b.float() + bias)
    if not (c - answer).norm() <= 2**-8 * answer.norm():
        raise SystemExit(f"the {name} kernel is wrong")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES, metavar="MxNxK")
    shapes = parser.parse_args().shapes
    kernels = load_kernels()
    print(torch.cuda.get_device_name())
    ratios = []
    for shape in shapes:
        sets = input_sets(partial(make, *map(int, shape.split("x"))))
        for name, kernel in kernels.items():
            check(name, kernel, sets[0])
        times = race({**kernels}, sets)
        ratios.append(times["linalg"] / times["tile"])
        print(
            f"{shape}: tile {times['tile']:.1f} us, linalg {times['linalg']:.1f} us: "
            f"{ratios[-1]:.3f}x the time"
        )
    if max(ratios) > MOST_RATIO:
        raise SystemExit(f"linalg takes over {MOST_RATIO}x the time")


if __name__ == "__main__":
    main()
