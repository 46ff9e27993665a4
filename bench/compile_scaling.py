"""How the cost of compiling grows when the body of a kernel's grid is written many times over.

    python3 bench/compile_scaling.py [--copies 1,10] [--ptxas] [-D NAME=VALUE]... [K.mlir]...

It compiles one variant, and gives the least CPU time and the peak memory of a few runs.
"""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

from paths import BUILD, ROOT

ROUNDS = 3
LARGEST = [ROOT / "examples" / "attention.mlir", ROOT / "kernels" / "gemm_norm_act.mlir"]


def repeat_grid_body(source: str, copies: int) -> str:
    """Each copy has its own names. It ends in a store, so none is dead code."""
    grid = re.search(r"(?ms)^  tile\.grid .*?\{\n(.*?)^  \}\n", source)
    if not grid:
        raise SystemExit("the kernel needs a tile.grid, indented by two spaces")
    outer = set(re.findall(r"%\w+", source[source.index("tile.kernel") : grid.start(1)]))
    outer |= {f"%{name}" for name in re.findall(r"\b[A-Z]\w*", source)}

    def rename(copy: int) -> str:
        return re.sub(r"%\w+", lambda m: m[0] if m[0] in outer else f"{m[0]}_{copy}", grid[1])

    return source[: grid.start(1)] + "".join(map(rename, range(copies))) + source[grid.end(1) :]


def measure(command: list[str], environment: dict[str, str] | None) -> tuple[float, float]:
    """Seconds of CPU time, and megabytes."""
    process = subprocess.Popen(command, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(process.returncode)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", type=Path, default=LARGEST)
    parser.add_argument("--copies", default="1,10")
    parser.add_argument("--ptxas", action="store_true", help="also assemble the PTX")
    parser.add_argument("-D", action="append", default=[])
    options = parser.parse_args()
    environment = None if options.ptxas else {"TILEWRIGHT_PTXAS": ""}
    print("| Kernel | Copies | Lines of PTX | CPU time | Memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        source, ptx = Path(folder) / "k.mlir", Path(folder) / "k.ptx"
        command = [str(BUILD / "bin" / "tilewright"), "compile", str(source)]
        # The copies' stores must stay in order, which leaves no epilogue for a given chunk to cut.
        command += ["-Dschedule.chunk=0"]
        command += [*(f"-D{setting}" for setting in options.D), "--emit", "ptx", "-o", str(ptx)]
        for kernel in options.kernels:
            for copies in map(int, options.copies.split(",")):
                source.write_text(repeat_grid_body(kernel.read_text(), copies))
                runs = [measure(command, environment) for _ in range(ROUNDS)]
                seconds, megabytes = min(runs)
                lines = ptx.read_text().count("\n")
                print(
                    f"| {kernel.stem} | {copies} | {lines} | {seconds:.2f} s | {megabytes:.0f} MB |"
                )


if __name__ == "__main__":
    main()
