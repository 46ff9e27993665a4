"""tilewright.torch_op: shapes from the signature, gradients by name, and never a stale kernel."""

import copy
import pickle
import re
from types import SimpleNamespace

import numpy as np
import pytest
import tilewright
import torch as pt
from tilewright import ArgumentError, torch_op
from tilewright.lang import InOut, M, N, Out, T, f32, grid
from torch.testing import assert_close

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# y = FACTOR * alpha * x * w, and the sum of each 8 elements of a row of y.
SCALE = """
!T = f32
#FACTOR = 1.0 : f32
!F = tensor<4x8xf32>
tile.kernel @scale(%x: !T[M, N], out %y: f32[M, N] column_major, %w: f32[M, N], %alpha: f32,
                   out %sums: f32[N ceildiv 8, M]) {
  %c8 = arith.constant 8 : index
  %factor = arith.constant #FACTOR
  %both = arith.mulf %factor, %alpha : f32
  tile.grid (%m, %n) to (%M, %N) step (4, 8) {
    %xs = tile.load %x[%m, %n] : !tile.of<!T, 4, 8>
    %wide = tile.convert %xs : !tile.of<!T, 4, 8> to !F
    %ws = tile.load %w[%m, %n] : !F
    %product = arith.mulf %wide, %ws : !F
    %ys = tile.scale %product by %both : !F, f32
    tile.store %y[%m, %n], %ys : !F
    %sum = tile.reduce sum %ys by rows : !F to tensor<4xf32>
    %part = arith.divsi %n, %c8 : index
    tile.store %sums[%part, %m], %sum : tensor<4xf32>
  }
}"""
BACKWARD = """
#FACTOR = 1.0 : f32
!F = tensor<4x8xf32>
tile.kernel @back(%alpha: f32, %w: f32[A, B], %grad_y: f32[A, B], out %grad_x: f32[A, B]) {
  %factor = arith.constant #FACTOR
  %both = arith.mulf %factor, %alpha : f32
  tile.grid (%m, %n) to (%A, %B) step (4, 8) {
    %g = tile.load %grad_y[%m, %n] : !F
    %ws = tile.load %w[%m, %n] : !F
    %product = arith.mulf %g, %ws : !F
    %gs = tile.scale %product by %both : !F, f32
    tile.store %grad_x[%m, %n], %gs : !F
  }
}"""
# Moves what fits of x, from `start` on, to y.
SHIFT = """
tile.kernel @shift(%x: f32[M], %start: index, out %y: f32[N]) {
  tile.grid (%n) to (%N) step (8) {
    %from = arith.addi %n, %start : index
    %t = tile.load %x[%from] : tensor<8xf32>
    tile.store %y[%n], %t : tensor<8xf32>
  }
}"""
UNSHIFT = SHIFT.replace("%x", "%grad_y").replace("%y", "%grad_x").replace("addi", "subi")
# Adds x to total, and gives what total was.
ACCUMULATE = """
tile.kernel @accumulate(%x: f32[N], %total: f32[N], out %old: f32[N]) {
  tile.grid (%n) to (%N) step (8) {
    %a = tile.load %x[%n] : tensor<8xf32>
    %b = tile.load %total[%n] : tensor<8xf32>
    %sum = arith.addf %a, %b : tensor<8xf32>
    tile.store %total[%n], %sum : tensor<8xf32>
    tile.store %old[%n], %b : tensor<8xf32>
  }
}"""

scale, back = tilewright.load(SCALE), tilewright.load(BACKWARD)
op = torch_op(scale, back)
shift = torch_op(tilewright.load(SHIFT), tilewright.load(UNSHIFT))
accumulate = torch_op(tilewright.load(ACCUMULATE))


@pytest.fixture(autouse=True)
def forget_graphs():
    pt.compiler.reset()


def traced(function, **options):
    return pt.compile(function, fullgraph=True, backend="aot_eager", **options)


@pytest.fixture(params=["eager", "compiled"])
def maybe_traced(request):
    return traced if request.param == "compiled" else lambda function: function


FACTORS = SimpleNamespace(forward=1.0, backward=1.0)


@tilewright.kernel
def scale_in_python(x: T[M, N], w: f32[M, N], y: Out[f32[M, N]], alpha: float = 1):
    for m, n in grid(M, N):
        y[m, n] = x[m, n] * w[m, n] * (alpha * FACTORS.forward)


@tilewright.kernel
def back_in_python(alpha: float, w: f32[M, N], grad_y: f32[M, N], grad_x: Out[f32[M, N]]):
    for m, n in grid(M, N):
        grad_x[m, n] = grad_y[m, n] * w[m, n] * (alpha * FACTORS.backward)


