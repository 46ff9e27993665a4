"""Other MLIR projects link the installed dialect, or load it into mlir-opt."""

import re
from pathlib import Path

import numpy as np
import pytest
from locations import BUILD, ROOT, SHIPPED

START = "cmake_minimum_required(VERSION 3.20)\nproject(A C CXX)\n"


def cached(name):
    return re.search(rf"(?m)^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text())[1]


@pytest.fixture
def mlir_tools(prefix):
    return Path(cached("TILEWRIGHT_TBLGEN")).parent


def test_a_project_adds_a_pass_and_makes_a_module(call, prefix, tool):
    build = tool.folder / "build"
    flags = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_COMPILER={cached('CMAKE_CXX_COMPILER')}"
    call("cmake", "-S", ROOT / "examples" / "mlir", "-B", build, "-G", "Ninja", *flags)
    call("cmake", "--build", build)
    program, module = build / "relu-compile", tool.folder / "add.twm"
    call("sh", "-c", '"$0" "$1" > "$2"', program, ROOT / "examples" / "add.mlir", module)

    assert re.search(rb"max\.NaN\.f32", module.read_bytes())
    x, y = np.random.default_rng(0).standard_normal((2, 3000), np.float32)
    tool.run(module, *tool.save(x=x, y=y))
    assert np.array_equal(tool.result("z"), np.maximum(x + y, 0))


def test_the_plugin_takes_each_kernel_to_nvvm(call, prefix, mlir_tools, tmp_path):
    [plugin] = prefix.rglob("TilewrightPlugin.so")
    kernels, ours, theirs = (tmp_path / name for name in ["kernels.mlir", "ours", "theirs"])
    kernels.write_text("\n// -----\n".join(path.read_text() for path in SHIPPED))
    words = kernels, "--split-input-file", "--pass-pipeline=builtin.module(tile-to-nvvm)"
    loads = f"--load-dialect-plugin={plugin}", f"--load-pass-plugin={plugin}"
    call(mlir_tools / "mlir-opt", *loads, *words, "-o", theirs)
    call(prefix / "bin" / "tilewright-opt", *words, "-o", ours)
    assert theirs.read_text().count("nvvm.kernel") == len(SHIPPED)
    assert theirs.read_bytes() == ours.read_bytes()


def test_the_plugin_guards_kernels_from_upstreams_passes(call, prefix, mlir_tools):
    [plugin] = prefix.rglob("TilewrightPlugin.so")
    words = ROOT / "test" / "Transforms" / "guard.mlir", "--canonicalize"
    said = call(mlir_tools / "mlir-opt", f"--load-dialect-plugin={plugin}", *words)
    assert said == call(prefix / "bin" / "tilewright-opt", *words)
    assert said.count("arith.mulf") == 2


def test_the_plugin_converts_linalg(call, prefix, mlir_tools):
    [plugin] = prefix.rglob("TilewrightPlugin.so")
    source = ROOT / "examples" / "linalg" / "bias_gelu.mlir"
    passes = "--pass-pipeline=builtin.module(convert-linalg-to-tile,tile-to-nvvm)"
    said = call(mlir_tools / "mlir-opt", f"--load-dialect-plugin={plugin}", source, passes)
    assert "wgmma.mma_async" in said


def test_installed_headers_need_no_others(prefix):
    for header in (prefix / "include").rglob("*.h*"):
        for name in re.findall(r'#include "((?!mlir/|llvm/).*)"', header.read_text()):
            assert (prefix / "include" / name).exists(), f"{header} includes {name}"


def test_tablegen_finds_the_ops(call, prefix, mlir_tools, tmp_path):
    (tmp_path / "mine.td").write_text('include "Cta/CtaOps.td"\ninclude "Tile/TileOps.td"\n')
    folders = prefix / "include" / "tilewright" / "dialect", mlir_tools.parent / "include"
    words = tmp_path / "mine.td", "-gen-op-doc", *(f"-I{folder}" for folder in folders)
    assert "tile.matmul" in call(mlir_tools / "mlir-tblgen", *words)


def test_the_component_can_be_left_out(call, prefix, tmp_path):
    for component in ["runtime", "compiler"]:
        call("cmake", "--install", BUILD, "--prefix", tmp_path / "usr", "--component", component)
    assert [path.name for path in (tmp_path / "usr" / "include").rglob("*.*")] == ["runtime.h"]
    (tmp_path / "CMakeLists.txt").write_text(START + "find_package(Tilewright REQUIRED mlir)")
    words = "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path}/usr"
    assert "component mlir is not installed" in call("cmake", *words, succeeds=False)


def test_an_installed_compiler_finds_its_reader_of_bytecode(call, prefix, tmp_path):
    source, bytecode = ROOT / "examples" / "add.mlir", tmp_path / "add.mlirbc"
    call(prefix / "bin" / "tilewright-opt", source, "--emit-bytecode", "-o", bytecode)
    said = call(prefix / "bin" / "tilewright", "compile", bytecode, "--emit", "ptx", "-o", "-")
    assert ".entry tw_add" in said
