"""Runs `tilewright` in a scratch folder, as a user would."""

import os
import re
import resource
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from locations import ON_FAKE_DRIVER, ROOT, TILEWRIGHT

GEMM = ROOT / "kernels" / "gemm.mlir"
INT_MATMUL = ROOT / "kernels" / "int_matmul.mlir"

COPY = """\
!T = f32
!X = !tile.of<!T, 4, 8>
tile.kernel @copy(%x: !T[M, N], out %y: !T[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (4, 8) {
    %t = tile.load %x[%m, %n] : !X
    tile.store %y[%m, %n], %t : !X
  }
}
"""

ACCUMULATE = """\
!X = tensor<8xi32>
tile.kernel @accumulate(%x: i32[N], %by: i32) {
  tile.grid (%n) to (%N) step (8) {
    %t = tile.load %x[%n] : !X
    %b = tile.broadcast %by : i32 to !X
    %sum = arith.addi %t, %b : !X
    tile.store %x[%n], %sum : !X
  }
}
"""


def random_sizes(kernel, sizes):
    """The value of --random that gives each of a kernel's dimensions its entry in `sizes`."""
    signature = re.search(r"tile\.kernel .*?\{", kernel.read_text(), re.DOTALL)[0]
    names = sorted(set(re.findall(r"(?<![!#])\b[A-Z]\b", signature)))
    return ",".join(f"{name}={sizes[name]}" for name in names)


def cap_resources():
    """For `preexec_fn`. A command that would hang or fill the memory is killed instead."""
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    # Each thread's stack counts as memory.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:8])


def run_program(
    *words: object,
    succeeds: bool = True,
    cwd: Path | None = None,
    timeout: int = 300,
    **environment: object,
) -> subprocess.CompletedProcess[str]:
    """A crash is a failure even where an error is expected."""
    command = [str(word) for word in words]
    env = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, text=True, timeout=timeout
    )
    ended_well = done.returncode == 0 if succeeds else done.returncode > 0
    said = done.stdout + done.stderr
    assert ended_well, f"{' '.join(command)}\nexited with {done.returncode}:\n{said}"
    return done


def call(*words: object, **options: Any) -> str:
    """All that `run_program` printed, on either stream."""
    done = run_program(*words, **options)
    return done.stdout + done.stderr


class Tool:
    def __init__(self, folder):
        self.folder = folder
        self.environment = dict(os.environ)

    def use_fake_driver(self) -> None:
        self.environment |= ON_FAKE_DRIVER

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def save(self, **arrays):
        """Saves each array, and gives the arguments that name the files."""
        for name, array in arrays.items():
            np.save(self.folder / f"{name}.npy", array)
        return [f"{name}={name}.npy" for name in arrays]

    def result(self, name):
        return np.load(self.folder / "out" / f"{name}.npy")

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def start(self, *words, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.run(
            [TILEWRIGHT, *words],
            cwd=self.folder,
            env=self.environment,
            encoding="utf-8",
            errors="replace",
            timeout=120,
            check=False,
            **options,
        )

    def ok(self, *words):
        done = self.start(*words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def error(self, *words, **options):
        """The message of a command that must fail, with no crash and no file changed."""
        before = self.files()
        done = self.start(*words, **options)
        assert done.returncode == 1, done.stderr
        assert self.files() == before
        return done.stderr

    def run(self, *words):
        return self.ok("run", *words, "--device", "cpu", "--out", "out")

    def run_error(self, *words, **options):
        return self.error("run", *words, "--device", "cpu", "--out", "out", **options)
