"""Times many settings of some kernels at many shapes, for fit-rates to fit the cost model to.

    python3 bench/survey.py settings.jsonl timings.jsonl [--shapes N] [--seed N] [--target NAME]

fit-rates lists the settings. Each kernel and shape adds one line to the timings, so a survey that
is cut short keeps what it has timed.
"""

import argparse
import itertools
import json
import random
import statistics
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import tilewright

MOST_PRODUCTS = 1 << 38
# Every setting runs once at a shape. This many of the quickest are then timed properly.
FINALISTS = 40
TURN_US = 300

Sizes = dict[str, int]
Arguments = tuple[Any, ...]
#: By the JSON of a choice.
Kernels = dict[str, tilewright.Kernel]


def draw_shape(draws: random.Random) -> Sizes:
    """A layer of a model. Unlike the benchmark's, these mostly leave a ragged last wave."""
    while True:
        m = int(2 ** draws.uniform(*draws.choice([(0, 13), (7, 13.3)])))
        # With finer sizes, tables of scales have other layouts, and each setting compiles again.
        n, k = (512 * int(2 ** draws.uniform(1.5, 6)) for _ in "nk")
        if m * n * k <= MOST_PRODUCTS:
            return {"L": 1, "M": m, "N": n, "K": k}


def make_arguments(kernel: str, defines: dict[str, str], sizes: Sizes) -> Arguments:
    import torch
    from jobs import BF16, F32, FP8, I8, rand

    m, n, k = (sizes[name] for name in "MNK")
    y = torch.empty(m, n, dtype=BF16, device="cuda")
    packed = torch.int16 if "REPACKED" in defines else torch.uint8
    makers: dict[str, Callable[[], Arguments]] = {
        "gemm": lambda: (rand(BF16, m, k), rand(BF16, n, k).T, y, 1.0, 0.0),
        "int_scaled_matmul": lambda: (rand(I8, m, k), rand(I8, n, k).T, rand(BF16, m), y),
        "gemm_norm_act": lambda: (
            *(rand(BF16, 1, m, k), rand(BF16, 1, n, k).mT, rand(F32, 1, m)),
            rand(BF16, 1, m, n // 2),
        ),
        "gemm_sq_reduce": lambda: (
            *(rand(BF16, 1, m, k), rand(BF16, 1, n, k), rand(BF16, 1, m, n), rand(BF16, 1, n)),
            *(y[None], rand(F32, 1, m, n // 16)[..., : n // 64]),
        ),
        "fp8_block_scaled_matmul": lambda: (
            *(rand(FP8, m, k), rand(FP8, n, k), rand(F32, k // 128, m + -m % 4)[:, :m]),
            *(rand(F32, n // 128, k)[:, : k // 128], y),
        ),
        "w8a16_linear": lambda: (rand(BF16, m, k), rand(I8, n, k), rand(BF16, n), y),
        "w4a16_linear": lambda: (
            *(rand(BF16, m, k), rand(I8, n, k // 2).view(packed)),
            *(rand(BF16, k // 128, n), y),
        ),
        "quantize_transpose": lambda: (
            *(rand(torch.float16, k, n), rand(I8, n, k)),
            rand(torch.float16, n),
        ),
    }
    return makers[kernel]()


def compile_all(
    name: str, choices: Iterable[dict[str, str]], args: Arguments, **options: Any
) -> Kernels:
    """Those that do not fit, or that spill, are dropped."""
    text = (tilewright.KERNELS / f"{name}.mlir").read_text()

    def compile_one(choice: dict[str, Any]) -> Kernels:
        try:
            kernel = tilewright.load(text, variants=1, **choice, **options)
            kernel(*args)
        except (tilewright.CompileError, tilewright.CompileWarning):
            return {}
        return {json.dumps(choice): kernel}

    with warnings.catch_warnings(), ThreadPoolExecutor() as pool:
        warnings.simplefilter("error", tilewright.CompileWarning)
        return dict(item for one in pool.map(compile_one, choices) for item in one.items())


def time_in_turn(
    kernels: Kernels, sets: list[Arguments], counts: dict[str, int]
) -> dict[str, float]:
    """Microseconds for a launch. To capture a graph of each would take far longer."""
    import torch

    marks = [torch.cuda.Event(enable_timing=True) for _ in range(len(counts) + 1)]
    inputs = itertools.cycle(sets)
    # The host has to stay ahead of the GPU, or its own pace is what would be timed.
    torch.cuda._sleep(20_000 * sum(count + 1 for count in counts.values()))
    marks[0].record()
    for mark, (name, count) in zip(marks[1:], counts.items(), strict=True):
        for _ in range(count):
            kernels[name](*next(inputs))
        mark.record()
    torch.cuda.synchronize()
    return {
        name: 1e3 * start.elapsed_time(end) / counts[name]
        for name, (start, end) in zip(counts, itertools.pairwise(marks), strict=True)
    }


def time_shape(kernels: Kernels, make: Callable[[], Arguments]) -> dict[str, float]:
    """Microseconds for each finalist."""
    import timing

    sets = timing.input_sets(make)
    once = time_in_turn(kernels, sets, dict.fromkeys(kernels, 1))
    finalists = sorted(once, key=once.__getitem__)[:FINALISTS]
    rounds = []
    for _ in range(3):
        random.shuffle(finalists)
        counts = {name: max(2, int(TURN_US / once[name])) for name in finalists}
        rounds.append(time_in_turn(kernels, sets, counts))
    return {name: statistics.median(each[name] for each in rounds) for name in finalists}


def record(path: Path, line: dict[str, Any], times: dict[str, float]) -> None:
    trials = [
        {"choice": json.loads(name), "microseconds": round(time, 2)} for name, time in times.items()
    ]
    with path.open("a") as file:
        print(json.dumps(line | {"trials": trials}), file=file)


def main() -> None:
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", type=Path)
    parser.add_argument("timings", type=Path)
    parser.add_argument("--shapes", type=int, default=30, help="for each kernel")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--target")
    options = parser.parse_args()
    choices: dict[str, list[dict[str, str]]] = {}
    for line in map(json.loads, options.settings.read_text().splitlines()):
        choices.setdefault(json.dumps([line["kernel"], line["defines"]]), []).append(line["choice"])

    compiled = []
    for key, listed in choices.items():
        name, defines = json.loads(key)
        small = make_arguments(name, defines, dict.fromkeys("MNK", 2048))
        kernels = compile_all(name, listed, small, target=options.target, **defines)
        print(f"{name}: {len(kernels)} of {len(listed)} settings compile", flush=True)
        compiled.append((name, defines, kernels))
    draws = random.Random(options.seed)
    for name, defines, kernels in compiled * options.shapes:
        sizes = draw_shape(draws)
        times = time_shape(kernels, partial(make_arguments, name, defines, sizes))
        if name == "quantize_transpose":
            sizes["M"] = sizes["K"]
        line = {"card": torch.cuda.get_device_name(), "kernel": name, "defines": defines}
        record(options.timings, line | {"sizes": sizes}, times)


if __name__ == "__main__":
    main()
