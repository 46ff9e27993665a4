"""A wheel, built from the latest commit as pip builds one for a user. See `make test-wheel`."""

import json
import os
import platform
import re
import subprocess
import sys

import pytest
from locations import ROOT


def call(*words, folder, path=None):
    """With nothing of the checkout's in the environment."""
    environment = {k: v for k, v in os.environ.items() if k not in {"PYTHONPATH", "VIRTUAL_ENV"}}
    if path:
        environment["PATH"] = f"{path}:/usr/bin:/bin"
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def run(request, tmp_path_factory):
    """Runs a command in a new environment that has the wheel, NumPy, mypy and auditwheel."""
    if not request.config.getoption("--wheel"):
        pytest.skip("takes minutes; run `make test-wheel`")
    folder = tmp_path_factory.mktemp("user")
    call(sys.executable, "-m", "venv", "env", folder=folder)
    tools = folder / "env" / "bin"
    # In a folder named as the ordinary build's is, ccache can reuse that build's objects.
    flags = "--wheel-dir", "dist", "--config-settings", "build-dir=build"
    call(tools / "pip", "wheel", f"git+{ROOT.as_uri()}", *flags, folder=folder)
    [wheel] = (folder / "dist").iterdir()
    call(tools / "pip", "install", wheel, "numpy", "mypy", "auditwheel", folder=folder)
    return lambda script: call("bash", "-euc", script, folder=folder, path=tools)


def fences(language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / "README.md").read_text())


def save(name, text):
    return f"cat > {name} <<'END'\n{text}\nEND\n"


def test_the_readmes_first_examples(run):
    kernel, (written, loaded, *_) = fences("mlir")[0], fences("python")
    # As docs/front-end.md tells those who use a type checker.
    typed = "import typing\n" + written.replace("\ndef ", "\n@typing.no_type_check\ndef ")
    files = save(kernel.split()[1], kernel) + save("loaded.py", loaded) + save("written.py", typed)
    run(files + "python written.py; python loaded.py; mypy --strict written.py loaded.py")


def test_the_stubs_match_the_extension(run):
    settings = save("lax.ini", "[mypy]\nignore_missing_imports = true\nignore_errors = true")
    # nanobind's classes have its own metaclass.
    settings += save("known.txt", r"tilewright\._native\.(Kernel|Call)")
    flags = "--mypy-config-file lax.ini --ignore-disjoint-bases --allowlist known.txt"
    assert "Success" in run(f"{settings} python -m mypy.stubtest {flags} tilewright._native")


def test_the_tools_and_the_kernels(run):
    said = run("""
        kernels=$(python -c 'import tilewright; print(tilewright.KERNELS)')
        ls "$kernels"
        tilewright run "$kernels/int_matmul.mlir" --random M=5,N=6,K=7 --device cpu --out result
        tilewright-opt "$kernels/gemm.mlir" --tile-expand
        tilewright-lsp --help
    """)
    assert all(kernel.name in said for kernel in ROOT.glob("kernels/*.mlir"))
    assert "wrote result/c.npy" in said and "tile.dot" in said


def test_a_c_program_builds_against_it(run):
    said = run(f"""
        cp -r '{ROOT}/examples/app' app
        prefix=$(python -c 'import tilewright; print(tilewright.PREFIX)')
        cmake -S app -B app/build -DCMAKE_PREFIX_PATH="$prefix"
        cmake --build app/build
        ldd $(find env -name 'libtilewright_compiler.so')
    """)
    assert "Built target" in said and "libc.so" in said and not re.search("libLLVM|libMLIR", said)


def test_the_tag_is_true(run):
    tag = json.loads(run("auditwheel show --json dist/*.whl"))["overall_tag"]
    assert tag.startswith("manylinux") and run("ls dist").endswith(f"-{tag}.whl\n")
    # What Debian 12 builds has to load on Ubuntu 22.04.
    if platform.libc_ver() == ("glibc", "2.36"):
        assert tag.startswith("manylinux_2_35_")


def test_the_gemm_loads_with_no_ptxas(run):
    script = """
from fake_tensors import *
gemm = tilewright.load(tilewright.KERNELS / "gemm.mlir", T="f16")
assert b"\\x7fELF" not in gemm.compile()
gemm(*(matrix(512, 512, "f2") for _ in range(3)), 1.0, 0.0)
print([launch["entry"] for launch in log("entry")])"""
    said = run(f"""{save("gemm.py", script)}
        cmake -S '{ROOT}/runtime' -B fake
        cmake --build fake --target tilewright_fake_driver
        export LD_LIBRARY_PATH=fake/lib/fake-driver PYTHONPATH='{ROOT}/test/python:{ROOT}/test'
        TILEWRIGHT_PTXAS= TILEWRIGHT_CACHE_DIR=cache python gemm.py
    """)
    assert "['tw_gemm']" in said
