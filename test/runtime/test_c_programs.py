"""The library as a C program meets it: the manual's example, the exports and the driver's ABI."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import fake
import pytest
import twm
from locations import BUILD, ROOT

LIB = BUILD / "lib"
INCLUDE = ROOT / "runtime" / "include"
CUDA_INCLUDE = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

EXAMPLE_MAIN = """
#include <dlfcn.h>
int main(int argc, char **argv) {
  tw_kernel *kernel = load_gemm(argv[argc - 1]);
  char *memory = (char *)0x10000000;
  if (!kernel || !gemm(kernel, memory, memory + 0x1000000, memory + 0x2000000, 300, 520, 80, NULL))
    return 1;
  tw_kernel_release(kernel);
  const char *(*fake_log)(void);
  *(void **)&fake_log = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "fake_log");
  fputs(fake_log(), stdout);
  return 0;
}
"""


def cc(*arguments):
    subprocess.run(["cc", "-Wall", "-Wextra", "-Werror", *arguments], check=True)


@pytest.fixture(scope="module")
def run_example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    [example] = re.findall(r"```c\n(.*?)```", (ROOT / "docs" / "runtime.md").read_text(), re.S)
    (folder / "example.c").write_text(example + EXAMPLE_MAIN)
    (folder / "gemm.twm").write_bytes(twm.image(twm.gemm()))
    link = [f"-L{LIB}", f"-Wl,-rpath,{LIB}", "-ltilewright_runtime", "-ldl"]
    program = folder / "example"
    cc("-std=c99", "-pedantic", f"-I{INCLUDE}", folder / "example.c", *link, "-o", program)
    return lambda environment: subprocess.run(
        [program, folder / "gemm.twm"], env=environment, capture_output=True, text=True
    )


def test_the_manuals_example(run_example):
    result = run_example(fake.ENVIRONMENT)
    assert result.returncode == 0, result.stderr
    [launch] = [line for line in map(json.loads, result.stdout.splitlines()) if "entry" in line]
    assert launch["blocks"] == 12
    assert fake.tensor_map(bytes.fromhex(launch["params"][1]))["sizes"] == [80, 520]


def test_driver_that_cannot_be_opened(run_example, tmp_path):
    # An empty file hides the machine's own driver, if it has one.
    (tmp_path / "libcuda.so.1").touch()
    result = run_example({"LD_LIBRARY_PATH": str(tmp_path)})
    assert result.returncode == 1
    assert "no CUDA driver: cannot open libcuda.so.1" in result.stderr


def test_driver_that_is_too_old(run_example, tmp_path):
    (tmp_path / "old.c").write_text("int cuInit(void) { return 0; }")
    cc("-shared", "-fPIC", tmp_path / "old.c", "-o", tmp_path / "libcuda.so.1")
    result = run_example({"LD_LIBRARY_PATH": str(tmp_path)})
    assert result.returncode == 1
    assert "a driver for CUDA 12 or later is needed" in result.stderr


def test_exports_are_those_of_the_header():
    command = ["nm", "-D", "--defined-only", LIB / "libtilewright_runtime.so"]
    exported = {
        line.split()[-1] for line in subprocess.check_output(command, text=True).splitlines()
    }
    header = (INCLUDE / "tilewright" / "runtime.h").read_text()
    assert exported == set(re.findall(r"^TW_API .*?(tw_\w+)\(", header, re.M))


@pytest.mark.skipif(not (CUDA_INCLUDE / "cuda.h").exists(), reason="needs the toolkit's cuda.h")
def test_declarations_match_cuda_h(tmp_path):
    source = ROOT / "runtime" / "src"
    constants = re.findall(r"\b(CU(?:DA)?_\w+) =", (source / "cuda_types.h").read_text())
    (tmp_path / "constants.inc").write_text("".join(f"SHOW({name});\n" for name in constants))

    def abi(header):
        folders = [f"-I{folder}" for folder in (source, CUDA_INCLUDE, tmp_path)]
        program = Path(__file__).with_name("cuda_abi.c")
        cc("-std=c11", f"-DHEADER=<{header}>", *folders, program, "-o", tmp_path / "abi")
        return subprocess.check_output(tmp_path / "abi", text=True).splitlines()

    ours = abi("cuda_types.h")
    assert "CUDA_SUCCESS = 0" in ours
    assert ours == abi("cuda.h")