def test_it_gives_what_the_kernel_does(randn):
    x, w = randn(5, 20), randn(5, 20)
    wanted = scale(x, None, w, 0.5)
    for got in (
        op(x, w, 0.5),
        op(x, alpha=np.float32(0.5), w=w),
        pickle.loads(pickle.dumps(op))(x, w, 0.5),
    ):
        assert_close(got, wanted, rtol=0, atol=0, check_stride=True)
    assert_close(wanted[0], x * w / 2)
    fakes = op(x.to("meta"), w.to("meta"), 1)
    assert [(each.shape, each.stride()) for each in fakes] == [((5, 20), (1, 5)), ((3, 5), (5, 1))]
    assert copy.deepcopy(op) is op


def test_the_registrations_are_sound(randn):
    for each, arguments in [
        (op, (randn(5, 20).requires_grad_(), randn(5, 20), 0.5, None, None)),
        (shift, (randn(9).requires_grad_(), 2, [4])),
        (accumulate, (randn(9), randn(9), None)),
    ]:
        assert set(pt.library.opcheck(each.overload, arguments).values()) == {"SUCCESS"}


def test_one_graph_serves_every_size(randn):
    def function(x, w):
        y, sums = op(x, w, 0.5)
        return y, sums, shift(x[0], x.shape[0], y=(x.shape[1] * 2,)), pt.ones(sums.shape[0])

    compiled = traced(function, dynamic=True)
    for shape, stance in [((5, 20), "default"), ((7, 33), "fail_on_recompile")]:
        x, w = randn(*shape), randn(*shape)
        with pt.compiler.set_stance(stance):
            assert_close(compiled(x, w), function(x, w), rtol=0, atol=0, check_stride=True)


def test_a_size_may_depend_on_data(randn):
    x, w = randn(9, 20), randn(9, 20)

    def function(x, w):
        return op(x[x[:, 0] > 0], w[x[:, 0] > 0], 1)

    assert_close(traced(function)(x, w), function(x, w))


def test_a_write_is_declared(randn, maybe_traced):
    def function(x, total):
        return accumulate(x, total[2:]) + total[2:]

    x, total = randn(9), randn(11)
    before = total.clone()
    assert_close(maybe_traced(function)(x, total), 2 * before[2:] + x)
    assert_close(total[2:], before[2:] + x)


@pytest.mark.parametrize(
    "backward", [back, back_in_python, lambda grad_y, w, alpha: {"grad_x": grad_y * w * alpha}]
)
def test_a_gradient(randn, maybe_traced, backward):
    x, w, seed = randn(5, 20).requires_grad_(), randn(5, 20), randn(5, 20)
    y, sums = maybe_traced(torch_op(scale, backward))(x, w, 0.5)
    y.backward(seed)
    assert_close(x.grad, seed * w / 2)
    assert not sums.requires_grad


def test_a_turned_result_may_be_written(randn):
    x, w = randn(5, 20).requires_grad_(), randn(5, 20)
    op(x, w, 1)[0].mul_(2).sum().backward()
    assert_close(x.grad, 2 * w)


def test_a_gradient_has_the_shape_of_its_input(randn):
    x = randn(9).requires_grad_()
    y = shift(x, 2, y=(4,))
    y.sum().backward()
    assert pt.equal(y, x[2:6]) and x.grad.tolist() == [0, 0, 1, 1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("backward", "said"), [(None, "no backward pass"), (back, "a backward pass that gives none")]
)
def test_a_missing_gradient_raises_only_when_it_is_needed(randn, maybe_traced, backward, said):
    x, w = randn(5, 20), randn(5, 20).requires_grad_()
    y, _ = maybe_traced(torch_op(scale, backward))(x, w, 1)
    assert_close(y, x * w)
    with pytest.raises(RuntimeError, match=f"w needs a gradient, but scale has {said}"):
        y.sum().backward()


