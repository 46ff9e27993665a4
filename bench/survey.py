"""Times many settings of `gemm` at many shapes, for fit-rates to fit the cost model to.

    python3 bench/survey.py settings.jsonl timings.jsonl [--shapes N] [--seed N] [--target NAME]

fit-rates lists the settings. Each shape adds one line to the timings, so a survey that is cut short
keeps what it has timed.
"""

import argparse
import json
import random
import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tilewright

GEMM = Path(__file__).resolve().parent.parent / "kernels" / "gemm.mlir"
MOST_PRODUCTS = 1 << 37
# Every setting runs once at a shape. This many of the quickest are then timed properly.
FINALISTS = 64
REPLAY_US = 400

Sizes = dict[str, int]
Kernels = dict[str, tilewright.Kernel]


def draw_shape(draws: random.Random) -> Sizes:
    """A layer of a model. Unlike the benchmark's, these mostly leave a ragged last wave."""
    while True:
        m = int(2 ** draws.uniform(2, 13))
        n, k = (unit * int(2 ** draws.uniform(10, 15) / unit) for unit in (128, 64))
        if m * n * k <= MOST_PRODUCTS:
            return {"M": m, "N": n, "K": k}


def compile_all(settings: Iterable[str], args: tuple[Any, ...], **options: Any) -> Kernels:
    """Each setting is a line of JSON. Those that do not fit, or that spill, are dropped."""
    text = GEMM.read_text()

    def compile_one(setting: str) -> Kernels:
        try:
            kernel = tilewright.load(text, variants=1, **json.loads(setting), **options)
            kernel(*args)
        except (tilewright.CompileError, tilewright.CompileWarning):
            return {}
        return {setting: kernel}

    with warnings.catch_warnings(), ThreadPoolExecutor() as pool:
        warnings.simplefilter("error", tilewright.CompileWarning)
        return dict(item for one in pool.map(compile_one, settings) for item in one.items())


def make_arguments(sizes: Sizes) -> tuple[Any, ...]:
    import torch

    a, b, c = (
        torch.randn(sizes[rows], sizes[columns], dtype=torch.bfloat16, device="cuda")
        for rows, columns in ("MK", "NK", "MN")
    )
    return a, b.T, c, 1.0, 0.0


def time_shape(kernels: Kernels, sizes: Sizes) -> dict[str, float]:
    """Microseconds for each finalist, and for cuBLAS."""
    import timing
    import torch

    sets = timing.input_sets(lambda: make_arguments(sizes))
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(len(kernels) + 1)]
    # The host has to stay ahead of the GPU, or its own pace is what would be timed.
    torch.cuda._sleep(40_000 * len(kernels))
    marks[0].record()
    for i, kernel in enumerate(kernels.values()):
        kernel(*sets[i % len(sets)])
        marks[i + 1].record()
    torch.cuda.synchronize()
    once = {name: marks[i].elapsed_time(marks[i + 1]) for i, name in enumerate(kernels)}
    rivals: dict[str, Any] = {"cuBLAS": lambda a, b, c, *_: torch.mm(a, b, out=c)}
    rivals |= {name: kernels[name] for name in sorted(once, key=once.__getitem__)[:FINALISTS]}
    timing.REPLAY_US = REPLAY_US
    return timing.race(rivals, sets, rounds=3)


def record(path: Path, sizes: Sizes, times: dict[str, float]) -> None:
    trials = [
        {"choice": json.loads(name), "microseconds": round(time, 2)}
        for name, time in times.items()
        if name != "cuBLAS"
    ]
    line = {"sizes": sizes, "cuBLAS": round(times["cuBLAS"], 2), "trials": trials}
    with path.open("a") as file:
        print(json.dumps(line), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", type=Path)
    parser.add_argument("timings", type=Path)
    parser.add_argument("--shapes", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--target")
    options = parser.parse_args()
    draws = random.Random(options.seed)
    small = make_arguments(dict.fromkeys("MNK", 256))
    kernels = compile_all(options.settings.read_text().splitlines(), small, target=options.target)
    for _ in range(options.shapes):
        sizes = draw_shape(draws)
        times = time_shape(kernels, sizes)
        record(options.timings, sizes, times)
        print(sizes, min(times, key=times.__getitem__), flush=True)


if __name__ == "__main__":
    main()
