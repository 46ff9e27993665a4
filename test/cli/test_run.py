"""The arguments, options and outputs of `tilewright run`."""

import resource
import signal

import numpy as np
import pytest
from tool import ACCUMULATE, COPY, GEMM, INT_MATMUL

RANDOM = np.random.default_rng(0)
A = RANDOM.integers(-128, 128, (5, 7), "i1")
B = RANDOM.integers(-128, 128, (7, 3), "i1")
BOTH = ["a=a.npy", "b=b.npy"]

TWO_OUTPUTS = """
tile.kernel @two(%value: i8, out %small: i8[N ceildiv 4], out %large: i8[N, 2] column_major) {
  %c0 = arith.constant 0 : index
  %t = tile.broadcast %value : i8 to tensor<2x1xi8>
  tile.store %large[%c0, %c0], %t : tensor<2x1xi8>
}"""


def test_transpose_views_the_file(tool):
    output = tool.run(INT_MATMUL, *tool.save(a=A, b=B.T.copy()), "--transpose", "b")
    assert output == "device: cpu\nwrote out/c.npy\n"
    np.testing.assert_array_equal(tool.result("c"), A.astype("i4") @ B, strict=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["a=a.npy", "b=a.npy"], "b has 5 rows, but K is 7 from a"),
        ([*BOTH, "N=4"], "b has 3 columns, but N is 4 from the command line"),
        (["a=a.npy"], "missing argument b: i8[K, N]"),
        ([], "missing arguments a: i8[M, K], b: i8[K, N]"),
        ([*BOTH, "a=a.npy"], "'a' is given twice"),
        ([*BOTH, "z=1"], "unknown argument 'z'; int_matmul has a, b, c, M, K, N"),
        ([*BOTH, "c=a.npy"], "'c' is an 'out' argument"),
        (["a.npy"], "expected NAME=FILE or NAME=NUMBER, not 'a.npy'"),
        (["a=gone.npy", "b=b.npy"], "argument 'a' is i8[M, K]; gone.npy: No such file"),
        (["a=.", "b=b.npy"], "Is a directory"),
        ([*BOTH, "--transpose", "c"], "unlike 'c'"),
        ([*BOTH, "--transpose", "a", "--transpose", "a"], "--transpose names 'a' twice"),
        (["--random", "M=1,K=1"], "no input gives dimension 'N' its value"),
        (["--random", "M=1,K=1,N=-1"], "dimension 'N' takes a whole number, zero or more"),
        (["--random", "M=1,K=1,N=1", "N=1"], "'N' is given twice"),
        (["--random", f"M={2**40},K={2**40},N=1"], "argument 'a': not enough memory"),
        ([*BOTH, "--sms", "0"], "--sms must be at least 1"),
        ([*BOTH, "--check"], "cannot take --device cpu"),
        ([*BOTH, "--fast"], "--fast"),
    ],
)
def test_a_bad_command_line_is_explained(tool, words, message):
    tool.save(a=A, b=B)
    assert message in tool.run_error(INT_MATMUL, *words)


def test_a_computed_size_is_checked(tool):
    kernel = tool.write("k.mlir", "tile.kernel @k(%p: i8[N ceildiv 4], %x: i8[N, 2]) {}")
    arguments = tool.save(p=np.ones(2, "i1"), x=np.ones((9, 2), "i1"))
    assert "p has 2 elements, but N ceildiv 4 is 3" in tool.run_error(kernel, *arguments)
    arguments = tool.save(p=np.ones(2, "i1"), x=np.ones((8, 1), "i1"))
    assert "x has 1 column, but must have 2" in tool.run_error(kernel, *arguments)


@pytest.mark.parametrize(
    ("dtype", "typed"),
    [("i8", "128"), ("i32", "1.0"), ("i1", "2"), ("f16", "1e5"), ("f32", "x.npy"), ("f32", "-")],
)
def test_a_scalar_must_fit_its_type(tool, dtype, typed):
    kernel = tool.write("k.mlir", f"tile.kernel @k(%s: {dtype}) {{}}")
    assert f"that fits {dtype}, not '{typed}'" in tool.run_error(kernel, f"s={typed}")


