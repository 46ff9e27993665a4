"""tilewright.load, and calling what it returns."""

import re
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import tilewright
from tilewright import KERNELS, ArgumentError, CompileError

SCALE = """
!T = f32
#BN = 32 : index
!X = !tile.of<!T, 8, #BN>
tile.kernel @scale(%x: !T[M, N], %by: !T, out %y: !T[M, N]) {
  tile.grid (%m, %n) to (%M, %N) step (8, #BN) {
    %t = tile.load %x[%m, %n] : !X
    %u = tile.scale %t by %by : !X, !T
    tile.store %y[%m, %n], %u : !X
  }
}"""
VIEWS = {
    "dense": lambda x: x,
    "transposed": lambda x: x.T,
    "stepped": lambda x: x[1::3, 3::2],
    "one row": lambda x: x[5:6],
    "empty": lambda x: x[:0],
}
scale = tilewright.load(SCALE)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_pytorch_tensors(torch, randn, view, dtype):
    dtype = getattr(torch, dtype)
    x = VIEWS[view](randn(40, 72, dtype=dtype).requires_grad_())
    y = tilewright.load(SCALE, T=dtype)(x, 3)
    assert y.device == x.device and torch.equal(y, x * 3)


@pytest.mark.parametrize("view", [*VIEWS.values(), lambda x: x[::-1, ::-2]])
@pytest.mark.parametrize("dtype", [np.float32, np.dtype("f2"), ml_dtypes.bfloat16])
def test_numpy_arrays(view, dtype):
    x = view(np.arange(40 * 72).reshape(40, 72).astype(dtype))
    x.flags.writeable = False
    y = tilewright.load(SCALE, T=dtype)(x, np.float32(0.5))
    assert y.dtype == dtype and np.array_equal(y, x * np.array(0.5, dtype))


def test_anything_with_dlpack():
    class Wrapped:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    x, y = np.ones((3, 5), "f4"), np.zeros((3, 10), "f4")
    scale(Wrapped(x), 2.0, Wrapped(y[:, ::2]))
    assert y.tolist() == [[2, 0] * 5] * 3


@pytest.mark.gpu
def test_cupy_and_jax_arrays(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    cupy, jax = pytest.importorskip("cupy"), pytest.importorskip("jax")
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.arange(4096 * 512, dtype="f4").reshape(4096, 512)
        y = scale(x, 2.0)
        assert isinstance(y, cupy.ndarray) and (y == 2 * x).all()
        scale(jax.numpy.ones((4096, 512)), 5.0, y, stream=cupy.cuda.get_current_stream())
        assert (y == 5).all()


def test_a_path_a_module_and_names(tmp_path):
    (tmp_path / "scale.mlir").write_text(SCALE)
    (tmp_path / "scale.twm").write_bytes(scale.compile())
    x = np.ones((2, 3), "f4")
    for source in tmp_path / "scale.mlir", str(tmp_path / "scale.twm"), SCALE.encode():
        assert tilewright.load(source)(by=4, x=x).tolist() == [[4] * 3] * 2
    assert scale(x, 2, None) is not x and scale(x, 2, y=x) is x and (x == 2).all()


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ("M=1:2", "must map dimensions"),
        ({"M": 16}, "give M a pair"),
        ({"M": (1, 2**63)}, "give M a pair"),
        ({"M": (2, 1)}, "the least first"),
        ({"Q": (1, 2)}, "no dimension 'Q'"),
    ],
)
def test_bad_sizes(sizes, message):
    with pytest.raises(tilewright.Error, match=message):
        tilewright.load(SCALE, sizes=sizes)


def test_no_keyword_is_dropped_silently(tmp_path):
    module, results = scale.compile(), tmp_path / "typo.json"
    options = {"variants": 2}, {"tuning": results}, {"target": "sm_80"}, {"sizes": {"M": (1, 2)}}
    for keywords in *options, {"T": "f16"}:
        with pytest.raises(CompileError, match="already compiled"):
            tilewright.load(module, **keywords)
    with pytest.raises(CompileError, match="already compiled"):
        tilewright.load(module).explain()
    with pytest.warns(tilewright.CompileWarning, match=r"typo\.json does not exist"):
        tilewright.load(SCALE, tuning=results)


