"""Projects outside the checkout find an installed Tilewright, and build against it."""

import re
import shlex
import shutil

import numpy as np
import pytest
import tilewright
from locations import BUILD, ROOT, TILEWRIGHT
from tilewright.lang import K, M, N, Out, grid, i8, i32, steps

APP = ROOT / "examples" / "app"
START = "cmake_minimum_required(VERSION 3.20)\n"
FILL = """
    #BN = 128 : index
    !X = !tile.of<f32, #BN>
    tile.kernel @fill(%value: f32, out %x: f32[N]) {
      tile.grid (%n) to (%N) step (#BN) {
        %t = tile.broadcast %value : f32 to !X
        tile.store %x[%n], %t : !X
      }
    }"""
LAST_ERROR = "#include <tilewright/runtime.h>\nint main(void) { return *tw_last_error(); }"


@pytest.fixture
def configure(call, tmp_path):
    def configure(prefix, files, succeeds=True):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        flags = ["-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}"]
        said = call("cmake", "-S", tmp_path, "-B", tmp_path / "build", *flags, succeeds=succeeds)
        return " ".join(said.split())

    return configure


def test_the_example_application(call, configure, prefix, on_fake_driver, tmp_path):
    configure(prefix, {name: (APP / name).read_text() for name in ["CMakeLists.txt", "main.c"]})
    call("cmake", "--build", tmp_path / "build")
    program = tmp_path / "build" / "app"
    assert not re.search("tilewright|cuda|LLVM", call("readelf", "-d", program))

    # The fake driver computes nothing, and gives back the result that it is handed.
    said, [launch] = on_fake_driver(program, succeeds=False)
    assert "the product is wrong" in said
    assert launch["entry"] == "tw_int_matmul"
    m, n, k = np.arange(300)[:, None], np.arange(200)[:, None], np.arange(80)
    product = ((m + 3 * k) % 255 - 127) @ ((5 * n + k) % 255 - 127).T
    product.astype(np.int32).tofile(tmp_path / "product")
    assert "all 60000" in on_fake_driver(program, FAKE_RESULT=tmp_path / "product")[0]


@pytest.mark.parametrize(("asked", "is_found"), [("0.1", True), ("0.2", True), ("99", False)])
def test_a_project_may_ask_for_this_version_or_an_earlier_one(configure, prefix, asked, is_found):
    project = f"""
        project(A C)
        find_package(Tilewright {asked} REQUIRED COMPONENTS compiler)
        message(STATUS "version: ${{Tilewright_VERSION}}")"""
    said = configure(prefix, {"CMakeLists.txt": START + project}, succeeds=is_found)
    assert f"version: {tilewright.__version__}" in said


def test_a_kernel_that_was_written_in_python(call, configure, prefix, on_fake_driver, tmp_path):
    @tilewright.kernel
    def int_matmul(a: i8[M, K], b: i8[K, N].column_major, c: Out[i32[M, N]]):
        for m, n in grid(M, N):
            acc = 0
            for k in steps(K):
                acc += a[m, k] @ b[k, n]
            c[m, n] = acc

    project = (APP / "CMakeLists.txt").read_text().replace("${Tilewright_KERNELS_DIR}/", "")
    files = {"main.c": (APP / "main.c").read_text(), "int_matmul.mlir": int_matmul.emit(BM=128)}
    configure(prefix, files | {"CMakeLists.txt": project})
    call("cmake", "--build", tmp_path / "build")
    _, [launch] = on_fake_driver(tmp_path / "build" / "app", succeeds=False)
    assert launch["entry"] == "tw_int_matmul"


@pytest.mark.gpu
def test_the_example_application_on_the_gpu(call, tmp_path):
    module, lib = tmp_path / "k.twm", BUILD / "lib"
    call(TILEWRIGHT, "compile", ROOT / "kernels" / "int_matmul.mlir", "-o", module)
    call(TILEWRIGHT, "embed", module, "--out", tmp_path)
    flags = [f"-I{tmp_path}", f"-I{ROOT}/runtime/include", f"-L{lib}", f"-Wl,-rpath,{lib}"]
    sources = APP / "main.c", tmp_path / "int_matmul.c"
    call("cc", *sources, *flags, "-ltilewright_runtime", "-ldl", "-o", tmp_path / "app")
    assert "all 60000" in call("timeout", "60", tmp_path / "app")


