"""What the examples share: their options, and checking and timing a result beside PyTorch's."""

import argparse
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor

Results = Tensor | tuple[Tensor, ...]


def options(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    default = "cuda" if torch.cuda.is_available() else "cpu"
    parser.add_argument("--device", choices=["cpu", "cuda"], default=default)
    parser.add_argument("--small", action="store_true", help="tiny sizes, as always on the CPU")
    parsed = parser.parse_args()
    parsed.shrink = 32 if parsed.small or parsed.device == "cpu" else 1
    torch.manual_seed(0)
    return parsed


def _microseconds(function: Callable[[], object], on_gpu: bool) -> float:
    calls = 10 if on_gpu else 1
    wait: Callable[[], None] = torch.cuda.synchronize if on_gpu else torch.cpu.synchronize
    wait()
    start = time.perf_counter()
    for _ in range(calls):
        function()
    wait()
    return (time.perf_counter() - start) / calls * 1e6


def _each(results: Results) -> list[Tensor]:
    return [x.detach().float() for x in ([results] if isinstance(results, Tensor) else results)]


def _error(results: Results, answer: Results) -> float:
    pairs = zip(_each(results), _each(answer), strict=True)
    return float(
        torch.stack([(got - wanted).norm() / wanted.norm() for got, wanted in pairs]).max()
    )


def report(
    name: str,
    ours: Callable[[], Results],
    theirs: Callable[[], Results],
    answer: Results,
    tolerance: float,
    prints: bool = True,
) -> None:
    """Exits if either is wrong. The two are timed in turns, so that they share the GPU's clocks."""
    errors = [_error(ours(), answer), _error(theirs(), answer)]
    if not all(error <= tolerance for error in errors):
        raise SystemExit(f"{name} is wrong: relative errors {errors}, for us and for PyTorch")
    on_gpu = _each(answer)[0].is_cuda
    rounds = [[_microseconds(f, on_gpu) for f in (ours, theirs)] for _ in range(7)]
    mine, other = (statistics.median(times) for times in zip(*rounds, strict=True))
    if prints:
        timing = f"{mine:.0f} µs, and PyTorch {other:.0f} µs ({other / mine:.2f}x)"
        print(f"{name}: error {errors[0]:.1e}; {timing}")