def test_an_edited_file_is_read_again(tmp_path):
    path = tmp_path / "scale.mlir"
    path.write_text(SCALE)
    first = tilewright.load(path)
    assert tilewright.load(path) is first
    path.write_text(SCALE.replace("f32", "f16"))
    assert tilewright.load(path).parameters["T"] == "f16"


def test_settings_reach_the_compiler():
    settings = {"schedule": {"stages": 3, "cluster": (2, 1)}, "layout": {"b": "row_major"}}
    gemm = tilewright.load(KERNELS / "gemm.mlir", T="f16", FAST=True, BM=128, BN=64, **settings)
    assert gemm.name == "gemm" and gemm.arguments == ("a", "b", "c", "alpha", "beta")
    assert gemm.parameters.items() >= {"OUT": "f16", "FAST": "true", "BN": "64"}.items()
    assert re.search(r"b contiguous along axis 1.*cluster=\[2, 1\].*stages=3", gemm.explain(), re.S)


def test_several_results_and_a_derived_size(torch, randn):
    kernel = tilewright.load(KERNELS / "gemm_sq_reduce.mlir", HAS_C=False, HAS_ROWVEC=False)
    a, b = (randn(2, rows, 16, dtype=torch.bfloat16) for rows in (5, 130))
    d, partials = kernel(a, b)
    assert d.shape == (2, 5, 130) and partials.shape == (2, 5, 2)
    torch.testing.assert_close(partials.sum(2), (a.float() @ b.float().mT).square().sum(2))


def test_threads(torch, randn):
    x = randn(64, 64)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda by: scale(x, by), range(64)))
    assert all(torch.equal(y, x * by) for by, y in enumerate(results))


def test_prints_go_to_sys_stdout(capsys):
    tilewright.load('tile.kernel @say(%n: i32) { tile.print "n", %n : i32 }')(7)
    assert "7" in capsys.readouterr().out


X = np.ones((4, 6), "f4")


@pytest.mark.parametrize(
    ("args", "named", "said"),
    [
        ((X.astype("f2"), 1), {}, "x has elements of f16, but must have f32"),
        ((X.astype("f8"), 1), {}, "x has elements of float64"),
        ((X.astype("u2"), 1), {}, "x has elements of uint16"),
        ((X.astype(">f4"), 1), {}, "x has no memory that a kernel can use"),
        ((X.astype(object), 1), {}, "x has no memory that a kernel can use"),
        ((X[0], 1), {}, "x has rank 1, but must have rank 2"),
        ((X[0], 1, X.copy()), {}, "x has rank 1, but must have rank 2"),
        ((np.ones((1,) * 9, "f4"), 1, X), {}, "x has rank 9"),
        ((np.ones((), "f4"), 1, X), {}, "x has rank 0"),
        ((X, 1, X[:3].copy()), {}, "y has 3 rows, but M is 4 from x"),
        ((X[:3], 1, X[1:]), {}, "y is written, but overlaps x"),
        ((X, 1, np.broadcast_to(X, X.shape)), {}, "y is read-only"),
        ((X.tolist(), 1), {}, "x must be a tensor, not list"),
        (((1, 2), 1, X), {}, "x must be a tensor, not tuple"),
        ((None, 1, X), {}, "missing x; scale takes x, by, y"),
        ((X, X), {}, "by is a tensor, but must be a number"),
        ((X, "2"), {}, "by must be a number that fits 64 bits, not '2'"),
        ((X, 2**70), {}, "by must be a number that fits 64 bits"),
        ((X, 1e39), {}, "by is 1e+39, which f32 cannot hold"),
        ((X,), {}, "missing by; scale takes x, by, y"),
        ((X, 1, X, X), {}, "was given 4 arguments"),
        ((X, 1), {"x": X}, "x is given twice"),
        ((X, 1), {"z": X}, "there is no argument 'z'"),
        ((X, 1), {"sm_budget": 0}, "sm_budget must be a whole number, 1 or more"),
        ((X, 1), {"stream": "fast"}, "stream must be a CUDA stream"),
    ],
)
def test_a_bad_argument_is_named(args, named, said):
    with pytest.raises(ArgumentError, match=re.escape(said)):
        scale(*args, **named)
    assert (X == 1).all()


def test_a_tensor_with_no_plain_memory_is_named(torch, randn):
    x, y = randn(4, 6), randn(4, 6)
    negated = torch.complex(x, x).conj().imag
    for bad in x.to("meta"), x.to_sparse(), negated, x.double():
        with pytest.raises(ArgumentError, match=r"^x "):
            scale(bad, 1, y)


