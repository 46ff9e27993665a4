#!/usr/bin/env python3
"""Times the bf16 GEMM on half of the SMs, and shows that the other half is free meanwhile.

Two chains of half-budget GEMMs run one after the other, and then on two streams. If each leaves
the other its half, the two streams take half as long; if not, just as long.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from entrant import load
from jobs import JOBS
from run import check
from timing import input_sets, race
from torch import Tensor

SHAPE = (4096, 4096, 4096)
CHAIN = 4

Gemm = Callable[..., None]


def gemm(sms: int | None, a: Tensor, b: Tensor, d: Tensor) -> None:
    load("gemm", T="bf16")(a, b.T, d, 1.0, 0.0, sm_budget=sms)


def two_chains(kernel: Gemm, side: torch.cuda.Stream | None, *tensors: Tensor) -> None:
    """The second chain goes on `side`, or else after the first."""
    main = torch.cuda.current_stream()
    if side is not None:
        side.wait_stream(main)
    for chain, stream in enumerate([main, main if side is None else side]):
        with torch.cuda.stream(stream):
            for _ in range(CHAIN):
                kernel(*tensors[3 * chain : 3 * chain + 3])
    if side is not None:
        main.wait_stream(side)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path)
    options = parser.parse_args()
    job = JOBS["gemm"]
    sms = torch.cuda.get_device_properties(0).multi_processor_count
    half = partial(gemm, sms // 2)
    budgets: dict[str, Gemm] = {"all": partial(gemm, None), "half": half}
    for name, kernel in budgets.items():
        check(job, name, kernel, SHAPE)
    times = race(budgets, input_sets(lambda: job.make(*SHAPE)))

    pairs = input_sets(lambda: (*job.make(*SHAPE), *job.make(*SHAPE)))
    together = partial(two_chains, half, torch.cuda.Stream())
    together(*pairs[0])
    for a, b, d in (pairs[0][:3], pairs[0][3:]):
        (answer,) = job.answer(a, b, d)
        if not (d.double() - answer).norm() <= job.tolerance * answer.norm():
            raise SystemExit("a GEMM is wrong when it runs beside another")
    times |= race({"one stream": partial(two_chains, half, None), "two streams": together}, pairs)

    card = torch.cuda.get_device_name()
    print(card, "x".join(map(str, SHAPE)))
    print(
        f"{sms} SMs {times['all']:.1f} us, {sms // 2} SMs {times['half']:.1f} us: "
        f"{times['all'] / times['half']:.3f}x the speed"
    )
    print(
        f"two chains of {CHAIN} on {sms // 2} SMs each: one stream {times['one stream']:.1f} us, "
        f"two streams {times['two streams']:.1f} us: "
        f"{times['one stream'] / times['two streams']:.3f}x the speed"
    )
    if options.json:
        options.json.write_text(json.dumps({"card": card, "sms": sms, "us": times}, indent=1))


if __name__ == "__main__":
    main()
