"""The time and memory to compile one variant of the GEMM, beside Triton's cold compile.

python3 bench/compile_time.py
"""

import os
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from paths import BUILD, ROOT

ROUNDS = 5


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


def main() -> None:
    seconds = compile_gemm("--emit", "ptx", environment={"TILEWRIGHT_PTXAS": ""})
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    print(f"source to PTX: {seconds:.3f} s, {megabytes:.0f} MB")
    print(f"source to cubin: {compile_gemm('--emit', 'ptx'):.3f} s")
    print(f"a whole module, on {os.cpu_count()} cores: {compile_gemm():.3f} s")
    with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
        times = compile_with_triton()
    print(f"Triton: {statistics.median(times):.3f} s, from {min(times):.3f} to {max(times):.3f}")


if __name__ == "__main__":
    main()
