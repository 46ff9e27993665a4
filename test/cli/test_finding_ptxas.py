"""Which ptxas the compiler runs, and what it does when that one is old or does not finish."""

import json
import os
import shutil
import struct
import subprocess
import sys

import pytest
from locations import BUILD, ROOT, TILEWRIGHT
from tool import GEMM

ADD = ROOT / "examples" / "add.mlir"
# The arguments are: -v -arch TARGET INPUT -o OUTPUT.
ASSEMBLES = 'echo "made by $0" > "$6"'
TOO_OLD = (
    """echo "ptxas $4, line 5; fatal   : Unsupported .version 8.6; current version is '8.4'" """
)


def write_ptxas(folder, script=ASSEMBLES):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "ptxas").write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
    (folder / "ptxas").chmod(0o755)
    return folder / "ptxas"


def cubins(module):
    image = module.read_bytes()
    (size,) = struct.unpack_from("<Q", image, 16)
    blobs = [each.get("cubin") for each in json.loads(image[32 : 32 + size])["variants"]]
    return [blob and image[32 + size + blob["offset"] :][: blob["size"]] for blob in blobs]


@pytest.fixture
def compile_with(tool):
    def compile_with(ptxas, *words):
        tool.environment["TILEWRIGHT_PTXAS"] = str(ptxas)
        tool.ok("compile", *words, "-o", "k.twm")
        return cubins(tool.folder / "k.twm")

    return compile_with


@pytest.fixture
def toolkit_moved(tmp_path):
    """A library for LD_PRELOAD, which shows that the usual folder is tried, and empties it."""
    (tmp_path / "hide.c").write_text("""
        #include <fcntl.h>
        #include <stdio.h>
        #include <string.h>
        #include <unistd.h>
        int access(const char *path, int mode) {
          if (strcmp(path, "/usr/local/cuda/bin/ptxas"))
            return faccessat(AT_FDCWD, path, mode, 0);
          return puts("tried the toolkit"), -1;
        }""")
    subprocess.run(["cc", "-shared", "-fPIC", "hide.c", "-o", "hide.so"], cwd=tmp_path, check=True)
    return tmp_path / "hide.so"


def test_python_looks_in_its_own_packages(tmp_path, toolkit_moved):
    ptxas = write_ptxas(tmp_path / "site" / "nvidia" / "cu13" / "bin")
    script = f"import tilewright; print(tilewright.load({str(ADD)!r}).compile())"
    folders = f"{tmp_path / 'site'}:{BUILD / 'python'}"
    environment = {"PATH": tmp_path, "PYTHONPATH": folders, "LD_PRELOAD": toolkit_moved}
    said = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert f"made by {ptxas}" in said


def test_the_order_of_the_search(tmp_path, toolkit_moved):
    """The command stands as it does in a wheel. Each ptxas is removed once it has been used."""
    packages = tmp_path / "site-packages"
    for file in ["bin/tilewright", "lib/libtilewright_compiler.so"]:
        (packages / "tilewright" / file).parent.mkdir(parents=True)
        shutil.copy(BUILD / file, packages / "tilewright" / file)
    (packages / "tilewright" / "__init__.py").touch()
    folders = [tmp_path / name / "bin" for name in ["path", "home", "cuda_path"]]
    folders += [
        packages / name / "bin"
        for name in ["nvidia/cu13", "nvidia/cuda_nvcc", "triton/backends/nvidia"]
    ]
    environment = {
        "PATH": folders[0],
        "CUDA_HOME": folders[1].parent,
        "CUDA_PATH": folders[2].parent,
        "LD_PRELOAD": toolkit_moved,
    }
    command = [packages / "tilewright/bin/tilewright", "compile", ADD, "-o", tmp_path / "k.twm"]
    for ptxas in [write_ptxas(folder) for folder in folders]:
        said = subprocess.check_output(command, env=environment, text=True)
        assert set(cubins(tmp_path / "k.twm")) == {f"made by {ptxas}\n".encode()}
        assert ("tried the toolkit" in said) == ptxas.is_relative_to(packages)
        ptxas.unlink()
    subprocess.check_output(command, env=environment)
    assert not any(cubins(tmp_path / "k.twm"))


def test_the_setting_comes_first(tool, compile_with, tmp_path):
    tool.environment["PATH"] = str(write_ptxas(tmp_path / "path").parent)
    named = write_ptxas(tmp_path / "named")
    assert set(compile_with(named, ADD)) == {f"made by {named}\n".encode()}
    assert not any(compile_with("", ADD))


@pytest.mark.parametrize("named", ["/no/such/ptxas", "no-such-ptxas", "/usr", str(ADD)])
def test_the_setting_names_no_program(tool, named):
    tool.environment["TILEWRIGHT_PTXAS"] = named
    said = tool.error("compile", ADD, "-o", "k.twm")
    assert said.count(f"TILEWRIGHT_PTXAS names '{named}', which is not a program") == 1


@pytest.mark.parametrize("ending", ["exit 255", "ulimit -c 0; kill -SEGV $$"])
def test_an_old_ptxas_assembles_what_it_can(compile_with, tmp_path, ending):
    script = f'if grep -q "^.version 8.6" "$4"; then {TOO_OLD}; {ending}; fi; {ASSEMBLES}'
    words = GEMM, "--variants=1", "-Dschedule.split=2"
    made = compile_with(write_ptxas(tmp_path / "old", script), *words)
    assert not made[0] and made[-1]


def test_an_old_ptxas_lacks_a_target(compile_with, tmp_path):
    refusal = """echo "ptxas fatal   : Value '$3' is not defined for option 'gpu-name'" """
    script = f"if [ $3 = sm_120 ]; then {refusal}; exit 255; fi; {ASSEMBLES}"
    made = compile_with(write_ptxas(tmp_path / "old", script), ADD, "--target=sm_120,sm_80")
    assert not made[0] and made[-1]


@pytest.mark.parametrize(
    "ending", ["kill -INT $$", "kill -KILL $$", "exit 130", "exit 127", "exit"]
)
def test_a_ptxas_that_does_not_finish_fails_the_compilation(tool, tmp_path, ending):
    """Even over a choice that the module could do without."""
    source = GEMM.read_text().replace("128, 16, 32, 64, 192, 256", "128, 16, 32")
    words = tool.write("k.mlir", source), "--variants=2", "-DBK=64", "-DBN=128"
    # The defaults have tiles of 128 rows.
    script = f'if ! grep -q m64n128 "$4" || grep -q sync_restrict "$4"; then {ending}; fi'
    tool.environment["TILEWRIGHT_PTXAS"] = str(write_ptxas(tmp_path, f"{script}; {ASSEMBLES}"))
    assert tool.error("compile", *words, "-o", "k.twm").count("ptxas did not finish") == 1


@pytest.mark.parametrize(("stack", "warns"), [(0, False), (64, False), (72, True)])
def test_a_few_bytes_of_spill_are_no_warning(tool, tmp_path, stack, warns):
    script = f'echo "    {stack} bytes stack frame, {stack} bytes spill stores"; {ASSEMBLES}'
    environment = os.environ | {"TILEWRIGHT_PTXAS": str(write_ptxas(tmp_path, script))}
    command = [TILEWRIGHT, "compile", ADD, "-o", tmp_path / "k.twm"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert ("will be slow" in done.stderr) == warns