def test_cxx_library_with_two_settings_of_a_kernel(
    call, configure, prefix, on_fake_driver, tmp_path
):
    project = """
        project(Two CXX)
        find_package(Tilewright REQUIRED)
        add_library(fills STATIC fills.cpp)
        tilewright_add_kernel(fills my-fill.mlir)
        tilewright_add_kernel(fills my-fill.mlir NAME wide
                              GPU sm_80 sm_90a VARIANTS 1 SIZES N=1:64 DEFINES BN=512)
        add_executable(app main.cpp)
        target_link_libraries(app fills)"""
    library = """
        #include "my_fill.h"
        #include "wide.h"
        int fill() {
          tw_kernel *first, *second;
          my_fill_args a{1024, 1.5f, {(float *)4096, nullptr}};
          wide_args b{1024, 2.5f, {(float *)4096, nullptr}};
          return my_fill_load(0, &first) || wide_load(0, &second) ||
                 my_fill_launch(first, &a, nullptr) || wide_launch(second, &b, nullptr);
        }"""
    files = {"CMakeLists.txt": START + project, "my-fill.mlir": FILL, "fills.cpp": library}
    configure(prefix, files | {"main.cpp": "int fill(); int main() { return fill(); }"})

    def count_blocks():
        call("cmake", "--build", tmp_path / "build")
        return [launch["blocks"] for launch in on_fake_driver(tmp_path / "build" / "app")[1]]

    assert count_blocks() == [8, 2]
    assert "--sizes N=1:64" in (tmp_path / "build" / "build.ninja").read_text()
    (tmp_path / "my-fill.mlir").write_text(FILL.replace("128", "256"))
    assert count_blocks() == [4, 2]
    (tmp_path / "my-fill.mlir").write_text(FILL.replace("%value :", "%typo :"))
    assert "my-fill.mlir:6:" in call("cmake", "--build", tmp_path / "build", succeeds=False)


def test_two_kernels_of_one_file(call, configure, prefix, on_fake_driver, tmp_path):
    project = """
        project(Two C)
        find_package(Tilewright REQUIRED)
        add_executable(app main.c)
        tilewright_add_kernel(app both.mlir KERNEL fill)
        tilewright_add_kernel(app both.mlir KERNEL other NAME second)"""
    program = """
        #include "fill.h"
        #include "second.h"
        int main(void) {
          tw_kernel *j, *k;
          fill_args a = {1024, 1.5f, {(float *)4096, NULL}};
          second_args b = {1024, 2.5f, {(float *)4096, NULL}};
          return fill_load(0, &j) || second_load(0, &k) || fill_launch(j, &a, NULL) ||
                 second_launch(k, &b, NULL);
        }"""
    both = FILL + "\n" + FILL[FILL.index("tile.kernel") :].replace("@fill", "@other")
    configure(prefix, {"CMakeLists.txt": START + project, "both.mlir": both, "main.c": program})
    call("cmake", "--build", tmp_path / "build")
    launches = on_fake_driver(tmp_path / "build" / "app")[1]
    assert [launch["entry"] for launch in launches] == ["tw_fill", "tw_other"]