@pytest.mark.parametrize(
    ("source", "settings", "said"),
    [
        (SCALE.replace("tile.scale", "tile.scald"), {}, r"<string>:8:\d+: error.*tile.scald"),
        (SCALE, {"BM": 3}, "unknown parameter 'BM'; the parameters are T, BN"),
        (SCALE, {"BN": "wide"}, "parameter 'BN' cannot be 'wide'"),
        (SCALE, {"T": np.float64}, "parameter 'T' cannot be"),
        (SCALE, {"schedule": {"speed": 11}}, "unknown schedule setting 'speed'"),
        (SCALE, {"target": "sm_13"}, "unknown target 'sm_13'"),
        (b"TWMODULE", {}, "cut short"),
        (b"\xff\x80 not text", {}, "error"),
    ],
)
def test_a_bad_kernel_is_refused_when_it_is_loaded(source, settings, said):
    with pytest.raises(CompileError, match=said):
        tilewright.load(source, **settings)


def test_a_missing_file():
    with pytest.raises(FileNotFoundError, match=r"absent\.mlir"):
        tilewright.load("absent.mlir")


def test_errors_leave_a_kernel_usable():
    text = SCALE.replace(
        "tile.scale %t by %by : !X, !T", 'tile.ptx pure ["oops;"] (%t) : (!X) -> !X'
    )
    kernel = tilewright.load(text, schedule={"stages": 3})
    for _ in range(2):
        with pytest.raises(tilewright.RunError, match="cannot run inline PTX") as caught:
            kernel(X, 1)
        assert "stages" not in str(caught.value)
        with pytest.raises(CompileError, match="'stages' needs"):
            kernel.compile()


def test_pytorch_is_optional(python):
    python("""
        import sys
        sys.modules["torch"] = None
        import tilewright
        assert tilewright.load(tilewright.KERNELS / "absmax.mlir").compile()
        try:
            tilewright.ops
        except ImportError as error:
            assert "torch" in str(error)
        else:
            assert False
    """)


@pytest.mark.parametrize("order", ["triton, tilewright", "tilewright, triton"])
def test_beside_the_llvm_in_triton(python, tmp_path, order):
    (tmp_path / "both.py").write_text(f"""
import {order}
import triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def fill(x):
    tl.store(x + tl.arange(0, 128), 1.0)

ours = tilewright.load(tilewright.KERNELS / "absmax.mlir")
first = ours.compile()
source = triton.compiler.ASTSource(fill, {{"x": "*fp32"}})
assert ".entry fill" in triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"]
assert ours.compile() == first
""")
    python("import both", TRITON_CACHE_DIR=tmp_path / "triton")


@pytest.mark.gpu
@pytest.mark.parametrize("dynamic", [False, True])
def test_streams_and_graphs(dynamic):
    import torch

    kernel = tilewright.load(SCALE, schedule={"dynamic": dynamic})
    x, stream, graph = (
        torch.zeros(2048, 512, device="cuda"),
        torch.cuda.Stream(),
        torch.cuda.CUDAGraph(),
    )
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        kernel(x, 1)
        # A launch on any other stream would overtake the fill.
        torch.cuda._sleep(50_000_000)
        assert (kernel(x.fill_(2), 3) == 6).all()
    with torch.cuda.graph(graph):
        y = kernel(kernel(x, 2), 5)
    for value in 1, 7:
        x.fill_(value)
        graph.replay()
        assert (y == 10 * value).all()


@pytest.mark.gpu
def test_a_graph_keeps_its_workspace_through_a_larger_call():
    import torch

    kernel = tilewright.load(SCALE, schedule={"dynamic": True})
    x, y = torch.ones(2, 64, 512, device="cuda")
    kernel(x, 1, y)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kernel(x, 3, y)
    for value in 2, 5:
        larger = kernel(torch.ones(4096, 512, device="cuda"), 7)
        x.fill_(value)
        graph.replay()
        assert (y == 3 * value).all() and (x == value).all() and (larger == 7).all()


def test_an_error_leads_with_its_origin():
    with pytest.raises(CompileError, match=r"^<cell 3>:2: error: .*\n    def k\(x\):\n<string>:2:"):
        tilewright.load("//> <cell 3>:2: def k(x):\ntile.kernel @k(%x: i7) {}")
