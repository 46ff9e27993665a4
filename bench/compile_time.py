"""The time and memory to compile one variant of the GEMM, beside Triton's cold compile.

PYTHONPATH=build/python python3 bench/compile_time.py [--calls]

It also times calls from Python with an empty cache; with --calls, only those.
"""

import argparse
import itertools
import multiprocessing
import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from paths import BUILD, ROOT

ROUNDS = 5
#: Each comes first in one process, and later in the others.
ROWS = 4096, 300, 16


def compile_gemm(*flags: str, environment: dict[str, str] | None = None) -> float:
    tool, source = BUILD / "bin" / "tilewright", ROOT / "kernels" / "gemm.mlir"
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            start = time.perf_counter()
            command = [str(tool), "compile", str(source), *flags, "-o", str(Path(folder) / "out")]
            subprocess.run(command, env=environment, check=True)
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def compile_with_triton() -> list[float]:
    """Each of the peer's tiles, after a first that pays for starting Triton."""
    import torch
    import triton_peers
    from triton.runtime.errors import OutOfResources

    a, b, c = (torch.zeros(512, 512, device="cuda", dtype=torch.bfloat16) for _ in range(3))
    times = []
    for tile in triton_peers.TILES:
        start = time.perf_counter()
        try:
            triton_peers.gemm(tile, "plain", a, b, c)
        except OutOfResources:
            continue
        times.append(time.perf_counter() - start)
    return times[1:]


def time_calls(rows: tuple[int, ...]) -> list[float]:
    """In a new process that has started CUDA. The first call's time includes `load`."""
    import tilewright
    import torch

    a, w, c = (torch.zeros(4096, 4096, device="cuda", dtype=torch.bfloat16) for _ in range(3))
    torch.cuda.synchronize()
    marks = [time.perf_counter()]
    gemm = tilewright.load(tilewright.KERNELS / "gemm.mlir", tuning="")
    for m in rows:
        gemm(a[:m], w.T, c[:m], 1.0, 0.0)
        marks.append(time.perf_counter())
    tilewright.finish_compiling()
    marks.append(time.perf_counter())
    return [end - start for start, end in itertools.pairwise(marks)]


def report_calls() -> None:
    for i in range(len(ROWS)):
        rows = ROWS[i:] + ROWS[:i]
        with (
            tempfile.TemporaryDirectory() as os.environ["TILEWRIGHT_CACHE_DIR"],
            multiprocessing.get_context("spawn").Pool(1) as process,
        ):
            first, *later, rest = process.apply(time_calls, [rows])
        print(
            f"first call, with {rows[0]} rows: {first:.3f} s; the longest later one: "
            f"{max(later):.3f} s; the other variants are done {rest:.1f} s after"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", action="store_true", help="time only the calls from Python")
    if parser.parse_args().calls:
        return report_calls()
    seconds = compile_gemm("--emit", "ptx", environment={"TILEWRIGHT_PTXAS": ""})
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    print(f"source to PTX: {seconds:.3f} s, {megabytes:.0f} MB")
    print(f"source to cubin: {compile_gemm('--emit', 'ptx'):.3f} s")
    print(f"a whole module, on {os.cpu_count()} cores: {compile_gemm():.3f} s")
    report_calls()
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
        times = compile_with_triton()
    print(f"Triton: {statistics.median(times):.3f} s, from {min(times):.3f} to {max(times):.3f}")


if __name__ == "__main__":
    main()
