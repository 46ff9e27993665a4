"""Runs kernels/gemm.mlir with `tilewright run`, and checks the result against NumPy.

The kernel runs on the GPU if there is one, and otherwise in the interpreter.
"""

import argparse
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
TILEWRIGHT = Path(os.environ.get("TILEWRIGHT_BUILD") or ROOT / "build") / "bin" / "tilewright"

# No size is a multiple of the kernel's tiles.
M, N, K = 300, 520, 200
ALPHA, BETA = 0.5, 2.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the inputs and the result go")
    folder: Path = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    # f16, because .npy files cannot hold bf16. The transpose leaves b contiguous along K.
    rng = np.random.default_rng(0)
    a = rng.standard_normal((M, K)).astype(np.float16)
    b = rng.standard_normal((N, K)).astype(np.float16).T
    c = rng.standard_normal((M, N)).astype(np.float16)
    command = [str(TILEWRIGHT), "run", str(ROOT / "kernels" / "gemm.mlir"), "-D", "T=f16"]
    for name, array in {"a": a, "b": b, "c": c}.items():
        np.save(folder / f"{name}.npy", array)
        command.append(f"{name}={folder / name}.npy")
    command += [f"alpha={ALPHA}", f"beta={BETA}", "--out", str(folder / "out")]

    print(shlex.join(command), flush=True)
    if status := subprocess.run(command).returncode:
        raise SystemExit(f"tilewright run failed with status {status}")

    got = np.load(folder / "out" / "c.npy")
    want = ALPHA * (a.astype(np.float64) @ b.astype(np.float64)) + BETA * c.astype(np.float64)
    # Rounding once to f16 costs 2^-11 of each value; summing in f32 costs far less.
    wrong = np.count_nonzero(~np.isclose(got, want, rtol=2**-10, atol=1e-3))
    if wrong:
        raise SystemExit(f"{wrong} of {want.size} elements differ from NumPy's")
    print(f"The {M}x{N}x{K} GEMM agrees with NumPy; largest error {abs(got - want).max():.2g}.")


if __name__ == "__main__":
    main()