def test_nothing_is_exported_unless_it_is_asked_for(
    call, configure, prefix, on_fake_driver, tmp_path
):
    """One kernel has the name of a header that <stdint.h> includes."""
    project = """
        project(Hidden C)
        find_package(Tilewright REQUIRED)
        add_library(plugin SHARED plugin.c)
        tilewright_add_kernel(plugin features.mlir)
        add_library(opener SHARED opener.c)
        target_link_libraries(opener PRIVATE Tilewright::runtime_static)
        add_library(kernels SHARED)
        tilewright_add_kernel(kernels features.mlir NAME fill EXPORT)
        add_executable(app main.c)
        target_link_libraries(app plugin kernels)
        add_executable(alone alone.c)
        set_target_properties(alone PROPERTIES ENABLE_EXPORTS ON)
        tilewright_add_kernel(alone features.mlir NAME fill)"""

    def use(name, function, more="0"):
        return f"""
            #include "{name}.h"
            int plugin(void);
            int {function}(void) {{
              tw_kernel *kernel;
              {name}_args args = {{1024, 1.5f, {{(float *)4096, NULL}}}};
              int failed = {name}_load(0, &kernel) || {name}_launch(kernel, &args, NULL);
              tw_kernel_release(kernel);
              return failed || {more};
            }}"""

    files = {
        "CMakeLists.txt": START + project,
        "features.mlir": FILL,
        "plugin.c": use("features", "plugin"),
        "opener.c": LAST_ERROR.replace("main", "opener"),
        "main.c": use("fill", "main", "plugin()"),
        "alone.c": use("fill", "main"),
    }
    configure(prefix, files)
    call("cmake", "--build", tmp_path / "build")

    def exports(name):
        return call("nm", "-Dj", "--defined-only", tmp_path / "build" / name).split()

    assert exports("libplugin.so") == ["plugin"] and exports("libopener.so") == ["opener"]
    assert exports("libkernels.so") == ["fill_launch", "fill_load", "fill_plan"]
    assert "main" in exports("alone") and not re.search("tw|fill", " ".join(exports("alone")))
    assert len(on_fake_driver(tmp_path / "build" / "app")[1]) == 2


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("tilewright_add_kernel(app k.mlir T=f16)", "takes NAME, GPU, VARIANTS"),
        ("tilewright_add_kernel(app k.mlir)\n" * 2, "already has a kernel called k"),
        ("tilewright_add_kernel(app j.mlir EXPORT)\ntilewright_add_kernel(app k.mlir)", "or none"),
    ],
)
def test_misuse(configure, prefix, lines, message):
    project = "project(A C)\nfind_package(Tilewright REQUIRED)\nadd_executable(app main.c)\n"
    files = {"CMakeLists.txt": START + project + lines, "main.c": LAST_ERROR}
    assert message in configure(prefix, files, succeeds=False)


def test_the_runtime_alone(call, configure, tmp_path):
    """A copy of its folder builds and installs, and its users can tell that it has no compiler."""
    if not shutil.which("cmake"):
        pytest.skip("needs CMake")
    source, prefix = shutil.copytree(ROOT / "runtime", tmp_path / "alone" / "src"), tmp_path / "usr"
    call("cmake", "-S", source, "-B", source / "build", "-G", "Ninja")
    call("cmake", "--build", source / "build")
    call("cmake", "--install", source / "build", "--prefix", prefix)

    project = """
        project(A C)
        find_package(Tilewright REQUIRED)
        add_executable(app main.c)
        target_link_libraries(app Tilewright::runtime)
        """
    configure(prefix, {"CMakeLists.txt": START + project, "main.c": LAST_ERROR})
    call("cmake", "--build", tmp_path / "build")
    assert "libtilewright_runtime.so.0" in call("readelf", "-d", tmp_path / "build" / "app")
    files = {"CMakeLists.txt": START + project + "tilewright_add_kernel(app k.mlir)"}
    assert "only its runtime is installed" in configure(prefix, files, succeeds=False)


def test_pkg_config(call, prefix, tmp_path):
    [folder] = prefix.rglob("pkgconfig")
    flags = call("pkg-config", "--cflags", "--libs", "tilewright", PKG_CONFIG_PATH=folder)
    (tmp_path / "main.c").write_text(LAST_ERROR)
    call("cc", tmp_path / "main.c", *shlex.split(flags), "-o", tmp_path / "app")
    assert call(tmp_path / "app", LD_LIBRARY_PATH=folder.parent) == ""
    version = call("pkg-config", "--modversion", "tilewright", PKG_CONFIG_PATH=folder).strip()
    assert f"tilewright {version} " in call(prefix / "bin" / "tilewright", "--version")


def test_a_build_with_no_llvm_says_how_to_install_it(call, tmp_path):
    hidden = "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON"
    said = call("cmake", "-S", ROOT, "-B", tmp_path, hidden, succeeds=False)
    assert "scripts/install-packages.sh" in said and "mlir=22" in said