def test_no_other_derivative_is_silently_lost(randn):
    x, w = randn(5, 20).requires_grad_(), randn(5, 20)
    (grad,) = pt.autograd.grad(op(x, w, 1)[0].square().sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="back has no backward pass"):
        grad.sum().backward()
    forward_ad = pt.autograd.forward_ad
    with forward_ad.dual_level(), pytest.raises(ArgumentError, match="w has a tangent"):
        op(x, forward_ad.make_dual(w, w), 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("compiles", [False, True])
@pytest.mark.parametrize("result", [0, 1])
def test_what_is_written_cannot_be_differentiated(randn, compiles, result):
    def function(x):
        total = x * 2
        return accumulate(x, total), total

    x = randn(9).requires_grad_()
    results = (pt.compile(function, backend="aot_eager") if compiles else function)(x)
    assert_close(results, (2 * x, 3 * x))
    with pytest.raises(RuntimeError, match=r"no autograd formula|has no backward pass"):
        results[result].sum().backward()


def test_a_write_stays_in_the_graph_only_with_no_gradient():
    x, function = pt.ones(9, requires_grad=True), traced(lambda x: accumulate(x, x * 2))
    with pytest.raises(Exception, match=r"call it under torch\.no_grad"):
        function(x)
    with pt.no_grad():
        assert_close(function(x), 2 * x)


def test_a_python_kernel_follows_its_types_and_its_globals(randn, maybe_traced, monkeypatch):
    function, w = maybe_traced(torch_op(scale_in_python, back_in_python)), randn(5, 20)
    for dtype, forward, backward in [(pt.float32, 1, 1), (pt.float32, 2, 4), (pt.bfloat16, 1, 2)]:
        monkeypatch.setattr(FACTORS, "forward", forward)
        monkeypatch.setattr(FACTORS, "backward", backward)
        x = randn(5, 20, dtype=dtype).requires_grad_()
        y = function(x, w)
        y.sum().backward()
        assert_close((y, x.grad), (x * w * forward, (w * backward).to(dtype)))


def test_python_kernels_of_one_name_and_signature_stay_apart(randn, maybe_traced):
    def make(step):
        @tilewright.kernel
        def advance(x: InOut[T[N]], by: T[N] | None = None):
            for n in grid(N):
                x[n] += step if by is None else by[n]

        return torch_op(advance.partial(by=None))

    x, (first, second) = randn(9), map(make, (1, 10))
    wanted = x + 12
    maybe_traced(lambda x: [first(x), second(x), first(x)])(x)
    assert_close(x, wanted)


def test_equal_kernels_share_an_operator():
    assert torch_op(scale).overload is torch_op(tilewright.load(SCALE)).overload
    assert re.fullmatch(r"tilewright::mine_\w+", torch_op(scale, name="mine").overload.name())


def test_inductors_caches_never_serve_another_kernel(tmp_path, monkeypatch):
    from torch._dynamo.utils import counters

    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    w, seed = pt.randn(5, 20), pt.randn(5, 20)

    def run(factor, backward):
        """Returns whether the cache had the graph."""
        pt.compiler.reset()
        counters.clear()
        again = torch_op(tilewright.load(SCALE, FACTOR=factor), backward)
        x = pt.ones(5, 20, requires_grad=True)
        y = pt.compile(lambda x: again(x, w, 1)[0], fullgraph=True)(x)
        y.backward(seed)
        assert_close(y, factor * w)
        return x.grad, counters["aot_autograd"]["autograd_cache_hit"]

    def function(kernel):
        inner = torch_op(kernel)
        return lambda w, grad_y: {"grad_x": inner(1, w, grad_y)}

    tripled = tilewright.load(BACKWARD, FACTOR=3.0)
    assert_close(run(1.0, back), (seed * w, 0))
    assert_close(run(1.0, back), (seed * w, 1))
    assert_close(run(2.0, back), (seed * w, 0))
    assert_close(run(1.0, tripled), (3 * seed * w, 0))
    assert_close(run(1.0, function(back)), (seed * w, 0))
    assert_close(run(1.0, function(tripled)), (3 * seed * w, 0))


@pytest.mark.gpu
def test_in_a_cuda_graph():
    x, w, total = (pt.randn(shape, device="cuda") for shape in [(5, 20), (5, 20), (20,)])
    op(x, w, 0.5), accumulate(x[0], total)
    graph = pt.cuda.CUDAGraph()
    with pt.cuda.graph(graph):
        captured = *op(x, w, 0.5), accumulate(x[0], total)
    for _ in range(2):
        x.normal_()
        before = total.clone()
        graph.replay()
        assert_close((*captured, total), (*op(x, w, 0.5), before, before + x[0]), rtol=0, atol=0)


@pytest.mark.gpu
def test_in_the_cuda_graphs_of_torch_compile():
    loss = pt.compile(lambda x, w: op(x, w, 0.5)[0].sum(), fullgraph=True, mode="reduce-overhead")
    # It warms up, records, and then replays.
    for _ in range(4):
        x, w = pt.randn(5, 20, device="cuda", requires_grad=True), pt.randn(5, 20, device="cuda")
        loss(x, w).backward()
        assert_close(x.grad, w / 2)


X = pt.zeros(4, 8)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: op(X, X), "missing alpha; scale takes x, w, alpha"),
        (lambda: op(X, X.numpy(), 1), "w must be a PyTorch tensor, not ndarray"),
        (lambda: op(X, X, X), "alpha must be a number, not Tensor"),
        (lambda: op(X, X, 1, y=X), "y must be its shape, or left out"),
        (lambda: op(X, X.half(), 1), "w is torch.float16, but must be torch.float32"),
        (lambda: op(X, X.double(), 1), "w is torch.float64, which no kernel takes"),
        (lambda: op(X, X[0], 1), "w has rank 1, but must have rank 2"),
        (lambda: op(X, X.T, 1), "w has size 8 on axis 0, but M is 4 from x"),
        (lambda: op(X, X.to("meta"), 1), "w is on meta, but x is on cpu"),
        (lambda: op(X, X, 1, sums=(2, 4)), "sums has size 2 on axis 0, but must have 1"),
        (lambda: shift(X[0], 1), "no input gives 'N' a value; pass the shape of y"),
        (lambda: shift(X[0], 1, y=[-1]), "y cannot have size -1 on axis 0"),
        (lambda: shift(X[0], 1.5, y=[1]), "start is a real number"),
        (lambda: torch_op("scale.mlir"), "torch_op takes a kernel, not str"),
        (lambda: torch_op(scale, name="a b"), "name must be an identifier"),
        (lambda: torch_op(scale, 1), "must be a kernel or a function, not int"),
        (lambda: torch_op(scale, lambda dy: 0), "takes 'dy'; the names to choose from are grad_y,"),
        (lambda: torch_op(scale, lambda *all: 0), "by its own name, unlike '*all'"),
        (lambda: torch_op(scale, lambda x, y: 0), "takes the gradient of no output"),
        (lambda: torch_op(tilewright.load(ACCUMULATE), back), "writes its input total"),
        (lambda: torch_op(empty("out %y: f32[4]")), "takes no tensor"),
    ],
)
def test_a_fault_is_named(call, said):
    with pytest.raises(ArgumentError, match=re.escape(said)):
        call()


