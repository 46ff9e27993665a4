"""Autograd is told of each write, and never differentiates through a kernel in silence."""

import pytest
import tilewright
from locations import ROOT

add = tilewright.load(ROOT / "examples" / "add.mlir", T="f32")


@pytest.mark.parametrize("tracks", [False, True])
def test_overwriting_a_saved_tensor(torch, randn, tracks):
    x, other = randn(8).requires_grad_(), randn(8)
    y = x.exp()
    loss = y.sum()
    with torch.set_grad_enabled(tracks):
        add(other, other, y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_a_write_through_a_view_counts_but_a_read_or_a_refusal_does_not(torch, randn):
    x, y = randn(8), randn(16)
    add(x, x, y[8:])
    assert (x._version, y._version) == (0, 1)
    for tensor in x, x.clone().requires_grad_():
        with pytest.raises(tilewright.ArgumentError):
            add(tensor, y[1:9], y[:8])
    assert y._version == 1 and not y.requires_grad


@pytest.mark.parametrize("is_given", [False, True])
def test_a_result_cannot_be_differentiated(torch, randn, is_given):
    x, buffer = randn(8).requires_grad_(), randn(16)
    result = add(x, x, buffer[:8] if is_given else None)
    assert torch.equal(result, 2 * x)
    with pytest.raises(RuntimeError, match="has no backward pass"):
        (x + (buffer[:8] if is_given else result)).sum().backward()
    (x + add(x.detach(), x.detach())).sum().backward()


def test_a_tensor_that_was_overwritten_has_lost_its_history(randn):
    x, other = randn(8).requires_grad_(), randn(8)
    y = add(other, other, x * 2)
    with pytest.raises(RuntimeError, match="has no backward pass"):
        y.sum().backward()


def test_a_parameter_may_be_updated_but_not_from_what_autograd_follows(torch, randn):
    p, step = torch.nn.Parameter(randn(8)), randn(8)
    wanted = p.detach() + step
    add(p, step, p)
    with pytest.raises(tilewright.ArgumentError, match=r"^z is a leaf.*no_grad"):
        add(p, step.requires_grad_(), p)
    assert torch.equal(p, wanted) and p.is_leaf and p._version == 1


def test_a_kernel_may_be_the_inside_of_a_function(torch, randn):
    class Twice(torch.autograd.Function):
        forward = backward = staticmethod(lambda _, x: add(x, x))

    x = randn(8).requires_grad_()
    Twice.apply(x).sum().backward()
    with torch.inference_mode():
        y = randn(8)
        assert (x.grad == 2).all() and add(y, y, y) is y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", ["kernel", "operator"])
def test_a_tangent_is_not_dropped(torch, randn, call):
    from torch.autograd import forward_ad

    with forward_ad.dual_level(), pytest.raises(tilewright.ArgumentError, match="has a tangent"):
        x = forward_ad.make_dual(randn(8, 8), randn(8, 8))
        add(x[0], x[1]) if call == "kernel" else tilewright.ops.gemm(x, x)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("transform", ["grad", "vmap", "functionalize", "trace"])
def test_a_transform_is_refused(torch, randn, transform):
    def twice(x):
        return add(x[1:], x[1:]).sum()

    x = randn(8)
    twice(x)
    with pytest.raises(tilewright.ArgumentError, match=r"^x .*tilewright\.torch_op"):
        if transform == "trace":
            torch.jit.trace(twice, x)
        else:
            getattr(torch.func, transform)(twice)(x.expand(2, 8) if transform == "vmap" else x)


@pytest.mark.filterwarnings("ignore")
def test_torch_compile_steps_round_a_kernel(torch, randn):
    function, x = torch.compile(lambda x: add(x + 1, x) * 2, backend="aot_eager"), randn(8)
    assert torch.equal(function(x), (x + 1 + x) * 2)
    with pytest.raises(RuntimeError, match="has no backward pass"):
        function(x.requires_grad_()).sum().backward()


@pytest.mark.filterwarnings("ignore")
def test_an_operator_can_be_traced_and_mapped(torch, randn):
    from torch.autograd import forward_ad

    def quantize(x):
        return tilewright.ops.quantize_rowwise(x)[0]

    x = randn(2, 4, 8)
    wanted = torch.stack([quantize(each) for each in x])
    assert torch.equal(torch.vmap(quantize)(x), wanted)
    assert torch.equal(torch.jit.trace(quantize, x[0])(x[1]), wanted[1])
    with forward_ad.dual_level():
        assert torch.equal(quantize(x[0]), wanted[0])
