"""Kernels from linalg give the results of upstream's own CPU pipeline.

LINALG_SEEDS=100:400 tries other generated functions.
"""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from linalg_functions import DTYPES, Function
from locations import BUILD, OPT, ROOT

SEEDS = range(*map(int, os.environ.get("LINALG_SEEDS", "0:32").split(":")))
TO_LLVM = [
    "--one-shot-bufferize=bufferize-function-boundaries",
    "--convert-linalg-to-loops",
    "--convert-scf-to-cf",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-math-to-libm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


def pipe(text, *command):
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def convert(tool, text):
    """Writes the kernel files, and gives the IR."""
    return pipe(text, OPT, f"--convert-linalg-to-tile=kernel-dir={tool.folder}")


def write_caller(function):
    """Calls it on its arrays, and prints the bits of each result."""
    lines = []
    for i, (tensor, array) in enumerate(zip(function.arguments, function.arrays, strict=True)):
        fixed = function.type(tensor, fixed=True)
        lines.append(f'%c{i} = arith.constant dense<"0x{array.tobytes().hex()}"> : {fixed}')
        lines.append(f"%a{i} = tensor.cast %c{i} : {fixed} to {function.type(tensor)}")
    names = ", ".join(f"%a{i}" for i in range(len(function.arguments)))
    inputs, outputs = (
        ", ".join(map(function.type, each)) for each in (function.arguments, function.results)
    )
    count = len(function.results)
    lines.append(f"%r:{count} = func.call @{function.name}({names}) : ({inputs}) -> ({outputs})")
    for i, result in enumerate(function.results):
        floats = function.type(result)
        bits = floats.replace("f32", "i32")
        lines.append(f"%b{i} = arith.bitcast %r#{i} : {floats} to {bits}")
        lines.append(f"%u{i} = tensor.cast %b{i} : {bits} to tensor<*xi32>")
        lines.append(f"func.call @printMemrefI32(%u{i}) : (tensor<*xi32>) -> ()")
    return "\n".join([f"func.func @call_{function.name}() {{", *lines, "return", "}\n"])


@pytest.fixture(scope="module")
def expected():
    """The results of each seed's function, from one run of mlir-runner."""
    cache = BUILD / "CMakeCache.txt"
    if not cache.exists():
        pytest.skip("this build does not say where MLIR's tools are")
    tools = Path(re.search(r"TILEWRIGHT_TBLGEN:\w+=(.*)", cache.read_text())[1]).resolve().parent
    functions = [Function(seed) for seed in SEEDS]
    text = "func.func private @printMemrefI32(tensor<*xi32>)\n"
    text += "".join(each.text() + write_caller(each) for each in functions)
    calls = "".join(f"func.call @call_{each.name}() : () -> ()\n" for each in functions)
    text += f"func.func @main() {{\n{calls}return\n}}"
    lowered = pipe(text, tools / "mlir-opt", "--convert-elementwise-to-linalg", *TO_LLVM)
    libraries = [
        f"--shared-libs={tools.parent}/lib/libmlir_{name}_utils.so"
        for name in ["runner", "c_runner"]
    ]
    printed = pipe(lowered, tools / "mlir-runner", "--entry-point-result=void", *libraries)
    arrays = (
        np.array(re.findall(r"-?\d+", each.split("data =")[1]), np.int32).view(np.float32)
        for each in printed.split("Unranked Memref")[1:]
    )
    return {each.name: [next(arrays) for _ in each.results] for each in functions}


def prepare(tool, function):
    convert(tool, function.text())
    arrays = {f"arg{i}": array for i, array in enumerate(function.arrays)}
    return [f"{function.name}.mlir", *tool.save(**arrays)]


@pytest.mark.parametrize("seed", SEEDS)
def test_results_are_upstreams(tool, expected, seed):
    function = Function(seed)
    words = prepare(tool, function)
    # The default tiles, and then the smallest, with which every loop makes several trips.
    listed = re.findall(r"#(\w+) = #tile.any_of<(.*)>", (tool.folder / words[0]).read_text())
    smallest = [f"-D{name}={min(16, *map(int, sizes.split(',')))}" for name, sizes in listed]
    for settings in [[], smallest]:
        tool.run(*words, *settings)
        for i, (result, want) in enumerate(
            zip(function.results, expected[function.name], strict=True)
        ):
            got = tool.result(f"result{i}")
            assert list(got.shape) == [function.sizes[axis] for axis in result.axes]
            assert np.isfinite(want).all()
            bound = 0 if result.exact else 1e-4 * max(np.abs(want).max(), 1)
            np.testing.assert_allclose(got.ravel(), want, rtol=0, atol=bound)


@pytest.mark.parametrize("seed", SEEDS[::8])
def test_kernels_compile_and_have_no_races(tool, seed):
    words = prepare(tool, Function(seed))
    tool.ok("check", *words)
    tool.ok("compile", words[0], "--emit", "ptx", "-o", "kernel.ptx")


def test_bias_gelu_compiles_as_the_tile_example_does(tool):
    convert(tool, (ROOT / "examples" / "linalg" / "bias_gelu.mlir").read_text())

    def compile_(path, *words):
        done = tool.start("compile", path, *words, "--emit", "ptx", "--explain", "-o", "-")
        assert done.returncode == 0, done.stderr
        schedule = re.search(r"schedule.*", done.stderr)[0]
        return schedule, sorted(line.split()[:1] for line in done.stdout.splitlines())

    ours = compile_("bias_gelu.mlir", "-DBN=256", "-Dlayout.b=column_major")
    assert ours == compile_(ROOT / "examples" / "bias_gelu.mlir")


def test_the_cost_model_chooses_among_tiles(tool):
    convert(tool, (ROOT / "examples" / "linalg" / "bias_gelu.mlir").read_text())
    tool.environment["TILEWRIGHT_PTXAS"] = ""
    said = tool.ok(
        "compile",
        "bias_gelu.mlir",
        "-DBK=64",
        "-DBN=64",
        "--variants=2",
        "--explain",
        "-o",
        "k.twm",
    )
    assert re.search(r"chosen:.*BM=(16|32|48|64)\b", said), said


def test_an_error_in_the_kernel_names_the_linalg_line(tool):
    convert(tool, (ROOT / "examples" / "linalg" / "bias_gelu.mlir").read_text())
    said = tool.error("compile", "bias_gelu.mlir", "-DBM=512", "-DBN=512", "-o", "k.twm")
    assert re.match(r"<stdin>:21: error: .*\n +linalg.matmul", said), said


def test_the_source_is_not_overwritten(tool):
    text = (ROOT / "examples" / "linalg" / "bias_gelu.mlir").read_text()
    path = tool.folder / tool.write("bias_gelu.mlir", text)
    words = [OPT, path, f"--convert-linalg-to-tile=kernel-dir={tool.folder}"]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "would replace its own source" in done.stderr
    assert path.read_text() == text


def test_a_new_folder_follows_the_umask(tool):
    folder = tool.folder / "kernels"
    source = ROOT / "examples" / "linalg" / "bias_gelu.mlir"
    words = [OPT, source, f"--convert-linalg-to-tile=kernel-dir={folder}"]
    subprocess.run(words, capture_output=True, check=True, umask=0o022)
    assert folder.stat().st_mode & 0o777 == 0o755


def run(tool, text, *scalars, **arrays):
    """Runs the IR that the pass gives for a function with one result."""
    tool.run(tool.write("ir.mlir", convert(tool, text)), *tool.save(**arrays), *scalars)
    return tool.result("result0")


@pytest.mark.parametrize("columns", [0, 3])
@pytest.mark.parametrize(
    ("op", "element", "reference"),
    [
        ("maxnumf", "f32", np.fmax),
        ("minnumf", "f16", np.fmin),
        ("maximumf", "f16", np.maximum),
        ("maxsi", "i8", np.maximum),
        ("minsi", "i32", np.minimum),
        ("addi", "i8", np.add),
    ],
)
def test_reductions_of_nan_of_integers_and_of_nothing(tool, op, element, reference, columns):
    odd = np.nan if element[0] == "f" else 127
    rows = [[odd, odd, odd, odd], [odd, -5, odd, -7], [odd, 3, 2, odd], [-9, -8, -7, -6]]
    table = np.array(rows, DTYPES[element])[:, : columns + 1]
    x, y = f"tensor<?x?x{element}>", f"tensor<?x{element}>"
    text = f"""func.func @f(%x: {x}, %y: {y}) -> {y} {{
      %r = linalg.reduce {{ arith.{op} }} ins(%x : {x}) outs(%y : {y}) dimensions = [1]
      return %r : {y}
    }}"""
    got = run(tool, text, arg0=table[:, 1:], arg1=table[:, 0])
    np.testing.assert_array_equal(got, reference.reduce(table, 1, table.dtype))


def test_scalars_sizes_diagonals_and_sums_over_two_axes(tool):
    text = """func.func @f(%x: tensor<?x?x?x?xf32>, %y: tensor<?xf32>, %by: f32) -> tensor<?xf32> {
      %c1 = arith.constant 1 : index
      %size = tensor.dim %x, %c1 : tensor<?x?x?x?xf32>
      %narrow = arith.index_cast %size : index to i32
      %count = arith.sitofp %narrow : i32 to f32
      %r = linalg.generic {
          indexing_maps = [affine_map<(i, j, k) -> (i, j, k, k)>, affine_map<(i, j, k) -> (i)>],
          iterator_types = ["parallel", "reduction", "reduction"]}
          ins(%x : tensor<?x?x?x?xf32>) outs(%y : tensor<?xf32>) {
      ^bb0(%in: f32, %sum: f32):
        %term = math.fma %in, %by, %count : f32
        %next = arith.addf %sum, %term : f32
        linalg.yield %next : f32
      } -> tensor<?xf32>
      return %r : tensor<?xf32>
    }"""
    x = np.arange(3 * 5 * 7 * 7, dtype=np.float32).reshape(3, 5, 7, 7)
    y = np.array([1, 2, 3], np.float32)
    got = run(tool, text, "arg2=0.5", arg0=x, arg1=y)
    np.testing.assert_array_equal(got, y + np.einsum("ijkk->i", x / 2 + 5))