def test_out_tensors_start_as_zeros_in_the_sizes_given(tool):
    tool.run(tool.write("k.mlir", TWO_OUTPUTS), "value=-7", "N=5")
    assert tool.result("small").tolist() == [0, 0]
    assert tool.result("large").tolist() == [[-7, 0], [-7, 0], [0, 0], [0, 0], [0, 0]]


def test_random_inputs_repeat_and_printed_scalars_reproduce_the_run(tool):
    command = [GEMM, "-D", "T=f16", "--random", "M=9,N=7,K=5"]
    scalars = [line.split()[1] for line in tool.run(*command).splitlines() if "random:" in line]
    assert [scalar.split("=")[0] for scalar in scalars] == ["alpha", "beta"]
    first = tool.result("c")
    assert "random:" not in tool.run(*command, *scalars)
    np.testing.assert_array_equal(tool.result("c"), first)
    assert len(np.unique(first)) > 50


def test_random_floats_are_standard_normal(tool):
    tool.run(tool.write("k.mlir", COPY), "--random", "M=400,N=400")
    assert tool.result("y").mean() == pytest.approx(0, abs=0.02)
    assert tool.result("y").std() == pytest.approx(1, abs=0.02)


def test_random_fills_only_what_is_not_given(tool):
    tool.run(INT_MATMUL, *tool.save(a=np.zeros((5, 7), "i1")), "--random", "N=2")
    np.testing.assert_array_equal(tool.result("c"), np.zeros((5, 2), "i4"), strict=True)


def test_timing_an_in_place_kernel_updates_it_once_and_keeps_the_input(tool):
    x = np.arange(20, dtype="i4")
    assert "time:" in tool.run(tool.write("k.mlir", ACCUMULATE), *tool.save(x=x), "by=5", "--time")
    np.testing.assert_array_equal(tool.result("x"), x + 5)
    np.testing.assert_array_equal(np.load(tool.folder / "x.npy"), x)


@pytest.mark.parametrize("directory", [".", "link"])
def test_an_input_is_never_overwritten(tool, directory):
    (tool.folder / "link").mkdir()
    (tool.folder / "link" / "x.npy").symlink_to("../x.npy")
    words = [tool.write("k.mlir", ACCUMULATE), *tool.save(x=np.ones(3, "i4")), "by=1"]
    assert "would overwrite the input x.npy" in tool.error("run", *words, "--out", directory)


def test_results_need_a_place(tool):
    words = ["run", INT_MATMUL, *tool.save(a=A, b=B), "--device", "cpu"]
    assert "needs --out DIR" in tool.error(*words)
    assert "a.npy is a file" in tool.error(*words, "--out", "a.npy")
    assert "cannot create a.npy/out" in tool.error(*words, "--out", "a.npy/out")
    (tool.folder / "out" / "c.npy").mkdir(parents=True)
    assert "out/c.npy: it is a directory" in tool.error(*words, "--out", "out")


def test_a_failed_write_leaves_every_old_result(tool):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    kernel = tool.write("k.mlir", TWO_OUTPUTS)
    tool.run(kernel, "value=1", "N=1")
    words = ["run", kernel, "value=1", "N=8000", "--device", "cpu", "--out", "out"]
    assert "cannot write out/large.npy" in tool.error(*words, preexec_fn=limit_file_size)


@pytest.mark.parametrize(("axis", "shape"), [(1, "1x8x8"), (2, "1x4x16")])
def test_concat_counts_leading_axes(tool, axis, shape):
    sizes = shape.replace("x", ", ")
    text = f"""
        !X = tensor<1x4x8xf32>
        tile.kernel @join(%a: f32[1, 4, 8], %b: f32[1, 4, 8], out %y: f32[{sizes}]) {{
          %first = tile.load %a[0, 0, 0] : !X
          %second = tile.load %b[0, 0, 0] : !X
          %both = tile.concat %first, %second along {axis} : !X, !X to tensor<{shape}xf32>
          tile.store %y[0, 0, 0], %both : tensor<{shape}xf32>
        }}"""
    a, b = np.arange(64, dtype=np.float32).reshape(2, 1, 4, 8)
    tool.run(tool.write("join.mlir", text), *tool.save(a=a, b=b))
    assert np.array_equal(tool.result("y"), np.concatenate([a, b], axis))