def empty(arguments):
    return tilewright.load(f"tile.kernel @k({arguments}) {{\n}}")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("%dy: f32[M, 4], out %grad_x: f32[M, 4]", "takes 'dy'"),
        (
            "%grad_y: f32[M, 4], out %dx: f32[M, 4]",
            "gives 'dx'; the names to choose from are grad_x",
        ),
        ("%grad_y: f32[M, 4], out %grad_ids: f32[M]", "gives 'grad_ids'"),
        ("%grad_y: f32[M, 4]", "has no `out` argument"),
        ("%grad_y: f32[M, 4], out %grad_x: f32[M]", "grad_x is of rank 1, but x is of rank 2"),
        ("%grad_y: f32[M, 4], %x: f32", "x is a scalar, but x is of rank 2"),
        ("%grad_y: f32[M, 8]", "grad_y is 8 long on axis 1, but y is 4 long"),
        ("%grad_y: f16[M, 4]", "grad_y is f16, but y is f32"),
        ("%grad_y: f32[M, 4], out %grad_x: i32[M, 4]", "grad_x is i32, but x is f32"),
    ],
)
def test_a_backward_kernel_that_does_not_match_is_refused(arguments, said):
    forward = empty("%x: f32[M, 4], %ids: i32[M], out %y: f32[M, 4]")
    with pytest.raises(ArgumentError, match=re.escape(said)):
        torch_op(forward, empty(arguments))


def test_a_backward_kernel_cannot_write_what_was_saved():
    writes = BACKWARD.replace("tile.store", "tile.store %w[%m, %n], %gs : !F\n tile.store")
    with pytest.raises(ArgumentError, match="writes w, which is not an `out` argument"):
        torch_op(scale, tilewright.load(writes))


@pytest.mark.parametrize(
    ("result", "said"),
    [(X, "returns a Tensor"), ({"dx": X}, "gives 'dx'"), ({"grad_x": X.T}, "of shape (4, 8)")],
)
def test_what_a_backward_function_returns_is_checked(result, said):
    y, _ = torch_op(scale, lambda grad_y: result)(X.clone().requires_grad_(), X, 1)
    with pytest.raises(ArgumentError, match=re.escape(said)):
        y.sum().backward()


def test_tracing_names_a_fault_too():
    with pytest.raises(Exception, match=r"w has size \w+ on axis 0, but M is \w+ from x"):
        traced(op, dynamic=True)(X, X.T.clone(), 1)
