"""Times many settings of `gemm` at many shapes, for fit-rates to fit the cost model to.

    python3 bench/survey.py timings.jsonl [--shapes N] [--seed N] [--candidates N] [--target NAME]

Each shape adds one line to the file, so a survey that is cut short keeps what it has timed.
"""

import argparse
import json
import random
from pathlib import Path
from typing import Any

import tilewright

GEMM = Path(__file__).resolve().parent.parent / "kernels" / "gemm.mlir"


def draw_shape(draws: random.Random) -> dict[str, int]:
    """A layer of a model. Unlike the benchmark's, these mostly leave a ragged last wave."""
    n, k = (64 * int(2 ** draws.uniform(4, 9)) for _ in "nk")
    return {"M": int(2 ** draws.uniform(2, 13)), "N": n, "K": k}


def time_settings(kernel: tilewright.Kernel, args: list[Any], count: int) -> list[dict[str, Any]]:
    """Leaves out the trials that change something that the model does not price."""
    return [
        {
            "choice": {name: json.dumps(value) for name, value in trial.choice.items()},
            "microseconds": trial.microseconds,
        }
        for trial in kernel.tune(*args, candidates=count, repeats=3, progress=None)
        if trial.estimate and not trial.fault
    ]


def main() -> None:
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timings", type=Path)
    parser.add_argument("--shapes", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--candidates", type=int, default=48)
    parser.add_argument("--target")
    options = parser.parse_args()
    draws = random.Random(options.seed)
    # Given text, `load` has no file of results to save to.
    kernel = tilewright.load(GEMM.read_text(), target=options.target)
    for _ in range(options.shapes):
        sizes = draw_shape(draws)
        a, b, c = (
            torch.randn(sizes[rows], sizes[columns], dtype=torch.bfloat16, device="cuda")
            for rows, columns in ("MK", "NK", "MN")
        )
        trials = time_settings(kernel, [a, b.T, c, 1.0, 0.0], options.candidates)
        line = {"device": torch.cuda.get_device_name(), "sizes": sizes, "trials": trials}
        with options.timings.open("a") as file:
            print(json.dumps(line), file=file)
        print(sizes, trials[0], flush=True)


if __name__ == "__main__":
    main()
