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
from paths import ROOT
from survey_kernels import Arguments, draw_sizes, make_arguments

# Every setting runs once at a shape. This many of the quickest are then timed properly.
FINALISTS = 40
TURN_US = 300

#: By the JSON of a choice.
Kernels = dict[str, tilewright.Kernel]


def compile_all(
    name: str, choices: Iterable[dict[str, str]], args: Arguments, **options: Any
) -> Kernels:
    """Those that do not fit, or that spill, are dropped."""
    file, _, kernel_name = name.partition(":")
    text = (ROOT / "kernels" / f"{file}.mlir").read_text()

    def compile_one(choice: dict[str, Any]) -> Kernels:
        try:
            kernel = tilewright.load(text, kernel_name, variants=1, **choice, **options)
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
        small = make_arguments(name, defines, draw_sizes(name, random.Random(0)))
        kernels = compile_all(name, listed, small, target=options.target, **defines)
        print(f"{name}: {len(kernels)} of {len(listed)} settings compile", flush=True)
        compiled.append((name, defines, kernels))
    draws = random.Random(options.seed)
    for name, defines, kernels in compiled * options.shapes:
        sizes = draw_sizes(name, draws)
        times = time_shape(kernels, partial(make_arguments, name, defines, sizes))
        line = {"card": torch.cuda.get_device_name(), "kernel": name, "defines": defines}
        record(options.timings, line | {"sizes": sizes}, times)


if __name__ == "__main__":
    main()
